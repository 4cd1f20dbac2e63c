//! The `bt` command, run as users run it.

mod bad_input;
mod blackboard_files;
mod check;
mod check_findings;
mod check_slips;
mod check_types;
mod compared_values;
mod crashes;
mod decorator_trees;
mod faults;
mod frames;
mod message_types;
mod next_message;
mod params;
mod pauses;
mod requests;
mod resources;
mod ros_mocks;
mod run;
mod scenarios;
mod skipping;
mod tag_libraries;
mod unused;

use std::process::Command;

use tempfile::TempDir;

/// A working folder for `bt`.
struct Folder(TempDir);

/// What `bt` printed on both streams, and its exit code.
struct Printed {
    text: String,
    code: Option<i32>,
}

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let folder = Self(folder);
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A folder whose `t.xml` has one tree, of `node`.
    fn of_node(node: &str) -> Self {
        Self::new(&[("t.xml", &file(&tree("Main", node)))])
    }

    /// `arguments` are split at spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bt"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    fn bt(&self, arguments: &str) -> Printed {
        let output = self.command(arguments).output().unwrap();
        Printed {
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            code: output.status.code(),
        }
    }
}

impl Printed {
    /// Asserts the exit code, and that the text has these parts in this order.
    #[track_caller]
    fn expect(&self, code: i32, parts: &[&str]) -> &Self {
        let shown: String = self.text.chars().take(5000).collect();
        assert_eq!(self.code, Some(code), "{shown}");
        parts.iter().fold(self.text.as_str(), |rest, part| match rest.split_once(part) {
            Some((_, rest)) => rest,
            None => panic!("`{part}` is missing or out of order in:\n{shown}"),
        });
        self
    }
}

fn file(body: &str) -> String {
    format!("<root BTCPP_format=\"4\">\n{body}</root>\n")
}

fn tree(id: &str, node: &str) -> String {
    format!("<BehaviorTree ID=\"{id}\">{node}</BehaviorTree>\n")
}

/// Runs a file of one scenario on a tree of `node`.
fn test(node: &str, scenario: &str) -> Printed {
    let yaml = format!("trees: t.xml\n{scenario}");
    Folder::new(&[("t.xml", &file(&tree("Main", node))), ("s.yaml", &yaml)]).bt("test s.yaml")
}

fn goal(name: &str, more: &str) -> String {
    format!(r#"<SendGoal action_name="{name}" type="test_msgs/action/Fibonacci" {more}/>"#)
}

fn service(name: &str, more: &str) -> String {
    format!(r#"<CallService service_name="{name}" type="std_srvs/srv/SetBool" {more}/>"#)
}

fn on_topic(tag: &str, name: &str, more: &str) -> String {
    format!(r#"<{tag} topic_name="{name}" type="std_msgs/msg/String" {more}/>"#)
}

fn sequence(children: &[&str]) -> String {
    format!("<Sequence>{}</Sequence>", children.concat())
}
