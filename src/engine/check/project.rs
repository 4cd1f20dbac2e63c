//! What the trees of a library are given from outside, as a node's parameters describe it.

use super::{LibraryCheck, check_with_cache};
use crate::engine::tree::{Builder, FEEDBACK, REQUEST, RESPONSE, SubtreeCache};
use crate::model::value::{Type, Value};
use crate::model::xml::Library;

/// What runs are given.
#[derive(Clone, Default)]
pub(crate) struct ProjectInputs {
    /// The initial entries of every run, in the order in which they are set. A key may be a path, as `home.x`.
    pub entries: Vec<(String, Value)>,
    pub endpoints: Vec<EndpointSignature>,
}

/// A tree that is served as a service or an action. A type that is not known here is [`Type::Any`].
#[derive(Clone)]
pub(crate) struct EndpointSignature {
    /// The ID of the tree. Several endpoints may serve one tree.
    pub tree: String,
    /// A service's request, or an action's goal.
    pub request: Type,
    /// A service's response, or an action's result. It starts with its defaults, and the node reads it.
    pub response: Type,
    /// Only an action has it. It starts with its defaults, and the node reads it.
    pub feedback: Option<Type>,
}

impl EndpointSignature {
    /// The root entries that the tree is given, and their types.
    pub fn entries(&self) -> Vec<(String, Type)> {
        let all = [(REQUEST, Some(&self.request)), (RESPONSE, Some(&self.response))];
        let all = all.into_iter().chain([(FEEDBACK, self.feedback.as_ref())]);
        all.filter_map(|(key, ty)| Some((key.into(), ty?.clone()))).collect()
    }
}

/// Checks every tree with what `inputs` gives it. `builder` has no inputs yet.
pub(crate) fn check_project(builder: &Builder, library: &Library, inputs: &ProjectInputs) -> LibraryCheck {
    let served = inputs.endpoints.iter().flat_map(EndpointSignature::entries).map(|(key, _)| key);
    let builder = builder.clone().inputs_of(&inputs.entries).typed_by(&inputs.entries);
    check_with_cache(&builder.possible_inputs(served), library, inputs, SubtreeCache::default())
}
