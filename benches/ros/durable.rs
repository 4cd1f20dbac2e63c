//! What a step of a durable run costs, beside the sync that it needs.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::fixture::{Fixture, TRIGGER};
use crate::{millis, rounds, row};

const STEPS: usize = 200;

pub fn steps(fixture: &Fixture) -> Result<()> {
    let call = format!(r#"<CallService service_name="echo" type="{TRIGGER}" response="{{reply}}"/>"#);
    let cases = [
        ("A durable call, of 200 in a row", format!("<Sequence>{}</Sequence>", call.repeat(STEPS))),
        (
            "The same in a ForEach, with 10,000 poses on the blackboard",
            format!(
                r#"<Sequence><Script code="steps := range({STEPS})"/><ForEach items="{{steps}}" item="{{step}}">{call}</ForEach></Sequence>"#
            ),
        ),
    ];
    let poses: String = (0..10_000).map(|x| format!("  - {{x: {x}.5, y: 2.5, yaw: 0.5}}\n")).collect();
    fixture.write("site.yaml", &format!("poses:\n{poses}"))?;
    let file = File::options().write(true).open(fixture.write("synced", &"x".repeat(4096))?)?;
    let _echo = fixture.role(&["echo"], "echo", &[])?;
    for (index, (work, body)) in cases.iter().enumerate() {
        let path = fixture.tree(&format!("Plain{index}"), body)?;
        let durable = format!(r#"ID="Durable{index}" _durable="true""#);
        let text = std::fs::read_to_string(path)?.replace(&format!(r#"ID="Plain{index}""#), &durable);
        fixture.write(&format!("trees/Durable{index}.xml"), &text)?;
        let start = |kind: &str| {
            let (name, tree) = (format!("{}{index}", kind.to_lowercase()), format!("tree:={kind}{index}"));
            let (state, site) = (format!("state_dir:={name}.state"), "blackboard_files:=[site.yaml]");
            let process =
                fixture.executor(&name, &[&tree, &state, "tick_period_ms:=0.1", site][..3 + index])?;
            let mut run = fixture.caller(&format!("/{name}/run"), TRIGGER)?;
            run.trigger().map(|()| (process, run))
        };
        let ((_one, mut plain), (_other, mut durable)) = (start("Plain")?, start("Durable")?);
        let syncs = || {
            (0..STEPS).try_for_each(|step| {
                file.write_all_at(&[step as u8; 4096], 0).and_then(|()| file.sync_data())
            })
        };
        let pairs = rounds(11, |_| {
            let (ours, floor) =
                (millis(|| durable.trigger())?, millis(|| plain.trigger())? + millis(|| Ok(syncs()?))?);
            Ok([ours, floor].map(|total| total * 1e3 / STEPS as f64))
        })?;
        row(work, "µs", "The call in a plain run, and one write of a page with `fdatasync`", pairs);
    }
    Ok(())
}
