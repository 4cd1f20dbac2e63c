//! Converts the outcome of a run to a response or result of any type.

use anyhow::{Context, Result};

use super::endpoints::{EndpointConfig, EndpointInterface, Handler};
use super::on_failure::{outcome_value, truncated};
use crate::engine::blackboard::Blackboard;
use crate::engine::check::RESPONSE;
use crate::engine::runner::{Pending, Report, RunResult};
use crate::model::value::{Record, Type, Value};

#[derive(Clone)]
pub(crate) struct EndpointReply {
    pub message: Record,
    pub succeeded: bool,
    /// Whether the run did not succeed, but nothing in `message` shows that to the client.
    pub looks_like_success: bool,
    /// The outcome, for the log.
    pub summary: String,
    pub pending: Pending,
}

impl EndpointReply {
    /// The reply for a finished run. If the tree returned SUCCESS or FAILURE, the fields that it set are kept.
    pub fn of(
        endpoint: &EndpointConfig<impl EndpointInterface>,
        report: &Report,
        blackboard: &Blackboard,
    ) -> Self {
        let (summary, succeeded) = (report.to_string(), report.is_success());
        let completed = matches!(report.ending, RunResult::Success | RunResult::Failure(_));
        let reply = match (&endpoint.handler, &report.ending) {
            (_, RunResult::Refused(_)) => Self::failure(endpoint, summary),
            (Handler::ExecuteTree, ending) => {
                Self { succeeded, ..Self::execute_tree(endpoint, ending, summary) }
            }
            _ => match response(endpoint, blackboard) {
                Ok(message) => {
                    let set_by_tree =
                        |field: &str| completed && blackboard.was_assigned(&format!("{RESPONSE}.{field}"));
                    // A tree that wrote the response has reported its failure in the type's own fields.
                    let is_written = completed && message != defaults(endpoint)
                        || message.fields().any(|(field, _)| set_by_tree(field));
                    let reply = Self::filled(endpoint, message, succeeded, summary, set_by_tree);
                    Self { looks_like_success: reply.looks_like_success && !is_written, ..reply }
                }
                Err(error) => Self::failure(endpoint, format!("{}: ERROR: {error:#}", report.tree)),
            },
        };
        Self { pending: report.pending.clone(), ..reply }
    }

    /// The reply to a call that ran no tree.
    pub fn failure(endpoint: &EndpointConfig<impl EndpointInterface>, summary: String) -> Self {
        match endpoint.handler {
            Handler::ExecuteTree => Self::execute_tree(endpoint, &RunResult::Refused(String::new()), summary),
            _ => Self::filled(endpoint, defaults(endpoint), false, summary, |_| false),
        }
    }

    fn filled(
        endpoint: &EndpointConfig<impl EndpointInterface>,
        mut message: Record,
        succeeded: bool,
        summary: String,
        set_by_tree: impl Fn(&str) -> bool,
    ) -> Self {
        let (mut shows_outcome, ty) = (false, message.record_type().clone());
        let outcome =
            ty.fields.iter().filter_map(|it| Some((&it.name, outcome_value(it, succeeded, &summary)?)));
        let configured = endpoint.on_failure.fields.iter().filter(|_| !succeeded);
        for (name, value) in outcome.chain(configured.map(|(name, value)| (name, value.clone()))) {
            shows_outcome |= set_by_tree(name) || message.set(name, &value).is_ok();
        }
        Self {
            message,
            succeeded,
            looks_like_success: !succeeded && !shows_outcome,
            summary,
            pending: Pending::default(),
        }
    }

    fn execute_tree(
        endpoint: &EndpointConfig<impl EndpointInterface>,
        ending: &RunResult,
        summary: String,
    ) -> Self {
        // The values of `btcpp_ros2_interfaces/msg/NodeStatus`. A halted tree is IDLE.
        let status = match ending {
            RunResult::Halted | RunResult::Preempted(_) | RunResult::Shutdown | RunResult::Suspended => 0,
            RunResult::Success => 2,
            RunResult::Failure(_)
            | RunResult::Unconfirmed
            | RunResult::Error(_)
            | RunResult::Aborted(_)
            | RunResult::Refused(_) => 3,
            RunResult::Skipped => 4,
        };
        let status = Record::map([("status", Value::Int(status))]).into();
        let message = Record::map([("node_status", status), ("return_message", truncated(&summary, None))]);
        Self { message, ..Self::filled(endpoint, defaults(endpoint), false, summary, |_| false) }
    }
}

/// The entry `response`, which the tree may have replaced with anything.
fn response(endpoint: &EndpointConfig<impl EndpointInterface>, blackboard: &Blackboard) -> Result<Record> {
    let [_, ty, _] = endpoint.interface.types();
    let value = blackboard.get(RESPONSE).unwrap_or_else(|| defaults(endpoint).into());
    let fitted = ty.coerce(&value).with_context(|| format!("`{RESPONSE}` does not fit"))?;
    fitted.as_record().cloned().context("a message is a record")
}

/// A response with no field set. Where its type is not known, it has no fields.
fn defaults(endpoint: &EndpointConfig<impl EndpointInterface>) -> Record {
    match endpoint.interface.types() {
        [_, Type::Record(response), _] => response.defaults(),
        _ => Record::map(Vec::<(String, Value)>::new()),
    }
}
