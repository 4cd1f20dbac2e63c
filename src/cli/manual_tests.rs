//! The manual against the product: its node tables, its XML, and its links.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Library;
use crate::engine::check::check_library;
use crate::model::files::find_files;
use crate::model::xml::{Direction, PortModel};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let files = [ROOT.into(), Path::new(ROOT).join("docs")].map(|folder| fs::read_dir(folder).unwrap());
    let paths = files.into_iter().flatten().map(|file| file.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn as_documented(port: &PortModel) -> String {
    let default = match port.default.as_deref() {
        None => String::new(),
        Some("") => "?".into(),
        Some(default) => format!(" = {default}"),
    };
    let direction = match port.direction {
        Direction::Input => "",
        Direction::Output => " (out)",
        Direction::InOut => " (in/out)",
    };
    format!("`{}`{default}{direction}", port.name)
}

/// The second cell of each row, by the names in its first, in the tables that start with `header`.
fn documented_ports(header: &str) -> BTreeMap<String, String> {
    let mut documented = BTreeMap::new();
    for (_, text) in pages() {
        for table in text.split(header).skip(1) {
            for row in table.lines().skip(2).take_while(|row| row.starts_with('|')) {
                let cells: Vec<_> = row.split('|').map(str::trim).collect();
                documented.extend(
                    cells[1]
                        .split(", ")
                        .map(|id| (id.trim_matches(['`', ' ', '†']).to_owned(), cells[2].to_owned())),
                );
            }
        }
    }
    documented
}

#[test]
fn the_reference_has_every_tag_of_nav2_and_a_scenario_runs_it() {
    let library = Library::load(&[Path::new(ROOT).join("trees/nav2")], &|_| None);
    let folder = Path::new(ROOT).join("test/nav2");
    let files = find_files(&folder, &["xml", "yaml"]);
    let scenarios: String =
        files.into_iter().map(|file| fs::read_to_string(file.unwrap()).unwrap()).collect();
    let mut documented = documented_ports("| Tag | Ports |");
    for tag in library.trees().filter(|tree| !tree.id().starts_with("Nav2")) {
        let (id, model) = (tag.id(), library.model(&tag, &tag.document));
        let is_listed = |port: &&PortModel| {
            port.description != "Not used" && !["error_code_id", "error_msg"].contains(&port.name.as_str())
        };
        let ports: Vec<_> =
            model.iter().flat_map(|it| &it.ports).filter(is_listed).map(as_documented).collect();
        assert_eq!(documented.remove(id), Some(ports.join(", ")), "{id}");
        let uses = [format!("<{id} "), format!("<{id}/"), format!("<{id}>"), format!("tree: {id}\n")];
        assert!(uses.iter().any(|it| scenarios.contains(it)), "no scenario has {id}");
    }
    assert_eq!(documented, BTreeMap::new());
}

#[test]
fn the_reference_has_every_node_with_its_ports_and_defaults() {
    let mut documented = documented_ports("| Node | Ports |");
    let version_3 = fs::read_to_string(Path::new(ROOT).join("docs/trees.md")).unwrap();
    for model in super::offline_registry().models() {
        if model.id == "SequenceStar" || model.id.starts_with("BlackboardCheck") {
            assert!(version_3.contains(&format!("{}`", model.id.trim_start_matches("BlackboardCheck"))));
            continue;
        }
        let ports: Vec<_> = model.ports.iter().map(as_documented).collect();
        assert_eq!(documented.remove(&model.id), Some(ports.join(", ")), "{}", model.id);
    }
    assert_eq!(documented, BTreeMap::new());
}

#[test]
fn every_xml_snippet_loads() {
    let folder = tempfile::tempdir().unwrap();
    let tree = |id: &str, body: &str| format!("<BehaviorTree ID='{id}'>{body}</BehaviorTree>");
    let root = |trees: &str| format!("<root BTCPP_format='4'>{trees}</root>");
    let lift = ["RaiseLift", "LowerLift"].map(|id| tree(id, "<AlwaysSuccess/>")).concat();
    fs::write(folder.path().join("lift.xml"), root(&lift)).unwrap();

    let mut loaded = 0;
    for (page, text) in pages() {
        for snippet in text.split("```xml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0) {
            let whole = match snippet {
                _ if snippet.contains("<root") => snippet.into(),
                _ if snippet.contains("<BehaviorTree") => root(snippet),
                _ => root(&tree("Snippet", &format!("<Sequence>{snippet}</Sequence>"))),
            };
            let file = folder.path().join("snippet.xml");
            fs::write(&file, whole).unwrap();
            let library = Library::load(&[file, Path::new(ROOT).join("trees/nav2")], &|_| None);
            let findings = check_library(&super::offline_registry(), &library, false);
            let errors: Vec<_> =
                findings.iter().filter(|finding| finding.is_error()).map(ToString::to_string).collect();
            assert_eq!(errors, [""; 0], "in {}:\n{snippet}", page.display());
            loaded += 1;
        }
    }
    assert!(loaded > 10);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{link} in {}", page.display());
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{link} in {}", page.display());
        }
    }
}
