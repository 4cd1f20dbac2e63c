use std::path::Path;

use tempfile::TempDir;

use super::{assert_diagnostics, outline};
use crate::model::diagnostic::Severity::{Error, Warning};
use crate::model::xml::{FindError, Library, limits};

/// A folder of files, each given by what is inside its `<root>`.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, body) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("<root>{body}</root>")).unwrap();
    }
    folder
}

/// Loads paths in `folder`, whose `share` is that of the package `robot`.
fn load(folder: &TempDir, paths: &[&str]) -> Library {
    let share = folder.path().join("share");
    let full = |path: &&str| if path.contains("://") { path.into() } else { folder.path().join(path) };
    Library::load(&paths.iter().map(full).collect::<Vec<_>>(), &move |name| {
        (name == "robot").then(|| share.clone())
    })
}

fn tree(id: &str, leaf: &str) -> String {
    format!("<BehaviorTree ID='{id}'><{leaf}/></BehaviorTree>")
}

#[test]
fn encodings() {
    let text = |head: &str| format!("{head}<root>\r\n{}</root>", tree("T", "Say text='Tür'"));
    let declared = |encoding: &str| text(&format!("<?xml version='1.0' encoding='{encoding}'?>"));
    let utf16 =
        |text: String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let latin1 = |text: String| text.chars().map(|letter| letter as u8).collect::<Vec<_>>();
    let folder = folder(&[]);
    let load = |bytes: Vec<u8>| {
        std::fs::write(folder.path().join("t.xml"), bytes).unwrap();
        load(&folder, &["t.xml"])
    };
    for bytes in [
        text("\u{feff}").into_bytes(),
        utf16(text("\u{feff}"), u16::to_le_bytes),
        utf16(text("\u{feff}"), u16::to_be_bytes),
        utf16(declared("UTF-16"), u16::to_le_bytes),
        declared("UTF-16").into_bytes(),
        latin1(declared("ISO-8859-1")),
    ] {
        let library = load(bytes);
        assert_diagnostics(&library, &[]);
        assert_eq!(outline(&library, "T"), "Say[text=Tür]");
    }
    assert_diagnostics(&load(latin1(text(""))), &[(Warning, "t.xml:2:34: bytes from here on are not valid")]);
}

#[test]
fn includes_are_relative_to_their_file_or_package_and_load_once() {
    let folder = folder(&[
        (
            "main.xml",
            &format!("<include path='sub\\a.xml'/><include ros_pkg='robot' path='b.xml'/>{}", tree("M", "X")),
        ),
        ("sub/a.xml", &format!("<include path='../share/b.xml'/>{}", tree("A", "X"))),
        ("share/b.xml", &tree("B", "X")),
    ]);
    for paths in [&["main.xml", "main.xml"][..], &["."]] {
        let library = load(&folder, paths);
        assert_diagnostics(&library, &[]);
        assert_eq!((library.trees().count(), library.main_tree().unwrap().id()), (3, "M"));
    }
    assert_eq!(load(&folder, &["package://robot"]).main_tree().unwrap().id(), "B");
    assert_diagnostics(
        &load(&folder, &["package://other/a.xml"]),
        &[(Error, "package `other` is not found")],
    );
}

#[test]
fn bad_includes_are_reported_at_their_position() {
    let folder = folder(&[
        (
            "a.xml",
            &format!(
                "<include path='b.xml'/><include path='none.xml'/><include path='.'/>{}",
                tree("A", "X")
            ),
        ),
        ("b.xml", "<include path='a.xml'/>"),
    ]);
    let library = load(&folder, &["a.xml"]);
    let expected = [
        (Error, "b.xml:1:16: includes form a cycle"),
        (Error, "a.xml:1:39: cannot read"),
        (Error, "not a file"),
    ];
    assert_diagnostics(&library, &expected);
    assert_eq!(outline(&library, "A"), "X");
}

#[test]
fn a_folder_skips_what_is_not_a_tree() {
    let folder = folder(&[
        ("deep/er/t.xml", &tree("T", "X")),
        (".old/t.xml", &tree("T", "Y")),
        ("data.xml", "<row/>"),
    ]);
    std::fs::write(folder.path().join("package.xml"), "<package format='3'><name>p</name></package>")
        .unwrap();
    std::os::unix::fs::symlink(Path::new(".."), folder.path().join("deep/up")).unwrap();
    let library = load(&folder, &["."]);
    assert_diagnostics(&library, &[]);
    assert_eq!(outline(&library, "T"), "X");
    assert_diagnostics(&load(&folder, &["package.xml"]), &[(Error, "not `<root>`")]);
}

#[test]
fn the_nearest_tree_wins_and_a_tie_names_both_files() {
    let folder = folder(&[
        ("one/p.btproj", "<include path='main.xml'/><include path='lib.xml'/>"),
        ("one/main.xml", &tree("Main", "X")),
        ("one/lib.xml", &tree("Dock", "X")),
        ("two.xml", &[tree("Dock", "X"), tree("Own", "X")].concat()),
        ("user.xml", &tree("User", "X")),
    ]);
    let library = load(&folder, &["."]);
    let dock_for = |id: &str| library.find("Dock", Some(&library.find(id, None).unwrap().document));
    assert!(dock_for("Main").unwrap().document.source.name.ends_with("lib.xml"));
    assert!(dock_for("Own").unwrap().document.source.name.ends_with("two.xml"));
    let tie = dock_for("User").unwrap_err().to_string();
    assert!(tie.contains("lib.xml` and `") && tie.contains("two.xml"), "{tie}");
    assert!(matches!(library.main_tree(), Err(FindError::NoMainTree { choices }) if choices.len() == 5));
}

#[test]
fn a_project_holds_the_models_and_its_files_hold_the_main_tree() {
    let model = |port: &str| {
        format!("<TreeNodesModel><SubTree ID='T'><input_port name='{port}'/></SubTree></TreeNodesModel>")
    };
    let folder = folder(&[
        ("a.xml", &(tree("T", "X") + &model("of_a"))),
        ("p.btproj", &format!("<include path='t.xml'/>{}", model("of_project"))),
        ("t.xml", &tree("T", "X")),
    ]);
    assert_eq!(load(&folder, &["p.btproj"]).main_tree().unwrap().id(), "T");
    let library = load(&folder, &["."]);
    let first = library.trees().next().unwrap().document;
    let ports: Vec<_> =
        library.trees().map(|tree| &library.model(&tree, &first).unwrap().ports[0].name).collect();
    assert_eq!(ports, ["of_a", "of_project"]);
}

#[test]
fn a_huge_file_and_a_long_chain_of_includes_are_refused() {
    let links: Vec<_> =
        (0..100).map(|n| (format!("{n}.xml"), format!("<include path='{}.xml'/>", n + 1))).collect();
    let folder = folder(&links.iter().map(|(name, body)| (&**name, &**body)).collect::<Vec<_>>());
    assert_diagnostics(&load(&folder, &["0.xml"]), &[(Error, "more than 64 deep")]);
    let huge = std::fs::File::create(folder.path().join("huge.xml")).unwrap();
    huge.set_len(limits::FILE_BYTES as u64 + 1).unwrap();
    assert_diagnostics(&load(&folder, &["huge.xml"]), &[(Error, "larger than 32 MiB")]);
}
