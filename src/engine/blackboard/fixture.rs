//! A blackboard for unit tests to compile against.

use std::sync::Arc;

use super::{Blackboard, Constants, Resolver, Scope, Use};
use crate::model::clock::ManualClock;
use crate::model::value::Value;

/// A blackboard and a clock, with the constants `RED`, `GREEN` and `pkg.Light.BLUE`.
#[derive(Default)]
pub struct Fixture {
    pub board: Blackboard,
    pub clock: ManualClock,
    pub uses: Vec<Use>,
}

impl Fixture {
    /// Starts with the fields of a JSON object as entries.
    pub fn with(entries: &str) -> Self {
        let mut fixture = Self::default();
        for (key, value) in Value::from_json(entries).unwrap().as_record().unwrap().fields() {
            fixture.board.set(key, value.clone()).unwrap();
        }
        fixture
    }

    /// Compiles something in `scope`, as loading a tree does.
    pub fn compile<T>(&mut self, scope: Scope, compile: impl FnOnce(&mut Resolver) -> T) -> T {
        let constants: Arc<Constants> = Arc::new(|name| {
            ["RED", "GREEN", "pkg.Light.BLUE"].iter().position(|known| *known == name).map(Value::from)
        });
        let compiled = compile(&mut Resolver::new(&mut self.board, scope, &constants, &mut self.uses));
        self.board.decide_fields();
        compiled
    }
}
