//! The structure of `src`: imports follow the order of the layers, some names stay out of some layers, and
//! each type name is defined once. Code under `#[cfg(test)]` is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, Meta, Token, UseTree};

/// The folders of `src`, from the bottom up. Each may import only from those before it.
const LAYERS: [&str; 9] = ["model", "engine", "comms", "store", "hosts", "monitor", "testing", "ros", "cli"];
/// The same, for the folders of `src/engine`.
const ENGINE: [&str; 8] =
    ["blackboard", "run_handle", "workers", "tree", "threaded", "nodes", "check", "runner"];
/// The crates that only `ros`, `cli` and `bin` may name.
const ROS_CRATES: [&str; 3] = ["rclrs", "ros_env", "rosidl_runtime_rs"];
/// What `comms` may not name, because it is given the time.
const REAL_TIME: [&str; 4] = ["Instant", "SystemTime", "thread::sleep", "thread::*"];

/// A path, split at `::`.
type Segments = Vec<String>;

/// What the code names and defines, each with the module that does so.
#[derive(Default)]
struct Index {
    /// The module that is being visited.
    module: Segments,
    paths: Vec<(Segments, Segments)>,
    types: Vec<(Segments, String)>,
    test_modules: Vec<Segments>,
}

impl Index {
    /// Takes each file's path in `src`, without `.rs`, and its code.
    fn new(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let mut index = Self::default();
        for (file, code) in files {
            let file = file.as_ref();
            let parts = file.split('/').filter(|part| *part != "mod");
            index.module = parts.map(String::from).collect();
            index.visit_file(&syn::parse_file(code.as_ref()).expect(file));
        }
        let is_exempt = |module: &Segments| index.test_modules.iter().any(|test| module.starts_with(test));
        index.paths.retain(|(module, _)| !is_exempt(module));
        index.types.retain(|(module, _)| !is_exempt(module));
        index
    }

    fn of_src() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let files = walkdir::WalkDir::new(&root).into_iter().map(|file| file.unwrap().into_path());
        let read = |path: std::path::PathBuf| {
            let name = path.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?.to_owned();
            Some((name, std::fs::read_to_string(&path).unwrap()))
        };
        Self::new(&files.filter_map(read).collect::<Vec<_>>())
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
        let path = match tree {
            UseTree::Path(path) => return self.add_use(&with(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Name(name) => with(&name.ident),
            UseTree::Rename(rename) => with(&rename.ident),
            UseTree::Glob(_) => with(&"*"),
        };
        self.paths.push((self.module.clone(), path));
    }

    /// Reads the tokens of a macro or an attribute, which `syn` does not parse. In an `impl` or a `trait`,
    /// a `type` is an associated one.
    fn add_tokens(&mut self, tokens: TokenStream, in_impl: bool) {
        let (mut previous, mut colons, mut opens_impl) = (String::new(), 0, false);
        for token in tokens {
            let text = token.to_string();
            match token {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    self.add_tokens(group.stream(), std::mem::take(&mut opens_impl));
                }
                TokenTree::Group(group) if previous != "pub" => self.add_tokens(group.stream(), false),
                TokenTree::Ident(_) => {
                    opens_impl |= text == "impl" || text == "trait";
                    if ["struct", "enum", "union", "trait"].contains(&&*previous)
                        || previous == "type" && !in_impl
                    {
                        self.types.push((self.module.clone(), text.clone()));
                    }
                    match self.paths.last_mut() {
                        Some((_, path)) if colons == 2 && path.last() == Some(&previous) => {
                            path.push(text.clone())
                        }
                        _ => self.paths.push((self.module.clone(), vec![text.clone()])),
                    }
                }
                _ => {}
            }
            (previous, colons) = if text == ":" { (previous, colons + 1) } else { (text, 0) };
        }
    }

    /// The paths that break `rule`, which takes a module and a path in it.
    fn violations(&self, rule: fn(&[&str], &[&str]) -> bool) -> Vec<String> {
        fn borrow(path: &Segments) -> Vec<&str> {
            path.iter().map(String::as_str).collect()
        }
        let wrong = self.paths.iter().filter(|(module, path)| !rule(&borrow(module), &borrow(path)));
        wrong.map(|(module, path)| format!("{} names {}", module.join("::"), path.join("::"))).collect()
    }

