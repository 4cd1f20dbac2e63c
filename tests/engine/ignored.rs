//! What would have no effect is refused, or warned of.

use bt_executor::Library;

use crate::rig::{Rig, finds};

#[test]
fn a_value_that_would_be_ignored_is_an_error() {
    for (open, error) in [
        ("RateController hz='0'", "expected a frequency above 0"),
        ("RateController hz='-1'", "expected a frequency above 0"),
        ("Repeat num_cycles='-2'", "or -1 for no limit, found -2"),
        ("RetryUntilSuccessful num_attempts='-3'", "or -1 for no limit, found -3"),
        ("ForEach items=''", "give a list"),
    ] {
        finds(&format!("<{open}><AlwaysSuccess/></{}>", open.split(' ').next().unwrap()), "", &[error]);
    }
    finds("<HasChanged value='goal'/>", "", &["a literal never changes"]);
}

#[test]
fn an_assignment_to_a_constant_is_an_error() {
    let mut rig = Rig::new();
    rig.registry.constants([("RED", 1)]);
    assert!(rig.findings("<Script code='RED := 5'/>", "").contains("`RED` is a constant"));
}

#[test]
fn a_statement_without_effect_is_a_warning() {
    let check = |node: &str, expected: &[&str]| {
        finds(&format!("<Sequence><Script code='x := 1'/>{node}</Sequence>"), "", expected)
    };
    for idle in [
        "<Script code='x == 2'/>",
        "<ScriptCondition code='x > 0; x > 5'/>",
        "<AlwaysSuccess _skipIf='x > 0 x > 5'/>",
        "<AlwaysSuccess _post='x + 1'/>",
    ] {
        check(idle, &["a statement assigns nothing"]);
    }
    for useful in
        ["<Script code='x > 0 ? (x = 2) : 0'/>", "<ScriptCondition code='x += 1; x > 5' _while='x'/>"]
    {
        check(useful, &[]);
    }
}

#[test]
fn a_setting_on_the_wrong_element_is_a_warning() {
    finds("<AlwaysSuccess _autoremap='true'/>", "", &["only a subtree has this setting"]);
    finds("<AlwaysSuccess _cleanup='Main'/>", "", &["only a tree or a subtree has a cleanup"]);
    finds("<UnsetBlackboard key='typo'/>", "", &["`typo` is read, but nothing in the tree writes it"]);
    let library = Library::from_text(
        "test.xml",
        r#"<root BTCPP_format="4" main_tree_to_exectue="A" project_name="p">
             <BehaviorTree ID="A" _while="ok" _fullpath=""><AlwaysSuccess/></BehaviorTree>
             <TreeNodesModel>
               <SubTree ID="A"><input_port name="a" defualt="1"/><imput_port name="b"/><MetadataFields/></SubTree>
               <Subtree ID="B"/>
             </TreeNodesModel>
           </root>"#,
    );
    let helps: Vec<_> = library.diagnostics().iter().map(|found| found.help.as_deref().unwrap()).collect();
    let hints = ["main_tree_to_execute", "default", "input_port", "SubTree"]
        .map(|name| format!("did you mean `{name}`?"));
    assert_eq!(helps, [&hints[0], "put it on a node", &hints[1], &hints[2], &hints[3]]);
}
