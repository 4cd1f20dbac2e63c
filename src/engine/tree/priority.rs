//! A script that gives the priority of a request, from the entries that its tree begins with.

use anyhow::{Result, ensure};

use super::Tree;
use crate::engine::blackboard::{Access, Resolver, Scope, Use};
use crate::model::script::Script;
use crate::model::value::{PortValue, Value};

impl Tree {
    /// Runs `code`, which must give an integer. A boolean counts as 0 or 1.
    pub(crate) fn priority(&mut self, code: &str) -> Result<i64> {
        let (script, _) = self.compile_priority(code)?;
        let value = script.eval(&mut self.board.blackboard, &*self.board.clock)?;
        if let Value::Bool(flag) = value.plain() { Ok(i64::from(*flag)) } else { i64::from_value(&value) }
    }

    /// Fails if `code` reads what no request could give, such as a field that its message lacks.
    pub(crate) fn check_priority(&mut self, code: &str) -> Result<()> {
        let (_, uses) = self.compile_priority(code)?;
        let blackboard = &self.board.blackboard;
        for Use { slot, key, .. } in
            uses.into_iter().filter(|used| used.access == Access::Read && !blackboard.is_shared(used.slot))
        {
            blackboard.read(key)?;
            blackboard.check_set(slot)?;
        }
        Ok(())
    }

    fn compile_priority(&mut self, code: &str) -> Result<(Script, Vec<Use>)> {
        let (board, mut uses) = (&mut self.board, Vec::new());
        let names = &mut Resolver::new(&mut board.blackboard, Scope::ROOT, &board.constants, &mut uses);
        let script = Script::compile(code, names)?;
        board.blackboard.decide_fields();
        board.blackboard.take_shared();
        ensure!(uses.iter().all(|used| used.access != Access::Write), "it must not assign to an entry");
        Ok((script, uses))
    }
}
