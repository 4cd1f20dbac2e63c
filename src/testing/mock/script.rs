//! What a mock is for, and what it answers.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};

use super::leaf::{LeafNames, same_name};
use super::mismatch;
use crate::engine::tree::Status;
use crate::model::value::Value;

/// A script for the leaves of one name.
#[derive(Clone, Debug)]
pub(crate) struct Mock {
    pub selector: Selector,
    /// `*` is every leaf that could not run otherwise.
    pub name: String,
    /// Some inputs, by port. With them, it answers only the calls that have those.
    pub when: Option<Value>,
    /// Whether it is a scenario's own, and so comes before those of the file.
    pub is_override: bool,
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
    Ticks(Vec<MockReply>),
    /// A reply for each call, the last for ever. The leaves share their place, as they would a server.
    Calls(Vec<MockReply>),
}

/// How one call goes.
#[derive(Clone, Debug)]
pub(crate) struct MockReply {
    /// RUNNING is a call that never ends, or a publisher that sends nothing.
    pub outcome: Status,
    pub delay: Duration,
    /// When it takes over from the replies before it. Without one it follows the last of them.
    pub at: Option<Duration>,
    pub outputs: Vec<(String, Value)>,
    /// For the `error` port of a ROS leaf.
    pub error: Option<String>,
    /// How long a goal takes to stop once its cancel is accepted.
    pub stop_delay: Duration,
    pub refuses_cancel: bool,
}

impl From<Status> for MockReply {
    fn from(outcome: Status) -> Self {
        let (delay, at, outputs, error, stop_delay, refuses_cancel) = Default::default();
        Self { outcome, delay, at, outputs, error, stop_delay, refuses_cancel }
    }
}

impl MockReply {
    pub fn output(&self, port: &str) -> Option<&Value> {
        self.outputs.iter().find(|(name, _)| name == port).map(|(_, value)| value)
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

    /// Whether it answers a call with these inputs at this time.
    pub(super) fn applies(&self, inputs: Option<&Value>, now: Duration) -> bool {
        self.replies()[0].at.is_none_or(|at| at <= now)
            && self.when.as_ref().is_none_or(|when| mismatch("", Some(when), inputs).is_none())
    }

    /// There is at least one.
    pub(super) fn replies(&self) -> &[MockReply] {
        let (MockScript::Ticks(replies) | MockScript::Calls(replies)) = &self.script;
        replies
    }

    pub fn output_ports(&self) -> impl Iterator<Item = &str> {
        self.replies().iter().flat_map(|reply| &reply.outputs).map(|(port, _)| port.as_str())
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
        let script = MockScript::Ticks(
            letters.chars().map(|letter| answer(letter).map(MockReply::from)).collect::<Result<_>>()?,
        );
        Ok(Self { selector: Selector::Any, name: name.into(), when: None, is_override: false, script })
    }
}

/// The index of the reply for a call at `now`, after `used` replies.
pub(super) fn reply_index(replies: &[MockReply], used: usize, now: Duration) -> usize {
    let taken_over = replies.iter().rposition(|reply| reply.at.is_some_and(|at| at <= now));
    let is_next = replies.get(used).is_some_and(|reply| reply.at.is_none());
    let in_turn = if is_next { used } else { used.saturating_sub(1) };
    in_turn.max(taken_over.unwrap_or_default())
}

/// Moves past the next S or F, and returns its index and how many R's came before it. With only R's, it returns one.
pub(super) fn next_ending(letters: &[MockReply], used: &mut usize) -> (usize, usize) {
    let ahead = |count| (*used + count) % letters.len();
    let ticks =
        (0..letters.len()).find(|count| letters[ahead(*count)].outcome != Status::Running).unwrap_or(0);
    let index = ahead(ticks);
    *used = index + 1;
    (index, ticks)
}
