//! A script that tests each message of a topic, away from the tree and its blackboard.

use anyhow::{Result, bail, ensure};

use crate::comms::Comms;
use crate::comms::topic::MessageTest;
use crate::engine::blackboard::{Access, Blackboard, Resolver, Scope, Slot};
use crate::engine::tree::Ports;
use crate::model::clock::Clock;
use crate::model::script::Script;
use crate::model::value::{Path, Step, Type, Value};

/// The script calls the message `message`, or by the key that the leaf's `message` port writes.
/// The message's fields may also stand alone.
struct MessageFilter {
    script: Script,
    board: Blackboard,
    /// Each name that the script uses, and the way from the message to its value.
    names: Vec<(Slot, Option<Step>)>,
}

/// Declares a port that holds such a script, and compiles it if it is given.
pub(super) fn declare_filter(ports: &mut Ports, comms: &Comms, port: &str, ty: &Type) -> Option<MessageTest> {
    let input = ports.optional::<String>(port);
    if input.slot().is_some() {
        ports.error(port, "write the script out instead of referring to an entry");
    }
    let code = input.literal()?.as_ref().filter(|code| !code.trim().is_empty())?;
    let mut filter =
        MessageFilter::compile(code, ty, ports).map_err(|error| ports.error(port, error)).ok()?;
    let clock = comms.context.tree_clock.clone();
    Some(Box::new(move |message| filter.matches(message, &*clock)))
}

impl MessageFilter {
    fn compile(code: &str, ty: &Type, ports: &Ports) -> Result<Self> {
        let (mut board, mut uses) = (Blackboard::default(), Vec::new());
        let script =
            Script::compile(code, &mut Resolver::new(&mut board, Scope::ROOT, ports.constants(), &mut uses))?;
        let key = ports.text("message").and_then(Path::in_braces).map(|key| key.trim_start_matches('@'));
        let mut names = Vec::new();
        for used in uses {
            let name = board.name(used.key);
            ensure!(
                matches!(used.access, Access::Read | Access::Probe),
                "this script may not assign to `{name}`"
            );
            let field = (name != "message" && Some(name) != key).then(|| Step::Field(name.into()));
            let path = Path::parse(board.name(used.slot))?;
            if let Err(error) = field.iter().chain(&path.steps).try_fold(ty.clone(), |ty, step| ty.step(step))
            {
                bail!("{error}. This script sees only the message, as `{}`", key.unwrap_or("message"));
            }
            board.provide(used.key);
            names.push((used.key, field));
        }
        board.decide_fields();
        Ok(Self { script, board, names })
    }

    fn matches(&mut self, message: &Value, clock: &dyn Clock) -> Result<bool> {
        for (slot, field) in &self.names {
            self.board.write(*slot, message.at(field.as_slice())?.into_owned())?;
        }
        self.script.test(&mut self.board, clock)
    }
}
