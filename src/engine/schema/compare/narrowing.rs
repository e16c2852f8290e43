//! One way in which a schema takes less than another, and the words for it.

use serde_json::Value;

use crate::engine::schema::walk::Location;
use crate::sys::text::show::excerpt;

#[derive(Debug, PartialEq)]
pub(crate) struct Narrowing {
    /// The parameter. Its pointer is right for a schema that has no reference or union on the way.
    pub(crate) place: Location,
    pub(crate) how: How,
}

#[derive(Debug, PartialEq)]
pub(crate) enum How {
    /// The keywords that differ cannot be compared.
    Unsure,
    /// The comparison ran out of steps or of depth.
    TooLarge,
    /// A value may fit two variants of a `oneOf`.
    Overlap,
    /// These values, in words, are refused.
    Refuses(String),
    Limit {
        keyword: String,
        looser: Option<Value>,
        tighter: Value,
    },
    Required,
    Removed,
    Closed,
}

const GAVE_UP: &str = "is too large to compare, so the comparison gave up, and its change may";

impl How {
    /// Words that follow the parameter's name, where the narrower schema is the new one.
    pub(crate) fn as_loss(&self) -> String {
        match self {
            Self::Unsure => {
                "has changed in a way that cannot be compared, and may refuse what it took".into()
            }
            Self::TooLarge => format!("{GAVE_UP} refuse what it took"),
            Self::Overlap => "has variants in a `oneOf` that may overlap, and so refuse what it took".into(),
            Self::Refuses(values) => format!("no longer takes {values}"),
            Self::Limit { keyword, looser, tighter } => limit_change(keyword, looser.as_ref(), Some(tighter)),
            Self::Required => "is now required".into(),
            Self::Removed => "has been removed".into(),
            Self::Closed => "no longer takes keys that it does not list".into(),
        }
    }

    /// Words that follow the parameter's name, where the narrower schema is the old one.
    pub(crate) fn as_gain(&self) -> String {
        match self {
            Self::Unsure => {
                "has changed in a way that cannot be compared, and may take what it refused".into()
            }
            Self::TooLarge => format!("{GAVE_UP} take what it refused"),
            Self::Overlap => {
                "had variants in a `oneOf` that may overlap, and so may take what it refused".into()
            }
            Self::Refuses(values) => format!("now also takes {values}"),
            Self::Limit { keyword, looser, tighter } => limit_change(keyword, Some(tighter), looser.as_ref()),
            Self::Required => "is no longer required".into(),
            Self::Removed => "is new".into(),
            Self::Closed => "now takes keys that it does not list".into(),
        }
    }
}

fn limit_change(keyword: &str, old: Option<&Value>, new: Option<&Value>) -> String {
    let shown = |limit: Option<&Value>| Some(format!("`{keyword}: {}`", excerpt(&limit?.to_string())));
    match (shown(old), shown(new)) {
        (Some(old), Some(new)) => format!("had {old}, and now has {new}"),
        (Some(old), None) => format!("no longer has {old}"),
        (None, new) => format!("now has {}", new.unwrap_or_default()),
    }
}
