//! Splits a script into tokens.

use anyhow::{Error, Result, anyhow};

use super::operators::{Arithmetic, Comparison};
use crate::model::value::Value;

/// How many characters of code an error quotes on each side of its position.
const QUOTED_CHARS: usize = 30;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A number or a boolean.
    Scalar(Value),
    Text(&'a str),
    /// `f'` or `f"`. The parser reads what follows, and then calls [`Lexer::seek`].
    FormatStart(char),
    /// `=>`
    Arrow,
    /// A key with the fields and literal indices that follow it, such as `@path.poses[0]`.
    Name(&'a str),
    /// `.name`, after a computed index.
    Field(&'a str),
    Arithmetic(Arithmetic),
    Comparison(Comparison),
    Assign(Assign),
    And,
    Or,
    /// One of `! ~ ? : ; , ( ) [ ] { }`.
    Punctuation(u8),
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Assign {
    /// `:=`
    Create,
    /// `=`
    Replace,
    /// `+=` and the other compound assignments.
    Combine(Arithmetic),
}

/// Reads one token ahead.
pub(super) struct Lexer<'a> {
    pub code: &'a str,
    pub token: Token<'a>,
    /// The byte offset of `token`.
    pub start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    /// It has no token until [`Lexer::seek`] is called.
    pub fn new(code: &'a str) -> Self {
        Self { code, token: Token::End, start: 0, end: 0 }
    }

    /// Makes the token at a byte offset the current one.
    pub fn seek(&mut self, offset: usize) -> Result<()> {
        self.end = offset;
        self.advance().map(drop)
    }

    /// The current token, as it is written.
    pub fn token_text(&self) -> &'a str {
        &self.code[self.start..self.end]
    }

    /// Whether the current token starts Python's `in` or `not in`, and is not an entry of that name.
    pub fn is_at_in_operator(&self) -> bool {
        let rest = &self.code[self.start..];
        let operand = rest.strip_prefix("not ").unwrap_or(rest).strip_prefix("in ").map(str::trim_start);
        operand
            .is_some_and(|it| it.starts_with(|next: char| next.is_alphabetic() || "_@$['\"".contains(next)))
    }

    /// Takes the current token.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        let rest = self.code[self.end..].trim_start();
        self.start = self.code.len() - rest.len();
        let (token, len) = scan(rest).map_err(|problem| self.error(problem))?;
        self.end = self.start + len;
        Ok(std::mem::replace(&mut self.token, token))
    }

    /// Takes the current token if it is `token`.
    pub fn accept(&mut self, token: &Token) -> Result<bool> {
        let found = self.token == *token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Takes the current token, which must be `symbol`.
    pub fn expect(&mut self, symbol: u8, purpose: &str) -> Result<()> {
        match self.accept(&Token::Punctuation(symbol))? {
            true => Ok(()),
            false => Err(self.error(format!("add `{}` {purpose}", char::from(symbol)))),
        }
    }

    /// An error at the current token.
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        self.error_at(self.start, problem)
    }

    /// An error that quotes the code at a byte offset.
    pub fn error_at(&self, offset: usize, problem: impl std::fmt::Display) -> Error {
        let (before, after) = self.code.split_at(offset);
        let count = before.chars().count();
        if after.is_empty() {
            let tail: String = before.chars().skip(count.saturating_sub(QUOTED_CHARS)).collect();
            return anyhow!("at the end of the script, after `{}`: {problem}", tail.trim());
        }
        let head: String = after.chars().take(QUOTED_CHARS).take_while(|&next| next != '\n').collect();
        anyhow!("at character {} of the script, `{}`: {problem}", count + 1, head.trim_end())
    }
}

