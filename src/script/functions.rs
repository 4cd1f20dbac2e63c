//! The functions that scripts can call.

use std::f64::consts::{PI, TAU};

use anyhow::{Context as _, Result, anyhow, bail, ensure};

use super::expr::{Context, Expr};
use super::operators::{MAX_TEXT, integer};
use crate::diagnostic::did_you_mean;
use crate::value::{PortValue, Value};

/// A function's name, and what it does.
#[derive(Debug)]
pub(super) struct Function(&'static str, Body);

#[derive(Debug)]
enum Body {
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
    Function("now", Body::Now),
    Function("pi", Body::Pi),
    Function("len", Body::Value(len)),
    Function("str", Body::Value(text)),
    Function("int", Body::Value(int)),
    Function("isnan", Body::Value(|value| Ok(f64::from_value(value)?.is_nan().into()))),
    Function("isfinite", Body::Value(|value| Ok(f64::from_value(value)?.is_finite().into()))),
    Function("abs", Body::One(f64::abs)),
    Function("sign", Body::One(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    Function("floor", Body::One(f64::floor)),
    Function("ceil", Body::One(f64::ceil)),
    Function("round", Body::One(f64::round)),
    Function("trunc", Body::One(f64::trunc)),
    Function("sqrt", Body::One(f64::sqrt)),
    Function("exp", Body::One(f64::exp)),
    Function("log", Body::One(f64::ln)),
    Function("log2", Body::One(f64::log2)),
    Function("log10", Body::One(f64::log10)),
    Function("sin", Body::One(f64::sin)),
    Function("cos", Body::One(f64::cos)),
    Function("tan", Body::One(f64::tan)),
    Function("asin", Body::One(f64::asin)),
    Function("acos", Body::One(f64::acos)),
    Function("atan", Body::One(f64::atan)),
    Function("radians", Body::One(f64::to_radians)),
    Function("degrees", Body::One(f64::to_degrees)),
    Function("wrap_angle", Body::One(|angle| PI - (PI - angle).rem_euclid(TAU))),
    Function("atan2", Body::Two(f64::atan2)),
    Function("pow", Body::Two(f64::powf)),
    Function("hypot", Body::Many(f64::hypot)),
    // Unlike `f64::min` and `f64::max`, these do not hide a reading that is not a number.
    Function("min", Body::Many(|a, b| if a < b || a.is_nan() { a } else { b })),
    Function("max", Body::Many(|a, b| if a > b || a.is_nan() { a } else { b })),
    Function("clamp", Body::Clamp),
];

impl Function {
    /// The function of this name, if it takes `count` arguments.
    pub fn find(name: &str, count: usize) -> Result<&'static Self> {
        let function = FUNCTIONS.iter().find(|function| function.0 == name).ok_or_else(|| {
            let names = || FUNCTIONS.iter().map(|function| function.0).chain(["isset"]);
            let all = || format!("the functions are {}", names().collect::<Vec<_>>().join(", "));
            anyhow!("there is no function `{name}`; {}", did_you_mean(name, names()).unwrap_or_else(all))
        })?;
        let (fits, wanted) = match function.1 {
            Body::Now | Body::Pi => (count == 0, "no arguments"),
            Body::Value(_) | Body::One(_) => (count == 1, "one argument"),
            Body::Two(_) => (count == 2, "two arguments"),
            Body::Many(_) => (count >= 2, "two or more arguments"),
            Body::Clamp => (count == 3, "a value, its lowest and its highest"),
        };
        ensure!(fits, "`{name}` takes {wanted}, but has {count}");
        Ok(function)
    }

    /// Calls the function with as many arguments as it was found for.
    pub fn call(&self, arguments: &[Expr], context: &mut Context) -> Result<Value> {
        let failed = || format!("cannot call `{}`", self.0);
        let mut number =
            |index: usize| f64::from_value(&arguments[index].eval(context)?).with_context(failed);
        Ok(Value::Float(match self.1 {
            Body::Now => context.clock.stamp().as_secs_f64(),
            Body::Pi => PI,
            Body::Value(body) => return body(&arguments[0].eval(context)?).with_context(failed),
            Body::One(body) => body(number(0)?),
            Body::Two(body) => body(number(0)?, number(1)?),
            Body::Many(body) => {
                (1..arguments.len()).try_fold(number(0)?, |all, index| number(index).map(|x| body(all, x)))?
            }
            Body::Clamp => match (number(0)?, number(1)?, number(2)?) {
                (value, low, high) if low <= high => value.clamp(low, high),
                (_, low, high) => bail!("`clamp` needs its lowest before its highest, not {low} and {high}"),
            },
        }))
    }
}

fn len(value: &Value) -> Result<Value> {
    let len = match value {
        Value::Record(record) => Some(record.values().len()),
        Value::List(_) | Value::Array(_) => value.list_len(),
        _ => value.spelling().map(|text| text.chars().count()),
    };
    len.map(Value::from).with_context(|| format!("expected a list, text or map, found {}", value.describe()))
}

fn text(value: &Value) -> Result<Value> {
    use std::io::Write;
    if value.as_str().is_some() {
        return Ok(value.clone());
    }
    let mut printed = Limited(Vec::new());
    let result = match value {
        Value::List(_) | Value::Array(_) | Value::Record(_) => {
            serde_json::to_writer(&mut printed, value).ok()
        }
        _ => write!(printed, "{value}").ok(),
    };
    result.with_context(|| format!("a script may build a text of at most {MAX_TEXT} bytes"))?;
    Ok(String::from_utf8(printed.0)?.into())
}

/// A buffer that refuses to grow past [`MAX_TEXT`].
struct Limited(Vec<u8>);

impl std::io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(&bytes[..bytes.len().min(MAX_TEXT - self.0.len())])
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn int(value: &Value) -> Result<Value> {
    let whole = match i64::from_value(value) {
        Ok(whole) => Some(whole.into()),
        Err(_) => value.whole().or(Value::Float(f64::from_value(value)?.trunc()).whole()),
    };
    whole.and_then(integer).with_context(|| format!("{} does not fit in 64 bits", value.describe()))
}
