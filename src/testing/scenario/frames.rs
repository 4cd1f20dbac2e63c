//! Parses the TF frames of a scenario, or of `bt run`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::fields::{Fields, flag, text, time, value};
use crate::model::geometry::{Isometry, Placement, frame_name};
use crate::model::message::yaml::{self, YamlNode};
use crate::model::value::Record;
use crate::testing::mock::{MockFrame, MockPose};

const COORDINATES: &[&str] = &["x", "y", "z", "roll", "pitch", "yaw"];

/// Reads one item of a scenario's `frames`, written as YAML.
pub(crate) fn parse_frame(text: &str) -> Result<MockFrame> {
    frame(&yaml::read(text)?.context("write it as {frame: base_link, parent: map, x: 1}")?)
}

/// Adds the `frames` of a scenario to those of its file. One of the same name is replaced.
pub(super) fn add_frames(fields: &Fields, frames: &mut Vec<MockFrame>) -> Result<()> {
    let mut own: Vec<MockFrame> = Vec::new();
    fields.list("frames", |node| {
        let frame = frame(node)?;
        if own.iter().any(|other| other.name == frame.name) {
            return Err(node
                .at
                .error(format!("the frame `{}` is given twice; a frame has one parent", frame.name)));
        }
        own.push(frame);
        Ok(())
    })?;
    frames.retain(|shared| own.iter().all(|frame| frame.name != shared.name));
    frames.append(&mut own);
    Ok(())
}

fn frame(node: &YamlNode) -> Result<MockFrame> {
    let fields = Fields::new(node, "a frame", &[&["frame", "parent", "poses"], COORDINATES])?;
    let required =
        |key| fields.get(key, name)?.ok_or_else(|| node.at.error(format!("this frame needs a `{key}`")));
    let (frame, parent) = (required("frame")?, required("parent")?);
    let mut last = None;
    let read = |node: &YamlNode| {
        let pose = timed_pose(node, &fields, &parent)?;
        if last.replace(pose.at) >= Some(pose.at) {
            return Err(node.at.error("this pose needs an `at` that is later than that of the one before"));
        }
        Ok(pose)
    };
    let (is_static, poses) = match fields.list("poses", read)? {
        Some(poses) if poses.is_empty() => {
            return Err(node.at.error("`poses` is empty; remove it for a static frame"));
        }
        Some(poses) => (false, poses),
        None => {
            (true, vec![MockPose { at: Duration::ZERO, parent, pose: Some(coordinates(node, &[&fields])?) }])
        }
    };
    if poses.iter().any(|pose| pose.parent == frame) {
        return Err(node.at.error(format!("the frame `{frame}` cannot be its own parent")));
    }
    Ok(MockFrame { name: frame, is_static, poses })
}

/// An item of `poses`. What it leaves out is as in `frame`.
fn timed_pose(node: &YamlNode, frame: &Fields, parent: &str) -> Result<MockPose> {
    let fields = Fields::new(node, "a pose", &[&["at", "parent", "silent"], COORDINATES])?;
    let is_silent = fields.get("silent", flag)? == Some(true);
    if is_silent && COORDINATES.iter().chain(&["parent"]).any(|key| fields.node(key).is_some()) {
        return Err(node.at.error("a silent frame has no pose; keep only `at` and `silent`"));
    }
    Ok(MockPose {
        at: fields.get("at", time)?.unwrap_or_default(),
        parent: fields.get("parent", name)?.unwrap_or_else(|| parent.into()),
        pose: (!is_silent).then(|| coordinates(node, &[&fields, frame])).transpose()?,
    })
}

/// Each coordinate is from the first of `sources` that has it, or else 0.
fn coordinates(node: &YamlNode, sources: &[&Fields]) -> Result<Isometry> {
    let read = |key: &&'static str| {
        let given = sources.iter().find_map(|fields| fields.node(key));
        Ok((*key, given.map_or(Ok(0.into()), value)?))
    };
    let map = Record::map(COORDINATES.iter().map(read).collect::<Result<Vec<_>>>()?).into();
    Placement::read(&map).map(|placement| placement.pose).map_err(|error| node.at.error(format!("{error:#}")))
}

fn name(node: &YamlNode) -> Result<String> {
    let name = frame_name(text(node)?.trim()).to_owned();
    Some(name)
        .filter(|name| !name.is_empty())
        .ok_or_else(|| node.at.error("the name of a frame cannot be empty"))
}
