//! Fills in f-strings. A format is a subset of Python's: `[[fill]align][+][0][width][,][.precision][type]`.

use anyhow::{Context as _, Result, bail, ensure};

use super::expr::{EvalContext, Expr};
use super::operators::scalar;
use super::strings::{built, print};
use crate::model::entries::ScriptEntries;
use crate::model::value::{PortValue, Value};

/// The greatest width or precision.
const MAX_WIDTH: usize = 1000;

/// A part of an f-string: a value with its format, or plain text as a constant with none.
#[derive(Debug)]
pub(super) struct FormatPiece {
    pub value: Expr,
    pub spec: Option<FormatSpec>,
    /// What stands for it if it cannot be filled in. With `None`, that is an error.
    pub fallback: Option<Box<str>>,
}

/// What follows the `:` in `{x:>8.2f}`.
#[derive(Debug, Default)]
pub(super) struct FormatSpec {
    fill: Option<char>,
    align: Option<char>,
    plus: bool,
    zeros: bool,
    width: usize,
    commas: bool,
    precision: Option<usize>,
    /// The letter at the end, or `%`.
    pub kind: Option<char>,
}

#[inline(never)]
pub(super) fn fill(pieces: &[FormatPiece], context: &mut EvalContext<impl ScriptEntries>) -> Result<Value> {
    let mut text = String::new();
    for piece in pieces {
        if let Err(error) = piece.add_to(&mut text, context) {
            text.push_str(piece.fallback.as_deref().ok_or(error)?);
        }
    }
    built(text, context.steps)
}

impl FormatPiece {
    fn add_to(&self, text: &mut String, context: &mut EvalContext<impl ScriptEntries>) -> Result<()> {
        let mut value = self.value.eval(context)?;
        if let Some(spec) = &self.spec {
            context.steps.add_deep_pass(&value)?;
            value = spec.apply(&value).context("cannot format a value")?.into();
        }
        print(text, &value)
    }
}

impl FormatSpec {
    pub fn parse(text: &str) -> Result<Self> {
        let is_align = |next: &char| "<>^".contains(*next);
        let mut spec = Self::default();
        let mut chars = text.chars().peekable();
        if text.chars().nth(1).as_ref().is_some_and(is_align) {
            spec.fill = chars.next();
        }
        spec.align = chars.next_if(is_align);
        spec.plus = chars.next_if_eq(&'+').is_some();
        spec.zeros = chars.next_if_eq(&'0').is_some();
        let number = |chars: &mut std::iter::Peekable<std::str::Chars>| {
            let digits: String = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)).collect();
            let number = digits.parse().ok().filter(|number| *number <= MAX_WIDTH);
            ensure!(number.is_some() || digits.is_empty(), "a width or precision may be at most {MAX_WIDTH}");
            Ok(number)
        };
        spec.width = number(&mut chars)?.unwrap_or(0);
        spec.commas = chars.next_if_eq(&',').is_some();
        if chars.next_if_eq(&'.').is_some() {
            spec.precision = Some(number(&mut chars)?.context("write the precision after `.`, as in `.2f`")?);
        }
        spec.kind = chars.next_if(|next| "sdxXobfeg%".contains(*next));
        ensure!(chars.next().is_none(), "`{text}` is not a format; write one like `.2f`, `03d` or `>8`");
        let is_integer = spec.kind.is_some_and(|kind| "dxXob".contains(kind));
        ensure!(!is_integer || spec.precision.is_none(), "an integer has no precision; use `f` for decimals");
        Ok(spec)
    }

    fn apply(&self, value: &Value) -> Result<String> {
        let is_number = value.as_f64().is_some() && !matches!(value.plain(), Value::Bool(_));
        if self.kind == Some('s') || (self.kind.is_none() && !is_number) {
            let mut text = String::new();
            print(&mut text, value)?;
            let kept = text.chars().take(self.precision.unwrap_or(usize::MAX));
            return Ok(self.pad(kept.collect(), '<'));
        }
        let printed = self.number(value)?;
        let (sign, digits) = match printed.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None => (if self.plus { "+" } else { "" }, &*printed),
        };
        let mut digits = digits.to_owned();
        if self.commas && !self.kind.is_some_and(|kind| "xXob".contains(kind)) {
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole.div_ceil(3)).for_each(|group| digits.insert(whole - 3 * group, ','));
        }
        let width =
            if self.zeros && self.align.is_none() { self.width.saturating_sub(sign.len()) } else { 0 };
        Ok(self.pad(format!("{sign}{digits:0>width$}"), '>'))
    }

    fn number(&self, value: &Value) -> Result<String> {
        let (number, precision) = (f64::from_value(value)?, self.precision.unwrap_or(6));
        Ok(match self.kind {
            Some(kind @ ('d' | 'x' | 'X' | 'o' | 'b')) => {
                let Some(whole) = scalar(value).and_then(|number| number.as_integer()) else {
                    bail!("`{kind}` needs an integer, not {}; use `.0f` to round it", value.describe());
                };
                let (sign, size) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
                match kind {
                    'x' => format!("{sign}{size:x}"),
                    'X' => format!("{sign}{size:X}"),
                    'o' => format!("{sign}{size:o}"),
                    'b' => format!("{sign}{size:b}"),
                    _ => whole.to_string(),
                }
            }
            None if self.precision.is_none() => value.to_string(),
            kind if !number.is_finite() => {
                number.to_string().to_lowercase() + if kind == Some('%') { "%" } else { "" }
            }
            Some('f') => format!("{number:.precision$}"),
            Some('%') => format!("{:.precision$}%", number * 100.0),
            Some('e') => {
                let (digits, exponent) = scientific(number, precision)?;
                format!("{digits}e{exponent:+03}")
            }
            _ => significant(number, precision.max(1))?,
        })
    }

    fn pad(&self, text: String, default_align: char) -> String {
        let missing = self.width.saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(default_align) {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        };
        let fill = self.fill.unwrap_or(if self.zeros { '0' } else { ' ' }).to_string();
        fill.repeat(before) + &text + &fill.repeat(missing - before)
    }
}

/// The digits and the exponent of a finite number.
fn scientific(number: f64, decimals: usize) -> Result<(String, i32)> {
    let printed = format!("{number:.decimals$e}");
    let (digits, exponent) = printed.split_once('e').context("the number has no exponent")?;
    Ok((digits.into(), exponent.parse()?))
}

/// The format `g`: this many significant digits, with no zeros at the end.
fn significant(number: f64, count: usize) -> Result<String> {
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => digits.to_owned(),
    };
    let (digits, exponent) = scientific(number, count - 1)?;
    Ok(match usize::try_from(count as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trimmed(&format!("{number:.decimals$}")),
        _ => format!("{}e{exponent:+03}", trimmed(&digits)),
    })
}
