//! Mocks that stand in for a robot, for `bt run` and `bt test`.
//!
//! The ROS leaves are the real ones, and their mocks are `servers` and `publishers` on the simulated
//! transport. Each leaf has channels of its own, so a mock can be chosen by the leaf's name. Any other
//! leaf with a mock is replaced by a `mock_leaf`.

mod check;
mod frames;
mod history;
mod inputs;
mod install;
mod leaf;
mod matching;
mod message_shape;
mod mock_leaf;
mod observed_leaf;
mod outages;
mod publishers;
mod run;
mod script;
mod servers;
mod streams;
mod usage;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use parking_lot::Mutex;

pub(crate) use frames::{MockFrame, MockPose};
pub(crate) use history::{CallHistory, MAX_CALLS, MockCall};
pub(crate) use leaf::same_name;
pub(crate) use matching::mismatch;
pub(crate) use run::{MockedRun, RunListener};
pub(crate) use script::{Mock, MockReply, MockScript, Selector};

use crate::model::value::Value;
use crate::testing::sim::{ChannelId, SimTransport};
use frames::FramePublisher;
use leaf::{LeafRecord, LeafRole};
use publishers::ServedWait;
use servers::ServedCall;
use streams::MessageStream;
use usage::MockUsage;

/// The mocks of one run, the leaves that they answer, and what has happened to them.
pub(crate) struct MockSet {
    mocks: Arc<[Mock]>,
    /// For each mock, how many of its replies are behind it.
    cursors: Vec<usize>,
    /// The replies that have yet to take over, in order: each one's time, its mock and its index.
    timed_replies: VecDeque<(Duration, usize, usize)>,
    /// The ROS leaves and the mocked ones. A leaf's index is the group of its channels.
    leaves: Vec<LeafRecord>,
    /// The index of each tree's first leaf, and that of the next leaf to be built.
    first_leaves: Vec<usize>,
    next_leaf: usize,
    /// The names of the leaves that were left as they are.
    real: BTreeSet<String>,
    transport: Arc<SimTransport>,
    /// The leaf and the full name of each open channel.
    channels: BTreeMap<ChannelId, (usize, String)>,
    /// The service calls and goals that a server has yet to answer.
    served: Vec<ServedCall>,
    waits: Vec<ServedWait>,
    streams: Vec<MessageStream>,
    /// Whether the run has begun, and so buffers what the streams send.
    has_begun: bool,
    /// The full name of each action whose server is out of reach, and when it returns.
    outages: BTreeMap<String, Duration>,
    tf: FramePublisher,
    usage: MockUsage,
    pub history: CallHistory,
    /// Whether something has happened since the last tick that the next one may see.
    pub has_news: bool,
    /// For each cached call that will only get the same reply again: when it is next renewed, and how often.
    pub idle_renewals: BTreeMap<usize, (Duration, Duration)>,
    /// The first mistake in a mock that showed only when it was called.
    pub mistake: Option<Error>,
    /// The fields that were made up for types that are not known here.
    pub guesses: BTreeSet<String>,
}

type SharedMocks = Arc<Mutex<MockSet>>;

/// A reply, by the index of its mock and its own index there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ReplyId {
    mock: usize,
    index: usize,
}

impl MockSet {
    fn new(mocks: Vec<Mock>, watched: Vec<String>, transport: Arc<SimTransport>) -> Self {
        let mut timed_replies = Vec::new();
        for (mock, script) in mocks.iter().enumerate() {
            for (index, reply) in script.replies().iter().enumerate() {
                let at = reply.at.or((index == 0).then_some(Duration::ZERO));
                timed_replies.extend(at.map(|at| (at, mock, index)));
            }
        }
        timed_replies.sort();
        Self {
            cursors: vec![0; mocks.len()],
            mocks: mocks.into(),
            timed_replies: timed_replies.into(),
            leaves: Vec::new(),
            first_leaves: Vec::new(),
            next_leaf: 0,
            real: BTreeSet::new(),
            transport,
            channels: BTreeMap::new(),
            served: Vec::new(),
            waits: Vec::new(),
            streams: Vec::new(),
            has_begun: false,
            outages: BTreeMap::new(),
            tf: FramePublisher::default(),
            usage: MockUsage::default(),
            history: CallHistory::new(watched),
            has_news: false,
            idle_renewals: BTreeMap::new(),
            mistake: None,
            guesses: BTreeSet::new(),
        }
    }

