//! `--params`, and `bt check --deny-warnings`.

use super::{Folder, file, sequence, tree};

const SITE: &str = "rooms:\n  - {name: lab, x: 3}\n  - {name: hall, x: 8}\n";
const ROBOT: &str = "
/**:
  ros__parameters:
    tree_paths: [trees]
    tree: Round
    blackboard_files: [site.yaml]
    blackboard: {speed: 0.5}
    server_timeout_ms: 300
    endpoints: [light]
    light: {type: std_srvs/srv/SetBool, tree: Light}
amcl:
  ros__parameters: {alpha1: 0.2}
";

fn project() -> Folder {
    let round = r#"<ForEach items="{rooms}" item="{room}"><Script code="time := room.x / speed"/></ForEach>"#;
    let light = sequence(&[
        r#"<ScriptCondition code="request.data"/>"#,
        r#"<Script code="response.message := rooms[0].name"/>"#,
    ]);
    let trees = file(&[tree("Round", round), tree("Light", &light)].concat());
    Folder::new(&[("trees/t.xml", &trees), ("site.yaml", SITE), ("robot.yaml", ROBOT)])
}

#[test]
fn a_right_project_has_no_warning_with_its_parameter_file() {
    let folder = project();
    folder
        .bt("check --params robot.yaml --deny-warnings")
        .expect(0, &["2 trees in 1 file: 0 errors, 0 warnings"]);
    folder.bt("check trees").expect(0, &["`rooms` is read, but nothing"]);
    folder.bt("check trees --deny-warnings").expect(1, &["0 errors"]);
    folder.write("site.yaml", SITE.replace("rooms", "roms"));
    folder.bt("check --params robot.yaml --deny-warnings").expect(1, &["`rooms` is read, but nothing"]);
}

#[test]
fn the_shipped_parameter_files_have_no_warning() {
    let folder = Folder::new(&[]);
    for name in ["bt_executor", "warehouse"] {
        let config = format!("--params {}/config/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        folder.bt(&format!("check --deny-warnings {config}")).expect(0, &["0 errors, 0 warnings"]);
        folder.bt(&format!("test {config}")).expect(0, &[" 0 failed"]);
    }
}

/// test/test_hospital.py does the same with `hospital_msgs` installed.
#[test]
fn the_hospital_passes_its_scenarios_without_its_types() {
    let command = format!("test --params {}/config/hospital.yaml", env!("CARGO_MANIFEST_DIR"));
    Folder::new(&[]).bt(&command).expect(0, &["an urgent one goes first", "one charge", " 0 failed"]);
}

/// Nav2 may not be installed, so a tag stands for its trees, and its types may be unknown.
#[test]
fn the_nav2_parameter_file_has_no_warning_but_for_missing_packages() {
    let trees = "{default_nav_to_pose_bt_xml: Wait, default_nav_through_poses_bt_xml: Wait}";
    let folder = Folder::new(&[("p.yaml", &format!("/**: {{ros__parameters: {{blackboard: {trees}}}}}"))]);
    let printed =
        folder.bt(&format!("check --params {}/config/nav2.yaml --params p.yaml", env!("CARGO_MANIFEST_DIR")));
    printed.expect(0, &["0 errors"]);
    let mut warnings = printed.text.lines().filter(|line| line.starts_with("warning"));
    assert!(warnings.all(|line| line.contains("not installed")), "{}", printed.text);
}

#[test]
fn what_stops_the_node_stops_each_command() {
    for (right, wrong, cause) in [
        ("tree_paths:", "tree_path:", "did you mean `tree_paths`?"),
        ("[trees]", "[trees, gone.xml]", "the parameter `tree_paths`: cannot read `gone.xml`"),
        ("[trees]", "['package://no_such_package/trees']", "`no_such_package` is not found"),
        ("[site.yaml]", "[gone.yaml]", "cannot read the blackboard file `gone.yaml`"),
        ("tree: Round", "tree: Ruond", "did you mean `Round`?"),
        ("tree: Round", "autostart: true", "cannot autostart"),
        ("300", "-1", "`server_timeout_ms` must be a number"),
        ("{speed: 0.5}", "{speed: [{a: 1}]}", "put it into a file of `blackboard_files`"),
        ("{speed: 0.5}", "{rooms: {x: 1}}", "does not fit `blackboard_files`"),
        ("tree: Light", "tree: Lihgt", "the endpoint /light cannot run its tree"),
        ("tree: Light", "tre: Light", "no setting `tre`"),
        ("tree: Light", "tree: Light, name: ~/halt", "the node itself serves /bt_executor/halt"),
        ("srv/SetBool", "msg/SetBool", "is not a service or action type"),
        ("/**:", "bt_exector:", "settings for `bt_exector`, but this node is `/bt_executor`"),
        ("alpha1: 0.2", "alpha1: [0.2, 1]", "cannot read the parameter file `robot.yaml`"),
    ] {
        let folder = project();
        folder.write("robot.yaml", ROBOT.replace(right, wrong));
        for command in ["check", "check --json", "run", "test"] {
            folder.bt(&format!("{command} --params robot.yaml")).expect(1, &[cause]);
        }
    }
}

#[cfg(feature = "ros")]
#[test]
fn an_endpoint_is_checked_against_its_type() {
    let folder = project();
    folder.bt("run --params robot.yaml --tree Light").expect(1, &["FAILURE"]);
    folder.bt("run --params robot.yaml --tree Light --set request={dta:\ttrue}").expect(1, &["`data`"]);
    folder.write("robot.yaml", ROBOT.replace("SetBool", "Trigger"));
    folder.bt("check --params robot.yaml").expect(1, &["`request.data`", "/light cannot run its tree"]);
    folder.write("robot.yaml", ROBOT.replace("SetBool", "Empty"));
    folder.bt("check --params robot.yaml").expect(1, &["set `light.on_failure`"]);
}

#[test]
fn the_name_of_the_node_selects_the_sections() {
    let folder = project();
    let fleet = "/r1/brain: {ros__parameters: {blackboard: {speed: 1.0}}}\n\
                 /r2: {brain: {ros__parameters: {blackboard: {speed: 2.0}, gain: 3}}}\n";
    folder.write("fleet.yaml", format!("{ROBOT}{fleet}"));
    folder.bt("check --params fleet.yaml --deny-warnings").expect(0, &["`/r1/brain` are not read", "--node"]);
    folder.bt("run --params fleet.yaml").expect(0, &["{time} = 16"]);
    folder.bt("run --params fleet.yaml --node r1/brain").expect(0, &["{time} = 8"]);
    folder.bt("run --params fleet.yaml --node /r2/brain").expect(1, &["there is no parameter `gain`"]);
    folder.bt("run --params fleet.yaml --node /r2/brain --allow-param gain").expect(0, &["{time} = 4"]);
    folder.write("fast.yaml", "/**: {ros__parameters: {blackboard: {speed: 8.0}, radius: 1}}");
    folder
        .bt("run --params robot.yaml --params fast.yaml")
        .expect(0, &["{time} = 1", "`radius` in `fast.yaml`"]);
    folder.bt("check --params fast.yaml --deny-warnings").expect(1, &["the node loads its examples"]);
}

#[test]
fn paths_are_relative_to_the_working_folder_and_arguments_replace_them() {
    let folder = project();
    folder.write("config/robot.yaml", ROBOT.replace("[trees]", "[../trees]"));
    folder.bt("check --params config/robot.yaml").expect(1, &["relative to the working folder"]);
    folder.bt("check --params config/robot.yaml trees").expect(0, &["2 trees in 1 file"]);
    folder.bt("check").expect(2, &["PATH"]);
}

#[test]
fn scenarios_take_what_they_leave_out() {
    let folder = project();
    let scenarios = "scenarios:
  - {name: round, expect: {outcome: SUCCESS, entries: {time: 16}}}
  - {name: faster, blackboard: {speed: 4}, expect: {outcome: SUCCESS, entries: {time: 2}}}
  - name: light
    tree: Light
    blackboard: {request: {data: true}}
    expect: {outcome: SUCCESS, entries: {response.message: lab}}";
    folder.write("trees/t.test.yaml", scenarios);
    let printed = folder.bt("test --params robot.yaml");
    assert!(!printed.expect(0, &["3 passed, 0 failed"]).text.contains("warning"), "{}", printed.text);
    folder.bt("test trees").expect(1, &["`trees` is missing", "--params"]);

    folder.write("call.xml", file(&tree("Call", &super::service("slow", ""))));
    folder
        .write("call.yaml", "trees: call.xml\nmocks: {service: slow, delay: 1s}\nexpect: {outcome: FAILURE}");
    folder.bt("test call.yaml --params robot.yaml").expect(0, &["300ms simulated"]);
    folder.bt("test call.yaml").expect(1, &["SUCCESS"]);
}
