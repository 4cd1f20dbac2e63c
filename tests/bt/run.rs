use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use super::{Folder, file, goal, on_topic, sequence, service, tree};

#[test]
fn transitions_and_writes_are_printed_by_tick() {
    let folder = Folder::of_node(r#"<Sequence><Script code="b := a.x + n"/><Drive name="home"/></Sequence>"#);
    let expected = [
        "tick 1",
        "{b} = 3",
        "Drive \"home\": IDLE -> RUNNING",
        "tick 3",
        "Sequence: RUNNING -> SUCCESS\nSUCCESS\n",
    ];
    folder.bt("run t.xml --set a={\"x\":1} --set n=2 --mock Drive=F --mock home=RRS").expect(0, &expected);
    folder
        .bt("run t.xml --set a.x=1 --set n=2 --mock *=F")
        .expect(1, &["FAILURE: Drive \"home\" at t.xml:2:"]);
    folder.bt("run t.xml --mock *=S").expect(1, &["ERROR: Script at t.xml:2:", "is not set"]);
}

#[test]
fn wrong_arguments_are_explained() {
    let folder = Folder::of_node("<Drive/>");
    folder.bt("run t.xml").expect(1, &["no node type or tree `Drive`", "--mock"]);
    folder.bt("run t.xml --mock *=S --mock Driev=S").expect(1, &["did you mean `Drive`?"]);
    folder.bt("run t.xml --mock Drive=RX").expect(2, &["`X` is not R"]);
    folder.bt("run t.xml --tree Mian").expect(1, &["did you mean `Main`?"]);
}

#[test]
fn a_ros_leaf_is_mocked_by_its_ros_name_and_never_runs_without() {
    let folder =
        Folder::of_node(r#"<CallService service_name="/open" type="std_srvs/srv/Trigger" error="{why}"/>"#);
    folder.bt("run t.xml --mock open=RF").expect(1, &["{why} = failed"]);
    folder.bt("run t.xml").expect(1, &["the service `/open` has no mock"]);
}

#[test]
fn letters_count_the_ticks_of_real_ros_leaves() {
    let wait = on_topic("WaitForMessage", "door", "until=\"data == 'open'\"");
    let read = on_topic("ReadTopic", "{topic}", "message='{word}' max_age_ms='0'");
    let folder = Folder::of_node(&sequence(&[&service("grip", ""), &goal("drive", ""), &wait, &read]));
    let printed =
        folder.bt("run t.xml --set topic=t --set word.data=hi --mock grip=S --mock drive=RRRS --mock door=RRS --mock t=S");
    let expected = [
        "tick 2",
        "CallService: RUNNING -> SUCCESS",
        "tick 5",
        "SendGoal: RUNNING -> SUCCESS",
        "tick 7",
        "WaitForMessage: RUNNING -> SUCCESS",
        r#"{word} = {"data":"hi"}"#,
    ];
    assert!(!printed.expect(0, &expected).text.contains("unavailable"), "{}", printed.text);
    folder
        .bt("run t.xml --mock *=R --ticks 3")
        .expect(1, &["halt at", "CallService: RUNNING -> halted", "HALTED"]);
    Folder::of_node(&goal("drive", "reslt='{r}'"))
        .bt("run t.xml --mock *=S")
        .expect(1, &["has no port `reslt`"]);
}

#[test]
fn a_signal_halts_an_endless_loop_and_runs_the_cleanup() {
    let main = r#"<BehaviorTree ID="Main" _cleanup="Stop"><Repeat num_cycles="-1"><AlwaysSuccess/></Repeat></BehaviorTree>"#;
    let folder = Folder::new(&[("t.xml", &file(&(main.to_owned() + &tree("Stop", "<AlwaysSuccess/>"))))]);
    let mut child = folder.command("run t.xml --tree Main").stdout(Stdio::piped()).spawn().unwrap();
    let (mut out, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    out.read_line(&mut text).unwrap();
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    out.read_to_string(&mut text).unwrap();
    let printed = super::Printed { text, code: child.wait().unwrap().code() };
    printed.expect(1, &["Repeat: RUNNING -> halted", "cleanup: SUCCESS\nHALTED\n"]);
}

#[test]
fn version_3_nodes_behave_as_they_did() {
    let run = |node: &str, arguments: &str| {
        Folder::new(&[("t.xml", &format!("<root>{}</root>", tree("Main", node)))])
            .bt(&format!("run t.xml {arguments}"))
    };
    // The position in the sequence is kept after a failure, and reset by a halt.
    let star = "<SequenceStar><A/><B/></SequenceStar>";
    let retried = run(
        &format!("<RetryUntilSuccesful num_attempts='2'>{star}</RetryUntilSuccesful>"),
        "--mock A=SF --mock B=FS",
    );
    retried.expect(0, &[]);
    let guarded = format!("<ReactiveSequence><Guard/>{star}</ReactiveSequence>");
    run(&guarded, "--mock Guard=SRS --mock A=SF --mock B=RS")
        .expect(1, &["B: RUNNING -> halted", "FAILURE: A"]);
    // The comparison is made on every tick, and an unset entry is a mismatch.
    let check = "<BlackboardCheckInt value_A='${n}' value_B='1' return_on_mismatch='SUCCESS'>\
                 <Sequence><SetBlackboard output_key='n' value='2'/><A/></Sequence></BlackboardCheckInt>";
    run(check, "--set n=1 --mock A=R").expect(0, &["A: RUNNING -> halted"]);
    assert!(!run(check, "--mock A=F").expect(0, &[]).text.contains("SetBlackboard: "));
}

#[test]
fn a_string_that_looks_like_another_value_is_quoted() {
    Folder::of_node(r#"<Script code="a := '9'; b := 9; c := '{}'; d := 'lab'"/>"#)
        .bt("run t.xml")
        .expect(0, &["{a} = \"9\"\n", "{b} = 9\n", "{c} = \"{}\"\n", "{d} = lab\n"]);
}

#[test]
fn a_near_miss_that_nothing_would_read_is_refused() {
    let patrol = |after: &str| {
        let each = "<ForEach items='{rooms}' item='{room}' index='{roomz}'><Go room='{room}'/></ForEach>";
        let model = "<SubTree ID='Main'><input_port name='rooms' default='1;2'/></SubTree>";
        let trees = tree("Main", &sequence(&[after, each])) + &tree("Go", "<Log message='{room}'/>");
        Folder::new(&[("t.xml", &file(&format!("{trees}<TreeNodesModel>{model}</TreeNodesModel>")))])
    };
    let run = |folder: &Folder, set: &str| folder.bt(&format!("run t.xml --tree Main --set {set}"));
    let folder = patrol("");
    for set in ["room=[3]", "blackboard.rooms=[3]", "blackboard.room=[3]", "yaml.rooms=[3]"] {
        run(&folder, set).expect(1, &["does not read the input", "did you mean `rooms`?"]);
    }
    for set in ["rooms=[3]", "rooms=[3] --set room=1 --set roomz=0", "roomz=1", "blackboard.other=1"] {
        run(&folder, set).expect(0, &["SUCCESS"]);
    }
    run(&patrol("<Go room='{room}'/>"), "room=7").expect(0, &["SUCCESS"]);
    for remap in ["rooms='{rooms}'", "_autoremap='true'"] {
        let each = "<LoopInt queue='{rooms}' value='{room}'><Log message='{room}'/></LoopInt>";
        let trees = tree("Main", &format!("<Each {remap}/>")) + &tree("Each", each);
        run(&Folder::new(&[("t.xml", &file(&trees))]), "room=1").expect(1, &["did you mean `rooms`?"]);
    }
}

#[test]
fn a_field_for_another_axis_is_no_near_miss() {
    let xml = file(&tree("Main", "<ScriptCondition code='!isset(limit.max_z) || limit.max_z > 0'/>"));
    let run = |set: &str| Folder::new(&[("t.xml", &xml)]).bt(&format!("run t.xml --set {set}"));
    run("limit.max_y=2").expect(0, &["SUCCESS"]);
    run("limit.mx_z=2").expect(1, &["did you mean `max_z`?"]);
}

#[test]
fn a_log_message_is_filled_in_and_a_value_is_never_code() {
    let start = r#"<Script code="best := {label: 'cup', score: 0.875}; code := '{best.label}'; xs := [1, 2]"/>
        <SetBlackboard output_key="arm-state" value="up"/>"#;
    for (message, wanted) in [
        ("{best.label} ({best.score:.2f})", "cup (0.88)"),
        ("{best.score:.0%}", "88%"),
        ("{len(xs)}", "2"),
        ("{code}", "{best.label}"),
        ("got {code} {{x}}", "got {best.label} {x}"),
        ("{arm-state}", "up"),
        ("{a: 1}", r#"{"a":1}"#),
        (r#"sent {"a":1}"#, r#"sent {"a":1}"#),
        ("{unset}", "{unset}"),
        (
            "use {name} in {best.label}, {xs[5]} {best.label:.2f}",
            "use {name} in cup, {xs[5]} {best.label:.2f}",
        ),
        ("open { and {unset}", "open { and {unset}"),
    ] {
        let node = sequence(&[start, &format!("<Log message='{message}' value='END'/>")]);
        Folder::of_node(&node).bt("run t.xml").expect(0, &[&format!(" {wanted} END\n")]);
    }
}

#[test]
fn a_huge_shared_value_is_printed_in_part() {
    let code = "p := pose(0, 0, 0, f'{1:1000}'); l := [p]; \
        p.header.frame_id := join(map(range(1000), x => p.header.frame_id), ''); l := map(range(100000), x => p)";
    let node = format!(
        r#"<Script code="{code}"/><Log message="v" value="{{l}}"/><Log message="{{l}}"/><Log message="is {{l}}"/>"#
    );
    let printed = Folder::of_node(&sequence(&[&node])).bt("run t.xml");
    assert!(printed.expect(0, &["is {l}"]).text.len() < 300_000);
}