    /// The mocks that may answer a leaf, each with its priority.
    fn fitting<'a>(&'a self, leaf: &'a LeafRecord) -> impl Iterator<Item = (impl Ord, usize)> + 'a {
        self.mocks.iter().enumerate().filter_map(move |(index, mock)| {
            let is_allowed = match leaf.role {
                // What a topic's mock gives to readers is not used up by publishing on it.
                LeafRole::Publisher => mock.output_ports().next().is_none(),
                LeafRole::Reader | LeafRole::Waiter | LeafRole::Taker => mock.when.is_none(),
                LeafRole::Replaced { could_run } => !could_run || mock.name != "*",
                _ => true,
            };
            let rank = mock.rank(&leaf.names).filter(|_| is_allowed)?;
            Some(((rank, mock.is_override, mock.when.is_some()), index))
        })
    }

    /// The mock that answers a call with these inputs now.
    fn choose(&self, leaf: usize, inputs: Option<&Value>) -> Option<usize> {
        let now = self.transport.now();
        let applies = |(_, mock): &(_, usize)| self.mocks[*mock].applies(inputs, now);
        self.fitting(&self.leaves[leaf]).filter(applies).max().map(|(_, mock)| mock)
    }

    /// Notes a call of a leaf, which has sent `message`, and returns its mock. Only `Publish` may have none.
    fn note_call(&mut self, leaf: usize, message: Option<Value>) -> Result<Option<usize>> {
        let record = &mut self.leaves[leaf];
        let inputs = record.inputs_with(message);
        self.history.add_call(record, self.transport.now(), inputs.as_ref());
        self.note_misses(leaf, inputs.as_ref());
        let (mock, record) = (self.choose(leaf, inputs.as_ref()), &self.leaves[leaf]);
        if mock.is_none() && record.role != LeafRole::Publisher {
            let (name, inputs) = (record.names.first(), inputs.unwrap_or(false.into()));
            bail!("no `when` of the mock of `{name}` matches the call {inputs}; add a reply with no `when`");
        }
        Ok(mock)
    }

    /// Takes a mock's next reply. For a script of letters, also returns how many R's come before it.
    fn take_reply(&mut self, leaf: usize, mock: usize) -> (ReplyId, usize) {
        let (index, ticks) = match &self.mocks[mock].script {
            MockScript::Ticks(letters) => script::next_ending(letters, &mut self.leaves[leaf].letters_used),
            MockScript::Calls(replies) => {
                let index = script::reply_index(replies, self.cursors[mock], self.transport.now());
                self.cursors[mock] = index + 1;
                (index, 0)
            }
        };
        self.usage.replies.insert(ReplyId { mock, index });
        (ReplyId { mock, index }, ticks)
    }

    fn reply(&self, id: ReplyId) -> &MockReply {
        &self.mocks[id.mock].replies()[id.index]
    }

    /// Whether the same call at the same time would count, or get another reply. Its tick must not be skipped.
    fn counts_calls(&self, leaf: usize, reply: Option<ReplyId>) -> bool {
        let has_next = |id: ReplyId| match &self.mocks[id.mock].script {
            MockScript::Ticks(_) => true,
            MockScript::Calls(replies) => replies.get(id.index + 1).is_some_and(|next| next.at.is_none()),
        };
        self.leaves[leaf].is_watched || reply.is_some_and(has_next)
    }

    /// Keeps the first error, which ends the run at the next tick of a leaf.
    fn keep_mistake<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| _ = self.mistake.get_or_insert(error)).ok()
    }
}
