//! The uses of entries that do not fit their types.

use foldhash::HashSet;

use super::rules::{AttributePlace, BareWord, EntryWriter, Need, TypeRules};
use super::solve::SolvedTypes;
use crate::engine::blackboard::{Access, Scope, Slot};
use crate::engine::tree::build::BuildState;
use crate::engine::tree::build::field_tests::FieldTests;
use crate::engine::tree::build::literals;
use crate::model::script::EntryTypes;
use crate::model::value::{Path, Record, StaticType, Type, TypeFinding, Value};

type Findings = Vec<(AttributePlace, TypeFinding)>;

pub(super) fn find(load: &BuildState, all: &TypeRules, mut types: SolvedTypes) -> Findings {
    let mut findings = missing_fields(load, &types);
    let mut tested = HashSet::default();
    for rule in &all.rules {
        types.apply(rule);
        findings.extend(types.findings.drain(..).map(|finding| (rule.place, finding)));
        if matches!(rule.writer, EntryWriter::Script { is_tested: true, .. }) {
            tested.extend(load.uses[rule.uses.clone()].iter().map(|used| used.slot));
        }
    }
    for (slot, need, place) in &all.needs {
        let ty = match types.read(*slot) {
            // A condition may keep a placeholder such as `none` from being used.
            StaticType::Text(_) if tested.contains(slot) => StaticType::TEXT,
            ty => ty,
        };
        let fits = match need {
            Need::Field(wanted) => ty.check_fits(wanted),
            Need::Output(wanted) => ty.check_fits(wanted).map_err(|it| {
                TypeFinding::warning(format!(
                    "this output does not fit the type in its model: {}",
                    it.message
                ))
            }),
            Need::Scalar(convert) => check_converts(&ty, *convert),
        };
        findings.extend(fits.err().map(|finding| (*place, about(load, *slot, finding))));
    }
    findings.extend(missing_braces(load, all, &types));
    findings
}

/// The words in messages and in calls that name an entry whose value would fit there.
fn missing_braces(load: &BuildState, all: &TypeRules, types: &SolvedTypes) -> Findings {
    if all.words.is_empty() {
        return Findings::new();
    }
    let (board, used) = (&load.blackboard, load.uses.iter().map(|used| used.key).collect::<HashSet<_>>());
    let warn = |BareWord { text, ty, scope, place }: &BareWord| {
        let path = Path::parse(text).ok()?;
        let may_be_input = |key: Slot| used.contains(&key) && board.scope(key) == Scope::ROOT;
        let key =
            board.find_key(*scope, &path).filter(|key| board.is_provided(*key) || may_be_input(*key))?;
        let value = types.read(key).at(&path.steps).ok()?;
        let Some(ty) = ty else {
            // `map.yaml` is no mistake beside an entry `map` whose fields are not known.
            let is_field = !matches!(value, StaticType::Unknown | StaticType::Never);
            return is_field.then(|| (*place, TypeFinding::warning(literals::missing_braces(text))));
        };
        // `frame_id: map` is no mistake beside an entry `map` that holds a grid.
        let fits = if *ty == Type::Any { !value.is_compound() } else { value.check_fits(ty).is_ok() };
        let is_same = value.words().any(|word| word == text);
        let message =
            format!("`{text}` is a string here; for the entry, write `{{{text}}}`, or else put it in quotes");
        (fits && !is_same).then(|| (*place, TypeFinding::warning(message)))
    };
    all.words.iter().filter_map(warn).collect()
}

fn missing_fields(load: &BuildState, types: &SolvedTypes) -> Findings {
    let board = &load.blackboard;
    let probes = load.uses.iter().filter(|used| used.access == Access::Probe);
    let probed: HashSet<_> = probes.map(|used| used.slot).collect();
    let (mut findings, tests) = (Findings::new(), FieldTests::of(load));
    for (index, used) in
        load.uses.iter().enumerate().filter(|(_, used)| board.locate(used.slot).0 != used.slot)
    {
        let (Err(finding), Some(place)) = (types.lookup(used.slot), load.place_of_use(index)) else {
            continue;
        };
        let (entry, steps) = board.locate(used.slot);
        // A tree that tests for a field expects that it may be missing.
        let is_expected = types.is_searched(used.slot)
            || board
                .self_and_parents(used.slot)
                .any(|slot| probed.contains(&slot) && types.lookup(slot).is_err());
        let is_alternative =
            !is_expected && tests.expects_missing(load, index, |whole| types.lookup(whole).is_ok());
        if !is_expected && !is_alternative {
            findings.push((place, about(load, used.slot, finding)));
        } else if (is_alternative || used.access == Access::Probe)
            && types.read(entry).has_misspelt_field(steps)
        {
            findings.push((place, TypeFinding::warning(finding.message).about(board.name(used.slot))));
        }
    }
    findings
}

/// Names the entry. A literal that a subtree is given may be a placeholder for a branch that does not run.
fn about(load: &BuildState, slot: Slot, finding: TypeFinding) -> TypeFinding {
    let board = &load.blackboard;
    let finding = match board.peek(board.locate(slot).0) {
        Some(literal @ Value::Text(_)) if slot != board.locate(slot).0 => TypeFinding::warning(format!(
            "{}; the subtree is given {}, and an entry needs braces",
            finding.message,
            literal.describe()
        )),
        Some(_) => TypeFinding::warning(finding.message),
        None => finding,
    };
    finding.about(board.name(slot))
}

/// Fails if the conversion of a port accepts no value of `ty`.
fn check_converts(ty: &StaticType, convert: fn(&Value) -> anyhow::Result<()>) -> Result<(), TypeFinding> {
    let sample: Value = match (ty, ty.words().next()) {
        (StaticType::List(_), _) => Vec::new().into(),
        (StaticType::Map(_), _) => Record::map(Vec::<(String, Value)>::new()).into(),
        (StaticType::Message(record), _) => record.defaults().into(),
        (_, Some(word)) if ty.is_word(|word| convert(&word.into()).is_err()) => {
            return convert(&word.into()).map_err(|error| TypeFinding::warning(format!("{error:#}")));
        }
        _ => return Ok(()),
    };
    let hint = || ty.field_hint(&Type::Any);
    convert(&sample)
        .map_err(|_| TypeFinding::error(format!("this port takes a string or a number, not {ty}{}", hint())))
}
