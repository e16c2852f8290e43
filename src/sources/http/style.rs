//! Writes arrays and objects in OpenAPI's styles, so that a model's text cannot become a part of the syntax.

use serde_json::Value;

use super::url::encode;
use crate::sources::writing::{Style, Writing, text};
use crate::sys::json::verbatim;
use crate::sys::text::show::excerpt;
use crate::{Error, Result};

/// One `name=value` of a query, a form or a cookie.
pub(super) struct Pair {
    pub(super) name: String,
    /// The pieces of the value, which are encoded apart.
    items: Vec<String>,
    /// There is none if the value is not a list.
    delimiter: Option<char>,
}

impl Pair {
    pub(super) fn new(name: &str, value: String) -> Self {
        Self { name: name.to_owned(), items: vec![value], delimiter: None }
    }

    /// Returns the value for a place that encodes nothing, where a comma in an item would split it.
    pub(super) fn unencoded(&self) -> Result<String> {
        refuse_delimiter(&self.name, &self.items, self.delimiter)?;
        Ok(self.items.join(&self.delimiter.map(String::from).unwrap_or_default()))
    }

    pub(super) fn encoded(&self, encode: fn(&str) -> String) -> String {
        format!("{}={}", encode(&self.name), joined(&self.items, self.delimiter.unwrap_or(','), encode))
    }
}

/// A value, as far as a style goes into it. A null inside it counts as left out.
enum Shape<'a> {
    Scalar,
    Items(Vec<&'a Value>),
    Fields(Vec<(&'a String, &'a Value)>),
}

impl<'a> Shape<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Array(items) => Self::Items(items.iter().filter(|item| !item.is_null()).collect()),
            Value::Object(fields) if !verbatim::is_stand_in(value) => {
                Self::Fields(fields.iter().filter(|(_, field)| !field.is_null()).collect())
            }
            _ => Self::Scalar,
        }
    }

    /// Lists the items, or each key and then its value.
    fn flat(&self, value: &Value) -> Vec<String> {
        match self {
            Self::Scalar => vec![text(value)],
            Self::Items(items) => items.iter().map(|item| text(item)).collect(),
            Self::Fields(fields) => {
                fields.iter().flat_map(|(key, field)| [(*key).clone(), text(field)]).collect()
            }
        }
    }
}

/// Whether a value is written as JSON whatever its type.
pub(super) fn is_json(writing: &Writing) -> bool {
    writing.media_type.as_ref().is_some_and(|kind| kind.ends_with("json"))
}

/// Whether a parameter says how it is written, and so is not written as a template's text.
pub(super) fn applies(writing: &Writing) -> bool {
    writing.is_styled() || is_json(writing)
}

/// Writes the parameter `name` for a query, a form or a cookie. With no style, an array repeats its pair and an
/// object is JSON.
pub(super) fn pairs(name: &str, value: &Value, writing: &Writing) -> Result<Vec<Pair>> {
    let style = writing.style.unwrap_or(Style::Form);
    let is_exploded = writing.explode.unwrap_or(style == Style::Form);
    let repeated = |name: &str, value: &Value| match Shape::of(value) {
        Shape::Items(items) => items.into_iter().map(|item| Pair::new(name, text(item))).collect(),
        _ => vec![Pair::new(name, text(value))],
    };
    Ok(match Shape::of(value) {
        _ if value.is_null() => Vec::new(),
        _ if is_json(writing) && !writing.is_styled() => vec![Pair::new(name, verbatim::to_string(value))],
        _ if style == Style::DeepObject => {
            let mut pairs = Vec::new();
            add_deep(name, value, &mut pairs)?;
            pairs
        }
        Shape::Fields(fields) if is_exploded && writing.is_styled() => {
            fields.into_iter().flat_map(|(key, field)| repeated(key, field)).collect()
        }
        Shape::Scalar => repeated(name, value),
        _ if is_exploded => repeated(name, value),
        shape => {
            let delimiter = delimiter(style);
            let items = shape.flat(value);
            // A comma is told from an encoded one, while the others are encoded themselves.
            refuse_delimiter(name, &items, Some(delimiter).filter(|delimiter| *delimiter != ','))?;
            vec![Pair { name: name.to_owned(), items, delimiter: Some(delimiter) }]
        }
    })
}

/// An empty array or object is an empty value, which is how such servers are told to clear one.
fn add_deep(name: &str, value: &Value, pairs: &mut Vec<Pair>) -> Result<()> {
    let inner: Vec<_> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::Object(fields) if !verbatim::is_stand_in(value) => {
            fields.iter().map(|(key, field)| (key.clone(), field)).collect()
        }
        Value::Null => Vec::new(),
        _ => {
            pairs.push(Pair::new(name, text(value)));
            return Ok(());
        }
    };
    pairs.extend(inner.is_empty().then(|| Pair::new(name, String::new())));
    for (key, value) in inner {
        if key.is_empty() || key.contains(['[', ']']) {
            let (key, name) = (excerpt(&key), excerpt(name));
            return Err(Error::invalid_arguments(format!(
                "the key `{key}` of `{name}` is sent in brackets, so it cannot hold one or be empty"
            )));
        }
        add_deep(&format!("{name}[{key}]"), value, pairs)?;
    }
    Ok(())
}

/// Where a value stands inside other text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Url,
    Header,
}

