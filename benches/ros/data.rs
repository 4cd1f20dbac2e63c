//! Large and frequent messages.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bt_executor::Value;
use bt_executor::benchmarks::{MessageType, Publisher, Qos, Subscription, WaitSet, Waitable};
use bt_executor::value::{Array, Record};

use crate::fixture::{Fixture, TRIGGER, loads, take, wait_until};
use crate::{millis, rounds, row};

pub const GET_PLAN: &str = "nav_msgs/srv/GetPlan";
pub const SENSOR: Qos = Qos::reliable(5);
const POSES: usize = 5000;

pub fn topics(fixture: &Fixture) -> Result<()> {
    let image = Record::map([("data", Array::U8(vec![7; 1 << 20]).into())]).into();
    read_topic(fixture, "a 1 MB image at 30 Hz", "Image", &image, 30)?;
    read_topic(fixture, "an IMU at 1 kHz", "Imu", &Value::from_json("{}")?, 1000)
}

fn read_topic(fixture: &Fixture, what: &str, kind: &str, message: &Value, rate: u32) -> Result<()> {
    let (name, topic, ty) = (kind.to_lowercase(), format!("/{kind}"), format!("sensor_msgs/msg/{kind}"));
    let leaf =
        format!(r#"<ReadTopic topic_name="{topic}" type="{ty}" message="{{seen}}" max_age_ms="1000"/>"#);
    fixture.tree("Main", &format!("<KeepRunningUntilFailure>{leaf}</KeepRunningUntilFailure>"))?;
    let loaded = MessageType::load(&ty)?;
    let (publisher, message) =
        (Publisher::new(&fixture.node, &topic, &loaded, SENSOR)?, loaded.value_type().coerce(message)?);
    let (ours, bare) =
        (fixture.executor(&name, &[])?, fixture.role(&["subscriber", &topic, &ty], "bare", &[])?);
    let [start, pause] = ["start", "pause"].map(|verb| fixture.caller(&format!("/{name}/{verb}"), TRIGGER));
    wait_until("the subscribers", || publisher.matched() > 1)?;
    let pairs = thread::scope(|scope| {
        let measured = scope.spawn(|| {
            sleep(Duration::from_secs(1));
            start?.trigger()?;
            let pairs = loads([&ours, &bare])?;
            // This fails if the run has ended, which it does on a stale message.
            pause?.trigger().map(|()| pairs)
        });
        let mut due = Instant::now();
        while !measured.is_finished() {
            publisher.publish(&message)?;
            due += Duration::from_secs(1) / rate;
            sleep(due - Instant::now());
        }
        measured.join().expect("the measurement does not panic")
    })?;
    row(&format!("ReadTopic on {what}; 10 ms period"), "% of a core", "A bare rcl subscriber", pairs);
    Ok(())
}

/// The planner's reply.
pub fn plan() -> Result<Value> {
    let pose = |x| format!(r#"{{"header": {{"frame_id": "map"}}, "pose": {{"position": {{"x": {x}}}}}}}"#);
    let poses: Vec<_> = (0..POSES).map(pose).collect();
    Value::from_json(&format!(r#"{{"plan": {{"poses": [{}]}}}}"#, poses.join(",")))
}

pub fn path(fixture: &Fixture) -> Result<()> {
    const PATH: &str = "nav_msgs/msg/Path";
    let leaves = format!(
        r#"<CallService service_name="plan" type="{GET_PLAN}" response="{{reply}}"/>
           <Publish topic_name="path" type="{PATH}" message="{{reply.plan}}"/>"#
    );
    fixture.tree("Main", &format!("<Sequence>{leaves}</Sequence>"))?;
    let subscription = Subscription::new(&fixture.node, "/path", &MessageType::load(PATH)?, SENSOR)?;
    let _processes = [fixture.role(&["planner"], "planner", &[])?, fixture.executor("path", &[])?];
    let (mut run, mut planner) = (fixture.caller("/path/run", TRIGGER)?, fixture.caller("/plan", GET_PLAN)?);
    let (mut waits, mut path) = (WaitSet::new(&fixture.node)?, None);
    let mut round = |_| {
        let ours = millis(|| {
            run.trigger()?;
            path = Some(take(&mut waits, &[Waitable::Subscription(&subscription)], || subscription.take())?);
            Ok(())
        })?;
        let poses = path.take().and_then(|(path, _)| path.field("poses").list_len());
        ensure!(poses == Some(POSES), "the path came with {poses:?} poses");
        Ok([ours, millis(|| (0..2).try_for_each(|_| planner.call().map(drop)))?])
    };
    round(0)?;
    let floor = "Fetching it twice with bare rcl";
    row("A 5,000-pose path, from CallService through Publish", "ms", floor, rounds(21, round)?);
    Ok(())
}
