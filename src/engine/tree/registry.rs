//! The node types and script constants that trees may use.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use super::build::{BuildState, ElementSite};
use super::{Behavior, Board, Immediate, Ports, Stateful, StatefulAction, Status};
use crate::engine::blackboard::Constants;
use crate::model::panic::catch_panic;
use crate::model::value::{Type, Value};
use crate::model::xml::{NodeKind, NodeModel};

type Constructor = dyn Fn(&mut Ports) -> Result<Box<dyn Behavior>> + Send + Sync;
type Interceptor = dyn Fn(&mut Ports) -> Option<Box<dyn Behavior>> + Send + Sync;
pub(crate) type NameTest = dyn Fn(&str) -> bool + Send + Sync;
pub(crate) type PortTypeLookup = dyn Fn(&str) -> Result<Type, UnknownPortType> + Send + Sync;

/// Why the `type` of a port in a model cannot be used.
pub(crate) struct UnknownPortType {
    pub reason: String,
    /// Whether the name may be right, for a later version of its package.
    pub is_not_installed: bool,
}

#[derive(Clone)]
pub(crate) struct NodeType {
    pub kind: NodeKind,
    pub make: Arc<Constructor>,
    pub threaded: bool,
    pub is_durable: bool,
    pub format_port: Option<&'static str>,
}

/// Node types by ID. Registering an ID again replaces the earlier type, built-in or not.
///
/// A constructor declares its ports and returns the node. It runs for each use of the type in a tree,
/// at every load and at the start of every run, and with no attributes to create the model. So create
/// anything costly or long-lived, such as a client, outside it.
///
/// ```
/// # use bt_executor::Registry;
/// let mut registry = Registry::new();
/// registry.condition("BatteryOk", |ports| {
///     let level = ports.input::<f64>("level");
///     let min = ports.input_or("min", 0.2);
///     move |board| Ok(board.get(&level)? >= board.get(&min)?)
/// });
/// assert_eq!(registry.model("BatteryOk").unwrap().ports.len(), 2);
/// ```
#[derive(Clone)]
pub struct Registry {
    pub(super) types: HashMap<String, NodeType>,
    pub(super) interceptor: Option<Arc<Interceptor>>,
    pub(super) constants: Arc<Constants>,
    /// Whether a name may be a constant that cannot be looked up on this machine.
    pub(crate) may_be_constant: Option<Arc<NameTest>>,
    /// What the `type` of a port in a model stands for.
    pub(crate) port_type: Arc<PortTypeLookup>,
}

impl Registry {
    /// A registry with no node types.
    pub(crate) fn empty() -> Self {
        Self {
            types: HashMap::default(),
            interceptor: None,
            constants: Arc::new(|_| None),
            may_be_constant: None,
            port_type: Arc::new(|_| Ok(Type::Any)),
        }
    }

