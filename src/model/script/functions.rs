//! The functions that scripts can call.

use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::expr::{EvalContext, Expr};
use super::lambda::Iteration;
use super::limits::StepCounter;
use super::operators::integer;
use super::signature::{FunctionSignature, Takes, gives};
use super::{lists, strings};
use crate::model::diagnostic::suggest;
use crate::model::entries::ScriptEntries;
use crate::model::geometry::{functions as geometry, static_types};
use crate::model::value::{PortValue, StaticType, Value};
use FunctionBody::{Clamp, Contains, Counted, Lambda, Many, Now, One, Pi, Two, Unary, Values};

/// A row of the table of functions.
#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    /// How many arguments it takes. This is checked at load, so a body may index them.
    pub arguments: RangeInclusive<usize>,
    pub body: FunctionBody,
    signature: FunctionSignature,
}

#[derive(Debug)]
pub(super) enum FunctionBody {
    Now,
    Pi,
    /// Takes one value, and does not go through its items.
    Unary(fn(&Value) -> Result<Value>),
    /// Takes any values. The step limit counts one pass over each.
    Values(fn(&[Value]) -> Result<Value>),
    /// Takes any values, and counts its own steps.
    Counted(fn(&[Value], &StepCounter) -> Result<Value>),
    Contains,
    /// Takes a list and a lambda. A call is an [`Expr::Lambda`].
    Lambda(Iteration),
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    /// Folds two or more numbers.
    Many(fn(f64, f64) -> f64),
    Clamp,
}

/// No limit on the number of arguments.
const MANY: usize = usize::MAX;

const fn function(name: &'static str, arguments: RangeInclusive<usize>, body: FunctionBody) -> Function {
    let signature = match body {
        Now | Pi | One(_) | Two(_) | Many(_) | Clamp => {
            FunctionSignature { takes: &[Takes::Number], gives: gives::number }
        }
        _ => FunctionSignature { takes: &[], gives: |_| StaticType::Unknown },
    };
    Function { name, arguments, body, signature }
}

