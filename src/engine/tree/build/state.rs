//! The state that is collected while the nodes of one tree are created.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::literals::PendingLiterals;
use super::summary::SubtreeSummary;
use super::types::TypeRules;
use crate::engine::blackboard::{Blackboard, Constants, Resolver, Scope, Slot, Use};
use crate::engine::run_handle::RunHandle;
use crate::engine::tree::cleanups::CleanupTree;
use crate::engine::tree::outline::list_callers;
use crate::engine::tree::registry::NameTest;
use crate::engine::tree::update::NodeUses;
use crate::engine::tree::{Connection, Ports};
use crate::model::diagnostic::{Diagnostic, Place, Severity, SourceFile, Span};
use crate::model::message::TemplateCache;
use crate::model::value::Type;
use crate::model::xml::Attribute;

/// One element, in one instance of its tree.
#[derive(Clone, Copy)]
pub(in crate::engine::tree) struct ElementSite<'a> {
    pub tree_id: &'a str,
    pub type_id: &'a str,
    pub span: Span,
    pub attributes: &'a [Attribute],
    pub children: usize,
    pub scope: Scope,
}

impl<'a> ElementSite<'a> {
    pub fn blank(type_id: &'a str) -> Self {
        Self { tree_id: "", type_id, span: Span::default(), attributes: &[], children: 0, scope: Scope::ROOT }
    }
}

pub(in crate::engine::tree) struct BuildState {
    pub blackboard: Blackboard,
    pub constants: Arc<Constants>,
    pub may_be_constant: Option<Arc<NameTest>>,
    /// Every use of an entry, in order.
    pub uses: Vec<Use>,
    /// For each of `uses`: the index in `sources`, and the attribute.
    use_places: Vec<(u32, Span)>,
    /// By index in `uses`, the places of those that come from the summary of a subtree.
    repeated_uses: HashMap<usize, Place>,
    /// Whether one of those has an error. It stands for many uses, so the subtree must be expanded.
    pub needs_expansion: bool,
    /// A subtree whose plain entries have not been repeated yet, and its scope.
    pub(super) put_off: Option<(Arc<SubtreeSummary>, Scope)>,
    /// The entries whose values a constructor has asked for.
    pub read_at_load: RefCell<Vec<Slot>>,
    /// The scopes in which an unknown subtree may write any entry.
    pub open_scopes: HashSet<Scope>,
    pub node_uses: NodeUses,
    pub typed_writes: Vec<(Slot, Type)>,
    /// `None` unless this is a check that follows types.
    pub type_rules: Option<Box<TypeRules>>,
    pub(super) templates: TemplateCache,
    pub(super) literals: PendingLiterals,
    /// The first attribute that gives an entry of the caller's own to a subtree, and how many uses precede it.
    pub remaps: HashMap<Slot, (usize, (u32, Span))>,
    /// Which attributes of the current element a port has claimed.
    pub taken: Vec<bool>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many errors were reported, repeats included.
    pub errors: usize,
    /// The diagnostics that were already reported: a subtree's mistakes are the same in each of its
    /// instances.
    reported: HashSet<(usize, Span, String)>,
    /// The file of each instance, and which is being read.
    pub sources: Vec<Arc<SourceFile>>,
    pub instance: u32,
    /// For each instance that is a subtree: the instance that calls it, and the call.
    pub callers: Vec<Option<(u32, Span)>>,
    /// How many nodes may use entries that the load does not know of.
    pub hidden_uses: usize,
    pub connections: Vec<Arc<dyn Connection>>,
    /// See [`Ports::shared`].
    pub shared: Vec<Arc<dyn std::any::Any + Send + Sync>>,
    pub declared_types: DeclaredTypes,
    /// The run that the tree is built for.
    pub run: RunHandle,
    pub subtree_cleanups: Vec<CleanupTree>,
    /// The instances that are cleanup trees.
    pub(super) cleanup_instances: HashSet<u32>,
}

/// The type of each service, action and topic that the trees of one builder use, and its first use.
pub(super) type DeclaredTypes = Arc<Mutex<HashMap<String, (String, Place)>>>;

impl BuildState {
    pub fn new(constants: Arc<Constants>) -> Self {
        Self {
            blackboard: Blackboard::default(),
            constants,
            may_be_constant: None,
            uses: Vec::new(),
            use_places: Vec::new(),
            repeated_uses: HashMap::default(),
            needs_expansion: false,
            put_off: None,
            read_at_load: RefCell::default(),
            open_scopes: HashSet::default(),
            node_uses: NodeUses::default(),
            typed_writes: Vec::new(),
            type_rules: None,
            templates: TemplateCache::default(),
            literals: PendingLiterals::default(),
            remaps: HashMap::default(),
            taken: Vec::new(),
            diagnostics: Vec::new(),
            errors: 0,
            reported: HashSet::default(),
            sources: Vec::new(),
            instance: 0,
            callers: Vec::new(),
            hidden_uses: 0,
            connections: Vec::new(),
            shared: Vec::new(),
            declared_types: Arc::default(),
            run: RunHandle::default(),
            subtree_cleanups: Vec::new(),
            cleanup_instances: HashSet::default(),
        }
    }

    /// Makes room for this many more nodes, with one use of an entry each.
    pub fn reserve(&mut self, nodes: usize) {
        self.uses.reserve(nodes);
        self.use_places.reserve(nodes);
        self.node_uses.reserve(nodes);
    }

    pub fn ports<'a>(&'a mut self, site: ElementSite<'a>) -> Ports<'a> {
        self.taken.clear();
        self.taken.resize(site.attributes.len(), false);
        Ports {
            site,
            first_use: self.uses.len(),
            load: self,
            model: None,
            children_checked: false,
            fixed: Vec::new(),
        }
    }

