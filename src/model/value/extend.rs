//! Adds items to a list in place. It is copied only if something else holds it.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Array, Length, PartCounter, Step, Type, Value};

impl Value {
    /// Adds the items of the list `more` to the list that `steps` lead to. In a message, they are converted
    /// to the field's type. Other holders of this value do not see the change. On an error nothing changes.
    pub(crate) fn extend_at(&mut self, steps: &[Step], more: &Self) -> Result<()> {
        self.extend_typed(steps, &Type::Any, more)
    }

    fn extend_typed(&mut self, steps: &[Step], ty: &Type, more: &Self) -> Result<()> {
        let Some((step, rest)) = steps.split_first() else {
            let Type::List(item, length) = ty else { return self.extend(more) };
            let len = self.list_len().unwrap_or(0);
            length.check(len + more.list_len().unwrap_or(0))?;
            let converted = Type::List(item.clone(), Length::Any).coerce(more).map_err(|error| {
                // An item is named by its place in the whole list.
                let blame = |(index, one)| item.coerce(&one).with_context(|| format!("item {index}")).err();
                (len..).zip(more.items().into_iter().flatten()).find_map(blame).unwrap_or(error)
            });
            return self.extend(&converted?);
        };
        let position = match (&*self, step) {
            (Self::Record(record), _) => record.record_type().position(&step.field_name()),
            (_, Step::Index(index)) => self.offset(*index),
            _ => None,
        };
        match (self, position) {
            (Self::Record(record), Some(index)) => {
                let ty = record.record_type().fields[index].ty.clone();
                let extended = Arc::make_mut(record).value_mut(index).extend_typed(rest, &ty, more);
                extended.with_context(|| format!("field `{}`", step.field_name()))
            }
            (Self::List(items), Some(index)) => {
                Arc::make_mut(items)[index].extend_typed(rest, &Type::Any, more)
            }
            (other, _) => Err(other.missing_part_error(step)),
        }
    }

    /// A packed list stays packed if it can hold the new items exactly.
    fn extend(&mut self, more: &Self) -> Result<()> {
        let items = || more.items().into_iter().flatten();
        if more.list_len() == Some(0) {
            return Ok(());
        }
        if let Self::Array(array) = self {
            if let Self::Array(more) = more
                && more.number() == array.number()
            {
                return Arc::make_mut(array).extend(more);
            }
            if items().all(|item| matches!(item, Self::Int(_) | Self::UInt(_) | Self::Float(_)))
                && let Ok(packed) = Array::pack(array.number(), items())
                && items().enumerate().all(|(index, item)| packed.get(index) == Some(item))
            {
                return Arc::make_mut(array).extend(&packed);
            }
        }
        let Some(len) = self.list_len() else { bail!("expected a list, found {}", self.describe()) };
        PartCounter::check_items(len + more.list_len().unwrap_or(0))?;
        match self {
            Self::List(all) => Arc::make_mut(all).extend(items()),
            _ => *self = (0..len).filter_map(|at| self.item(at)).chain(items()).collect::<Vec<_>>().into(),
        }
        Ok(())
    }
}
