//! Reads JSON with comments and trailing commas, as editors let people write it.

use std::collections::HashSet;

use serde_json::Number;

use crate::sys::json::scan;

/// `text` with blanks in place of its comments and trailing commas, so that an error's line is true. A number
/// that parsing would spell differently, such as the version `3.10`, is put in quotes.
pub(super) fn to_json(text: &str) -> String {
    let mut json = String::with_capacity(text.len());
    let mut last_comma = None;
    for piece in scan::pieces(text) {
        if piece.starts_with("//") || piece.starts_with("/*") {
            json.extend(piece.chars().map(|c| if c == '\n' { c } else { ' ' }));
            continue;
        }
        if let (Some(at), "}" | "]") = (last_comma, piece) {
            json.replace_range(at..=at, " ");
        }
        if !piece.trim_start().is_empty() {
            last_comma = (piece == ",").then_some(json.len());
        }
        let is_respelt = piece.parse::<Number>().is_ok_and(|number| number.to_string() != piece);
        let quote = if is_respelt { "\"" } else { "" };
        json.extend([quote, piece, quote]);
    }
    json
}

/// The keys that valid `json` has twice in one object. A parser keeps only the last value of each.
pub(super) fn repeated_keys(json: &str) -> Vec<String> {
    let mut objects = Vec::<HashSet<String>>::new();
    let mut repeated = Vec::new();
    let mut previous = "";
    for token in scan::pieces(json).filter(|piece| !piece.trim_start().is_empty()) {
        match (token, objects.last_mut()) {
            ("{", _) => objects.push(HashSet::new()),
            ("}", _) => drop(objects.pop()),
            (":", Some(keys)) => {
                repeated.extend(serde_json::from_str(previous).ok().and_then(|key| keys.replace(key)));
            }
            _ => {}
        }
        previous = token;
    }
    repeated
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn comments_and_trailing_commas_go_and_no_string_changes(text in r#"(//|/\*|\*/|,\]|,|"|\\|é| |\n){0,8}"#) {
            let quoted = json!(text);
            let written = format!("// a \"\n{{ {quoted}: [{quoted}, /* , */ 1, // ]\n ], }}");
            prop_assert_eq!(serde_json::from_str::<Value>(&to_json(&written)).unwrap(), json!({ &text: [text, 1] }));
        }
    }
}
