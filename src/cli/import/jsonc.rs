//! JSON as editors let people write it.

use crate::sys::json::scan::string_length;

/// `text` with blanks in place of its comments and trailing commas, so that an error's line is true.
pub(super) fn to_json(text: &str) -> String {
    let (mut json, mut rest, mut comma) = (String::with_capacity(text.len()), text, None);
    while let Some(first) = rest.chars().next() {
        let comment = match rest.get(..2) {
            Some("//") => Some(rest.find('\n').unwrap_or(rest.len())),
            Some("/*") => Some(rest[2..].find("*/").map_or(rest.len(), |end| end + 4)),
            _ => None,
        };
        let (token, after) = rest.split_at(
            comment.unwrap_or_else(|| if first == '"' { string_length(rest) } else { first.len_utf8() }),
        );
        rest = after;
        if comment.is_some() {
            json.extend(token.chars().map(|c| if c == '\n' { c } else { ' ' }));
            continue;
        }
        if let Some(at) = comma.take_if(|_| !first.is_whitespace()).filter(|_| matches!(first, '}' | ']')) {
            json.replace_range(at..=at, " ");
        }
        comma = comma.or((first == ',').then_some(json.len()));
        json.push_str(token);
    }
    json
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
