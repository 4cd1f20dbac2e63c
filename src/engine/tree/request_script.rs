//! The scripts that give the priority, the `run_id` and the `subtrees` of a request, from the entries that its tree begins with.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::Tree;
use crate::engine::blackboard::{Access, Resolver, Scope, Use};
use crate::model::script::Script;
use crate::model::value::{PortValue, Value};

impl Tree {
    /// Runs `code`, which must give an integer. A boolean counts as 0 or 1.
    pub(crate) fn priority(&mut self, code: &str) -> Result<i64> {
        let value = self.eval_request_script(code)?;
        if let Value::Bool(flag) = value.plain() { Ok(i64::from(*flag)) } else { i64::from_value(&value) }
    }

    /// Runs `code`, which must give a string. An empty one means none.
    pub(crate) fn name_from(&mut self, code: &str) -> Result<Option<String>> {
        let value = self.eval_request_script(code)?;
        let text =
            value.as_str().with_context(|| format!("it must give a string, not {}", value.describe()))?;
        Ok((!text.is_empty()).then(|| text.into()))
    }

    /// Fails if `code` reads what no request could give, such as a field that its message lacks.
    /// Returns the `$` entries that it reads.
    pub(crate) fn check_request_script(&mut self, code: &str) -> Result<BTreeSet<String>> {
        let (_, uses) = self.compile_request_script(code)?;
        let (blackboard, mut shared) = (&self.board.blackboard, BTreeSet::new());
        for Use { slot, key, .. } in uses.into_iter().filter(|used| used.access == Access::Read) {
            if blackboard.is_shared(slot) {
                shared.insert(blackboard.name(blackboard.locate(slot).0).into());
            } else {
                blackboard.read(key)?;
                blackboard.check_set(slot)?;
            }
        }
        Ok(shared)
    }

    fn eval_request_script(&mut self, code: &str) -> Result<Value> {
        let (script, _) = self.compile_request_script(code)?;
        script.eval(&mut self.board.blackboard, &*self.board.clock)
    }

    fn compile_request_script(&mut self, code: &str) -> Result<(Script, Vec<Use>)> {
        let (board, mut uses) = (&mut self.board, Vec::new());
        let names = &mut Resolver::new(&mut board.blackboard, Scope::ROOT, &board.constants, &mut uses);
        let script = Script::compile(code, names)?;
        board.blackboard.decide_fields();
        board.blackboard.take_shared();
        ensure!(uses.iter().all(|used| used.access != Access::Write), "it must not assign to an entry");
        Ok((script, uses))
    }
}
