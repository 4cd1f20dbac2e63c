//! Elements that name no registered node type and no tree.

use std::sync::Arc;

use super::attributes::is_port;
use super::{BuildState, Builder, ElementSite};
use crate::engine::tree::ports::reference;
use crate::engine::tree::registry::NodeType;
use crate::model::diagnostic::{Severity, did_you_mean, suggest};
use crate::model::value::{Path, PortValue, Type};
use crate::model::xml::{
    Direction, Document, ElementId, FindError, NodeKind, NodeModel, PortModel, is_new_in_version4,
    is_standard,
};

/// How many names are compared in all for a "did you mean", which takes a search of all known ones.
const MAX_COMPARISONS: usize = 500_000;

impl Builder<'_> {
    /// The registered type of an element, unless it means a tree or a node of the user's own.
    pub(crate) fn node_type(&self, document: &Arc<Document>, id: ElementId) -> Option<&NodeType> {
        let element = document.element(id);
        let registered = self.registry.types.get(element.id.as_str());
        registered.filter(|_| element.explicit != Some(NodeKind::SubTree) && !self.is_namesake(document, id))
    }

    /// Whether an element means a node of the user's own, with the name of a registered type that the
    /// file's version of BehaviorTree.CPP may lack. Its ports, or those of its model, tell.
    fn is_namesake(&self, document: &Arc<Document>, element: ElementId) -> bool {
        let id = document.element(element).id.as_str();
        let is_new = !document.says_version4 && is_new_in_version4(id);
        // A registered type comes before a tree, and `allow_unknown` must not change that.
        if !is_new && (!self.allow_unknown || is_standard(id) || self.library.has_id(id)) {
            return false;
        }
        let Some(ours) = self.registered_model(id) else { return false };
        let given =
            || document.attributes(element).iter().filter(|it| is_port(it)).map(|it| it.name.as_str());
        let is_needed = |port: &&PortModel| {
            port.direction == Direction::Input && port.default.as_deref().is_none_or(str::is_empty)
        };
        let needed = || ours.ports.iter().filter(is_needed).map(|port| port.name.as_str());
        let theirs = self.library.node_model(id, document);
        let fits_theirs = theirs.is_some_and(|theirs| given().all(|name| theirs.port(name).is_some()));
        if given().all(|name| ours.port(name).is_some()) {
            let lacks = |theirs: &NodeModel| needed().all(|name| theirs.port(name).is_none());
            return fits_theirs && needed().next().is_some() && theirs.is_some_and(lacks);
        }
        let is_no_typo = || needed().all(|name| did_you_mean(name, given()).is_none());
        is_new || fits_theirs || needed().next().is_some() && is_no_typo()
    }

    fn registered_model(&self, id: &str) -> Option<Arc<NodeModel>> {
        let mut models = self.models.lock();
        if !models.contains_key(id) {
            models.insert(id.into(), Arc::new(self.registry.model(id)?));
        }
        models.get(id).cloned()
    }

    pub(crate) fn severity(&self, error: &FindError) -> Severity {
        if self.allow_unknown && error.is_unknown() { Severity::Warning } else { Severity::Error }
    }

    /// Reports an element that names nothing usable, and guesses its kind.
    pub(super) fn report_unknown(
        &self,
        load: &mut BuildState,
        (document, explicit): (&Arc<Document>, Option<NodeKind>),
        site: ElementSite,
        error: &FindError,
    ) -> NodeKind {
        let (id, is_subtree) = (site.type_id, explicit == Some(NodeKind::SubTree));
        let model = self.library.node_model(id, document);
        let hint = || match model {
            Some(_) if is_subtree => Some("it has a model; load the file that defines it".into()),
            Some(_) => Some("it has a model; write it as a tree with this ID, or as a leaf in Rust".into()),
            None if is_subtree && self.registry.kind(id).is_some() => {
                Some(format!("it is a node type; write <{id}/>"))
            }
            None => self.hint(id, is_subtree),
        };
        let (message, help) = match self.registered_model(id) {
            _ if !error.is_unknown() => (error.to_string(), None),
            _ if is_subtree => (format!("there is no tree `{id}`"), hint()),
            Some(ours) => (
                format!(
                    "this `{id}` is treated as an unknown type: its ports differ from the built-in one's"
                ),
                Some(format!("for the built-in one, {}", ours.describe_ports())),
            ),
            None => (format!("there is no node type or tree `{id}`"), hint()),
        };
        load.report_grouped(self.severity(error), site.span, message, help);
        for path in written_keys(site, model).filter_map(|key| Path::parse(key).ok()) {
            let slot = load.blackboard.resolve(site.scope, &path);
            load.blackboard.provide(slot);
            load.typed_writes.push((slot, Type::Any));
        }
        explicit.or(model.map(|model| model.kind)).unwrap_or(match site.children {
            0 => NodeKind::Action,
            1 => NodeKind::Decorator,
            _ => NodeKind::Control,
        })
    }

    fn hint(&self, id: &str, is_subtree: bool) -> Option<String> {
        let (mut hints, key) = (self.hints.lock(), (id.to_owned(), is_subtree));
        let (types, trees) = (self.registry.types.keys(), self.library.ids());
        if hints.len() * (types.len() + trees.len()) < MAX_COMPARISONS && !hints.contains_key(&key) {
            // Where unknown types are expected, `LogMessage` is no typo of `SetMessage`.
            let lower = id.to_lowercase();
            let is_likely = |other: &&str| {
                !self.allow_unknown
                    || other.len().abs_diff(id.len()) <= 1
                        && strsim::osa_distance(&lower, &other.to_lowercase()) <= 1
            };
            let types = types.map(String::as_str).filter(|_| !is_subtree);
            let trees = trees.filter(|tree| is_subtree || !tree.contains(' '));
            hints.insert(key.clone(), suggest(id, types.chain(trees).filter(is_likely)));
        }
        hints.get(&key).cloned().flatten()
    }
}

/// Whether an unknown subtree shares its caller's entries, and so may write any of them.
pub(super) fn shares_entries(site: ElementSite) -> bool {
    let setting = site.attributes.iter().find(|given| given.name == "_autoremap");
    setting.is_some_and(|given| bool::from_value(&given.value.as_str().into()).unwrap_or(false))
}

/// The keys that an unknown node may write: those of every port that its model does not call an input.
/// A subtree can write through any port.
fn written_keys<'a>(site: ElementSite<'a>, model: Option<&'a NodeModel>) -> impl Iterator<Item = &'a str> {
    let is_tree = model.is_some_and(|model| model.kind == NodeKind::SubTree);
    let given = site.attributes.iter().filter(|given| is_port(given)).filter_map(move |given| {
        match model.and_then(|model| model.port(&given.name)).map(|port| port.direction) {
            Some(Direction::Input) if !is_tree => None,
            // BehaviorTree.CPP takes an output without braces as a key.
            Some(Direction::Output) if !is_tree => reference(given).or(Some(given.value.trim())),
            _ => reference(given),
        }
    });
    let is_left_out = move |port: &&PortModel| {
        port.direction != Direction::Input && site.attributes.iter().all(|given| given.name != port.name)
    };
    let defaults = model.into_iter().flat_map(|model| &model.ports).filter(is_left_out).filter_map(|port| {
        let default = port.default.as_deref()?;
        match Path::in_braces(default).or((default == "=").then_some("="))? {
            "=" => Some(port.name.as_str()),
            key => Some(key),
        }
    });
    given.chain(defaults)
}
