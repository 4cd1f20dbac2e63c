//! The values of a leaf's input ports, for `with` and `when`.

use anyhow::Result;

use crate::engine::tree::{Board, FormatPort, Input, Ports};
use crate::model::message::{Template, parse_yaml};
use crate::model::value::{Path, Record, Type, Value};

#[derive(Default)]
pub(super) struct LeafInputs(Vec<(String, Argument)>);

enum Argument {
    Literal(Value),
    Entry(Input<Option<Value>>),
    Message(Template),
    Filled(FormatPort),
}

impl LeafInputs {
    /// Adds a port, if the tree gives it.
    pub fn add(&mut self, ports: &mut Ports, port: &str) {
        let Some(text) = ports.text(port) else { return };
        let argument = match text.trim() {
            _ if text == "=" || Path::in_braces(text).is_some() => Argument::Entry(ports.optional(port)),
            map if map.starts_with('{') => Argument::Literal(parse_yaml(map).unwrap_or_else(|_| text.into())),
            _ => Argument::Literal(Value::from_literal(text)),
        };
        self.0.push((port.into(), argument));
    }

    /// Like [`LeafInputs::add`], for a port whose text is filled in like an f-string.
    pub fn add_filled(&mut self, ports: &mut Ports, port: &str) {
        match ports.format(port) {
            plain if plain.is_plain() => self.add(ports, port),
            filled => self.0.push((port.into(), Argument::Filled(filled))),
        }
    }

    pub fn add_message(&mut self, ports: &mut Ports, port: &str, ty: &Type) {
        self.0.extend(ports.message(port, ty).map(|message| (port.into(), Argument::Message(message))));
    }

    /// A map from port to value.
    pub fn read(&self, board: &mut Board) -> Result<Value> {
        let mut values = Vec::new();
        for (port, argument) in &self.0 {
            let value = match argument {
                Argument::Literal(value) => Some(value.clone()),
                // It may be an output that the mock does not set.
                Argument::Entry(input) => board.get_if_set(input)?.flatten(),
                // The leaf itself reports a message that cannot be built.
                Argument::Message(message) => board.fill(message).ok(),
                Argument::Filled(text) => Some(text.get(board)),
            };
            values.extend(value.map(|value| (port, value)));
        }
        Ok(Record::map(values).into())
    }
}
