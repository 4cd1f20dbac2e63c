//! The structure of `src`: imports follow the order of the layers, and each type name is defined once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The folders of `src`, from the bottom up. Each may import only from those before it.
const LAYERS: [&str; 9] = ["model", "engine", "comms", "store", "hosts", "monitor", "testing", "ros", "cli"];
/// The same, for the folders of `src/engine`.
const ENGINE: [&str; 7] = ["blackboard", "workers", "tree", "threaded", "nodes", "check", "runner"];

/// The path and the code of each file, without comments and unit tests.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|file| file.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?.to_owned();
        let is_test = ["tests", "fixture", "races"].iter().any(|word| name.contains(word));
        let text = std::fs::read_to_string(&path).ok().filter(|_| !is_test)?;
        let code = text.split("#[cfg(test)]\nmod tests {").next()?.lines();
        Some((name, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")))
    };
    files.filter_map(read).collect()
}

/// The modules that a file names, as paths from the crate's root.
fn imports(file: &str, code: &str) -> Vec<Vec<String>> {
    let paths = code.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
    let absolute = |path: &str| {
        let mut module: Vec<_> = file.split('/').filter(|part| *part != "mod").collect();
        for part in path.split("::") {
            match part {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                part => module.push(part),
            }
        }
        module.into_iter().map(String::from).collect()
    };
    paths.filter(|path| path.starts_with("crate::") || path.starts_with("super::")).map(absolute).collect()
}

/// The imports of a file that go against the order. One through the crate's root counts, as it hides its layer.
fn violations(file: &str, code: &str) -> Vec<String> {
    let own: Vec<_> = file.split('/').collect();
    let is_later = |order: &[&str], own: &str, other: &str| {
        let rank = |name| order.iter().position(|known| *known == name);
        rank(own).zip(rank(other)).is_none_or(|(own, other)| other > own)
    };
    let is_wrong = |import: &Vec<String>| match (&own[..], &import[..]) {
        (["lib"] | ["bin", ..], _) | (["engine", "mod"], _) => false,
        (["engine", own, ..], [layer, other, ..]) if layer == "engine" => is_later(&ENGINE, own, other),
        _ => is_later(&LAYERS, own[0], &import[0]),
    };
    let wrong = imports(file, code).into_iter().filter(is_wrong);
    wrong.map(|import| format!("src/{file}.rs imports crate::{}", import.join("::"))).collect()
}

#[test]
fn imports_follow_the_order_of_the_layers() {
    let sources = sources();
    assert!(sources.len() > 100);
    let found: Vec<_> = sources.iter().flat_map(|(file, code)| violations(file, code)).collect();
    assert_eq!(found, [""; 0]);
}

#[test]
fn an_import_against_the_order_is_found() {
    for (file, code, count) in [
        ("model/clock", "use crate::engine::tree::Tree;", 1),
        ("model/mod", "use super::ros;", 1),
        ("model/xml/mod", "use crate::{engine::tree};", 1),
        ("engine/tree/node", "let x = super::super::nodes::register();", 1),
        ("engine/tree/node", "use crate::Job;", 1),
        ("engine/nodes/watch", "use crate::engine::tree::Tree; use crate::model::value::Value;", 0),
    ] {
        assert_eq!(violations(file, code).len(), count, "{file}: {code}");
    }
}

#[test]
fn each_type_name_is_defined_once() {
    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for (file, code) in sources() {
        // Indented types are associated ones.
        for line in code.lines().filter(|line| !line.starts_with(' ')) {
            let is_keyword = |word: &&str| ["struct", "enum", "trait", "type"].contains(word);
            if let Some(name) =
                line.split([' ', '<', '(', ';', ':']).skip_while(|word| !is_keyword(word)).nth(1)
            {
                files.entry(name.to_owned()).or_default().insert(file.clone());
            }
        }
    }
    assert!(files.contains_key("Board"));
    files.retain(|_, files| files.len() > 1);
    assert_eq!(files, BTreeMap::new());
}