    /// The type names that several modules define, with those modules.
    fn duplicate_types(&self) -> BTreeMap<&str, BTreeSet<String>> {
        let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
        for (module, name) in &self.types {
            modules.entry(name.as_str()).or_default().insert(module.join("::"));
        }
        modules.retain(|_, modules| modules.len() > 1);
        modules
    }
}

impl Visit<'_> for Index {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(inner) => {
                self.module.push(inner.ident.to_string());
                self.test_modules.extend(is_test_only(item).then(|| self.module.clone()));
                visit::visit_item(self, item);
                self.module.pop();
                return;
            }
            _ if is_test_only(item) => return,
            Item::Use(item) => return self.add_use(&[], &item.tree),
            Item::ExternCrate(item) => return self.visit_path(&item.ident.clone().into()),
            Item::Struct(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Union(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.types.extend(name.map(|name| (self.module.clone(), name.to_string())));
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !is_test_only(item) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|segment| segment.ident.to_string());
        self.paths.push((self.module.clone(), segments.collect()));
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.add_tokens(tokens.clone(), false);
    }

    /// `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// Whether an item has `#[cfg(test)]` or `#[cfg(all(test, ...))]`.
fn is_test_only(item: &impl ToTokens) -> bool {
    fn needs_test(meta: &Meta, operator: &str) -> bool {
        let Meta::List(list) = meta else { return false };
        let operands = || list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap();
        list.path.is_ident(operator)
            && operands().iter().any(|meta| meta.path().is_ident("test") || needs_test(meta, "all"))
    }
    let parse = |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse::<TokenStream>()?));
    let (attributes, _) = parse.parse2(item.to_token_stream()).unwrap();
    attributes.iter().any(|attribute| needs_test(&attribute.meta, "cfg"))
}

/// An import of the crate's root, or of `engine` from one of its folders, is against the order too: it hides
/// which layer is used.
fn follows_the_order(module: &[&str], path: &[&str]) -> bool {
    if !["crate", "self", "super"].contains(&path[0]) {
        return true;
    }
    let mut target = module.to_vec();
    for part in path {
        match *part {
            "crate" => target.clear(),
            "super" => drop(target.pop()),
            "self" => {}
            part => target.push(part),
        }
    }
    let allows = |order: &[&str], own: &str, other: Option<&&str>| {
        let rank = |name: &str| order.iter().position(|known| *known == name);
        rank(own).zip(other.and_then(|other| rank(other))).is_some_and(|(own, other)| other <= own)
    };
    match (module, &target[..]) {
        ([] | ["lib" | "bin", ..], _) => true,
        (["engine", own, ..], ["engine", rest @ ..]) => allows(&ENGINE, own, rest.first()),
        ([own, ..], _) => allows(&LAYERS, own, target.first()),
    }
}

fn is_allowed_in_its_layer(module: &[&str], path: &[&str]) -> bool {
    let path = format!("::{}::", path.join("::"));
    let names_any = |names: &[&str]| names.iter().any(|name| path.contains(&format!("::{name}::")));
    match module {
        ["ros" | "cli" | "bin", ..] => true,
        ["comms", ..] => !names_any(&ROS_CRATES) && !names_any(&REAL_TIME),
        _ => !names_any(&ROS_CRATES),
    }
}

#[test]
fn imports_follow_the_order_of_the_layers() {
    let index = Index::of_src();
    assert!(index.paths.iter().map(|(module, _)| module).collect::<BTreeSet<_>>().len() > 100);
    assert_eq!(index.violations(follows_the_order), [""; 0]);
}

