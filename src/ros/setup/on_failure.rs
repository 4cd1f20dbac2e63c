//! The setting `on_failure`: how an endpoint reports a failure that its type has no usual field for.

use anyhow::{Context, Result, bail, ensure};

use super::parameters::Parameters;
use crate::comms::type_name::InterfaceKind;
use crate::engine::blackboard::Blackboard;
use crate::engine::check::RESPONSE;
use crate::model::terminal::printable_lines;
use crate::model::value::{Field, Type, Value};

/// The string fields that receive a description of the outcome.
const SUMMARY_FIELDS: [&str; 2] = ["message", "error_msg"];

#[derive(Default)]
pub(crate) struct OnFailure {
    /// Written to each reply that is not a success, unless the tree has set them. They fit the type.
    pub fields: Vec<(String, Value)>,
    /// Whether a failure gets no reply, if the reply would look like a success.
    pub withholds_reply: bool,
}

impl OnFailure {
    /// Reads the parameter `name`. Fails if a service's caller could not tell a failure, and it is not set.
    /// Where the `response` of the type `ty` is not known, only the form of the parameter is checked.
    pub fn read(
        name: &str,
        parameters: &Parameters,
        (ty, kind): (&str, InterfaceKind),
        response: &Type,
    ) -> Result<Self> {
        let fields = if let Type::Record(record) = response { Some(&record.fields) } else { None };
        let has_outcome_field =
            fields.is_some_and(|all| all.iter().any(|it| outcome_value(it, false, "").is_some()));
        let is_needed = kind == InterfaceKind::Service && !has_outcome_field;
        let mut given = Blackboard::default();
        for (field, value) in parameters.under(&format!("{name}.")) {
            given.set(&format!("{RESPONSE}.{field}"), value)?;
        }
        let choices = "the response's fields for a failure, such as `{error_code: 1}`, \
                       or `default_response`, or `no_reply`";
        match (parameters.get(name), given.get(RESPONSE)) {
            (None, Some(map)) => {
                let fitted = response.coerce(&map).with_context(|| format!("`{name}`"))?;
                let is_given = |field: &str| map.as_record().is_some_and(|map| map.get(field).is_some());
                let fields = fitted.as_record().into_iter().flat_map(|record| record.fields());
                let fields = fields.filter(|(field, _)| is_given(field));
                let fields = fields.map(|(field, value)| (field.into(), value.clone())).collect();
                Ok(Self { fields, withholds_reply: false })
            }
            (None, None) if is_needed && fields.is_some() => bail!(
                "{ty} has no field `success`, `message` or `error_msg` to report a failure in; \
                 set `{name}` to {choices}"
            ),
            (None, None) => Ok(Self::default()),
            (Some(Value::Text(choice)), None) if ["default_response", "no_reply"].contains(&&*choice) => {
                ensure!(
                    is_needed,
                    "`{name}: {choice}` would have no effect: its type reports a failure; remove it"
                );
                Ok(Self { fields: Vec::new(), withholds_reply: &*choice == "no_reply" })
            }
            (Some(other), _) => bail!("`{name}` must be {choices}, not {}", other.describe()),
        }
    }
}

/// What the node writes to a field of a reply, if that field is one that reports the outcome.
pub(crate) fn outcome_value(field: &Field, succeeded: bool, summary: &str) -> Option<Value> {
    match (field.name.as_str(), &field.ty) {
        ("success", Type::Bool) => Some(succeeded.into()),
        ("error_msg", Type::Text { .. }) if succeeded => None,
        (name, Type::Text { max, .. }) if SUMMARY_FIELDS.contains(&name) => Some(truncated(summary, *max)),
        _ => None,
    }
}

/// A string from the node, truncated to fit a bounded field.
pub(crate) fn truncated(summary: &str, max: Option<usize>) -> Value {
    let summary = printable_lines(summary);
    let end = (0..=max.unwrap_or(usize::MAX).min(summary.len())).rfind(|end| summary.is_char_boundary(*end));
    summary[..end.unwrap_or(0)].into()
}
