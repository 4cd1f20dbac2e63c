//! What can be told about a script without running it, for the checker.

use foldhash::HashSet;

use super::Script;
use super::expr::Expr;
use super::format::FormatSpec;
use super::lexer::Assign;
use super::operators::{Arithmetic, Comparison};
use crate::model::entries::Slot;
use crate::model::value::Value;

impl Script {
    /// Whether a statement neither assigns nor gives the script's value, which only a script that `is_tested` has.
    pub(crate) fn has_idle_statement(&self, is_tested: bool) -> bool {
        let (first, last) = match &self.body {
            Expr::Statements(first, last) => (&**first, &**last),
            only => (&[][..], only),
        };
        first.iter().chain((!is_tested).then_some(last)).any(|statement| !statement.assigns())
    }

    /// Whether a condition in it, or the whole script if that `is_tested`, assigns where it seems to compare.
    pub(crate) fn tests_assignment(&self, is_tested: bool) -> bool {
        let mut found = is_tested && self.body.tests_assignment();
        self.body.visit(&mut |expr| {
            found |= match expr {
                Expr::Choice(parts) => parts[0].tests_assignment(),
                // `a = 1 ? b : c` assigns the result of `1 ? b : c`.
                Expr::Assign(it) if matches!(it.how, Assign::Replace) => {
                    matches!(&it.value, Expr::Choice(parts) if matches!(parts[0], Expr::Constant(_)))
                }
                _ => false,
            };
        });
        found
    }

    /// The pairs of entries on both sides of `<`, `>`, `<=`, `>=` or `+`.
    pub(crate) fn ordered_or_added_entries(&self) -> Vec<[Slot; 2]> {
        let mut pairs = Vec::new();
        self.body.visit(&mut |expr| match expr {
            Expr::Compare(first, rest) => {
                let lefts = [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand));
                for (left, (operator, right)) in lefts.zip(rest) {
                    if !matches!(operator, Comparison::Equal | Comparison::NotEqual) {
                        pairs.extend(left.entry_pair(right));
                    }
                }
            }
            Expr::Fold(left, rest) => {
                if let Some((Arithmetic::Add, right)) = rest.first() {
                    pairs.extend(left.entry_pair(right));
                }
            }
            _ => {}
        });
        pairs
    }

    /// The target and the source of each assignment that copies one entry to another.
    pub(crate) fn copied_entries(&self) -> Vec<[Slot; 2]> {
        let mut copies = Vec::new();
        self.body.visit(&mut |expr| {
            if let Expr::Assign(it) = expr
                && let (Assign::Create | Assign::Replace, Expr::Entry(source)) = (it.how, &it.value)
                && it.place.indices.is_empty()
            {
                copies.push([it.place.slot, *source]);
            }
        });
        copies
    }

    /// The entry of each assignment such as `xs := append(xs, x)`, which needs the value that it replaces.
    pub(crate) fn extended_entries(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.body.visit(&mut |expr| {
            if let Expr::Assign(it) = expr
                && it.how == Assign::Create
                && it.place.indices.is_empty()
            {
                slots.extend(it.extension().map(|_| it.place.slot));
            }
        });
        slots
    }

    /// What is before the format in each `{a}` or `{a:.2f}` of a string that is not an f-string.
    pub(crate) fn unfilled_values(&self) -> Vec<String> {
        let (mut values, mut escaped) = (Vec::new(), HashSet::default());
        self.body.visit(&mut |expr| match expr {
            Expr::Format(pieces) => {
                escaped.extend(pieces.iter().map(|piece| std::ptr::from_ref(&piece.value)))
            }
            Expr::Constant(Value::Text(text)) if !escaped.contains(&std::ptr::from_ref(expr)) => {
                for (inside, _) in text.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
                    // `{x:1}` is more likely YAML.
                    let (value, format) = inside.split_once(':').unwrap_or((inside, "s"));
                    if FormatSpec::parse(format).is_ok_and(|spec| spec.kind.is_some()) {
                        values.push(value.to_owned());
                    }
                }
            }
            _ => {}
        });
        values
    }
}

impl Expr {
    /// Whether evaluating it may assign to an entry.
    pub fn assigns(&self) -> bool {
        let mut assigns = false;
        self.visit(&mut |expr| assigns |= matches!(expr, Self::Assign(_)));
        assigns
    }

    fn tests_assignment(&self) -> bool {
        match self {
            Self::Assign(assignment) => match assignment.how {
                Assign::Replace => true,
                Assign::Create => matches!(assignment.value, Self::Constant(_)),
                Assign::Combine(_) => false,
            },
            Self::Not(last) | Self::Statements(_, last) => last.tests_assignment(),
            Self::Until(_, operands) => operands.iter().any(Self::tests_assignment),
            _ => false,
        }
    }

    fn entry_pair(&self, other: &Self) -> Option<[Slot; 2]> {
        match (self, other) {
            (Self::Entry(left), Self::Entry(right)) => Some([*left, *right]),
            _ => None,
        }
    }

    /// Calls `see` with this expression, and with each one inside it.
    fn visit(&self, see: &mut dyn FnMut(&Self)) {
        see(self);
        let mut visit = |inner: &Self| inner.visit(see);
        match self {
            Self::Constant(_) | Self::Entry(_) | Self::Parameter(_) => {}
            Self::List(all) | Self::Map(_, all) | Self::ParameterHas(_, all) => all.iter().for_each(visit),
            Self::Format(pieces) => pieces.iter().map(|piece| &piece.value).for_each(visit),
            Self::Index(whole, indices) => [&**whole].into_iter().chain(indices).for_each(visit),
            Self::Lambda(call) => [&call.list, &call.body].into_iter().chain(&call.fallback).for_each(visit),
            Self::Assign(it) => it.place.indices.iter().chain([&it.value]).for_each(visit),
            Self::Part(place) | Self::IsSet(place) => place.indices.iter().for_each(visit),
            Self::Unary(_, operand) | Self::Not(operand) => visit(operand),
            Self::Fold(first, rest) => rest.iter().map(|(_, next)| next).chain([&**first]).for_each(visit),
            Self::Compare(first, rest) => rest.iter().map(|(_, next)| next).chain([&**first]).for_each(visit),
            Self::Until(_, all) | Self::Call(_, all) => all.iter().for_each(visit),
            Self::Choice(parts) => parts.iter().for_each(visit),
            Self::Statements(first, last) => first.iter().chain([&**last]).for_each(visit),
        }
    }
}
