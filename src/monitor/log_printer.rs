//! Prints a run as text: its timeline, the time in each node, and the causes of its failure.

use std::io::{self, Write};

use super::node_stats::NodeStats;
use super::{Change, Snapshot, StreamRecord, StreamStep, TimelineLine, printable};

/// Prints the records that it receives, in order. They may be of several runs, one after the other.
pub struct LogPrinter<W> {
    out: W,
    has_timeline: bool,
    now: Option<Snapshot>,
    stats: Vec<NodeStats>,
    /// The last step's changes, and how often they have been repeated since.
    last: Vec<Change>,
    repeats: u64,
    /// Whether a part of the run is not in the records.
    has_gap: bool,
}

impl<W: Write> LogPrinter<W> {
    /// Writes to `out`, with or without the timeline.
    pub fn new(out: W, has_timeline: bool) -> Self {
        Self { out, has_timeline, now: None, stats: Vec::new(), last: Vec::new(), repeats: 0, has_gap: false }
    }

    /// Prints the next record.
    pub fn print(&mut self, record: StreamRecord) -> io::Result<()> {
        match record {
            StreamRecord::Snapshot(snapshot) => self.snapshot(snapshot),
            StreamRecord::Step(step) => self.step(step),
        }
    }

    /// Prints the summary that follows the timeline of the current run.
    pub fn finish(&mut self) -> io::Result<()> {
        self.end_repeats()?;
        let Some(now) = self.now.take() else { return Ok(()) };
        self.write_stats(&now)?;
        match &now.state.outcome {
            Some(outcome) => {
                let reason = if outcome.reason.is_empty() { "" } else { ": " };
                let (result, end) = (&outcome.result, seconds(now.state.time_ns));
                self.heading(&format!("{result} after {end} s{reason}{}", outcome.reason))?;
                if outcome.origin.is_some() {
                    self.write_causes(&now)?;
                }
            }
            None => {
                let (phase, end) = (now.state.phase.replace('_', " "), seconds(now.state.time_ns));
                self.heading(&format!(
                    "No end is recorded. The run was {phase} at its last recorded change, after {end} s, \
                     and may have lasted longer"
                ))?
            }
        }
        if now.state.lost > 0 {
            self.heading(&format!("{} events were lost, so the counts are too low", now.state.lost))?;
        }
        if self.has_gap {
            self.heading("A part of the run is missing, so the times and counts are too low")?;
        }
        self.out.flush()
    }

    fn snapshot(&mut self, next: Snapshot) -> io::Result<()> {
        self.end_repeats()?;
        let is_same_run = |now: &&Snapshot| now.run.is_same_run(&next.run);
        let before = self.now.as_ref().filter(is_same_run).map(|now| (now.state.seq, now.state.lost));
        let time = next.state.time_ns;
        match before {
            // The whole state again, after a damaged file.
            Some((seq, _)) if seq == next.state.seq => {}
            Some((seq, lost)) => {
                if lost < next.state.lost {
                    self.line(time, "lost", &format!("{} events", next.state.lost - lost))?;
                }
                if lost >= next.state.lost || next.state.seq.saturating_sub(seq) > 1 {
                    self.skip_gap(time)?;
                }
            }
            None => self.begin(&next)?,
        }
        NodeStats::align(&mut self.stats, &next.state);
        self.now = Some(next);
        Ok(())
    }

    /// Stops every node's clock at the last record, since nothing is known from there to `time`.
    fn skip_gap(&mut self, time: u64) -> io::Result<()> {
        let last = self.now.as_ref().map_or(0, |now| now.state.time_ns);
        self.stats.iter_mut().for_each(|node_stats| node_stats.set_running(false, last));
        self.has_gap = true;
        self.line(time, "gap", "a part of the run is missing")
    }

