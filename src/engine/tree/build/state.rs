//! The state that is collected while the nodes of one tree are created.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::engine::blackboard::{Blackboard, Constants, Resolver, Scope, Slot, Use};
use crate::engine::tree::outline::list_callers;
use crate::engine::tree::update::NodeUses;
use crate::engine::tree::{Connection, Ports};
use crate::model::diagnostic::{Diagnostic, Place, Severity, SourceFile, Span};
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
    /// Every use of an entry, in order.
    pub uses: Vec<Use>,
    /// For each of `uses`: the index in `sources`, and the attribute.
    use_places: Vec<(u32, Span)>,
    pub node_uses: NodeUses,
    pub typed_writes: Vec<(Slot, Type)>,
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
    pub declared_types: DeclaredTypes,
}

/// The type of each service, action and topic that the trees of one builder use.
pub(super) type DeclaredTypes = Arc<Mutex<HashMap<String, String>>>;

impl BuildState {
    pub fn new(constants: Arc<Constants>) -> Self {
        Self {
            blackboard: Blackboard::default(),
            constants,
            uses: Vec::new(),
            use_places: Vec::new(),
            node_uses: NodeUses::default(),
            typed_writes: Vec::new(),
            taken: Vec::new(),
            diagnostics: Vec::new(),
            errors: 0,
            reported: HashSet::default(),
            sources: Vec::new(),
            instance: 0,
            callers: Vec::new(),
            hidden_uses: 0,
            connections: Vec::new(),
            declared_types: Arc::default(),
        }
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

    /// Reports a diagnostic in the file that is being read.
    pub fn report(&mut self, severity: Severity, span: Span, message: String, help: Option<String>) {
        self.report_in((self.instance, span), severity, message, help);
    }

    /// Reports a diagnostic at the attribute of `uses[index]`.
    pub fn report_use(&mut self, index: usize, severity: Severity, message: String, help: Option<String>) {
        self.report_in(self.use_places[index], severity, message, help);
    }

    fn report_in(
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
    fn describe_callers(&self, instance: u32) -> Option<String> {
        let caller = |instance: u32| *self.callers.get(instance as usize)?;
        let calls = std::iter::successors(caller(instance), |(outer, _)| caller(*outer));
        let from = |(instance, span): (u32, Span)| {
            format!("from {}", Place { source: self.sources[instance as usize].clone(), span })
        };
        Some(format!("called {}", list_callers(calls, from)?))
    }
}
