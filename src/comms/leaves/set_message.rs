//! `SetMessage`, which builds a message in an entry.

use anyhow::{Context, Result};

use super::interface::Interface;
use crate::comms::Comms;
use crate::comms::type_name::InterfaceKind;
use crate::engine::tree::{Behavior, Board, Immediate, Ports, Status, UpdateRole};

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let Interface { parts: [ty, ..], .. } = Interface::declare(ports, comms, InterfaceKind::Message);
    let (message, output) = (ports.message("message", &ty), ports.typed_output("output", &ty));
    ports.update_role(UpdateRole::Computes);
    let message = message.context("no message")?;
    Ok(Box::new(Immediate(move |board: &mut Board| {
        board.set(&output, board.fill(&message).context("port `message`")?).map(|()| Status::Success)
    })))
}
