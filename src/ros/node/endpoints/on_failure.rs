//! The setting `on_failure`: how an endpoint reports a failure that its type has no usual field for.

use anyhow::{Context, Result, bail, ensure};

use super::config::{InterfaceType, RESPONSE};
use super::reply::outcome_value;
use crate::engine::blackboard::Blackboard;
use crate::model::value::Value;
use crate::ros::node::parameters::Parameters;

#[derive(Default)]
pub(super) struct OnFailure {
    /// Written to each reply that is not a success, unless the tree has set them. They fit the type.
    pub fields: Vec<(String, Value)>,
    /// Whether a failure gets no reply, if the reply would look like a success.
    pub withholds_reply: bool,
}

impl OnFailure {
    /// Reads the parameter `name`. Fails if a service's caller could not tell a failure, and it is not set.
    pub fn read(name: &str, parameters: &Parameters, interface: &InterfaceType) -> Result<Self> {
        let response = interface.response();
        let has_outcome_field =
            response.record().fields.iter().any(|it| outcome_value(it, false, "").is_some());
        let is_needed = matches!(interface, InterfaceType::Service(_)) && !has_outcome_field;
        let mut given = Blackboard::default();
        for (field, value) in parameters.under(&format!("{name}.")) {
            given.set(&format!("{RESPONSE}.{field}"), value)?;
        }
        let choices = "the response's fields for a failure, such as `{error_code: 1}`, \
                       or `default_response`, or `no_reply`";
        match (parameters.get(name), given.get(RESPONSE), interface) {
            (None, Some(map), _) => {
                let fitted = response.value_type().coerce(&map).with_context(|| format!("`{name}`"))?;
                let is_given = |field: &str| map.as_record().is_some_and(|map| map.get(field).is_some());
                let fields = fitted.as_record().into_iter().flat_map(|record| record.fields());
                let fields = fields.filter(|(field, _)| is_given(field));
                let fields = fields.map(|(field, value)| (field.into(), value.clone())).collect();
                Ok(Self { fields, withholds_reply: false })
            }
            (None, None, InterfaceType::Service(service)) if is_needed => bail!(
                "{} has no field `success`, `message` or `error_msg` to report a failure in; \
                 set `{name}` to {choices}",
                service.name
            ),
            (None, None, _) => Ok(Self::default()),
            (Some(Value::Text(choice)), None, _) if ["default_response", "no_reply"].contains(&&*choice) => {
                ensure!(
                    is_needed,
                    "`{name}: {choice}` would have no effect: its type reports a failure; remove it"
                );
                Ok(Self { fields: Vec::new(), withholds_reply: &*choice == "no_reply" })
            }
            (Some(other), ..) => bail!("`{name}` must be {choices}, not {}", other.describe()),
        }
    }
}
