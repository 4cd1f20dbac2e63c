//! Follows docs/tutorial.md and docs/cookbook.md in an empty folder: saves their files, runs their commands
//! and compares the output.
//!
//! An `xml` or `yaml` block is saved under the name that ends the paragraph before it. In a `console` block, a
//! command must exit with 0 unless its comment gives another code, and `...` in its output matches any text.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const PAGE: &str = include_str!("../docs/tutorial.md");

/// Whether `text` is `pattern`, with any text in place of each `...`.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once("...") else { return pattern == text };
    text.strip_prefix(start).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| matches(pattern, rest))
    })
}

/// Runs one command of the page in a shell, with this build's `bt` first on the `PATH`.
fn run(folder: &Path, command: &str, expected: &str) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_bt")).parent().unwrap();
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {command}")])
        .env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()))
        .current_dir(folder)
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let code = command.split_once("# exits with ").map_or(0, |(_, code)| code.parse().unwrap());
    assert_eq!(output.status.code(), Some(code), "`{command}` printed:\n{printed}");
    assert!(
        matches(expected.trim_end(), printed.trim_end()),
        "`{command}` printed:\n{printed}\nbut the page shows:\n{expected}"
    );
}

/// Saves the files of one section of a page, and runs its commands.
fn follow(folder: &Path, step: &str) {
    assert!(step.contains("```console\n$ "), "this step has no command:\n{step}");
    for pair in step.split("```").collect::<Vec<_>>().chunks_exact(2) {
        let (prose, (language, block)) = (pair[0], pair[1].split_once('\n').unwrap());
        match language {
            "xml" | "yaml" => {
                let name = prose.strip_suffix("`:\n\n").and_then(|prose| prose.rsplit('`').next());
                fs::write(folder.join(name.expect("a file name before the block")), block).unwrap();
            }
            "console" => {
                for entry in block.strip_prefix("$ ").unwrap().split("\n$ ") {
                    let (command, expected) = entry.split_once('\n').unwrap_or((entry, ""));
                    run(folder, command, expected);
                }
            }
            _ => panic!("a `{language}` block in a step would not be tested"),
        }
    }
}

#[test]
fn every_step_prints_what_the_page_shows() {
    let folder = tempfile::tempdir().unwrap();
    let steps: Vec<_> = PAGE.split("\n## ").filter(|section| section.starts_with(char::is_numeric)).collect();
    assert_eq!(steps.len(), 5);
    for step in steps {
        follow(folder.path(), step);
    }
}

#[test]
fn every_recipe_of_the_cookbook_passes_its_scenario_by_itself() {
    let recipes: Vec<_> = include_str!("../docs/cookbook.md").split("\n## ").skip(1).collect();
    assert!(recipes.len() >= 5);
    for recipe in recipes {
        follow(tempfile::tempdir().unwrap().path(), recipe);
    }
}

/// The last command needs a robot, so it is compared with the launch file and not run.
#[test]
fn the_launch_command_uses_declared_arguments() {
    let command = PAGE.lines().find_map(|line| line.strip_prefix("ros2 launch bt_executor ")).unwrap();
    let (file, arguments) = command.split_once(' ').unwrap();
    let launch = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("launch").join(file)).unwrap();
    for argument in arguments.split(' ') {
        let (name, _) = argument.split_once(":=").unwrap();
        assert!(launch.contains(&format!("<arg name=\"{name}\"")), "{file} has no argument `{name}`");
    }
}

#[test]
fn the_installation_uses_the_lock_file_and_names_the_rust_version() {
    assert!(PAGE.contains("cargo install --locked "));
    assert!(PAGE.contains(concat!("Rust ", env!("CARGO_PKG_RUST_VERSION"), " or later")));
}

#[test]
fn only_an_ellipsis_matches_other_text() {
    assert!(matches("tick 1 at ... s\n...SUCCESS", "tick 1 at 0.001 s\n  Log\nSUCCESS"));
    assert!(!matches("tick 1 at ... s", "tick 2 at 0.001 s"));
    assert!(!matches("...SUCCESS", "SUCCESS\nFAILURE"));
    assert!(!matches("", "a warning"));
}
