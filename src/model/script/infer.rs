//! Follows types through a script without running it, and finds what cannot work.

use foldhash::HashSet;

use super::Script;
use super::assignment::Assignment;
use super::expr::{EntryPath, Expr};
use super::lexer::Assign;
use super::operators::{ADDED_LISTS, Arithmetic, Comparison, EnumConstants};
use crate::model::diagnostic::misspelling_of;
use crate::model::entries::Slot;
use crate::model::value::{StaticType, Step, Type, TypeFinding, Value};

/// The entries, as the checker knows them.
pub(crate) trait EntryTypes {
    /// The type of an entry or field. A field that does not exist is not reported here.
    fn read(&self, slot: Slot) -> StaticType;

    /// The type that an assignment converts to, if `slot` is a field of a message.
    fn field_type(&self, slot: Slot) -> Option<Type>;

    fn name(&self, slot: Slot) -> &str;

    /// Notes that the script stores a `ty` in `slot`. `None` means that it changes a part of it.
    fn write(&mut self, slot: Slot, ty: Option<StaticType>);

    /// Notes that the script tests which parts `slot` has, so that it expects some to be missing.
    fn note_searched(&mut self, slot: Slot);

    /// Whether any script does so, of `slot` or of what it is a part of.
    fn is_searched(&self, slot: Slot) -> bool;

    /// Notes that the script compares `slot` with a string, which may be a placeholder such as `none`.
    fn note_compared(&mut self, slot: Slot);

    /// Whether any script does so.
    fn is_compared(&self, slot: Slot) -> bool;

    fn report(&mut self, finding: TypeFinding);
}

impl Script {
    /// Tells `entries` what the script writes, and what is wrong with it.
    pub(crate) fn infer(&self, entries: &mut dyn EntryTypes, is_tested: bool) {
        let mut inference =
            Inference { entries, enums: &self.enums, items: Vec::new(), missing_parts: HashSet::default() };
        if is_tested {
            inference.test(&self.body)
        } else {
            inference.type_of(&self.body)
        };
    }

    /// Moves the code out, and leaves a script that does nothing. For a check, which runs none.
    pub(crate) fn take(&mut self) -> Self {
        let body = std::mem::replace(&mut self.body, Expr::Constant(false.into()));
        Self { body, enums: EnumConstants(self.enums.0.clone()) }
    }
}

pub(super) struct Inference<'a> {
    entries: &'a mut dyn EntryTypes,
    enums: &'a EnumConstants,
    /// The parameters of the lambdas around the expression, the innermost last.
    pub items: Vec<StaticType>,
    /// The parts of parameters that the script has tested for, or searched in, and so expects to lack something.
    pub missing_parts: HashSet<Box<str>>,
}

/// An expression, if it is written in the script, and its type.
type Operand<'a> = (Option<&'a Expr>, StaticType);

