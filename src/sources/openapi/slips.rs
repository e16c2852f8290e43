//! The slips of a handwritten operation that would otherwise have it send a wrong request.

use super::Broken;
use super::document::At;
use super::listing::{Located, Route};
use super::parameters::Parameter;
use crate::sys::text::show::excerpt;

/// The keys that say what a request has.
const KEYS: [&str; 2] = ["parameters", "requestBody"];

/// The most edits by which a key differs from one of those, if it was meant for it.
const MAX_EDITS: usize = 2;

pub(super) fn check(located: Located<'_>, route: &Route, parameters: &[Parameter<'_>]) -> Result<(), Broken> {
    for (key, at) in [located.path, located.operation].into_iter().flat_map(At::fields) {
        let is_slip_of = |meant: &&str| {
            let is_close = key.len().abs_diff(meant.len()) <= MAX_EDITS && key.get(..1) == meant.get(..1);
            is_close && key != *meant && strsim::osa_distance(key, meant) <= MAX_EDITS
        };
        if let Some(meant) = KEYS.into_iter().find(is_slip_of) {
            return Err(at.broken(format!("`{}` is no key of OpenAPI: write `{meant}`", excerpt(key))));
        }
    }
    let is_after_colon = |parameter: &&Parameter<'_>| {
        let mut segments = route.path.split('/');
        parameter.place == "path"
            && segments.any(|segment| segment.strip_prefix(':') == Some(&parameter.name))
    };
    parameters.iter().find(is_after_colon).map_or(Ok(()), |parameter| {
        let name = excerpt(&parameter.name);
        Err(parameter.at.broken(format!("the path has `:{name}`: write `{{{name}}}`")))
    })
}
