//! What libraries of tags are written with: `_library` and `_was_idle`.

use super::{Folder, file, on_topic, tree};

fn library(body: &str) -> String {
    format!("<root BTCPP_format='4' _library='true'>{body}</root>")
}

#[test]
fn a_tree_of_the_users_replaces_a_tag_for_the_user_alone() {
    let tags = tree("Mark", "<Script code='@by_tag := true'/>") + &tree("Work", "<Helper/>");
    let own = tree("Mark", "<Script code='@by_own := true'/>");
    let folder = Folder::new(&[
        ("t/tags.xml", &library(&tags)),
        ("t/helpers.xml", &library(&tree("Helper", "<Mark/>"))),
        ("t/own.xml", &file(&own)),
        ("t/main.xml", &file(&(tree("Direct", "<Mark/>") + &tree("Indirect", "<Work/>")))),
        (
            "s.yaml",
            "trees: t
scenarios:
  - {name: direct, tree: Direct, expect: {outcome: SUCCESS, entries: {by_own: true}}}
  - {name: indirect, tree: Indirect, expect: {outcome: SUCCESS, entries: {by_tag: true}}}",
        ),
    ]);
    folder.bt("test s.yaml").expect(0, &["2 passed"]);
}

#[test]
fn a_tag_claims_its_ros_name_only_where_it_is_called() {
    let other = "<Publish topic_name='news' type='std_msgs/msg/Bool'/>";
    let check = |main: &str| {
        let tags = library(&tree("Tell", &on_topic("Publish", "news", "")));
        Folder::new(&[("t/a.xml", &tags), ("t/b.xml", &file(&tree("Main", main)))]).bt("check t")
    };
    check(other).expect(0, &["0 errors"]);
    check(&format!("<Sequence><Tell/>{other}</Sequence>")).expect(1, &["a name has one type"]);
}

#[cfg(feature = "ros")]
#[test]
fn a_missing_type_is_an_error_only_where_its_tag_is_called() {
    let check = |tag: &str, main: &str| {
        let tags = library(&tree("Tell", tag));
        Folder::new(&[("t/a.xml", &tags), ("t/b.xml", &file(&tree("Main", main)))]).bt("check t")
    };
    let missing = "<Publish topic_name='news' type='std_msgs/msg/Later'/>";
    check(missing, "<AlwaysSuccess/>").expect(0, &["note: `Tell` cannot be used here", "0 errors"]);
    check(missing, "<Tell/>").expect(1, &["has no message type `Later`"]);
    check(&missing.replace("Later", "Strng"), "<AlwaysSuccess/>").expect(1, &["did you mean `String`?"]);
    check("<Sleep/>", "<AlwaysSuccess/>").expect(1, &["needs the port `msec`"]);
}

#[test]
fn a_subtree_knows_whether_its_call_was_reset() {
    let count = tree("Count", "<Script code='@ticks += 1; @starts += _was_idle ? 1 : 0'/>");
    for (parent, starts) in [("PipelineSequence", 1), ("ReactiveSequence", 4)] {
        let main = tree("Main", &format!("<{parent}><Count/><Sleep msec='30'/></{parent}>"));
        let scenario = format!(
            "{{trees: t.xml, tree: Main, blackboard: {{ticks: 0, starts: 0}},
               expect: {{outcome: SUCCESS, entries: {{ticks: 4, starts: {starts}}}}}}}"
        );
        let folder = Folder::new(&[("t.xml", &file(&(main + &count))), ("s.yaml", &scenario)]);
        assert!(!folder.bt("test s.yaml").expect(0, &["1 passed"]).text.contains("warning"));
    }
}
