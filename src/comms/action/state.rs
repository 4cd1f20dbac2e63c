//! The states of a goal, and the one function that moves between them.

/// Where a goal stands, as far as this side knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GoalState {
    /// Not yet sent.
    Queued,
    /// Sent, with no response yet.
    Sent,
    /// Accepted, and wanted.
    Active,
    /// It has ended, and its leaf waits for the result.
    Collecting,
    /// Halted before its acceptance, so a server may still start it.
    Withdrawn,
    /// Halted. The cancel is repeated until a server agrees.
    Cancelling,
    /// Halted, and its server has agreed to stop it.
    Stopping,
    /// No server is known to be running it.
    Ended,
}

/// Something that has been established about a goal. The `evidence` module decides what counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GoalInput {
    /// Its request has gone out.
    Send,
    /// It is no longer wanted, or the run is paused.
    Halt,
    /// A server has it, and has not ended it.
    SeenRunning,
    /// Its only server has agreed to cancel it.
    CancelAgreed,
    /// One of its servers is new or back in reach, and may have missed earlier requests.
    ServerBack,
    /// Its servers say that it has ended, but its leaf does not have the result.
    EndedWithoutResult,
    /// There is nothing more to wait for.
    Over,
}

/// The requests that a transition calls for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct GoalEffects {
    pub cancel: bool,
    pub ask_result: bool,
}

const NOTHING: GoalEffects = GoalEffects { cancel: false, ask_result: false };
const CANCEL: GoalEffects = GoalEffects { cancel: true, ask_result: false };
const ASK_RESULT: GoalEffects = GoalEffects { cancel: false, ask_result: true };
const BOTH: GoalEffects = GoalEffects { cancel: true, ask_result: true };

impl GoalState {
    /// The transition function.
    pub fn next(self, input: GoalInput) -> (Self, GoalEffects) {
        use GoalInput::{CancelAgreed, EndedWithoutResult, Halt, Over, SeenRunning, Send, ServerBack};
        use GoalState::{Active, Cancelling, Collecting, Ended, Queued, Sent, Stopping, Withdrawn};
        match (self, input) {
            (_, Over) | (Queued | Collecting, Halt) => (Ended, NOTHING),
            (Queued, Send) => (Sent, NOTHING),
            (Queued, _) | (_, Send) => (self, NOTHING),

            (Sent, SeenRunning) => (Active, ASK_RESULT),
            (Active | Collecting, ServerBack) => (self, ASK_RESULT),
            // The result request is already out, unless the acceptance was lost.
            (Sent | Withdrawn, EndedWithoutResult) => (Collecting, ASK_RESULT),
            (Active | Cancelling | Stopping, EndedWithoutResult) => (Collecting, NOTHING),

            // This cancel may overtake its goal, so it is sent again at the acceptance.
            (Sent, Halt) | (Withdrawn, ServerBack) => (Withdrawn, CANCEL),
            (Active, Halt) => (Cancelling, CANCEL),
            (Withdrawn | Ended, SeenRunning) | (Cancelling | Stopping | Ended, ServerBack) => {
                (Cancelling, BOTH)
            }
            (Withdrawn, CancelAgreed) => (Stopping, ASK_RESULT),
            (Cancelling, CancelAgreed) => (Stopping, NOTHING),

            (Sent, ServerBack)
            | (Sent | Active | Collecting | Stopping | Ended, CancelAgreed)
            | (Active | Collecting | Cancelling | Stopping, SeenRunning)
            | (Withdrawn | Cancelling | Stopping | Ended, Halt)
            | (Collecting | Ended, EndedWithoutResult) => (self, NOTHING),
        }
    }

    /// Whether it was told to stop, and may still be running. Such a goal holds up new ones.
    pub fn is_halted(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Cancelling | Self::Stopping)
    }

    /// Whether it was sent, and no server has shown that it has it.
    pub fn awaits_acceptance(self) -> bool {
        matches!(self, Self::Sent | Self::Withdrawn)
    }

    /// Whether a cancel would still be of use.
    pub fn needs_cancel(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Cancelling)
    }
}

#[cfg(test)]
mod tests {
    use super::GoalInput::*;
    use super::GoalState::*;
    use super::*;

    const STATES: [GoalState; 8] = [Queued, Sent, Active, Collecting, Withdrawn, Cancelling, Stopping, Ended];
    const INPUTS: [GoalInput; 7] =
        [Send, Halt, SeenRunning, CancelAgreed, ServerBack, EndedWithoutResult, Over];

    #[test]
    fn a_halt_of_a_goal_that_may_be_running_sends_a_cancel() {
        for state in [Sent, Active] {
            let (next, effects) = state.next(Halt);
            assert!(next.is_halted() && effects.cancel, "{state:?}");
        }
        assert_eq!(Queued.next(Halt), (Ended, NOTHING));
    }

    #[test]
    fn a_halted_goal_stays_halted_until_its_end_is_established() {
        for state in STATES.into_iter().filter(|state| state.is_halted()) {
            for input in INPUTS {
                let ends = matches!(input, Over | EndedWithoutResult);
                assert_eq!(state.next(input).0.is_halted(), !ends, "{state:?} {input:?}");
            }
            assert!(state.next(ServerBack).1.cancel, "{state:?}");
        }
    }

    #[test]
    fn a_wanted_goal_is_cancelled_only_by_a_halt() {
        for state in [Queued, Sent, Active, Collecting] {
            for input in INPUTS.into_iter().filter(|input| *input != Halt) {
                assert!(!state.next(input).1.cancel, "{state:?} {input:?}");
            }
        }
    }

    #[test]
    fn a_late_acceptance_or_a_goal_that_was_written_off_is_cancelled() {
        assert_eq!([Withdrawn, Ended].map(|state| state.next(SeenRunning)), [(Cancelling, BOTH); 2]);
    }
}
