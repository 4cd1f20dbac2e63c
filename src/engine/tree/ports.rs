//! Declaring a node's ports. The same calls bind them at load and create the editor's model.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;

use super::build::{BuildState, ElementSite};
use super::fixed::FixedPort;
use super::handles::{Compiled, resolve_key};
use super::{Code, Input, Key, Output};
use crate::engine::blackboard::{Access, Constants, Resolver, Slot};
use crate::model::diagnostic::{Severity, Span};
use crate::model::entries::ResolveNames;
use crate::model::message::{Template, parse_yaml};
use crate::model::script::Script;
use crate::model::value::{Path, PortValue, Type, Value};
use crate::model::xml::{Attribute, Direction, PortModel};

/// The attributes of one node in a tree, as its constructor sees them.
///
/// A mistake in the tree is reported with its location and stops the load, so no method here fails.
pub struct Ports<'a> {
    pub(super) site: ElementSite<'a>,
    pub(super) load: &'a mut BuildState,
    /// Collects the ports when the constructor is run only for its model.
    pub(super) model: Option<Vec<PortModel>>,
    pub(super) first_use: usize,
    pub(super) children_checked: bool,
    pub(super) fixed: Vec<FixedPort>,
}

impl<'a> Ports<'a> {
    /// An input that every use of the node must give.
    pub fn input<T: PortValue>(&mut self, name: &str) -> Input<T> {
        self.declare(name, Direction::Input, T::TYPE, || None);
        self.bind_input(name, None, Access::Read)
    }

    /// An input with a default.
    pub fn input_or<T: PortValue>(&mut self, name: &str, default: T) -> Input<T> {
        self.declare(name, Direction::Input, T::TYPE, || Some(default.clone().into_value().to_string()));
        self.bind_input(name, Some(default), Access::Read)
    }

    /// An input that may be left out.
    pub fn optional<T: PortValue>(&mut self, name: &str) -> Input<Option<T>> {
        self.input_or(name, None)
    }

    /// An input whose entry is expected to be unset at times. Read it with [`Board::get_if_set`](super::Board::get_if_set).
    pub fn maybe_unset<T: PortValue>(&mut self, name: &str) -> Input<T> {
        self.declare(name, Direction::Input, T::TYPE, || None);
        self.bind_input(name, None, Access::Probe)
    }

    /// An output. It may be left out, and then writes are ignored.
    pub fn output<T: PortValue>(&mut self, name: &str) -> Output<T> {
        self.declare(name, Direction::Output, T::TYPE, || None);
        let Some(given) = self.take(name).filter(|given| !given.value.trim().is_empty()) else {
            return Output::new(None);
        };
        let key = self.output_key(given);
        let slot = self.slot(given, key, Access::Write);
        self.stores_type::<T>(name, slot);
        Output::new(slot)
    }

    /// The key that an output names, with a warning if it has no braces.
    pub(super) fn output_key(&mut self, given: &'a Attribute) -> &'a str {
        reference(given).unwrap_or_else(|| {
            let key = given.value.trim();
            self.warn(&given.name, format!("an output needs braces; it is read as `{{{key}}}`"));
            key
        })
    }

    /// An output that always holds a `ty`, so that the fields read from its entry are checked at load.
    pub fn typed_output(&mut self, name: &str, ty: &Type) -> Output<Value> {
        let output = self.output(name);
        self.load.typed_writes.extend(output.slot().map(|slot| (slot, ty.clone())));
        output
    }

    /// A port that is both read and written. Its entry may be unset at first.
    pub fn in_out<T: PortValue>(&mut self, name: &str, default: Option<T>) -> (Input<T>, Output<T>) {
        let default_string = || default.clone().map(|default| default.into_value().to_string());
        self.declare(name, Direction::InOut, T::TYPE, default_string);
        let input = self.bind_input(name, default, Access::Write);
        if let Some(slot) = input.slot() {
            let (scope, span) = (self.site.scope, self.span_of(name));
            self.load.resolve(scope, span, |names| names.add_probe(slot));
        }
        self.stores_type::<T>(name, input.slot());
        let output = Output::new(input.slot());
        (input, output)
    }

    /// An input whose string is needed at load, such as a type's name. It cannot be a reference.
    pub fn literal(&mut self, name: &str) -> Option<&'a str> {
        self.declare(name, Direction::Input, String::TYPE, || None);
        let given = self.require(name)?;
        if reference(given).is_some() {
            self.error(
                name,
                "this is needed at load, so give it as a literal, not as a blackboard reference",
            );
            return None;
        }
        Some(given.value.trim())
    }