impl Inference<'_> {
    pub fn type_of(&mut self, expr: &Expr) -> StaticType {
        match expr {
            Expr::Constant(value) => StaticType::of_value(value),
            Expr::Entry(slot) => self.entries.read(*slot),
            Expr::Part(EntryPath { slot, indices }) => {
                self.indexed(&Expr::Entry(*slot), self.entries.read(*slot), indices)
            }
            Expr::Index(whole, indices) => {
                let ty = self.type_of(whole);
                self.indexed(whole, ty, indices)
            }
            Expr::Parameter(parameter) => self.parameter(parameter, false),
            Expr::ParameterHas(parameter, indices) => {
                self.parameter(parameter, true);
                self.missing_parts.extend(indices.first().map(|_| parameter.text.clone()));
                indices.iter().for_each(|index| drop(self.type_of(index)));
                StaticType::Bool
            }
            Expr::List(items) => {
                StaticType::list(StaticType::union(items.iter().map(|item| self.type_of(item))))
            }
            Expr::Map(names, values) => {
                let types: Vec<_> = values.iter().map(|value| self.type_of(value)).collect();
                StaticType::map(names.fields.iter().map(|field| field.name.as_str()).zip(types))
            }
            Expr::Format(pieces) => {
                for piece in pieces {
                    let operand = self.operand(&piece.value);
                    if piece.spec.as_ref().and_then(|spec| spec.kind).is_some_and(|kind| kind != 's') {
                        self.expect_formatted_number(&operand);
                    }
                }
                StaticType::TEXT
            }
            Expr::Lambda(call) => self.lambda(call),
            Expr::IsSet(place) => {
                if !place.indices.is_empty() {
                    self.entries.note_searched(place.slot);
                }
                place.indices.iter().for_each(|index| drop(self.type_of(index)));
                StaticType::Bool
            }
            Expr::Unary(_, operand) => {
                let operand = self.operand(operand);
                self.expect(&operand, &Type::DOUBLE);
                StaticType::Number
            }
            Expr::Not(operand) => self.test(operand),
            Expr::Until(_, operands) => {
                operands.iter().for_each(|operand| drop(self.test(operand)));
                StaticType::Bool
            }
            Expr::Fold(first, rest) => {
                let first = self.operand(first);
                let apply = |left, (operator, right): &(Arithmetic, Expr)| {
                    let right = self.operand(right);
                    (None, self.arithmetic(*operator, &left, &right))
                };
                rest.iter().fold(first, apply).1
            }
            Expr::Compare(first, rest) => {
                let mut left = self.operand(first);
                for (operator, right) in rest {
                    let right = self.operand(right);
                    self.compare(*operator, &left, &right);
                    left = right;
                }
                StaticType::Bool
            }
            Expr::Choice(parts) => {
                self.test(&parts[0]);
                self.type_of(&parts[1]).or(&self.type_of(&parts[2]))
            }
            Expr::Call(function, arguments) => self.call(function, arguments),
            Expr::Assign(assignment) => self.assign(assignment),
            Expr::Statements(first, last) => {
                first.iter().for_each(|statement| drop(self.type_of(statement)));
                self.type_of(last)
            }
        }
    }

    /// Checks an expression that is used as a condition. The result is a boolean.
    pub fn test(&mut self, expr: &Expr) -> StaticType {
        let ty = self.type_of(expr);
        let is_misspelt = |word: &str| {
            Value::parse_scalar(word).is_none() && misspelling_of(word, ["true", "false"]).is_some()
        };
        if ty.is_compound() {
            let hint = Some(ty.field_hint(&Type::Bool)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| "; test its `len`".into());
            self.report(Some(expr), TypeFinding::error(format!("{ty} is neither true nor false{hint}")));
        } else if let Some(word) = ty.words().find(|word| is_misspelt(word)) {
            let message = format!("the string '{word}' counts as true; write `true` or `false`");
            self.report(Some(expr), TypeFinding::warning(message));
        }
        StaticType::Bool
    }

    fn operand<'e>(&mut self, expr: &'e Expr) -> Operand<'e> {
        (Some(expr), self.type_of(expr))
    }

    /// An entry that holds a word may be compared with it before it is used as a number, so only a
    /// word that is written here counts.
    pub fn as_checked<'t>((expr, ty): &'t Operand) -> &'t StaticType {
        let is_written = matches!(expr, Some(Expr::Constant(_)));
        if matches!(ty, StaticType::Text(_)) && !is_written { &StaticType::Text(None) } else { ty }
    }

    fn expect(&mut self, operand: &Operand, wanted: &Type) {
        if let Err(finding) = Self::as_checked(operand).check_fits(wanted) {
            self.report(operand.0, finding);
        }
    }

    fn expect_formatted_number(&mut self, operand: &Operand) {
        if matches!(operand.0, Some(Expr::Entry(slot)) if self.entries.is_compared(*slot)) {
            self.expect(operand, &Type::DOUBLE);
        } else if let Err(finding) = operand.1.check_fits(&Type::DOUBLE) {
            self.report(operand.0, finding);
        }
    }

    fn arithmetic(&mut self, operator: Arithmetic, left: &Operand, right: &Operand) -> StaticType {
        let is_number = |(_, ty): &Operand| matches!(ty, StaticType::Bool | StaticType::Number);
        let (wanted, result) = match (operator, &left.1, &right.1) {
            (Arithmetic::Join, ..) | (Arithmetic::Add, StaticType::Text(_), StaticType::Text(_)) => {
                (Type::STRING, StaticType::TEXT)
            }
            (Arithmetic::Add, StaticType::List(_), StaticType::List(_)) => {
                self.report(None, TypeFinding::error(ADDED_LISTS));
                return StaticType::Unknown;
            }
            (Arithmetic::Add, StaticType::Never, _) | (Arithmetic::Add, _, StaticType::Never) => {
                (Type::STRING, StaticType::Never)
            }
            (Arithmetic::Add, ..) if !is_number(left) && !is_number(right) => {
                (Type::STRING, StaticType::Scalar)
            }
            _ => (Type::DOUBLE, StaticType::Number),
        };
        for operand in [left, right] {
            match operand {
                (Some(Expr::Constant(word)), ty)
                    if operator == Arithmetic::Add && ty.check_fits(&wanted).is_err() && ty.is_scalar() =>
                {
                    let message =
                        format!("`+` cannot add a number and {}; join them with `..`", word.describe());
                    self.report(None, TypeFinding::error(message));
                }
                (expr, ty) if ty.is_compound() && operator != Arithmetic::Join => {
                    self.expect(&(*expr, ty.clone()), &Type::DOUBLE)
                }
                _ => self.expect(operand, &wanted),
            }
        }
        result
    }

    pub fn compare(&mut self, operator: Comparison, left: &Operand, right: &Operand) {
        let is_equality = matches!(operator, Comparison::Equal | Comparison::NotEqual);
        for ((expr, ty), (other_expr, other)) in [(left, right), (right, left)] {
            if ty.is_compound() && (other.is_scalar() || !is_equality) {
                let hint = ty.field_hint(match other {
                    StaticType::Text(_) => &Type::STRING,
                    StaticType::Bool => &Type::Bool,
                    _ => &Type::DOUBLE,
                });
                return self
                    .report(*expr, TypeFinding::error(format!("cannot compare {ty} with {other}{hint}")));
            }
            if let (Some(Expr::Entry(slot)), StaticType::Text(_)) = (expr, other) {
                self.entries.note_compared(*slot);
            }
            // A tree that compares it with a string too knows that it may be a placeholder.
            if let (Some(Expr::Entry(slot)), StaticType::Number, false) = (expr, other, is_equality)
                && ty.is_word(|word| !self.enums.is_scalar(&word.into()))
                && let Some(word) = ty.words().next().filter(|_| !self.entries.is_compared(*slot))
            {
                self.report(
                    *expr,
                    TypeFinding::warning(format!("cannot compare the string '{word}' with a number")),
                );
            }
            let Some(Expr::Constant(Value::Text(word))) = other_expr else { continue };
            if matches!(ty, StaticType::Bool | StaticType::Number)
                && !self.enums.is_scalar(&Value::Text(word.clone()))
            {
                self.report(*expr, TypeFinding::warning(format!("{ty} never matches the string '{word}'")));
            } else if ty.is_word(|known| known != &**word)
                && let Some(meant) = misspelling_of(word, ty.words()).filter(|_| is_equality)
            {
                self.report(
                    *expr,
                    TypeFinding::warning(format!("it is never '{word}'; did you mean '{meant}'?")),
                );
            }
        }
    }

    /// The part of `whole`, which is a `ty`, that `indices` lead to.
    fn indexed(&mut self, whole: &Expr, ty: StaticType, indices: &[Expr]) -> StaticType {
        indices.iter().fold(ty, |ty, index| {
            let operand = self.operand(index);
            self.expect(&operand, &Type::STRING);
            let part = match index {
                Expr::Constant(Value::Text(name)) if Value::parse_scalar(name).is_none() => {
                    ty.step(&Step::Field((**name).into()))
                }
                _ => ty.any_part(),
            };
            part.unwrap_or_else(|finding| {
                if !self.is_searched(whole) {
                    self.report(Some(whole), finding);
                }
                StaticType::Unknown
            })
        })
    }

    /// Notes that the script tests which parts `whole` has.
    pub fn note_searched(&mut self, whole: &Expr) {
        match whole {
            Expr::Entry(slot) | Expr::Part(EntryPath { slot, .. }) => self.entries.note_searched(*slot),
            Expr::Parameter(parameter) => drop(self.missing_parts.insert(parameter.text.clone())),
            _ => {}
        }
    }

    fn is_searched(&self, whole: &Expr) -> bool {
        match whole {
            Expr::Entry(slot) => self.entries.is_searched(*slot),
            Expr::Parameter(parameter) => self.may_be_missing(parameter),
            _ => false,
        }
    }

    /// Checks what is added to a list in a message. The type of the longer list does not show it.
    fn check_extension(&mut self, assignment: &Assignment) -> Option<()> {
        let (function, more) = assignment.extension().filter(|_| assignment.place.indices.is_empty())?;
        let Type::List(wanted, _) = self.entries.field_type(assignment.place.slot)? else { return None };
        let added = self.type_of(more);
        let item = if function == "append" { added } else { added.items().ok()? };
        let finding = item.check_fits(&wanted).err()?;
        let name = self.entries.name(assignment.place.slot);
        let message = format!("cannot add to `{name}`: {}", finding.message);
        // The second list of `concat` may be empty.
        let finding = if function == "append" {
            TypeFinding { message, ..finding }
        } else {
            TypeFinding::warning(message)
        };
        self.report(None, finding);
        Some(())
    }

    fn assign(&mut self, assignment: &Assignment) -> StaticType {
        let Assignment { place, how, value, .. } = assignment;
        self.check_extension(assignment);
        let mut value = self.operand(value);
        if let Assign::Combine(operator) = how {
            let old =
                if place.indices.is_empty() { self.entries.read(place.slot) } else { StaticType::Unknown };
            value = (None, self.arithmetic(*operator, &(None, old), &value));
        }
        if !place.indices.is_empty() {
            // Of a map, any field may be assigned.
            let whole = self.entries.read(place.slot).edited();
            self.indexed(&Expr::Entry(place.slot), whole, &place.indices);
        } else if let Some(Err(finding)) =
            self.entries.field_type(place.slot).map(|ty| value.1.check_fits(&ty))
        {
            self.report(Some(&Expr::Entry(place.slot)), finding);
        }
        self.entries.write(place.slot, place.indices.is_empty().then(|| value.1.clone()));
        // An entry that holds a number converts what it is given.
        if value.1.is_scalar() { StaticType::Scalar } else { value.1 }
    }

    /// Adds the name of `expr` to a finding, if it is an entry or a lambda's parameter.
    pub fn about(&self, expr: Option<&Expr>, finding: TypeFinding) -> TypeFinding {
        match expr {
            Some(Expr::Entry(slot)) => finding.about(self.entries.name(*slot)),
            Some(Expr::Parameter(parameter)) => finding.about(&parameter.text),
            _ => finding,
        }
    }

    pub fn report(&mut self, expr: Option<&Expr>, finding: TypeFinding) {
        self.entries.report(self.about(expr, finding));
    }
}