    fn begin(&mut self, first: &Snapshot) -> io::Result<()> {
        if self.now.is_some() {
            self.finish()?;
            writeln!(self.out)?;
        }
        let (run, time) = (&first.run, first.state.time_ns);
        self.stats = vec![NodeStats::default(); run.nodes.len()];
        self.has_gap = first.state.seq > 1;
        let from = if self.has_gap { format!(", from {} s on", seconds(time)) } else { String::new() };
        let what = if run.background { "Background run" } else { "Run" };
        writeln!(self.out, "{}", printable(&format!("{what} of {}, started {}{from}", run.tree, run.id)))?;
        if self.has_timeline {
            self.heading("Timeline, in seconds")?;
        }
        let mut inputs = first.state.entries.get(&0).into_iter().flatten();
        inputs.try_for_each(|(key, value)| self.line(time, "given", &format!("{{{key}}} = {value}")))
    }

    fn step(&mut self, step: StreamStep) -> io::Result<()> {
        let is_repeat = step.changes == self.last;
        if !is_repeat {
            self.end_repeats()?;
        }
        let Some(mut now) = self.now.take() else { return Ok(()) };
        (now.state.seq, now.state.time_ns) = (step.seq, step.time_ns);
        for change in &step.changes {
            if let Some((node, status)) = change.transition() {
                self.stats[node as usize].add_transition(status, step.time_ns);
            }
            if is_repeat || !self.has_timeline {
                now.state.apply(change);
            } else if let Some(TimelineLine { what, node, text }) = now.apply_and_describe(change) {
                let depth = node.map_or(0, |node| now.run.ancestors(node).count() - 1);
                self.line(step.time_ns, what, &format!("{}{text}", "  ".repeat(depth)))?;
            }
        }
        self.repeats += u64::from(is_repeat);
        (self.last, self.now) = (step.changes, Some(now));
        Ok(())
    }

    fn end_repeats(&mut self) -> io::Result<()> {
        self.last.clear();
        let time = self.now.as_ref().map_or(0, |now| now.state.time_ns);
        match std::mem::take(&mut self.repeats) {
            0 => Ok(()),
            1 => self.line(time, "...", "the same tick once more"),
            repeats => self.line(time, "...", &format!("the same tick {repeats} times more")),
        }
    }

    fn write_stats(&mut self, now: &Snapshot) -> io::Result<()> {
        self.heading("Time in each node, in seconds")?;
        writeln!(self.out, "   running    longest  success  failure   halted  node")?;
        for (node_stats, node) in self.stats.iter_mut().zip(0..).filter(|(node_stats, _)| node_stats.has_run)
        {
            node_stats.set_running(false, now.state.time_ns);
            let NodeStats { successes, failures, halts, .. } = node_stats;
            let (total, longest) = (seconds(node_stats.total), seconds(node_stats.longest));
            let indent = "  ".repeat(now.run.ancestors(node).count());
            let label = printable(&now.run.label(node));
            writeln!(
                self.out,
                "{total:>10} {longest:>10} {successes:>8} {failures:>8} {halts:>8}{indent}{label}"
            )?;
        }
        Ok(())
    }

    fn write_causes(&mut self, now: &Snapshot) -> io::Result<()> {
        self.heading("Chain of causes")?;
        for cause in now.causes() {
            let (indent, label) = ("  ".repeat(cause.depth + 1), now.run.label(cause.node));
            let reason = cause.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            let place = now.run.place(cause.node);
            writeln!(self.out, "{indent}{}", printable(&format!("{label} at {place}{reason}")))?;
            if cause.is_origin {
                for line in now.run.node(cause.node).source.lines() {
                    writeln!(self.out, "{indent}  > {}", printable(line))?;
                }
            }
        }
        Ok(())
    }

    fn heading(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "\n{}", printable(text))
    }

    fn line(&mut self, time: u64, what: &str, text: &str) -> io::Result<()> {
        if self.has_timeline {
            writeln!(self.out, "{:>10}  {what:<7}  {}", seconds(time), printable(text))?;
        }
        Ok(())
    }
}

fn seconds(nanoseconds: u64) -> String {
    format!("{:.3}", nanoseconds as f64 / 1e9)
}
