//! Tells the settings of a git `config` that only record everyday work from those that could run a program.
//!
//! Only lines in the plain form that git itself writes are understood. Any other line counts as one that
//! could run a program, and so do the lines after it, up to the next plain section header.

/// Sections, each with its keys whose value cannot name a program or a place. `*` stands for all its keys.
const HARMLESS: &[(&str, &str)] = &[
    ("advice", "*"),
    ("branch", "merge rebase description vscode-merge-base autosetupmerge autosetuprebase sort"),
    ("color", "*"),
    ("commit", "gpgsign verbose cleanup"),
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks autocrlf eol \
         safecrlf quotepath whitespace abbrev longpaths sparsecheckout sparsecheckoutcone untrackedcache",
    ),
    ("diff", "algorithm renames colormoved mnemonicprefix noprefix context"),
    ("extensions", "objectformat refstorage"),
    ("fetch", "prune prunetags parallel"),
    ("gc", "auto autodetach"),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("log", "date decorate follow abbrevcommit"),
    ("maintenance", "auto"),
    ("merge", "conflictstyle ff"),
    ("pull", "rebase ff"),
    ("push", "default autosetupremote followtags"),
    ("rebase", "autostash autosquash updaterefs"),
    ("remote", "fetch push tagopt prune promisor partialclonefilter gh-resolved"),
    ("rerere", "*"),
    ("status", "*"),
    ("submodule", "active"),
    ("tag", "gpgsign sort"),
    ("user", "name email"),
];

/// One line that sets something.
struct Setting<'a> {
    /// The header above it, without its brackets. It is `None` after a line that is not understood.
    header: Option<&'a str>,
    line: &'a str,
}

impl<'a> Setting<'a> {
    fn is(&self, section: &str, key: &str) -> bool {
        let own_section = self.header.and_then(|header| header.split(' ').next());
        let own_key = self.line.split('=').next().unwrap_or_default().trim();
        own_section.is_some_and(|own| own.eq_ignore_ascii_case(section))
            && (key == "*" || own_key.eq_ignore_ascii_case(key))
    }

    fn value(&self) -> &'a str {
        self.line.split_once('=').map_or("", |(_, value)| value.trim())
    }

    fn is_harmless(&self, remotes: &[&str]) -> bool {
        if self.is("branch", "remote") || self.is("branch", "pushremote") {
            // Git takes a name that no remote has for a folder, whose hooks a push would run.
            return self.value() == "." || remotes.contains(&self.value());
        }
        if self.is("remote", "url") || self.is("submodule", "url") {
            return is_on_the_network(self.value());
        }
        HARMLESS.iter().any(|(section, keys)| keys.split(' ').any(|key| self.is(section, key)))
    }
}

fn settings(text: &str) -> impl Iterator<Item = Setting<'_>> {
    let mut header = None;
    let mut is_continued = false;
    text.lines().filter_map(move |raw| {
        let line = raw.trim_matches([' ', '\t']);
        let is_odd =
            is_continued || line.ends_with('\\') || line.contains(|c: char| c.is_control() && c != '\t');
        is_continued = line.trim_end().ends_with('\\');
        let bracketed = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match bracketed.filter(|inner| !inner.contains([']', '\\'])) {
            _ if is_odd => header = None,
            Some(inner) => {
                header = Some(inner);
                return None;
            }
            None if line.starts_with('[') => header = None,
            None if line.is_empty() || line.starts_with(['#', ';']) => return None,
            None => {}
        }
        Some(Setting { header, line })
    })
}

fn is_on_the_network(url: &str) -> bool {
    let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "@:/._~%+-".contains(c));
    let rest = ["https://", "http://", "ssh://", "git@"].iter().find_map(|start| url.strip_prefix(start));
    let names_a_host = url.split('/').next().is_some_and(|start| start.contains(':'));
    is_plain && names_a_host && rest.is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
}

/// The values of `key` in every section called `section`.
#[cfg(any(feature = "files", feature = "terminal"))]
pub(super) fn values<'a>(text: &'a str, section: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    settings(text).filter(|setting| setting.is(section, key)).map(|setting| setting.value().trim_matches('"'))
}

/// The settings in `text` that could make git run a program, in order, each as `[header] line`. Two files
/// for which this is the same differ only harmlessly.
pub(crate) fn risky(text: &str) -> Vec<String> {
    let remotes: Vec<_> = settings(text)
        .filter(|setting| setting.is("remote", "url"))
        .filter_map(|setting| setting.header?.split('"').nth(1))
        .collect();
    let risky = settings(text).filter(|setting| !setting.is_harmless(&remotes));
    risky.map(|setting| format!("[{}] {}", setting.header.unwrap_or_default(), setting.line)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CLONED: &str = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = git@example.com:a/b.git\n\
                          \tfetch = +refs/heads/*:refs/remotes/origin/*\n";

    #[test]
    fn what_cloning_and_tracking_write_is_harmless() {
        let tracked = format!("{CLONED}[branch \"x\"]\n\tremote = origin\n\tmerge = refs/heads/x\n");
        assert_eq!(risky(&tracked), [""; 0]);
        assert_eq!(risky("[commit]\ngpgsign = false\n[rerere]\nenabled = true\n[core]\neol = lf\n"), [""; 0]);
    }

    #[test]
    fn a_setting_that_names_a_program_or_a_folder_is_risky_however_it_is_written() {
        for added in [
            "[core]\n\tfsmonitor = ./x",
            "[CORE] hooksPath = x",
            "[user]\n# note \\\n[core]\n\tname = x",
            "[branch \"x\"]\n\tremote = folder",
            "[remote \"r\"]\n\turl = ext::sh",
            "[remote \"r\"]\n\turl = git@folder/a:b",
            "[remote \"r\"]\n\turl = ssh://-oProxyCommand",
            "[user]\r[core]\rpager = x",
        ] {
            assert!(!risky(&format!("{CLONED}{added}\n")).is_empty(), "{added}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_that_sets_a_program_is_risky_whatever_comes_before_it(
            before in r##"(\[user\]|\[core\]|\[branch "|name = |\\|"|#|;|\]|\n|\r|\t){0,10}"##,
        ) {
            let found = risky(&format!("{before}\nfsmonitor = ./x\n"));
            prop_assert!(found.iter().any(|setting| setting.ends_with("fsmonitor = ./x")));
        }
    }
}
