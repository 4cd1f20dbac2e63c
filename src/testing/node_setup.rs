//! What `bt run` and `bt test` take over from a node's parameters.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::comms::CommsTimeouts;
use crate::engine::check::ProjectInputs;
use crate::engine::runner::Settings;
use crate::engine::tree::Builder;
use crate::model::value::{Record, Type, Value};

/// The default is for no parameter file.
#[derive(Clone, Default)]
pub(crate) struct NodeSetup {
    pub tree_paths: Vec<PathBuf>,
    pub tree: Option<String>,
    pub inputs: ProjectInputs,
    pub settings: Settings,
    pub timeouts: CommsTimeouts,
}

impl NodeSetup {
    /// The entries to set for a run of `tree`, in order, and `builder` with them declared. They are the
    /// node's, those of the first endpoint that serves the tree, and `given`. As in a real request, the
    /// fields that `given` leaves out have their defaults.
    pub fn for_run<'a>(
        &self,
        builder: Builder<'a>,
        tree: &str,
        given: &[(String, Value)],
    ) -> Result<(Builder<'a>, Vec<(String, Value)>)> {
        let served = self.inputs.endpoints.iter().find(|served| served.tree == tree);
        let typed = served.map(|served| served.entries()).unwrap_or_default();
        let empty = Value::from(Record::map(Vec::<(String, Value)>::new()));
        let defaults: Vec<_> = typed.iter().map(|(key, _)| (key.clone(), empty.clone())).collect();
        let mut entries = self.inputs.entries.clone();
        for (key, value) in defaults.iter().chain(given) {
            let ty = typed.iter().find(|(name, _)| name == key).map_or(&Type::Any, |(_, ty)| ty);
            let fitted =
                ty.coerce(value).with_context(|| format!("`{key}` does not fit the endpoint's type"))?;
            entries.push((key.clone(), fitted));
        }
        let builder = builder.inputs_of(&entries);
        Ok((typed.into_iter().fold(builder, |builder, (key, ty)| builder.input(&key, ty)), entries))
    }

    /// The keys of the entries that some run is given.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let served = self.inputs.endpoints.iter().flat_map(|served| served.entries()).map(|(key, _)| key);
        self.inputs.entries.iter().map(|(key, _)| key.clone()).chain(served)
    }
}
