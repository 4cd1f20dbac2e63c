//! Runs on the real librcl and middleware.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::*;
use crate::comms::transport::{ActionRequest, CancelOutcome};
use crate::model::value::Value;
use crate::model::value::{Array, Length, Number, Record, Role, Type};

const WATCHDOG: Duration = Duration::from_secs(30);

/// Each test has a thread to itself, and so a domain. The end-to-end tests use those below 70.
fn domain() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(70);
    thread_local!(static DOMAIN: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    DOMAIN.with(|domain| *domain)
}

/// A node that stays on this machine, in its test's own domain and namespace.
pub(crate) fn node(arguments: &[&str]) -> Arc<HelperNode> {
    let (name, value) = if cfg!(ros_humble) {
        ("ROS_LOCALHOST_ONLY", "1")
    } else {
        ("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    };
    assert_eq!(std::env::var(name).as_deref(), Ok(value), "set {name}={value} for tests");
    let arguments: Vec<_> = ["test", "--ros-args"].iter().chain(arguments).map(|&text| text.into()).collect();
    HelperNode::in_domain(domain(), &arguments, "main", &format!("/test_{}", GoalId::random())).unwrap()
}

/// Polls until `probe` returns `Some`.
pub(crate) fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < WATCHDOG, "the awaited event never came");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Record::map(fields).into()
}

/// A random value that uses the whole range of `ty`.
fn arbitrary(ty: &Type, random: &mut fastrand::Rng) -> Value {
    match ty {
        Type::Any | Type::Bool => random.bool().into(),
        Type::Number(Number::U8) => random.u8(..).into(),
        Type::Number(Number::I8) => random.i8(..).into(),
        Type::Number(Number::U16) => random.u16(..).into(),
        Type::Number(Number::I16) => random.i16(..).into(),
        Type::Number(Number::U32) => random.u32(..).into(),
        Type::Number(Number::I32) => random.i32(..).into(),
        Type::Number(Number::U64) => random.u64(..).into(),
        Type::Number(Number::I64) => random.i64(..).into(),
        Type::Number(Number::F32) => f32::from_bits(random.u32(..)).into(),
        Type::Number(Number::F64) => f64::from_bits(random.u64(..)).into(),
        Type::Text { .. } => "aé世🤖".repeat(random.usize(..3)).into(),
        Type::List(item, length) => {
            let len = match *length {
                Length::Exactly(len) => len,
                Length::AtMost(max) => random.usize(..=max),
                Length::Any => random.usize(..5),
            };
            (0..len).map(|_| arbitrary(item, random)).collect::<Vec<_>>().into()
        }
        Type::Record(record) => {
            Record::map(record.fields.iter().map(|field| (&field.name, arbitrary(&field.ty, random)))).into()
        }
    }
}

#[test]
fn every_field_type_survives_the_wire() {
    let (node, mut random) = (node(&[]), fastrand::Rng::with_seed(1));
    let mut wait_set = WaitSet::new(&node).unwrap();
    let names = "Arrays BasicTypes BoundedPlainSequences BoundedSequences Builtins Constants Defaults Empty \
                 MultiNested Nested Strings UnboundedSequences WStrings";
    for name in names.split(' ') {
        let ty = MessageType::load(&format!("test_msgs/{name}")).unwrap();
        let topic = node.resolve(name, NameKind::Topic).unwrap();
        let publisher = Publisher::new(&node, &topic, &ty, Qos::LATCHED).unwrap();
        let subscription = Subscription::new(&node, &topic, &ty, Qos::LATCHED).unwrap();
        for _ in 0..5 {
            let sent = arbitrary(&ty.value_type(), &mut random);
            publisher.publish(&sent).unwrap();
            assert_eq!(
                wait_set.wait(&[Waitable::Subscription(&subscription)], Some(WATCHDOG)).unwrap(),
                [true]
            );
            assert_eq!(eventually(|| subscription.take().unwrap()).0.to_value(), sent, "{name}");
        }
    }
}