    /// A message in YAML, with `{key}` references. If it is left out, the message has the type's defaults.
    /// `None` only if the load fails anyway.
    pub fn message(&mut self, name: &str, ty: &Type) -> Option<Template> {
        self.declare(name, Direction::Input, "", || Some(String::new()));
        let text = match self.take(name) {
            Some(given) => {
                reference(given).map_or_else(|| given.value.to_string(), |key| format!("{{{key}}}"))
            }
            None => String::new(),
        };
        self.compile_message(name, &text, ty)
    }

    /// Like [`Ports::message`], for one that must be given.
    pub fn required_message(&mut self, name: &str, ty: &Type) -> Option<Template> {
        self.require(name);
        let message = self.message(name, ty);
        if let Some(port) = self.model.as_mut().and_then(|model| model.last_mut()) {
            port.default = None;
        }
        message
    }

    /// A script, or with braces the entry that holds one.
    pub fn code(&mut self, name: &str) -> Code {
        self.script(name, true)
    }

    /// Like [`Ports::code`]. Unless it `is_tested`, the script is run only for its assignments.
    pub(crate) fn script(&mut self, name: &str, is_tested: bool) -> Code {
        let first_use = self.load.uses.len();
        let mut code = self.compiled(name, compile_script);
        if let Some((_, script)) = &mut code.last {
            self.check_script(name, first_use, script, is_tested);
        }
        Code::new(code)
    }

    /// Checks a script whose uses are those from `first_use` on.
    pub(super) fn check_script(
        &mut self,
        name: &str,
        first_use: usize,
        script: &mut Script,
        is_tested: bool,
    ) {
        self.note_operands(name, script);
        self.warn_of_unfilled_strings(name, script);
        if script.tests_assignment(is_tested) {
            self.warn(name, "this condition assigns a value; to compare, write `==`");
        }
        if script.has_idle_statement(is_tested) {
            self.warn(name, "a statement assigns nothing, and its value is not used; assign with `:=`, or join tests with `&&`");
        }
        self.runs(name, first_use, script, is_tested);
    }

    /// The name of an entry, or with braces the entry that holds the name.
    pub fn key(&mut self, name: &str, access: Access) -> Key {
        Key(self.compiled(name, |text, names| resolve_key(text, access, names)), access)
    }

    /// An entry to watch, written as `key` or `{key}`. `None` only if the load fails anyway.
    pub fn entry(&mut self, name: &str) -> Option<Slot> {
        self.declare(name, Direction::Input, "", || None);
        let given = self.require(name)?;
        self.slot(given, reference(given).unwrap_or(&given.value), Access::Probe)
    }

    /// Sets the description of the port that was declared last, for the editor's model.
    pub fn describe(&mut self, description: &str) {
        if let Some(port) = self.model.as_mut().and_then(|model| model.last_mut()) {
            port.description = description.into();
        }
    }

    /// The value that an input has now, if any: a literal, or a constant given to a subtree.
    /// A tree may still overwrite the latter, so use this only to prepare.
    pub fn known<T: PortValue>(&self, input: &Input<T>) -> Option<T> {
        self.load.read_at_load.borrow_mut().extend(input.slot());
        input.read(&self.load.blackboard).ok()
    }

