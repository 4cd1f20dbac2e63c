//! `SendGoal`. Dropping a [`GoalHandle`] cancels its goal, so the halt override only has to let go.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::interface::Interface;
use super::named_entity::NamedEntity;
use super::ports::{
    ErrorPort, InputSlots, NamePort, TimeoutPort, check_success, declare_check_success, fixed, nonzero,
    unstamped,
};
use crate::comms::action::{ActionClient, GoalHandle, GoalOptions, GoalUpdates};
use crate::comms::transport::{GoalId, GoalStatus};
use crate::comms::type_name::InterfaceKind;
use crate::comms::{Comms, Entity, ErrorCode, RosError};
use crate::engine::threaded::{Job, Outcome, PolledAction, Threaded, ThreadedAction};
use crate::engine::tree::{AttemptOutput, Behavior, Board, FollowedInputs, Input, Output, Ports};
use crate::model::message::Template;
use crate::model::value::{PortValue, Value};

/// The default `gap_ms` for Nav2's types. Its servers send a result before their worker thread has ended.
/// A goal that arrives in between is accepted, but never started.
const NAV2_GAP: Duration = Duration::from_millis(10);

struct SendGoal {
    name: NamePort,
    goal: Template,
    feedback: Output<Value>,
    result: Output<Value>,
    error: ErrorPort,
    timeout: TimeoutPort,
    check_success: Input<bool>,
    wait_for_cancel: Input<bool>,
    resend_on_change: bool,
    on_pause: Input<PausePolicy>,
    gap: Input<Option<Duration>>,
    default_gap: Duration,
    /// What `result` holds when there is none.
    no_result: Value,
    action: NamedEntity<ActionClient>,
    inputs: InputSlots,
    /// The entries in `goal`.
    followed: FollowedInputs,
    goals: Mutex<SentGoals>,
}

/// What the body shares with the tick thread.
#[derive(Default)]
struct SentGoals {
    /// The goal that was sent last.
    newest: Option<GoalHandle>,
    /// The one that it replaces, which runs on until the newest is accepted.
    replaced: Option<GoalHandle>,
    /// The goal's value as a tick last saw it, if the body has not looked at that yet.
    wanted: Option<Result<GoalValue>>,
    /// The version of the inputs that a tick last saw.
    seen: Option<u64>,
    waker: Option<Waker>,
}

/// A goal's message, and for `resend_on_change` the same without its stamps.
#[derive(Clone)]
struct GoalValue {
    message: Value,
    unstamped: Option<Value>,
    /// The latest version of [`SendGoal::followed`] that is known to give this value.
    version: u64,
}

/// One run of the body.
struct GoalAttempt {
    client: Arc<ActionClient>,
    options: GoalOptions,
    sent: GoalValue,
    /// Whether a tick has changed the goal since the leaf started.
    has_changed: bool,
    /// The ID of a goal that goes out when it has been committed.
    next_id: Option<GoalId>,
    /// Whether the newest goal is from before a restart.
    is_reclaimed: bool,
}

/// The value of the `on_pause` port.
#[derive(Clone, Copy, PartialEq)]
enum PausePolicy {
    Resend,
    Finish,
    Fail,
}

impl PortValue for PausePolicy {
    const TYPE: &'static str = String::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        Ok(match value.as_str().map(|word| word.trim().to_lowercase()).as_deref() {
            Some("resend") => Self::Resend,
            Some("finish") => Self::Finish,
            Some("fail") => Self::Fail,
            _ => bail!("expected resend, finish or fail, found {}", value.describe()),
        })
    }

    fn into_value(self) -> Value {
        ["resend", "finish", "fail"][self as usize].into()
    }
}

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let (name, interface) =
        (ports.input("action_name"), Interface::declare(ports, comms, InterfaceKind::Action));
    let [goal, result, feedback] = &interface.parts;
    let (goal, followed) = ports.follow(|ports| ports.message("goal", goal));
    let (feedback, result) = (ports.typed_output("feedback", feedback), ports.typed_output("result", result));
    let (error, timeout) = (ErrorPort::declare(ports), ports.optional("timeout_ms"));
    let check_success = declare_check_success(ports);
    let wait_for_cancel = ports.input_or("wait_for_cancel", true);
    ports.describe("If false, it neither waits for halted goals to end nor is waited for");
    let resend_on_change = fixed(ports, "resend_on_change", false);
    ports.describe("Send the goal again, without stopping, when its value changes");
    let on_pause = ports.input_or("on_pause", PausePolicy::Resend);
    ports.describe(
        "resend: cancel, and send it again on resume; finish: let it run; fail: cancel, and fail on resume",
    );
    let gap = ports.optional("gap_ms");
    ports.describe("The least time since the action's last goal ended; by default 10 for nav2_msgs, else 0");
    let default_gap = if interface.name.starts_with("nav2_msgs/") { NAV2_GAP } else { Duration::ZERO };
    let (goal, no_result) = (goal.context("no goal")?, interface.defaults(1));
    let find = move |comms: &Comms, name: &str| comms.action(name, &interface.name);
    let action = NamedEntity::declare(ports, comms, ("action", "action_name", &name), find);
    let (inputs, goals) = (InputSlots::of(ports), Mutex::default());
    let leaf = SendGoal {
        name,
        goal,
        feedback,
        result,
        error,
        timeout,
        check_success,
        wait_for_cancel,
        resend_on_change,
        on_pause,
        gap,
        default_gap,
        no_result,
        action,
        inputs,
        followed,
        goals,
    };
    Ok(Box::new(Threaded::polled(leaf, ports)))
}

