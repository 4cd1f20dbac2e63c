use super::fixture::Fixture;
use super::*;
use crate::model::entries::ResolveNames;
use crate::model::value::samples::{assert_fails, json, order};

fn slot(fixture: &mut Fixture, scope: Scope, path: &str, access: Access) -> Slot {
    fixture.compile(scope, |names| names.slot(&Path::parse(path).unwrap(), access))
}

fn root(fixture: &mut Fixture, path: &str) -> Slot {
    slot(fixture, Scope::ROOT, path, Access::Read)
}

#[test]
fn an_entry_is_written_read_and_removed() {
    let mut fixture = Fixture::default();
    let a = root(&mut fixture, "a");
    let board = &mut fixture.board;
    assert_fails(board.read(a), "the entry `a` is not set");
    board.write(a, 1.into()).unwrap();
    assert_eq!((board.get("a"), board.version(a), board.is_set(a)), (Some(1.into()), 1, true));
    board.remove(a);
    board.remove(a);
    assert_eq!((board.get("a"), board.version(a), board.entries().count()), (None, 2, 0));
}

#[test]
fn a_dotted_key_is_an_entry_unless_its_start_is_provided() {
    let mut fixture = Fixture::default();
    let (own, field) = (root(&mut fixture, "own.x"), root(&mut fixture, "pose.x"));
    let pose = slot(&mut fixture, Scope::ROOT, "pose", Access::Write);
    let board = &mut fixture.board;
    board.write(own, 1.into()).unwrap();
    assert_eq!((board.get("own.x"), board.get("own")), (Some(1.into()), None));
    assert_fails(board.write(field, 2.into()), "`pose` is not set");
    board.write(pose, json(r#"{"x": 0}"#)).unwrap();
    board.write(field, 2.into()).unwrap();
    assert_eq!((board.get("pose"), board.version(field)), (Some(json(r#"{"x": 2}"#)), 2));
}

#[test]
fn scopes_keep_alias_and_inherit_keys() {
    let mut fixture = Fixture::default();
    let [a, private] = ["a", "_a"].map(|key| root(&mut fixture, key));
    let (closed, open) = (fixture.board.add_scope(None), fixture.board.add_scope(Some(Scope::ROOT)));
    fixture.board.alias(closed, "b", a);
    let mut find = |scope, path| slot(&mut fixture, scope, path, Access::Read);
    assert_ne!(find(closed, "a"), a);
    assert_ne!(find(open, "_a"), private);
    assert_eq!([find(closed, "b"), find(closed, "@a"), find(open, "a")], [a; 3]);
    let new = find(open, "new");
    assert_eq!(fixture.board.scope(new), Scope::ROOT);
}

#[test]
fn only_an_omitted_port_is_optional() {
    let mut fixture = Fixture::default();
    let scope = fixture.board.add_scope(None);
    fixture.board.add_local(scope, "left_out", None);
    let [port, field, other] =
        ["left_out", "left_out.x", "other"].map(|key| slot(&mut fixture, scope, key, Access::Read));
    assert_eq!([port, field].map(|slot| fixture.board.optional(slot).unwrap()), [None, None]);
    assert_fails(fixture.board.optional(other), "not set");
}

#[test]
fn a_failed_write_to_a_field_changes_nothing() {
    let mut fixture = Fixture::default();
    let message = order().coerce(&json("{}")).unwrap();
    fixture.board.set("order", message.clone()).unwrap();
    let [mode, name] = ["order.mode", "order.name"].map(|key| root(&mut fixture, key));
    let board = &mut fixture.board;
    assert_fails(board.write(mode, 256.into()), "cannot set `order.mode`: field `mode`: 256 is out of range");
    assert_eq!((board.get("order"), board.version(mode)), (Some(message), 1));
    board.write(name, "a".into()).unwrap();
    assert_eq!(["order.name", "order.mode"].map(|path| board.was_assigned(path)), [true, false]);
}

#[test]
fn setting_a_path_from_outside_makes_maps() {
    let mut fixture = Fixture::default();
    let y = root(&mut fixture, "a.b.y");
    fixture.board.set("a.b.x", 1).unwrap();
    fixture.board.set("a.b.y", 2).unwrap();
    assert_eq!(fixture.board.get("a"), Some(json(r#"{"b": {"x": 1, "y": 2}}"#)));
    assert_eq!(*fixture.board.read(y).unwrap(), 2.into());
    assert_fails(fixture.board.set("a.b.x.z", 1), "cannot set `a.b.x.z`");
}

#[test]
fn the_journal_records_whole_entries() {
    let mut fixture = Fixture::with(r#"{"a": {"x": 1}}"#);
    let [a, x] = ["a", "a.x"].map(|key| root(&mut fixture, key));
    fixture.board.journal = Some(Vec::new());
    fixture.board.write(x, 2.into()).unwrap();
    fixture.board.remove(a);
    assert_eq!(fixture.board.journal.unwrap(), [(a, Some(json(r#"{"x": 2}"#))), (a, None)]);
}

#[test]
fn only_an_entry_with_parts_has_the_dotted_keys_decided_again() {
    let mut fixture = Fixture::default();
    let [plain, whole, _] = ["plain", "whole", "whole.part"].map(|path| root(&mut fixture, path));
    fixture.board.provide(plain);
    assert!(!fixture.board.undecided);
    fixture.board.provide(whole);
    assert!(fixture.board.undecided);
}