#[test]
fn types_have_defaults_constants_and_roles() {
    let get = |ty: &str, name: &str| {
        MessageType::load(ty).unwrap().defaults().as_record().unwrap().get(name).unwrap().clone()
    };
    assert_eq!(get("test_msgs/msg/Defaults", "int16_value"), Value::Int(-1000));
    assert_eq!(get("test_msgs/msg/Constants", "INT64_CONST"), Value::Int(-40_000_000));
    assert_eq!(get("test_msgs/msg/Constants", "BOOL_CONST"), Value::Bool(true));
    assert_eq!(get("test_msgs/msg/Strings", "STRING_CONST"), "Hello world!".into());
    assert!(matches!(get("sensor_msgs/Image", "data"), Value::Array(data) if *data == Array::U8(vec![])));
    assert!(MessageType::load("std_msgs/Empty").unwrap().record().fields.is_empty());
    assert_eq!(MessageType::load("std_msgs/Header").unwrap().record().role, Role::Header);
    let cancel = ServiceType::load("action_msgs/CancelGoal").unwrap();
    assert_eq!(cancel.response.record().constant("ERROR_GOAL_TERMINATED"), Some(&Value::Int(3)));
}

#[test]
fn a_wrong_type_name_says_what_is_missing() {
    for (name, expected) in [
        ("no_such_msgs/msg/A", "package `no_such_msgs` is not installed"),
        ("std_msgs/msg/Strng", "has no message type `Strng`; did you mean `String`"),
        ("std_srvs/srv/Empty", "is not a valid message type name"),
        ("../lib/x", "not a type name"),
        ("String", "not a type name"),
    ] {
        let error = MessageType::load(name).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn what_does_not_fit_is_refused_not_cut() {
    for (ty, field, value) in [
        ("test_msgs/Strings", "bounded_string_value", "x".repeat(23).into()),
        ("test_msgs/Strings", "string_value", "a\0b".into()),
        ("test_msgs/BasicTypes", "uint8_value", Value::Int(256)),
        ("test_msgs/Arrays", "int32_values", Array::I32(vec![1; 4]).into()),
        ("test_msgs/BoundedSequences", "int32_values", Array::I32(vec![1; 4]).into()),
    ] {
        let error = Message::new(&MessageType::load(ty).unwrap(), &map([(field, value)])).err().unwrap();
        assert!(format!("{error:#}").contains(field), "{error:#}");
    }
}

#[test]
fn names_are_those_of_the_main_node() {
    let rules = "-r __node:=main -r a:=/b -r main:c:=/d -r other:e:=/f -r rostopic://g:=/h";
    let node = node(&rules.split(' ').collect::<Vec<_>>());
    let main = node.main_name();
    let namespace = main.strip_suffix("/main").unwrap();
    let resolve = |name| node.resolve(name, NameKind::Service).unwrap();
    assert_eq!(resolve("~/x"), format!("{main}/x"));
    assert_eq!([resolve("a"), resolve("c")], ["/b", "/d"]);
    assert_eq!([resolve("e"), resolve("g")], [format!("{namespace}/e"), format!("{namespace}/g")]);
    assert_eq!(node.resolve("g", NameKind::Topic).unwrap(), "/h");
    for bad in ["", "a b", "a//b", "9"] {
        assert!(node.resolve(bad, NameKind::Topic).is_err(), "{bad}");
    }
}

#[test]
fn our_rules_for_names_are_those_of_rcl() {
    let (node, mut random) = (node(&[]), fastrand::Rng::with_seed(7));
    let parts = "a a B _ __ 7 / / ~ ~/ {node} {ns} {namespace} {other} {} { } - . é".split(' ');
    let parts: Vec<_> = parts.chain([" "]).collect();
    let mixed =
        (0..20_000).map(|_| (0..random.usize(..6)).map(|_| parts[random.usize(..parts.len())]).collect());
    let long =
        (230..260).flat_map(|length| ["", "/", "~/"].map(|start| start.to_owned() + &"a".repeat(length)));
    let mut accepted = 0;
    for name in mixed.chain(long) {
        for namespace in ["/", "/robot/arm"] {
            let ours = crate::comms::names::expand(&name, "main", namespace).ok();
            let expected = match name.replace("{namespace}", "{ns}") {
                short if short.len() == 2 && short.starts_with('~') => None,
                root if namespace == "/" && root.starts_with("{ns}/") => {
                    node.resolve_with_rcl(&root[4..], "/").ok()
                }
                _ => node.resolve_with_rcl(&name, namespace).ok(),
            };
            assert_eq!(ours, expected, "{name:?} in {namespace}");
            accepted += usize::from(ours.is_some());
        }
    }
    assert!(accepted > 2000, "{accepted}");
}

#[test]
fn the_longest_names_that_we_accept_can_be_opened() {
    let (node, name) = (node(&[]), |length: usize| format!("/{}", "a".repeat(length - 1)));
    let action = ActionType::load("test_msgs/Fibonacci").unwrap();
    RawActionClient::new(&node, &name(227), &action).unwrap();
    assert!(RawActionClient::new(&node, &name(228), &action).is_err());
    Publisher::new(&node, &name(247), &MessageType::load("std_msgs/Bool").unwrap(), Qos::LATCHED).unwrap();
}

#[test]
fn a_goal_is_accepted_cancelled_and_ended() {
    let node = node(&[]);
    let ty = ActionType::load("test_msgs/Fibonacci").unwrap();
    let name = node.resolve("count", NameKind::Service).unwrap();
    let server = ActionServer::new(&node, &name, &ty).unwrap();
    let client = RawActionClient::new(&node, &name, &ty).unwrap();
    eventually(|| client.is_ready().then_some(()));

    let (id, goal) = (GoalId::random(), map([("order", Value::Int(3))]));
    let number = client.send(id, ActionRequest::Goal(goal.clone())).unwrap();
    let ServerRequest::Goal(request, message) = eventually(|| server.take(1).unwrap().pop()) else {
        panic!("no goal")
    };
    assert_eq!((request.id, message.field("goal")), (id, goal));
    server.accept(&request, Duration::from_secs(1), drop).unwrap();
    assert_eq!(eventually(|| client.take_goal_response().unwrap()), (number, true));

    let progress = map([("sequence", Array::I32(vec![0, 1]).into())]);
    server.publish_feedback(id, progress.clone());
    assert_eq!(eventually(|| client.take_feedback().unwrap()).1.field("feedback"), progress);

    let result_number = client.send(id, ActionRequest::Result).unwrap();
    let number = client.send(id, ActionRequest::Cancel).unwrap();
    assert!(matches!(eventually(|| server.take(1).unwrap().pop()), ServerRequest::Cancel(one) if one == id));
    assert_eq!(eventually(|| client.take_cancel_response().unwrap()), (number, CancelOutcome::Agreed));
    let canceling = (client.server_ids().unwrap()[0], vec![(id, GoalStatus::Canceling)]);
    eventually(|| client.take_statuses().unwrap().contains(&canceling).then_some(()));

    server.finish(id, GoalStatus::Canceled, &progress).unwrap();
    let result = eventually(|| server.take(1).and_then(|_| client.take_result()).unwrap());
    assert_eq!(
        (result.0, result.1, result.2.field("result")),
        (result_number, GoalStatus::Canceled, progress)
    );
}

#[test]
fn a_service_keeps_more_untaken_requests_than_the_queue_holds_by_default() {
    let (node, ty) = (node(&[]), ServiceType::load("std_srvs/srv/Trigger").unwrap());
    let name = node.resolve("burst", NameKind::Service).unwrap();
    let (service, request) = (Service::new(&node, &name, &ty), Message::new(&ty.request, &map([])).unwrap());
    let (service, clients) = (service.unwrap(), [(); 3].map(|()| Client::new(&node, &name, &ty).unwrap()));
    let each = if middleware().starts_with("rmw_fastrtps") { 4000 } else { 1600 };
    for client in &clients {
        eventually(|| client.is_ready().then_some(()));
        (0..each).for_each(|_| _ = client.send(&request).unwrap());
    }
    (0..clients.len() * each).for_each(|_| _ = eventually(|| service.take().unwrap()));
}
