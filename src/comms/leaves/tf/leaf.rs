//! A leaf that looks up a transform. It answers in its first tick if it can, and otherwise waits or fails.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::comms::leaves::ports::{ErrorPort, InputSlots, NamePort, fixed, nonzero};
use crate::comms::tf::{MESSAGE_TYPE, TfListener, TfProblem, TfQuery, TfResult};
use crate::comms::type_name::InterfaceKind;
use crate::comms::{Comms, ErrorCode, RosError};
use crate::engine::tree::{
    AttemptOutput, Behavior, Board, Connection, Input, Ports, Stateful, StatefulAction, Status,
};
use crate::model::geometry::{GeometryKind, Isometry, Placement};
use crate::model::message::Template;
use crate::model::saved_state::SavedState;
use crate::model::value::Record;

const DEFAULT_MAX_AGE: Duration = Duration::from_millis(500);

/// What one type of TF leaf has declared.
pub(super) struct TfPorts {
    pub target: NamePort,
    pub source: TfSource,
    /// The port's name, and what it gets the stamped form of.
    pub output: (&'static str, GeometryKind),
    /// The default of that port.
    pub timeout_ms: u64,
}

/// What a leaf finds the pose of.
pub(super) enum TfSource {
    Frame(NamePort),
    /// A stamped pose. `None` only if the load fails anyway.
    Pose(Option<Template>),
}

pub(super) struct TfLeaf {
    listener: Arc<TfListener>,
    declared: TfPorts,
    output: AttemptOutput,
    error: ErrorPort,
    max_age: Input<Duration>,
    timeout: Input<Duration>,
    require_publisher: bool,
    inputs: InputSlots,
    attempt: Option<TfAttempt>,
    /// What the output and the error were last made from, so that a tick that repeats them does not allocate.
    written: Option<([Arc<str>; 2], Isometry, Duration)>,
    failed: Option<(FailedLookup, RosError)>,
}

/// A query, its problem, and the [revision](TfListener::revision) at which that was described.
type FailedLookup = (TfQuery, TfProblem, (u64, usize));

/// The inputs as they were at the start, so that a wait does not chase a pose that is renewed on each tick.
struct TfAttempt {
    query: TfQuery,
    /// The pose in the source frame.
    offset: Isometry,
    timeout: Duration,
    /// When the timeout began, which is after the time for discovery.
    since: Option<Duration>,
}

/// Subscribes at load, and has a run just after that wait until the frames are there.
struct TfConnection {
    listener: Arc<TfListener>,
    /// `None` if a frame is known only at the tick.
    query: Option<TfQuery>,
}

impl Connection for TfConnection {
    fn open(&self) {
        self.listener.open();
    }

    fn is_ready(&self) -> bool {
        !(self.listener.is_discovering() && self.lacks_data())
    }

    fn missing_peer(&self) -> Option<&str> {
        self.lacks_data().then_some("TF")
    }
}

impl TfConnection {
    fn lacks_data(&self) -> bool {
        self.query
            .as_ref()
            .is_some_and(|query| self.listener.lookup(query).is_err_and(|it| it.is_lack_of_data()))
    }
}

impl TfLeaf {
    /// Declares the ports that all TF leaves have.
    pub fn create(ports: &mut Ports, comms: &Comms, declared: TfPorts) -> Result<Box<dyn Behavior>> {
        let (port, kind) = declared.output;
        let output = AttemptOutput::new(&ports.typed_output(port, &kind.stamped_type()));
        let (error, max_age) = (ErrorPort::declare(ports), ports.input_or("max_age_ms", DEFAULT_MAX_AGE));
        ports.describe("Fail if the latest transform is older; 0 accepts any age");
        let timeout = ports.input_or("timeout_ms", Duration::from_millis(declared.timeout_ms));
        ports.describe("How long to wait for the transform; 0 does not wait");
        let require_publisher = fixed(ports, "require_publisher", true);
        ports.describe("If false, a static frame still counts after its publisher has gone");
        if let Err(error) = comms.context.transport.load_type(MESSAGE_TYPE, InterfaceKind::Message) {
            ports.error(port, format!("TF needs the package tf2_msgs: {error:#}"));
        }
        let listener = comms.tf_listener()?;
        let source = if let TfSource::Frame(source) = &declared.source { ports.known(source) } else { None };
        let query = ports.known(&declared.target).zip(source).map(|frames| TfQuery {
            frames: frames.into(),
            time: None,
            max_age: None,
            require_publisher,
            require_known: true,
        });
        ports.connect(Arc::new(TfConnection { listener: listener.clone(), query }));
        Ok(Box::new(Stateful::new(Self {
            listener,
            declared,
            output,
            error,
            max_age,
            timeout,
            require_publisher,
            inputs: InputSlots::of(ports),
            attempt: None,
            written: None,
            failed: None,
        })))
    }

