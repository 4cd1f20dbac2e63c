//! What the constructors of a tree's nodes say about the values that they read and write.

use std::any::TypeId;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use compact_str::CompactString;

use super::solve::SolvedTypes;
use crate::engine::blackboard::{Blackboard, Scope, Slot};
use crate::engine::tree::build::literals::is_key_like;
use crate::engine::tree::{Input, Ports};
use crate::model::diagnostic::Span;
use crate::model::message::Template;
use crate::model::script::Script;
use crate::model::value::{PortValue, StaticType, Type, TypeFinding, Value};

/// An instance, and an attribute in it.
pub(super) type AttributePlace = (u32, Span);

#[derive(Default)]
pub(in crate::engine::tree) struct TypeRules {
    pub(super) rules: Vec<TypeRule>,
    pub(super) needs: Vec<(Slot, Need, AttributePlace)>,
    /// The root entries that whoever runs the tree sets or reads, and what they are set to.
    pub(super) given: Vec<(Slot, StaticType)>,
    /// Whether a node takes a key or a script from an entry, and so may write anything.
    pub has_hidden_writer: bool,
    /// The words in messages that may be keys without their braces.
    pub(super) words: Vec<BareWord>,
    /// What is wrong in the scripts that have a blackboard of their own.
    pub(super) found: Vec<(AttributePlace, TypeFinding)>,
}

pub(super) struct BareWord {
    pub text: CompactString,
    /// The type of its field. `None` if it is the whole port of a subtree.
    pub ty: Option<Type>,
    pub scope: Scope,
    pub place: AttributePlace,
}

pub(super) struct TypeRule {
    pub writer: EntryWriter,
    /// The uses that include all that it reads, as indices.
    pub uses: Range<usize>,
    pub place: AttributePlace,
}

pub(super) enum EntryWriter {
    Script { script: Script, is_tested: bool },
    Port(Slot, Stored),
}

/// What a node stores in an entry.
pub(crate) enum Stored {
    Value(StaticType),
    /// The value of another entry.
    Copy(Slot),
    /// Each item of a list, or each part of a string such as `a;b`.
    ItemOf(Template),
}

/// What a reader needs of an entry.
pub(super) enum Need {
    /// A value for a field of a message.
    Field(Type),
    /// A value of the type that a model gives this output. Nothing enforces that in a run.
    Output(Type),
    /// A string, number or boolean that this conversion accepts.
    Scalar(fn(&Value) -> Result<()>),
}

impl TypeRules {
    /// Declares a root entry that whoever runs the tree sets to a `ty`, or only reads.
    pub fn give(&mut self, slot: Slot, ty: StaticType) {
        self.given.push((slot, ty));
    }

    /// Declares that whoever runs the tree expects a `ty` in `slot`.
    pub fn declare_output(&mut self, slot: Slot, ty: Type, place: AttributePlace) {
        self.needs.push((slot, Need::Output(ty), place));
    }
}

impl Stored {
    /// The value of an input, as it is.
    pub fn input(input: &Input<Value>) -> Self {
        let literal = || Self::Value(input.literal().map_or(StaticType::Unknown, StaticType::of_value));
        input.slot().map_or_else(literal, Self::Copy)
    }
}

