//! Parses a parameter file by rcl's rules, in a build that has no rcl. A test compares the two.

use anyhow::{Error, Result, anyhow, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};

use super::source::ParameterSection;
use crate::comms::names;
use crate::model::value::Value;

const PARAMETERS_KEY: &str = "ros__parameters";

#[derive(Default)]
struct SectionReader {
    sections: Vec<ParameterSection>,
    /// For each open map, the key whose value is being read.
    keys: Vec<Option<String>>,
    /// The items of the open list.
    items: Vec<Value>,
    /// How many lists are open, and maps inside them.
    list_depth: usize,
}

pub(super) fn parse_parameter_file(text: &str) -> Result<Vec<ParameterSection>> {
    let mut reader = SectionReader::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| syntax_error(&error))?;
        reader
            .take(event, span.is_empty())
            .map_err(|error| error.context(format!("line {}", span.start.line())))?;
    }
    Ok(reader.sections)
}

fn syntax_error(error: &ScanError) -> Error {
    // rcl lets these lines start anywhere, which YAML does not.
    let advice = "; indent each line inside brackets further than its key";
    let advice = if error.info().contains("indent") { advice } else { "" };
    anyhow!("line {}: {}{advice}", error.marker().line(), error.info())
}

impl SectionReader {
    fn take(&mut self, event: Event, is_blank: bool) -> Result<()> {
        match (event, self.list_depth) {
            (Event::Alias(_), _) => bail!("a parameter file cannot have an alias; repeat the value"),
            (Event::Scalar(text, style, _, tag), depth @ (0 | 1)) => {
                let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
                ensure!(is_quoted || !(is_blank || text.is_empty()), "a value is missing");
                let is_string = is_quoted || tag.is_some_and(|tag| tag.suffix == "str");
                let value = if is_string { Value::from(&*text) } else { scalar(&text) };
                match self.keys.last_mut() {
                    _ if depth == 1 => {
                        let kind = std::mem::discriminant;
                        let fits = self.items.first().is_none_or(|first| kind(first) == kind(&value));
                        ensure!(fits, "the items of a list must have one type, unlike `{text}`");
                        self.items.push(value);
                    }
                    Some(key @ None) => *key = Some(text.into()),
                    _ => self.set(value)?,
                }
            }
            (Event::MappingStart(..), 0) => self.keys.push(None),
            (Event::MappingEnd, 0) => {
                self.keys.pop();
                self.end_value();
            }
            (Event::SequenceStart(..) | Event::MappingStart(..), _) => self.list_depth += 1,
            (Event::SequenceEnd | Event::MappingEnd, depth) => {
                self.list_depth -= 1;
                if depth == 1 {
                    let items = std::mem::take(&mut self.items);
                    self.set(items.into())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end_value(&mut self) {
        if let Some(key) = self.keys.last_mut() {
            *key = None;
        }
    }

    /// Gives `value` to the parameter that the open keys name.
    fn set(&mut self, value: Value) -> Result<()> {
        let keys: Vec<_> = self.keys.iter().flatten().map(String::as_str).collect();
        let Some(at) = keys.iter().position(|key| *key == PARAMETERS_KEY).filter(|at| at + 1 < keys.len())
        else {
            bail!("a value must be in a map under `{PARAMETERS_KEY}`");
        };
        ensure!(at > 0, "`{PARAMETERS_KEY}` must be under a node's name, or under `/**`");
        let (key, name) = (keys[..at].join("/"), keys[at + 1..].join("."));
        let known = self.sections.iter().position(|section| section.key == key);
        if known.is_none() {
            let is_name = |part: &&str| !["", "*", "**"].contains(part);
            key.split('/').filter(is_name).try_for_each(|part| names::expand(part, "", "/").map(drop))?;
            self.sections.push(ParameterSection { key, values: Vec::new() });
        }
        let index = known.unwrap_or(self.sections.len() - 1);
        self.sections[index].values.push((name, value));
        self.end_value();
        Ok(())
    }
}

/// A scalar with no quotes: a boolean of YAML 1.1, a number as C reads it, or else a string.
fn scalar(text: &str) -> Value {
    let is_word = |words: &str| words.split(' ').any(|word| word == text);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let sign = &text[..text.len() - digits.len()];
    let (radix, integer) = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hexadecimal) => (16, hexadecimal),
        None => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    if is_word("y Y yes Yes YES true True TRUE on On ON") {
        true.into()
    } else if is_word("n N no No NO false False FALSE off Off OFF") {
        false.into()
    } else if let Ok(number) = i64::from_str_radix(&format!("{sign}{integer}"), radix) {
        number.into()
    } else if is_word(".nan .NaN .NAN") || [".inf", ".Inf", ".INF"].contains(&digits) {
        text.replace('.', "").parse().map_or_else(|_| text.into(), Value::Float)
    } else {
        let is_in_range = |number: &f64| number.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
        text.parse().ok().filter(is_in_range).map_or_else(|| text.into(), Value::Float)
    }
}

#[cfg(all(test, feature = "ros"))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The last value of each parameter of each section, or `None` for an error.
    fn settings(parsed: Result<Vec<ParameterSection>>) -> Option<Vec<(String, BTreeMap<String, String>)>> {
        let section = |ParameterSection { key, values }| {
            let values = values.into_iter().map(|(name, value)| (name, format!("{value:?}")));
            (key.replace("//", "/"), values.collect())
        };
        Some(parsed.ok()?.into_iter().map(section).collect())
    }

    #[test]
    fn files_are_read_as_rcl_reads_them() {
        let values = "y|No|ON|oN|true|'true'|\"5\"|!!str 5|5|-5|+5|007|09|0x1F|-0x1f|0o7|1_000|1.|.5|1e3|1e999|-.inf|\
                      .NaN|inf|Infinity|nan|9223372036854775808|~|null||''|a b|1:30|Küche|[]|[1, 2]|[1, 2.0]|[a, 'b']|\
                      [a, 1]|[on, off]|[1.5, .inf]|{b: 1, c: {d: x}}|&a 1|*a|[1|>\n      folded\n      text|\
                      \n    - 1\n    - 2|[1,\n      2\n    ]|1\n    a: 2";
        // Humble's rcl ignores tags.
        let values = values.split('|').filter(|it| !(cfg!(ros_humble) && it.starts_with("!!")));
        let values = values.map(|it| format!("/**:\n  ros__parameters:\n    a: {it}\n    z: 1\n"));
        let keys = "n|/n|/r1/n|r1/n|/**/n|/*/n|/r1/*|/r1/**|my-node|2n|/r 1/n".split('|');
        let keys = keys.map(|key| format!("{key}: {{ros__parameters: {{a: 1}}}}"));
        let files = [
            "r1: {n: {ros__parameters: {a: 1}}, m: {ros__parameters: {a: 2}}}\nn: {ros__parameters: {a.b: 3}}",
            "n: {ros__parameters: {a: 1}}\nm: {ros__parameters: {a: 2}}\nn: {ros__parameters: {b: 3}}",
            "n: {ros__parameters: {a: 1}}\n---\nm: {ros__parameters: {a: 2}}",
            "n:\r\n  ros__parameters:\r\n    a: x\r\n",
            "ros__parameters: {a: 1}",
            "n: {ros_parameters: {a: 1}}",
            "n:\n  ros__parameters:\n",
            "a: 1",
            "[1]",
            include_str!("../../../../config/bt_executor.yaml"),
            include_str!("../../../../config/nav2.yaml"),
            include_str!("../../../../config/warehouse.yaml"),
        ];
        let both = |text: String| {
            let (ours, rcl) = (parse_parameter_file(&text), crate::ros::rcl::parse_parameter_file(&text));
            (settings(ours), settings(rcl), text)
        };
        let all = values.chain(keys).chain(files.map(String::from)).map(both);
        let different: Vec<_> =
            all.filter(|(ours, rcl, _)| ours != rcl).map(|it| format!("{it:?}")).collect();
        assert!(different.is_empty(), "{}", different.join("\n"));
    }
}
