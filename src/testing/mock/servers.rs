//! The service and action servers that play mocks, and the mocks' side of the simulated transport.

use std::time::Duration;

use anyhow::{Context, Result};

use super::leaf::{LeafNames, LeafRole};
use super::{MockCall, MockScript, MockSet, ReplyId, SharedMocks, script};
use crate::comms::leaves::parameter_value;
use crate::comms::transport::{
    ActionEvent, ActionRequest, CancelOutcome, Gid, GoalId, GoalStatus, LazyValue, PublisherEvent,
    RequestNumber, ServiceEvent,
};
use crate::engine::tree::Status;
use crate::model::value::{Record, Value};
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport};

/// Each channel has one peer, so all can have the same ID.
pub(super) const PEER: Gid = Gid([1; 16]);

/// A service call or a goal that has not been answered.
pub(super) struct ServedCall {
    leaf: usize,
    channel: ChannelId,
    reply: ReplyId,
    /// The request that its end answers. An accepted goal has none until its result is asked for.
    request: Option<RequestNumber>,
    /// When it ends, if ever, and how many more ticks of its leaf must come first.
    ends_at: Option<Duration>,
    ticks_left: usize,
    /// Whether it is its leaf's latest.
    is_latest: bool,
    goal: Option<ServedGoal>,
}

struct ServedGoal {
    id: GoalId,
    names: LeafNames,
    is_accepted: bool,
    was_asked_to_cancel: bool,
    is_stopping: bool,
}

impl MockSet {
    /// The goals that the servers have not ended, in the order in which they came.
    pub fn open_goals(&self) -> Vec<MockCall> {
        let goals = self.served.iter().filter_map(|call| call.goal.as_ref());
        goals.map(|goal| MockCall::new(goal.names.clone(), self.transport.now())).collect()
    }

    fn due(&self, call: &ServedCall) -> Option<Duration> {
        call.ends_at
            .filter(|_| call.ticks_left == 0 && call.request.is_some() && !self.is_offline(call.channel))
    }

    /// Counts a further tick of a RUNNING leaf, for a script of letters.
    pub(super) fn count_tick(&mut self, leaf: usize) {
        for call in self.served.iter_mut().filter(|call| call.leaf == leaf) {
            call.ticks_left = call.ticks_left.saturating_sub(1);
        }
    }

    /// Notes it, and returns true, if renewing a call every `period` changes nothing until a mock's time comes.
    pub(super) fn note_idle_renewal(&mut self, leaf: usize, period: Duration) -> bool {
        let (record, now) = (&self.leaves[leaf], self.transport.now());
        let Some((time, channel, id)) = record.last_call else { return false };
        let MockScript::Calls(replies) = &self.mocks[id.mock].script else { return false };
        let is_idle = now < time + period
            && replies[id.index].delay <= period
            && script::reply_index(replies, self.cursors[id.mock], now) == id.index
            && !record.needs_inputs
            && self.served.iter().all(|call| call.leaf != leaf);
        if is_idle {
            // It is the deadline of a call that has been answered.
            self.transport.cancel_timeout(channel);
            self.idle_renewals.insert(leaf, (time + period, period));
        }
        is_idle
    }

    /// Starts to serve a request or a goal.
    fn accept(&mut self, leaf: usize, channel: ChannelId, message: Option<Value>) -> Option<ServedCall> {
        let mock = self.note_call(leaf, message);
        self.has_news = true;
        let mock = self.keep_mistake(mock)??;
        let (id, ticks) = self.take_reply(leaf, mock);
        self.served.iter_mut().filter(|call| call.leaf == leaf).for_each(|call| call.is_latest = false);
        self.leaves[leaf].last_call = Some((self.transport.now(), channel, id));
        let reply = self.reply(id);
        let ends_at = (reply.outcome != Status::Running).then(|| self.transport.now() + reply.delay);
        // The tick that made the call was the first R.
        let ticks_left = ticks.saturating_sub(1);
        Some(ServedCall {
            leaf,
            channel,
            reply: id,
            request: None,
            ends_at,
            ticks_left,
            is_latest: true,
            goal: None,
        })
    }

    fn on_request(&mut self, leaf: usize, channel: ChannelId, number: RequestNumber, request: Value) {
        let role = self.leaves[leaf].role;
        if role == LeafRole::ParameterSetter && self.channels[&channel].1.ends_with("/get_parameters") {
            // It only asks for the parameter's type.
            let reply = ServiceEvent::Reply(number, lazy(list_of("values", None)));
            return self.transport.deliver(channel, SimEvent::Service(reply));
        }
        let call = self.accept(leaf, channel, (role == LeafRole::ServiceCaller).then_some(request));
        self.served.extend(call.map(|call| ServedCall { request: Some(number), ..call }));
    }