static FUNCTIONS: &[Function] = &[
    function("now", 0..=0, Now),
    function("pi", 0..=0, Pi),
    function("len", 1..=1, Unary(len)).typed(&[Takes::Sized], gives::number),
    function("str", 1..=1, Counted(strings::to_string)).typed(&[], gives::text),
    function("int", 1..=1, Unary(int)).typed(&[Takes::Number], gives::number),
    function("isnan", 1..=1, Unary(|value| Ok(f64::from_value(value)?.is_nan().into())))
        .typed(&[Takes::Number], gives::boolean),
    function("isfinite", 1..=1, Unary(|value| Ok(f64::from_value(value)?.is_finite().into())))
        .typed(&[Takes::Number], gives::boolean),
    function("abs", 1..=1, One(f64::abs)),
    function("sign", 1..=1, One(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    function("floor", 1..=1, One(f64::floor)),
    function("ceil", 1..=1, One(f64::ceil)),
    function("round", 1..=1, One(f64::round)),
    function("trunc", 1..=1, One(f64::trunc)),
    function("sqrt", 1..=1, One(f64::sqrt)),
    function("exp", 1..=1, One(f64::exp)),
    function("log", 1..=1, One(f64::ln)),
    function("log2", 1..=1, One(f64::log2)),
    function("log10", 1..=1, One(f64::log10)),
    function("sin", 1..=1, One(f64::sin)),
    function("cos", 1..=1, One(f64::cos)),
    function("tan", 1..=1, One(f64::tan)),
    function("asin", 1..=1, One(f64::asin)),
    function("acos", 1..=1, One(f64::acos)),
    function("atan", 1..=1, One(f64::atan)),
    function("radians", 1..=1, One(f64::to_radians)),
    function("degrees", 1..=1, One(f64::to_degrees)),
    function("wrap_angle", 1..=1, One(|angle| PI - (PI - angle).rem_euclid(TAU))),
    function("atan2", 2..=2, Two(f64::atan2)),
    function("pow", 2..=2, Two(f64::powf)),
    function("hypot", 2..=MANY, Many(f64::hypot)),
    // Unlike `f64::min` and `f64::max`, these do not hide a NaN.
    function("min", 2..=MANY, Many(|a, b| if a < b || a.is_nan() { a } else { b })),
    function("max", 2..=MANY, Many(|a, b| if a > b || a.is_nan() { a } else { b })),
    function("clamp", 3..=3, Clamp),
    function("append", 2..=2, Counted(lists::append)).typed(&[Takes::List, Takes::Anything], gives::appended),
    function("concat", 2..=MANY, Counted(lists::concat)).typed(&[Takes::List], gives::concatenated),
    function("slice", 2..=3, Counted(lists::slice)).typed(&[Takes::List, Takes::Number], gives::sliced),
    function("remove_at", 2..=2, Counted(lists::remove_at))
        .typed(&[Takes::Anything, Takes::Text], gives::part_of_first),
    function("reverse", 1..=1, Counted(lists::reverse)).typed(&[Takes::List], gives::part_of_first),
    function("contains", 2..=2, Contains).typed(&[Takes::Searched, Takes::Anything], gives::boolean),
    function("range", 1..=3, Counted(lists::range)).typed(&[Takes::Number], gives::numbers),
    function("keys", 1..=1, Counted(lists::keys)).typed(&[Takes::Fields], gives::texts),
    function("sum", 1..=1, Counted(lists::sum)).typed(&[Takes::Numbers], gives::number),
    function("mean", 1..=1, Counted(lists::mean)).typed(&[Takes::Numbers], gives::number),
    function("filter", 2..=2, Lambda(Iteration::Filter)),
    function("map", 2..=2, Lambda(Iteration::Map)),
    function("find", 2..=3, Lambda(Iteration::Find)),
    function("any", 2..=2, Lambda(Iteration::Any)),
    function("all", 2..=2, Lambda(Iteration::All)),
    function("sort_by", 2..=2, Lambda(Iteration::SortBy)),
    function("min_by", 2..=2, Lambda(Iteration::MinBy)),
    function("max_by", 2..=2, Lambda(Iteration::MaxBy)),
    function("split", 1..=2, Counted(strings::split)).typed(&[Takes::Text], gives::texts),
    function("join", 2..=2, Counted(strings::join)).typed(&[Takes::List, Takes::Text], gives::text),
    function("lower", 1..=1, Counted(strings::lower)).typed(&[Takes::Text], gives::text),
    function("upper", 1..=1, Counted(strings::upper)).typed(&[Takes::Text], gives::text),
    function("starts_with", 2..=2, Values(strings::starts_with)).typed(&[Takes::Text], gives::boolean),
    function("ends_with", 2..=2, Values(strings::ends_with)).typed(&[Takes::Text], gives::boolean),
    function("pose", 3..=4, Values(geometry::pose))
        .typed(&[Takes::Number, Takes::Number, Takes::Number, Takes::Text], static_types::pose),
    function("yaw", 1..=1, Values(geometry::yaw)).typed(&[Takes::Placement], gives::number),
    function("distance", 2..=2, Values(geometry::distance)).typed(&[Takes::Placement], gives::number),
    function("translate", 3..=4, Values(geometry::translate))
        .typed(&[Takes::Placement, Takes::Number], static_types::translate),
    function("compose", 2..=2, Values(geometry::compose)).typed(&[Takes::Placement], static_types::compose),
    function("inverse", 1..=1, Values(geometry::inverse)).typed(&[Takes::Placement], static_types::inverse),
    function("path_length", 1..=1, Counted(|it, steps| in_depth(it, steps, geometry::path_length)))
        .typed(&[Takes::Points], gives::number),
    function("path_distances", 1..=1, Counted(|it, steps| in_depth(it, steps, geometry::path_distances)))
        .typed(&[Takes::Points], gives::numbers),
    function("in_polygon", 2..=2, Counted(|it, steps| in_depth(it, steps, geometry::in_polygon)))
        .typed(&[Takes::Placement, Takes::Points], gives::boolean),
];

impl Function {
    /// Tells the checker what the function takes and gives. Those on numbers and those with a lambda need none.
    const fn typed(self, takes: &'static [Takes], gives: fn(&[StaticType]) -> StaticType) -> Self {
        Self { signature: FunctionSignature { takes, gives }, ..self }
    }

    pub fn signature(&self) -> &FunctionSignature {
        &self.signature
    }

    /// The function of this name.
    pub fn find(name: &str) -> Result<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name).ok_or_else(|| {
            let names = || FUNCTIONS.iter().map(|function| function.name).chain(["isset"]);
            let all = || format!("the functions are {}", names().collect::<Vec<_>>().join(", "));
            anyhow!("there is no function `{name}`; {}", suggest(name, names()).unwrap_or_else(all))
        })
    }

    /// Fails unless the function takes `count` arguments.
    pub fn check_count(&self, count: usize) -> Result<()> {
        let word =
            |n: usize| ["no", "one", "two", "three", "four"].get(n).map_or(n.to_string(), |&it| it.into());
        let wanted = || match (*self.arguments.start(), *self.arguments.end()) {
            _ if matches!(self.body, Clamp) => "a value, a minimum and a maximum".into(),
            (1, 1) => "one argument".into(),
            (least, MANY) => format!("{} or more arguments", word(least)),
            (least, most) if least == most => format!("{} arguments", word(least)),
            (least, most) => format!("{} to {} arguments", word(least), word(most)),
        };
        ensure!(self.arguments.contains(&count), "`{}` takes {}, but has {count}", self.name, wanted());
        Ok(())
    }

    /// Calls the function with a number of arguments that [`Function::check_count`] has accepted.
    pub fn call(&self, arguments: &[Expr], context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let failed = || self.error_context();
        let mut number =
            |index: usize| f64::from_value(&arguments[index].eval(context)?).with_context(failed);
        Ok(Value::Float(match self.body {
            Now => context.clock.stamp().as_secs_f64(),
            Pi => PI,
            One(body) => body(number(0)?),
            Two(body) => body(number(0)?, number(1)?),
            Many(body) => {
                (1..arguments.len()).try_fold(number(0)?, |all, index| number(index).map(|x| body(all, x)))?
            }
            Clamp => match (number(0)?, number(1)?, number(2)?) {
                (value, low, high) if low <= high => value.clamp(low, high),
                (_, low, high) => bail!("`clamp` needs the minimum before the maximum, not {low} and {high}"),
            },
            _ => return self.call_with_values(arguments, context),
        }))
    }

    /// What an error of the function starts with.
    pub fn error_context(&self) -> String {
        format!("cannot call `{}`", self.name)
    }

    #[inline(never)]
    fn call_with_values(
        &self,
        arguments: &[Expr],
        context: &mut EvalContext<impl ScriptEntries>,
    ) -> Result<Value> {
        // The usual calls have their arguments on the stack, so that they allocate nothing.
        let (mut few, mut many) = ([const { Value::Bool(false) }; 4], Vec::new());
        let values = few.get_mut(..arguments.len()).unwrap_or_else(|| {
            many.resize(arguments.len(), Value::Bool(false));
            &mut many
        });
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = argument.eval(context)?;
        }
        self.apply(values, context).with_context(|| self.error_context())
    }

    #[inline(never)]
    fn apply(&self, values: &[Value], context: &EvalContext<impl ScriptEntries>) -> Result<Value> {
        let steps = context.steps;
        match (&self.body, values) {
            (Unary(body), [text @ Value::Text(_)]) => steps.add_pass(text).and_then(|()| body(text)),
            (Unary(body), [value]) => body(value),
            (Values(body), _) => {
                values.iter().try_for_each(|it| steps.add_pass(it)).and_then(|()| body(values))
            }
            (Counted(body), _) => body(values, steps),
            (Contains, [whole, part]) => {
                lists::contains([whole, part], steps, |item| context.is_equal(item, part)).map(Value::Bool)
            }
            _ => bail!("it does not take these arguments"),
        }
    }
}

/// Calls a function that goes through every part of its arguments.
fn in_depth(values: &[Value], steps: &StepCounter, body: fn(&[Value]) -> Result<Value>) -> Result<Value> {
    values.iter().try_for_each(|value| steps.add_deep_pass(value)).and_then(|()| body(values))
}

fn len(value: &Value) -> Result<Value> {
    let len = match value {
        Value::Record(record) => Some(record.values().len()),
        Value::List(_) | Value::Array(_) => value.list_len(),
        _ => value.original_text().map(|text| text.chars().count()),
    };
    len.map(Value::from)
        .with_context(|| format!("expected a list, string or map, found {}", value.describe()))
}

fn int(value: &Value) -> Result<Value> {
    let number = match i64::from_value(value) {
        Ok(number) => Some(number.into()),
        Err(_) => value.as_integer().or(Value::Float(f64::from_value(value)?.trunc()).as_integer()),
    };
    number.and_then(integer).with_context(|| format!("{} does not fit in 64 bits", value.describe()))
}
