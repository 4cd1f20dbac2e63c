//! Parses tokens into expressions, by precedence climbing.
//!
//! A run of operators becomes one flat list, so only [`MAX_DEPTH`] bounds the depth of the result.

use anyhow::{Result, ensure};

use super::Script;
use super::expr::{Assignment, EntryPath, Expr};
use super::functions::Function;
use super::lexer::{Assign, Lexer, Token};
use super::operators::{Arithmetic, EnumConstants, Unary};
use crate::model::entries::{Access, ResolveNames};
use crate::model::value::{MAX_STEPS, Path, Value};

/// The maximum size of a script, in bytes.
pub(super) const MAX_LENGTH: usize = 64 * 1024;
/// The maximum number of operands that may be open at once, through brackets, prefixes and rising precedence.
pub(super) const MAX_DEPTH: usize = 128;

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Statement,
    Choice,
    Or,
    And,
    Comparison,
    BitOr,
    BitAnd,
    Sum,
    Product,
    Prefix,
}

impl Precedence {
    fn of(token: &Token) -> Option<Self> {
        Some(match token {
            Token::Punctuation(b'?') => Self::Choice,
            Token::Or => Self::Or,
            Token::And => Self::And,
            Token::Comparison(_) => Self::Comparison,
            Token::Arithmetic(Arithmetic::BitOr | Arithmetic::BitXor) => Self::BitOr,
            Token::Arithmetic(Arithmetic::BitAnd) => Self::BitAnd,
            Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Join) => Self::Sum,
            Token::Arithmetic(_) => Self::Product,
            _ => return None,
        })
    }
}

struct ScriptParser<'a> {
    lexer: Lexer<'a>,
    names: &'a mut dyn ResolveNames,
    depth: usize,
}

pub(super) fn parse(code: &str, names: &mut impl ResolveNames) -> Result<Script> {
    ensure!(code.len() <= MAX_LENGTH, "a script may have at most {MAX_LENGTH} bytes; split this one up");
    let mut parser = ScriptParser { lexer: Lexer::new(code)?, names, depth: 0 };
    let body = parser.statements()?;
    Ok(Script { body, enums: EnumConstants(parser.names.constants().clone()) })
}

impl<'a> ScriptParser<'a> {
    fn statements(&mut self) -> Result<Expr> {
        let mut statements = Vec::new();
        loop {
            while self.lexer.accept(&Token::Punctuation(b';'))? {}
            if self.lexer.token == Token::End {
                break;
            }
            statements.push(self.expression(Precedence::Statement)?);
            // The `;` is optional, so these words would otherwise be statements that read an entry.
            if matches!(self.lexer.token, Token::Name("and" | "or" | "AND" | "OR")) {
                return Err(self.lexer.error("write `&&` for \"and\", and `||` for \"or\""));
            }
        }
        let Some(last) = statements.pop() else {
            anyhow::bail!("the script is empty; write a statement such as `count := 0`");
        };
        Ok(if statements.is_empty() { last } else { Expr::Statements(statements.into(), last.into()) })
    }

