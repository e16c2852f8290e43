//! What differs between a lock file and a configuration, for a reviewer to read.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::accepted::{ACCEPTED_FILE, Accepted};
use super::change::Change;
use super::comparison::BY_DEFAULT;
use crate::Impact;
use crate::sys::text::show::{excerpt, list, visible};

/// Every difference between a lock file and a rack. [`Check::diff`](crate::Check::diff) makes one, and it displays
/// as the `diff` command prints it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Diff {
    changes: Vec<Change>,
    /// How many ids of `tools.accepted` are of none of the changes.
    unused: usize,
}

/// How a [`Diff`] is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiffFormat {
    /// A line for each change, under the toolsets that it reaches.
    #[default]
    Human,
    /// `{"changes": [..]}`
    Json,
    /// The same lines, for a comment on a pull request.
    Markdown,
}

impl Diff {
    pub(super) fn new(mut changes: Vec<Change>, accepted: &Accepted) -> Self {
        accepted.mark(&mut changes);
        changes.sort_by_key(Change::impact);
        Self { unused: accepted.unused(&changes), changes }
    }

    /// The changes: those that widen, then those that break, then the rest.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The differences as text.
    pub fn render(&self, format: DiffFormat) -> String {
        match format {
            DiffFormat::Human => self.human(),
            DiffFormat::Json => format!("{:#}\n", serde_json::json!({ "changes": self.changes })),
            DiffFormat::Markdown => self.markdown(),
        }
    }

    fn human(&self) -> String {
        let mut text = String::new();
        for (heading, changes) in self.by_toolset() {
            let _ = writeln!(text, "{heading}:");
            for change in changes {
                let _ = writeln!(text, "  {:<8}  {}", label(change.impact), change.message);
                if change.impact != Impact::Drift {
                    let accepted = change.accepted().map(|reason| format!(", accepted: {reason}"));
                    let _ = writeln!(text, "            id {}{}", change.id, accepted.unwrap_or_default());
                }
            }
            text.push('\n');
        }
        visible(&format!("{text}{}\n", self.summary())).into_owned()
    }

    fn markdown(&self) -> String {
        let mut text = format!("### Changes to the tools\n\n{}\n", inert(&self.summary()));
        for (heading, changes) in self.by_toolset() {
            let _ = write!(text, "\n**{}**\n\n", inert(&heading));
            for change in changes {
                let (label, message) = (label(change.impact), inert(&change.message));
                let accepted = change.accepted().map(|reason| format!(", accepted: {}", inert(reason)));
                let _ = match change.impact {
                    Impact::Drift => writeln!(text, "- {label}: {message}"),
                    _ => writeln!(
                        text,
                        "- **{label}**: {message} (`{}`{})",
                        change.id,
                        accepted.unwrap_or_default()
                    ),
                };
            }
        }
        visible(&text).into_owned()
    }

    /// Groups the changes by the toolsets that they reach. The groups with the gravest changes come first.
    fn by_toolset(&self) -> Vec<(String, Vec<&Change>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in &self.changes {
            groups.entry(heading(change)).or_default().push(change);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, changes)| changes.first().map(|change| change.impact));
        groups
    }

    fn summary(&self) -> String {
        let count = |impact| self.changes.iter().filter(|change| change.impact == impact).count();
        let counts = [Impact::Widening, Impact::Breaking, Impact::Drift]
            .map(|impact| format!("{} {}", count(impact), label(impact)));
        let mut summary =
            if self.changes.is_empty() { "No change.".to_owned() } else { format!("{}.", counts.join(", ")) };
        if self.unused > 0 {
            let _ = write!(summary, " Ids in {ACCEPTED_FILE} that are of no change here: {}.", self.unused);
        }
        summary
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.human())
    }
}

fn label(impact: Impact) -> &'static str {
    match impact {
        Impact::Widening => "widening",
        Impact::Breaking => "breaking",
        Impact::Drift => "drift",
    }
}

fn heading(change: &Change) -> String {
    let toolsets = &change.toolsets;
    let has = |name: &str| toolsets.iter().any(|toolset| toolset == name);
    // Nearly every tool is in `all`, which is worth a mention only where it is alone.
    let named: Vec<_> =
        toolsets.iter().filter(|name| ![BY_DEFAULT, "all"].contains(&name.as_str())).collect();
    let names = if named.is_empty() && has("all") { "`all`".to_owned() } else { list(named) };
    match (names.is_empty(), has(BY_DEFAULT)) {
        (true, true) => "With no toolset chosen".to_owned(),
        (true, false) if change.is_of_tool => "In no toolset".to_owned(),
        (true, false) => "In any toolset".to_owned(),
        (false, true) => format!("In {names}, and with no toolset chosen"),
        (false, false) => format!("In {names}"),
    }
}

/// Keeps the spans in backticks as code, and escapes the rest. Whatever backticks a quoted name brings, each
/// character is then code or plain text, and never a link, an image, a tag or a mention.
fn inert(text: &str) -> String {
    let mut written = String::new();
    for (index, piece) in text.replace(['\n', '\r'], " ").split('`').enumerate() {
        if index % 2 == 1 {
            // Two spans with nothing between them would be read as one delimiter.
            let gap = if written.ends_with('`') { " " } else { "" };
            let _ = write!(written, "{gap}`{}`", if piece.is_empty() { " " } else { piece });
            continue;
        }
        for word in piece.split_inclusive(' ') {
            // GitHub makes a link or a mention of such a word even if it is escaped.
            if word.contains(['@', '#']) || word.contains("://") || word.contains("www.") {
                let _ = write!(written, " `{}` ", excerpt(word.trim_end()));
                continue;
            }
            for c in word.chars() {
                written.extend("\\*_[]<>&!|~$".contains(c).then_some('\\'));
                written.push(c);
            }
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_is_never_markup() {
        assert_eq!(inert("`a_b` is *new* <img>"), "`a_b` is \\*new\\* \\<img\\>");
        assert_eq!(inert("`a`` [x](y) ``"), "`a` ` [x](y) ` ` `");
        assert_eq!(inert("a\\`<b>`\ntell @team"), "a\\\\`<b>` tell  `@team` ");
    }
}
