//! A request's URL. A model's value stays inside the path segment or query value that it is put in.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::style::{self, Place};
use crate::sources::slot::Slot;
use crate::sources::template::{Filled, Part};
use crate::sys::ids::{IN_COMPONENT, percent_encoded};
use crate::{Error, Result};

pub(super) fn encode(text: &str) -> String {
    percent_encoded(text, IN_COMPONENT)
}

/// The URL that `parts`, once they are `filled`, stand for after `base`.
pub(super) fn build(base: String, parts: &[Part<Slot>], filled: &[Filled<'_>]) -> Result<Url> {
    let mut text = base;
    let mut places = Vec::new();
    for (index, part) in filled.iter().enumerate() {
        match part {
            Filled::Author(value) if matches!(parts.get(index), Some(Part::Variable { .. })) => {
                let value = variable(value, &text, index + 1 == filled.len());
                text.push_str(&value);
            }
            Filled::Author(authors) => text.push_str(authors),
            Filled::Model(slot, value) => {
                let mut written = match &slot.writing {
                    writing if style::applies(writing) => {
                        // A matrix has the name that the path knows the parameter by.
                        style::in_text(slot.sent_name(), value, writing, Place::Url)?
                    }
                    _ => encode(&part.text()),
                };
                if slot.writing.allow_slash {
                    written = written.replace("%2F", "/");
                }
                let segments = written.match_indices('/').map(|(at, _)| at + 1);
                places.extend([0].into_iter().chain(segments).map(|at| (text.len() + at, *slot)));
                text.push_str(&written);
            }
        }
    }
    let path_end = text.find(['?', '#']).unwrap_or(text.len());
    for &(place, slot) in places.iter().filter(|(place, _)| *place <= path_end) {
        let start = text[..place].rfind('/').map_or(0, |slash| slash + 1);
        let end = text[place..path_end].find('/').map_or(path_end, |slash| place + slash);
        check_segment(&text[start..end], slot)?;
    }

    // A variable can leave the host open where the template seemed to close it.
    let url = parse(&text)?;
    let Some(&(first, _)) = places.first() else { return Ok(url) };
    // Most texts start just as the parser writes them, up to the slash after the host, and need no second reading.
    let up_to_path = url.as_str().match_indices('/').nth(2).map(|(slash, _)| &url.as_str()[..=slash]);
    let is_closed = up_to_path.is_some_and(|start| text[..first].starts_with(start));
    if is_closed || url.origin() == parse(&text[..first])?.origin() {
        Ok(url)
    } else {
        Err(invalid("it has no host of its own"))
    }
}

/// A variable's value as it stands after `before`. In the query it is one value. Earlier it may be
/// any stretch of the address, but must not turn what follows it into a query or a fragment.
fn variable(value: &str, before: &str, is_last: bool) -> String {
    // A variable that was read from a file often ends with a newline.
    let value = value.trim_ascii();
    let is_in_path = before.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    if before.contains('?') {
        encode(value)
    } else if is_in_path && !is_last {
        value.replace('#', "%23").replace('?', "%3F")
    } else if is_in_path || !is_last {
        value.replace('#', "%23")
    } else {
        value.into()
    }
}

fn check_segment(segment: &str, slot: &Slot) -> Result<()> {
    // Some servers decode a path before they resolve it, and behind a proxy that happens twice.
    let once = percent_decode_str(segment).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    let problem = if segment.is_empty() && slot.writing.allow_slash {
        "cannot be empty, start or end with `/`, or hold `//`"
    } else if segment.is_empty() {
        "cannot be empty"
    } else if twice.split(['/', '\\', ';']).any(|step| matches!(step.trim(), "." | "..")) {
        "cannot be `.` or `..`, or have such a step in it"
    } else {
        return Ok(());
    };
    Err(Error::invalid_arguments(format!("`{}` is part of a URL's path, so it {problem}", slot.name)))
}

fn parse(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(invalid)?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err(invalid("it is not http or https")) }
}

fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::new(format!("the tool's `url` is not valid ({reason}): correct it, or the variables in it"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn url(before: &str, value: &str, after: &str) -> Result<Url> {
        let slot = Slot::unchecked("id");
        let value = Value::from(value);
        build(
            String::new(),
            &[],
            &[Filled::Author(before), Filled::Model(&slot, &value), Filled::Author(after)],
        )
    }

    #[test]
    fn a_value_that_would_leave_its_segment_is_refused() {
        for value in ["", ".", "..", "../admin", "a/../b", r"..\b", "%2e%2E", "..;x"] {
            assert!(url("https://a.example/t/", value, "/notes").is_err(), "{value}");
        }
        assert!(url("https://a.example/t/.", "", "").is_err());
        assert_eq!(url("https://a.example/t/", "a/b..c", "").unwrap().path(), "/t/a%2Fb..c");
        assert_eq!(url("https://a.example/?q=", "..", "").unwrap().query(), Some("q=.."));
    }

    #[test]
    fn a_variable_cannot_hand_the_host_to_a_value() {
        assert!(url("https:/", "b.example", "/").is_err());
        assert!(url("https:///", "b.example", "/").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_value_changes_the_host_the_path_around_it_or_the_query(
            value in r"(\.|\.\.|/|\\|%2e|%2F|%|\?|#|@|:|&|=|;| |\t|\n|a|é|\$\{A\}){0,6}",
        ) {
            if let Ok(url) = url("https://a.example/t/", &value, "/notes?k=v") {
                let segments: Vec<_> = url.path_segments().unwrap().collect();
                prop_assert_eq!((url.host_str(), url.query(), url.fragment()), (Some("a.example"), Some("k=v"), None));
                prop_assert_eq!((segments.len(), segments[0], segments[2]), (3, "t", "notes"));
                prop_assert_eq!(percent_decode_str(segments[1]).decode_utf8().unwrap(), &*value);
            }
            let url = url("https://a.example/?q=", &value, "&k=v").unwrap();
            let pairs: Vec<_> = url.query_pairs().into_owned().collect();
            prop_assert_eq!(pairs, [("q".into(), value), ("k".into(), "v".into())]);
        }
    }
}
