//! State as plain data: one description of an object's fields both saves and restores them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use super::status::Status;
use super::value::{PortValue, Value};

/// Saves the fields that it is shown, or restores them. Show it the same fields in the same order each time.
///
/// A field that is added at the end later is restored as 0, false, `None` or empty from an older state.
pub struct SavedState<'a>(StateMode<'a>);

enum StateMode<'a> {
    Save(&'a mut Vec<Value>),
    /// What is left to read, and the first error.
    Restore(&'a [Value], Option<Error>),
}

/// What [`SavedState::keep`] takes: booleans, numbers, strings, durations and `Option<Value>`, and
/// options, tuples and vectors of those.
pub trait StateField: Default {
    /// Shows each of its parts to `state`.
    fn keep_in(&mut self, state: &mut SavedState);
}

impl<'a> SavedState<'a> {
    /// The values of the fields that `show` shows. A large value is shared, not copied.
    pub(crate) fn save(show: impl FnOnce(&mut SavedState)) -> Vec<Value> {
        let mut values = Vec::new();
        show(&mut SavedState(StateMode::Save(&mut values)));
        values
    }

    /// Sets the fields that `show` shows, and returns the values that are left.
    pub(crate) fn restore(values: &'a [Value], show: impl FnOnce(&mut Self)) -> Result<&'a [Value]> {
        let mut state = Self(StateMode::Restore(values, None));
        show(&mut state);
        match state.0 {
            StateMode::Restore(_, Some(error)) => Err(error),
            StateMode::Restore(rest, None) => Ok(rest),
            StateMode::Save(_) => Ok(&[]),
        }
    }

    /// Saves or restores a field.
    pub fn keep(&mut self, field: &mut impl StateField) {
        field.keep_in(self);
    }

    /// Whether the fields are being set.
    pub fn is_restoring(&self) -> bool {
        matches!(self.0, StateMode::Restore(..))
    }

    /// Saves `current`, and returns it; or returns the value that was saved in its place.
    pub(crate) fn exchange<T: StateField>(&mut self, mut current: T) -> T {
        self.keep(&mut current);
        current
    }

    /// Fails the restore, if `result` is an error.
    pub(crate) fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        match (result, &mut self.0) {
            (Err(error), StateMode::Restore(_, first)) => _ = first.get_or_insert(error),
            (result, _) => return result.ok(),
        }
        None
    }

    /// Keeps some fields together, so that more can be added later. Zeros at their end take no room.
    pub(crate) fn group(&mut self, show: impl FnOnce(&mut SavedState)) {
        let count = self.exchange(0usize);
        match &mut self.0 {
            StateMode::Save(values) => {
                let start = values.len();
                show(&mut SavedState(StateMode::Save(values)));
                while values.len() > start && matches!(values.last(), Some(Value::Int(0))) {
                    values.pop();
                }
                values[start - 1] = (values.len() - start).into();
            }
            StateMode::Restore(values, _) => {
                let own = values.split_off(..count.min(values.len())).unwrap_or_default();
                let rest = SavedState::restore(own, |state| show(state));
                self.check(rest.and_then(|rest| rest.is_empty().then_some(()).context(OTHER_FIELDS)));
            }
        }
    }

    /// Keeps a [`group`](SavedState::group) for each of many objects, of which most have only zeros.
    /// End the series with [`SavedState::end_sparse`].
    pub(crate) fn sparse_group(&mut self, idle: &mut SparseRun, show: impl FnOnce(&mut SavedState)) {
        if let StateMode::Save(values) = &mut self.0 {
            let start = values.len();
            values.push(idle.0.unwrap_or(0).into());
            self.group(show);
            let StateMode::Save(values) = &mut self.0 else { return };
            let is_empty = values.len() == start + 2;
            values.truncate(if is_empty { start } else { values.len() });
            idle.0 = is_empty.then(|| idle.0.unwrap_or(0) + 1);
            return;
        }
        idle.0 = idle.0.unwrap_or_else(|| self.exchange(0usize)).checked_sub(1);
        match idle.0 {
            Some(_) => _ = self.check(SavedState::restore(&[], |state| show(state))),
            None => self.group(show),
        }
    }

    /// Ends a series of [`SavedState::sparse_group`].
    pub(crate) fn end_sparse(&mut self, mut idle: SparseRun) {
        let mut is_end = true;
        self.sparse_group(&mut idle, |state| state.keep(&mut is_end));
        self.check(is_end.then_some(()).context(OTHER_FIELDS));
    }

    fn keep_as<T>(&mut self, field: &mut T, save: fn(&T) -> Value, restore: fn(&Value) -> Result<T>) {
        match &mut self.0 {
            StateMode::Save(values) => values.push(save(field)),
            StateMode::Restore(values, _) => {
                let restored = restore(values.split_off_first().unwrap_or(&Value::Int(0)));
                if let Some(restored) = self.check(restored) {
                    *field = restored;
                }
            }
        }
    }
}

const OTHER_FIELDS: &str = "it was saved with other fields";

/// How many empty groups have been left out, or are yet to come.
#[derive(Default)]
pub(crate) struct SparseRun(Option<usize>);

macro_rules! state_fields {
    ($($ty:ty),* => $save:expr, $restore:expr) => {$(
        impl StateField for $ty {
            fn keep_in(&mut self, state: &mut SavedState) {
                state.keep_as::<$ty>(self, $save, $restore);
            }
        }
    )*};
}

state_fields!(i32, u32, i64, u64, usize, f64 => |number| (*number).into(), PortValue::from_value);
state_fields!(bool => |flag| i64::from(*flag).into(), |value| Ok(i64::from_value(value)? != 0));
state_fields!(String, Arc<str> => |text| Value::Text(text.clone().into()),
    |value| Ok(value.as_str().unwrap_or_default().into()));
state_fields!(Duration => |time| u64::try_from(time.as_nanos()).unwrap_or(u64::MAX).into(),
    |value| u64::from_value(value).map(Duration::from_nanos));
state_fields!(Status => |status| (*status as u8).into(), |value| {
    let all = [Status::Idle, Status::Running, Status::Success, Status::Failure, Status::Skipped];
    all.get(usize::from_value(value)?).copied().context("no such status")
});

/// `None` stands for a value that is not set.
impl StateField for Option<Value> {
    fn keep_in(&mut self, state: &mut SavedState) {
        *self = state.exchange(self.is_some()).then(|| self.take().unwrap_or(Value::Int(0)));
        if let Some(value) = self {
            state.keep_as(value, Value::clone, |value| Ok(value.clone()));
        }
    }
}

impl<T: StateField> StateField for Option<T> {
    fn keep_in(&mut self, state: &mut SavedState) {
        *self = state.exchange(self.is_some()).then(|| state.exchange(self.take().unwrap_or_default()));
    }
}

impl<T: StateField> StateField for Vec<T> {
    fn keep_in(&mut self, state: &mut SavedState) {
        let count = state.exchange(self.len());
        self.resize_with(count, T::default);
        self.iter_mut().for_each(|item| state.keep(item));
    }
}

macro_rules! state_tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: StateField),*> StateField for ($($part,)*) {
            fn keep_in(&mut self, state: &mut SavedState) {
                $(state.keep(&mut self.$index);)*
            }
        }
    )*};
}