    /// An operand, and the operators after it that bind more tightly than `outer`.
    fn expression(&mut self, outer: Precedence) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            let problem = format!("a script may nest at most {MAX_DEPTH} deep; move a part into an entry");
            return Err(self.lexer.error(problem));
        }
        self.depth += 1;
        let mut left = self.operand(outer)?;
        while let Some(level) = Precedence::of(&self.lexer.token).filter(|level| *level > outer) {
            left = self.operators(left, level)?;
        }
        if matches!(self.lexer.token, Token::Assign(_)) {
            let problem =
                "only an entry can be assigned to; compare with `==`, or put the assignment in parentheses";
            return Err(self.lexer.error(problem));
        }
        self.depth -= 1;
        Ok(left)
    }

    /// Every operator of one level that follows `first`.
    fn operators(&mut self, first: Expr, level: Precedence) -> Result<Expr> {
        Ok(match level {
            Precedence::Choice => {
                self.lexer.advance()?;
                let then = self.expression(Precedence::Statement)?;
                self.lexer.expect(b':', "and the value for when the condition is false")?;
                Expr::Choice(Box::new([first, then, self.expression(Precedence::Statement)?]))
            }
            Precedence::Or | Precedence::And => {
                let rest = self.chain(level, |_| Some(()))?.into_iter().map(|((), operand)| operand);
                Expr::Until(level == Precedence::Or, std::iter::once(first).chain(rest).collect())
            }
            Precedence::Comparison => {
                let pick =
                    |token| if let Token::Comparison(operator) = token { Some(operator) } else { None };
                Expr::Compare(first.into(), self.chain(level, pick)?)
            }
            _ => {
                let pick =
                    |token| if let Token::Arithmetic(operator) = token { Some(operator) } else { None };
                Expr::Fold(first.into(), self.chain(level, pick)?)
            }
        })
    }

    fn chain<T>(&mut self, level: Precedence, pick: fn(Token<'a>) -> Option<T>) -> Result<Box<[(T, Expr)]>> {
        let mut operands = Vec::with_capacity(1);
        while Precedence::of(&self.lexer.token) == Some(level)
            && let Some(operator) = pick(self.lexer.advance()?)
        {
            operands.push((operator, self.expression(level)?));
        }
        Ok(operands.into())
    }

    fn operand(&mut self, outer: Precedence) -> Result<Expr> {
        let start = self.lexer.start;
        let prefix = match self.lexer.advance()? {
            Token::Scalar(value) => return Ok(Expr::Constant(value)),
            Token::Text(text) => return Ok(Expr::Constant(text.into())),
            Token::Name(name) if self.lexer.accept(&Token::Punctuation(b'('))? => {
                return self.call(name, start);
            }
            Token::Name(name) => return self.named(name, start, outer),
            Token::Punctuation(b'(') => {
                let inner = self.expression(Precedence::Statement)?;
                self.lexer.expect(b')', "to close the parenthesis")?;
                return Ok(inner);
            }
            Token::Arithmetic(Arithmetic::Subtract) => Unary::Negate,
            Token::Punctuation(b'~') => Unary::Complement,
            Token::Punctuation(b'!') => return Ok(Expr::Not(self.expression(Precedence::Prefix)?.into())),
            _ => {
                return Err(self
                    .lexer
                    .error_at(start, "a number, a string or an entry's name is missing here"));
            }
        };
        Ok(Expr::Unary(prefix, self.expression(Precedence::Prefix)?.into()))
    }

    fn constant(&self, name: &str) -> Option<Value> {
        self.names.constants()(name)
    }

    /// A constant, an entry, or an assignment to an entry.
    fn named(&mut self, name: &str, start: usize, outer: Precedence) -> Result<Expr> {
        let indices = self.indices()?;
        if let Token::Assign(how) = self.lexer.token
            && outer == Precedence::Statement
        {
            if indices.is_empty() && self.constant(name).is_some() {
                let problem = format!("`{name}` is a constant; give the entry another name");
                return Err(self.lexer.error_at(start, problem));
            }
            self.lexer.advance()?;
            let value = self.expression(Precedence::Statement)?;
            let creates = how == Assign::Create && indices.is_empty();
            let access = if creates { Access::Write } else { Access::Update };
            if !indices.is_empty() || matches!(how, Assign::Combine(_)) {
                // The entry keeps something of its old value.
                self.place(name, start, Box::default(), Access::Read)?;
            }
            let place = self.place(name, start, indices, access)?;
            return Ok(Expr::Assign(Box::new(Assignment { place, how, value })));
        }
        if indices.is_empty()
            && let Some(value) = self.constant(name)
        {
            // BehaviorTree.CPP reads an enum as a double.
            return Ok(Expr::Constant(value.as_integer().map_or(value, super::operators::double_if_exact)));
        }
        let place = self.place(name, start, indices, Access::Read)?;
        Ok(if place.indices.is_empty() { Expr::Entry(place.slot) } else { Expr::Part(place) })
    }

    /// The steps of a path from its first computed index on.
    fn indices(&mut self) -> Result<Box<[Expr]>> {
        let mut indices = Vec::new();
        loop {
            if let Token::Field(name) = self.lexer.token {
                self.lexer.advance()?;
                indices.push(Expr::Constant(name.into()));
            } else if self.lexer.accept(&Token::Punctuation(b'['))? {
                indices.push(self.expression(Precedence::Statement)?);
                self.lexer.expect(b']', "to close the index")?;
            } else {
                return Ok(indices.into());
            }
        }
    }

    fn place(&mut self, name: &str, start: usize, indices: Box<[Expr]>, access: Access) -> Result<EntryPath> {
        let path = Path::parse(name).map_err(|error| self.lexer.error_at(start, error))?;
        if path.steps.len() + indices.len() > MAX_STEPS {
            let problem = format!("a path may have at most {MAX_STEPS} fields and indices");
            return Err(self.lexer.error_at(start, problem));
        }
        Ok(EntryPath { slot: self.names.script_slot(&path, access), indices })
    }

    /// What follows `name(`.
    fn call(&mut self, name: &str, start: usize) -> Result<Expr> {
        if name == "isset" {
            let start = self.lexer.start;
            let Token::Name(name) = self.lexer.advance()? else {
                return Err(self.lexer.error_at(start, "`isset` takes an entry's name, with no quotes"));
            };
            let indices = self.indices()?;
            self.lexer.expect(b')', "after the entry's name")?;
            return self.place(name, start, indices, Access::Probe).map(Expr::IsSet);
        }
        let mut arguments = Vec::new();
        if !self.lexer.accept(&Token::Punctuation(b')'))? {
            arguments.push(self.expression(Precedence::Statement)?);
            while self.lexer.accept(&Token::Punctuation(b','))? {
                arguments.push(self.expression(Precedence::Statement)?);
            }
            self.lexer.expect(b')', "to close the call")?;
        }
        let function = Function::find(name, arguments.len());
        Ok(Expr::Call(function.map_err(|error| self.lexer.error_at(start, error))?, arguments.into()))
    }
}
