//! The functions that scripts can call.

use std::f64::consts::{PI, TAU};

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::expr::{EvalContext, Expr};
use super::operators::{MAX_STRING_BYTES, integer};
use crate::model::diagnostic::suggest;
use crate::model::entries::ScriptEntries;
use crate::model::value::{PortValue, Value};

/// A function's name, and what it does.
#[derive(Debug)]
pub(super) struct Function(&'static str, FunctionBody);

#[derive(Debug)]
enum FunctionBody {
    Now,
    Pi,
    Value(fn(&Value) -> Result<Value>),
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    /// Folds two or more numbers.
    Many(fn(f64, f64) -> f64),
    Clamp,
}

static FUNCTIONS: &[Function] = &[
    Function("now", FunctionBody::Now),
    Function("pi", FunctionBody::Pi),
    Function("len", FunctionBody::Value(len)),
    Function("str", FunctionBody::Value(to_string)),
    Function("int", FunctionBody::Value(int)),
    Function("isnan", FunctionBody::Value(|value| Ok(f64::from_value(value)?.is_nan().into()))),
    Function("isfinite", FunctionBody::Value(|value| Ok(f64::from_value(value)?.is_finite().into()))),
    Function("abs", FunctionBody::One(f64::abs)),
    Function("sign", FunctionBody::One(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    Function("floor", FunctionBody::One(f64::floor)),
    Function("ceil", FunctionBody::One(f64::ceil)),
    Function("round", FunctionBody::One(f64::round)),
    Function("trunc", FunctionBody::One(f64::trunc)),
    Function("sqrt", FunctionBody::One(f64::sqrt)),
    Function("exp", FunctionBody::One(f64::exp)),
    Function("log", FunctionBody::One(f64::ln)),
    Function("log2", FunctionBody::One(f64::log2)),
    Function("log10", FunctionBody::One(f64::log10)),
    Function("sin", FunctionBody::One(f64::sin)),
    Function("cos", FunctionBody::One(f64::cos)),
    Function("tan", FunctionBody::One(f64::tan)),
    Function("asin", FunctionBody::One(f64::asin)),
    Function("acos", FunctionBody::One(f64::acos)),
    Function("atan", FunctionBody::One(f64::atan)),
    Function("radians", FunctionBody::One(f64::to_radians)),
    Function("degrees", FunctionBody::One(f64::to_degrees)),
    Function("wrap_angle", FunctionBody::One(|angle| PI - (PI - angle).rem_euclid(TAU))),
    Function("atan2", FunctionBody::Two(f64::atan2)),
    Function("pow", FunctionBody::Two(f64::powf)),
    Function("hypot", FunctionBody::Many(f64::hypot)),
    // Unlike `f64::min` and `f64::max`, these do not hide a NaN.
    Function("min", FunctionBody::Many(|a, b| if a < b || a.is_nan() { a } else { b })),
    Function("max", FunctionBody::Many(|a, b| if a > b || a.is_nan() { a } else { b })),
    Function("clamp", FunctionBody::Clamp),
];

impl Function {
    /// The function of this name, if it takes `count` arguments.
    pub fn find(name: &str, count: usize) -> Result<&'static Self> {
        let function = FUNCTIONS.iter().find(|function| function.0 == name).ok_or_else(|| {
            let names = || FUNCTIONS.iter().map(|function| function.0).chain(["isset"]);
            let all = || format!("the functions are {}", names().collect::<Vec<_>>().join(", "));
            anyhow!("there is no function `{name}`; {}", suggest(name, names()).unwrap_or_else(all))
        })?;
        let (fits, wanted) = match function.1 {
            FunctionBody::Now | FunctionBody::Pi => (count == 0, "no arguments"),
            FunctionBody::Value(_) | FunctionBody::One(_) => (count == 1, "one argument"),
            FunctionBody::Two(_) => (count == 2, "two arguments"),
            FunctionBody::Many(_) => (count >= 2, "two or more arguments"),
            FunctionBody::Clamp => (count == 3, "a value, a minimum and a maximum"),
        };
        ensure!(fits, "`{name}` takes {wanted}, but has {count}");
        Ok(function)
    }

    /// Calls the function with the number of arguments that [`Function::find`] checked.
    pub fn call(&self, arguments: &[Expr], context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
        let failed = || format!("cannot call `{}`", self.0);
        let mut number =
            |index: usize| f64::from_value(&arguments[index].eval(context)?).with_context(failed);
        Ok(Value::Float(match self.1 {
            FunctionBody::Now => context.clock.stamp().as_secs_f64(),
            FunctionBody::Pi => PI,
            FunctionBody::Value(body) => return body(&arguments[0].eval(context)?).with_context(failed),
            FunctionBody::One(body) => body(number(0)?),
            FunctionBody::Two(body) => body(number(0)?, number(1)?),
            FunctionBody::Many(body) => {
                (1..arguments.len()).try_fold(number(0)?, |all, index| number(index).map(|x| body(all, x)))?
            }
            FunctionBody::Clamp => match (number(0)?, number(1)?, number(2)?) {
                (value, low, high) if low <= high => value.clamp(low, high),
                (_, low, high) => bail!("`clamp` needs the minimum before the maximum, not {low} and {high}"),
            },
        }))
    }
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

fn to_string(value: &Value) -> Result<Value> {
    use std::io::Write;
    if value.as_str().is_some() {
        return Ok(value.clone());
    }
    let mut printed = BoundedBuffer(Vec::new());
    let result = match value {
        Value::List(_) | Value::Array(_) | Value::Record(_) => {
            serde_json::to_writer(&mut printed, value).ok()
        }
        _ => write!(printed, "{value}").ok(),
    };
    result.with_context(|| format!("a script may build a string of at most {MAX_STRING_BYTES} bytes"))?;
    Ok(String::from_utf8(printed.0)?.into())
}

/// A buffer that does not grow past [`MAX_STRING_BYTES`].
struct BoundedBuffer(Vec<u8>);

impl std::io::Write for BoundedBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(MAX_STRING_BYTES - self.0.len())])
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn int(value: &Value) -> Result<Value> {
    let number = match i64::from_value(value) {
        Ok(number) => Some(number.into()),
        Err(_) => value.as_integer().or(Value::Float(f64::from_value(value)?.trunc()).as_integer()),
    };
    number.and_then(integer).with_context(|| format!("{} does not fit in 64 bits", value.describe()))
}