    pub fn resolve<T>(&mut self, scope: Scope, span: Span, compile: impl FnOnce(&mut Resolver) -> T) -> T {
        let compiled =
            compile(&mut Resolver::new(&mut self.blackboard, scope, &self.constants, &mut self.uses));
        self.node_uses.add_attribute(self.use_places.len()..self.uses.len());
        self.use_places.resize(self.uses.len(), (self.instance, span));
        compiled
    }

    /// The instance and the attribute of `uses[index]`, unless it comes from the summary of a subtree.
    pub fn place_of_use(&self, index: usize) -> Option<(u32, Span)> {
        (!self.repeated_uses.contains_key(&index)).then(|| self.use_places[index])
    }

    /// Notes nodes that may read and write any entry, such as one that takes its script from an entry.
    pub fn add_hidden_uses(&mut self, count: usize) {
        self.hidden_uses += count;
        if let Some(rules) = &mut self.type_rules {
            rules.has_hidden_writer |= count > 0;
        }
    }

    /// Adds a use from the summary of a subtree.
    pub fn repeat_use(&mut self, used: Use, place: Place) {
        self.use_places.push((self.instance, place.span));
        self.repeated_uses.insert(self.uses.len(), place);
        self.uses.push(used);
    }

    /// Removes the uses of some slots, and returns them with their places.
    pub fn take_uses(&mut self, is_taken: impl Fn(&Blackboard, Slot) -> bool) -> Vec<(Use, Place)> {
        let (mut repeated, mut taken) = (std::mem::take(&mut self.repeated_uses), Vec::new());
        let all = std::mem::take(&mut self.uses).into_iter().zip(std::mem::take(&mut self.use_places));
        for (index, (used, (instance, span))) in all.enumerate() {
            let place = repeated.remove(&index);
            if is_taken(&self.blackboard, used.slot) {
                let source = self.sources[instance as usize].clone();
                taken.push((used, place.unwrap_or(Place { source, span })));
            } else {
                self.repeated_uses.extend(place.map(|place| (self.uses.len(), place)));
                self.uses.push(used);
                self.use_places.push((instance, span));
            }
        }
        taken
    }

    /// Like [`BuildState::report`], for a diagnostic that a check shows once for all its places.
    /// Returns it, unless it is a repeat.
    pub fn report_grouped(
        &mut self,
        severity: Severity,
        span: Span,
        message: String,
        help: Option<String>,
    ) -> Option<&mut Diagnostic> {
        let before = self.diagnostics.len();
        self.report(severity, span, message, help);
        let added = self.diagnostics.get_mut(before)?;
        added.is_grouped = true;
        Some(added)
    }

    /// Reports a diagnostic in the file that is being read.
    pub fn report(&mut self, severity: Severity, span: Span, message: String, help: Option<String>) {
        self.report_in((self.instance, span), severity, message, help);
    }

    /// Reports a diagnostic at the attribute of `uses[index]`.
    pub fn report_use(&mut self, index: usize, severity: Severity, message: String, help: Option<String>) {
        match self.repeated_uses.get(&index) {
            None => self.report_in(self.use_places[index], severity, message, help),
            Some(_) if severity == Severity::Error => self.needs_expansion = true,
            Some(place) => {
                self.diagnostics.push(Diagnostic::new(severity, message, place.clone()).with_help(help))
            }
        }
    }

    /// Warns of the entry of `uses[index]`, where it is named: at the call that passes it on, if there is one.
    pub fn warn_of_entry(&mut self, index: usize, message: String, help: String) {
        let remaps = self.blackboard.self_and_parents(self.uses[index].slot);
        let earlier = remaps.filter_map(|slot| self.remaps.get(&slot)).filter(|(uses, _)| *uses <= index);
        let Some(&(_, call)) = earlier.max_by_key(|(uses, _)| *uses) else {
            return self.report_use(index, Severity::Warning, message, Some(help));
        };
        let read = self.attribute_of_use(index);
        self.report_in(call, Severity::Warning, message, Some(format!("{help} (it is read at {read})")));
    }

    /// The attribute of `uses[index]`.
    pub fn attribute_of_use(&self, index: usize) -> Place {
        let (instance, span) = self.use_places[index];
        let own = || Place { source: self.sources[instance as usize].clone(), span };
        self.repeated_uses.get(&index).cloned().unwrap_or_else(own)
    }

    /// Reports a diagnostic at an attribute of an instance.
    pub(super) fn report_in(
        &mut self,
        (instance, span): (u32, Span),
        severity: Severity,
        message: String,
        help: Option<String>,
    ) {
        self.errors += usize::from(severity == Severity::Error);
        let Some(source) = self.sources.get(instance as usize) else { return };
        if self.reported.insert((Arc::as_ptr(source).addr(), span, message.clone())) {
            let place = Place { source: source.clone(), span };
            let help = match (help, self.describe_callers(instance).filter(|_| severity == Severity::Error)) {
                (Some(help), Some(callers)) => Some(format!("{help} ({callers})")),
                (help, callers) => help.or(callers),
            };
            self.diagnostics.push(Diagnostic::new(severity, message, place).with_help(help));
        }
    }

    /// The calls that lead to an instance, if it is a subtree.
    pub(super) fn describe_callers(&self, instance: u32) -> Option<String> {
        let caller = |instance: u32| *self.callers.get(instance as usize)?;
        let calls = std::iter::successors(caller(instance), |(outer, _)| caller(*outer));
        let from = |(instance, span): (u32, Span)| {
            format!("from {}", Place { source: self.sources[instance as usize].clone(), span })
        };
        Some(format!("called {}", list_callers(calls, from)?))
    }
}
