//! The keys `operations` and `exclude`, which choose operations by id, by tag or by route.

use std::collections::BTreeSet;

use super::listing::Listed;
use super::tree::METHODS;
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::sys::text::name::{matches, nearest};
use crate::sys::text::show::{excerpt, list};

enum Pattern<'a> {
    Id(&'a str),
    Tag(&'a str),
    Route { method: String, path: &'a str },
}

impl<'a> Pattern<'a> {
    fn of(written: &'a str) -> Self {
        let is_method =
            |word: &str| word == "*" || METHODS.iter().any(|method| method.eq_ignore_ascii_case(word));
        match (written.strip_prefix("tag:"), written.split_once(' ')) {
            (Some(tag), _) => Self::Tag(tag.trim()),
            (_, Some((method, path))) if is_method(method) && path.trim().starts_with(['/', '*']) => {
                Self::Route { method: method.to_ascii_lowercase(), path: path.trim() }
            }
            _ if written.starts_with('/') => Self::Route { method: "*".into(), path: written },
            _ => Self::Id(written),
        }
    }

    fn fits(&self, listed: &Listed<'_>) -> bool {
        match self {
            Self::Id(id) => matches(id, &listed.id),
            Self::Tag(tag) => listed.tags().any(|own| matches(tag, &own)),
            Self::Route { method, path } => {
                matches(method, listed.route.method) && matches(path, &listed.route.path)
            }
        }
    }

    /// Says how to mend a pattern that fits none of `all`.
    fn help(&self, written: &str, all: &[Listed<'_>]) -> String {
        let tags: BTreeSet<_> = all.iter().flat_map(Listed::tags).map(|tag| format!("tag:{tag}")).collect();
        let known: Vec<_> = match self {
            Self::Id(_) => all.iter().map(|listed| listed.id.clone()).chain(tags.iter().cloned()).collect(),
            Self::Tag(_) => tags.iter().cloned().collect(),
            Self::Route { .. } => all.iter().map(|listed| listed.route.to_string()).collect(),
        };
        match (nearest(written, known.iter().map(String::as_str)), self) {
            (Some(near), _) => format!("did you mean `{}`?", excerpt(near)),
            (None, Self::Tag(_)) if !tags.is_empty() => format!("the document has {}", list(&tags)),
            _ => "write an `operationId`, `tag:NAME`, or a route such as `GET /pets/*`; `*` stands for any text".into(),
        }
    }
}

/// Tells for each of `all` whether one of the `patterns` under `key` fits it. A pattern that fits none is a mistake,
/// since it would offer or keep back nothing.
pub(super) fn fitting(
    key: &str,
    patterns: &[String],
    all: &[Listed<'_>],
    flaws: &mut Vec<Flaw>,
) -> Vec<bool> {
    let mut are_fitted = vec![false; all.len()];
    for (index, written) in patterns.iter().enumerate() {
        let pattern = Pattern::of(written);
        let mut fits_any = false;
        for (is_fitted, _) in are_fitted.iter_mut().zip(all).filter(|(_, listed)| pattern.fits(listed)) {
            (*is_fitted, fits_any) = (true, true);
        }
        if !fits_any {
            let message = format!("no operation matches `{}`", excerpt(written));
            flaws.push(Flaw::error(
                Code::UnknownTool,
                format!("/{key}/{index}"),
                message,
                pattern.help(written, all),
            ));
        }
    }
    are_fitted
}
