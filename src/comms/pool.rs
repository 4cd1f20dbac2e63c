//! Sharing clients, subscriptions and publishers among leaves, so that each is discovered only once.
//!
//! An entity lives as long as a loaded or running tree holds it, or it has work to finish.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::action::ActionClient;
use super::service::ServiceClient;
use super::tf::TfListener;
use super::topic::{QueuedPublisher, TopicCache};
use super::transport::{Address, Qos};

/// How many entities with names from entries are kept for a later use.
const MAX_RECENT: usize = 128;

#[derive(Default)]
pub(super) struct EntityPool {
    pub services: EntityMap<ServiceClient>,
    pub actions: EntityMap<ActionClient>,
    pub topics: EntityMap<TopicCache>,
    pub publishers: EntityMap<QueuedPublisher>,
    pub tf: EntityMap<TfListener>,
    /// The entities whose names came from entries, the most recently used last.
    recent: Mutex<VecDeque<Arc<dyn Any + Send + Sync>>>,
}

impl EntityPool {
    /// Keeps an entity that no loaded tree holds. Dropping an older one releases it only if it is unused.
    pub fn keep(&self, entity: Arc<dyn Any + Send + Sync>) {
        self.release(&*entity);
        let mut recent = self.recent.lock();
        recent.push_back(entity);
        if recent.len() > MAX_RECENT {
            recent.pop_front();
        }
    }

    /// Undoes [`EntityPool::keep`].
    pub fn release(&self, entity: &(dyn Any + Send + Sync)) {
        self.recent.lock().retain(|kept| !std::ptr::addr_eq(Arc::as_ptr(kept), entity));
    }

    pub fn clear(&self) {
        self.recent.lock().clear();
    }
}

type EntityKey = (Address, Option<Qos>);

/// The live entities of one kind.
pub(super) struct EntityMap<T>(Mutex<BTreeMap<EntityKey, Weak<T>>>);

impl<T> Default for EntityMap<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> EntityMap<T> {
    /// The entity with this address and QoS. `create` must not open it.
    pub fn get(&self, address: Address, qos: Option<Qos>, create: impl FnOnce(Address) -> T) -> Arc<T> {
        let (mut entities, key) = (self.0.lock(), (address, qos));
        if let Some(entity) = entities.get(&key).and_then(Weak::upgrade) {
            return entity;
        }
        if entities.len().is_power_of_two() {
            entities.retain(|_, entity| entity.strong_count() > 0);
        }
        let entity = Arc::new(create(key.0.clone()));
        entities.insert(key, Arc::downgrade(&entity));
        entity
    }

    /// The entities with this full name.
    pub fn named(&self, name: &str) -> Vec<Arc<T>> {
        let entities = self.0.lock();
        entities
            .iter()
            .filter(|((address, _), _)| address.name == name)
            .filter_map(|(_, it)| it.upgrade())
            .collect()
    }

    /// Every entity, in the order of their names.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }
}
