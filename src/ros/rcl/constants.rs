//! The constants of a message, which only its installed IDL file records.

use crate::model::value::Value;

/// The constants of the structure `name` in the text of an IDL file.
pub(super) fn parse(idl: &str, name: &str) -> Vec<(String, Value)> {
    let module = format!("module {name}_Constants");
    let lines = idl.lines().map(str::trim).skip_while(|line| !line.starts_with(&module));
    lines.take_while(|line| !line.starts_with('}')).filter_map(constant).collect()
}

fn constant(line: &str) -> Option<(String, Value)> {
    let (declaration, literal) = line.strip_prefix("const ")?.split_once('=')?;
    let (ty, name) = declaration.trim().rsplit_once(' ')?;
    let literal = literal.rsplit_once(';')?.0.trim();
    let value = match ty {
        // Rounded as a field of that type is, so that the two compare equal.
        "float" => literal.parse::<f32>().ok()?.into(),
        _ => Value::parse_scalar(literal)
            .or_else(|| serde_json::from_str::<String>(literal).ok().map(Value::from))?,
    };
    Some((name.into(), value))
}