impl SendGoal {
    fn begin(&self, job: &Job) -> Result<GoalAttempt> {
        *self.goals.lock() = SentGoals { waker: Some(job.waker()), ..SentGoals::default() };
        let (client, comms) = (self.action.get(job.get(&self.name)?)?, &self.action.comms);
        comms.refuse_own_name(&*client)?;
        let options = GoalOptions {
            timeout: nonzero(job.get(&self.timeout)?).map(|length| {
                (length, comms.now().unpaused.saturating_add(length.saturating_sub(job.restored_after())))
            }),
            wait_for_cancel: job.get(&self.wait_for_cancel)?,
            cancel_on_pause: job.get(&self.on_pause)? != PausePolicy::Finish,
            gap: job.get(&self.gap)?.unwrap_or(self.default_gap),
            is_durable: job.is_durable(),
        };
        let unstamped = self.resend_on_change.then(|| unstamped(&self.goal, job.inputs())).transpose()?;
        let sent = GoalValue { message: job.fill(&self.goal)?, unstamped, version: 0 };
        let restored: Option<GoalId> = job.restored_intent().map(str::parse).transpose()?;
        if let Some(id) = restored {
            let mut goals = self.goals.lock();
            job.check_halt()?;
            goals.newest = Some(client.reclaim(id, (options, &comms.run), job.waker()));
        }
        // A run that begins paused fills in the goal when it is resumed.
        let next_id = (restored.is_none() && !comms.run.is_paused()).then(|| comms.new_goal_id());
        Ok(GoalAttempt {
            client,
            options,
            sent,
            has_changed: false,
            next_id,
            is_reclaimed: restored.is_some(),
        })
    }

    fn send(&self, job: &Job, attempt: &GoalAttempt, id: GoalId) -> Result<()> {
        // A halt sets its flag before it takes this lock, so it either stops the goal here or finds it.
        let mut goals = self.goals.lock();
        job.check_halt()?;
        let goal = attempt.client.send(
            id,
            attempt.sent.message.clone(),
            (attempt.options, &self.action.comms.run),
            goals.newest.as_ref(),
            job.waker(),
        );
        goals.replaced = goals.newest.replace(goal);
        drop(goals);
        attempt.client.dispatch();
        Ok(())
    }

    /// Makes the value that a tick last saw the one to send. Returns whether it is a new one.
    fn take_change(&self, attempt: &mut GoalAttempt) -> Result<bool> {
        let Some(wanted) = self.goals.lock().wanted.take().transpose()? else { return Ok(false) };
        if wanted.unstamped == attempt.sent.unstamped {
            attempt.sent.version = wanted.version;
            return Ok(false);
        }
        (attempt.sent, attempt.has_changed) = (wanted, true);
        Ok(true)
    }

    /// Reports which inputs the newest goal is for, once its server has answered it.
    fn confirm(&self, sent: &GoalValue) {
        let goals = self.goals.lock();
        let wanted = goals.wanted.iter().flatten().find(|wanted| wanted.unstamped == sent.unstamped);
        self.followed.confirm(wanted.unwrap_or(sent).version);
    }

    /// `None` if there is no goal, because a pause has cancelled it or the leaf is halted.
    fn take_updates(&self) -> Option<GoalUpdates> {
        let mut goals = self.goals.lock();
        let updates = goals.newest.as_ref()?.take_updates();
        if let Some(replaced) = goals.replaced.take_if(|_| updates.is_accepted) {
            replaced.retire();
        }
        Some(updates)
    }

