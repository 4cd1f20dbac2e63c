//! Names that tell namesakes apart: the uses of one subtree, and files in different folders.

use foldhash::HashMap;

use super::RunInfo;

/// The subtree node that a scope belongs to.
#[derive(Debug)]
pub(super) struct ScopeOwner {
    pub node: u32,
    /// Counts from 1 among the nodes with this label in the calling scope, if there are several.
    pub number: Option<u32>,
    /// Whether no other owner in the run has this label.
    is_unique: bool,
}

impl RunInfo {
    /// The owner of each scope but the main tree's.
    pub(super) fn owners(&self) -> &HashMap<u32, ScopeOwner> {
        self.owners.get_or_init(|| {
            let mut owners = HashMap::default();
            let mut namesakes = HashMap::<String, HashMap<u32, Vec<u32>>>::default();
            for row in &self.nodes {
                // The first node of a scope is the child of its owner.
                if let Some(node) =
                    row.parent.filter(|up| self.node(*up).scope != row.scope && row.scope != 0)
                    && !owners.contains_key(&row.scope)
                {
                    owners.insert(row.scope, ScopeOwner { node, number: None, is_unique: true });
                    let by_caller = namesakes.entry(self.label(node)).or_default();
                    by_caller.entry(self.node(node).scope).or_default().push(row.scope);
                }
            }
            for by_caller in namesakes.values() {
                for scopes in by_caller.values() {
                    for (scope, number) in scopes.iter().zip(1..) {
                        owners.entry(*scope).and_modify(|owner| {
                            owner.number = (scopes.len() > 1).then_some(number);
                            owner.is_unique = by_caller.len() == 1;
                        });
                    }
                }
            }
            owners
        })
    }

    /// A name that no other scope of the run has, such as `Inspect #2 / DriveTo`. The main tree's has none.
    pub fn scope_name(&self, scope: u32) -> Option<String> {
        let caller = |owner: &&ScopeOwner| {
            let outer = self.owners().get(&self.node(owner.node).scope)?;
            (!owner.is_unique && outer.node < owner.node).then_some(outer)
        };
        let name = |owner: &ScopeOwner| match owner.number {
            Some(number) => format!("{} #{number}", self.label(owner.node)),
            None => self.label(owner.node),
        };
        let names = std::iter::successors(self.owners().get(&scope), caller).map(name);
        names.reduce(|inner, outer| format!("{outer} / {inner}"))
    }
}

/// For each path, its file name and as many of its folders as tell it from the other paths.
#[cfg(feature = "viewer")]
pub fn short_paths(paths: &[impl AsRef<std::path::Path>]) -> Vec<String> {
    let parts: Vec<Vec<_>> = paths.iter().map(|path| path.as_ref().iter().collect()).collect();
    let mut counts = HashMap::<&[&std::ffi::OsStr], usize>::default();
    for path in &parts {
        (0..path.len()).for_each(|start| *counts.entry(&path[start..]).or_default() += 1);
    }
    let shorten = |path: &Vec<_>| {
        let start = (0..path.len()).rfind(|start| counts[&path[*start..]] == 1).unwrap_or(0);
        path[start..].iter().collect::<std::path::PathBuf>().to_string_lossy().into_owned()
    };
    parts.iter().map(shorten).collect()
}
