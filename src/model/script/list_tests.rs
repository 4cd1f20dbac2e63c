//! Lists, maps, lambdas and strings.

use std::sync::Arc;

use super::parser::MAX_DEPTH;
use super::tests::{compile, eval, eval_in, fixture};
use crate::engine::blackboard::{Access, Scope};
use crate::model::message::Template;
use crate::model::value::Value;
use crate::model::value::samples::{assert_fails, json, on_small_stack, order, random_input};

const DETECTIONS: &str =
    "ds := [{label: 'cup', score: 0.5}, {label: 'box', score: 0.875}, {score: 0.25, label: 'can'}];";

fn rows(table: &str) -> impl Iterator<Item = (String, &str)> {
    let rows = table.trim().lines().map(|line| line.split_once(" --> ").unwrap());
    rows.map(|(code, wanted)| (format!("{DETECTIONS}{code}"), wanted))
}

/// Each line is `code --> value`, with the value as JSON.
#[track_caller]
fn assert_json(table: &str) {
    for (code, wanted) in rows(table) {
        assert_eq!(eval(&code).unwrap_or_else(|error| panic!("{code}: {error:#}")), json(wanted), "{code}");
    }
}

/// Each line is `code --> part of the error`.
#[track_caller]
fn assert_errors(table: &str) {
    rows(table).for_each(|(code, wanted)| assert_fails(eval(&code), wanted));
}

#[test]
fn literals_and_their_parts() {
    assert_json(
        r#"
        [] --> []
        [1, 'a', [i], {},] --> [1, "a", [1], {}]
        {id: 'a', 'two words': i + 1, 101: true} --> {"id": "a", "two words": 2, "101": true}
        {a: i ? 2 : 3, b:-1} --> {"a": 2, "b": -1}
        i ? {a: 1} : [2] --> {"a": 1}
        [5, 6][i] + {a: {b: 1}}.a['b'] + (list)[-1] --> 37
        m := {}; m.x := 1; n := {}; [m, n] --> [{"x": 1}, {}]
        ms := map([1, 2], x => {a: x}); ms[0].b := 3; ms --> [{"a": 1, "b": 3}, {"a": 2}]
        order.route := [{x: 1}]; order.goal := {y: 2}; [order.route, order.goal] --> [[{"x": 1, "y": 0}], {"x": 0, "y": 2}]
        "#,
    );
}

#[test]
fn the_older_syntax_keeps_its_meaning() {
    assert_json(
        r#"
        f := 'a'; f..'b' --> "ab"
        f := 1; f ? f:'x' --> 1
        f := 1; f 'x' --> "x"
        elf := 1; elf'{i}' --> "{i}"
        '{i} => [' --> "{i} => ["
        x := 2; x>=1 && x<=2 && x==2 --> true
        filter := 2; map.a + filter --> 3
        list [i] --> 20
        "#,
    );
}

#[test]
fn list_functions_work_alike_on_each_kind_of_list() {
    let table = r#"
        append(xs, 4) --> [3, 1, 2, 4]
        append(xs, 'a') --> [3, 1, 2, "a"]
        concat(xs, [], [0.5], xs) --> [3, 1, 2, 0.5, 3, 1, 2]
        [remove_at(xs, 0), remove_at(xs, -1)] --> [[1, 2], [3, 1]]
        [sum(xs), mean(xs), join(xs, '-')] --> [6, 2, "3-1-2"]
        [filter(xs, x => x > i), map(xs, x => x * 2), sort_by(xs, x => x)] --> [[3, 2], [6, 2, 4], [1, 2, 3]]
        [find(xs, x => x < 3), find(xs, x => x > 3, -1), min_by(xs, x => x), max_by(xs, x => -x)] --> [1, -1, 1, 1]
        [any(xs, x => x == 2), any(xs, x => x > 3), all(xs, x => x), all(xs, x => x > 1)] --> [true, false, true, false]
        old := xs; xs := append(xs, 300); xs := concat(xs, [0.5]); [xs, sum(old)] --> [[3, 1, 2, 300, 0.5], 6]"#;
    let not_for_strings = "
        [slice(xs, 1), slice(xs, -2, -1), slice(xs, 2, 1), slice(xs, -9, 9)] --> [[1, 2], [1], [], [3, 1, 2]]
        reverse(xs) --> [2, 1, 3]
        [contains(xs, 2), contains(xs, '2'), contains(xs, 4), contains(xs, 'x')] --> [true, true, false, false]";
    for (list, more) in [("[3, 1, 2]", not_for_strings), ("order.image", not_for_strings), ("'3;1;2'", "")] {
        let start = format!("\norder.image := [3, 1, 2]; xs := {list};");
        assert_json(&[table, more].concat().replace('\n', &start));
    }
}

