//! What `--params` knows of resources, and of the scripts of endpoints.

use super::{Folder, file, tree};

const NAP: &str = r#"<Sleep msec="100"/>"#;
const CALL_PARK: &str = r#"<CallService service_name="park" type="std_srvs/srv/SetBool"/>"#;
const CHECK: &str = "check --params robot.yaml --deny-warnings";

fn holding(id: &str, resources: &str, node: &str) -> String {
    format!("<BehaviorTree ID=\"{id}\" _resources=\"{resources}\">{node}</BehaviorTree>\n")
}

/// The endpoint `park`, with more `settings`, holds `base`.
fn project(trees: &str, settings: &str, parameters: &str) -> Folder {
    let robot = format!(
        "/**:
  ros__parameters:
    tree_paths: [t.xml]
    endpoints: [park]
    park: {{type: std_srvs/srv/SetBool, tree: Park, {settings}}}
    {parameters}"
    );
    Folder::new(&[("t.xml", &file(&(holding("Park", "base", NAP) + trees))), ("robot.yaml", &robot)])
}

#[test]
fn a_call_that_would_wait_for_its_own_run_fails_as_on_the_node() {
    let scenario = "scenarios:
- {name: calls, mocks: [{service: park}], requests: [{tree: Caller}], expect: {requests: {Caller: SUCCESS}}}";
    for (held, code) in [("base", 1), ("arm", 0)] {
        let folder = project(&holding("Caller", held, CALL_PARK), "", "");
        folder.write("t.test.yaml", scenario);
        let cause = &["park` is served by this node"][..code as usize];
        for node in ["", " --node /robot/brain"] {
            folder.bt(&format!("test --params robot.yaml{node}")).expect(code, cause);
            folder
                .bt(&format!("run --params robot.yaml --tree Caller --mock park=S{node}"))
                .expect(code, cause);
            folder.bt(&format!("{CHECK}{node}")).expect(code, cause);
        }
    }
}

#[test]
fn a_priority_that_reads_a_shared_entry_needs_someone_to_set_it() {
    let priority = "priority: '$vip.level'";
    project("", priority, "")
        .bt(CHECK)
        .expect(1, &["`priority` of the endpoint /park reads the entry `$vip`"]);
    project("", priority, "blackboard: {$vip: {level: 1}}").bt(CHECK).expect(0, &[]);
    let writer = tree("Writer", r#"<Script code="$level := 1"/>"#);
    project(&writer, "priority: $level", "").bt(CHECK).expect(0, &[]);
    project(&writer, "priority: $levl", "").bt(CHECK).expect(1, &["did you mean `$level`"]);
}

#[test]
fn a_near_miss_of_a_resource_is_a_warning() {
    let slip = project(&holding("Dock", "bsae", NAP), "", "");
    slip.bt(CHECK).expect(1, &["`bsae` is not `base`, which `Park` holds", "0 errors, 1 warning"]);
    let series =
        [holding("A", "arm_l;lift1", NAP), holding("B", "arm_r;lift2", NAP), holding("C", "base;case", NAP)];
    project(&series.concat(), "", "").bt(CHECK).expect(0, &[]);
}

#[test]
fn a_background_tree_that_keeps_others_out_is_a_warning() {
    let background = "background_trees: [Watch]";
    let by_subtree = tree("Watch", r#"<SubTree ID="Park"/>"#);
    let cause = "`Watch` holds `base`, so the endpoint /park (`Park`) cannot start";
    project(&by_subtree, "", background).bt(CHECK).expect(1, &[cause]);
    project(&by_subtree, "busy_policy: preempt, priority: -1", background).bt(CHECK).expect(1, &[cause]);
    project(&by_subtree, "busy_policy: preempt", background).bt(CHECK).expect(0, &[]);

    let lights = holding("Watch", "lights", NAP) + &tree("Main", NAP);
    project(&lights, "", background).bt(CHECK).expect(0, &[]);
    let with_main = project(&lights, "", &format!("{background}\n    tree: Main"));
    with_main.bt(CHECK).expect(1, &["the main tree (`Main`) cannot start", "give `Main` its `_resources`"]);
}

#[test]
fn a_shared_entry_needs_a_name() {
    for entry in ["{$: 1}", "{$: {x: 1}}"] {
        project("", "", &format!("blackboard: {entry}")).bt(CHECK).expect(1, &["`$` is not a key"]);
    }
}

#[test]
fn a_run_id_is_refused_while_it_is_in_use() {
    let folder = project("", "busy_policy: queue, run_id: \"f'park-{request.data}'\"", "");
    let scenario = "scenarios:
- name: twins
  requests:
  - {name: a, endpoint: park, request: {data: true}}
  - {name: b, endpoint: park, request: {data: true}}
  - {name: c, endpoint: park, request: {data: false}}
  - {name: d, at: 1s, endpoint: park, request: {data: true}}
  expect: {requests: {a: SUCCESS, b: REFUSED, c: SUCCESS, d: SUCCESS}}";
    folder.write("t.test.yaml", scenario);
    folder.bt("test --params robot.yaml").expect(0, &["1 passed"]);
}

#[cfg(feature = "ros")]
#[test]
fn a_run_id_is_checked_against_the_type_of_the_request() {
    project("", "run_id: request.dta", "").bt(CHECK).expect(1, &["the `run_id` of", "did you mean `data`"]);
}
