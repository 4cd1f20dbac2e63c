//! The publishers that each DDS participant has last announced as its own.

use std::sync::{Arc, Weak};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::comms::transport::Gid;
use crate::ros::rcl::{AnnouncementReader, HelperNode};

/// Participants that have gone are not reported, so beyond this many the old ones are forgotten.
const MAX_PARTICIPANTS: usize = 1024;

/// The action clients of one context share this.
pub(super) struct AnnouncedPublishers {
    node: Arc<HelperNode>,
    reader: Mutex<AnnouncementReader>,
    /// By the part of an ID that names the participant.
    publishers: Mutex<HashMap<[u8; 12], Vec<Gid>>>,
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
        let new = Arc::new(Self { node: node.clone(), reader, publishers: Mutex::default() });
        all.push(Arc::downgrade(&new));
        Ok(new)
    }

    /// Takes the announcements that have come.
    pub fn update(&self) -> Result<()> {
        let (mut reader, mut publishers) = (self.reader.lock(), self.publishers.lock());
        while let Some((participant, list)) = reader.take()? {
            if publishers.len() >= MAX_PARTICIPANTS {
                publishers.retain(|_, list| !list.is_empty());
                if publishers.len() >= MAX_PARTICIPANTS / 2 {
                    publishers.clear();
                }
            }
            publishers.insert(prefix(participant), list);
        }
        Ok(())
    }

    /// Whether its participant's last announcement lists a publisher. `None` if there was none.
    pub fn lists(&self, publisher: Gid) -> Option<bool> {
        self.publishers.lock().get(&prefix(publisher)).map(|list| list.contains(&publisher))
    }
}

fn prefix(id: Gid) -> [u8; 12] {
    std::array::from_fn(|index| id.0[index])
}