#[test]
fn an_import_against_the_order_is_found() {
    for (file, code, count) in [
        ("model/clock", "use crate::engine::tree::Tree;", 1),
        ("model/mod", "use super::ros;", 1),
        ("model/mod", "use self::super::ros;", 1),
        ("model/xml/mod", "use crate::{engine::tree, model::value};", 1),
        ("model/traces", "use crate::ros;", 1),
        ("model/clock", "#[cfg(test)]\nmod tests {}\nuse crate::ros;", 1),
        ("model/clock", "#[cfg(any(test, unix))] use crate::ros; #[cfg(not(test))] use crate::cli;", 2),
        ("model/clock", "fn f() { println!(\"{}\", crate::ros::NAME); }", 1),
        ("model/clock", "macro_rules! m { () => { $crate::ros::run() } }", 1),
        ("engine/mod", "use crate::ros;", 1),
        ("engine/tree/node", "fn f() { super::super::nodes::register(); }", 1),
        ("engine/tree/node", "use crate::Job;", 1),
        ("engine/tree/node", "use crate::engine; type T = engine::runner::Runner;", 1),
        ("engine/tree/node", "use crate::engine::{self as e}; use crate::engine::*;", 2),
        ("engine/mod", "pub use self::runner::Runner; use crate::model::value;", 0),
        ("engine/nodes/watch", "use crate::engine::tree::Tree; use crate::model::value::Value;", 0),
        ("engine/tree/node", "pub(in crate::engine) fn f() {}", 0),
        ("model/mod", "mod inner { use super::clock; }", 0),
        ("model/clock", "#[cfg(all(test, unix))] mod tests { use crate::ros; }", 0),
        ("model/clock", "impl A { #[cfg(test)] fn f() { crate::ros::run() } }", 0),
    ] {
        assert_eq!(Index::new(&[(file, code)]).violations(follows_the_order).len(), count, "{file}: {code}");
    }
}

#[test]
fn a_file_is_exempt_by_its_declaration_and_not_by_its_name() {
    for (declaration, count) in [("#[cfg(test)] mod tests;", 0), ("mod tests;", 1)] {
        let index = Index::new(&[("model/tests/text", "use crate::ros;"), ("model/mod", declaration)]);
        assert_eq!(index.violations(follows_the_order).len(), count, "{declaration}");
    }
}

#[test]
fn ros_crates_and_real_time_stay_in_their_layers() {
    assert_eq!(Index::of_src().violations(is_allowed_in_its_layer), [""; 0]);
}

#[test]
fn a_name_outside_its_layers_is_found() {
    for (file, code, count) in [
        ("engine/mod", "use rclrs::Node; type T = ::ros_env::Time;", 2),
        ("comms/goal", "fn f<T: rosidl_runtime_rs::Message>() {}", 1),
        ("comms/goal", "use std::time::{Duration, Instant as Time, SystemTime};", 2),
        ("comms/goal", "use std::thread::{sleep, spawn}; use std::thread::*;", 2),
        ("comms/goal", "fn f() { thread::sleep(TIME); assert!(Instant::now() > START); }", 2),
        ("comms/goal", "/// No `Instant`, and no rclrs.\nfn f() { job.sleep(TIME); }", 0),
        ("comms/goal", "#[cfg(test)] use std::time::Instant;", 0),
        ("ros/node/mod", "use rclrs::Node; use std::time::Instant;", 0),
    ] {
        let found = Index::new(&[(file, code)]).violations(is_allowed_in_its_layer);
        assert_eq!(found.len(), count, "{file}: {code}");
    }
}

#[test]
fn each_type_name_is_defined_once() {
    let index = Index::of_src();
    assert!(["Board", "Array"].iter().all(|known| index.types.iter().any(|(_, name)| name == known)));
    assert_eq!(index.duplicate_types(), BTreeMap::new());
}

#[test]
fn a_second_definition_is_found() {
    for (code, count) in [
        ("mod inner { pub struct Array; }", 1),
        ("fn f() { type Array = (); }", 1),
        ("macro_rules! m { () => { pub enum Array {} } }", 1),
        ("m! { impl A for B {} type Array = (); }", 1),
        ("m! { impl A for B { type Array = (); } }", 0),
        ("impl A for B { type Array = (); }", 0),
        ("#[cfg(test)] struct Array;", 0),
    ] {
        let index = Index::new(&[("model/value", "struct Array;"), ("engine/mod", code)]);
        assert_eq!(index.duplicate_types().len(), count, "{code}");
    }
}
