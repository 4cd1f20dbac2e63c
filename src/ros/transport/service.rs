//! A service client.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::channel::{ChannelHandle, PeerState, RclEntity};
use super::sender::RequestSender;
use super::{EntityOptions, EventSink, is_news};
use crate::comms::transport::{RequestNumber, ServiceChannel, ServiceEvent};
use crate::model::value::Value;
use crate::ros::rcl::{Client, HelperNode, Message, ServiceType, Waitable};

pub(super) struct ServiceEntity {
    client: Arc<Client>,
    ty: ServiceType,
    sender: RequestSender,
    sink: EventSink<ServiceEvent>,
    reported: Mutex<Option<(usize, bool)>>,
}

impl ServiceEntity {
    pub fn new(
        EntityOptions { node, address, sink, first_number }: EntityOptions<ServiceEvent>,
    ) -> Result<Self> {
        let ty = ServiceType::load(&address.type_name)?;
        let (client, sender) =
            (Client::new(node, &address.name, &ty)?.into(), RequestSender::new(first_number));
        Ok(Self { client, ty, sender, sink, reported: Mutex::default() })
    }
}

impl RclEntity for ServiceEntity {
    fn add_sources<'a>(&'a self, sources: &mut Vec<Waitable<'a>>, _: Duration) -> Option<Duration> {
        sources.push(Waitable::Client(&self.client));
        None
    }

    fn take(&self, _: &[bool], _: Duration) -> Result<()> {
        self.sink.report_all(
            || self.client.take(),
            |(number, reply)| {
                ServiceEvent::Reply(self.sender.number(number), Box::new(move || reply.to_value()))
            },
        )
    }

    fn look(&self, _: Duration, _: bool) -> Result<PeerState> {
        let servers = self.client.servers()?;
        let is_ready = servers > 0 && self.is_ready();
        if is_news(&self.reported, &(servers, is_ready)) {
            self.sink.report(ServiceEvent::Graph { servers, is_ready });
        }
        Ok(PeerState::of_client(servers, is_ready))
    }

    fn report_replacement(&self) {
        self.sink.report(ServiceEvent::Reconnected);
    }

    fn is_ready(&self) -> bool {
        self.client.is_ready()
    }

    fn has_server_on(&self, node: &HelperNode) -> Result<bool> {
        Ok(self.client.servers_known_to(node)? > 0)
    }
}

impl ServiceChannel for ChannelHandle {
    fn send(&self, request: &Value) -> Result<RequestNumber> {
        self.check_gate()?;
        let entity = self.entity::<ServiceEntity>()?;
        entity.sender.send(&entity.client, 0, Message::new(&entity.ty.request, request)?)
    }
}
