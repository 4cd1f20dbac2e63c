//! Groot2's monitor protocol, without its hooks: a client can watch a run, and never change it.

mod document;
mod transport;

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Map, json};

use super::{NodeMark, Sink, Snapshot, StreamStep};
use crate::model::xml::NodeModel;
use document::Groot2Document;

const PROTOCOL: u8 = 2;
/// The maximum number of transitions that are buffered for a client. Older ones are dropped.
const TRANSITIONS: usize = 100_000;

/// Serves one run to any number of clients: of all so far, the one with the highest [rank](super::RunInfo::rank).
pub struct Groot2 {
    monitor: Arc<Monitor>,
    address: SocketAddr,
}

struct Monitor {
    models: Vec<NodeModel>,
    monitored: Mutex<MonitoredRun>,
}

#[derive(Default)]
struct MonitoredRun {
    now: Option<Snapshot>,
    /// Created when a client first asks.
    document: Arc<OnceLock<Groot2Document>>,
    recording: Option<Recording>,
}

struct Recording {
    began: Instant,
    /// `began` on the tree's clock, computed at the first step.
    origin_ns: Option<u64>,
    /// Six bytes of microseconds, two of the node's index, and its status.
    transitions: VecDeque<[u8; 9]>,
}

impl Groot2 {
    /// Listens on `address` until the process ends. `models` are those of the trees' node types.
    pub fn bind(address: SocketAddr, models: Vec<NodeModel>) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        let (address, monitor) =
            (listener.local_addr()?, Arc::new(Monitor { models, monitored: Mutex::default() }));
        let served = monitor.clone();
        transport::serve(listener, move |request| {
            served
                .handle_request(request)
                .unwrap_or_else(|error| vec!["error".into(), format!("{error:#}").into()])
        })?;
        Ok(Self { monitor, address })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Sink for Groot2 {
    fn snapshot(&mut self, now: &Snapshot) {
        let mut monitored = self.monitor.monitored.lock();
        if monitored.now.as_ref().is_some_and(|shown| shown.run.rank() > now.run.rank()) {
            return;
        }
        if monitored.now.replace(now.clone()).is_some_and(|before| !Arc::ptr_eq(&before.run, &now.run)) {
            monitored.document = Arc::default();
        }
    }

    fn step(&mut self, step: &StreamStep, now: &Snapshot) {
        let mut monitored = self.monitor.monitored.lock();
        let Some(copy) = monitored.now.as_mut().filter(|copy| Arc::ptr_eq(&copy.run, &now.run)) else {
            return;
        };
        copy.state.advance(step);
        let Some(Recording { origin_ns, began, transitions }) = &mut monitored.recording else { return };
        let time_ns = now.run.started_ns + step.time_ns;
        let origin_ns =
            *origin_ns.get_or_insert_with(|| time_ns.saturating_sub(began.elapsed().as_nanos() as u64));
        let [a, b, c, d, e, f, ..] = (time_ns.saturating_sub(origin_ns) / 1000).to_le_bytes();
        for (node, status) in step.changes.iter().filter_map(|change| change.transition()) {
            let [low, high] = (node as u16).to_le_bytes();
            transitions.push_back([a, b, c, d, e, f, low, high, status as u8]);
        }
        transitions.drain(..transitions.len().saturating_sub(TRANSITIONS));
    }
}

impl Monitor {
    /// A request is a header of six bytes, and an optional argument. A reply's header adds the tree's ID.
    fn handle_request(&self, request: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let Some(&[_, kind, a, b, c, d]) = request.first().map(Vec::as_slice) else {
            bail!("a request must start with a header of 6 bytes")
        };
        ensure!(!b"IRU".contains(&kind), "this monitor is read-only: it has no breakpoints or substitutions");
        let argument = || {
            str::from_utf8(request.get(1).context("this request needs a second part")?)
                .context("the argument is not valid UTF-8")
        };
        let (run, document) = {
            let monitored = self.monitored.lock();
            let now = monitored.now.as_ref().context("no tree has run yet; start one, and connect again")?;
            (now.run.clone(), monitored.document.clone())
        };
        ensure!(run.nodes.len() <= u16::MAX.into(), "the protocol cannot number more than 65535 nodes");
        let document = document.get_or_init(|| Groot2Document::new(&run, &self.models));
        let body = match kind {
            b'T' => Some(document.xml.clone()),
            b'S' => Some(self.monitored.lock().statuses(document)),
            b'B' => Some(self.monitored.lock().blackboards(document, argument()?)?),
            b'r' => self.monitored.lock().toggle_recording(argument()?)?,
            b't' => Some(self.monitored.lock().take_transitions(document)),
            // There are no hooks to list, remove or disable.
            b'D' => Some("[]".into()),
            b'A' | b'X' => None,
            _ => bail!("there is no request of type {kind}"),
        };
        let header = [&[PROTOCOL, kind, a, b, c, d][..], &document.id].concat();
        Ok([header].into_iter().chain(body).collect())
    }
}

impl MonitoredRun {
    fn statuses(&self, document: &Groot2Document) -> Vec<u8> {
        let marks = self.now.iter().flat_map(|now| &now.state.marks);
        let each = marks.zip(0..).filter_map(|(mark, node)| {
            let [low, high] = document.uid(node)?.to_le_bytes();
            // An idle node has 10 plus its status before that.
            let code = match mark {
                NodeMark::Idle => 0,
                NodeMark::Running => 1,
                NodeMark::Success => 2,
                NodeMark::Failure => 3,
                NodeMark::Halted => 11,
                NodeMark::Succeeded => 12,
                NodeMark::Failed => 13,
            };
            Some([low, high, code])
        });
        each.flatten().collect()
    }

