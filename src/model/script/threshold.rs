//! The fast path of the most common filter, such as `d => d.score > limit`.

use super::expr::{EvalContext, Expr};
use super::operators::{Comparison, exact_double};
use super::parameter::LambdaParameter;
use crate::model::entries::ScriptEntries;
use crate::model::value::Value;

/// Sharing an item is an atomic operation. In batches of this size, it overlaps with loading the next items.
const BATCH: usize = 8;

/// A lambda's body that compares a part of each item with one number.
pub(super) struct Threshold<'a> {
    parameter: &'a LambdaParameter,
    operator: Comparison,
    bound: f64,
}

impl<'a> Threshold<'a> {
    pub fn of(body: &'a Expr, context: &EvalContext<impl ScriptEntries>) -> Option<Self> {
        let Expr::Compare(left, rest) = body else { return None };
        let [(operator, right @ (Expr::Constant(_) | Expr::Entry(_)))] = &**rest else { return None };
        let bound = exact_double(right.peek(context)?)?;
        Some(Self { parameter: LambdaParameter::innermost(left)?, operator: *operator, bound })
    }

    /// The items that pass. `None` if `list` is not a plain list whose items all have the number.
    pub fn filter(&self, list: &Value) -> Option<Value> {
        let Value::List(items) = list else { return None };
        // An ordering gets a loop of its own, which does not look at the operator for each item.
        let kept = match self.operator {
            Comparison::Greater => self.keep(items, |number| number > self.bound),
            Comparison::Less => self.keep(items, |number| number < self.bound),
            Comparison::AtLeast => self.keep(items, |number| number >= self.bound),
            Comparison::AtMost => self.keep(items, |number| number <= self.bound),
            other => self.keep(items, |number| other.numbers(number, self.bound)),
        }?;
        Some(if kept.len() == items.len() { list.clone() } else { kept.into() })
    }

    #[inline(never)]
    fn keep(&self, items: &[Value], passes: impl Fn(f64) -> bool) -> Option<Vec<Value>> {
        let (mut kept, peek) = (Vec::with_capacity(items.len()), self.parameter.reader(items.first()?));
        for batch in items.chunks(BATCH) {
            // Storing each item, and counting only those that pass, leaves the processor no branch to guess.
            let (mut passed, mut count) = ([&batch[0]; BATCH], 0);
            for item in batch {
                passed[count % BATCH] = item;
                count += usize::from(passes(exact_double(peek(item)?)?));
            }
            kept.extend(passed[..count].iter().map(|item| match item {
                Value::Record(record) => Value::Record(record.clone()),
                other => Value::clone(other),
            }));
        }
        kept.shrink_to(4 * kept.len());
        Some(kept)
    }
}
