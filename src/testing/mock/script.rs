//! What a mock is for, and what it answers.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};

use super::{LeafNames, same_name};
use crate::engine::tree::Status;
use crate::model::value::Value;

/// A script for the leaves of one name.
#[derive(Clone, Debug)]
pub(crate) struct Mock {
    pub selector: Selector,
    /// `*` is every leaf that could not run otherwise.
    pub name: String,
    pub script: MockScript,
}

/// Which of a leaf's names a mock goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Any,
    /// Its `name` attribute or its type.
    Name,
    Service,
    Action,
    Topic,
}

#[derive(Clone, Debug)]
pub(crate) enum MockScript {
    /// An answer for each tick, round and round. Each leaf keeps its own place.
    Ticks(Vec<Status>),
    /// A reply for each call, the last for ever. The leaves share their place, as they would a server.
    Calls(Vec<MockReply>),
}

/// How one call goes.
#[derive(Clone, Debug)]
pub(crate) struct MockReply {
    /// RUNNING is a call that never ends.
    pub outcome: Status,
    pub delay: Duration,
    /// When it takes over from the replies before it. Without one it follows the last of them.
    pub at: Option<Duration>,
    pub outputs: Vec<(String, Value)>,
    /// For the `error` port of a ROS leaf.
    pub error: Option<String>,
}

impl From<Status> for MockReply {
    fn from(outcome: Status) -> Self {
        Self { outcome, delay: Duration::ZERO, at: None, outputs: Vec::new(), error: None }
    }
}

impl Selector {
    /// Whether a mock with this selector can name a peer of that kind.
    pub(super) fn covers(self, peer: Self) -> bool {
        self == peer || self == Self::Any
    }

    /// The word for it, in a scenario and in a message.
    pub fn key(self) -> &'static str {
        match self {
            Self::Any | Self::Name => "name",
            Self::Service => "service",
            Self::Action => "action",
            Self::Topic => "topic",
        }
    }
}

impl Mock {
    /// How well it fits a leaf, if at all: its `name` beats its ROS name, then its type, then `*`.
    pub(super) fn rank(&self, leaf: &LeafNames) -> Option<u8> {
        let by_name = matches!(self.selector, Selector::Any | Selector::Name);
        let peer = leaf.ros.as_ref().filter(|(peer, _)| self.selector.covers(*peer));
        let fits = [
            self.name == "*" && by_name,
            self.name == "*" && peer.is_some(),
            by_name && *leaf.type_id == self.name,
            peer.is_some_and(|(_, name)| same_name(name, &self.name)),
            by_name && leaf.instance.as_deref() == Some(&self.name),
        ];
        fits.iter().rposition(|fits| *fits).map(|rank| rank as u8)
    }

    pub(super) fn output_ports(&self) -> impl Iterator<Item = &str> {
        let replies = match &self.script {
            MockScript::Ticks(_) => &[][..],
            MockScript::Calls(replies) => replies,
        };
        replies.iter().flat_map(|reply| &reply.outputs).map(|(port, _)| port.as_str())
    }
}

/// Reads `NAME=RRS`.
impl FromStr for Mock {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, letters) = text.rsplit_once('=').context("write NAME=LETTERS, such as Drive=RRS")?;
        ensure!(!name.is_empty() && !letters.is_empty(), "write a name before `=`, and letters after it");
        let answer = |letter: char| match letter.to_ascii_uppercase() {
            'R' => Ok(Status::Running),
            'S' => Ok(Status::Success),
            'F' => Ok(Status::Failure),
            _ => bail!("`{letter}` is not R (RUNNING), S (SUCCESS) or F (FAILURE)"),
        };
        let script = MockScript::Ticks(letters.chars().map(answer).collect::<Result<_>>()?);
        Ok(Self { selector: Selector::Any, name: name.into(), script })
    }
}

/// The index of the reply for a call at `now`, after `used` replies.
pub(super) fn reply_index(replies: &[MockReply], used: usize, now: Duration) -> usize {
    let taken_over = replies.iter().rposition(|reply| reply.at.is_some_and(|at| at <= now));
    let is_next = replies.get(used).is_some_and(|reply| reply.at.is_none());
    let in_turn = if is_next { used } else { used.saturating_sub(1) };
    in_turn.max(taken_over.unwrap_or_default())
}
