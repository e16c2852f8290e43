//! Reads `tools.accepted`: the changes that a reviewer has let through, each with its reason.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::change::{Change, ID_DIGITS};
use crate::engine::ext::inspect::Origin;
use crate::engine::ext::text_file;
use crate::sys::text::show::excerpt;
use crate::{Code, Diagnostic};

pub(super) const ACCEPTED_FILE: &str = "tools.accepted";

/// How many mistakes of one file are reported. A file with more is no list of changes at all.
const MAX_MISTAKES: usize = 100;

#[derive(Default)]
pub(in crate::check) struct Accepted {
    /// Each reason, by its change's id.
    reasons: HashMap<String, String>,
    /// How messages name the file.
    pub(in crate::check) name: Arc<str>,
    pub(in crate::check) text: Option<String>,
}

impl Accepted {
    /// Reads the file beside the lock at `lock_path`. A line with a mistake accepts nothing, and is reported.
    pub(in crate::check) fn read(lock_path: Option<&Path>, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let Some(path) = lock_path.map(|lock| lock.with_file_name(ACCEPTED_FILE)) else {
            return Self::default();
        };
        let file: Arc<str> = path.to_string_lossy().into();
        let at = |line| Origin { file: Arc::clone(&file), line, column: 1 };
        let text = text_file::read(&path).unwrap_or_else(|(code, message, help)| {
            diagnostics.push(Diagnostic::error(code, at(1), message, help));
            None
        });
        let mut reasons = HashMap::new();
        let mut mistakes = Vec::new();
        for (line, number) in text.iter().flat_map(|text| text.lines()).zip(1..) {
            match entry(line) {
                Ok(entry) => reasons.extend(entry),
                Err(_) if mistakes.len() == MAX_MISTAKES => break,
                Err((message, help)) => {
                    mistakes.push(Diagnostic::error(Code::Syntax, at(number), message, help))
                }
            }
        }
        diagnostics.extend(mistakes);
        Self { reasons, name: file, text }
    }

    /// Gives each of the `changes` that is listed its reason.
    pub(super) fn mark(&self, changes: &mut [Change]) {
        for change in changes {
            change.accepted = self.reasons.get(&change.id).cloned();
        }
    }

    /// Counts the listed ids that are of none of the `changes`.
    pub(super) fn unused(&self, changes: &[Change]) -> usize {
        let used: std::collections::HashSet<_> =
            changes.iter().filter(|one| one.accepted.is_some()).map(Change::id).collect();
        self.reasons.len() - used.len()
    }
}

/// Reads the id and the reason of one line, unless that is blank or a comment.
fn entry(line: &str) -> Result<Option<(String, String)>, (String, &'static str)> {
    // Files that were joined may have a byte-order mark at the start of any line.
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (id, reason) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if ["<<<<<<<", "=======", ">>>>>>>"].contains(&id) {
        Err(("this line is left from a merge conflict".into(), "remove it, and keep the lines of both sides"))
    } else if id.len() != ID_DIGITS || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let help = "start the line with the 24 digits that `diff` shows, then a blank and the reason";
        Err((format!("`{}` is not the id of a change", excerpt(id)), help))
    } else if reason.is_empty() {
        Err(("this change is accepted with no reason".into(), "write a blank and the reason after the id"))
    } else {
        Ok(Some((id.to_ascii_lowercase(), reason.trim_start().to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_accepts_only_the_id_that_it_starts_with_and_only_with_a_reason(
            id in "[0-9a-fA-F]{23,25}",
            blank in "[ \t\u{a0}]{0,2}",
            reason in "(\\PC{0,9}[x#])?",
        ) {
            let line = format!("{id}{blank}{reason}");
            let is_whole = id.len() == ID_DIGITS && !blank.is_empty() && !reason.is_empty();
            match entry(&line) {
                Ok(Some((read, why))) => prop_assert!(line.to_ascii_lowercase().starts_with(&read) && !why.is_empty()),
                other => prop_assert!(other.is_err() && !is_whole),
            }
        }
    }
}