/// Writes the parameter `name` for a path or a header.
pub(super) fn in_text(name: &str, value: &Value, writing: &Writing, place: Place) -> Result<String> {
    let encode: fn(&str) -> String = if place == Place::Url { encode } else { str::to_owned };
    if is_json(writing) {
        return Ok(encode(&verbatim::to_string(value)));
    }
    let style = writing.style.unwrap_or(Style::Simple);
    let is_exploded = writing.explode == Some(true);
    let shape = Shape::of(value);
    let items = shape.flat(value);
    let between = if style == Style::Label && is_exploded { '.' } else { delimiter(style) };
    if !matches!(shape, Shape::Scalar) {
        refuse_delimiter(
            name,
            &items,
            Some(between).filter(|between| place == Place::Header || *between != ','),
        )?;
    }
    let lead = match style {
        Style::Label => ".".to_owned(),
        Style::Matrix => format!(";{}=", encode(name)),
        _ => String::new(),
    };
    Ok(match shape {
        Shape::Fields(_) if is_exploded => {
            let fields = items
                .chunks(2)
                .map(|field| field.iter().map(|text| encode(text)).collect::<Vec<_>>().join("="));
            let fields: Vec<_> = fields.collect();
            match style {
                Style::Matrix => format!(";{}", fields.join(";")),
                _ => lead + &fields.join(&between.to_string()),
            }
        }
        _ if is_exploded && style == Style::Matrix => {
            items.iter().flat_map(|item| [lead.clone(), encode(item)]).collect()
        }
        _ => lead + &joined(&items, between, encode),
    })
}

fn delimiter(style: Style) -> char {
    match style {
        Style::SpaceDelimited => ' ',
        Style::PipeDelimited => '|',
        Style::TabDelimited => '\t',
        _ => ',',
    }
}

fn joined(items: &[String], delimiter: char, encode: fn(&str) -> String) -> String {
    let between = if delimiter == ',' { ",".to_owned() } else { encode(&delimiter.to_string()) };
    items.iter().map(|item| encode(item)).collect::<Vec<_>>().join(&between)
}

fn refuse_delimiter(name: &str, items: &[String], delimiter: Option<char>) -> Result<()> {
    let Some(delimiter) = delimiter.filter(|delimiter| items.iter().any(|item| item.contains(*delimiter)))
    else {
        return Ok(());
    };
    Err(Error::invalid_arguments(format!(
        "the items of `{}` are sent with {delimiter:?} between them, so none can hold that",
        excerpt(name)
    )))
}

/// Refuses the keys of the object `own` that a server would take for one of the `others` beside it.
pub(super) fn keep_apart<'a>(
    own: &str,
    pairs: &[Pair],
    others: impl Iterator<Item = &'a str> + Clone,
) -> Result<()> {
    // Many servers read `id[]` and `ID` as `id`.
    let stem = |name: &str| name.split('[').next().unwrap_or_default().to_lowercase();
    let keys = pairs.iter().filter(|pair| pair.name != own && stem(&pair.name) != stem(own));
    for Pair { name, .. } in keys {
        if others.clone().any(|other| stem(other) == stem(name)) {
            let (own, name) = (excerpt(own), excerpt(name));
            return Err(Error::invalid_arguments(format!(
                "`{own}` cannot have the key `{name}`, which the request sends apart from it"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn writing(style: Style, explode: bool) -> Writing {
        Writing { style: Some(style), explode: Some(explode), ..Writing::default() }
    }

    fn query(value: &Value, writing: &Writing) -> Result<String> {
        Ok(pairs("c", value, writing)?.iter().map(|pair| pair.encoded(encode)).collect::<Vec<_>>().join("&"))
    }

    #[test]
    fn each_style_writes_a_string_an_array_and_an_object_as_openapi_says() {
        let values = [json!("blue"), json!(["blue", "black"]), json!({ "R": 100, "G": 200.0 })];
        for (style, explode, expected) in [
            (Style::Simple, false, ["blue", "blue,black", "R,100,G,200"]),
            (Style::Simple, true, ["blue", "blue,black", "R=100,G=200"]),
            (Style::Label, false, [".blue", ".blue,black", ".R,100,G,200"]),
            (Style::Label, true, [".blue", ".blue.black", ".R=100.G=200"]),
            (Style::Matrix, false, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]),
            (Style::Matrix, true, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]),
        ] {
            let written = values
                .each_ref()
                .map(|value| in_text("c", value, &writing(style, explode), Place::Url).unwrap());
            assert_eq!(written, expected);
        }
        for (style, explode, expected) in [
            (Style::Form, false, ["c=blue", "c=blue,black", "c=R,100,G,200"]),
            (Style::Form, true, ["c=blue", "c=blue&c=black", "R=100&G=200"]),
            (Style::SpaceDelimited, false, ["c=blue", "c=blue%20black", "c=R%20100%20G%20200"]),
            (Style::PipeDelimited, false, ["c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200"]),
            (
                Style::DeepObject,
                true,
                ["c=blue", "c%5B0%5D=blue&c%5B1%5D=black", "c%5BR%5D=100&c%5BG%5D=200"],
            ),
        ] {
            assert_eq!(
                values.each_ref().map(|value| query(value, &writing(style, explode)).unwrap()),
                expected
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_is_refused_or_reads_back_as_its_items(items in prop::collection::vec("[a,| &=%;.é]{0,4}", 1..4)) {
            for (style, between) in [(Style::Form, ","), (Style::SpaceDelimited, "%20"), (Style::PipeDelimited, "%7C")] {
                let Ok(written) = query(&json!(items), &writing(style, false)) else {
                    prop_assert!(style != Style::Form && items.concat().contains(delimiter(style)));
                    continue;
                };
                prop_assert!(!written.contains('&'));
                let decode = |item| percent_encoding::percent_decode_str(item).decode_utf8_lossy().into_owned();
                prop_assert_eq!(&written["c=".len()..].split(between).map(decode).collect::<Vec<_>>(), &items);
            }
        }
    }
}
