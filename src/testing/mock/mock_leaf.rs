//! The leaf that plays a mock.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::ros_leaves::RosLeaf;
use super::script::reply_index;
use super::{LeafNames, MAX_CALLS, Mock, MockCall, MockReply, MockScript, MockSet};
use crate::engine::tree::{Behavior, Board, Input, NodeState, Output, Ports, Status};
use crate::model::message::{Template, parse_yaml};
use crate::model::value::{Path, Record, Type, Value};

pub(super) struct MockLeaf {
    mock_set: Arc<MockSet>,
    names: LeafNames,
    ros: Option<RosPorts>,
    /// Whether the real leaf works on a thread: it starts after the tick, and ends in a later one.
    threaded: bool,
    inputs: Vec<(String, Argument)>,
    outputs: Vec<(String, Output<Value>)>,
    /// Its place in a script of ticks.
    ticks: usize,
    active: Option<ActiveCall>,
}

struct RosPorts {
    leaf: &'static RosLeaf,
    peer: Option<Input<Arc<str>>>,
    timeout: Input<Option<Duration>>,
    check_success: Input<bool>,
}

enum Argument {
    Literal(Value),
    Entry(Input<Option<Value>>),
    Message(Template),
}

/// A call in progress.
struct ActiveCall {
    mock: Option<usize>,
    /// The index of its reply, and where the mock's cursor was before.
    reply: usize,
    cursor: usize,
    since: Duration,
    /// Whether it is a service call from a catch on halt, which is sent although it is halted at once.
    detached: bool,
    /// Its index among the calls that are kept.
    logged: Option<usize>,
}

impl MockLeaf {
    pub fn new(
        mock_set: Arc<MockSet>,
        ports: &mut Ports,
        mut names: LeafNames,
        leaf: Option<&'static RosLeaf>,
        threaded: bool,
    ) -> Self {
        let ros = leaf.map(|leaf| RosPorts {
            leaf,
            peer: leaf.peer.map(|(_, port)| ports.input(port)),
            timeout: ports.optional("timeout_ms"),
            check_success: ports.input_or("check_success", true),
        });
        let selector = leaf.and_then(|leaf| Some(leaf.peer?.0));
        names.ros = selector.zip(ros.as_ref().and_then(|ros| ports.known(ros.peer.as_ref()?)));

        let given =
            || ports.attributes().iter().filter(|given| given.name != "name" && !given.name.starts_with('_'));
        let (written, known): (Vec<String>, Vec<String>) = match leaf {
            Some(leaf) => leaf.outputs().map(|port| (port.into(), port.into())).unzip(),
            None => {
                let fitting = mock_set.mocks.iter().filter(|mock| mock.rank(&names).is_some());
                let mut written: Vec<_> = fitting.flat_map(Mock::output_ports).map(String::from).collect();
                written.sort();
                written.dedup();
                (written, given().map(|given| given.name.to_string()).collect())
            }
        };
        let read: Vec<_> = given().filter(|given| !written.iter().any(|port| given.name == port)).collect();
        let mut inputs = Vec::new();
        for given in read {
            let is_message = leaf.is_some_and(|leaf| leaf.sends == Some(&given.name));
            inputs.extend(
                argument(ports, &given.name, &given.value, is_message).map(|it| (given.name.to_string(), it)),
            );
        }
        let outputs = written.into_iter().map(|port| (port.clone(), ports.output(&port))).collect();

        let mut log = mock_set.log.lock();
        log.unnamed.extend(selector.filter(|_| names.ros.is_none()));
        log.made.push((names.clone(), known));
        drop(log);
        let threaded = leaf.map_or(threaded, |leaf| leaf.threaded);
        // A cached call answers at once when it has a reply, which is what makes it safe as a guard.
        let threaded = threaded && ports.text("cache_ms").is_none();
        Self { mock_set, names, ros, threaded, inputs, outputs, ticks: 0, active: None }
    }

    fn start(&mut self, board: &mut Board) -> Result<ActiveCall> {
        if let Some(RosPorts { leaf: RosLeaf { peer: Some((selector, _)), .. }, peer: Some(name), .. }) =
            &self.ros
        {
            self.names.ros = Some((*selector, board.get(name)?));
        }
        // What a topic's mock gives to readers is not used up by publishing on it.
        let publishes = self.is(RosLeaf::is_publisher);
        let mock =
            self.mock_set.choose(&self.names, |mock| !publishes || mock.output_ports().next().is_none());
        match &self.names.ros {
            _ if mock.is_some() || publishes => {}
            Some((selector, name)) => bail!("the {} `{name}` has no mock; add one", selector.key()),
            None => bail!("this leaf has no mock; add one"),
        }
        let (inputs, since) = (self.read_inputs(board)?, board.tick_time());
        let detached = board.dispatcher.catching && self.is(RosLeaf::is_service);
        let mut active = ActiveCall { mock, reply: 0, cursor: 0, since, detached, logged: None };
        let mut log = self.mock_set.log.lock();
        if self.mock_set.watches(&self.names) && log.record.calls.len() < MAX_CALLS {
            active.logged = Some(log.record.calls.len());
            log.record.calls.push(Some(MockCall { leaf: self.names.clone(), time: since, inputs }));
            // Every call counts, so no tick that may make one is skipped.
            board.wake_at(since);
        }
        if let Some((mock, MockScript::Calls(replies))) =
            mock.map(|mock| (mock, &self.mock_set.mocks[mock].script))
        {
            active.reply = reply_index(replies, log.cursors[mock], since);
            active.cursor = std::mem::replace(&mut log.cursors[mock], active.reply + 1);
            let later = &replies[active.reply + 1..];
            let next_call = later.first().filter(|next| next.at.is_none()).map(|_| since);
            next_call.or(later.iter().find_map(|reply| reply.at)).inspect(|time| board.wake_at(*time));
            let feedback = output(&replies[active.reply], "feedback").filter(|_| self.ros.is_some());
            self.write(board, "feedback", feedback)?;
        }
        Ok(active)
    }

