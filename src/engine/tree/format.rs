//! A port whose text is filled in like an f-string.

use std::sync::Arc;

use super::ports::{reference, structured_literal};
use super::{Board, Input, Ports};
use crate::engine::blackboard::{Blackboard, Resolver, Scope};
use crate::model::script::Script;
use crate::model::value::{Path, Value};

/// Only the text in the tree is compiled. A value that is read from an entry stays as it is.
pub(crate) struct FormatPort {
    source: FormatSource,
    written: Arc<str>,
}

enum FormatSource {
    Plain(Input<Value>),
    Filled(Script),
}

impl FormatPort {
    /// Whether it is an ordinary input, with nothing to fill in.
    pub fn is_plain(&self) -> bool {
        matches!(self.source, FormatSource::Plain(_))
    }

    /// What cannot be filled in stays as it is written.
    pub fn get(&self, board: &mut Board) -> Value {
        let filled = match &self.source {
            FormatSource::Plain(input) => board.get(input),
            FormatSource::Filled(script) => board.eval(script),
        };
        filled.unwrap_or_else(|_| Value::Text(self.written.clone()))
    }
}

impl Ports<'_> {
    /// An input such as `at {pose.x:.2f}`. Text that is not a valid f-string is an ordinary input, with a warning.
    pub(crate) fn format(&mut self, name: &str) -> FormatPort {
        let filled = self.find(name).map(|(_, given)| given).and_then(|given| {
            let text = given.value.as_str();
            if !text.contains('{')
                || text.trim_start().starts_with("json:")
                || reference(given).is_some_and(is_key)
            {
                return None;
            }
            // The trial is on a blackboard of its own, so that text that is not filled in uses no entry.
            let (mut board, mut uses) = (Blackboard::default(), Vec::new());
            let mut trial = Resolver::new(&mut board, Scope::ROOT, self.constants(), &mut uses);
            if let Err(error) = Script::compile_format(text, &mut trial) {
                if reference(given).is_none() && structured_literal(text).is_none() {
                    self.warn(name, format!("this text is not filled in: {error:#}"));
                }
                return None;
            }
            self.take(name);
            let first_use = self.load.uses.len();
            let mut script = self.compile(name, |names| Script::compile_format(text, names))?;
            self.runs(name, first_use, &mut script, false);
            Some(script)
        });
        let source = filled.map_or_else(|| FormatSource::Plain(self.input(name)), FormatSource::Filled);
        FormatPort { source, written: self.text(name).unwrap_or_default().into() }
    }
}

/// Whether what is in a port's braces is a key, such as `arm-state`, and not a calculation.
fn is_key(text: &str) -> bool {
    !text.contains(|next: char| next.is_whitespace() || "(*+%?<>!&|'\"".contains(next))
        && Path::parse(text).is_ok()
}
