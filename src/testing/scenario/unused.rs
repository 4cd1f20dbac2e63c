//! The parts of a scenario that had no effect on its run: a fault that was never injected, or a name that nothing has.
//!
//! Such a part fails its scenario, unless a right scenario can have it too. Then it gets a note.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use humantime::format_duration;

use super::expect::ExpectedEntries;
use super::{PlacedMock, Scenario};
use crate::engine::blackboard::{Blackboard, Scope};
use crate::engine::tree::Status;
use crate::model::diagnostic::{are_of_a_series, did_you_mean};
use crate::model::value::Path;
use crate::model::xml::Library;
use crate::testing::mock::{MockSet, same_name};

/// What is wrong, and what only may be.
#[derive(Default)]
pub(crate) struct Remarks {
    pub faults: Vec<String>,
    pub notes: Vec<String>,
}

/// What is said of a file's own mocks, by mock and reply. It is `None` once any scenario has used the reply.
#[derive(Default)]
pub(super) struct SharedUsage(BTreeMap<(usize, usize), Option<Remark>>);

enum Remark {
    Fault(String),
    Note(String),
}

impl Remarks {
    fn add(&mut self, remark: Remark) {
        match remark {
            Remark::Fault(text) => self.faults.push(text),
            Remark::Note(text) => self.notes.push(text),
        }
    }
}

impl SharedUsage {
    /// The remarks that hold for every scenario since the last call.
    pub fn take(&mut self) -> Remarks {
        let mut remarks = Remarks::default();
        std::mem::take(&mut self.0).into_values().flatten().for_each(|remark| remarks.add(remark));
        remarks
    }
}

/// A scenario, and the trees that it can run.
pub(super) struct UsageCheck<'a> {
    pub scenario: &'a Scenario,
    pub library: &'a Library,
}

impl UsageCheck<'_> {
    /// An entry that the main tree never names is always unset. Call this before the run.
    pub fn check_unset_entries(
        &self,
        expected: &ExpectedEntries,
        blackboard: &Blackboard,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        for (key, _) in expected.iter().filter(|(_, value)| value.is_none()) {
            let Some(path) =
                Path::parse(key).ok().filter(|path| blackboard.find_key(Scope::ROOT, path).is_none())
            else {
                continue;
            };
            let words = self.library.documents().flat_map(|file| file.source.text.split(is_separator));
            ensure!(
                self.is_mentioned(path.key),
                "`entries`: no tree has an entry `{}`; {}",
                path.key,
                did_you_mean(path.key, words).unwrap_or("check how it is spelled in the tree".into())
            );
            // Any run may set an entry of the node.
            notes.extend((!path.is_shared()).then(|| {
                format!("`entries`: the main tree does not name `{}`, so it is always unset", path.key)
            }));
        }
        Ok(())
    }

    /// Looks at a run that took `time`. What it finds of the file's mocks goes to `shared`.
    pub fn after_run(
        &self,
        mocks: &MockSet,
        time: Duration,
        shared: &mut SharedUsage,
        remarks: &mut Remarks,
    ) {
        let Scenario { setup, expect, .. } = self.scenario;
        for (index, placed) in setup.mocks.iter().enumerate() {
            for reply in 0..placed.mock.replies().len() {
                let remark = self.of_reply(mocks, (placed, index), reply, time).map(|remark| {
                    let place = |text| placed.at.error(text).to_string();
                    match remark {
                        Remark::Fault(text) => Remark::Fault(place(text)),
                        Remark::Note(text) => Remark::Note(place(text)),
                    }
                });
                match remark {
                    Some(remark) if placed.is_own => remarks.add(remark),
                    _ if placed.is_own => {}
                    Some(remark) => _ = shared.0.entry((index, reply)).or_insert(Some(remark)),
                    None if mocks.was_used(index, reply) => _ = shared.0.insert((index, reply), None),
                    None => {}
                }
            }
        }
        for name in expect.not_called.iter().map(|call| &call.name).filter(|name| !mocks.has_had_name(name)) {
            let text = format!("not_called: no leaf had the name `{name}` in this run");
            match self.misspelling(name, mocks) {
                _ if setup.mocks.iter().any(|placed| same_name(&placed.mock.name, name)) => {}
                Some(help) => remarks.faults.push(format!("{text}; {help}")),
                None if self.is_mentioned(name) => {}
                None => remarks.notes.push(format!("{text}, and no tree or mock has it")),
            }
        }
    }

    fn of_reply(
        &self,
        mocks: &MockSet,
        (placed, index): (&PlacedMock, usize),
        reply: usize,
        time: Duration,
    ) -> Option<Remark> {
        let (name, replies) = (&placed.mock.name, placed.mock.replies());
        let is_unused = reply == 0 && (0..replies.len()).all(|reply| !mocks.was_used(index, reply));
        let is_unknown = is_unused && placed.must_fit && !mocks.has_had_name(name);
        if let Some(help) = is_unknown.then(|| self.misspelling(name, mocks)).flatten() {
            return Some(Remark::Fault(format!("no leaf had the name `{name}`; {help}")));
        }
        if let Some(when) = placed.mock.when.as_ref().filter(|_| is_unused) {
            let miss = mocks.first_miss(index).map(|miss| format!("; in the first other call, {miss}"));
            let text = format!("no call of `{name}` got the reply for `when: {when}`");
            return Some(Remark::Fault(text + &miss.unwrap_or_default()));
        }
        let text = match replies[reply].at {
            _ if mocks.was_used(index, reply) => return None,
            Some(at) if at > time => {
                format!("the run ended before the reply of `{name}` at {}", format_duration(at))
            }
            _ if replies[reply].outcome != Status::Failure => return None,
            _ if replies.len() == 1 => format!("no call got the failure of `{name}`"),
            _ => format!("no call got the failure in reply {} of `{name}`", reply + 1),
        };
        Some(Remark::Note(text))
    }

    /// A suggestion, if `name` is nearly one that a leaf had, and nothing speaks for it being a name of its own.
    fn misspelling(&self, name: &str, mocks: &MockSet) -> Option<String> {
        let name = name.trim_start_matches('/');
        let names = mocks.peer_names().map(|other| other.trim_start_matches('/'));
        did_you_mean(
            name,
            names.filter(|other| !are_of_a_series(name, other) && strsim::osa_distance(name, other) == 1),
        )
        .filter(|_| !self.is_mentioned(name))
    }

    /// Whether a tree file, an initial entry or a mock's output has this as a whole word.
    fn is_mentioned(&self, word: &str) -> bool {
        let has_word = |text: &str| {
            let is_edge = |letter: Option<char>| letter.is_none_or(is_separator);
            text.match_indices(word).any(|(start, _)| {
                is_edge(text[..start].chars().next_back())
                    && is_edge(text[start + word.len()..].chars().next())
            })
        };
        let setup = &self.scenario.setup;
        let outputs = setup.mocks.iter().flat_map(|placed| placed.mock.replies()).flat_map(|it| &it.outputs);
        self.library.documents().any(|file| has_word(&file.source.text))
            || self
                .scenario
                .given_entries()
                .chain(&setup.node.inputs.entries)
                .chain(outputs)
                .any(|(_, value)| has_word(&value.to_string()))
    }
}

fn is_separator(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}
