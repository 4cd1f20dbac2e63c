//! Follows types through calls of functions, and through lambdas.

use super::expr::Expr;
use super::functions::Function;
use super::infer::Inference;
use super::lambda::{Iteration, LambdaCall};
use super::operators::Comparison;
use super::parameter::LambdaParameter;
use super::signature::Takes;
use crate::model::value::{StaticType, TypeFinding};

impl Inference<'_> {
    pub fn call(&mut self, function: &Function, arguments: &[Expr]) -> StaticType {
        let signature = function.signature();
        let mut types = Vec::with_capacity(arguments.len());
        for (index, argument) in arguments.iter().enumerate() {
            let takes = signature.takes.get(index).or(signature.takes.last()).unwrap_or(&Takes::Anything);
            let operand = (Some(argument), self.type_of(argument));
            if let Err(finding) = takes.check(Self::as_checked(&operand)) {
                self.report_argument(function.name, argument, finding);
            }
            if *takes == Takes::Searched && matches!(operand.1, StaticType::Map(_) | StaticType::Message(_)) {
                self.note_searched(argument);
            }
            types.push(operand.1);
        }
        if let ([Takes::Searched, _], [list @ StaticType::List(_), wanted]) = (signature.takes, &types[..]) {
            let item = list.items().unwrap_or(StaticType::Unknown);
            self.compare(Comparison::Equal, &(None, item), &(arguments.get(1), wanted.clone()));
        }
        (signature.gives)(&types)
    }

    pub fn lambda(&mut self, call: &LambdaCall) -> StaticType {
        let item = self.type_of(&call.list).items().unwrap_or_else(|finding| {
            self.report_argument(call.name, &call.list, finding);
            StaticType::Unknown
        });
        self.items.push(item.clone());
        let result = match call.iteration {
            Iteration::Filter | Iteration::Find | Iteration::Any | Iteration::All => self.test(&call.body),
            Iteration::Map | Iteration::SortBy | Iteration::MinBy | Iteration::MaxBy => {
                self.type_of(&call.body)
            }
        };
        self.items.pop();
        if matches!(call.iteration, Iteration::SortBy | Iteration::MinBy | Iteration::MaxBy)
            && matches!(result, StaticType::Map(_) | StaticType::Message(_))
        {
            let message = format!("a key must be a number, a string or a list of those, not {result}");
            self.report_argument(call.name, &call.body, TypeFinding::error(message));
        }
        let fallback = call.fallback.as_ref().map(|value| self.type_of(value)).unwrap_or_default();
        match call.iteration {
            Iteration::Filter | Iteration::SortBy => StaticType::list(item),
            Iteration::Map => StaticType::list(result),
            Iteration::Any | Iteration::All => StaticType::Bool,
            Iteration::Find | Iteration::MinBy | Iteration::MaxBy => item.or(&fallback),
        }
    }

    /// The type of a parameter's part. Where the script `is_tested` for it, it may be missing.
    pub fn parameter(&mut self, parameter: &LambdaParameter, is_tested: bool) -> StaticType {
        let item = self.items.iter().rev().nth(parameter.level).unwrap_or(&StaticType::Unknown);
        let finding = match item.at(&parameter.steps) {
            Ok(part) => return part,
            Err(finding) if is_tested => {
                self.missing_parts.insert(parameter.text.clone());
                item.has_misspelt_field(&parameter.steps).then(|| TypeFinding::warning(finding.message))
            }
            Err(finding) => (!self.may_be_missing(parameter)).then_some(finding),
        };
        if let Some(finding) = finding {
            self.report(None, finding.about(&parameter.text));
        }
        StaticType::Unknown
    }

    pub fn may_be_missing(&self, parameter: &LambdaParameter) -> bool {
        let text = &parameter.text;
        let mut ends = text.match_indices(['.', '[']).map(|(at, _)| at).chain([text.len()]);
        ends.any(|end| self.missing_parts.contains(&text[..end]))
    }

    fn report_argument(&mut self, function: &str, argument: &Expr, finding: TypeFinding) {
        let TypeFinding { severity, message } = self.about(Some(argument), finding);
        self.report(None, TypeFinding { severity, message: format!("cannot call `{function}`: {message}") });
    }
}
