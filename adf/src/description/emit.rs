//! Writes YAML the way a person would: one line for whatever fits on one.
//!
//! serde_yaml has only the block style, which takes a line for every operation of every unit.

use itertools::Itertools;
use serde::Serialize;
use serde_yaml::{Mapping, Value};

const LINE: usize = 100;

/// Lists that have a meaning when they are empty; elsewhere empty is the default.
const MEANINGFUL_WHEN_EMPTY: [&str; 5] = ["guards", "ops", "ports", "holds", "memories"];
/// Sections whose entries are named by the user.
const SECTIONS: [&str; 7] = ["buses", "registers", "immediates", "units", "sockets", "memories", "holds"];

pub(crate) fn write_yaml(value: &impl Serialize) -> String {
    let Ok(Value::Mapping(document)) = serde_yaml::to_value(value).map(|value| tidy(value, "")) else {
        unreachable!("descriptions are structs of plain data")
    };
    let mut text = String::new();
    block(&document, 0, &mut text);
    text
}

/// Drops absent values, and the brackets around a lone latency, range or result.
fn tidy(value: Value, key: &str) -> Value {
    match value {
        Value::Sequence(mut items) if items.len() == 1 && ["latency", "out"].contains(&key) => items.remove(0),
        Value::Sequence(items) => items.into_iter().map(|item| tidy(item, "")).collect(),
        Value::Mapping(entries) => {
            let named = SECTIONS.contains(&key);
            let entry = |(name, value): (Value, Value)| {
                let field = name.as_str().filter(|_| !named).unwrap_or_default();
                let value = tidy(value, field);
                let is_empty =
                    value.as_sequence().is_some_and(Vec::is_empty) || value.as_mapping().is_some_and(Mapping::is_empty);
                let needless = is_empty && !named && !MEANINGFUL_WHEN_EMPTY.contains(&field);
                (!value.is_null() && !needless).then_some((name, value))
            };
            Value::Mapping(entries.into_iter().filter_map(entry).collect())
        }
        scalar => scalar,
    }
}

fn block(entries: &Mapping, depth: usize, text: &mut String) {
    let indent = "  ".repeat(depth);
    for (key, value) in entries {
        let head = format!("{indent}{}:", flow(key));
        let line = format!("{head} {}\n", flow(value));
        let fits = line.len() <= LINE && !line.contains("\\n");
        match value {
            Value::Mapping(inner) if !inner.is_empty() && (!fits || depth == 0 && key != "control") => {
                *text += &format!("{head}\n");
                block(inner, depth + 1, text);
            }
            Value::Sequence(items) if !fits => {
                *text += &format!("{head} [\n");
                let lines = items.iter().map(|item| format!("{},", flow(item))).coalesce(|line, item| {
                    let has_room = indent.len() + line.len() + item.len() + 3 <= LINE;
                    if has_room { Ok(format!("{line} {item}")) } else { Err((line, item)) }
                });
                lines.for_each(|line| *text += &format!("{indent}  {line}\n"));
                *text += &format!("{indent}  ]\n");
            }
            Value::String(code) if code.trim_end().contains('\n') => {
                let scalar = serde_yaml::to_string(code).expect("a string can be written");
                *text += &format!("{head} {}\n", scalar.lines().join(&format!("\n{indent}")));
            }
            _ => *text += &line,
        }
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Sequence(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Mapping(entries) if entries.is_empty() => "{}".to_owned(),
        Value::Mapping(entries) => {
            let entry = |(key, value)| format!("{}: {}", flow(key), flow(value));
            format!("{{ {} }}", entries.iter().map(entry).join(", "))
        }
        Value::String(text) if !text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) => {
            // Rust's escapes are YAML's, but for the braces in `\u{…}`.
            let escape = |c: char| match c {
                '"' | '\\' | '\n' => c.escape_default().to_string(),
                ' '..='~' => c.to_string(),
                _ => format!("\\U{:08x}", u32::from(c)),
            };
            format!("\"{}\"", text.chars().map(escape).join(""))
        }
        scalar => serde_yaml::to_string(scalar).expect("a scalar can be written").trim_end().to_owned(),
    }
}
