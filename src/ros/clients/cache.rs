//! Entities that are kept across runs and reloads, so that each is discovered only once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::reactor::{Reactor, ReactorEntity};
use crate::ros::rcl::Qos;

/// Names can come from entries, so past this many, entities that nothing uses are let go.
const KEEP: usize = 512;
/// The longest that the reactor may take to let go of an entity.
const RELEASE: Duration = Duration::from_secs(1);

/// The full name, the type's name, and the settings if they were chosen.
pub(super) type EntityKey = (String, String, Option<Qos>);

pub(super) struct EntityCache<T> {
    entities: Mutex<HashMap<EntityKey, Arc<T>>>,
    is_idle: fn(&T) -> bool,
}

impl<T: ReactorEntity + 'static> EntityCache<T> {
    /// `is_idle` tells whether an entity with no users has finished its work.
    pub fn new(is_idle: fn(&T) -> bool) -> Self {
        Self { entities: Mutex::default(), is_idle }
    }

    /// The entity for `key`. A new one is made from the full name, and served by `reactor`.
    pub fn get(&self, key: EntityKey, reactor: &Reactor, make: impl Fn(&str) -> Result<T>) -> Result<Arc<T>> {
        let mut entities = self.entities.lock();
        if let Some(entity) = entities.get(&key) {
            return Ok(entity.clone());
        }
        let is_needed = |entity: &Arc<T>| Arc::strong_count(entity) > 1 || !(self.is_idle)(entity);
        if entities.len() >= KEEP {
            entities.retain(|_, entity| is_needed(entity));
        }
        let mut made = make(&key.0);
        // The middleware allows a name one type, so a type that a reload corrects must give way.
        let is_in_the_way = |other: &EntityKey, entity: &mut Arc<T>| {
            other.0 == key.0 && other.1 != key.1 && !is_needed(entity)
        };
        if made.is_err() && entities.extract_if(is_in_the_way).count() > 0 {
            reactor.rewire();
            let start = Instant::now();
            while made.is_err() && start.elapsed() < RELEASE {
                std::thread::sleep(Duration::from_millis(2));
                made = make(&key.0);
            }
        }
        let entity = Arc::new(made?);
        reactor.add(Arc::<T>::downgrade(&entity));
        entities.insert(key, entity.clone());
        Ok(entity)
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.entities.lock().values().cloned().collect()
    }
}
