//! The JSON Schemas of a recording's two channels.
//!
//! Foxglove needs `properties` on each object, `items` on each array, and one type for each field. So the fields that
//! may be null, that have any type, or that are lists of lists are left out. It reads an `integer` as 32 bits.

use serde_json::{Value as Json, json};

fn object(properties: Json) -> Json {
    json!({"type": "object", "properties": properties})
}

fn array(items: &Json) -> Json {
    json!({"type": "array", "items": items})
}

fn scalars() -> [Json; 3] {
    ["string", "integer", "number"].map(|name| json!({"type": name}))
}

pub(super) fn snapshot() -> Json {
    let [string, integer, number] = scalars();
    let node = object(json!({
        "type": string, "name": string, "kind": string, "tree": string,
        "scope": integer, "file": integer, "line": integer, "source": string,
    }));
    let run = object(json!({
        "id": string, "tree": string, "started_ns": number, "files": array(&string), "nodes": array(&node),
    }));
    let state = object(json!({
        "seq": number, "time_ns": number, "phase": string, "lost": number, "marks": array(&string),
        "reasons": object(json!({})), "entries": object(json!({})),
    }));
    object(json!({"version": integer, "run": run, "state": state}))
}

pub(super) fn step() -> Json {
    let [string, integer, number] = scalars();
    let change = object(json!({
        "idle": integer, "running": integer, "success": integer,
        "failure": object(json!({"node": integer, "cause": integer})),
        "reason": object(json!({"node": integer, "text": string})),
        "write": object(json!({"scope": integer, "key": string})),
        "phase": string,
        "end": object(json!({"result": string, "reason": string})),
    }));
    object(json!({"seq": number, "time_ns": number, "changes": array(&change)}))
}
