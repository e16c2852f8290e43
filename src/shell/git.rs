//! What a pattern cannot say about git: the programs it is told to run, and which operands are paths.

use super::arg::{Arg, Options, fits, listed};
use super::paths::Access;
use super::walk::Walker;
use crate::tool::text::excerpt;

/// The options before the subcommand that take a value.
const GLOBAL: &str = "-C -c --git-dir --work-tree --namespace --config-env";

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
        options.values("--output").for_each(|file| self.touch(file, Access::Write));
        let runs = if listed("rebase difftool", &subcommand.text) { "-x --exec" } else { "--upload-pack" };
        options.values(runs).for_each(|code| self.apart(|walker| walker.shell_code(code)));
        let discards = match (subcommand.text.as_str(), &options.operands[..]) {
            ("config", [.., key, value]) => return self.git_setting(&key.text, &value.text),
            ("checkout", [only]) if !options.has("-b -B --orphan") => {
                self.resolve(&only.text).iter().any(|path| path.exists())
            }
            // Here the option that makes these harmless may be the value of another.
            ("clean", _) => !Options::read(args, "-e --exclude").has("-n --dry-run"),
            ("restore", _) => !options.has("-S --staged"),
            _ => false,
        };
        if discards {
            self.ask("discards uncommitted work");
        }
    }

    fn git_setting(&mut self, key: &str, value: &str) {
        let lower = key.to_ascii_lowercase();
        if lower.starts_with("alias.") && !value.starts_with('!') {
            self.apart(|walker| walker.script(&format!("git {value}")));
        } else if COMMANDS.split_ascii_whitespace().any(|name| fits(name, &lower))
            && !value.is_empty()
            && !listed("cat less true false : vi vim nano /dev/null", value)
        {
            self.ask(&format!("sets `{}`, which makes git run a program", excerpt(key)));
            self.apart(|walker| walker.script(value.trim_start_matches('!')));
        }
    }
}
