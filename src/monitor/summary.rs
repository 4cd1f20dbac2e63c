//! How large a value is, and a short form of it.

use serde_json::{Value as Json, json};

use crate::model::value::{Number, SHOWN_ITEMS, SHOWN_PARTS, Value, more_items, shown_items};

/// How much is kept: characters of a string, and levels of a value.
const CHARS: usize = 256;
const LEVELS: usize = 10;

/// `text`, cut to `max_chars` characters and an ellipsis.
pub fn clip(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// `value` as JSON of a bounded size, in a bounded time. An ellipsis stands for what is left out.
pub(super) fn summarise(value: &Value) -> Json {
    shorten(value, LEVELS, &mut { SHOWN_PARTS })
}

fn shorten(value: &Value, levels: usize, parts: &mut usize) -> Json {
    *parts = parts.saturating_sub(1);
    let has_room = |parts: usize| parts > 0 && levels > 0;
    match (value, value.list_len()) {
        (Value::Text(text), _) => clip(text, CHARS).into(),
        (Value::Record(record), _) => {
            let mut kept = serde_json::Map::new();
            for (name, field) in record.fields() {
                if !has_room(*parts) {
                    kept.insert("…".into(), format!("{} fields in all", record.values().len()).into());
                    break;
                }
                kept.insert(clip(name, CHARS), shorten(field, levels - 1, parts));
            }
            kept.into()
        }
        (_, Some(length)) => {
            let items = value.items().into_iter().flatten().take(shown_items(length));
            let mut kept: Vec<_> =
                items.map_while(|item| has_room(*parts).then(|| shorten(&item, levels - 1, parts))).collect();
            if kept.len() < length {
                kept.push(more_items(length).into());
            }
            kept.into()
        }
        (scalar, None) => json!(scalar),
    }
}

/// Roughly how many bytes `value` keeps alive, in a bounded time: the items of a long list are assumed
/// to have the size of the first.
pub(super) fn estimate_bytes(value: &Value) -> usize {
    estimate_parts(value, &mut { SHOWN_PARTS })
}

fn estimate_parts(value: &Value, parts: &mut usize) -> usize {
    let inner = match value {
        Value::Text(text) => return text.len(),
        Value::Array(items) if matches!(items.number(), Number::U8 | Number::I8) => return items.len(),
        Value::Array(items) => return items.len() * size_of::<f64>(),
        Value::List(items) => items.as_slice(),
        Value::Record(record) => record.values(),
        _ => return 0,
    };
    let is_long = matches!(value, Value::List(_)) && inner.len() > SHOWN_ITEMS;
    let sample = &inner[..inner.len().min(*parts).min(if is_long { 1 } else { usize::MAX })];
    *parts -= sample.len();
    let sum = sample.iter().map(|part| estimate_parts(part, parts)).fold(0, usize::saturating_add);
    (sum / sample.len().max(1)).saturating_add(size_of::<Value>()).saturating_mul(inner.len())
}

#[cfg(test)]
#[test]
fn an_abridged_value_has_the_same_summary() {
    let list = |length: usize| Value::from((0..length).map(Value::from).collect::<Vec<_>>());
    let fields = [("short", list(16)), ("long", list(17)), ("nested", vec![list(1000); 20].into())];
    let value = Value::from(crate::model::value::Record::map(fields));
    assert_ne!(value.abridged(), value);
    assert_eq!(summarise(&value.abridged()), summarise(&value));
}
