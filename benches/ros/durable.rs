//! What a step of a durable run costs, beside the syncs that it needs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::fixture::{Fixture, TRIGGER};
use crate::{millis, rounds, row};

const STEPS: usize = 200;
const PAGE: [u8; 4096] = [1; 4096];

/// What overwrites one page of the file `name` and syncs it, `count` times.
pub fn page_syncs(name: &str, count: usize) -> Result<impl Fn() -> Result<()> + use<>> {
    let file = File::create(format!("{name}.page"))?;
    Ok(move || Ok((0..count).try_for_each(|_| file.write_all_at(&PAGE, 0).and_then(|()| file.sync_data()))?))
}

pub fn steps(fixture: &Fixture) -> Result<()> {
    let call = format!(r#"<CallService service_name="server" type="{TRIGGER}" response="{{reply}}"/>"#);
    let in_loop = format!(
        r#"<Script code="steps := range({STEPS})"/><ForEach items="{{steps}}" item="{{step}}">{call}</ForEach>"#
    );
    // A leaf starts only once in a period, so the loop needs a short one.
    let of_loop = ["blackboard_files:=[site.yaml]", "tick_period_ms:=0.1"];
    let cases = [
        ("A durable call, of 200 in a row", call.repeat(STEPS), &[][..]),
        ("A durable call in a ForEach, with 10,000 poses on the blackboard", in_loop, &of_loop),
    ];
    let poses: String = (0..10_000).map(|x| format!("  - {{x: {x}.5, y: 2.5, yaw: 0.5}}\n")).collect();
    fixture.write("site.yaml", &format!("poses:\n{poses}"))?;
    let server = |syncs: &str| {
        let name = format!("syncs{syncs}");
        fixture.role(&["syncing", &name, syncs], &name, &[])
    };
    let _servers = [server("0")?, server("1")?, server("2")?];
    for (index, (work, body, parameters)) in cases.iter().enumerate() {
        // The run whose server does not sync is the durable one.
        let start = |syncs: usize| {
            let name = format!("run{index}_{syncs}");
            let path = fixture.tree(&name, &format!("<Sequence>{body}</Sequence>"))?;
            let text = fs::read_to_string(&path)?.replace(r#""server""#, &format!(r#""syncs{syncs}""#));
            fs::write(path, text.replace(" ID=", &format!(r#" _durable="{}" ID="#, syncs == 0)))?;
            let own = [format!("tree:={name}"), format!("state_dir:={name}.state")];
            let process = fixture.executor(&name, &[&[&*own[0], &own[1]], *parameters].concat())?;
            let mut run = fixture.caller(&format!("/{name}/run"), TRIGGER)?;
            run.trigger().map(|()| (process, run))
        };
        let mut nodes = [start(0)?, start(1)?, start(2)?];
        let samples = rounds(21, |_| {
            let each = nodes.iter_mut().map(|(_, run)| Ok(millis(|| run.trigger())? * 1e3 / STEPS as f64));
            each.collect::<Result<Vec<_>>>()
        })?;
        for (work, syncs, floor) in [
            (*work, 2, "A plain run, whose server syncs twice for each call"),
            ("The same, against one sync", 1, "A plain run, whose server syncs once"),
        ] {
            row(work, "µs", floor, samples.iter().map(|times| [times[0], times[syncs]]));
        }
    }
    Ok(())
}