    fn read_inputs(&self, board: &Board) -> Result<TfAttempt> {
        let (source, time, offset) = match &self.declared.source {
            TfSource::Frame(source) => (board.get(source)?, None, Isometry::IDENTITY),
            TfSource::Pose(pose) => {
                let value = board.fill(pose.as_ref().context("`pose` is missing")?).context("`pose`")?;
                // As in YAML, a map may leave out any field of a `PoseStamped`.
                let is_partial =
                    value.as_record().is_some_and(Record::is_map) && Placement::read(&value).is_err();
                let whole =
                    is_partial.then(|| GeometryKind::Pose.stamped_type().coerce(&value).ok()).flatten();
                let pose = Placement::read(whole.as_ref().unwrap_or(&value)).context("`pose`")?;
                ensure!(!pose.frame.is_empty(), "`pose` has no `header.frame_id`, so its frame is not known");
                (pose.frame.into(), nonzero(pose.stamp), pose.pose)
            }
        };
        let query = TfQuery {
            frames: [board.get(&self.declared.target)?, source],
            time,
            max_age: nonzero(Some(board.get(&self.max_age)?)),
            require_publisher: self.require_publisher,
            require_known: matches!(self.declared.source, TfSource::Frame(_)),
        };
        ensure!(!query.target().is_empty() && !query.source().is_empty(), "the name of a frame is empty");
        Ok(TfAttempt { query, offset, timeout: board.get(&self.timeout)?, since: None })
    }

    /// Whether to try again at the next tick.
    fn waits(&self, attempt: &mut TfAttempt, problem: &TfProblem, board: &Board) -> bool {
        if problem.is_lack_of_data() && self.listener.is_discovering() {
            return true;
        }
        if let Some(wait) = nonzero(attempt.query.time.map(|time| self.listener.time_until(time))) {
            board.wake_at(board.tick_time() + wait);
        }
        let since = *attempt.since.get_or_insert(board.tick_time());
        problem.may_pass() && !board.reached(since.saturating_add(attempt.timeout))
    }

    /// Leaves an entry alone that still holds this very result, so that a write means a new one.
    fn succeed(&mut self, attempt: TfAttempt, found: TfResult, board: &mut Board) -> Result<Status> {
        let (query, pose) = (attempt.query, found.pose * attempt.offset);
        if !pose.translation.is_finite() {
            return self.fail(board, ErrorCode::Invalid.because("the result is too large for a number"));
        }
        if let Some(time) = found.expires_in {
            board.wake_at(board.tick_time() + time + Duration::from_nanos(1));
        }
        let result = Some((query.frames.clone(), pose, found.stamp));
        if self.output.slot.is_some() && (self.written != result || !self.output.is_intact(board)) {
            let (_, kind) = self.declared.output;
            self.output.write(board, kind.stamped(pose, found.stamp, query.target(), query.source()))?;
            self.written = result;
        }
        self.error.finish_tick(board, Ok(()))
    }

    fn describe(&mut self, query: TfQuery, problem: TfProblem) -> RosError {
        let cause = (query, problem, self.listener.revision());
        self.failed.take_if(|(last, _)| *last != cause);
        let describe = || (cause.clone(), self.listener.describe(&cause.0, &cause.1));
        self.failed.get_or_insert_with(describe).1.clone()
    }

    fn fail(&mut self, board: &mut Board, error: RosError) -> Result<Status> {
        self.halt(board);
        self.error.finish_tick(board, Err(error))
    }
}

impl StatefulAction for TfLeaf {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        self.inputs.require(board)?;
        match self.read_inputs(board) {
            Ok(attempt) => self.attempt = Some(attempt),
            Err(error) => return self.fail(board, RosError::from_any(error)),
        }
        self.running(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        // A restart loses the buffer, so the lookup starts over.
        let Some(mut attempt) = self.attempt.take() else { return self.start(board) };
        match self.listener.lookup(&attempt.query) {
            Ok(found) => self.succeed(attempt, found, board),
            Err(problem) if self.waits(&mut attempt, &problem, board) => {
                self.attempt = Some(attempt);
                Ok(Status::Running)
            }
            Err(problem) => {
                let error = self.describe(attempt.query, problem);
                self.fail(board, error)
            }
        }
    }

    fn halt(&mut self, board: &mut Board) {
        self.attempt = None;
        self.output.retract(board);
    }

    fn keep_state(&mut self, state: &mut SavedState) {
        self.output.keep_state(state);
    }

    fn survives_pause(&self) -> bool {
        true
    }
}
