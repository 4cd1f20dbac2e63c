//! `Publish`, which queues its message and succeeds in the same tick.

use anyhow::{Context, Result};

use super::named_entity::NamedEntity;
use super::ports::{InputSlots, TopicPorts};
use crate::comms::topic::DEPTH;
use crate::comms::transport::Qos;
use crate::comms::{Comms, RosError};
use crate::engine::tree::{Behavior, Board, Immediate, Ports};

pub(super) fn create(ports: &mut Ports, comms: &Comms) -> Result<Box<dyn Behavior>> {
    let topic = TopicPorts::declare(ports, comms);
    let message = ports.message("message", &topic.interface.parts[0]).context("no message")?;
    let qos = topic.qos.map_or(Qos::reliable(DEPTH), |qos| if qos.latched { Qos::LATCHED } else { qos });
    let type_name = topic.interface.name.clone();
    let publisher = NamedEntity::declare(ports, comms, topic.naming(), move |comms, name| {
        comms.publisher(name, &type_name, qos)
    });
    let inputs = InputSlots::of(ports);
    Ok(Box::new(Immediate(move |board: &mut Board| {
        inputs.require(board)?;
        let publish = || {
            Ok(publisher
                .get(board.get(&topic.name)?)?
                .publish(board.fill(&message)?, &publisher.comms.run)?)
        };
        let result = publish().map_err(RosError::from_any);
        board.note_effect();
        topic.error.finish_tick(board, result)
    })))
}
