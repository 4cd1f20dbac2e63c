//! Typed handles to ports, created at load by [`Ports`](super::Ports).

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use compact_str::CompactString;

use super::Board;
use crate::engine::blackboard::{Access, Entries, Resolver, Scope, Slot};
use crate::model::entries::ResolveNames;
use crate::model::script::Script;
use crate::model::value::{Path, PortValue};

/// An input port. Read it with [`Board::get`] or [`Job::get`](crate::engine::threaded::Job::get).
#[derive(Clone)]
pub struct Input<T> {
    pub(super) slot: Option<Slot>,
    /// The literal; or with a slot, the default for a subtree's port that was left out.
    pub(super) value: Option<T>,
    pub(super) name: CompactString,
}

impl<T: PortValue> Input<T> {
    /// The value, if the port is a literal or has its default.
    pub fn literal(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.slot.is_none())
    }

    /// The entry, if the port is a reference.
    #[inline]
    pub fn slot(&self) -> Option<Slot> {
        self.slot
    }

    #[inline]
    pub(crate) fn read(&self, entries: &impl Entries) -> Result<T> {
        match (self.slot.map(|slot| entries.peek(slot)), &self.value) {
            (Some(Some(value)), _) => T::from_value(value).map_err(|error| self.with_port_name(error)),
            (None, Some(literal)) => Ok(literal.clone()),
            _ => self.read_field_or_default(entries).map_err(|error| self.with_port_name(error)),
        }
    }

    #[inline(never)]
    fn read_field_or_default(&self, entries: &impl Entries) -> Result<T> {
        match self.slot.map(|slot| entries.optional(slot)).transpose()?.flatten() {
            Some(value) => T::from_value(&value),
            None => self.value.clone().context("it has no value"),
        }
    }

    #[cold]
    pub(super) fn with_port_name(&self, error: Error) -> Error {
        error.context(format!("port `{}`", self.name))
    }
}

/// An output port. Write it with [`Board::set`] or [`Job::set`](crate::engine::threaded::Job::set).
#[derive(Clone, Copy)]
pub struct Output<T> {
    slot: Option<Slot>,
    of: PhantomData<fn(T)>,
}

impl<T> Output<T> {
    pub(super) fn new(slot: Option<Slot>) -> Self {
        Self { slot, of: PhantomData }
    }

    /// The entry, unless the tree left the port out.
    #[inline]
    pub fn slot(&self) -> Option<Slot> {
        self.slot
    }
}

/// The compiled form of a port's string. A string that is read from an entry is compiled when it changes.
pub(super) struct Compiled<T> {
    pub text: Input<Arc<str>>,
    pub scope: Scope,
    pub last: Option<(Arc<str>, T)>,
    /// The slots of `last` that were made at a tick.
    pub held: Vec<Slot>,
}

impl<T> Compiled<T> {
    #[inline]
    fn get(
        &mut self,
        board: &mut Board,
        compile: impl FnOnce(&str, &mut Resolver) -> Result<T>,
    ) -> Result<&T> {
        if self.text.slot.is_some() {
            self.refresh(board, compile)?;
        }
        self.last.as_ref().map(|(_, compiled)| compiled).context("the port has no value")
    }

    #[cold]
    fn refresh(
        &mut self,
        board: &mut Board,
        compile: impl FnOnce(&str, &mut Resolver) -> Result<T>,
    ) -> Result<()> {
        let text = board.get(&self.text)?;
        if self.last.as_ref().is_none_or(|(last, _)| *last != text) {
            self.last = None;
            let compiled = board.resolve(self.scope, &mut self.held, |names| compile(&text, names));
            self.last = Some((text, compiled.map_err(|error| self.text.with_port_name(error))?));
        }
        Ok(())
    }
}

/// A port that holds a script.
pub struct Code(CodeSource);

/// Most scripts are literals. Their nodes stay small, since a large tree's tick mostly waits for memory.
enum CodeSource {
    Literal(Script),
    Entry(Box<Compiled<Script>>),
}

impl Code {
    pub(super) fn new(compiled: Compiled<Script>) -> Self {
        Self(match compiled.last {
            Some((_, script)) => CodeSource::Literal(script),
            None => CodeSource::Entry(compiled.into()),
        })
    }

    /// The script. Pass it to [`Board::run`] or [`Board::test`].
    #[inline]
    pub fn script(&mut self, board: &mut Board) -> Result<&Script> {
        match &mut self.0 {
            CodeSource::Literal(script) => Ok(script),
            CodeSource::Entry(compiled) => compiled.get(board, |code, names| Script::compile(code, names)),
        }
    }
}

/// A port that holds the name of an entry.
pub struct Key(pub(super) Compiled<Slot>, pub(super) Access);

impl Key {
    /// The entry, if the port names it and does not refer to its name.
    pub(crate) fn literal(&self) -> Option<Slot> {
        self.0.last.as_ref().map(|(_, slot)| *slot)
    }

    /// The entry. If its name came from an entry, the slot is valid only until the next call.
    #[inline]
    pub fn slot(&mut self, board: &mut Board) -> Result<Slot> {
        self.0.get(board, |text, names| resolve_key(text, self.1, names)).copied()
    }
}

pub(super) fn resolve_key(text: &str, access: Access, names: &mut Resolver) -> Result<Slot> {
    Ok(names.slot(&Path::parse(text.trim())?, access))
}
