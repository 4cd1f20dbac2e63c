//! Finds the YAML that rcl's parameter parser reads wrongly, with no error.

use saphyr_parser::{Event, Parser, ScalarStyle};

use crate::ros::setup::parameters::{BLACKBOARD_PREFIX, is_own};

/// rcl puts the keys after an empty map into that map. So each gets this key, which is then dropped.
pub(super) const FILLER: &str = "bt_executor_empty_map";

/// One of the node's parameters that rcl cannot read.
pub(super) struct MisreadValue {
    pub section: String,
    pub name: String,
    /// What it is, and what to write instead.
    pub problem: String,
}

/// A list or map that the parser is in. A map has the key whose value is being read.
enum OpenYaml {
    List,
    Map(Option<String>),
}

/// The text to give to rcl, and the values that it would still get wrong.
///
/// This follows the parser's events, since rcl accepts what `parse_yaml` does not, such as a repeated key.
pub(super) fn inspect(text: &str) -> (String, Vec<MisreadValue>) {
    let (mut open, mut found, mut empty_maps, mut map_start) = (Vec::new(), Vec::new(), Vec::new(), None);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let just_opened = map_start.take();
        if let (Event::Scalar(text, ScalarStyle::Plain, ..), false) =
            (&event, matches!(open.last(), Some(OpenYaml::Map(None))))
            && is_octal(text)
        {
            let problem = format!(
                "has the number {text}, which ROS reads as octal; drop the leading zero, or quote it"
            );
            found.extend(misread(&open, problem));
        }
        match (event, open.last_mut()) {
            (Event::Scalar(text, ..), Some(OpenYaml::Map(key @ None))) => *key = Some(text.into()),
            (Event::Scalar(..), Some(OpenYaml::Map(key))) => *key = None,
            (event @ (Event::SequenceStart(..) | Event::MappingStart(..)), parent) => {
                if matches!(parent, Some(OpenYaml::List)) {
                    let problem = "is a list of maps or lists, which a ROS parameter cannot hold; \
                                   put it into a file of `blackboard_files`";
                    found.extend(misread(&open, problem.into()));
                }
                let is_list = matches!(event, Event::SequenceStart(..));
                map_start = (!is_list).then_some(span.start.index());
                open.push(if is_list { OpenYaml::List } else { OpenYaml::Map(None) });
            }
            (Event::SequenceEnd | Event::MappingEnd, _) => {
                open.pop();
                if just_opened.is_some() && parameter(&open).is_some() {
                    let problem = "is an empty map, which a ROS parameter cannot hold; \
                                   put it into a file of `blackboard_files`";
                    found.extend(
                        misread(&open, problem.into()).filter(|it| it.name.starts_with(BLACKBOARD_PREFIX)),
                    );
                    empty_maps.extend(just_opened);
                }
                if let Some(OpenYaml::Map(key)) = open.last_mut() {
                    *key = None;
                }
            }
            _ => {}
        }
    }
    let (mut filled, mut empty_maps) = (String::new(), empty_maps.into_iter().peekable());
    for (index, character) in text.chars().enumerate() {
        filled.push(character);
        if character == '{' && empty_maps.next_if(|start| *start <= index).is_some() {
            filled += &format!("{FILLER}: true");
        }
    }
    (filled, found)
}

/// Whether it has a leading zero, and another value in base 8 than in base 10.
fn is_octal(text: &str) -> bool {
    let digits = text.trim_start_matches(['-', '+']);
    digits.starts_with('0') && u64::from_str_radix(digits, 8).is_ok_and(|number| number > 7)
}

/// The section and the name of the parameter that the parser is in.
fn parameter(open: &[OpenYaml]) -> Option<(String, String)> {
    let keys = open.iter().map_while(|it| if let OpenYaml::Map(key) = it { key.as_deref() } else { None });
    let keys: Vec<_> = keys.collect();
    let at = keys.iter().position(|key| *key == "ros__parameters")?;
    Some((keys[..at].join("/"), keys[at + 1..].join(".")))
}

fn misread(open: &[OpenYaml], problem: String) -> Option<MisreadValue> {
    let (section, name) = parameter(open).filter(|(_, name)| is_own(name))?;
    Some(MisreadValue { section, name, problem })
}