/// The token that `rest` starts with, and its length.
fn scan(rest: &str) -> Result<(Token<'_>, usize), &'static str> {
    use Arithmetic::{Add, BitAnd, BitOr, BitXor, Divide, Join, Multiply, Remainder, Subtract};
    let combine = |operator| (Token::Assign(Assign::Combine(operator)), 2);
    Ok(match rest.as_bytes() {
        [] => (Token::End, 0),
        [b'0'..=b'9', ..] => return number(rest),
        [quote @ (b'\'' | b'"'), ..] => {
            let (text, _) = rest[1..]
                .split_once(char::from(*quote))
                .ok_or("this string is not terminated; close it with the quote that it starts with")?;
            (Token::Text(text), text.len() + 2)
        }
        [b'f', quote @ (b'\'' | b'"'), ..] => (Token::FormatStart(char::from(*quote)), 2),
        [b'@', ..] if identifier_len(&rest[1..]) == 0 => return Err("write a key directly after `@`"),
        [b'$', ..] if identifier_len(&rest[1..]) == 0 => return Err("write a key directly after `$`"),
        [b'@' | b'$', ..] => name(rest, 1),
        [b'.', b'.', ..] => (Token::Arithmetic(Join), 2),
        [b'.', b'0'..=b'9', ..] => return Err("write a digit before the point, as in `0.5`"),
        [b'.', ..] => match identifier_len(&rest[1..]) {
            0 => return Err("write a field's name after `.`, or join strings with `..`"),
            len => (Token::Field(&rest[1..=len]), len + 1),
        },
        [b'&', b'&', ..] => (Token::And, 2),
        [b'|', b'|', ..] => (Token::Or, 2),
        [b'=', b'=', ..] => (Token::Comparison(Comparison::Equal), 2),
        [b'!', b'=', ..] => (Token::Comparison(Comparison::NotEqual), 2),
        [b'<', b'=', ..] => (Token::Comparison(Comparison::AtMost), 2),
        [b'>', b'=', ..] => (Token::Comparison(Comparison::AtLeast), 2),
        [b'<', ..] => (Token::Comparison(Comparison::Less), 1),
        [b'>', ..] => (Token::Comparison(Comparison::Greater), 1),
        [b':', b'=', ..] => (Token::Assign(Assign::Create), 2),
        [b'=', b'>', ..] => (Token::Arrow, 2),
        [b'=', ..] => (Token::Assign(Assign::Replace), 1),
        [b'+', b'=', ..] => combine(Add),
        [b'-', b'=', ..] => combine(Subtract),
        [b'*', b'=', ..] => combine(Multiply),
        [b'/', b'=', ..] => combine(Divide),
        [b'%', b'=', ..] => combine(Remainder),
        [b'+', ..] => (Token::Arithmetic(Add), 1),
        [b'-', ..] => (Token::Arithmetic(Subtract), 1),
        [b'*', ..] => (Token::Arithmetic(Multiply), 1),
        [b'/', ..] => (Token::Arithmetic(Divide), 1),
        [b'%', ..] => (Token::Arithmetic(Remainder), 1),
        [b'&', ..] => (Token::Arithmetic(BitAnd), 1),
        [b'|', ..] => (Token::Arithmetic(BitOr), 1),
        [b'^', ..] => (Token::Arithmetic(BitXor), 1),
        [symbol, ..] if b"!~?:;,()[]{}".contains(symbol) => (Token::Punctuation(*symbol), 1),
        _ if identifier_len(rest) > 0 => name(rest, 0),
        _ => return Err("this character has no meaning in a script; remove it, or put it in single quotes"),
    })
}

/// The length of the letters, digits and underscores that `text` starts with.
fn identifier_len(text: &str) -> usize {
    text.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(text.len())
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn name(rest: &str, prefix: usize) -> (Token<'_>, usize) {
    let step = |after: &str| match after.strip_prefix('.') {
        Some(field) => Some(identifier_len(field)).filter(|&len| len > 0).map(|len| len + 1),
        None => {
            let index = after.strip_prefix('[')?;
            let sign = usize::from(index.starts_with('-'));
            let len = sign + digits(&index[sign..]);
            (len > sign && index[len..].starts_with(']')).then_some(len + 2)
        }
    };
    let mut len = prefix + identifier_len(&rest[prefix..]);
    while let Some(more) = step(&rest[len..]) {
        len += more;
    }
    let token = match &rest[..len] {
        "true" => Token::Scalar(Value::Bool(true)),
        "false" => Token::Scalar(Value::Bool(false)),
        path => Token::Name(path),
    };
    (token, len)
}

fn number(rest: &str) -> Result<(Token<'_>, usize), &'static str> {
    const MALFORMED: &str = "this is not a number; write one like `12`, `0.5`, `1e-3` or `0x1F`";
    let hex = rest.starts_with("0x") || rest.starts_with("0X");
    let mut len = identifier_len(rest);
    if rest[len..].starts_with('.') && !rest[len..].starts_with("..") {
        if digits(&rest[len + 1..]) == 0 {
            return Err(MALFORMED);
        }
        len += 1 + identifier_len(&rest[len + 1..]);
    }
    if !hex && rest[..len].ends_with(['e', 'E']) && rest[len..].starts_with(['+', '-']) {
        len += 1 + identifier_len(&rest[len + 1..]);
    }
    let value = match hex {
        true => u64::from_str_radix(&rest[2..len], 16).ok().map(Value::from),
        false => Value::parse_scalar(&rest[..len]),
    };
    Ok((Token::Scalar(value.ok_or(MALFORMED)?), len))
}
