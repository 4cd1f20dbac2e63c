//! The listener and the leaves, on the simulated transport. Scenarios test the rest, in `tests/bt/frames.rs`.
#![cfg(feature = "cli")]

use std::sync::Arc;
use std::time::Duration;

use glam::DVec3;

use super::buffer::{MAX_FRAMES, MAX_SAMPLES};
use super::*;
use crate::comms::transport::{Gid, MessageInfo, PublisherInfo, Qos, TopicEvent};
use crate::comms::type_name::InterfaceTypes;
use crate::comms::{Comms, leaves};
use crate::model::clock::{Clock, ManualClock};
use crate::model::geometry::{GeometryKind, Isometry};
use crate::model::message::parse_yaml;
use crate::model::value::{Record, Value};
use crate::testing::sim::{ChannelId, ChannelKind, Outgoing, Peers, SimEvent, SimTransport};
use crate::{Builder, Library, Registry, Status, Tree};

const START: f64 = 100.0;
const DISCOVERY: f64 = 4.0;

/// The node's open subscriptions.
#[derive(Default)]
struct Subscriptions(Vec<(ChannelId, String, Qos)>);

impl Peers for Subscriptions {
    fn receive(&mut self, _: &SimTransport, channel: ChannelId, outgoing: Outgoing) {
        match outgoing {
            Outgoing::Open(ChannelKind::Subscription(qos), address) => {
                self.0.push((channel, address.name, qos))
            }
            _ => self.0.retain(|(other, ..)| *other != channel),
        }
    }

    fn deliver_due(&mut self, _: &SimTransport) -> bool {
        false
    }

    fn next_due(&self) -> Option<Duration> {
        None
    }
}

struct Rig {
    clock: Arc<ManualClock>,
    transport: Arc<SimTransport>,
    comms: Comms,
    open: Subscriptions,
    listener: Option<Arc<TfListener>>,
}

fn at_x(x: f64) -> Isometry {
    Isometry::at(DVec3::new(x, 0.0, 0.0))
}

fn transform(parent: &str, child: &str, stamp: f64, x: f64) -> Value {
    GeometryKind::Transform.stamped(at_x(x), Duration::from_secs_f64(stamp), parent, child)
}

impl Rig {
    fn unopened() -> Self {
        let clock = Arc::new(ManualClock::default());
        clock.set_stamp(Duration::from_secs_f64(START));
        let discovery = Duration::from_secs_f64(DISCOVERY);
        let transport = SimTransport::new(clock.clone(), |_, _| Ok(InterfaceTypes::Unchecked), discovery);
        let comms = Comms::new(transport.clone(), clock.clone(), clock.clone());
        Self { clock, transport, comms, open: Subscriptions::default(), listener: None }
    }

    fn new() -> Self {
        let mut rig = Self::unopened();
        rig.listener.insert(rig.comms.tf_listener().unwrap()).open();
        rig
    }

    fn tree(&self, node: &str) -> Tree {
        let mut registry = Registry::new();
        leaves::register(&mut registry, &self.comms);
        let library = Library::from_text(
            "t.xml",
            &format!("<root BTCPP_format='4'><BehaviorTree ID='T'>{node}</BehaviorTree></root>"),
        );
        Builder::new(&registry, &library)
            .clock(self.clock.clone())
            .build(&library.main_tree().unwrap())
            .unwrap()
    }

    fn channels(&mut self) -> &[(ChannelId, String, Qos)] {
        while self.transport.exchange(&mut self.open) {}
        &self.open.0
    }

    fn set_time(&mut self, stamp: f64) {
        self.clock.set_stamp(Duration::from_secs_f64(stamp));
        self.channels();
    }

    fn deliver(&mut self, topic: &str, event: impl FnOnce(Qos) -> TopicEvent) {
        let (channel, _, qos) = self.channels().iter().rfind(|(_, name, _)| name == topic).unwrap().clone();
        self.transport.deliver(channel, SimEvent::Topic(event(qos)));
    }