state_tuples!((A 0, B 1)(A 0, B 1, C 2)(A 0, B 1, C 2, D 3));

#[cfg(test)]
mod tests {
    use super::*;

    type Sample = (Option<Duration>, Vec<(String, Option<Value>)>, bool);

    fn keep_all(state: &mut SavedState, samples: &mut [Sample]) {
        let mut idle = SparseRun::default();
        samples.iter_mut().for_each(|sample| state.sparse_group(&mut idle, |state| state.keep(sample)));
        state.end_sparse(idle);
    }

    #[test]
    fn fields_come_back_and_zeros_take_no_room() {
        let busy = (
            Some(Duration::from_nanos(7)),
            vec![("a".into(), Some(false.into())), (String::new(), None)],
            false,
        );
        let mut samples = vec![Sample::default(); 1000];
        (samples[0], samples[1], samples[500]) = (busy.clone(), (None, Vec::new(), true), busy.clone());
        let values = SavedState::save(|state| keep_all(state, &mut samples));
        assert!(values.len() < 30, "{values:?}");
        let mut restored = vec![busy; 1000];
        assert!(SavedState::restore(&values, |state| keep_all(state, &mut restored)).unwrap().is_empty());
        assert_eq!(restored, samples);
        assert!(SavedState::restore(&values, |state| keep_all(state, &mut restored[1..])).is_err());
    }

    #[test]
    fn a_field_may_be_added_and_not_removed() {
        let values = SavedState::save(|state| state.group(|state| state.keep(&mut (1u32, 2u32))));
        let mut more = (9u32, 9u32, 9u32);
        SavedState::restore(&values, |state| state.group(|state| state.keep(&mut more))).unwrap();
        assert_eq!(more, (1, 2, 0));
        assert!(SavedState::restore(&values, |state| state.group(|state| state.keep(&mut 0u32))).is_err());
    }
}
