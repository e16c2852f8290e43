//! Why a skills tool did nothing. Names and paths in here are already quoted for display.

use std::io;
use std::path::Path;

use crate::tools::file::{quote, reason};

/// What is wrong with a skill or a folder of skills, and how to put it right.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{what}; {fix}")]
pub(super) struct Problem {
    pub(super) what: String,
    pub(super) fix: String,
}

impl Problem {
    pub(super) fn new(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { what: what.into(), fix: fix.into() }
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SkillError {
    #[error("there is no skill `{name}`{advice}")]
    Unknown { name: String, advice: String },
    #[error("`{name}` stands for several skills; give one of these as the name: {paths}")]
    Ambiguous { name: String, paths: String },
    #[error("no skill is in the category `{name}`; {advice}")]
    UnknownCategory { name: String, advice: String },
    #[error("offset {offset} is past the end; use one from 0 to {last}")]
    PastEnd { offset: usize, last: usize },
    #[error(
        "`{0}` is not a path inside the skill; give one from the skill's folder, such as references/api.md"
    )]
    BadPath(String),
    #[error("{0} leads out of the skill through a link, which is not followed; put the file in the skill")]
    Leaves(String),
    #[error("the skill has no file {path}; it has {files}")]
    NoFile { path: String, files: String },
    #[error("{0} is not a regular file; give the path of one")]
    NotAFile(String),
    #[error("{path} has {bytes} bytes, which is more than a skill's file may have here; use read_file on it")]
    TooLargeToShow { path: String, bytes: u64 },
    #[error("nothing was changed: SKILL.md would not be valid, since {0}")]
    Invalid(Problem),
    #[error(
        "the skill `{name}` already exists, in {path}; change it with patch or edit, or use another name"
    )]
    Exists { name: String, path: String },
    #[error("{0} is in the way, and nothing is overwritten; remove it first, or use another name")]
    Occupied(String),
    #[error("{0} is a skill, so no other can be inside it; use another category, or delete it first")]
    InsideSkill(String),
    #[error("the skill is not in the category `{0}`, and is never moved; leave `category` out")]
    OtherCategory(String),
    #[error("a skill cannot do without its SKILL.md; use the action delete for the whole skill")]
    MainFileRequired,
    #[error("a skill cannot be absorbed into itself; name another in `absorbed_into`, or leave that out")]
    AbsorbedIntoItself,
    #[error("`{name}` is not among what was deleted; {advice}")]
    NotDeleted { name: String, advice: String },
    #[error(
        "nothing was removed, since the bin {path} holds {taken} MiB, and the limit is {most} MiB; the user can \
         empty that folder, or raise `max_bin_mib` in the `settings:` of `skills_list`"
    )]
    BinFull { path: String, taken: u64, most: u64 },
    #[error("there is no data folder to keep a new skill in; the host has to give the rack one")]
    NoDataFolder,
    #[error("cannot {verb} {path}: {}", reason(cause))]
    // This is not a `source`, which the model would be shown a second time.
    Io { verb: &'static str, path: String, cause: io::Error },
    #[error("cancelled before the end")]
    Cancelled,
}

/// Returns a function for `map_err` that says what could not be done to `path`.
pub(super) fn failed(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SkillError {
    move |cause| SkillError::Io { verb, path: quote(path), cause }
}
