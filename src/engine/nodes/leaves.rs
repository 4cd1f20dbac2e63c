//! The built-in leaves.

use std::time::Duration;

use anyhow::{Context, Result};
use log::Level;

use crate::engine::blackboard::Access;
use crate::engine::tree::{Board, Input, Registry, StatefulAction, Status, Stored, UpdateRole};
use crate::model::saved_state::SavedState;
use crate::model::value::{PortValue, StaticType, Value};

/// The most bytes that a `Log` prints of its message, and of its value.
const MAX_LOGGED_BYTES: usize = 128 * 1024;

pub(super) fn register(registry: &mut Registry) {
    registry.action("AlwaysSuccess", |_| |_| Ok(Status::Success));
    registry.action("AlwaysFailure", |_| |_| Ok(Status::Failure));
    registry.stateful("Sleep", |ports| Ok(Sleep { length: ports.input("msec"), until: Duration::ZERO }));
    registry.action("Script", |ports| {
        ports.update_role(UpdateRole::Computes);
        // Editors write empty scripts, and BehaviorTree.CPP ignores them.
        let is_empty = ports.text("code") == Some("") && ports.literal("code").is_some();
        if is_empty {
            ports.warn("code", "the script is empty, and does nothing");
        }
        let mut code = (!is_empty).then(|| ports.script("code", false));
        move |board| {
            let Some(code) = &mut code else { return Ok(Status::Success) };
            let script = code.script(board)?;
            board.run(script).map(|()| Status::Success)
        }
    });
    registry.condition("ScriptCondition", |ports| {
        let mut code = ports.code("code");
        let reason = format!("`{}` is false", ports.text("code").unwrap_or_default().trim());
        move |board| {
            let script = code.script(board)?;
            let holds = board.test(script)?;
            if !holds {
                board.fail(&reason);
            }
            Ok(holds)
        }
    });
    registry.action("SetBlackboard", |ports| {
        ports.update_role(UpdateRole::Computes);
        let value = ports.input::<Value>("value");
        let mut key = ports.key("output_key", Access::Write);
        ports.describe("The entry's name, without braces");
        ports.stores("value", key.literal(), || Stored::input(&value));
        ports.stores_string("value");
        ports.warn_of_unmarked_json("value");
        ports.warn_of_embedded_entries("value");
        let unset = format!("`{}` is not set", ports.text("value").unwrap_or_default().trim());
        move |board| {
            let slot = key.slot(board)?;
            // As in BehaviorTree.CPP, there is no error, so that a fallback can supply a default.
            let Some(value) = board.get_if_set(&value)? else { return Ok(board.fail(&unset)) };
            let holds_number = board.blackboard.peek(slot).is_some_and(|old| old.as_f64().is_some());
            let number = value.as_str().filter(|_| holds_number).map(Value::from_literal);
            board.blackboard.write(slot, number.unwrap_or(value)).map(|()| Status::Success)
        }
    });
    registry.action("UnsetBlackboard", |ports| {
        ports.update_role(UpdateRole::Computes);
        let mut key = ports.key("key", Access::Update);
        ports.stores("key", key.literal(), || Stored::Value(StaticType::Never));
        move |board| {
            let slot = key.slot(board)?;
            board.blackboard.remove_part(slot).map(|()| Status::Success)
        }
    });
    registry.action("Log", |ports| {
        ports.update_role(UpdateRole::Computes);
        let message = ports.format("message");
        let value = ports.optional::<Value>("value");
        ports.describe("Shown after the message");
        let level = ports.input_or("level", Level::Info);
        ports.describe("debug, info, warn or error");
        ports.warn_of_embedded_entries("value");
        ports.warn_if_entry("value");
        move |board| {
            let (message, level) = (message.get(board), board.get(&level)?);
            let shown = |value: &Value| value.to_string_up_to(MAX_LOGGED_BYTES);
            match board.get(&value)?.filter(|value| value.as_str() != Some("")) {
                Some(value) => log::log!(level, "{} {}", shown(&message), shown(&value)),
                None => log::log!(level, "{}", shown(&message)),
            }
            Ok(Status::Success)
        }
    });
    registry.mark_format_port("Log", "message");
}

impl PortValue for Level {
    const TYPE: &'static str = String::TYPE;

    fn from_value(value: &Value) -> Result<Self> {
        let level = value.as_str().and_then(|text| text.trim().parse().ok());
        level.with_context(|| format!("expected debug, info, warn or error, found {}", value.describe()))
    }

    fn into_value(self) -> Value {
        self.as_str().to_lowercase().into()
    }
}

struct Sleep {
    length: Input<Duration>,
    until: Duration,
}

impl StatefulAction for Sleep {
    fn start(&mut self, board: &mut Board) -> Result<Status> {
        self.until = board.now() + board.get(&self.length)?;
        self.running(board)
    }

    fn running(&mut self, board: &mut Board) -> Result<Status> {
        Ok(if board.reached(self.until) { Status::Success } else { Status::Running })
    }

    fn survives_pause(&self) -> bool {
        true
    }

    fn keep_state(&mut self, state: &mut SavedState) {
        state.keep(&mut self.until);
    }
}
