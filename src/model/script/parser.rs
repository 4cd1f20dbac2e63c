//! Parses tokens into expressions, by precedence climbing.
//!
//! A run of operators becomes one flat list, so only [`MAX_DEPTH`] bounds the depth of the result.

use anyhow::{Result, ensure};

use super::Script;
use super::assignment::Assignment;
use super::expr::{EntryPath, Expr};
use super::functions::{Function, FunctionBody};
use super::lexer::{Assign, Lexer, Token};
use super::operators::{Arithmetic, EnumConstants, Unary};
use super::parameter::LambdaParameter;
use crate::model::entries::{Access, ResolveNames};
use crate::model::value::{MAX_STEPS, Path, Value};

/// The maximum size of a script, in bytes.
pub(super) const MAX_LENGTH: usize = 64 * 1024;
/// The maximum number of operands that may be open at once, through brackets, prefixes and rising precedence.
pub(super) const MAX_DEPTH: usize = 128;

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Precedence {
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

pub(super) struct ScriptParser<'a> {
    pub lexer: Lexer<'a>,
    names: &'a mut dyn ResolveNames,
    depth: usize,
    /// The parameters of the lambdas that are open, the innermost last.
    pub parameters: Vec<&'a str>,
    /// What is being parsed, if it may not assign.
    pub read_only: Option<&'static str>,
    /// How many operands have been parsed.
    pub operands: usize,
}

pub(super) fn parse(code: &str, names: &mut impl ResolveNames) -> Result<Script> {
    ScriptParser::compile(code, names, ScriptParser::statements)
}

/// Parses text as the inside of an f-string.
pub(super) fn parse_format(text: &str, names: &mut impl ResolveNames) -> Result<Script> {
    ScriptParser::compile(text, names, |parser| parser.format(0, None))
}

impl<'a> ScriptParser<'a> {
    fn compile(
        code: &'a str,
        names: &'a mut dyn ResolveNames,
        body: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Script> {
        ensure!(code.len() <= MAX_LENGTH, "a script may have at most {MAX_LENGTH} bytes; split this one up");
        let lexer = Lexer::new(code);
        let mut parser =
            Self { lexer, names, depth: 0, parameters: Vec::new(), read_only: None, operands: 0 };
        Ok(Script { body: body(&mut parser)?, enums: EnumConstants(parser.names.constants().clone()) })
    }

    fn statements(&mut self) -> Result<Expr> {
        let mut statements = Vec::new();
        self.lexer.seek(0)?;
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
    pub(super) fn expression(&mut self, outer: Precedence) -> Result<Expr> {
        if self.depth == MAX_DEPTH {
            let problem = format!("a script may nest at most {MAX_DEPTH} deep; move a part into an entry");
            return Err(self.lexer.error(problem));
        }
        self.depth += 1;
        self.operands += 1;
        let mut left = self.operand(outer)?;
        while let Some(level) = Precedence::of(&self.lexer.token).filter(|level| *level > outer) {
            left = self.operators(left, level)?;
        }
        let problem = match self.lexer.token {
            Token::Assign(_) => {
                "only an entry can be assigned to; compare with `==`, or put the assignment in parentheses"
            }
            Token::Arrow => {
                "a lambda can only follow the list in a call such as `filter`; to compare, write `>=`"
            }
            Token::Name(_) if self.lexer.is_at_in_operator() => {
                "there is no operator `in`; for `a in b`, write `contains(b, a)`"
            }
            _ => "",
        };
        if !problem.is_empty() {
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
        if let Token::FormatStart(quote) = self.lexer.token {
            return self.format(start + 2, Some(quote));
        }
        let whole = match self.lexer.advance()? {
            Token::Scalar(value) => return Ok(Expr::Constant(value)),
            Token::Text(text) => return Ok(Expr::Constant(text.into())),
            Token::Name(name) if self.lexer.accept(&Token::Punctuation(b'('))? => self.call(name, start),
            Token::Name(name) => match self.parameter(name, start)? {
                Some(parameter) => Ok(Expr::Parameter(parameter)),
                None => return self.named(name, start, outer),
            },
            Token::Punctuation(b'(') => self.parenthesis(),
            Token::Punctuation(b'[') => self.list(),
            Token::Punctuation(b'{') => self.map(start),
            Token::Arithmetic(Arithmetic::Subtract) => {
                return self.prefix(|it| Expr::Unary(Unary::Negate, it));
            }
            Token::Punctuation(b'~') => return self.prefix(|it| Expr::Unary(Unary::Complement, it)),
            Token::Punctuation(b'!') => return self.prefix(Expr::Not),
            _ => Err(self.lexer.error_at(start, "a number, a string or an entry's name is missing here")),
        };
        self.indexed(whole?)
    }

    fn prefix(&mut self, operator: fn(Box<Expr>) -> Expr) -> Result<Expr> {
        Ok(operator(self.expression(Precedence::Prefix)?.into()))
    }

    fn parenthesis(&mut self) -> Result<Expr> {
        let inner = self.expression(Precedence::Statement)?;
        self.lexer.expect(b')', "to close the parenthesis").map(|()| inner)
    }

    /// `whole`, with the fields and indices that follow it.
    fn indexed(&mut self, whole: Expr) -> Result<Expr> {
        let indices = self.indices()?;
        Ok(if indices.is_empty() { whole } else { Expr::Index(whole.into(), indices) })
    }

    /// What `name` means, if it starts with the parameter of a lambda that is open.
    fn parameter(&self, name: &str, start: usize) -> Result<Option<Box<LambdaParameter>>> {
        let key = name.split(['.', '[']).next();
        let Some(level) = self.parameters.iter().rev().position(|parameter| Some(*parameter) == key) else {
            return Ok(None);
        };
        let path = Path::parse(name).map_err(|error| self.lexer.error_at(start, error))?;
        Ok(Some(Box::new(LambdaParameter::new(name, level, path.steps))))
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
            if let Some(place) = self.read_only {
                return Err(self.lexer.error(format!("{place} cannot assign; compare with `==`")));
            }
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
            return Ok(Expr::Assign(Box::new(Assignment::new(place, how, value))));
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
            return self.is_set();
        }
        let function = Function::find(name).map_err(|error| self.lexer.error_at(start, error))?;
        if let FunctionBody::Lambda(iteration) = function.body {
            return self.lambda_call(function, iteration);
        }
        let arguments =
            self.separated(b')', "to close the call", |parser| parser.expression(Precedence::Statement))?;
        function.check_count(arguments.len()).map_err(|error| self.lexer.error_at(start, error))?;
        Ok(Expr::Call(function, arguments.into()))
    }

    /// What follows `isset(`.
    fn is_set(&mut self) -> Result<Expr> {
        let start = self.lexer.start;
        let Token::Name(name) = self.lexer.advance()? else {
            return Err(self.lexer.error_at(start, "`isset` takes an entry's name, with no quotes"));
        };
        let indices = self.indices()?;
        self.lexer.expect(b')', "after the entry's name")?;
        match self.parameter(name, start)? {
            Some(parameter) => Ok(Expr::ParameterHas(parameter, indices)),
            None => self.place(name, start, indices, Access::Probe).map(Expr::IsSet),
        }
    }
}