    /// Leaves any result in `result`.
    fn step(
        &self,
        job: &Job,
        state: &mut Option<GoalAttempt>,
        result: &mut Option<Value>,
    ) -> Poll<Result<()>> {
        let attempt = match state {
            Some(attempt) => attempt,
            None => state.insert(self.begin(job)?),
        };
        loop {
            if let Some(id) = attempt.next_id {
                ready!(job.poll_commit(id));
                (attempt.next_id, attempt.is_reclaimed) = (None, false);
                self.send(job, attempt, id)?;
            }
            let Some(updates) = self.take_updates() else {
                if self.action.comms.run.wake_on_resume(job.waker()) {
                    return Poll::Pending;
                }
                if !self.take_change(attempt)? && !attempt.has_changed {
                    // With fresh stamps.
                    attempt.sent.message = job.fill(&self.goal)?;
                }
                attempt.next_id = Some(self.action.comms.new_goal_id());
                continue;
            };
            if updates.is_accepted || updates.end.is_some() {
                self.confirm(&attempt.sent);
            }
            if let Some(feedback) = updates.feedback.filter(|_| self.feedback.slot().is_some()) {
                job.set(&self.feedback, feedback());
            }
            // A server may abort a goal to cancel it, but after a restart that may also have been long before.
            let was_paused = |status| match status {
                GoalStatus::Succeeded => false,
                GoalStatus::Aborted if attempt.is_reclaimed => false,
                _ => updates.was_paused,
            };
            match updates.end.transpose()? {
                Some((status, _))
                    if updates.was_never_sent
                        || was_paused(status) && job.get(&self.on_pause)? == PausePolicy::Resend =>
                {
                    job.withdraw_intent();
                    let mut goals = self.goals.lock();
                    (goals.newest, goals.replaced) = (None, None);
                }
                Some((status, value)) => {
                    let result = result.insert(value());
                    check_status(attempt, status, was_paused(status), result)?;
                    if job.get(&self.check_success)? {
                        check_success(&*attempt.client, result)?;
                    }
                    return Poll::Ready(Ok(()));
                }
                // One goal at a time awaits acceptance, so that the server gets them in order.
                None if updates.is_accepted && !updates.was_paused && self.take_change(attempt)? => {
                    attempt.next_id = Some(self.action.comms.new_goal_id())
                }
                None => return Poll::Pending,
            }
        }
    }
}

fn check_status(
    attempt: &GoalAttempt,
    status: GoalStatus,
    was_paused: bool,
    result: &Value,
) -> Result<(), RosError> {
    let messages =
        ["error_msg", "message"].iter().filter_map(|field| result.as_record()?.get(field)?.as_str());
    let message: String =
        messages.filter(|message| !message.is_empty()).map(|message| format!(": {message}")).collect();
    let action = &attempt.client.address().name;
    match status {
        GoalStatus::Succeeded => Ok(()),
        _ if was_paused => {
            // After a restart, the last feedback does not show how far the goal got.
            let code = if attempt.is_reclaimed { ErrorCode::Canceled } else { ErrorCode::Paused };
            Err(code.because(format!("a pause cancelled the goal of `{action}`{message}")))
        }
        GoalStatus::Canceled => {
            Err(ErrorCode::Canceled
                .because(format!("someone else cancelled the goal of `{action}`{message}")))
        }
        _ => Err(ErrorCode::Aborted.because(format!("`{action}` aborted the goal{message}"))),
    }
}

impl ThreadedAction for SendGoal {
    fn run(&self, job: &mut Job) -> Outcome {
        job.wait_polling(self)
    }

    fn halt(&self) {
        *self.goals.lock() = SentGoals::default();
    }

    fn watch(&self, board: &Board) -> Result<()> {
        if !self.resend_on_change {
            return Ok(());
        }
        let (mut goals, version) = (self.goals.lock(), self.inputs.version(board));
        if goals.seen.replace(version) != Some(version) {
            self.inputs.require(board)?;
            let version = self.followed.version(&board.blackboard);
            let value = |unstamped| {
                Ok(GoalValue { message: board.fill(&self.goal)?, unstamped: Some(unstamped), version })
            };
            goals.wanted = Some(unstamped(&self.goal, &board.blackboard).and_then(value));
            if let Some(waker) = &goals.waker {
                waker.wake_by_ref();
            }
        }
        Ok(())
    }
}

impl PolledAction for SendGoal {
    type State = Option<GoalAttempt>;

    fn poll(&self, job: &Job, state: &mut Self::State) -> Poll<Outcome> {
        let mut result = None;
        let outcome = ready!(self.step(job, state, &mut result));
        self.halt();
        job.set(&self.result, result.unwrap_or_else(|| self.no_result.clone()));
        Poll::Ready(self.error.finish_job(job, outcome))
    }

    fn attempt_outputs(&self) -> Vec<AttemptOutput> {
        let result = AttemptOutput::new(&self.result).reset_to(self.no_result.clone());
        vec![AttemptOutput::new(&self.feedback).retract_at_start(), result, self.error.attempt_output()]
    }
}
