use std::time::Duration;

use super::samples::{TEXT, assert_fails, json, list, order, quaternion, time};
use super::*;

fn steps(path: &str) -> Vec<Step> {
    Path::parse(path).unwrap().steps
}

#[test]
fn a_literal_displays_as_it_was_typed() {
    for text in ["007", "1.50", "1e3", "True", "-0", " 5", "nan", "inf", "1.5s", "", "18446744073709551615"] {
        assert_eq!(Value::from_literal(text).to_string(), text);
    }
    assert_eq!(Value::from_literal("007"), 7.into());
    assert_eq!(Value::from_literal("nan").as_str(), Some("nan"));
}

#[test]
fn equality_is_by_content_and_exact() {
    assert_eq!(json(r#"{"a": 1, "b": [1, 2]}"#), json(r#"{"b": [1.0, 2], "a": true}"#));
    assert_eq!(Value::from(Array::U8(vec![1, 2])), json("[1, 2]"));
    assert_eq!(Value::from(f64::NAN), f64::NAN.into());
    assert_ne!(json(r#"{"a": 1}"#), json(r#"{"b": 1}"#));
    assert_ne!(Value::from("1"), 1.into());
    assert_ne!(Value::from(i64::MAX), (1u64 << 63).into());
    assert_ne!(Value::from((1i64 << 53) + 1), ((1i64 << 53) as f64).into());
}

#[test]
fn ports_convert_only_where_nothing_is_lost() {
    assert_eq!(i32::from_value(&" 12 ".into()).unwrap(), 12);
    assert_eq!(u8::from_value(&3.0.into()).unwrap(), 3);
    assert_eq!(Duration::from_value(&1.5.into()).unwrap(), Duration::from_micros(1500));
    assert_eq!(Vec::<i32>::from_value(&"1; 2;3;".into()).unwrap(), [1, 2, 3]);
    assert_eq!(String::from_value(&Value::from_literal("007")).unwrap(), "007");
    assert_eq!(*Arc::<u8>::from_value(&Arc::new(5u8).into_value()).unwrap(), 5);
    assert_fails(f64::from_value(&"1.5s".into()), "expected a number");
    assert_fails(i32::from_value(&1.5.into()), "expected an integer");
    assert_fails(i64::from_value(&f64::INFINITY.into()), "expected an integer");
    assert_fails(u8::from_value(&(-1).into()), "from 0 to 255");
    assert_fails(f32::from_value(&1e300.into()), "out of range");
    assert_fails(bool::from_value(&2.into()), "true or false");
    assert_fails(Duration::from_value(&(-1).into()), "milliseconds");
}

#[test]
fn paths_parse_or_say_why_not() {
    let steps = vec![Step::Field("b".into()), Step::Index(-1)];
    assert_eq!(Path::parse("@a.b[-1]").unwrap(), Path { root: true, key: "a", steps });
    for bad in ["", "@", "a.", "a..b", "a[", "a[x]", "a[0]b", "[0]"] {
        assert_fails(Path::parse(bad), "is not a key");
    }
    assert_fails(Path::parse(&format!("a{}", ".b".repeat(65))), "at most 64");
    let texts = [" { a.b } ", "{ns::a}", "{a: 1}", "{}", "{a}{b}", "a"];
    assert_eq!(texts.map(Path::in_braces), [Some("a.b"), Some("ns::a"), None, None, None, None]);
}

#[test]
fn setting_a_part_leaves_other_holders_alone() {
    let before = order().coerce(&json(r#"{"route": [{"x": 1}], "image": [1, 2]}"#)).unwrap();
    let mut after = before.clone();
    after.set_at(&steps("_.route[-1].x"), 5.into()).unwrap();
    after.set_at(&steps("_.image[0]"), 9.into()).unwrap();
    let parts = |value: &Value| {
        ["_.route[0].x", "_.image[0]"].map(|path| value.at(&steps(path)).unwrap().into_owned())
    };
    assert_eq!((parts(&before), parts(&after)), ([1.into(), 1.into()], [5.into(), 9.into()]));
    assert_fails(after.set_at(&steps("_.route[0]"), 5.into()), "expected a Point");
    assert_fails(after.set_at(&steps("_.image[2]"), 5.into()), "has no `[2]`");
    assert_fails(after.at(&steps("_.sped")), "did you mean `speed`?");
}

#[test]
fn numbers_fill_times_and_angles_fill_rotations() {
    let seconds = |number: f64| time(Role::Duration).coerce(&number.into());
    assert_eq!(seconds(1.25).unwrap(), json(r#"{"sec": 1, "nanosec": 250000000}"#));
    assert_eq!(seconds(-0.25).unwrap(), json(r#"{"sec": -1, "nanosec": 750000000}"#));
    assert_fails(seconds(f64::NAN), "out of range");
    let turn = quaternion().coerce(&json(r#"{"yaw": 1}"#)).unwrap();
    assert_eq!(turn.as_record().unwrap().values(), [0.0, 0.0, 0.5f64.sin(), 0.5f64.cos()].map(Value::from));
    assert_fails(quaternion().coerce(&json(r#"{"yaw": 1, "w": 1}"#)), "remove `w`");
    assert_fails(quaternion().coerce(&json(r#"{"yaw": "nan"}"#)), "finite");
}

#[test]
fn bounds_are_never_met_by_truncating() {
    assert_fails(Type::Text { max: Some(1), wide: false }.coerce(&"é".into()), "length 2");
    assert_eq!(Type::Text { max: Some(1), wide: true }.coerce(&"é".into()).unwrap(), "é".into());
    assert_fails(list(TEXT, Length::AtMost(1)).coerce(&json("[1, 2]")), "at most 1");
    assert_fails(list(TEXT, Length::Exactly(3)).coerce(&json("[1, 2]")), "exactly 3");
    assert_fails(
        order().coerce(&json(r#"{"image": [1, 256]}"#)),
        "field `image`: item 1: 256 is out of range",
    );
}

#[test]
fn json_round_trips() {
    let text = r#"{"b":[1,2.5,true,"x"],"a":18446744073709551615}"#;
    assert_eq!(json(text).to_string(), text);
    assert_fails(Value::from_json("[null]"), "`null` cannot be stored");
    assert_fails(Value::from_json(&"[".repeat(100_000)), "not valid JSON");
}