    /// Adds a condition: a closure that returns at once. `true` is SUCCESS.
    pub fn condition<F>(&mut self, id: &str, make: impl Fn(&mut Ports) -> F + Send + Sync + 'static)
    where
        F: FnMut(&mut Board) -> Result<bool> + Send + 'static,
    {
        self.node(id, NodeKind::Condition, move |ports| Ok(Immediate(make(ports))));
    }

    /// Adds an action that is one closure. It must not block, and it is not notified of a halt.
    pub fn action<F>(&mut self, id: &str, make: impl Fn(&mut Ports) -> F + Send + Sync + 'static)
    where
        F: FnMut(&mut Board) -> Result<Status> + Send + 'static,
    {
        self.node(id, NodeKind::Action, move |ports| Ok(Immediate(make(ports))));
    }

    /// Adds an action that takes several ticks without blocking.
    pub fn stateful<A: StatefulAction>(
        &mut self,
        id: &str,
        make: impl Fn(&mut Ports) -> Result<A> + Send + Sync + 'static,
    ) {
        self.node(id, NodeKind::Action, move |ports| make(ports).map(Stateful::new));
    }

    /// Allows a registered type in `_durable` trees. That promises that its `keep_state` method shows all that
    /// it needs after a restart, or that it needs nothing. A restart then treats it as a pause does, except that a
    /// body which is not [interruptible](crate::ThreadedAction::is_interruptible) fails if it was under way.
    ///
    /// # Panics
    /// If no type has this ID.
    pub fn allow_durable(&mut self, id: &str) {
        self.types
            .get_mut(id)
            .unwrap_or_else(|| panic!("register `{id}` before `allow_durable`"))
            .is_durable = true;
    }

    /// The same, for every type so far.
    pub(crate) fn allow_all_durable(&mut self) {
        self.types.values_mut().for_each(|ty| ty.is_durable = true);
    }

    /// Marks a registered type as one whose body runs on a thread.
    pub(crate) fn mark_threaded(&mut self, id: &str) {
        self.types.entry(id.into()).and_modify(|ty| ty.threaded = true);
    }

    /// Marks the port that a registered type fills in like an f-string, so that its mock does so too.
    pub(crate) fn mark_format_port(&mut self, id: &str, port: &'static str) {
        self.types.entry(id.into()).and_modify(|ty| ty.format_port = Some(port));
    }

    /// See [`Registry::mark_format_port`].
    pub(crate) fn format_port(&self, id: &str) -> Option<&'static str> {
        self.types.get(id)?.format_port
    }

    /// Adds a node of any kind. An error from `make` stops the load.
    pub fn node<B: Behavior>(
        &mut self,
        id: &str,
        kind: NodeKind,
        make: impl Fn(&mut Ports) -> Result<B> + Send + Sync + 'static,
    ) {
        self.boxed_node(id, kind, move |ports| Ok(Box::new(make(ports)?)));
    }

    /// Like [`Registry::node`], for a constructor that chooses among behaviours.
    pub fn boxed_node(
        &mut self,
        id: &str,
        kind: NodeKind,
        make: impl Fn(&mut Ports) -> Result<Box<dyn Behavior>> + Send + Sync + 'static,
    ) {
        let make = Arc::new(make);
        self.types.insert(
            id.into(),
            NodeType { kind, make, threaded: false, is_durable: false, format_port: None },
        );
    }

    /// Calls `replace` for every element that has no children, whether it names a leaf, a tree or
    /// nothing known, and for every call of a decorator tree. If it returns a behaviour, that replaces the
    /// node with any child, and unused attributes are not an error.
    pub fn intercept(
        &mut self,
        replace: impl Fn(&mut Ports) -> Option<Box<dyn Behavior>> + Send + Sync + 'static,
    ) {
        self.interceptor = Some(Arc::new(replace));
    }

    /// Adds named constants, such as the members of an enum, for scripts and `Switch` nodes.
    pub fn constants<V: Into<Value>>(&mut self, constants: impl IntoIterator<Item = (impl Into<String>, V)>) {
        let table: HashMap<String, Value> =
            constants.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        self.constant_lookup(move |name| table.get(name).cloned());
    }

    /// Adds a function that finds constants by name. It is called for every name in a script, at load.
    pub fn constant_lookup(&mut self, lookup: impl Fn(&str) -> Option<Value> + Send + Sync + 'static) {
        let earlier = self.constants.clone();
        self.constants = Arc::new(move |name| lookup(name).or_else(|| earlier(name)));
    }

    /// The kind of a registered type.
    pub fn kind(&self, id: &str) -> Option<NodeKind> {
        self.types.get(id).map(|ty| ty.kind)
    }

    /// Whether a type was added with [`Registry::threaded`].
    pub fn is_threaded(&self, id: &str) -> bool {
        self.types.get(id).is_some_and(|ty| ty.threaded)
    }

    /// The ports of a registered type, as its constructor declares them.
    pub fn model(&self, id: &str) -> Option<NodeModel> {
        let ty = self.types.get(id)?;
        let mut load = BuildState::new(self.constants.clone());
        let mut ports = load.ports(ElementSite::blank(id));
        ports.model = Some(Vec::new());
        // With no attributes the constructor may well fail; it has declared its ports by then.
        let _ = catch_panic(|| (ty.make)(&mut ports));
        Some(NodeModel { id: id.into(), kind: ty.kind, ports: ports.model? })
    }

    /// The model of every registered type, by ID.
    pub fn models(&self) -> Vec<NodeModel> {
        let mut models: Vec<_> = self.types.keys().filter_map(|id| self.model(id)).collect();
        models.sort_by(|a, b| a.id.cmp(&b.id));
        models
    }
}
