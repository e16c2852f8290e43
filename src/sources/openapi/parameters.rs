//! The parameters of an operation, from either version of OpenAPI.

use serde_json::Value;

use super::Broken;
use super::convert::Converter;
use super::document::At;
use super::listing::Located;
use super::plan::{Input, Place};
use super::types::Types;
use crate::sources::is_header_name;
use crate::sources::writing::{Style, Writing};
use crate::sys::text::prose::plain;
use crate::sys::text::show::excerpt;

/// The headers that no model may set. OpenAPI says so of the first three, and the rest decide where a request goes,
/// where it ends, or which method it has.
const OWN_HEADERS: [&str; 10] = [
    "accept",
    "authorization",
    "content-type",
    "connection",
    "content-length",
    "host",
    "transfer-encoding",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// One parameter as the document has it.
pub(super) struct Parameter<'a> {
    pub(super) name: String,
    /// The value of its `in`.
    pub(super) place: String,
    pub(super) at: At<'a>,
    /// The words beside a reference to it, which replace its own.
    words: Option<String>,
}

/// Lists the parameters of the path and of the operation. Of two with one name and place, the operation's is taken.
pub(super) fn all(Located { operation, path }: Located<'_>) -> Result<Vec<Parameter<'_>>, Broken> {
    let mut all = Vec::<Parameter<'_>>::new();
    for list in [path, operation].into_iter().filter_map(|holder| holder.get("parameters")) {
        if !list.written().starts_with('[') {
            return Err(list.broken("`parameters` is not a list"));
        }
        for written in list.items() {
            let at = written.resolved("this parameter")?;
            let place = at.text_of("in").ok_or_else(|| at.broken("this parameter has no `in`"))?;
            let name = at.text_of("name").ok_or_else(|| at.broken("this parameter has no `name`"))?;
            // A document that was exported from a form may have one for a row that was left blank.
            if name.is_empty() && place != "body" {
                if at.flag("required") == Some(true) {
                    return Err(at.broken("this parameter has no `name`"));
                }
                continue;
            }
            let is_same = |other: &&mut Parameter<'_>| {
                let has_name =
                    other.name == name || place == "header" && other.name.eq_ignore_ascii_case(&name);
                other.place == place && (has_name || place == "body")
            };
            match all.iter_mut().find(is_same) {
                Some(other) => *other = Parameter { name, place, at, words: written.text_of("description") },
                None => all.push(Parameter { name, place, at, words: written.text_of("description") }),
            }
        }
    }
    Ok(all)
}

impl Parameter<'_> {
    /// Returns what a call gives for it, unless it is a part of the body or is none of a model's business.
    pub(super) fn input(&self, types: &Types) -> Result<Option<Input>, Broken> {
        let place = match self.place.as_str() {
            "path" => Place::Path,
            "query" => Place::Query,
            "header" if OWN_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(&self.name)) => {
                return Ok(None);
            }
            "header" | "cookie" if !is_header_name(&self.name) => {
                return Err(self.at.broken(format!(
                    "`{}` cannot name a {}",
                    excerpt(&self.name),
                    self.place
                )));
            }
            "header" => Place::Header,
            "cookie" => Place::Cookie,
            "body" | "formData" => return Ok(None),
            other => return Err(self.at.broken(format!("a parameter cannot be in `{}`", excerpt(other)))),
        };
        let is_required = place == Place::Path || self.is_required();
        Ok(Some(Input::new(&self.name, place, self.schema(types)?, is_required, self.writing(place))))
    }

    pub(super) fn is_required(&self) -> bool {
        self.at.flag("required") == Some(true)
    }

    fn content(&self) -> Option<(&str, At<'_>)> {
        self.at.get("content")?.fields().next()
    }

    /// Returns its schema, with its description.
    pub(super) fn schema(&self, types: &Types) -> Result<Value, Broken> {
        // In version 2.0 the keywords stand in the parameter itself.
        let holder = self.content().map_or(self.at, |(_, content)| content);
        let schema = Converter::new(types, holder.get("schema").unwrap_or(holder)).inline()?;
        let lead = if self.at.flag("deprecated") == Some(true) { "Deprecated. " } else { "" };
        let words = self.words.clone().or_else(|| self.at.text_of("description"));
        let words =
            words.map(|words| plain(&words)).or_else(|| Some(schema["description"].as_str()?.to_owned()));
        let words = words.unwrap_or_default();
        let lead = if words.contains("eprecated") { "" } else { lead };
        Ok(described(schema, format!("{lead}{words}").trim_end()))
    }

    pub(super) fn writing(&self, place: Place) -> Writing {
        if let Some((media_type, _)) = self.content().filter(|(kind, _)| kind.contains("json")) {
            let media_type = media_type.split(';').next().map(|kind| kind.trim().to_ascii_lowercase());
            return Writing { media_type, ..Writing::default() };
        }
        let usual = if matches!(place, Place::Path | Place::Header) { Style::Simple } else { Style::Form };
        if !self.at.document.is_swagger {
            return styled(self.at, usual);
        }
        let format = self.at.text_of("collectionFormat");
        let style = match format.as_deref() {
            Some("ssv") => Style::SpaceDelimited,
            Some("tsv") => Style::TabDelimited,
            Some("pipes") => Style::PipeDelimited,
            _ => usual,
        };
        Writing {
            style: Some(style),
            explode: Some(format.as_deref() == Some("multi")),
            ..Writing::default()
        }
    }
}

/// Reads the `style` and the `explode` of a parameter, or of a field's encoding.
pub(super) fn styled(at: At<'_>, usual: Style) -> Writing {
    let style = at.get("style").and_then(|style| serde_json::from_str(style.written()).ok()).unwrap_or(usual);
    let explode = at.flag("explode").unwrap_or(style == Style::Form);
    Writing { style: Some(style), explode: Some(explode), ..Writing::default() }
}

/// Gives `schema` these `words` for its description, if there are any.
pub(super) fn described(schema: Value, words: &str) -> Value {
    let mut keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Bool(true) => Default::default(),
        never => return never,
    };
    if !words.is_empty() {
        keywords.shift_remove("description");
        keywords.shift_insert(
            usize::from(keywords.keys().next().is_some_and(|key| key == "type")),
            "description".into(),
            words.into(),
        );
    }
    keywords.into()
}
