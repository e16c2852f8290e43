//! Judges what `rules.txt` cannot express about git: the programs that it is told to run, and which operands
//! are paths.

use super::arg::{Arg, Options, listed};
use super::expand::has_wildcard;
use super::losses::Loss;
use super::walk::Walker;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;

/// The options before the subcommand that take a value.
pub(super) const GLOBAL: &str = "-C -c --git-dir --work-tree --namespace --config-env";

/// The settings of git whose value it runs.
const COMMANDS: &str = "alias.* *pager* *editor *.sshcommand *.fsmonitor *.hookspath *.askpass *.helper \
    *.external *.textconv *.cmd *.driver *.program filter.* include*.path";

/// The subcommand and its arguments.
pub(super) fn subcommand(args: &[Arg]) -> &[Arg] {
    Options::default().leading(args, GLOBAL)
}

impl Walker<'_> {
    pub(super) fn git(&mut self, args: &[Arg]) {
        let mut global = Options::default();
        let Some((subcommand, args)) = global.leading(args, GLOBAL).split_first() else { return };
        for (key, value) in global.values("-c --config-env").filter_map(|arg| arg.text.split_once('=')) {
            self.git_setting(key, value);
        }
        let options = Options::read(args, "-x -e -s --exec --exclude --source --output --upload-pack");
        for file in options.values("--output") {
            self.overwrite(file);
        }
        let runs = if listed("rebase difftool", &subcommand.text) { "-x --exec" } else { "--upload-pack" };
        for code in options.values(runs) {
            self.deferred(|walker| walker.shell_code(code));
        }
        if let ("config", [.., key, value]) = (subcommand.text.as_str(), &options.operands[..]) {
            self.git_setting(&key.text, &value.text);
        }
    }

    /// Judges what a git command discards. `is_suspect` says that a rule has found that the command may
    /// discard work.
    pub(super) fn git_losses(&mut self, args: &[Arg], is_suspect: bool) -> Loss {
        let mut global = Options::default();
        let Some((subcommand, args)) = global.leading(args, GLOBAL).split_first() else {
            return Loss::Unknown;
        };
        let options = Options::read(args, "-s --source");
        let folder: String = global.values("-C").map(|folder| format!("{}/", folder.text)).collect();
        let discards = match (subcommand.text.as_str(), &options.operands[..]) {
            ("checkout", [only]) if !options.has("-b -B --orphan") => {
                let paths = self.resolve(&format!("{folder}{}", only.text));
                let is_pathspec = has_wildcard(&only.text) || only.text.starts_with(':');
                is_pathspec || paths.iter().any(|path| path.exists())
            }
            ("mv", [sources @ .., target]) if folder.is_empty() => {
                let spares = [Arg::new(if options.has("-f --force") { "-f" } else { "-n" })];
                self.losses.has_written = true;
                self.check_copy("mv", &Options::read(&spares, ""), sources, target);
                false
            }
            // The option that makes these two harmless may be the value of another option, so the rules
            // cannot decide.
            ("clean", _) => !Options::read(args, "-e --exclude").has("-n --dry-run"),
            ("restore", _) => !options.has("-S --staged"),
            _ => false,
        };
        let changes_branch = listed("checkout switch", &subcommand.text) && options.operands.len() == 1;
        let may_lose = discards || is_suspect || changes_branch;
        let loss = if may_lose { self.check_git(&global, &subcommand.text, args) } else { Loss::Unknown };
        if discards && loss == Loss::Unknown {
            self.ask("discards uncommitted work");
        }
        self.after_git(&subcommand.text, args, loss);
        loss
    }

    fn git_setting(&mut self, key: &str, value: &str) {
        let lower = key.to_ascii_lowercase();
        if lower.starts_with("alias.") && !value.starts_with('!') {
            self.deferred(|walker| walker.script(&format!("git {value}")));
        } else if COMMANDS.split_ascii_whitespace().any(|name| matches(name, &lower))
            && !value.is_empty()
            && !listed("cat less true false : vi vim nano /dev/null", value)
        {
            self.ask(&format!("sets `{}`, which makes git run a program", excerpt(key)));
            self.deferred(|walker| walker.script(value.trim_start_matches('!')));
        }
    }
}
