//! The service, action or topic that a leaf's name port names.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::ports::NamePort;
use crate::comms::transport::Address;
use crate::comms::{Comms, Entity};
use crate::engine::tree::{Connection, Ports};

type FindEntity<T> = dyn Fn(&Comms, &str) -> Result<Arc<T>> + Send + Sync;

pub(super) struct NamedEntity<T> {
    pub comms: Comms,
    find: Box<FindEntity<T>>,
    last: Mutex<Option<(Arc<str>, Arc<T>)>>,
}

/// Has an entity opened with its tree, so that discovery starts at load.
struct EntityConnection<T>(Arc<T>);

impl<T: Entity> Connection for EntityConnection<T> {
    fn open(&self) {
        self.0.open();
    }

    fn missing_server(&self) -> Option<&str> {
        self.0.lacks_server().then(|| &*self.0.address().name)
    }
}

/// If the name is known at load, finds what it names, and declares its type.
pub(super) fn declare_known<T>(
    ports: &mut Ports,
    (kind, port, name): (&str, &str, &NamePort),
    find: impl FnOnce(&str) -> Result<Arc<T>>,
    address: fn(&T) -> &Address,
) -> Option<(Arc<str>, Arc<T>)> {
    let name = ports.known(name)?;
    let found = find(name.trim()).map_err(|error| ports.error(port, error)).ok()?;
    let address = address(&found);
    ports.declare_type(port, &format!("{kind} `{}`", address.name), &address.type_name);
    Some((name, found))
}

impl<T: Entity> NamedEntity<T> {
    /// `kind` is `service`, `action` or `topic`. `find` must not open the entity.
    pub fn declare(
        ports: &mut Ports,
        comms: &Comms,
        naming: (&str, &str, &NamePort),
        find: impl Fn(&Comms, &str) -> Result<Arc<T>> + Send + Sync + 'static,
    ) -> Self {
        let known = declare_known(ports, naming, |name| find(comms, name), T::address);
        if let Some((_, entity)) = &known {
            comms.run.note_use(&entity.address().name);
            ports.connect(Arc::new(EntityConnection(entity.clone())));
        }
        Self { comms: comms.clone(), find: Box::new(find), last: Mutex::new(known) }
    }

    /// The entity that was used last, or before any use the one whose name is known at load.
    pub fn current(&self) -> Option<Arc<T>> {
        self.last.lock().as_ref().map(|(_, entity)| entity.clone())
    }

    pub fn get(&self, name: Arc<str>) -> Result<Arc<T>> {
        self.get_or_open(name, |_| {})
    }

    /// Like [`NamedEntity::get`], and calls `on_new_name` if the name is not the last one.
    pub fn get_or_open(&self, name: Arc<str>, on_new_name: impl FnOnce(&T)) -> Result<Arc<T>> {
        let mut last = self.last.lock();
        if let Some((_, entity)) = last.as_ref().filter(|(known, _)| *known == name) {
            return Ok(entity.clone());
        }
        let entity = (self.find)(&self.comms, name.trim())?;
        entity.open();
        self.comms.context.pool.keep(entity.clone());
        on_new_name(&entity);
        *last = Some((name, entity.clone()));
        Ok(entity)
    }
}
