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
    /// The fields of a map, for the merge key at `at`.
    fn fields(node: &Self::Node, at: Position) -> Option<Vec<(YamlKey, Self::Node)>>;
    /// The items of a list.
    fn items(node: &Self::Node) -> Option<Vec<Self::Node>>;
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

    fn fields(node: &YamlNode, _: Position) -> Option<Vec<(YamlKey, YamlNode)>> {
        if let YamlKind::Map(fields) = &node.kind { Some(fields.to_vec()) } else { None }
    }

    fn items(node: &YamlNode) -> Option<Vec<YamlNode>> {
        if let YamlKind::List(items) = &node.kind { Some(items.to_vec()) } else { None }
    }

    fn moved(node: YamlNode, at: Position) -> YamlNode {
        YamlNode { at, ..node }
    }
}

/// Makes values with no type. It keeps no nodes, and maps with the same fields share one record type.
#[derive(Default)]
pub(super) struct ValueComposer {
    types: HashMap<Vec<Arc<str>>, Arc<RecordType>>,
    /// Whether `null` is an error, and not a string.
    refuses_null: bool,
}

impl ValueComposer {
    pub fn refusing_null() -> Self {
        Self { refuses_null: true, ..Self::default() }
    }
}

/// How many record types are remembered for sharing.
const MAX_SHARED_TYPES: usize = 256;

impl Composer for ValueComposer {
    type Node = Value;

    fn scalar(&mut self, node: YamlNode) -> Result<Value> {
        if self.refuses_null && node.is_null() {
            return Err(node.at.error("a value cannot be null or missing; write one, or remove its key"));
        }
        node.to_value().map_err(|error| node.at.error(format!("{error:#}")))
    }

    fn list(&mut self, mut items: Vec<Value>, _: Position) -> Value {
        items.shrink_to_fit();
        items.into()
    }

    fn map(&mut self, fields: Vec<(YamlKey, Value)>, _: Position) -> Value {
        let (names, mut values): (Vec<_>, Vec<_>) =
            fields.into_iter().map(|(key, it)| (key.name, it)).unzip();
        if let Some(ty) = self.types.get(&names) {
            values.shrink_to_fit();
            return Record::new(ty.clone(), values).into();
        }
        let record = Record::map(names.iter().map(|name| &**name).zip(values));
        if self.types.len() < MAX_SHARED_TYPES {
            self.types.insert(names, record.record_type().clone());
        }
        record.into()
    }

    fn fields(node: &Value, at: Position) -> Option<Vec<(YamlKey, Value)>> {
        let field = |(name, value): (&str, &Value)| (YamlKey { name: name.into(), at }, value.clone());
        Some(node.as_record()?.fields().map(field).collect())
    }

    fn items(node: &Value) -> Option<Vec<Value>> {
        Some(node.items()?.collect())
    }
}