    /// The blackboards with these names, or with no name all of them, in MessagePack.
    fn blackboards(&self, document: &Groot2Document, names: &str) -> Result<Vec<u8>> {
        let is_asked = |name: &str| names.is_empty() || names.split(';').any(|asked| asked == name);
        let boards = document.blackboards.iter().filter(|(name, _)| is_asked(name)).map(|(name, scope)| {
            let entries = self.now.as_ref().and_then(|now| now.state.entries.get(scope));
            (name.clone(), entries.map_or(json!({}), |entries| json!(entries)))
        });
        Ok(rmp_serde::to_vec(&boards.collect::<Map<_, _>>())?)
    }

    fn toggle_recording(&mut self, command: &str) -> Result<Option<Vec<u8>>> {
        ensure!(["start", "stop"].contains(&command), "recording can `start` or `stop`");
        let began = Instant::now();
        self.recording =
            (command == "start").then(|| Recording { origin_ns: None, began, transitions: VecDeque::new() });
        let now = SystemTime::UNIX_EPOCH.elapsed()?;
        Ok(self.recording.as_ref().map(|_| now.as_micros().to_string().into()))
    }

    fn take_transitions(&mut self, document: &Groot2Document) -> Vec<u8> {
        let all = self.recording.iter_mut().flat_map(|recording| recording.transitions.drain(..));
        let numbered = all.filter_map(|[a, b, c, d, e, f, low, high, status]| {
            let [low, high] = document.uid(u16::from_le_bytes([low, high]).into())?.to_le_bytes();
            Some([a, b, c, d, e, f, low, high, status])
        });
        numbered.flatten().collect()
    }
}

#[cfg(all(test, feature = "mcap"))]
mod tests {
    use super::*;
    use crate::engine::runner::RunResult;
    use crate::monitor::tests::fixture::{Fixture, Seen, Spy, WITH_CLEANUP, counter, spy};

    fn unbound() -> (Arc<Monitor>, (Spy<Groot2>, Arc<Seen>)) {
        let monitor = Arc::new(Monitor { models: Vec::new(), monitored: Mutex::default() });
        (monitor.clone(), spy(Groot2 { monitor, address: ([127, 0, 0, 1], 0).into() }))
    }

    fn ask(monitor: &Monitor, kind: u8, argument: &str) -> Vec<u8> {
        monitor.handle_request(&[vec![PROTOCOL, kind, 0, 0, 0, 0], argument.into()]).unwrap().remove(1)
    }

    #[test]
    fn the_cleanup_of_a_subtree_is_left_out_and_the_nodes_after_it_are_numbered_on() {
        let (monitor, (sink, seen)) = unbound();
        let mut fixture = Fixture::start(WITH_CLEANUP, sink);
        seen.wait_for(|_| true);
        ask(&monitor, b'r', "start");
        fixture.ticks(30);
        fixture.end(RunResult::Halted);
        assert_eq!(seen.wait_for_end().state.marks[3], NodeMark::Succeeded);

        let xml = String::from_utf8(ask(&monitor, b'T', "")).unwrap();
        assert!(xml.contains(r#"name="after" _uid="4""#) && !xml.contains("Wait"), "{xml}");
        assert_eq!(ask(&monitor, b'S', ""), [1, 0, 11, 2, 0, 13, 3, 0, 13, 4, 0, 11]);
        let uids: Vec<_> = ask(&monitor, b't', "").chunks(9).map(|transition| transition[6]).collect();
        assert!(uids.contains(&4) && uids.iter().all(|uid| (1..=4).contains(uid)), "{uids:?}");
    }

    #[test]
    fn the_foreground_run_that_started_last_is_served_and_a_background_run_only_before_it() {
        let (monitor, (sink, seen)) = unbound();
        let boards = || rmp_serde::from_slice::<serde_json::Value>(&ask(&monitor, b'B', "")).unwrap();
        let mut fixture = Fixture::start_with(&counter("Monitor"), true, sink);
        fixture.ticks(1);
        seen.wait_for(|now| now.state.entries[&0]["n"] == 1);
        assert_eq!(boards(), json!({"Monitor": {"n": 1}}));

        let runs = [("First", false), ("Second", false), ("Lights", true)];
        let mut trees = runs.map(|(id, is_background)| fixture.start_beside(&counter(id), is_background));
        for (tree, ticks) in trees.iter_mut().zip([5, 2, 9]) {
            fixture.with(tree, |fixture| fixture.ticks(ticks));
        }
        fixture.with(&mut trees[0], |fixture| fixture.end(RunResult::Halted));
        seen.wait_for_ends(1);
        assert_eq!(boards(), json!({"Second": {"n": 2}}));
    }
}
