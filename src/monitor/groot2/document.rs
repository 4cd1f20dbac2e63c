//! A run's tree in the XML that Groot2 asks for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use foldhash::{HashMap, HashSet};
use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, Event};

use super::uid;
use crate::engine::tree::CHILD;
use crate::model::xml::{NodeKind, NodeModel, write_model_list};
use crate::monitor::RunInfo;

/// The main tree and its subtrees. The protocol has no place for a cleanup tree.
pub(super) struct Groot2Document {
    pub xml: Vec<u8>,
    pub id: Vec<u8>,
    /// How many of the run's nodes it has: the first ones.
    pub nodes: usize,
    /// The name and the scope of each blackboard.
    pub blackboards: Vec<(String, u32)>,
}

struct XmlWriter<'a> {
    run: &'a RunInfo,
    children: Vec<Vec<u32>>,
    /// The path of each subtree node.
    paths: HashMap<u32, String>,
}

impl Groot2Document {
    pub fn new(run: &RunInfo, models: &[NodeModel]) -> Self {
        let nodes = 1 + run.nodes.iter().skip(1).take_while(|row| row.parent.is_some()).count();
        let mut writer = XmlWriter { run, children: vec![Vec::new(); nodes], paths: HashMap::default() };
        // Each use of a tree: its path and its first node.
        let (mut trees, mut taken) = (vec![(String::new(), 0)], HashSet::default());
        for node in 0..nodes as u32 {
            let row = run.node(node);
            if let Some(parent) = row.parent {
                writer.children[parent as usize].push(node);
            }
            if row.kind == NodeKind::SubTree.tag() && node as usize + 1 < nodes {
                let outer = run.ancestors(node).find_map(|outer| writer.paths.get(&outer));
                let mut path = outer.map(|outer| format!("{outer}/")).unwrap_or_default() + &row.name;
                if row.name == row.type_id || !taken.insert(path.clone()) {
                    path += &format!("::{}", uid(node));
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
        Self { id: fingerprint(&xml), xml, nodes, blackboards: trees.into_iter().map(named).collect() }
    }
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
        start.push_attribute(("_uid", uid(node).to_string().as_str()));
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
