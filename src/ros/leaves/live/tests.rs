//! The leaves that answer on the tick thread, on the real middleware.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::clock::ManualClock;
use crate::ros::clients::ClientPool;
use crate::ros::rcl::tests::{eventually, node};
use crate::ros::rcl::{MessageType, NameKind, Publisher, Qos, Service, ServiceType};
use crate::{Builder, Library, Registry};

const GUARDS: &str = r#"<root BTCPP_format="4"><BehaviorTree ID="Main"><Fallback>
  <ReadTopic topic_name="silent" type="std_msgs/msg/Bool" max_age_ms="0" error="{silent}"/>
  <ReadTopic topic_name="flag" type="std_msgs/msg/Bool" max_age_ms="1" error="{stale}"/>
  <CallService service_name="nobody" type="std_srvs/srv/Trigger" cache_ms="600000" timeout_ms="1"
               response="{none}" error="{absent}"/>
  <CallService service_name="no" type="std_srvs/srv/Trigger" cache_ms="600000" response="{no}" error="{refused}"/>
  <ReadTopic topic_name="flag" type="std_msgs/msg/Bool" max_age_ms="0" message="{flag}" error="{fresh}"/>
</Fallback></BehaviorTree></root>"#;

#[test]
fn guards_allocate_nothing_whether_they_pass_or_fail() {
    let (node, clock) = (node(&[]), Arc::new(ManualClock::default()));
    let (flag, trigger) =
        (MessageType::load("std_msgs/msg/Bool").unwrap(), ServiceType::load("std_srvs/srv/Trigger").unwrap());
    let topic = node.resolve("flag", NameKind::Topic).unwrap();
    let publisher = Publisher::new(&node, &topic, &flag, Qos::LATCHED).unwrap();
    publisher.publish(&flag.defaults()).unwrap();
    let service = Service::new(&node, &node.resolve("no", NameKind::Service).unwrap(), &trigger).unwrap();

    let (clients, mut registry) = (ClientPool::new(node, clock.clone()).unwrap(), Registry::new());
    super::register(&mut registry, &clients);
    let library = Library::from_text("guards.xml", GUARDS);
    let mut tree = Builder::new(&registry, &library).build(&library.main_tree().unwrap()).unwrap();
    let wanted = ["unavailable", "timeout", "unavailable", "failed", ""].map(|word| Some(word.into()));
    eventually(|| {
        clock.advance(Duration::from_secs(1));
        tree.tick().unwrap();
        if let Some((from, _)) = service.take().unwrap() {
            service.respond(&from, &trigger.response.defaults()).unwrap();
        }
        let errors = ["silent", "stale", "absent", "refused", "fresh"].map(|key| tree.blackboard().get(key));
        (errors == wanted).then_some(())
    });
    let ticks = allocation_counter::measure(|| (0..100).for_each(|_| _ = tree.tick().unwrap()));
    clients.close(Instant::now());
    assert_eq!(ticks.count_total, 0);
}
