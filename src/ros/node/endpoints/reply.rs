//! From the outcome of a run to a response or result of any type.

use anyhow::{Context, Result};

use super::config::{Endpoint, Handler, RESPONSE};
use crate::engine::blackboard::Blackboard;
use crate::engine::runner::{Pending, Report, RunResult};
use crate::model::value::{Record, Type, Value};
use crate::ros::rcl::Message;

/// The fields that carry the outcome in words.
const WORDS: [&str; 2] = ["message", "error_msg"];

pub(super) struct EndpointReply {
    pub message: Record,
    pub succeeded: bool,
    /// Whether the client could take `message` for a success when it is none.
    pub misleads: bool,
    /// The outcome, for the log.
    pub words: String,
    pub pending: Pending,
}

impl EndpointReply {
    /// What a run has to say. Where the tree came to its own end, the fields that it set stand.
    pub fn of(endpoint: &Endpoint, report: &Report, blackboard: &Blackboard) -> Self {
        let (words, succeeded) = (report.to_string(), report.is_success());
        let concluded = matches!(report.ending, RunResult::Success | RunResult::Failure(_));
        let reply = match (&endpoint.handler, &report.ending) {
            (_, RunResult::Refused(_)) => Self::failure(endpoint, words),
            (Handler::ExecuteTree, ending) => {
                Self { succeeded, ..Self::execute_tree(endpoint, ending, words) }
            }
            _ => match response(endpoint, blackboard) {
                Ok(message) => {
                    let stands =
                        |field: &str| concluded && blackboard.was_assigned(&format!("{RESPONSE}.{field}"));
                    // A tree that wrote the response has told of its failure in the type's own terms.
                    let is_written = concluded
                        && message != endpoint.interface.response().record().defaults()
                        || message.fields().any(|(field, _)| stands(field));
                    let reply = Self::filled(message, succeeded, words, stands);
                    Self { misleads: reply.misleads && !is_written, ..reply }
                }
                Err(error) => Self::failure(endpoint, format!("{}: ERROR: {error:#}", report.tree)),
            },
        };
        Self { pending: report.pending.clone(), ..reply }
    }

    /// The reply to a call that ran no tree.
    pub fn failure(endpoint: &Endpoint, words: String) -> Self {
        match endpoint.handler {
            Handler::ExecuteTree => Self::execute_tree(endpoint, &RunResult::Refused(String::new()), words),
            _ => Self::filled(endpoint.interface.response().record().defaults(), false, words, |_| false),
        }
    }

    /// This reply, or a failure that says why it cannot be sent. It may copy a large message.
    pub fn sendable(self, endpoint: &Endpoint) -> Self {
        let Err(error) = Message::new(endpoint.interface.response(), &self.message.clone().into()) else {
            return self;
        };
        let words = format!("`{RESPONSE}` cannot be sent: {error:#}");
        Self { pending: self.pending, ..Self::failure(endpoint, words) }
    }

    fn filled(mut message: Record, succeeded: bool, words: String, stands: impl Fn(&str) -> bool) -> Self {
        let mut tells = false;
        for field in &message.record_type().clone().fields {
            let value = match (field.name.as_str(), &field.ty) {
                ("success", Type::Bool) => succeeded.into(),
                ("error_msg", Type::Text { .. }) if succeeded => continue,
                (name, Type::Text { max, .. }) if WORDS.contains(&name) => shortened(&words, *max),
                _ => continue,
            };
            tells |= stands(&field.name) || message.set(&field.name, &value).is_ok();
        }
        Self { message, succeeded, misleads: !succeeded && !tells, words, pending: Pending::default() }
    }

    fn execute_tree(endpoint: &Endpoint, ending: &RunResult, words: String) -> Self {
        // The values of `btcpp_ros2_interfaces/msg/NodeStatus`. A halted tree is IDLE.
        let status = match ending {
            RunResult::Halted | RunResult::Preempted(_) | RunResult::Shutdown => 0,
            RunResult::Success => 2,
            RunResult::Failure(_) | RunResult::Error(_) | RunResult::Refused(_) => 3,
            RunResult::Skipped => 4,
        };
        let status = Record::map([("status", Value::Int(status))]).into();
        let message = Record::map([("node_status", status), ("return_message", shortened(&words, None))]);
        Self {
            message,
            ..Self::filled(endpoint.interface.response().record().defaults(), false, words, |_| false)
        }
    }
}

/// The entry `response`, which the tree may have replaced with anything.
fn response(endpoint: &Endpoint, blackboard: &Blackboard) -> Result<Record> {
    let ty = endpoint.interface.response();
    let value = blackboard.get(RESPONSE).unwrap_or_else(|| ty.defaults());
    let fitted = ty.value_type().coerce(&value).with_context(|| format!("`{RESPONSE}` does not fit"))?;
    fitted.as_record().cloned().context("a message is a record")
}

/// The node's own words, cut to a bounded field.
fn shortened(words: &str, max: Option<usize>) -> Value {
    let words = words.replace('\0', "\\0");
    let end = (0..=max.unwrap_or(usize::MAX).min(words.len())).rfind(|end| words.is_char_boundary(*end));
    words[..end.unwrap_or(0)].into()
}
