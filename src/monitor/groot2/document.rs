//! A run's tree in the XML that Groot2 asks for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, Event};

use crate::engine::tree::CHILD;
use crate::model::xml::{NodeKind, NodeModel, write_model_list};
use crate::monitor::RunInfo;

/// The main tree and its subtrees. The protocol has no place for cleanups.
pub(super) struct Groot2Document {
    pub xml: Vec<u8>,
    pub id: Vec<u8>,
    /// For each node of the run that it has, its number, counting from 1.
    uids: Vec<Option<u16>>,
    /// The name and the scope of each blackboard.
    pub blackboards: Vec<(String, u32)>,
}

struct XmlWriter<'a> {
    run: &'a RunInfo,
    uids: &'a [Option<u16>],
    children: Vec<Vec<u32>>,
    /// The path of each subtree node.
    paths: HashMap<u32, String>,
}

impl Groot2Document {
    pub fn new(run: &RunInfo, models: &[NodeModel]) -> Self {
        let (nodes, uids) = (run.nodes.len(), number_nodes(run));
        let mut writer =
            XmlWriter { run, uids: &uids, children: vec![Vec::new(); nodes], paths: HashMap::default() };
        // Each use of a tree: its path and its first node.
        let (mut trees, mut taken) = (vec![(String::new(), 0)], HashSet::default());
        for (node, uid) in (0..).zip(&uids).filter_map(|(node, uid)| Some((node, (*uid)?))) {
            let row = run.node(node);
            if let Some(parent) = row.parent {
                writer.children[parent as usize].push(node);
            }
            if row.kind == NodeKind::SubTree.tag() && node as usize + 1 < nodes {
                let outer = run.ancestors(node).find_map(|outer| writer.paths.get(&outer));
                let mut path = outer.map(|outer| format!("{outer}/")).unwrap_or_default() + &row.name;
                if row.name == row.type_id || !taken.insert(path.clone()) {
                    path += &format!("::{uid}");
                }
                writer.paths.insert(node, path.clone());
                trees.push((path, node + 1));
            }
        }
        // Here a `<Child/>` has the node that it stands for below it.
        let mut models = models.to_vec();
        if run.nodes.iter().any(|row| row.type_id == CHILD && row.kind == NodeKind::Decorator.tag())
            && models.iter().all(|model| model.id != CHILD)
        {
            models.push(NodeModel { id: CHILD.into(), kind: NodeKind::Decorator, ports: Vec::new() });
        }
        let mut xml = Vec::new();
        writer.write(&mut Writer::new(&mut xml), &trees, &models).expect("writing to memory cannot fail");
        let named = |(path, root): (String, u32)| {
            (if root == 0 { run.tree.clone() } else { path }, run.node(root).scope)
        };
        Self { id: fingerprint(&xml), xml, uids, blackboards: trees.into_iter().map(named).collect() }
    }

    /// The number that clients know a node by, unless it is left out.
    pub fn uid(&self, node: u32) -> Option<u16> {
        *self.uids.get(node as usize)?
    }
}

fn number_nodes(run: &RunInfo) -> Vec<Option<u16>> {
    let (mut uids, mut numbers) = (Vec::<Option<u16>>::new(), 1..=u16::MAX);
    for (row, node) in run.nodes.iter().zip(0..) {
        let is_below_main = row.parent.map_or(node == 0, |parent| uids[parent as usize].is_some());
        uids.push(if is_below_main && !run.is_subtree_cleanup(node) { numbers.next() } else { None });
    }
    uids
}

impl XmlWriter<'_> {
    fn write(
        &self,
        out: &mut Writer<impl Write>,
        trees: &[(String, u32)],
        models: &[NodeModel],
    ) -> io::Result<()> {
        out.create_element("root").with_attribute(("BTCPP_format", "4")).write_inner_content(|out| {
            for (path, root) in trees {
                let attributes = [("ID", self.run.node(*root).tree.as_str()), ("_fullpath", path)];
                let tree = out.create_element("BehaviorTree").with_attributes(attributes);
                tree.write_inner_content(|out| self.write_node(out, *root))?;
            }
            write_model_list(models, out)
        })?;
        Ok(())
    }

    fn write_node(&self, out: &mut Writer<impl Write>, node: u32) -> io::Result<()> {
        let (row, path) = (self.run.node(node), self.paths.get(&node));
        let is_tag = row.type_id.starts_with(char::is_alphabetic)
            && row.type_id.chars().all(|character| character.is_alphanumeric() || character == '_');
        let is_explicit = path.is_some() || !is_tag;
        let tag = if is_explicit { row.kind.as_str() } else { &row.type_id };
        let mut start = BytesStart::new(tag);
        start.extend_attributes(is_explicit.then_some(("ID", row.type_id.as_str())));
        start.push_attribute(path.map_or(("name", row.name.as_str()), |path| ("_fullpath", path)));
        start.push_attribute(("_uid", self.uids[node as usize].unwrap_or_default().to_string().as_str()));
        let ports = row.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        start.extend_attributes(ports.filter(|(name, _)| !["ID", "_uid", "_fullpath"].contains(name)));
        out.write_event(Event::Start(start))?;
        if path.is_none() {
            self.children[node as usize].iter().try_for_each(|child| self.write_node(out, *child))?;
        }
        out.write_event(Event::End(BytesEnd::new(tag)))
    }
}

/// A 16-byte hash of the XML, so that a client sees when the tree changes.
fn fingerprint(text: &[u8]) -> Vec<u8> {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (salt, text).hash(&mut hasher);
        hasher.finish().to_le_bytes()
    };
    [half(0), half(1)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Library, Registry};

    #[test]
    fn the_child_of_a_decorator_tree_is_below_its_tag_and_keeps_its_blackboard() {
        let library = Library::from_text(
            "t.xml",
            "<root BTCPP_format='4' main_tree_to_execute='Main'>
               <BehaviorTree ID='Main'><Work/></BehaviorTree>
               <BehaviorTree ID='Work'><Not><AlwaysSuccess/></Not></BehaviorTree>
               <BehaviorTree ID='Not'><Inverter><Child/></Inverter></BehaviorTree>
             </root>",
        );
        let tree = Builder::new(&Registry::new(), &library).build(&library.main_tree().unwrap()).unwrap();
        let run = RunInfo::new("run".into(), 0, tree.outline());
        let scopes: Vec<_> =
            run.nodes.iter().map(|row| run.scope_name(row.scope).unwrap_or_default()).collect();
        assert_eq!(scopes, ["", "Work", "Not", "Not", "Work"]);

        let xml = String::from_utf8(Groot2Document::new(&run, &[]).xml).unwrap();
        assert!(xml.contains(r#"<Child name="Child" _uid="4"><AlwaysSuccess "#), "{xml}");
        assert!(xml.contains(r#"<Decorator ID="Child"/>"#), "{xml}");
    }
}