    /// Whether an input refers to a subtree's optional port that the caller left out.
    pub(crate) fn is_omitted<T>(&self, input: &Input<T>) -> bool {
        input.slot.is_some_and(|slot| self.load.blackboard.is_omitted(slot))
    }

    /// The node's type, or the ID of the tree that it calls.
    pub fn type_id(&self) -> &'a str {
        self.site.type_id
    }

    /// Every attribute as written, `name` and conditions included. This declares no port.
    pub fn attributes(&self) -> &'a [Attribute] {
        self.site.attributes
    }

    /// One attribute as written. This declares no port.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.find(name).map(|(_, given)| given.value.as_str())
    }

    /// How many children the node has.
    pub fn children(&self) -> usize {
        self.site.children
    }

    /// Stops the load unless the number of children is in `range`.
    pub fn expect_children(&mut self, range: RangeInclusive<usize>) {
        self.children_checked = true;
        if range.contains(&self.site.children) {
            return;
        }
        let wanted = match range.into_inner() {
            (0, 0) => "no children".into(),
            (1, 1) => "exactly one child".into(),
            (1, usize::MAX) => "at least one child".into(),
            (min, usize::MAX) => format!("at least {min} children"),
            (min, max) if min == max => format!("exactly {min} children"),
            (min, max) => format!("{min} to {max} children"),
        };
        let message = format!("`{}` must have {wanted}, but has {}", self.site.type_id, self.site.children);
        self.load.report(Severity::Error, self.site.span, message, None);
    }

    /// Reports an error in a port, which stops the load.
    pub fn error(&mut self, port: &str, problem: impl Display) {
        self.report(Severity::Error, port, problem);
    }

    /// Reports the error that what a port names is not installed.
    pub(crate) fn not_installed(&mut self, port: &str, problem: impl Display) {
        let before = self.load.diagnostics.len();
        self.error(port, problem);
        if let Some(added) = self.load.diagnostics.get_mut(before) {
            added.is_not_installed = true;
        }
    }

    /// Reports a warning about a port, whether or not the tree gives that port.
    pub fn warn(&mut self, port: &str, problem: impl Display) {
        self.report(Severity::Warning, port, problem);
    }

    /// Reports a warning that a check shows once, however many nodes have it.
    pub(crate) fn warn_once(&mut self, port: &str, message: String) {
        self.load.report_grouped(Severity::Warning, self.span_of(port), message, None);
    }

    /// The entries of the ports declared so far, and whether each must be set.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (Slot, bool)> {
        self.load.uses[self.first_use..].iter().map(|used| (used.slot, used.access == Access::Read))
    }

    /// The named constants of scripts.
    pub(crate) fn constants(&self) -> &Arc<Constants> {
        &self.load.constants
    }

    /// Identifies this element of this tree from one run to the next.
    pub(crate) fn identity(&self) -> (&'a str, Span) {
        (self.site.tree_id, self.site.span)
    }

    /// Compiles the attribute `name`. Reports any error, and records the entries that it uses.
    pub(crate) fn compile<T>(
        &mut self,
        name: &str,
        compile: impl FnOnce(&mut Resolver) -> Result<T>,
    ) -> Option<T> {
        let compiled = self.load.resolve(self.site.scope, self.span_of(name), compile);
        compiled.map_err(|error| self.error(name, error)).ok()
    }

    pub(super) fn slot(&mut self, given: &Attribute, key: &str, access: Access) -> Option<Slot> {
        self.compile(&given.name, |names| resolve_key(key, access, names))
    }

    fn compiled<T>(
        &mut self,
        name: &str,
        compile: impl FnOnce(&str, &mut Resolver) -> Result<T>,
    ) -> Compiled<T> {
        let text = self.input::<Arc<str>>(name);
        self.load.add_hidden_uses(usize::from(text.slot.is_some()));
        let last = text
            .literal()
            .and_then(|text| Some((text.clone(), self.compile(name, |names| compile(text, names))?)));
        Compiled { text, scope: self.site.scope, last, held: Vec::new() }
    }

    fn bind_input<T: PortValue>(&mut self, name: &str, default: Option<T>, access: Access) -> Input<T> {
        let given = if default.is_some() { self.take(name) } else { self.require(name) };
        let mut input = Input { slot: None, value: default, name: name.into() };
        let Some(given) = given else { return input };
        if let Some(key) = reference(given) {
            input.slot = self.slot(given, key, access);
            self.converts::<T>(name, input.slot);
            return input;
        }
        let structured = structured_literal(&given.value).filter(|_| T::TYPE != String::TYPE);
        let value = structured.unwrap_or_else(|| Ok(given.value.as_str().into()));
        match value.and_then(|value| T::from_value(&value)) {
            Ok(value) => input.value = Some(value),
            // Editors write every port, and leave the unused ones empty.
            Err(_) if input.value.is_some() && given.value.trim().is_empty() => {}
            Err(error) => self.error(name, error),
        }
        input
    }

    fn declare(
        &mut self,
        name: &str,
        direction: Direction,
        ty: &str,
        default: impl FnOnce() -> Option<String>,
    ) {
        if let Some(model) = &mut self.model {
            let (name, type_name) = (name.into(), ty.into());
            model.push(PortModel {
                name,
                direction,
                type_name,
                default: default(),
                description: String::new(),
            });
        }
    }

    pub(super) fn find(&self, name: &str) -> Option<(usize, &'a Attribute)> {
        self.site.attributes.iter().enumerate().find(|(_, given)| given.name == name)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<&'a Attribute> {
        let (index, given) = self.find(name)?;
        self.load.taken[index] = true;
        Some(given)
    }

    fn require(&mut self, name: &str) -> Option<&'a Attribute> {
        let given = self.take(name);
        if given.is_none() {
            self.report_missing(name);
        }
        given
    }

    pub(super) fn report_missing(&mut self, name: &str) {
        let message = format!("`{}` needs the port `{name}`", self.site.type_id);
        self.load.report(Severity::Error, self.site.span, message, None);
    }

    pub(super) fn span_of(&self, name: &str) -> Span {
        self.find(name).map_or(self.site.span, |(_, given)| given.span)
    }

    fn report(&mut self, severity: Severity, port: &str, problem: impl Display) {
        let message = self.about_port(port, problem);
        self.load.report(severity, self.span_of(port), message, None);
    }

    pub(super) fn about_port(&self, port: &str, problem: impl Display) -> String {
        format!("`{port}` of `{}`: {problem:#}", self.site.type_id)
    }
}

