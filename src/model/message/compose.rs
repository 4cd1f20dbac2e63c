//! What the YAML reader makes of lists and maps: nodes with positions, or values at once.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use super::yaml::{Position, YamlKey, YamlKind, YamlNode};
use crate::model::value::{Record, RecordType, Value};

/// Builds a document from its leaves up.
pub(super) trait Composer {
    type Node: Clone;

    fn scalar(&mut self, node: YamlNode) -> Result<Self::Node>;
    fn list(&mut self, items: Vec<Self::Node>, at: Position) -> Self::Node;
    fn map(&mut self, fields: Vec<(YamlKey, Self::Node)>, at: Position) -> Self::Node;
    /// `node` where an alias repeats it.
    fn moved(node: Self::Node, _at: Position) -> Self::Node {
        node
    }
}

pub(super) struct NodeComposer;

impl Composer for NodeComposer {
    type Node = YamlNode;

    fn scalar(&mut self, node: YamlNode) -> Result<YamlNode> {
        Ok(node)
    }

    fn list(&mut self, items: Vec<YamlNode>, at: Position) -> YamlNode {
        YamlNode { kind: YamlKind::List(items.into()), at }
    }

    fn map(&mut self, fields: Vec<(YamlKey, YamlNode)>, at: Position) -> YamlNode {
        YamlNode { kind: YamlKind::Map(fields.into()), at }
    }

    fn moved(node: YamlNode, at: Position) -> YamlNode {
        YamlNode { at, ..node }
    }
}

/// Makes values with no type. It keeps no nodes, and maps with the same fields share one record type.
#[derive(Default)]
pub(super) struct ValueComposer(HashMap<Vec<Arc<str>>, Arc<RecordType>>);

/// How many record types are remembered for sharing.
const MAX_SHARED_TYPES: usize = 256;

impl Composer for ValueComposer {
    type Node = Value;

    fn scalar(&mut self, node: YamlNode) -> Result<Value> {
        node.to_value().map_err(|error| node.at.error(format!("{error:#}")))
    }

    fn list(&mut self, mut items: Vec<Value>, _: Position) -> Value {
        items.shrink_to_fit();
        items.into()
    }

    fn map(&mut self, fields: Vec<(YamlKey, Value)>, _: Position) -> Value {
        let (names, mut values): (Vec<_>, Vec<_>) =
            fields.into_iter().map(|(key, it)| (key.name, it)).unzip();
        if let Some(ty) = self.0.get(&names) {
            values.shrink_to_fit();
            return Record::new(ty.clone(), values).into();
        }
        let record = Record::map(names.iter().map(|name| &**name).zip(values));
        if self.0.len() < MAX_SHARED_TYPES {
            self.0.insert(names, record.record_type().clone());
        }
        record.into()
    }
}
