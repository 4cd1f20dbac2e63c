//! `GetRobotPose`, `TransformPose` and `LookupTransform`. They differ only in their ports.

mod leaf;

use anyhow::Result;

use super::RosLeafType;
use super::ports::NamePort;
use crate::comms::Comms;
use crate::engine::tree::{Behavior, Ports};
use crate::model::geometry::GeometryKind;
use crate::model::value::{Path, Type};
use crate::model::xml::NodeKind;
use leaf::{TfLeaf, TfPorts, TfSource};

/// The leaves that look up frames.
pub static TF_LEAVES: [RosLeafType; 3] = [
    RosLeafType { id: "GetRobotPose", kind: NodeKind::Condition, sends: false, create: get_robot_pose },
    RosLeafType { id: "TransformPose", kind: NodeKind::Action, sends: false, create: transform_pose },
    RosLeafType { id: "LookupTransform", kind: NodeKind::Condition, sends: false, create: lookup_transform },
];

fn get_robot_pose(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let target = frame_port(ports, "global_frame", Some("map"));
    let source = TfSource::Frame(frame_port(ports, "robot_base_frame", Some("base_link")));
    TfLeaf::create(
        ports,
        comms,
        TfPorts { target, source, output: ("pose", GeometryKind::Pose), timeout_ms: 0 },
    )
}

fn transform_pose(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    // An entry may hold any stamped form.
    let is_entry = ports.text("pose").is_none_or(|text| text == "=" || Path::in_braces(text).is_some());
    let ty = if is_entry { Type::Any } else { GeometryKind::Pose.stamped_type() };
    let source = TfSource::Pose(ports.required_message("pose", &ty));
    ports.describe("A stamped pose or point. A zero stamp means the latest time");
    let (target, output) = (frame_port(ports, "target_frame", None), ("output", GeometryKind::Pose));
    TfLeaf::create(ports, comms, TfPorts { target, source, output, timeout_ms: 1000 })
}

fn lookup_transform(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let target = frame_port(ports, "target_frame", None);
    let source = TfSource::Frame(frame_port(ports, "source_frame", None));
    let output = ("transform", GeometryKind::Transform);
    TfLeaf::create(ports, comms, TfPorts { target, source, output, timeout_ms: 0 })
}

fn frame_port(ports: &mut Ports, name: &str, default: Option<&str>) -> NamePort {
    let port = match default {
        Some(default) => ports.input_or(name, default.into()),
        None => ports.input(name),
    };
    if ports.text(name).is_some_and(|text| text.trim().is_empty()) && default.is_none() {
        ports.error(name, "give the name of a frame");
    }
    port
}
