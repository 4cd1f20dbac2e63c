//! The leaves that use ROS. Their ports are declared with or without it, so that `bt` knows them anywhere.

mod filter;
mod interface;
#[cfg(feature = "ros")]
mod live;
#[cfg_attr(not(feature = "ros"), allow(dead_code, reason = "only live leaves read their ports"))]
mod ports;

use anyhow::{Context, Result, bail};

#[cfg(feature = "ros")]
pub(super) use live::register as register_live;

use super::type_name::InterfaceKind;
use crate::engine::tree::{Board, Immediate, Ports, Registry, Status};
use crate::model::xml::NodeKind;
use interface::Interface;
use ports::{CallPorts, GetParameterPorts, GoalPorts, PublishPorts, ReadPorts, SetParameterPorts, WaitPorts};

/// Adds the ROS leaves so that trees that use them can be checked, and message constants for scripts.
/// Only `SetMessage` can run outside the node, which registers live versions of the others.
pub fn register(registry: &mut Registry) {
    let mut declare = |id, kind, declare: fn(&mut Ports)| {
        registry.node(id, kind, move |ports| {
            declare(ports);
            Ok(Immediate(|_: &mut Board| -> Result<Status> {
                bail!("this leaf runs only in the ROS node; mock it")
            }))
        });
    };
    declare("CallService", NodeKind::Action, |ports| drop(CallPorts::declare(ports)));
    declare("SendGoal", NodeKind::Action, |ports| drop(GoalPorts::declare(ports)));
    declare("Publish", NodeKind::Action, |ports| drop(PublishPorts::declare(ports)));
    declare("ReadTopic", NodeKind::Condition, |ports| drop(ReadPorts::declare(ports)));
    declare("WaitForMessage", NodeKind::Action, |ports| drop(WaitPorts::declare(ports)));
    declare("GetParameter", NodeKind::Action, |ports| drop(GetParameterPorts::declare(ports)));
    declare("SetParameter", NodeKind::Action, |ports| drop(SetParameterPorts::declare(ports)));

    registry.node("SetMessage", NodeKind::Action, |ports| {
        let Interface { parts: [ty, ..], .. } = Interface::declare(ports, InterfaceKind::Message);
        let (message, output) = (ports.message("message", &ty), ports.typed_output("output", &ty));
        let message = message.context("no message")?;
        Ok(Immediate(move |board: &mut Board| {
            board.set(&output, board.fill(&message).context("port `message`")?).map(|()| Status::Success)
        }))
    });
    registry.constant_lookup(interface::constant);
}
