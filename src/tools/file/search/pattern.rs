//! Compiles the regular expression and the globs of a search.

use std::path::Path;

use globset::{Candidate, GlobBuilder, GlobSet};
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};

use crate::tools::file::error::FileError;

pub(super) fn regex(pattern: &str) -> Result<RegexMatcher, FileError> {
    // The matcher wraps a pattern in a group, which would make `) => (` valid and match the wrong text.
    if let Err(error) = regex_syntax::ast::parse::Parser::new().parse(pattern) {
        let cause = error.kind().to_string();
        let advice = if pattern.starts_with('*') {
            "to match file names with a glob, set target to \"files\""
        } else if cause.contains("not supported") {
            "use a simpler pattern"
        } else {
            r"to match one of ( ) [ ] { } * + ? \ literally, put a backslash before it"
        };
        return Err(FileError::Regex { cause, advice });
    }
    let mut builder = RegexMatcherBuilder::new();
    // With the calls in this order, `$` matches before CRLF as well as LF, and a pattern may still look for
    // `\r`.
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.build(pattern).map_err(|error| {
        if let ErrorKind::NotAllowed(_) = error.kind() {
            let advice = "lines are matched one at a time, so search for one line and set context";
            return FileError::Regex { cause: "it holds a line break".to_owned(), advice };
        }
        // The lines before the last draw the wrapped pattern, which would only confuse.
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        FileError::Regex { cause, advice: "use a simpler pattern" }
    })
}

/// A glob over a file's name or, if it holds a slash, over its path. A leading `!` inverts it.
#[derive(Clone)]
pub(super) struct NameFilter {
    glob: GlobSet,
    whole_path: bool,
    inverted: bool,
}

impl NameFilter {
    pub(super) fn glob(parameter: &'static str, text: &str) -> Result<Self, FileError> {
        let (inverted, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest));
        let text = text.trim_start_matches("./");
        let text = if text.ends_with('/') { format!("{text}**") } else { text.to_owned() };
        let compile =
            |text: &str| GlobBuilder::new(text).literal_separator(true).empty_alternates(true).build();
        let failed = |error: globset::Error| FileError::Glob { parameter, cause: error.kind().to_string() };
        let mut readings = GlobSet::builder();
        let literal = with_literal_brackets(&text).and_then(|literal| compile(&literal).ok());
        match (compile(&text), literal) {
            (Ok(glob), Some(literal)) => readings.add(glob).add(literal),
            // `[post-id]` is a fine name, and no valid range.
            (Ok(glob), None) | (Err(_), Some(glob)) => readings.add(glob),
            (Err(error), None) => return Err(failed(error)),
        };
        Ok(Self { glob: readings.build().map_err(failed)?, whole_path: text.contains('/'), inverted })
    }

    /// Like [`Self::glob`], but a plain word matches every name that contains it.
    pub(super) fn glob_or_word(parameter: &'static str, text: &str) -> Result<Self, FileError> {
        if text.contains(['*', '?', '[', '{', '/', '\\', '!']) {
            return Self::glob(parameter, text);
        }
        Self::glob(parameter, &format!("*{text}*"))
    }

    /// A glob with a slash may start at the searched folder, be written as results show paths, or be absolute.
    pub(super) fn accepts(&self, folder: &Path, folder_as_shown: &Path, path: &Path) -> bool {
        let matches = |path: &Path| self.glob.is_match_candidate(&Candidate::new(path));
        let matched = if self.whole_path {
            let below = path.strip_prefix(folder).unwrap_or(path);
            matches(below) || matches(&folder_as_shown.join(below)) || matches(path)
        } else {
            // This is far quicker than `file_name`, and gives the same for a path from a walk.
            let name = path.as_os_str().as_encoded_bytes().rsplit(|byte| *byte == b'/').next();
            self.glob.is_match_candidate(&Candidate::from_bytes(name.unwrap_or_default()))
        };
        matched != self.inverted
    }
}

/// Escapes the brackets that may be part of a name, as in the routes `[id].tsx` and `[[...slug]]`. Returns
/// `None` if the glob has no such brackets.
fn with_literal_brackets(glob: &str) -> Option<String> {
    let escape = |part: &str| {
        let (stem, last) = part.rsplit_once('[').unwrap_or((part, ""));
        // In `[id].[jt]s`, the first brackets belong to a name and the second are a class.
        let ends_in_class = stem.contains(']') && stem.ends_with('.');
        let (named, rest) =
            if ends_in_class { part.split_at(part.len() - last.len() - 1) } else { (part, "") };
        let is_name =
            named.contains('[') && named.contains(']') && !named.contains('\\') && !named.contains("*.[");
        if is_name { named.replace('[', "\\[").replace(']', "\\]") + rest } else { part.to_owned() }
    };
    let literal = Vec::from_iter(glob.split('/').map(escape)).join("/");
    (literal != glob).then_some(literal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_names_unless_it_holds_a_slash() {
        for (glob, expected) in [
            ("*.rs", true),
            ("*.{js,rs}", true),
            ("!*.rs", false),
            ("cli/*.rs", true),
            ("./src/**/*.rs", true),
            ("**/main.rs", true),
            ("cli/", true),
            ("/app/**/*.rs", true),
            ("src/*.rs", false),
            ("ain", true),
            ("cli", false),
            ("", true),
        ] {
            let filter = NameFilter::glob_or_word("pattern", glob).unwrap();
            let [folder, shown, path] = ["/app/src", "src", "/app/src/cli/main.rs"].map(Path::new);
            assert_eq!(filter.accepts(folder, shown, path), expected, "{glob}");
        }
    }

    #[test]
    fn brackets_match_as_a_class_and_as_part_of_a_name() {
        for (glob, path, expected) in [
            ("app/[lang]/**", "app/[lang]/page.tsx", true),
            ("app/[lang]/**", "app/l/page.tsx", true),
            ("app/[lang]/**", "app/[id]/page.tsx", false),
            ("!app/[lang]/**", "app/[lang]/page.tsx", false),
            ("app/[lang]/*.[jt]sx", "app/[lang]/page.tsx", true),
            ("app/[[...slug]]/*", "app/[[...slug]]/page.tsx", true),
            ("[post-id].tsx", "pages/[post-id].tsx", true),
            ("[id].[jt]s", "pages/[id].ts", true),
            ("*[id]*", "pages/[id].ts", true),
            (r"app/\[lang\]/*", "app/[lang]/page.tsx", true),
            ("*.[ch]", "a.c", true),
        ] {
            let filter = NameFilter::glob("file_glob", glob).unwrap();
            assert_eq!(filter.accepts(Path::new(""), Path::new(""), Path::new(path)), expected, "{glob}");
        }
    }

    #[test]
    fn a_bad_regex_gets_advice_that_fits_the_mistake() {
        for (pattern, expected) in [
            ("run(", "unclosed group; to match one of"),
            (") => (", "unopened group"),
            ("*.rs", "set target to \"files\""),
            (r"a\nb", "one at a time"),
            ("a(?=b)", "not supported; use a simpler pattern"),
        ] {
            let message = regex(pattern).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains('\n'), "{message}");
        }
    }
}
