//! Three leaves for a vacuum gripper.

use std::time::Duration;

use bt_executor::prelude::*;
use bt_executor::ros::rclrs::{Client, Node};
use bt_executor::ros::ros_env::std_srvs::srv::{SetBool, SetBool_Request, SetBool_Response};

/// Adds the leaves. `bt` has no node, and needs none to check and mock them.
pub fn register(registry: &mut Registry, node: Option<&Node>) -> Result<()> {
    registry.condition("Liftable", |ports| {
        let (mass, max) = (ports.input::<f64>("mass"), ports.input_or("max", 2.0));
        move |board| Ok(board.get(&mass)? <= board.get(&max)?)
    });
    registry.stateful("Settle", |ports| Ok(Settle { ticks: ports.input_or("ticks", 3), left: 0 }));
    let pump = node.map(|node| node.create_client("pump")).transpose()?;
    registry.threaded("Grip", move |_| Ok(Grip(pump.clone())));
    Ok(())
}

struct Settle {
    ticks: Input<u32>,
    left: u32,
}

impl StatefulAction for Settle {
    fn start(&mut self, board: &mut Board) -> Outcome {
        self.left = board.get(&self.ticks)?;
        Ok(Status::Running)
    }

    fn running(&mut self, _: &mut Board) -> Outcome {
        self.left = self.left.saturating_sub(1);
        Ok(if self.left == 0 { Status::Success } else { Status::Running })
    }
}

struct Grip(Option<Client<SetBool>>);

impl ThreadedAction for Grip {
    fn run(&self, job: &mut Job) -> Outcome {
        let (pump, timeout) = (self.0.as_ref().context("there is no node")?, Duration::from_secs(10));
        job.wait_until(timeout, || pump.service_is_ready().ok()?.then_some(()))?;
        let reply: SetBool_Response = job.wait_for(timeout, pump.call(SetBool_Request { data: true })?)??;
        Ok(reply.success.into())
    }

    fn halt(&self) {
        if let Some(pump) = &self.0 {
            let _ = pump.call::<_, SetBool_Response>(SetBool_Request { data: false });
        }
    }
}
