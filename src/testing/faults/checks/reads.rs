//! What leaves pass on from topics and from cached replies, and what they must not miss.

use super::{Finding, require};
use crate::engine::tree::Status;
use crate::testing::faults::Millis;
use crate::testing::faults::history::{AttemptRecord, Fact, History, Moment, NEVER};
use crate::testing::faults::schedule::{DISCOVERY_TIME, Middleware, RosName, Setup};
use crate::testing::faults::trees::LeafKind;

/// How long a message counts whose publisher the graph does not list yet.
const GRAPH_LAG: Millis = 1000;
/// The longest time that a reliable message takes, with its resend.
const RESEND_TIME: Millis = 1000;

#[derive(Clone, Copy)]
struct MessageRecord {
    published: Moment,
    peer: usize,
    name: RosName,
    data: bool,
    is_latched: bool,
    is_assured: bool,
    /// Its first delivery since the node last subscribed to the topic, and whether that was of a backlog.
    delivered: Moment,
    is_backlog: bool,
}

/// The topics as they stand at one moment.
struct TopicView {
    messages: Vec<MessageRecord>,
    subscriptions: [u32; RosName::ALL.len()],
    subscribed: [Moment; RosName::ALL.len()],
}

/// Calls `check` at each tick of a leaf that reads a topic.
fn each_read(
    history: &History,
    mut check: impl FnMut(&TopicView, Moment, usize, Status, Option<usize>) -> Finding,
) -> Finding {
    let mut view = TopicView { messages: Vec::new(), subscriptions: [0; _], subscribed: [NEVER; _] };
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::Published { peer, name, data, is_latched, is_assured, .. } => {
                let (published, delivered, is_backlog) = (moment, NEVER, false);
                view.messages.push(MessageRecord {
                    published,
                    peer,
                    name,
                    data,
                    is_latched,
                    is_assured,
                    delivered,
                    is_backlog,
                });
            }
            Fact::MessageDelivered { message, is_backlog } if view.messages[message].delivered == NEVER => {
                (view.messages[message].delivered, view.messages[message].is_backlog) = (moment, is_backlog);
            }
            Fact::Opened { name } => {
                if view.subscriptions[name as usize] == 0 {
                    view.subscribed[name as usize] = moment;
                    view.messages.iter_mut().filter(|it| it.name == name).for_each(|it| it.delivered = NEVER);
                }
                view.subscriptions[name as usize] += 1;
            }
            Fact::Closed { name } => view.subscriptions[name as usize] -= 1,
            Fact::Ticked { attempt, status, output, .. } => {
                if matches!(
                    history.attempts[attempt].leaf.kind,
                    LeafKind::ReadTopic { .. } | LeafKind::WaitForMessage
                ) {
                    check(&view, moment, attempt, status, output.filter(|_| status == Status::Success))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// When a peer left the graph, if it is not in it at `moment`. One that never was left at 0.
fn left_graph(history: &History, peer: usize, moment: Moment) -> Option<Moment> {
    match history.last(moment, |it| matches!(it, Fact::InGraph { peer: other, .. } if *other == peer)) {
        Some((_, Fact::InGraph { is_listed: true, .. })) => None,
        left => Some(left.map_or(0, |(left, _)| left)),
    }
}

pub fn messages_are_fresh(history: &History, setup: &Setup) -> Finding {
    each_read(history, |view, moment, attempt, _, output| {
        let Some(number) = output else { return Ok(()) };
        let (attempt, message, now) =
            (&history.attempts[attempt], view.messages[number], history.time(moment));
        require!(
            message.name == attempt.leaf.name && message.delivered < moment,
            moment,
            "message {number} never came"
        );
        let mut later =
            view.messages[number + 1..].iter().filter(|it| it.peer == message.peer && it.delivered < moment);
        if attempt.leaf.kind == LeafKind::WaitForMessage {
            require!(message.data, moment, "message {number} does not match");
            let is_new = message.delivered > attempt.started;
            let stood = || message.is_latched && later.clone().all(|it| it.delivered > attempt.started);
            require!(is_new || stood(), moment, "message {number} is from before the wait");
            if is_new && history.is_paused_at(attempt.run, message.delivered) {
                let resumed = history.next(message.delivered, |it| it.phase_of(attempt.run).is_some());
                let holds = later.rfind(|it| it.delivered < resumed).is_none_or(|it| it.data);
                require!(holds, moment, "message {number} came during a pause, and no longer holds");
            }
            return Ok(());
        }
        // A match is held until it is read, once.
        if attempt.leaf.kind == (LeafKind::ReadTopic { latches: true })
            && message.data
            && message.delivered > attempt.run_began
        {
            let is_same_read = |it: &Fact| {
                matches!(*it, Fact::Ticked { attempt: other, output, .. }
                    if history.attempts[other].started == attempt.started && output == Some(number))
            };
            if !history.any(message.delivered, moment, is_same_read) {
                return Ok(());
            }
        }
        require!(later.next().is_none(), moment, "message {number} is superseded");
        // A latched publisher that is back has had time to show what it sent meanwhile.
        let is_settled = || {
            let is_change = |it: &Fact| matches!(*it, Fact::Reachable { peer, .. } | Fact::InGraph { peer, .. } if peer == message.peer);
            matches!(history.last(moment, is_change), Some((back, Fact::InGraph { is_listed: true, .. })) if history.time(back) + 3 * RESEND_TIME < now)
        };
        let takes_latched = message.name != RosName::Stop || matches!(setup.stop_qos, None | Some("latched"));
        let is_old = |it: &MessageRecord| {
            it.peer == message.peer
                && history.time(it.published).max(history.time(view.subscribed[it.name as usize]))
                    + 3 * RESEND_TIME
                    < now
        };
        let is_replaced = message.is_latched
            && takes_latched
            && view.messages[number + 1..].iter().any(is_old)
            && is_settled();
        require!(!is_replaced, moment, "the publisher has replaced message {number}");
        let age = now - history.time(if message.is_backlog { message.published } else { message.delivered });
        require!(
            attempt.leaf.limit == 0 || age <= attempt.leaf.limit,
            moment,
            "message {number} is {age} ms old"
        );
        let Some(left) = left_graph(history, message.peer, moment) else { return Ok(()) };
        let is_ahead_of_graph = (left < message.delivered
            || history.time(left) < history.time(view.subscribed[message.name as usize]) + GRAPH_LAG)
            && now <= history.time(message.delivered) + GRAPH_LAG;
        // Cyclone does not say which of several publishers a message is from, and a message from one
        // that the graph never listed looks the same.
        let is_other = |it: &Fact| {
            matches!(*it, Fact::InGraph { peer, name, .. }
                if name == message.name && peer != message.peer && left_graph(history, peer, moment).is_none())
        };
        let is_ambiguous =
            (setup.middleware == Middleware::Cyclone || left == 0) && history.any(0, moment, is_other);
        require!(is_ahead_of_graph || is_ambiguous, moment, "the publisher of message {number} has gone");
        Ok(())
    })
}

pub fn matches_are_seen(history: &History, setup: &Setup) -> Finding {
    // For each attempt: when it last passed on a match.
    let mut last_match = vec![0; history.attempts.len()];
    each_read(history, |view, moment, number, _, output| {
        let attempt = &history.attempts[number];
        let from = match attempt.leaf.kind {
            LeafKind::ReadTopic { latches: false } => return Ok(()),
            LeafKind::ReadTopic { .. } if !attempt.leaf.is_named_late => attempt.run_began,
            _ => attempt.started,
        };
        if output.is_some_and(|message| view.messages[message].data) {
            last_match[number] = moment;
            return Ok(());
        }
        let takes_reliable =
            attempt.leaf.name != RosName::Stop || matches!(setup.stop_qos, None | Some("reliable"));
        // A late name's reliable subscription is opened by the leaf itself.
        let is_subscribed = |it: &MessageRecord| {
            !attempt.leaf.is_named_late || history.time(it.published) > history.time(from) + 100
        };
        let matches =
            view.messages.iter().enumerate().filter(|(_, it)| it.data && it.name == attempt.leaf.name);
        for (message, it) in matches.filter(|(_, it)| it.published > from.max(last_match[number])) {
            let is_overdue = it.is_assured
                && takes_reliable
                && is_subscribed(it)
                && history.time(it.published) + RESEND_TIME < history.time(moment)
                && !history.any(
                    it.published,
                    moment,
                    |fact| matches!(*fact, Fact::Reachable { peer, .. } if peer == it.peer),
                );
            // A match from during a pause counts only if it still holds, and so does a backlog.
            let is_excused = || {
                history.is_paused_at(attempt.run, it.published)
                    || history.any(it.published, moment, |fact| fact.pauses(attempt.run))
                        && (it.delivered == NEVER
                            || history.is_paused_at(attempt.run, it.delivered)
                            || attempt.leaf.kind == LeafKind::WaitForMessage)
            };
            // A stamp lies just before its millisecond, so this one says that the message came first.
            let predates = it.is_latched && history.time(it.published) == history.time(from);
            require!(
                !(it.delivered < moment || is_overdue) || predates || is_excused(),
                moment,
                "attempt {number} missed message {message}"
            );
        }
        Ok(())
    })
}

pub fn discovery_gets_its_time(history: &History, setup: &Setup) -> Finding {
    each_read(history, |view, moment, attempt, status, _| {
        let leaf = history.attempts[attempt].leaf;
        let is_early = history.time(moment)
            < history.time(view.subscribed[leaf.name as usize]) + DISCOVERY_TIME.min(setup.server_timeout);
        if status == Status::Failure && is_early && leaf.kind != LeafKind::WaitForMessage {
            let has_message = view.messages.iter().any(|it| it.name == leaf.name && it.delivered < moment);
            require!(
                has_message,
                moment,
                "attempt {attempt} gives up on a topic that is still being discovered"
            );
        }
        Ok(())
    })
}

pub fn cached_replies_are_fresh(history: &History, setup: &Setup) -> Finding {
    let mut replies = vec![None; history.calls.len()];
    for (moment, fact) in history.since(0) {
        match *fact {
            Fact::ReplyDelivered { call, peer } => drop(replies[call].get_or_insert((moment, peer))),
            Fact::Ticked { attempt, status: Status::Success, output: Some(call), .. } => {
                let AttemptRecord { leaf, run, .. } = history.attempts[attempt];
                let (LeafKind::CachedCall { cache }, Some((replied, peer))) =
                    (leaf.kind, replies.get(call).copied().flatten())
                else {
                    continue;
                };
                // ROS does not say which of two servers replied, so while one is left, a renewal decides.
                let was_last = |left: Moment| {
                    history.since(0).take(left).all(|(_, fact)| match *fact {
                        Fact::InGraph { peer, name, .. } if name == leaf.name => {
                            left_graph(history, peer, left + 1).is_some()
                        }
                        _ => true,
                    })
                };
                let has_left =
                    left_graph(history, peer, moment).is_some_and(|left| left > replied && was_last(left));
                require!(!has_left, moment, "the server of reply {call} has gone");
                let age = history.time(moment) - history.time(replied);
                let limit = cache
                    + if leaf.limit > 0 { leaf.limit } else { setup.server_timeout }
                    + 2 * setup.tick_period;
                // Ticks are few after the faults have healed, and a pause freezes the renewal's timeout.
                let is_delayed = || {
                    history.any(0, moment, |it| matches!(it, Fact::Healed))
                        || history.is_paused_at(run, replied)
                        || history.any(replied, moment, |it| it.pauses(run))
                };
                require!(age <= limit || is_delayed(), moment, "reply {call} is {age} ms old");
            }
            _ => {}
        }
    }
    Ok(())
}
