//! One pass over all runs: its time, its ticks, and when the next pass is needed.

use std::time::Duration;

use super::Overrun;
use super::context::RunnerContext;
use crate::engine::tree::{Fault, Status, Tree};

pub(super) struct Round {
    /// When it began, on the trees' clock.
    pub now: Duration,
    /// The earliest tick that a run waits for, on that clock.
    pub next_tick: Option<Duration>,
    /// The shortest sleep that a run has asked for.
    sleep: Option<Duration>,
    /// When its first tick began, on the steady clock.
    first_tick: Option<Duration>,
    has_timer_tick: bool,
    /// The node that was sampled most often, and how often.
    slowest: Option<(u32, String)>,
}

impl Round {
    pub fn begin(context: &RunnerContext) -> Self {
        let (next_tick, sleep, first_tick, has_timer_tick, slowest) = Default::default();
        Self { now: context.shared.clock.now(), next_tick, sleep, first_tick, has_timer_tick, slowest }
    }

    /// Asks for another round within this much real time.
    pub fn wake_after(&mut self, sleep: Duration) {
        self.sleep = Some(self.sleep.map_or(sleep, |other| other.min(sleep)));
    }

    /// Asks for another round at this time on the trees' clock.
    pub fn wake_at(&mut self, time: Duration) {
        self.next_tick = Some(self.next_tick.map_or(time, |other| other.min(time)));
    }

    pub fn tick(
        &mut self,
        tree: &mut Tree,
        on_timer: bool,
        context: &RunnerContext,
    ) -> Result<Status, Fault> {
        if let Some(sampler) = &context.sampler {
            if self.first_tick.is_none() {
                sampler.begin_round(context.settings.tick_period);
            }
            sampler.begin_tick(tree);
        }
        self.first_tick.get_or_insert_with(|| context.now());
        self.has_timer_tick |= on_timer;
        let result = if on_timer { tree.tick() } else { tree.tick_again() };
        if let Some((node, count)) = context.sampler.as_ref().and_then(|sampler| sampler.end_tick(tree))
            && self.slowest.as_ref().is_none_or(|(most, _)| count > *most)
        {
            self.slowest = Some((count, tree.outline().node(node).to_string()));
        }
        result
    }

    /// Adds the round to the runner's health, and returns how long the thread may sleep.
    pub fn end(self, context: &RunnerContext) -> Option<Duration> {
        if let Some(start) = self.first_tick {
            let (took, health) = (context.now() - start, &mut context.shared.published.lock().health);
            health.timer_ticks += u64::from(self.has_timer_tick);
            if took > context.settings.tick_period {
                health.overruns += 1;
                health.last_overrun = Some(Overrun { took, slowest: self.slowest.map(|(_, node)| node) });
            }
        }
        let until_tick =
            self.next_tick.and_then(|time| context.shared.clock.sleep_until(time, &context.waker));
        until_tick.into_iter().chain(self.sleep).min()
    }
}