    /// Answers one tick of a call.
    fn proceed(&mut self, active: &ActiveCall, board: &mut Board) -> Result<Status> {
        let mock_set = self.mock_set.clone();
        let reply = match active.mock.map(|mock| &mock_set.mocks[mock].script) {
            None => &MockReply::from(Status::Success),
            Some(MockScript::Calls(replies)) => &replies[active.reply],
            Some(MockScript::Ticks(answers)) => {
                let answer = answers[self.ticks % answers.len()];
                self.ticks += 1;
                board.wake_at(active.since);
                return if answer.is_finished() { self.finish(&answer.into(), board) } else { Ok(answer) };
            }
        };
        let timeout = self.ros.as_ref().map(|ros| board.get(&ros.timeout)).transpose()?.flatten();
        let ends = reply.outcome.is_finished().then_some(reply.delay);
        let timed_out =
            timeout.filter(|timeout| !timeout.is_zero() && ends.is_none_or(|ends| *timeout < ends));
        let Some(length) = timed_out.or(ends) else { return Ok(Status::Running) };
        if !board.reached(active.since + length.max(Duration::from_nanos(self.threaded.into()))) {
            return Ok(Status::Running);
        }
        match timed_out {
            Some(_) => {
                self.finish(&MockReply { error: Some("timeout".into()), ..Status::Failure.into() }, board)
            }
            None => self.finish(reply, board),
        }
    }

    fn finish(&self, reply: &MockReply, board: &mut Board) -> Result<Status> {
        let Some(ros) = &self.ros else {
            reply.outputs.iter().try_for_each(|(port, value)| self.write(board, port, Some(value)))?;
            let failed = reply.outcome == Status::Failure;
            return Ok(if failed {
                board.fail(reply.error.as_deref().unwrap_or("its mock failed"))
            } else {
                reply.outcome
            });
        };
        let answer = ros.leaf.answer.and_then(|port| output(reply, port));
        let refused = answer.and_then(|answer| answer.as_record()?.get("success")).map(Value::plain);
        let refused = ros.leaf.is_service() && matches!(refused, Some(Value::Bool(false)));
        let failed = reply.outcome == Status::Failure || (refused && board.get(&ros.check_success)?);
        let error = if failed { reply.error.as_deref().unwrap_or(ros.leaf.error) } else { "" };
        // The entry of a response or a result never keeps an earlier value.
        let empty = Value::from(Record::map(Vec::<(String, Value)>::new()));
        let answer = answer.or(ros.leaf.sends.map(|_| &empty));
        self.write(board, ros.leaf.answer.unwrap_or_default(), answer)?;
        self.write(board, "error", Some(&error.into()))?;
        Ok(if failed { board.fail(&format!("{error}: its mock failed")) } else { Status::Success })
    }

    fn read_inputs(&self, board: &Board) -> Result<Value> {
        let mut values = Vec::new();
        for (port, argument) in &self.inputs {
            let value = match argument {
                Argument::Literal(value) => Some(value.clone()),
                // It may be an output that the mock does not set.
                Argument::Entry(input) => board.get_if_set(input)?.flatten(),
                Argument::Message(message) => {
                    Some(board.fill(message).with_context(|| format!("port `{port}`"))?)
                }
            };
            values.extend(value.map(|value| (port, value)));
        }
        Ok(Record::map(values).into())
    }

    fn write(&self, board: &mut Board, port: &str, value: Option<&Value>) -> Result<()> {
        let output = self.outputs.iter().find(|(name, _)| name == port);
        output.zip(value).map_or(Ok(()), |((_, output), value)| board.set(output, value.clone()))
    }

    fn is(&self, test: fn(&RosLeaf) -> bool) -> bool {
        self.ros.as_ref().is_some_and(|ros| test(ros.leaf))
    }
}

impl Behavior for MockLeaf {
    fn tick(&mut self, _: &mut NodeState, board: &mut Board) -> Result<Status> {
        let active = self.active.take().map_or_else(|| self.start(board), Ok)?;
        let status = self.proceed(&active, board)?;
        self.active = (status == Status::Running).then_some(active);
        Ok(status)
    }

    fn halt(&mut self, _: &mut NodeState, board: &mut Board) {
        let Some(active) = self.active.take() else { return };
        let (mut log, time) = (self.mock_set.log.lock(), board.tick_time());
        if !self.threaded || active.since < time {
            if log.record.halts.len() < MAX_CALLS {
                log.record.halts.push(MockCall { leaf: self.names.clone(), time, inputs: false.into() });
            }
        } else if !active.detached {
            // A threaded leaf that is started and halted in one tick never runs.
            active.logged.and_then(|index| log.record.calls.get_mut(index)).map(Option::take);
            active.mock.inspect(|mock| log.cursors[*mock] = active.cursor);
        }
    }
}

fn argument(ports: &mut Ports, port: &str, text: &str, is_message: bool) -> Option<Argument> {
    Some(match text.trim() {
        _ if is_message => Argument::Message(ports.message(port, &Type::Any)?),
        _ if text == "=" || Path::in_braces(text).is_some() => Argument::Entry(ports.optional(port)),
        map if map.starts_with('{') => Argument::Literal(parse_yaml(map).unwrap_or_else(|_| text.into())),
        _ => Argument::Literal(Value::from_literal(text)),
    })
}

fn output<'a>(reply: &'a MockReply, port: &str) -> Option<&'a Value> {
    reply.outputs.iter().find(|(name, _)| name == port).map(|(_, value)| value)
}
