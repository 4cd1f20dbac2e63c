//! Bad input files. `bt check` and `bt run` refuse each with exit code 1, which rules out a stack overflow.

use super::{Folder, file, tree};

#[track_caller]
fn assert_refused(folder: &Folder, reason: &str) {
    folder.bt("check t.xml").expect(1, &[reason, ": 1 error,"]);
    folder.bt("run t.xml --tree Main").expect(1, &[reason]);
}

/// `Main`, and `count` trees in a row that each call the next `calls` times.
fn chain(count: usize, calls: usize) -> Folder {
    let link = |n| {
        tree(&format!("T{n}"), &format!("<Sequence>{}</Sequence>", format!("<T{}/>", n + 1).repeat(calls)))
    };
    let trees = tree("Main", "<T0/>") + &(0..count).map(link).collect::<String>();
    Folder::new(&[("t.xml", &file(&(trees + &tree(&format!("T{count}"), "<AlwaysSuccess/>"))))])
}

#[test]
fn an_include_cycle() {
    let main = file(&(tree("Main", "<AlwaysSuccess/>") + "<include path='u.xml'/>"));
    assert_refused(
        &Folder::new(&[("t.xml", &main), ("u.xml", &file("<include path='t.xml'/>"))]),
        "t.xml -> u.xml -> t.xml",
    );
}

#[test]
fn a_subtree_cycle_which_hides_no_other_error() {
    let cycle = |more: &str| {
        file(&(tree("Main", "<A/>") + &tree("A", &format!("<Sequence><Main/>{more}</Sequence>"))))
    };
    assert_refused(&Folder::new(&[("t.xml", &cycle(""))]), "Main -> A -> Main");
    Folder::new(&[("t.xml", &cycle("<Sleep/>"))])
        .bt("check t.xml")
        .expect(1, &["calls itself", "`msec`", "2 errors"]);
}

#[test]
fn a_chain_of_10_000_subtrees() {
    assert_refused(&chain(10_000, 1), "more than 512 levels");
    chain(250, 1).bt("run t.xml --tree Main").expect(0, &[]);
}

#[test]
fn subtrees_that_double_40_times() {
    assert_refused(&chain(40, 2), "more than 1000000 nodes");
}

#[test]
fn deep_nesting() {
    let nested =
        |open: &str, inside: &str, close: &str| [&open.repeat(5000), inside, &close.repeat(5000)].concat();
    assert_refused(
        &Folder::of_node(&nested("<Inverter>", "<AlwaysSuccess/>", "</Inverter>")),
        "more than 256 deep",
    );
    assert_refused(&Folder::of_node(&format!("<Script code='a := {}'/>", nested("(", "1", ")"))), "deep");
    let publish =
        format!("<Publish topic_name='t' type='std_msgs/msg/String' message='{}'/>", nested("[", "1", "]"));
    assert_refused(&Folder::of_node(&publish), "`message` of `Publish`");
}

#[test]
fn a_huge_file() {
    let folder = Folder::new(&[]);
    std::fs::File::create(folder.0.path().join("t.xml")).unwrap().set_len(10 << 30).unwrap();
    assert_refused(&folder, "larger than 32 MiB");
}

#[test]
fn a_tree_of_100_000_nodes_is_fine() {
    let folder = Folder::of_node(&format!("<Sequence>{}</Sequence>", "<Sleep msec='0'/>".repeat(100_000)));
    folder.bt("check t.xml").expect(0, &["0 errors, 0 warnings"]);
}