#[test]
fn other_functions() {
    assert_json(
        r#"
        [range(3), range(1, 3), range(5, 0, -2), range(-1), range(0, 5, 5)] --> [[0, 1, 2], [1, 2], [5, 3, 1], [], [0]]
        [keys(map), keys(order.goal), remove_at({a: 1, b: 2}, 'a')] --> [["a", "rows"], ["x", "y"], {"b": 2}]
        [contains(map, 'a'), contains(map, 'b'), contains(ds, ds[1]), contains([], ds)] --> [true, false, true, false]
        [contains('dock 3', 'ock'), contains('error; motor hot', 'motor'), contains(split('r10;r2', ';'), 'r1')] --> [true, true, false]
        [slice('héllo', 1, 3), slice('a;b', -2), slice('ab', 2, 1)] --> ["él", ";b", ""]
        [sum([]), sum([9007199254740993, 2]), all([], x => false)] --> [0, 9007199254740995, true]
        [split('a,,b', ','), split(' a  b '), join([], ','), join([1.5, 'a', [1]], ' ')] --> [["a", "", "b"], ["a", "b"], "", "1.5 a [1]"]
        [lower('ÄB'), upper('äb'), starts_with(padded, '00'), ends_with('ab', 'a')] --> ["äb", "ÄB", true, false]
        "#,
    );
}

#[test]
fn lambdas() {
    assert_json(
        r#"
        max_by(ds, d => d.score).label .. min_by(ds, d => d.score).label --> "boxcan"
        map(sort_by(ds, d => d.label), d => d.label) --> ["box", "can", "cup"]
        sort_by([[1, 'b'], [0, 'z'], [1, 'a']], p => p) --> [[0, "z"], [1, "a"], [1, "b"]]
        [sort_by(list, x => 0), max_by(list, x => 0.5), min_by(list, x => 0.5)] --> [[10, 20, 30], 10, 10]
        max_by([9007199254740992, 9007199254740993], x => x) --> 9007199254740993
        map(ds, a => len(filter(ds, b => b.score > a.score + i - 1))) --> [1, 0, 2]
        map([[1, 2], [3]], x => map(x, x => x + 1)) --> [[2, 3], [4]]
        [map([5], i => i + @i), map([5], RED => RED), i] --> [[6], [5], 1]
        map([{a: [7]}, {a: []}, {}], m => [isset(m.a), isset(m.a[i - 1])]) --> [[true, true], [true, false], [false, false]]
        map([order], o => [o.image[0], o.image[i], o.FAST]) --> [[1, 2, 2]]
        filter([2, '3', 0 / 0, 1, true, 9007199254740993], x => x > i) --> [2, "3", 9007199254740993]
        map([1, 5], a => filter([2], b => a > 3)) --> [[], [2]]
        filter(range(30), x => x < 10 || x % 9 == 0 || x > 28) --> [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 18, 27, 29]
        ms := map(range(20), x => {a: x % 10}); map([filter(ms, m => m.a > 8), filter(ms, m => m.a >= 8), filter(ms, m => m.a < 3), filter(ms, m => m.a <= 3), filter(ms, m => m.a != 3)], xs => len(xs)) --> [2, 4, 6, 8, 18]
        map(filter(ds, d => d.score < 0.75), d => d.label) --> ["cup", "can"]
        any([1, {}], x => x > 0) --> true
        "#,
    );
    let mut fixture = fixture();
    compile(&mut fixture, "any(list, d => d.x > limit && isset(d.y))").unwrap();
    let uses: Vec<_> = fixture.uses.iter().map(|one| (fixture.board.name(one.slot), one.access)).collect();
    assert_eq!(uses, [("list", Access::Read), ("limit", Access::Read)]);
}