    fn set_publishers(&mut self, topic: &str, ids: &[u8]) {
        let info = |id: &u8, qos| PublisherInfo { id: Gid([*id; 16]), type_name: MESSAGE_TYPE.into(), qos };
        self.deliver(topic, |qos| TopicEvent::Graph(ids.iter().map(|id| info(id, qos)).collect()));
    }

    /// A publisher with a greater ID has sent its message later.
    fn send(&mut self, topic: &str, id: u8, transform: Value) {
        let info = MessageInfo::new(Gid([id; 16]), Duration::from_secs(id.into()));
        let message = Record::map([("transforms", vec![transform].into())]).into();
        self.deliver(topic, |qos| TopicEvent::Message(info, qos, Box::new(|| message)));
    }

    /// The x of `source` in `map`, or the error.
    fn latest(&self, source: &str) -> Result<f64, String> {
        let (listener, max_age) = (self.listener.as_ref().unwrap(), Some(Duration::from_millis(500)));
        let query = TfQuery {
            frames: ["map".into(), source.into()],
            time: None,
            max_age,
            require_publisher: true,
            require_known: true,
        };
        let found = listener.lookup(&query).map(|found| found.pose.translation.x);
        found.map_err(|problem| listener.describe(&query, &problem).to_string())
    }

    #[track_caller]
    fn assert_fails(&self, source: &str, part: &str) {
        let error = self.latest(source).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn trees_share_two_subscriptions_from_their_load_until_the_last_is_dropped() {
    let mut rig = Rig::unopened();
    let other = rig.tree("<AlwaysSuccess/>");
    other.connect();
    let trees =
        ["<GetRobotPose/>", "<LookupTransform target_frame='a' source_frame='b'/>"].map(|it| rig.tree(it));
    assert_eq!(rig.channels(), []);
    trees.iter().for_each(|tree| _ = tree.connect());
    let opened: Vec<_> =
        rig.channels().iter().map(|(_, name, qos)| (&**name, qos.reliable, qos.latched)).collect();
    assert_eq!(opened, [("/tf", true, false), ("/tf_static", true, true)]);
    let [first, second] = trees;
    drop(first);
    assert_eq!(rig.channels().len(), 2);
    drop(second);
    assert_eq!(rig.channels(), []);
}

#[test]
fn a_run_just_after_the_load_waits_for_its_frames_but_not_forever() {
    let mut rig = Rig::unopened();
    let [robot, dock] =
        ["base_link", "dock"].map(|it| rig.tree(&format!("<GetRobotPose robot_base_frame='{it}'/>")));
    robot.connect();
    rig.set_time(START + 5.0);
    rig.set_publishers("/tf", &[1]);
    assert!(!robot.is_connected());
    rig.send("/tf", 1, transform("map", "base_link", START + 5.0, 1.0));
    assert!(robot.is_connected() && !dock.is_connected());
    rig.set_time(START + 5.0 + DISCOVERY);
    assert!(dock.is_connected());
}

#[test]
fn a_frame_from_an_entry_gets_the_same_time_for_discovery() {
    let mut rig = Rig::unopened();
    let mut tree =
        rig.tree("<Sequence><Script code=\"f := 'dock'\"/><GetRobotPose robot_base_frame='{f}'/></Sequence>");
    tree.connect();
    assert!(tree.is_connected());
    assert_eq!(tree.tick().unwrap(), Status::Running);
    rig.set_time(START + 10.0);
    assert_eq!(tree.tick().unwrap(), Status::Failure);
}

#[test]
fn a_tick_that_repeats_a_result_or_an_error_does_not_allocate() {
    let mut rig = Rig::new();
    rig.send("/tf", 1, transform("map", "base_link", START, 1.0));
    let mut tree = rig.tree("<GetRobotPose pose='{here}' error='{why}'/>");
    for (time, status) in [(START, Status::Success), (START + 1.0, Status::Failure)] {
        rig.set_time(time);
        let mut tick = || assert_eq!(tree.tick().unwrap(), status);
        tick();
        assert_eq!(allocation_counter::measure(tick).count_total, 0);
    }
}

#[test]
fn a_best_effort_publisher_gets_a_subscription_that_receives_from_it() {
    let mut rig = Rig::new();
    let qos = Qos { reliable: false, ..Qos::reliable(5) };
    let publisher = PublisherInfo { id: Gid([1; 16]), type_name: MESSAGE_TYPE.into(), qos };
    rig.deliver("/tf", |_| TopicEvent::Graph(vec![publisher]));
    assert!(rig.channels().iter().any(|(_, name, ours)| name == "/tf" && ours.accepts(qos)));
}

#[test]
fn a_jump_back_drops_what_moves_and_what_was_still_on_its_way() {
    let mut rig = Rig::new();
    rig.set_publishers("/tf_static", &[2]);
    rig.send("/tf_static", 2, transform("map", "dock", 0.0, 7.0));
    rig.send("/tf", 1, transform("map", "base_link", START, 1.0));
    rig.set_time(START - 5.0);
    rig.assert_fails("base_link", "`base_link` is missing");
    rig.send("/tf", 1, transform("map", "base_link", START, 1.0));
    rig.send("/tf", 1, transform("map", "base_link", START - 5.0, 2.0));
    assert_eq!((rig.latest("base_link"), rig.latest("dock")), (Ok(2.0), Ok(7.0)));

    // The clock goes on and comes back, with no message or lookup between.
    rig.set_time(START + 50.0);
    rig.set_time(START - 5.0);
    rig.assert_fails("base_link", "is missing");
}

#[test]
fn the_newest_static_transform_of_a_publisher_that_is_there_counts() {
    let mut rig = Rig::new();
    rig.set_publishers("/tf_static", &[1, 2]);
    let send = |rig: &mut Rig, id: u8| rig.send("/tf_static", id, transform("map", "dock", 0.0, id.into()));
    send(&mut rig, 2);
    send(&mut rig, 1);
    assert_eq!(rig.latest("dock"), Ok(2.0));

    let before = rig.channels().to_vec();
    rig.set_publishers("/tf_static", &[1]);
    rig.assert_fails("dock", "unavailable: the publisher of the static frame `dock` has gone");
    assert!(rig.channels() != before && rig.channels().len() == 2, "a new subscription gets what is latched");
    send(&mut rig, 1);
    send(&mut rig, 2);
    assert_eq!(rig.latest("dock"), Ok(1.0));
}

#[test]
fn a_static_publisher_that_was_never_in_the_graph_has_gone() {
    let mut rig = Rig::new();
    rig.send("/tf_static", 1, transform("map", "dock", 0.0, 1.0));
    assert_eq!(rig.latest("dock"), Ok(1.0));
    rig.set_time(START + 1.0);
    rig.assert_fails("dock", "has gone");
    assert_eq!(
        rig.tree("<GetRobotPose robot_base_frame='dock' require_publisher='false'/>").tick().unwrap(),
        Status::Success
    );
}

#[test]
fn a_bad_transform_is_ignored_and_the_failure_says_why() {
    let with = |stamp: f64, parent: &str, x: &str, w: f64| {
        let header = format!("header: {{stamp: {stamp}, frame_id: '{parent}'}}, child_frame_id: tag");
        parse_yaml(&format!("{{{header}, transform: {{translation: {{x: {x}}}, rotation: {{w: {w}}}}}}}"))
            .unwrap()
    };
    for (bad, reason) in [
        (with(START, "map", "'NaN'", 1.0), "field `x`: expected a finite number, found NaN"),
        (with(START, "map", "1", 0.0), "the quaternion is zero"),
        (with(START, "map", "1", 2.0), "its quaternion has length 2.000, not 1"),
        (with(START, "", "1", 1.0), "`header.frame_id` is empty"),
        (with(START, "/tag", "1", 1.0), "its own parent"),
        (with(START, &"m".repeat(2000), "1", 1.0), "longer than 1000 bytes"),
        (with(-1.0, "map", "1", 1.0), "the stamp is negative"),
        (with(1.7e9, "map", "1", 1.0), "in the future; check the clocks and `use_sim_time`"),
    ] {
        let mut rig = Rig::new();
        rig.send("/tf", 1, bad);
        rig.assert_fails("tag", "is missing; a transform of `tag` was ignored: ");
        rig.assert_fails("tag", reason);
        rig.send("/tf", 1, with(START, "/map", "3", 1.0));
        assert_eq!(rig.latest("tag"), Ok(3.0));
        rig.set_time(START + 1.0);
        rig.assert_fails("tag", "timeout: the frame `tag` is too old");
        assert!(!rig.latest("tag").unwrap_err().contains("ignored"));
    }
}

#[test]
fn frames_that_are_no_longer_published_make_room_for_new_ones() {
    let mut rig = Rig::new();
    for index in 1..=MAX_FRAMES {
        rig.send("/tf", 1, transform("map", &format!("tag_{index}"), START, 1.0));
    }
    rig.assert_fails(&format!("tag_{MAX_FRAMES}"), "there are already 10000 frames");
    rig.set_time(START + 11.0);
    rig.send("/tf", 1, transform("map", "base_link", rig.clock.stamp().as_secs_f64(), 2.0));
    assert_eq!(rig.latest("base_link"), Ok(2.0));
    rig.assert_fails("tag_1", "is missing");
}

#[test]
fn a_flood_of_transforms_is_bounded_and_the_newest_are_kept() {
    let (mut buffer, count) = (TfBuffer::default(), MAX_SAMPLES as u64 + 1000);
    for index in 1..=count {
        buffer.insert("map", "flood", Duration::from_nanos(index), at_x(index as f64)).unwrap();
    }
    buffer.insert("map", "late", Duration::from_nanos(count), at_x(1.0)).unwrap();
    assert_eq!(buffer.frames.iter().map(|frame| frame.samples.len()).sum::<usize>(), MAX_SAMPLES + 1);
    assert_eq!(buffer.lookup("late", "flood", None).unwrap().pose, at_x(count as f64 - 1.0));
}

#[test]
fn an_outlier_from_the_future_does_not_outlive_the_next_transform() {
    for (lead, at_once) in [(9.0, 1.0), (1.5, 77.0)] {
        let mut rig = Rig::new();
        rig.send("/tf", 1, transform("map", "base_link", START, 1.0));
        for time in [START + 0.1, START + 0.2] {
            rig.send("/tf", 1, transform("map", "base_link", time + lead, 77.0));
            assert_eq!(rig.latest("base_link"), Ok(at_once));
            rig.set_time(time);
            rig.send("/tf", 1, transform("map", "base_link", time, 1.0));
            assert_eq!(rig.latest("base_link"), Ok(1.0));
        }
        rig.set_time(START + 0.8);
        rig.assert_fails("base_link", "`base_link` is too old");
    }
}

#[test]
fn a_frame_whose_clock_is_ahead_grows_old_when_its_publisher_stops() {
    for (lead, parent) in [(1.5, "map"), (5.0, "map"), (5.0, "odom")] {
        let mut rig = Rig::new();
        for step in 0..=210 {
            let time = START + f64::from(step) / 30.0;
            rig.set_time(time);
            rig.send("/tf", 1, transform("map", "odom", time, 0.0));
            if step <= 180 {
                rig.send("/tf", 1, transform(parent, "base_link", time + lead, 1.0));
            }
            match step {
                180..=194 => assert_eq!(rig.latest("base_link"), Ok(1.0)),
                197.. => rig.assert_fails("base_link", "`base_link` is too old"),
                _ => {}
            }
        }
    }
}

#[test]
fn a_frame_that_is_stamped_ahead_at_a_low_rate_counts_until_it_stops() {
    for (lead, period) in [(1.0, 10), (2.0, 20), (1.0, 1)] {
        let mut rig = Rig::new();
        for step in 0..=90 {
            let time = START + f64::from(step) / 10.0;
            rig.set_time(time);
            rig.send("/tf", 1, transform("odom", "base_link", time, 1.0));
            if step % period == 0 && step <= 60 {
                rig.send("/tf", 2, transform("map", "odom", time + lead, 2.0));
            }
            if (21..=60).contains(&step) {
                assert_eq!(rig.latest("odom"), Ok(2.0));
            }
            if (21..=69).contains(&step) {
                assert_eq!(rig.latest("base_link"), Ok(3.0));
            }
        }
        rig.assert_fails("base_link", "`odom` is too old");
    }
}
