//! Keeps a path value from turning one operation into another.
//!
//! A server takes `/users/export` for the operation of that route, and not for `/users/{id}`. That other operation
//! may be left out, or asked about, so a call that would reach it is refused.

use serde_json::Value;

use super::document::{At, Document};
use super::listing::Route;
use super::plan::{Piece, Place, Plan, pieces};
use crate::sources::writing;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;
use crate::{Error, Result};

/// The routes that a server may prefer to one operation's own.
#[derive(Default)]
pub(super) struct Rivals {
    all: Vec<Rival>,
    /// Whether values that are one segment each can reach any of them.
    has_near_one: bool,
}

struct Rival {
    route: Route,
    /// Its segments, with `*` for each parameter.
    segments: Vec<String>,
}

impl Rivals {
    pub(super) fn of(document: &Document, own: &Route) -> Self {
        let Some((own_start, _)) = own.path.split_once('{') else { return Self::default() };
        let own_segments = segments(&own.path, |_| "*".to_owned());
        let starts_alike = |path: &&str| {
            let start = path.split('{').next().unwrap_or_default();
            start.bytes().zip(own_start.bytes()).all(|(one, other)| one.eq_ignore_ascii_case(&other))
        };
        let fixed_lengths =
            |all: &[String]| Vec::from_iter(all.iter().map(|segment| segment.replace('*', "").len()));
        let rival = |path: &str| {
            let segments = segments(path, |_| "*".to_owned());
            // Routers go from the left, and prefer fixed text to a parameter.
            let is_preferred = segments.len() > own_segments.len()
                || segments.len() == own_segments.len()
                    && fixed_lengths(&segments) > fixed_lengths(&own_segments);
            let route = is_preferred.then(|| Route { method: own.method, path: path.to_owned() })?;
            route.exists(document).then_some(Rival { route, segments })
        };
        // A route with a query or a fragment is told from others by more than its path.
        let paths = document.root().get("paths").into_iter().flat_map(At::fields).map(|(path, _)| path);
        let all: Vec<_> =
            paths.filter(starts_alike).filter(|path| !path.contains(['?', '#'])).filter_map(rival).collect();
        let may_meet =
            |(one, other): (&String, &String)| one == other || one.contains('*') || other.contains('*');
        let is_near = |rival: &Rival| {
            rival.segments.len() == own_segments.len()
                && rival.segments.iter().zip(&own_segments).all(may_meet)
        };
        Self { has_near_one: all.iter().any(is_near), all }
    }

    /// Refuses the call of `own` with these `arguments`, if its path is that of another operation.
    pub(super) fn check(&self, own: &Route, plan: &Plan, arguments: &Value) -> Result<()> {
        if self.all.is_empty() {
            return Ok(());
        }
        let value = |name: &str| {
            let input =
                plan.inputs.iter().find(|input| input.place == Place::Path && input.sent_as == name)?;
            let value = arguments.get(&input.name).or(input.default.as_ref())?;
            let sole = value.as_array().filter(|items| items.len() == 1).map_or(value, |items| &items[0]);
            Some(writing::text(sole))
        };
        // Most rivals can be reached only by a value that has a slash.
        let in_path = plan.inputs.iter().filter(|input| input.place == Place::Path);
        let is_one_segment = |text: String| !text.is_empty() && !text.contains('/');
        let keeps_length =
            in_path.map(|input| value(&input.sent_as)).all(|text| text.is_some_and(is_one_segment));
        if keeps_length && !self.has_near_one {
            return Ok(());
        }
        // Many servers decode `%2F` before they route, so a slash counts both as text and as a divider.
        let whole = segments(&own.path, |name| value(name).unwrap_or_default().replace('/', "%2F"));
        let divided = segments(&own.path, |name| value(name).unwrap_or_default());
        let is_reached = |rival: &&Rival| {
            [&whole, &divided].iter().any(|actual| {
                rival.segments.len() == actual.len()
                    && rival
                        .segments
                        .iter()
                        .zip(*actual)
                        .rev()
                        .all(|(pattern, segment)| matches(pattern, segment))
            })
        };
        self.all.iter().find(is_reached).map_or(Ok(()), |rival| {
            Err(Error::invalid_arguments(format!(
                "the path would be that of another operation, `{}`: use that one's tool, if it is offered",
                excerpt(&rival.route.to_string())
            )))
        })
    }
}

/// Returns all that a server knows `route` by, unless a query or a fragment says that there is more.
pub(super) fn shape(route: &Route) -> Option<(&'static str, Vec<String>)> {
    (!route.path.contains(['?', '#'])).then(|| (route.method, segments(&route.path, |_| "*".to_owned())))
}

/// Splits `path`, up to any query, with `fill` in the place of each parameter. Many routers pay no heed to letter case.
fn segments(path: &str, fill: impl Fn(&str) -> String) -> Vec<String> {
    let written = |piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Parameter(name, _) => fill(name),
    };
    let path = path.split('?').next().unwrap_or_default();
    let filled: String = pieces(path).into_iter().flatten().map(written).collect();
    filled.to_lowercase().trim_end_matches('/').split('/').map(str::to_owned).collect()
}
