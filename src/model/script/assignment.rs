//! Assignments to entries, fields and items.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context as _, Error, Result, ensure};

use super::expr::{EntryPath, EvalContext, Expr};
use super::lexer::Assign;
use super::lists::as_list;
use super::operators::keep_type;
use crate::model::entries::ScriptEntries;
use crate::model::value::{MAX_PARTS, PartCounter, Value};

#[derive(Debug)]
pub(super) struct Assignment {
    pub place: EntryPath,
    pub how: Assign,
    pub value: Expr,
    /// Set for `xs := append(xs, x)` and `xs := concat(xs, more)`, which extend the list in place.
    /// It counts the parts that were added since the size of the whole list was checked.
    unchecked_parts: Option<AtomicUsize>,
    /// Whether it only gives an entry a new value, which has a fast path.
    replaces_entry: bool,
}

impl Assignment {
    pub fn new(place: EntryPath, how: Assign, value: Expr) -> Self {
        let extends = matches!(&value, Expr::Call(function, arguments)
            if matches!(function.name, "append" | "concat")
                && matches!(&**arguments, [list, more] if place.is_read_by(list) && !more.assigns()));
        let combines = matches!(how, Assign::Combine(_));
        let replaces_entry = place.indices.is_empty() && !combines && !extends;
        Self {
            place,
            how,
            value,
            unchecked_parts: (extends && !combines).then(AtomicUsize::default),
            replaces_entry,
        }
    }

    /// For `xs := append(xs, x)` and `xs := concat(xs, more)`: the name of the function, and its second argument.
    pub fn extension(&self) -> Option<(&str, &Expr)> {
        let Expr::Call(function, arguments) = &self.value else { return None };
        self.unchecked_parts.as_ref().map(|_| (function.name, &arguments[1]))
    }

    /// Assigns, and returns `result_of` applied to the new value.
    #[inline]
    pub fn run<T>(
        &self,
        context: &mut EvalContext<impl ScriptEntries>,
        result_of: impl Fn(&Value) -> T,
    ) -> Result<T> {
        if !self.replaces_entry && self.unchecked_parts.is_some() && self.extend(context)? {
            return self.place.read(context).map(|list| result_of(&list));
        }
        match self.value.eval(context) {
            Ok(Value::Float(number))
                if self.replaces_entry && context.board.replace_double(self.place.slot, number) =>
            {
                Ok(result_of(&Value::Float(number)))
            }
            other => self.store(other?, context, result_of),
        }
    }

    /// Extends the list in place, so that a loop takes linear time. Returns false if the target holds no list.
    #[inline(never)]
    fn extend(&self, context: &mut EvalContext<impl ScriptEntries>) -> Result<bool> {
        let (Expr::Call(function, arguments), Some(unchecked)) = (&self.value, &self.unchecked_parts) else {
            return Ok(false);
        };
        if self.place.read(context)?.list_len().is_none() {
            return Ok(false);
        }
        let (path, more) = (self.place.steps(context)?, arguments[1].eval(context)?);
        let failed = || function.error_context();
        let more = match function.name {
            "append" => vec![more].into(),
            _ => as_list(&more, context.steps).with_context(failed)?.into_owned(),
        };
        let mut size = PartCounter::default();
        let added = size.add(&more, 0).with_context(failed)?;
        context.steps.add(added)?;
        // Checking the whole list each time would make a loop quadratic.
        if unchecked.fetch_add(added, Relaxed) + added >= MAX_PARTS / 8 {
            size.add(&self.place.read(context)?, 0).with_context(failed)?;
            unchecked.store(0, Relaxed);
        }
        context.board.extend_at(self.place.slot, &path, &more).map(|()| true)
    }

    #[inline(never)]
    fn store<T>(
        &self,
        value: Value,
        context: &mut EvalContext<impl ScriptEntries>,
        result_of: impl Fn(&Value) -> T,
    ) -> Result<T> {
        let slot = self.place.slot;
        let Some(old) = context.board.peek(slot).filter(|_| self.place.indices.is_empty()) else {
            return self.to_part_or_new_entry(value, context).map(|value| result_of(&value));
        };
        let value = match self.how {
            Assign::Combine(operator) => context.apply(operator, old, &value)?,
            Assign::Create | Assign::Replace => value,
        };
        let value = keep_type(old, value, context.enums);
        let result = result_of(&value);
        context.board.write(slot, value).map(|()| result)
    }

    #[inline(never)]
    fn to_part_or_new_entry(
        &self,
        mut value: Value,
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        let (slot, steps) = (self.place.slot, self.place.steps(context)?);
        let board = &*context.board;
        let old = || {
            Ok::<_, Error>(
                board.read(slot)?.at(&steps).with_context(|| self.place.error_context(board))?.into_owned(),
            )
        };
        match self.how {
            Assign::Create => {}
            Assign::Replace if steps.is_empty() && !board.is_field(slot) => ensure!(
                board.is_declared(slot),
                "the entry `{}` is not set; create it with `:=` instead of `=`",
                board.name(slot)
            ),
            Assign::Replace => drop(old()?),
            Assign::Combine(operator) => value = context.apply(operator, &old()?, &value)?,
        }
        context.board.write_at(slot, &steps, value.clone()).map(|()| value)
    }
}