#[test]
fn f_strings() {
    assert_json(
        r#"
        best := ds[1]; f'{best.label} ({best.score:.2f})' --> "box (0.88)"
        f'{i + 1} {true} {list} {padded} {{i}} é' --> "2 true [10,20,30] 007 {i} é"
        f'{join(list, ', ')}|{f"{i}"}|{i ? 'a' : 'b':>2}|{ {a: 1}.a }' .. f'' --> "10, 20, 30|1| a|1"
        code := '{i := 5}'; [f'{code}', i] --> ["{i := 5}", 1]
        f'{7:03d}|{-7:04}|{7:+}|{255:x}|{255:X}|{5:08b}|{8:o}|{i + 1:d}|{padded:d}' --> "007|-007|+7|ff|FF|00000101|10|2|7"
        f'{'ab':5}|{'ab':>5}|{'ab':*^5}|{12:5}|{12:<5}|{'abc':.2}|{12:3s}' --> "ab   |   ab|*ab**|   12|12   |ab|12 "
        f'{1234567.891:,.2f}|{-123:,}|{0.256:.1%}|{1234.5:.2e}|{0.5:f}|{'2.5':.2f}' --> "1,234,567.89|-123|25.6%|1.23e+03|0.500000|2.50"
        f'{1234.5:.3g}|{0.00001:g}|{100:g}|{0.12345:.3}|{0 / 0:.1f}|{-1 / 0:e}' --> "1.23e+03|1e-05|100|0.123|nan|-inf"
        "#,
    );
}

#[test]
fn appending_to_a_field_converts_the_item_or_changes_nothing() {
    assert_json(
        r#"
        old := order; order.route := append(order.route, {y: 2}); [order.route, old.route] --> [[{"x": 0, "y": 2}], []]
        m := {a: [], b: []}; k := 'b'; m[k] := append(m[k], 1); m['a'] := append(m[k], 2); m --> {"a": [1, 2], "b": [1]}
        list := append(list, list := []) --> [10, 20, 30, []]
        "#,
    );
    for (code, wanted) in [
        ("order.image := concat(order.image, [3, 256])", "out of range"),
        ("order.pair := append(order.pair, 1)", "exactly 2 items"),
        ("order.tags := concat(order.tags, 'a;b;c')", "at most 2"),
        ("order.route := append(order.route, {z: 1})", "no field `z`"),
    ] {
        let mut fixture = fixture();
        let before = fixture.board.get("order").unwrap().to_string();
        assert_fails(eval_in(&mut fixture, code), wanted);
        assert_eq!(fixture.board.get("order").unwrap().to_string(), before);
    }
}

