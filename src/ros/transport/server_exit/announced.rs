//! The publishers that each DDS participant has last announced as its own.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::comms::transport::Gid;
use crate::ros::rcl::{AnnouncementReader, HelperNode, ParticipantProcess};

/// Participants that have gone are not reported, so beyond this many the old ones are forgotten.
const MAX_PARTICIPANTS: usize = 1024;
/// How many destroyed publishers are remembered.
const MAX_DESTROYED: usize = 4096;

/// The action clients of one context share this.
pub(super) struct AnnouncedPublishers {
    node: Arc<HelperNode>,
    reader: Mutex<AnnouncementReader>,
    log: Mutex<AnnouncementLog>,
}

#[derive(Default)]
struct AnnouncementLog {
    /// By the part of an ID that names the participant.
    publishers: HashMap<[u8; 12], HashSet<Gid>>,
    /// Those that one announcement listed and the next left out, oldest first.
    destroyed: VecDeque<Gid>,
}

impl AnnouncementLog {
    fn record(&mut self, sender: Gid, list: Vec<Gid>) {
        let Self { publishers, destroyed } = self;
        if publishers.len() >= MAX_PARTICIPANTS {
            publishers.retain(|_, list| !list.is_empty());
            if publishers.len() >= MAX_PARTICIPANTS / 2 {
                publishers.clear();
            }
        }
        let list: HashSet<_> = list.into_iter().collect();
        let known = publishers.entry(sender.participant()).or_default();
        destroyed.extend(known.difference(&list));
        destroyed.drain(..destroyed.len().saturating_sub(MAX_DESTROYED));
        *known = list;
    }
}

impl AnnouncedPublishers {
    pub fn of(node: &Arc<HelperNode>) -> Result<Arc<Self>> {
        static ALL: Mutex<Vec<Weak<AnnouncedPublishers>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock();
        all.retain(|it| it.strong_count() > 0);
        if let Some(known) = all.iter().filter_map(Weak::upgrade).find(|it| Arc::ptr_eq(&it.node, node)) {
            return Ok(known);
        }
        let reader = Mutex::new(AnnouncementReader::new(node)?);
        let new = Arc::new(Self { node: node.clone(), reader, log: Mutex::default() });
        all.push(Arc::downgrade(&new));
        Ok(new)
    }

    /// Takes the announcements that have come.
    pub fn update(&self) -> Result<()> {
        let (mut reader, mut log) = (self.reader.lock(), self.log.lock());
        while let Some((participant, list)) = reader.take()? {
            log.record(participant, list);
        }
        Ok(())
    }

    pub fn process_of(&self, publisher: Gid) -> Option<ParticipantProcess> {
        self.reader.lock().process_of(publisher)
    }

    /// Whether its participant's last announcement lists a publisher. `None` if there was none.
    pub fn lists(&self, publisher: Gid) -> Option<bool> {
        self.log.lock().publishers.get(&publisher.participant()).map(|list| list.contains(&publisher))
    }

    /// Whether an earlier announcement listed it. One update can take both that and the next.
    pub fn was_listed(&self, publisher: Gid) -> bool {
        self.log.lock().destroyed.contains(&publisher)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_publisher_is_destroyed_only_if_its_own_participant_stops_listing_it() {
        let [first, second, stranger] = [1, 2, 3].map(|byte| Gid([byte; 16]));
        let mut log = AnnouncementLog::default();
        log.record(first, vec![]);
        log.record(first, vec![first, second]);
        log.record(stranger, vec![]);
        assert!(log.destroyed.is_empty());
        log.record(first, vec![second]);
        assert_eq!(log.destroyed, [first]);
    }
}
