use std::sync::Arc;
use std::time::Duration;

use super::yaml::{MAX_DEPTH, MAX_LENGTH, Position, YamlKind};
use super::*;
use crate::engine::blackboard::Scope;
use crate::engine::blackboard::fixture::Fixture;
use crate::model::value::Array;
use crate::model::value::samples::{assert_fails, json, on_small_stack, order, random_input};

fn fixture() -> Fixture {
    let mut fixture =
        Fixture::with(r#"{"n": 3, "tricky": "a, urgent: {n}", "points": [{"x": 1}, {"y": 2}]}"#);
    fixture.board.add_local(Scope::ROOT, "left_out", None);
    fixture.clock.set_stamp(Duration::new(1_700_000_000, 123_456_789));
    fixture
}

fn compile(fixture: &mut Fixture, text: &str, ty: &Type) -> Result<Template> {
    fixture.compile(Scope::ROOT, |names| Template::compile(text, ty, names))
}

fn fill_in(fixture: &mut Fixture, text: &str, ty: &Type) -> Result<Value> {
    compile(fixture, text, ty)?.fill(&fixture.board, &fixture.clock)
}

/// Each line is `yaml => json`, with `⏎` for a new line. Both must give the same value of `ty`.
#[track_caller]
fn assert_fills(ty: &Type, table: &str) {
    for (text, wanted) in table.trim().lines().map(|line| line.split_once("=> ").unwrap()) {
        let filled = fill_in(&mut fixture(), &text.trim().replace('⏎', "\n"), ty);
        let wanted = ty.coerce(&json(wanted)).unwrap().to_string();
        assert_eq!(
            filled.map(|value| value.to_string()).map_err(|error| format!("{error:#}")),
            Ok(wanted),
            "{text}"
        );
    }
}

#[test]
fn literals_take_their_field_s_type() {
    assert_fills(
        &order(),
        r#"
        => {}
        # nothing => {}
        {} => {}
        {urgent: true, mode: 2.0} => {"urgent": true, "mode": 2}
        urgent: yes⏎goal:⏎  x: 1 => {"urgent": true, "goal": {"x": 1}}
        {name: 007, code: 1e3, tags: [true, '~']} => {"name": "007", "code": "1e3", "tags": ["true", "~"]}
        {name: '', id: 9007199254740993} => {"id": 9007199254740993}
        {mode: 0x1F, pair: [.inf, -.inf]} => {"mode": 31, "pair": ["inf", "-inf"]}
        {mode: FAST, image: [FAST], name: FAST} => {"mode": 2, "image": [2], "name": "FAST"}
        {timeout: 1.5, heading: {yaw: 1}} => {"timeout": {"sec": 1, "nanosec": 500000000}, "heading": {"yaw": 1}}
        {goal: &p {x: 1}, route: [*p, *p]} => {"goal": {"x": 1}, "route": [{"x": 1}, {"x": 1}]}
        {"name":"json"} => {"name": "json"}
        {goal: 1;2, route: '1; 2; 3; 4;'} => {"goal": {"x": 1, "y": 2}, "route": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}
        {header: 1500000000;007} => {"header": {"stamp": {"sec": 1, "nanosec": 500000000}, "frame_id": "007"}}
        "#,
    );
}

#[test]
fn references_are_filled_as_values() {
    assert_fills(
        &order(),
        r#"
        {speed: {n}, name: { n }} => {"speed": 3, "name": "3"}
        speed: {@n} => {"speed": 3}
        {name: {tricky}} => {"name": "a, urgent: {n}"}
        {route: {points}, goal: {points[-1]}} => {"route": [{"x": 1}, {"y": 2}], "goal": {"y": 2}}
        {pair: [{n}, 1], route: [{x: {points[0].x}}]} => {"pair": [3, 1], "route": [{"x": 1}]}
        {heading: {yaw: {n}, roll: 1}, timeout: {n}} => {"heading": {"yaw": 3, "roll": 1}, "timeout": 3}
        {speed: {left_out}, goal: {x: {left_out.x}}, heading: {yaw: {left_out}}} => {}
        {left_out} => {}
        "#,
    );
}

#[test]
fn a_field_with_a_question_mark_may_be_missing_from_the_type_while_it_is_not_given() {
    assert_fills(&order(), r#"{speed?: {n}, colour?: {left_out}} => {"speed": 3}"#);
    assert_fills(&Type::Any, r#"{speed?: {n}, colour?: {left_out}} => {"speed": 3}"#);
    assert_fails(fill_in(&mut fixture(), "{colour?: {n}}", &order()), "has no field `colour`");
    assert_fails(fill_in(&mut fixture(), "{speed?: 3}", &order()), "has no field `speed?`");
}

#[test]
fn quoted_braces_stay_a_string() {
    assert_fills(
        &order(),
        r#"
        {name: '{n}', tags: ["{points[0]}", 'it''s {n}']} => {"name": "{n}", "tags": ["{points[0]}", "it's {n}"]}
        {name: it's, speed: {n}, code: '{'} => {"name": "it's", "speed": 3, "code": "{"}
        name: |-⏎  {n}⏎speed: {n} # {unset} => {"name": "{n}", "speed": 3}
        {name: "\ue000n\U0000E001", speed: {n}} => {"name": "\ue000n\ue001", "speed": 3}
        "#,
    );
    let private = "\u{E000}n\u{E001}";
    assert_eq!(fill_in(&mut fixture(), private, &Type::Any).unwrap(), private.into());
}

#[test]
fn now_and_auto_are_stamped_at_each_fill() {
    assert_fills(
        &order(),
        r#"
        header: auto => {"header": {"stamp": {"sec": 1700000000, "nanosec": 123456789}}}
        header: {stamp: now, frame_id: now} => {"header": {"stamp": {"sec": 1700000000, "nanosec": 123456789}, "frame_id": "now"}}
        "#,
    );
    let mut fixture = fixture();
    let template = compile(&mut fixture, "header: auto", &order()).unwrap();
    let first = template.fill(&fixture.board, &fixture.clock).unwrap();
    fixture.clock.advance(Duration::from_nanos(1));
    assert_ne!(template.fill(&fixture.board, &fixture.clock).unwrap(), first);
}

#[test]
fn with_no_type_scalars_keep_their_original_text() {
    assert_fills(
        &Type::Any,
        r#"
        => {}
        {n} => 3
        {a: [1, '1', !!str 1, true, x, {n}], b: {left_out}} => {"a": [1, "1", "1", true, "x", 3]}
        "#,
    );
    let typed = order().coerce(&parse_yaml("{name: 007, mode: 007, code: 0xF, id: 0xF}").unwrap()).unwrap();
    assert_eq!(
        typed,
        order().coerce(&json(r#"{"name": "007", "mode": 7, "code": "0xF", "id": 15}"#)).unwrap()
    );
    for text in ["", "two words", "http://a:1/b"] {
        assert_eq!(parse_yaml(text).unwrap(), text.into());
    }
    assert_fails(parse_yaml("{n}"), "the value is missing");
}

#[test]
fn mistakes_are_found_at_load() {
    let table = "
        {name: null} => a string cannot be null
        {tags: [~]} => a string cannot be null
        {urgent:true} => write `urgent: true`
        urgent:true => write `urgent: true`
        {speed:{n}} => write `speed: {n}`
        {sped: 1} => did you mean `speed`?
        {mode: 1, mode: 2} => at line 1, column 11 of the YAML: the field `mode` is given twice
        {speed: {n}, mode: 1, mode: 2} => column 23
        {mode: 256} => field `mode`: 256 is out of range
        {mode: FSAT} => did you mean `FAST`?
        {code: abcd} => at most 3
        {route: [{x: 1}, {x: far}]} => field `route`: item 1: field `x`: expected a number
        {pair: [{n}]} => exactly 2
        {heading: {yaw: {n}, w: 1}} => remove `w`
        {timeout: now} => expected a number
        {goal: 1;2;3} => a Point takes 2 values between `;`, not 3
        {goal: 1;far} => field `y`: expected a number
        {route: 1;2;3} => item 1: field `y`: it has no value
        {name: } => the value is missing
        name: => the value is missing
        {name: [a]} => expected a string, found a list
        {name: {a: 1}} => expected a string, found a map
        {name: dock {n}} => must be a whole value
        {name: {a}-{b}} => must be a whole value
        {{n}: 1} => a field's name is missing
        {name: {a..b}} => is not a key
        {name: {=}} => write the entry's name
        {name: !x y} => tag
        {name: 'x} => at line 1
        &a [*a] => anchor
    ";
    for (text, wanted) in table.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        assert_fails(compile(&mut fixture(), text.trim(), &order()), wanted);
    }
    assert_fails(parse_yaml("a\n---\nb"), "second document");
}

#[test]
fn a_failed_fill_names_the_field() {
    let fill = |text| fill_in(&mut fixture(), text, &order());
    assert_fails(fill("{goal: {x: {unset}}}"), "field `goal`: field `x`: the entry `unset` is not set");
    assert_fails(fill("{pair: [1, {tricky}]}"), "field `pair`: item 1: expected a number");
    assert_fails(fill("{tags: [{left_out}]}"), "field `tags`: item 0: a list item has no default");
    assert_fails(fill("{n}"), "expected a Order");
}

#[test]
fn large_and_constant_values_are_shared() {
    let mut fixture = fixture();
    let image = Arc::new(Array::U8(vec![0; 1 << 20]));
    fixture.board.set("image", Value::Array(image.clone())).unwrap();
    let template = compile(&mut fixture, "{image: {image}, route: [{x: 1}]}", &order()).unwrap();
    let fills = [(); 2].map(|()| template.fill(&fixture.board, &fixture.clock).unwrap());
    assert_eq!(Arc::strong_count(&image), 4);
    let routes = fills.each_ref().map(|fill| fill.as_record().unwrap().get("route").unwrap());
    assert!(matches!(routes, [Value::List(first), Value::List(second)] if Arc::ptr_eq(first, second)));
}

#[test]
fn nodes_have_their_position() {
    let YamlKind::Map(fields) = yaml::read("a: 1\nbé: x").unwrap().unwrap().kind else {
        panic!("not a map")
    };
    assert_eq!([fields[1].0.at, fields[1].1.at], [1, 5].map(|column| Position { line: 2, column }));
}

#[test]
fn input_past_a_limit_is_refused() {
    on_small_stack(|| {
        let fill = |text: &str| fill_in(&mut fixture(), text, &Type::Any);
        for (open, close) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
            let nested = |depth| fill(&format!("{}{{n}}{}", open.repeat(depth), close.repeat(depth)));
            nested(MAX_DEPTH).unwrap();
            assert_fails(nested(MAX_DEPTH + 1), "nest at most 64 deep");
            assert_fails(nested(100_000), "nest at most 64 deep");
        }
        let chain = |items: &str| {
            (1..100).fold("- &0 x\n".to_string(), |all, n| {
                format!("{all}- &{n} [{}]\n", items.replace('_', &format!("*{}", n - 1)))
            })
        };
        assert_fails(fill(&chain("_, _")), "aliases may add at most");
        assert_fails(fill(&chain("_")), "nest at most 64 deep");
        assert_fails(fill(&"x".repeat(MAX_LENGTH + 1)), "at most 4194304 bytes");
    });
}

#[test]
fn a_message_cannot_hold_itself_for_ever() {
    let mut fixture = fixture();
    let template = compile(&mut fixture, "{inner: {n}}", &Type::Any).unwrap();
    let wrap =
        |_| template.fill(&fixture.board, &fixture.clock).and_then(|value| fixture.board.set("n", value));
    assert_fails((0..200).try_for_each(wrap), "assigned into itself");
}

#[test]
fn no_text_panics() {
    const PIECES: &str = "{¦}¦[¦]¦, ¦: ¦:¦ ¦\n¦  ¦- ¦? ¦'¦\"¦\\¦\\u¦#¦&a ¦*a¦!¦|¦>¦---¦%¦é¦\u{E000}¦\t¦\r¦{n}¦{points[0]}¦{left_out}¦name: ¦pair: ¦heading: ¦yaw: ¦header: ¦auto¦1¦0x¦x";
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut fixture, types) = (fixture(), [Type::Any, order()]);
    let fills =
        |round: &usize| fill_in(&mut fixture, &random_input(&mut rng, PIECES), &types[round % 2]).is_ok();
    let filled = (0..20_000).filter(fills).count();
    assert!(filled > 1000, "only {filled} messages were valid");
}

#[test]
fn a_long_text_in_brackets_keeps_its_values_and_positions() {
    let items = "{x: 1, y: [a]},\n".repeat(100);
    let (text, short) = (format!("\n  [{items}]"), parse_yaml("{x: 1, y: [a]}").unwrap());
    assert_eq!(parse_yaml(&text).unwrap(), vec![short; 100].into());
    assert_eq!(yaml::read(&text).unwrap().unwrap().at, Position { line: 2, column: 3 });
    assert_fails(parse_yaml(&format!("[!a 1, {items}]")), "line 1, column 2");
    assert_fails(parse_yaml(&format!("[{items}!a 1]")), "line 101, column 1");
}
