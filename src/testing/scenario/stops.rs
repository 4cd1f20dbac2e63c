//! When a scenario halts, pauses and resumes one run, or all.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::fields::{Fields, time};

/// What a scenario does to its runs. At one time, they come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TimedCommand {
    /// Send a request.
    Send,
    Pause,
    Halt,
    Crash,
    /// Stop looking, with no halt and no cleanup.
    Leave,
    Resume,
}

#[derive(Clone, Default)]
pub(super) struct StopTimes {
    halt_at: Vec<Duration>,
    pause_at: Vec<Duration>,
    resume_at: Vec<Duration>,
    /// Whether the pauses are not inherited from the top of the file, so that each must happen.
    pub must_pause: bool,
}

impl StopTimes {
    pub const KEYS: &[&str] = &["halt_at", "pause_at", "resume_at"];

    /// Replaces the times that `fields` has.
    pub fn read(&mut self, fields: &Fields) -> Result<()> {
        self.must_pause = fields.node("pause_at").is_some();
        if self.must_pause {
            self.resume_at.clear();
        }
        for (key, times) in
            Self::KEYS.iter().zip([&mut self.halt_at, &mut self.pause_at, &mut self.resume_at])
        {
            if let Some(given) = fields.list(key, time)? {
                *times = given;
            }
        }
        Ok(())
    }

    /// A crash leaves the runs paused too.
    pub fn check(&self, crash_at: &[Duration]) -> Result<()> {
        let Self { pause_at, resume_at, .. } = self;
        if let Some(first) = crash_at.iter().chain(pause_at).min().filter(|_| !crash_at.is_empty()) {
            ensure!(
                resume_at.iter().all(|time| time >= first),
                "a `resume_at` comes before any `crash_at` or `pause_at`"
            );
            return Ok(());
        }
        ensure!(
            resume_at.len() <= pause_at.len(),
            "each time in `resume_at` needs one in `pause_at` or `crash_at`"
        );
        ensure!(
            pause_at.len() <= resume_at.len() + 1,
            "each time in `pause_at` but the last needs one in `resume_at`"
        );
        let mut resumes = resume_at.iter();
        let times: Vec<_> =
            pause_at.iter().flat_map(|pause| [Some(pause), resumes.next()]).flatten().collect();
        ensure!(
            times.is_sorted_by(|a, b| a < b),
            "each `resume_at` must be after its `pause_at`, and before the next one"
        );
        Ok(())
    }

    pub fn commands(&self) -> impl Iterator<Item = (Duration, TimedCommand)> {
        let lists = [
            (&self.halt_at, TimedCommand::Halt),
            (&self.pause_at, TimedCommand::Pause),
            (&self.resume_at, TimedCommand::Resume),
        ];
        lists.into_iter().flat_map(|(times, command)| times.iter().map(move |time| (*time, command)))
    }
}