/// Compiles a script at load. One with an error still counts as writing each key before a `:=`, so that
/// their readers get no warning.
pub(super) fn compile_script(code: &str, names: &mut Resolver) -> Result<Script> {
    Script::compile(code, names).inspect_err(|_| {
        let is_outside_key = |one: char| !one.is_alphanumeric() && !"_@$.".contains(one);
        let keys =
            code.rsplit(":=").skip(1).filter_map(|before| before.trim_end().rsplit(is_outside_key).next());
        for path in keys.filter_map(|key| Path::parse(key).ok()) {
            names.script_slot(&path, Access::Write);
        }
    })
}

/// The key that a port refers to, if it is written as `{key}`, `{=}` or `=`.
pub(super) fn reference(given: &Attribute) -> Option<&str> {
    match Path::in_braces(&given.value) {
        Some("=") => Some(&given.name),
        None if given.value == "=" => Some(&given.name),
        key => key,
    }
}

/// The value of a literal written as `json:...` or as a YAML map.
pub(super) fn structured_literal(text: &str) -> Option<Result<Value>> {
    let text = text.trim();
    let is_map = text.starts_with('{') && text.ends_with('}') && text.contains(':');
    text.strip_prefix("json:").map(Value::from_json).or_else(|| is_map.then(|| parse_yaml(text)))
}