impl Ports<'_> {
    /// Tells a check what the node stores in `slot`, for which it has declared `port`.
    pub(crate) fn stores(&mut self, port: &str, slot: Option<Slot>, stored: impl FnOnce() -> Stored) {
        if let Some(slot) = slot.filter(|_| self.load.type_rules.is_some()) {
            self.add_rule(port, self.first_use, EntryWriter::Port(slot, stored()));
        }
    }

    /// Like [`Ports::stores`], for an output of a Rust type.
    pub(in crate::engine::tree) fn stores_type<T: PortValue>(&mut self, port: &str, slot: Option<Slot>) {
        if let Some(ty) = self.load.type_rules.as_ref().and_then(|_| scalar_type(TypeId::of::<T>())) {
            self.stores(port, slot, || Stored::Value(ty));
        }
    }

    /// In a check, takes over a script whose uses are those from `first_use` on.
    pub(in crate::engine::tree) fn runs(
        &mut self,
        port: &str,
        first_use: usize,
        script: &mut Script,
        is_tested: bool,
    ) {
        if self.load.type_rules.is_some() {
            self.add_rule(port, first_use, EntryWriter::Script { script: script.take(), is_tested });
        }
    }

    /// In a check, follows types through a condition that runs on `board`, where `entries` are known.
    pub(crate) fn tests_apart(
        &mut self,
        port: &str,
        script: &Script,
        board: &Blackboard,
        entries: impl Iterator<Item = (Slot, StaticType)>,
    ) {
        let place = (self.load.instance, self.span_of(port));
        if let Some(all) = &mut self.load.type_rules {
            let mut types = SolvedTypes::of_entries(board, entries);
            script.infer(&mut types, true);
            all.found.extend(types.findings.into_iter().map(|finding| (place, finding)));
        }
    }

    /// Notes that `port` converts the value of `slot` to a `T`.
    pub(in crate::engine::tree) fn converts<T: PortValue>(&mut self, port: &str, slot: Option<Slot>) {
        if let Some(slot) = slot.filter(|_| self.load.type_rules.is_some() && is_scalar_name(T::TYPE)) {
            let place = (self.load.instance, self.span_of(port));
            let need = Need::Scalar(|value| T::from_value(value).map(drop));
            self.load.type_rules.get_or_insert_default().needs.push((slot, need, place));
        }
    }

    /// Compiles the message of `port`. A check notes the entries that it is filled from, and its words.
    pub(in crate::engine::tree) fn compile_message(
        &mut self,
        port: &str,
        text: &str,
        ty: &Type,
    ) -> Option<Template> {
        let (is_check, mut words) = (self.load.type_rules.is_some(), Vec::new());
        let (scope, place) = (self.site.scope, (self.load.instance, self.span_of(port)));
        // A word that stands alone, or in a plain list of names, is meant as it is.
        let has_fields = is_check && text.contains(':');
        let mut on_word = |word: &str, ty: &Type| {
            if has_fields && is_key_like(word) {
                words.push(BareWord { text: word.into(), ty: Some(ty.clone()), scope, place });
            }
        };
        let mut cache = std::mem::take(&mut self.load.templates);
        let message = self.compile(port, |names| cache.compile(text, ty, names, &mut on_word));
        self.load.templates = cache;
        if let Some(all) = &mut self.load.type_rules {
            all.words.extend(words);
            message
                .as_ref()?
                .references(&mut |slot, ty| all.needs.push((slot, Need::Field(ty.clone()), place)));
        }
        message
    }

    /// Has a check warn if the literal of a subtree's port is the path of a field, such as `request.name`.
    pub(in crate::engine::tree) fn warn_if_field(&mut self, port: &str) {
        let is_path = |text: &str| self.load.type_rules.is_some() && text.contains(['.', '[']);
        let Some(text) = self.text(port).filter(|text| is_path(text)).and_then(|_| self.bare_key(port))
        else {
            return;
        };
        let (scope, place) = (self.site.scope, (self.load.instance, self.span_of(port)));
        let word = BareWord { text: text.into(), ty: None, scope, place };
        self.load.type_rules.get_or_insert_default().words.push(word);
    }

    fn add_rule(&mut self, port: &str, first_use: usize, writer: EntryWriter) {
        let (uses, place) = (first_use..self.load.uses.len(), (self.load.instance, self.span_of(port)));
        if let Some(all) = &mut self.load.type_rules {
            all.rules.push(TypeRule { writer, uses, place });
        }
    }
}

/// What a plain Rust type is stored as.
fn scalar_type(id: TypeId) -> Option<StaticType> {
    macro_rules! is {
        ($($ty:ty),*) => { [$(TypeId::of::<$ty>()),*].contains(&id) };
    }
    (is!(bool).then_some(StaticType::Bool))
        .or(is!(String, Arc<str>).then_some(StaticType::TEXT))
        .or(is!(f64, f32, i8, u8, i16, u16, i32, u32, i64, u64, usize).then_some(StaticType::Number))
}

/// Whether a port whose type has this name in a node model takes a string, a number or a boolean.
fn is_scalar_name(name: &str) -> bool {
    [String::TYPE, bool::TYPE, f64::TYPE, f32::TYPE, i32::TYPE, u32::TYPE, i64::TYPE, u64::TYPE, usize::TYPE]
        .contains(&name)
}
