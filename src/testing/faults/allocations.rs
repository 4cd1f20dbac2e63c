//! The leaves that answer on the tick thread allocate nothing there.

use std::sync::Arc;
use std::time::Duration;

use crate::comms::leaves::register;
use crate::comms::transport::{Gid, MessageInfo, PublisherInfo, Qos, ServiceEvent, TopicEvent};
use crate::comms::type_name::InterfaceTypes;
use crate::engine::tree::{Builder, Registry};
use crate::model::clock::{Clock, ManualClock};
use crate::model::value::{Record, Value};
use crate::model::xml::Library;
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport, Simulation};

const GUARDS: &str = r#"<root BTCPP_format="4"><BehaviorTree ID="Main"><Fallback>
  <ReadTopic topic_name="silent" type="std_msgs/msg/Bool" max_age_ms="0" error="{silent}"/>
  <ReadTopic topic_name="flag" type="std_msgs/msg/Bool" max_age_ms="1" error="{stale}"/>
  <CallService service_name="nobody" type="std_srvs/srv/Trigger" cache_ms="600000" timeout_ms="1"
               response="{none}" error="{absent}"/>
  <CallService service_name="no" type="std_srvs/srv/Trigger" cache_ms="600000" response="{no}" error="{refused}"/>
  <ReadTopic topic_name="flag" type="std_msgs/msg/Bool" max_age_ms="0" message="{flag}" error="{fresh}"/>
</Fallback></BehaviorTree></root>"#;

/// A latched publisher of `/flag`, and a server of `/no` that reports a failure.
struct GuardPeers;

impl Peers for GuardPeers {
    fn receive(&mut self, transport: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        let is_false =
            |field: &'static str| Box::new(move || Record::map([(field, Value::Bool(false))]).into());
        let id = Gid([1; 16]);
        let event = match outgoing {
            Outgoing::Open(ChannelKind::Subscription(qos), address) if address.name == "/flag" => {
                SimEvent::Topic(match qos.latched {
                    true => TopicEvent::Message(MessageInfo::new(id, Duration::ZERO), qos, is_false("data")),
                    false => TopicEvent::Graph(vec![PublisherInfo {
                        id,
                        type_name: address.type_name,
                        qos: Qos::LATCHED,
                    }]),
                })
            }
            Outgoing::Open(ChannelKind::Service, address) if address.name == "/no" => {
                SimEvent::Service(ServiceEvent::Graph { servers: 1, is_ready: true })
            }
            Outgoing::Request(number, _) => {
                SimEvent::Service(ServiceEvent::Reply(number, is_false("success")))
            }
            _ => return,
        };
        transport.deliver(channel, event);
    }

    fn deliver_due(&mut self, _: &SimTransport) -> bool {
        false
    }

    fn next_due(&self) -> Option<Duration> {
        None
    }
}

#[test]
fn guards_allocate_nothing_whether_they_pass_or_fail() {
    let clock = Arc::new(ManualClock::default());
    let transport =
        SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), Duration::from_secs(4));
    let (mut sim, mut registry) = (Simulation::new(clock.clone(), transport, Vec::new()), Registry::new());
    register(&mut registry, &sim.comms);
    let library = Library::from_text("guards.xml", GUARDS);
    let builder = Builder::new(&registry, &library).clock(clock.clone());
    let mut tree = builder.build(&library.main_tree().unwrap()).unwrap();
    tree.connect();
    while clock.now() < Duration::from_secs(20) {
        tree.tick().unwrap();
        sim.settle(&mut GuardPeers);
        clock.advance(Duration::from_secs(1));
    }
    let errors = ["silent", "stale", "absent", "refused", "fresh"].map(|key| tree.blackboard().get(key));
    assert_eq!(errors, ["unavailable", "timeout", "unavailable", "failed", ""].map(|word| Some(word.into())));
    let ticks = allocation_counter::measure(|| (0..100).for_each(|_| _ = tree.tick().unwrap()));
    assert_eq!(ticks.count_total, 0);
}
