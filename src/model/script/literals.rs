//! Parses lists, maps, lambdas and f-strings.

use anyhow::Result;

use super::expr::Expr;
use super::format::{FormatPiece, FormatSpec};
use super::functions::Function;
use super::lambda::{Iteration, LambdaCall};
use super::lexer::Token;
use super::parser::{Precedence, ScriptParser};
use crate::model::value::{Record, Value};

const NO_BRACES: &str = "a script names an entry without braces; remove them, or write a map like `{x: 1}`";

impl ScriptParser<'_> {
    /// Calls `item` for each item up to `close`. A comma may follow the last one.
    pub(super) fn separated<T>(
        &mut self,
        close: u8,
        purpose: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while self.lexer.token != Token::Punctuation(close) {
            items.push(item(self)?);
            if !self.lexer.accept(&Token::Punctuation(b','))? {
                break;
            }
        }
        self.lexer.expect(close, purpose).map(|()| items)
    }

    /// What follows `[`.
    #[inline(never)]
    pub(super) fn list(&mut self) -> Result<Expr> {
        let items =
            self.separated(b']', "to close the list", |parser| parser.expression(Precedence::Statement))?;
        Ok(Expr::List(items.into()))
    }

    /// What follows the `{` at `start`.
    #[inline(never)]
    pub(super) fn map(&mut self, start: usize) -> Result<Expr> {
        let mut names = Vec::new();
        let values = self.separated(b'}', "to close the map", |parser| {
            names.push(parser.map_key(start, &names)?);
            parser.expression(Precedence::Statement)
        })?;
        let blank = Record::map(names.into_iter().map(|name| (name, Value::Bool(false))));
        Ok(Expr::Map(blank.record_type().clone(), values.into()))
    }

    /// A key that is not one of `earlier`, and its `:`.
    #[inline(never)]
    fn map_key(&mut self, map_start: usize, earlier: &[String]) -> Result<String> {
        let (start, written) = (self.lexer.start, self.lexer.token_text());
        let token = self.lexer.advance()?;
        if earlier.is_empty()
            && matches!(token, Token::Name(_))
            && self.lexer.token == Token::Punctuation(b'}')
        {
            return Err(self.lexer.error_at(map_start, NO_BRACES));
        }
        let name = match token {
            Token::Text(name) => name,
            Token::Name(name) if !name.contains(['@', '.', '[']) => name,
            Token::Scalar(_) => written,
            _ => return Err(self.lexer.error_at(start, "a map's key is a name, a number or a string")),
        };
        if earlier.iter().any(|other| other == name) {
            return Err(self.lexer.error_at(start, format!("this map has the key `{name}` twice")));
        }
        self.lexer.expect(b':', "and a value after the key").map(|()| name.into())
    }

    /// What follows the `(` of a function that takes a list and a lambda.
    #[inline(never)]
    pub(super) fn lambda_call(&mut self, function: &'static Function, iteration: Iteration) -> Result<Expr> {
        let list = self.expression(Precedence::Statement)?;
        self.lambda_head(function.name)?;
        let operands = self.operands;
        let body = self.without_assignments("a lambda")?;
        let steps = self.operands - operands;
        self.parameters.pop();
        let has_fallback = *function.arguments.end() > 2 && self.lexer.accept(&Token::Punctuation(b','))?;
        let fallback = has_fallback.then(|| self.expression(Precedence::Statement)).transpose()?;
        self.lexer.expect(b')', "to close the call")?;
        Ok(Expr::Lambda(Box::new(LambdaCall { name: function.name, iteration, list, body, fallback, steps })))
    }

    /// Takes `, name =>`, and declares the parameter.
    #[inline(never)]
    fn lambda_head(&mut self, function: &str) -> Result<()> {
        let start = self.lexer.start;
        if self.lexer.accept(&Token::Punctuation(b','))?
            && let Token::Name(name) = self.lexer.advance()?
            && !name.contains(['@', '.', '['])
            && self.lexer.accept(&Token::Arrow)?
        {
            self.parameters.push(name);
            return Ok(());
        }
        let problem =
            format!("`{function}` takes a list and a lambda, as in `{function}(list, x => x.size)`");
        Err(self.lexer.error_at(start, problem))
    }

    fn without_assignments(&mut self, place: &'static str) -> Result<Expr> {
        let outer = self.read_only.replace(place);
        let parsed = self.expression(Precedence::Statement);
        self.read_only = outer;
        parsed
    }

    /// An f-string, from the byte at `offset` to `quote`. With no quote, it ends with the code.
    #[inline(never)]
    pub(super) fn format(&mut self, mut offset: usize, quote: Option<char>) -> Result<Expr> {
        let mut pieces = Vec::new();
        loop {
            let (text, has_value) = self.format_text(&mut offset, quote)?;
            if !text.is_empty() {
                pieces.push(FormatPiece { value: Expr::Constant(text.into()), spec: None, fallback: None });
            }
            self.lexer.seek(offset)?;
            if !has_value {
                return Ok(Expr::Format(pieces.into()));
            }
            let value = self.without_assignments("an f-string")?;
            // In a port, this is JSON or other plain text.
            if quote.is_none() && matches!(value, Expr::Constant(_)) {
                return Err(self.lexer.error_at(offset - 1, "write `{{` for a brace in the text"));
            }
            pieces.push(self.placeholder(value, &mut offset, quote.is_none())?);
        }
    }

    /// Completes the placeholder whose value starts at `offset`, and moves that past it.
    #[inline(never)]
    fn placeholder(&self, value: Expr, offset: &mut usize, is_in_port: bool) -> Result<FormatPiece> {
        let (brace, spec) = (*offset - 1, self.format_spec(offset)?);
        Ok(FormatPiece { value, spec, fallback: is_in_port.then(|| self.lexer.code[brace..*offset].into()) })
    }

    /// Moves `offset` past plain text, and the `{` or the quote after it. Returns the text, and whether a value follows.
    #[inline(never)]
    fn format_text(&self, offset: &mut usize, quote: Option<char>) -> Result<(String, bool)> {
        let mut text = String::new();
        loop {
            let mut rest = self.lexer.code[*offset..].chars();
            let (at, next) = (*offset, rest.next());
            *offset += next.map_or(0, char::len_utf8);
            match next {
                _ if next == quote => return Ok((text, false)),
                Some(brace @ ('{' | '}')) if rest.next() == next => {
                    *offset += 1;
                    text.push(brace);
                }
                Some('{') => return Ok((text, true)),
                Some('}') => return Err(self.lexer.error_at(at, "write `}}` for a brace in the text")),
                Some(other) => text.push(other),
                None => {
                    return Err(self
                        .lexer
                        .error_at(at, "close the f-string with the quote that it starts with"));
                }
            }
        }
    }

    /// The format after a value, if it has one. Moves `offset` past the `}`.
    #[inline(never)]
    fn format_spec(&self, offset: &mut usize) -> Result<Option<FormatSpec>> {
        let start = self.lexer.start;
        let inside = self.lexer.code[start..].split_once('}').map(|(inside, _)| inside);
        let Some(inside) = inside.filter(|inside| inside.is_empty() || inside.starts_with(':')) else {
            return Err(self.lexer.error("add `}` after the value, or write `{{` for a brace in the text"));
        };
        *offset = start + inside.len() + 1;
        let spec = inside.strip_prefix(':').map(FormatSpec::parse).transpose();
        spec.map_err(|error| self.lexer.error(error))
    }
}
