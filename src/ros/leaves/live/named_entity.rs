//! The service, action or topic that a leaf's name port names.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use crate::engine::tree::Ports;
use crate::ros::leaves::ports::NamePort;

type Open<T> = dyn Fn(&str) -> Result<Arc<T>> + Send + Sync;

pub(super) struct NamedEntity<T> {
    open: Box<Open<T>>,
    last: Mutex<Option<(Arc<str>, Arc<T>)>>,
}

impl<T> NamedEntity<T> {
    /// Opens it now if its name is known, so that discovery starts at load.
    pub fn new(
        ports: &mut Ports,
        (port, name): (&str, &NamePort),
        open: impl Fn(&str) -> Result<Arc<T>> + Send + Sync + 'static,
    ) -> Self {
        let peer = Self { open: Box::new(open), last: Mutex::default() };
        if let Some(Err(error)) = ports.known(name).map(|name| peer.get(name)) {
            ports.error(port, error);
        }
        peer
    }

    pub fn get(&self, name: Arc<str>) -> Result<Arc<T>> {
        let mut last = self.last.lock();
        match &*last {
            Some((known, peer)) if *known == name => Ok(peer.clone()),
            _ => Ok(last.insert((name.clone(), (self.open)(name.trim())?)).1.clone()),
        }
    }

    /// The one that was opened last.
    pub fn current(&self) -> Option<Arc<T>> {
        self.last.lock().as_ref().map(|(_, peer)| peer.clone())
    }
}
