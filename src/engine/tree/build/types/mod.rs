//! Follows types through the entries of a whole tree. Only a check does this, never the build for a run.
//!
//! Constructors leave rules that say what they write. The type of an entry is the union of all that is
//! written to it, in any order, so a write that has no rule makes it unknown.

mod findings;
mod misspelt;
mod never_created;
mod rules;
mod solve;

pub(crate) use rules::Stored;
pub(in crate::engine::tree) use rules::TypeRules;

use foldhash::HashMap;

use super::{BuildState, Builder};
use crate::engine::blackboard::Scope;
use crate::model::diagnostic::Severity;
use crate::model::value::{Path, StaticType, Type};

/// Declares the root entries that are set from outside.
pub(super) fn give_inputs(load: &mut BuildState, builder: &Builder) {
    let Some(rules) = &mut load.type_rules else { return };
    let possible = builder.possible_inputs.iter().map(|key| (key, &Type::Any));
    // A later declaration of a key replaces an earlier one.
    let declared: HashMap<_, _> = possible.chain(builder.inputs.iter().map(|(key, ty)| (key, ty))).collect();
    for (key, ty) in declared {
        let Ok(path) = Path::parse(key) else { continue };
        let of_value = builder.input_types.get(key).filter(|_| *ty == Type::Any).cloned();
        let ty = if path.steps.is_empty() {
            of_value.unwrap_or_else(|| StaticType::of_type(ty))
        } else {
            StaticType::Unknown
        };
        rules.give(load.blackboard.resolve(Scope::ROOT, &Path { steps: Vec::new(), ..path }), ty);
    }
}

/// Reports what the types show to be wrong. It must come after the fields of entries are decided.
pub(super) fn check(load: &mut BuildState) {
    let Some(mut rules) = load.type_rules.take() else { return };
    // Other trees write these too.
    for (_, slot) in
        load.blackboard.scope_keys(Scope::ROOT).filter(|(_, slot)| load.blackboard.is_shared(*slot))
    {
        rules.give(slot, StaticType::Unknown);
    }
    let first = load.diagnostics.len();
    let mut found = std::mem::take(&mut rules.found);
    if !rules.has_hidden_writer {
        found.extend(findings::find(load, &rules, solve::solve(load, &rules)));
        misspelt::check(load, &rules);
        if load.hidden_uses == 0 {
            never_created::check(load, &rules);
        }
    }
    for (place, finding) in found {
        // The type may come from a caller. An error names those anyway.
        let callers = load.describe_callers(place.0).filter(|_| finding.severity != Severity::Error);
        load.report_in(place, finding.severity, finding.message, callers);
    }
    load.diagnostics[first..].iter_mut().for_each(|added| added.is_inferred = true);
}