#[test]
fn a_map_fills_a_message() {
    let mut fixture = fixture();
    eval_in(&mut fixture, "whole := {mode: i + 1, heading: {yaw: 0}, route: map(list, x => {x: x})}")
        .unwrap();
    for text in ["{whole}", "{mode: {whole.mode}, route: {whole.route}}"] {
        let template =
            fixture.compile(Scope::ROOT, |names| Template::compile(text, &order(), names)).unwrap();
        let wanted = order().coerce(&json(r#"{"mode": 2, "route": [{"x": 10}, {"x": 20}, {"x": 30}]}"#));
        assert_eq!(template.fill(&fixture.board, &fixture.clock).unwrap(), wanted.unwrap());
    }
}

#[test]
fn what_is_unchanged_is_shared() {
    let mut fixture = fixture();
    let Some(Value::List(list)) = fixture.board.get("list") else { panic!() };
    for code in [
        "filter(list, x => true)",
        "filter(list, x => x > 0)",
        "slice(list, 0)",
        "concat([], list, [])",
        "sort_by(list, x => x)",
    ] {
        assert!(
            matches!(eval_in(&mut fixture, code), Ok(Value::List(it)) if Arc::ptr_eq(&it, &list)),
            "{code}"
        );
    }
    for code in ["reverse(order.image)", "append(order.image, 3)", "remove_at(order.image, 0)"] {
        assert!(matches!(eval_in(&mut fixture, code), Ok(Value::Array(_))), "{code}");
    }
}

#[test]
fn mistakes_get_a_clear_error() {
    assert_errors(
        "
        [1, 2 --> add `]` to close the list
        {a: 1, a: 2} --> the key `a` twice
        {a.b: 1} --> a map's key
        {a 1} --> add `:`
        i => 1 --> write `>=`
        filter(list, 1) --> takes a list and a lambda
        filter(list) --> takes a list and a lambda
        map(list, x => i += x) --> a lambda cannot assign
        map(list, x => x = 1) --> compare with `==`
        slice(list) --> takes two to three arguments
        f'{i := 1}' --> an f-string cannot assign
        f'{i' --> not terminated
        f'{i}} --> write `}}`
        f'abc --> close the f-string
        f'{i:q}' --> is not a format
        f'{i:99999999999999999999999}' --> at most 1000
        f'{i:.1001f}' --> at most 1000
        f'{0.5:d}' --> needs an integer
        f'{list:.2f}' --> expected a number
        max_by([], x => x) --> cannot call `max_by`: the list is empty
        reverse('abc') --> make one with `split(text, ';')`
        contains(['ok'], order) --> cannot compare a
        contains(ds, 'cup') --> with items such as a map
        order.image := [1, 2, 3]; order.image := append(order.image, 300) --> item 3
        mean([]) --> the list is empty
        max_by([1.0, 0 / 0], x => x) --> item 1: its key is NaN
        sort_by([[0 / 0]], x => x) --> its key is NaN
        sort_by([1, 'a'], x => x) --> cannot compare the keys
        min_by(ds, d => d) --> a key must be
        max_by(ds, d => d.scor) --> did you mean `score`?
        max_by(ds, d => d.score).lable --> did you mean `label`?
        find(list, x => x < 0) --> found no item
        filter(map, x => x) --> expected a list, found a map
        append('[]', 1) --> json:[]
        sum(['a']) --> item 0: expected a number
        remove_at(list, 3) --> a list of 3 has no `[3]`
        range(0, 1, 0) --> cannot be 0
        range(0.5) --> expected an integer
        split('a', '') --> separator is empty
        ",
    );
}

#[test]
fn a_runaway_script_ends() {
    assert_errors(
        "
        range(1e12) --> at most 1000000 items
        range(-9e18, 9e18) --> at most 1000000 items
        map(range(1e5), x => range(1e5)) --> at most 1000000 items
        xs := range(1e4); any(xs, a => any(xs, b => any(xs, c => a + b + c < 0))) --> 10000000 steps
        s := f'{1:1000}'; s := join(map(range(500), x => s), ''); any(range(1e5), x => len(s .. s) < 0) --> 10000000 steps
        a := range(1e5); b := range(1e5); all(a, x => a == b) --> 10000000 steps
        join(range(1e4), f'{1:1000}') --> at most 1048576 bytes
        ",
    );
}

#[test]
fn a_loop_cannot_grow_a_value_for_ever() {
    on_small_stack(|| {
        for (code, wanted) in [
            ("list := concat(list, list)", "at most 1000000 items"),
            ("list := concat(list, list, list)", "at most 1000000 items"),
            ("list := append(list, list)", "assigned into itself"),
            ("list := append(list, range(2e4)); list := append(list, 0)", "at most 1000000 items"),
            ("list := [list]", "at most 128 deep"),
            ("list := append([], list)", "at most 128 deep"),
            ("list := map([1], x => list)", "at most 128 deep"),
            ("map := {a: map, b: map}", "assigned into itself"),
            ("order.image := concat(order.image, order.image)", "at most 1000000 items"),
            ("padded := f'{padded}{padded}'", "at most 1048576 bytes"),
        ] {
            let mut fixture = fixture();
            let script = compile(&mut fixture, code).unwrap();
            assert_fails((0..200).try_for_each(|_| script.run(&mut fixture.board, &fixture.clock)), wanted);
        }
    });
}

#[test]
fn nesting_does_not_overflow_a_small_stack() {
    on_small_stack(|| {
        for (open, close) in [
            ("[", "][0]*1+1&1|1<9&&1||1?1:1"),
            ("{a:", "}.a*1+1&1|1<9&&1||1?1:1"),
            ("f'{", "}'*1+1&1|1<9&&1||1?1:1"),
            ("max_by(i,x=>", ")*1+1&1|1<9&&1||1?1:1"),
            ("filter(i,x=>", ")[0]*1+1&1|1<9&&1||1?1:1"),
            ("sum(", ")*1+1&1|1<9&&1||1?1:1"),
        ] {
            let nested = |depth| eval(&format!("{}1{}", open.repeat(depth), close.repeat(depth)));
            nested(MAX_DEPTH - 2).unwrap();
            assert_fails(nested(1000), "nest at most 128 deep");
        }
    });
}

#[test]
fn no_code_panics() {
    const PIECES: &str = "i¦list¦order.image¦'é'¦1¦-1¦0/0¦,¦,¦)¦)¦[¦]¦{¦}¦{a:¦:¦.a¦f'¦f'{¦}'¦é¦'¦:é>3¦:,.1e¦,x=>¦x¦map(¦sort_by(¦slice(¦range(¦append(¦ ";
    let (mut rng, mut fixture) = (fastrand::Rng::with_seed(1), fixture());
    let ran = (0..50_000).filter(|_| eval_in(&mut fixture, &random_input(&mut rng, PIECES)).is_ok()).count();
    assert!(ran > 500, "only {ran} scripts were valid");
}