    fn on_goal(
        &mut self,
        leaf: usize,
        channel: ChannelId,
        (number, id): (RequestNumber, GoalId),
        goal: Value,
    ) {
        let Some(call) = self.accept(leaf, channel, Some(goal)) else {
            return self.tell_action(channel, ActionEvent::GoalResponse(number, false));
        };
        let reply = self.reply(call.reply);
        let is_accepted = LeafRole::GoalSender.error_of(reply) != Some("rejected");
        if is_accepted {
            let feedback = reply.output("feedback").cloned();
            self.tell_action(channel, ActionEvent::GoalResponse(number, true));
            let feedback = feedback.map(|given| self.complete(leaf, 1, Some(&given))).transpose();
            if let Some(feedback) = self.keep_mistake(feedback).flatten() {
                self.tell_action(channel, ActionEvent::Feedback(id, lazy(feedback)));
            }
        }
        let names = self.leaves[leaf].names.clone();
        let goal = ServedGoal { id, names, is_accepted, was_asked_to_cancel: false, is_stopping: false };
        self.served.push(ServedCall { request: (!is_accepted).then_some(number), goal: Some(goal), ..call });
    }

    /// Answers a cancel request, or holds a request for the result.
    fn on_goal_request(
        &mut self,
        channel: ChannelId,
        (number, id): (RequestNumber, GoalId),
        is_cancel: bool,
    ) {
        let is_meant =
            |call: &&mut ServedCall| call.goal.as_ref().is_some_and(|goal| goal.id == id && goal.is_accepted);
        let (call, now) = (self.served.iter_mut().find(is_meant), self.transport.now());
        let event = match (call, is_cancel) {
            (Some(call), false) => return call.request = Some(number),
            (Some(ServedCall { leaf, reply, ends_at, ticks_left, goal: Some(goal), .. }), true)
                if !goal.is_stopping =>
            {
                let reply = &self.mocks[reply.mock].replies()[reply.index];
                if !std::mem::replace(&mut goal.was_asked_to_cancel, true) {
                    self.history.add_cancel(goal.names.clone(), now);
                    if self.leaves[*leaf].is_paused {
                        self.history.add_halt(&mut self.leaves[*leaf], now);
                    }
                }
                if !reply.refuses_cancel {
                    (goal.is_stopping, *ends_at, *ticks_left) = (true, Some(now + reply.stop_delay), 0);
                }
                let outcome = if goal.is_stopping { CancelOutcome::Agreed } else { CancelOutcome::Refused };
                ActionEvent::CancelResponse(number, outcome)
            }
            (_, true) => ActionEvent::CancelResponse(number, CancelOutcome::NotRunning),
            (None, false) => ActionEvent::Result(number, GoalStatus::Unknown, lazy(false.into())),
        };
        self.tell_action(channel, event);
    }

    /// Plays an error after which the goal runs on, if the call with this index has one. Returns whether it has.
    fn fail_with_goal_running(&mut self, index: usize) -> bool {
        let call = &self.served[index];
        let Some(goal) = call.goal.as_ref().filter(|goal| !goal.is_stopping) else { return false };
        let reply = self.reply(call.reply);
        match (LeafRole::GoalSender.error_of(reply), reply.offline) {
            (Some("timeout"), _) => self.leaves[call.leaf].has_timed_out |= !goal.was_asked_to_cancel,
            (Some("server_lost"), Some(length)) => self.begin_outage(call.channel, length),
            _ => return false,
        }
        self.served[index].ends_at = None;
        true
    }

    /// Sends the response, the result or the rejection that ends a call.
    fn end(&mut self, call: &ServedCall, number: RequestNumber) -> Result<()> {
        let (mocks, role) = (self.mocks.clone(), self.leaves[call.leaf].role);
        let reply = &mocks[call.reply.mock].replies()[call.reply.index];
        let is_stopping = call.goal.as_ref().is_some_and(|goal| goal.is_stopping);
        let error = role.error_of(reply).filter(|_| !is_stopping);
        if call.is_latest {
            self.leaves[call.leaf].scripted_end = error.map(|error| Err(error.into()));
        }
        // With any other error, a real leaf would have had no answer.
        let has_answer = !is_stopping && error.is_none_or(|error| role.can_be_told(error));
        let answer = role.receives().first().and_then(|(port, _)| reply.output(port)).filter(|_| has_answer);
        let response = match (role, &call.goal) {
            (_, Some(goal)) if !goal.is_accepted => {
                self.tell_action(call.channel, ActionEvent::GoalResponse(number, false));
                return Ok(());
            }
            (_, Some(_)) => {
                let status = match error {
                    None | Some("failed") if !is_stopping => GoalStatus::Succeeded,
                    None | Some("canceled") => GoalStatus::Canceled,
                    Some(_) => GoalStatus::Aborted,
                };
                let result = self.response(call.leaf, answer, error.is_none() && !is_stopping)?;
                self.tell_action(call.channel, ActionEvent::Result(number, status, lazy(result)));
                return Ok(());
            }
            (LeafRole::ParameterGetter, _) => {
                let value = answer.or(self.leaves[call.leaf].entry_value.as_ref()).unwrap_or(&Value::Int(0));
                list_of("values", error.is_none().then(|| parameter_value(value, None)).transpose()?)
            }
            (LeafRole::ParameterSetter, _) => {
                let fields = [("successful", error.is_none().into()), ("reason", "its mock failed".into())];
                list_of("results", Some(Record::map(fields).into()))
            }
            _ => self.response(call.leaf, answer, error.is_none())?,
        };
        self.transport.deliver(call.channel, SimEvent::Service(ServiceEvent::Reply(number, lazy(response))));
        Ok(())
    }

