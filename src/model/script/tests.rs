use std::time::Duration;

use super::parser::{MAX_DEPTH, MAX_LENGTH};
use super::*;
use crate::engine::blackboard::fixture::Fixture;
use crate::engine::blackboard::{Access, Scope};
use crate::model::value::Path;
use crate::model::value::samples::{assert_fails, json, on_small_stack, order, random_input};

pub(super) fn fixture() -> Fixture {
    let mut fixture =
        Fixture::with(r#"{"i": 1, "list": [10, 20, 30], "map": {"a": 1, "rows": [{"x": 5}, {"x": 6}]}}"#);
    fixture.board.set("padded", Value::from_literal("007")).unwrap();
    fixture.board.set("order", order().coerce(&json(r#"{"image": [1, 2]}"#)).unwrap()).unwrap();
    fixture
}

pub(super) fn compile(fixture: &mut Fixture, code: &str) -> Result<Script> {
    fixture.compile(Scope::ROOT, |names| Script::compile(code, names))
}

pub(super) fn eval_in(fixture: &mut Fixture, code: &str) -> Result<Value> {
    compile(fixture, code)?.eval(&mut fixture.board, &fixture.clock)
}

pub(super) fn eval(code: &str) -> Result<Value> {
    eval_in(&mut fixture(), code)
}

/// Each line is `code => value`, with the value as it is debug-printed, so that its type counts.
#[track_caller]
fn assert_values(table: &str) {
    for (code, wanted) in table.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        let value = eval(code).unwrap_or_else(|error| panic!("{code}: {error:#}"));
        assert_eq!(format!("{value:?}"), wanted, "{code}");
    }
}

/// Each line is one script.
#[track_caller]
fn assert_all(wanted: bool, table: &str) {
    for code in table.trim().lines() {
        let mut fixture = fixture();
        let answer =
            compile(&mut fixture, code).and_then(|script| script.test(&mut fixture.board, &fixture.clock));
        assert_eq!(answer.map_err(|error| format!("{error:#}")), Ok(wanted), "{code}");
    }
}

/// Each line is `code => part of the error`.
#[track_caller]
fn assert_errors(table: &str) {
    for (code, wanted) in table.trim().lines().map(|line| line.split_once(" => ").unwrap()) {
        assert_fails(eval(code.trim()), wanted);
    }
}

#[test]
fn literals_and_precedence() {
    assert_values(
        r#"
        0x1F => Int(31)
        0x1e+1 => Float(31.0)
        1e2 => Float(100.0)
        2.5E-1 => Float(0.25)
        'a;"b' => Text("a;\"b")
        1 + 2 * 3 - 4 => Float(3.0)
        10 - 3 - 2 => Float(5.0)
        7 / 2 => Float(3.5)
        -7 % 3 => Float(-1.0)
        - -2 => Float(2.0)
        ~5 => Float(-6.0)
        ~5.7 => Float(-6.0)
        !0 + 1 => Float(2.0)
        1 | 2 ^ 3 => Float(0.0)
        4 | 6 & 3 => Float(6.0)
        6 & 1 + 2 => Float(2.0)
        -1 & 0xFF => Float(255.0)
        6 & 2 == 2 => Bool(true)
        1 || 0 && 0 => Bool(true)
        0 ? 1 : 0 ? 2 : 3 => Int(3)
        a := b := 2; a + b => Float(4.0)
        a := 1 b := 2;; b; => Int(2)
        0 ? a := 1 : a := 2; a => Int(2)
        "#,
    );
}

#[test]
fn joining_prints_numbers_as_cpp_does() {
    assert_values(
        r#"
        'n' .. 5 => Text("n5")
        65..'n' => Text("65n")
        'n' .. (2 + 3) => Text("n5.000000")
        'n' .. -1 => Text("n-1.000000")
        'n' .. true => Text("n1.000000")
        'n' .. GREEN => Text("n1.000000")
        'n' .. str(2 + 3) => Text("n5")
        'n' .. padded => Text("n007")
        padded + 'n' => Text("007n")
        padded + 1 => Float(8.0)
        '1' + '2' => Text("12")
        '1' + 2 => Float(3.0)
        s := 'a'; s += 'b' => Text("ab")
        "#,
    );
}

#[test]
fn a_number_entry_keeps_its_type_where_nothing_is_lost() {
    assert_values(
        r#"
        n := 1; n += 1 => Int(2)
        n := 1; n := 4.0 => Int(4)
        n := 1; n = true => Int(1)
        n := 1; n /= 2 => Float(0.5)
        n := 1.0; n = 4 => Float(4.0)
        n := 1; n = '5' => Float(5.0)
        n := 5; n = 'GREEN' => Float(1.0)
        n := 1; n = 'x' => Text("x")
        n := 7; n %= 4 => Int(3)
        f := true; f = 'false' => Bool(false)
        f := true; f = 1 > 2 => Bool(false)
        s := 'x'; s = '5' => Text("5")
        "#,
    );
}

#[test]
fn large_integers_keep_every_digit() {
    assert_values(
        "
        n := 0.5; n = 9007199254740993 => Int(9007199254740993)
        n := -9007199254740993 => Int(-9007199254740993)
        -9223372036854775808 => Int(-9223372036854775808)
        n := 9007199254740992; n += 1 => Int(9007199254740993)
        9007199254740991 + 2 => Int(9007199254740993)
        1700000000000000003 - 1700000000000000001 => Float(2.0)
        0xFFFFFFFFFFFFFFFF ^ 1 => UInt(18446744073709551614)
        9007199254740993 == 9007199254740992 => Bool(false)
        9007199254740993 > 9007199254740992.0 => Bool(true)
        order.id = 9007199254740993; order.id => Int(9007199254740993)
        ",
    );
}

#[test]
fn comparisons_and_truth() {
    assert_all(
        true,
        "
        0 < i <= 1 < 2
        1 == 1.0000001
        '10' < '9'
        '10' > 9
        'true' == true
        'x' != 0
        padded == 7 && padded == '007' && padded != '7'
        colour := 'GREEN'; colour == GREEN && colour != RED
        i == 'GREEN'
        colour := 'GREEN'; colour == 1
        pkg.Light.BLUE == 2
        copy := map; copy == map && list != map
        order.image[0] = 10; order.image != list
        1 / 0 == 1 / 0
        0 / 0 != 0 / 0
        'text'
        -1
        ",
    );
    assert_all(false, "3 > 2 > 2\n1 == 1.000001\n0 / 0 > 1\n0 / 0 <= 1\n'12abc' == 12\n''\n'false'\n'0'");
}

#[test]
fn only_what_is_needed_is_evaluated() {
    assert_all(true, "1 || unset\n!(0 && unset)\n1 ? 1 : unset\n!(2 < 1 < unset)\n0 && (i = 5); i == 1");
}

#[test]
fn fields_and_indices() {
    assert_values(
        r#"
        list[0] => Int(10)
        list[-1] => Int(30)
        list[i + 1] => Int(30)
        map.rows[i].x => Int(6)
        map['a'] => Int(1)
        @map.a..'' => Text("1")
        order.FAST => Int(2)
        list[i] += 1; list[1] => Float(21.0)
        map.rows[i].x = 0; map.rows[1].x => Int(0)
        map.b := 2; len(map) => Int(3)
        copy := list; copy[0] = 0; list[0] => Int(10)
        order.mode += 3; order.mode => Int(3)
        order.name = padded; order.name => Text("007")
        own.key := 3; own.key => Int(3)
        "#,
    );
    assert_all(true, "isset(i) && isset(map.a) && isset(list[i])");
    assert_all(false, "isset(unset) || isset(map.b) || isset(list[i + 2]) || isset(unset[i])");
}

#[test]
fn functions() {
    assert_all(
        true,
        "
        len(list) == 3 && len('né') == 2 && len(order.image) == 2
        abs(-2) == 2 && sign(-2) == -1 && sign(0) == 0 && sqrt(9) == 3 && pow(2, 10) == 1024
        floor(-1.5) == -2 && ceil(-1.5) == -1 && round(2.5) == 3 && trunc(-1.5) == -1
        min(3, 1, 2) == 1 && max(3, 1, 4) == 4 && clamp(5, 0, 2) == 2 && hypot(2, 3, 6) == 7
        log(exp(2)) == 2 && log2(8) == 3 && log10(100) == 2
        degrees(atan2(1, 0)) == 90 && sin(radians(30)) == 0.5 && cos(pi()) == -1 && tan(atan(2)) == 2
        asin(1) == acos(0) && wrap_angle(3 * pi() / 2) == -pi() / 2
        isnan(min(0 / 0, 1)) && isnan(max(1, 0 / 0)) && !isfinite(1 / 0)
        'n' .. int(-2.7) .. int('3') == 'n-23' && str(list) == '[10,20,30]' && str(true) == 'true'
        len := 2; len == 2
        ",
    );
    let mut fixture = fixture();
    fixture.clock.set_stamp(Duration::from_millis(12_500));
    assert_eq!(eval_in(&mut fixture, "now()").unwrap(), 12.5.into());
}

#[test]
fn load_errors_quote_the_place_and_say_what_to_do() {
    assert_errors(
        r#"
        ; => the script is empty
        a := 1 + * 2 => at character 10 of the script, `* 2`: a number
        a := (1 => at the end of the script, after `a := (1`: add `)`
        i ? 1 => add `:`
        s := "x' => is not terminated
        s := 'x => close it
        {i} > 1 => without braces
        1.5s => not a number
        1. => not a number
        .5 => before the point
        0x => not a number
        i > 0 and i < 2 => write `&&`
        i > 0 && i = 1 => compare with `==`
        sqr(4) => did you mean `sqrt`?
        pow(4) => takes two arguments
        isset('i') => no quotes
        "#,
    );
}

#[test]
fn run_errors_name_the_cause() {
    assert_errors(
        "
        unset + 1 => the entry `unset` is not set
        unset += 1 => the entry `unset` is not set
        unset = 1; unset => create it with `:=`
        map.b = 1 => no field `b`
        'a' + 1 => use `..`
        1.5 & 1 => expected an integer
        'a' < 1 => cannot compare
        map == 1 => cannot compare
        list < list => cannot compare
        !list => neither true nor false
        list[i + 2] => a list of 3 has no `[3]`
        list[i / 2] => index
        order.mode = 256 => out of range
        order.nmae := 'x' => did you mean `name`?
        clamp(1, 2, 0) => minimum before the maximum
        int(1e30) => does not fit
        ",
    );
}

#[test]
fn a_key_that_a_port_names_needs_no_creating() {
    let mut fixture = fixture();
    fixture.compile(Scope::ROOT, |names| names.slot(&Path::parse("said").unwrap(), Access::Read));
    assert_eq!(eval_in(&mut fixture, "said = 'hi'; said").unwrap(), "hi".into());
}

#[test]
fn uses_are_reported() {
    use Access::{Probe, Read, Update, Write};
    let mut fixture = fixture();
    compile(&mut fixture, "a := b + RED; c = 1; d += 1; isset(e.x); f[g] := 1").unwrap();
    let uses: Vec<_> = fixture.uses.iter().map(|one| (fixture.board.name(one.slot), one.access)).collect();
    let wanted = [
        ("b", Read),
        ("a", Write),
        ("c", Update),
        ("d", Read),
        ("d", Update),
        ("e.x", Probe),
        ("g", Read),
        ("f", Read),
        ("f", Update),
    ];
    assert_eq!(uses, wanted);
}

#[test]
fn nothing_overflows_a_small_stack() {
    on_small_stack(|| {
        let every_level = ")*1+1&1|1<9&&1||1?1:1";
        let nests = [
            ("(", every_level),
            ("-", ""),
            ("!", ""),
            ("abs(", every_level),
            ("list[", "]*0"),
            ("a:=", ""),
            ("0?0:", ""),
        ];
        for (open, close) in nests {
            let nested = |depth| eval(&format!("{}0{}", open.repeat(depth), close.repeat(depth)));
            nested(MAX_DEPTH - 2).unwrap();
            assert_fails(nested(2000), "nest at most 128 deep");
        }
        for link in ["+1", "*1+1", "||1", "&&1", "<=1", ";1"] {
            assert!(eval(&format!("1{}", link.repeat((MAX_LENGTH - 1) / link.len()))).is_ok(), "{link}");
        }
        assert_fails(eval(&"1;".repeat(MAX_LENGTH)), "at most 65536 bytes");
        assert_fails(eval(&format!("list{}", "[i]".repeat(65))), "at most 64");
    });
}

#[test]
fn values_cannot_grow_for_ever() {
    on_small_stack(|| {
        for (code, wanted) in [
            ("s += s", "at most 1048576 bytes"),
            ("s := s .. s", "at most 1048576 bytes"),
            ("map.a := str(map)", "at most 1048576 bytes"),
            ("map.a := map", "assigned into itself"),
            ("list[0] = list; list[1] = list", "assigned into itself"),
        ] {
            let mut fixture = fixture();
            fixture.board.set("s", "x").unwrap();
            let script = compile(&mut fixture, code).unwrap();
            assert_fails((0..200).try_for_each(|_| script.run(&mut fixture.board, &fixture.clock)), wanted);
        }
    });
}

#[test]
fn no_code_panics() {
    const PIECES: &str = "i¦list¦map¦.a¦.rows¦order¦padded¦RED¦0¦1¦-1¦2.5¦1e999¦0xFFFFFFFFFFFFFFFF¦9223372036854775807¦''¦'é'¦'¦é¦ ¦ ¦+¦-¦*¦/¦%¦..¦.¦&¦|¦^¦~¦!¦&&¦||¦<¦==¦?¦:¦:=¦=¦+=¦;¦(¦)¦[¦]¦[i]¦,¦@¦len(¦int(¦isset(¦min(";
    let mut rng = fastrand::Rng::with_seed(1);
    let mut fixture = fixture();
    let ran = (0..30_000).filter(|_| eval_in(&mut fixture, &random_input(&mut rng, PIECES)).is_ok()).count();
    assert!(ran > 1000, "only {ran} scripts were valid");
}