    /// A service's response or a goal's result. Its `success` follows the outcome, unless the mock gives it.
    fn response(&mut self, leaf: usize, given: Option<&Value>, is_success: bool) -> Result<Value> {
        let success = |value: &Value| value.as_record()?.get("success").cloned();
        let response = self.complete(leaf, 0, given)?;
        match response.as_record() {
            Some(record)
                if given.and_then(success).is_none()
                    && matches!(success(&response), Some(Value::Bool(_))) =>
            {
                let mut record = record.clone();
                record.set("success", &is_success.into()).map(|()| record.into())
            }
            _ => Ok(response),
        }
    }

    /// The whole message for the port with this index in [`LeafRole::receives`].
    pub(super) fn complete(&mut self, leaf: usize, index: usize, given: Option<&Value>) -> Result<Value> {
        let record = &self.leaves[leaf];
        let (shape, (port, _)) = (&record.received[index], record.role.receives()[index]);
        self.guesses.extend(shape.guesses(port, given));
        shape
            .complete(given, self.transport.stamp())
            .with_context(|| format!("the mock of `{}`: `{port}`", record.names.first()))
    }

    pub(super) fn tell_action(&self, channel: ChannelId, event: ActionEvent) {
        self.transport.deliver(channel, SimEvent::Action(event));
    }
}

impl Peers for MockSet {
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        if self.tf.receive(transport, channel, &outgoing) {
            return;
        }
        if let Outgoing::Open(_, address) = &outgoing {
            self.channels.insert(channel, (address.group, address.name.clone()));
        }
        let leaf = self.channels[&channel].0;
        match outgoing {
            Outgoing::Open(ChannelKind::Service, _) => {
                transport
                    .deliver(channel, SimEvent::Service(ServiceEvent::Graph { servers: 1, is_ready: true }));
            }
            Outgoing::Open(ChannelKind::Action, _) => self.announce_server(channel),
            Outgoing::Open(ChannelKind::Subscription(qos), address) => {
                self.leaves[leaf].topic.add(channel, qos, address)
            }
            Outgoing::Open(ChannelKind::Publisher(_), _) => {
                transport
                    .deliver(channel, SimEvent::Publisher(PublisherEvent::Graph { matched: 1, known: 1 }));
            }
            // A message is noted in the tick that publishes it, since its mock decides how that tick ends.
            Outgoing::Message(_) => {}
            Outgoing::Close => {
                self.channels.remove(&channel);
                self.leaves[leaf].topic.remove(channel);
            }
            Outgoing::Request(number, request) => self.on_request(leaf, channel, number, request),
            Outgoing::Action(..) if self.is_offline(channel) => {}
            Outgoing::Action(number, id, ActionRequest::Goal(goal)) => {
                self.on_goal(leaf, channel, (number, id), goal)
            }
            Outgoing::Action(number, id, request) => {
                self.on_goal_request(channel, (number, id), matches!(request, ActionRequest::Cancel));
            }
        }
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        let now = transport.now();
        let mut has_delivered = self.publish_due(now)
            | self.send_due_message(now)
            | self.end_due_outage(now)
            | self.tf.publish_due(transport);
        if let Some(index) =
            self.served.iter().position(|call| self.due(call).is_some_and(|time| time <= now))
        {
            if !self.fail_with_goal_running(index) {
                let call = self.served.remove(index);
                let ended = call.request.map_or(Ok(()), |number| self.end(&call, number));
                self.keep_mistake(ended);
            }
            has_delivered = true;
        }
        self.has_news |= has_delivered;
        has_delivered
    }

    fn next_due(&self) -> Option<Duration> {
        let calls = self.served.iter().filter_map(|call| self.due(call));
        calls
            .chain(self.next_message_due())
            .chain(self.next_stream_due())
            .chain(self.next_outage_end())
            .chain(self.tf.next_change())
            .min()
    }
}

/// A tick uses the mocks too, so they are locked only for one call at a time.
impl Peers for SharedMocks {
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        self.lock().receive(transport, channel, outgoing);
    }

    fn deliver_due(&mut self, transport: &SimTransport) -> bool {
        self.lock().deliver_due(transport)
    }

    fn next_due(&self) -> Option<Duration> {
        self.lock().next_due()
    }

    fn may_run_body(&mut self) -> bool {
        self.lock().has_news = true;
        true
    }
}

pub(super) fn lazy(value: Value) -> LazyValue {
    Box::new(|| value)
}

/// A response whose one field is a list of at most one item.
fn list_of(field: &str, item: Option<Value>) -> Value {
    Record::map([(field, Vec::from_iter(item).into())]).into()
}
