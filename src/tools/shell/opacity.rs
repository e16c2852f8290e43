//! Which programs do only what their arguments show.
//!
//! Any other program may do anything. With no sandbox that needs approval, and after it the files may no longer
//! be as the disk shows them now.

use super::arg::{Arg, Options, listed};
use super::git;
use super::walk::Walker;

const BUILTINS: &str = ": [ alias break cd continue declare dirs echo eval exit export false getopts jobs kill \
    let local mapfile popd printf pushd pwd read readarray readonly return set shift test trap true type typeset \
    umask unset wait { } ! if then elif else fi while until do done";

/// Programs that only look, or whose every write the rules know.
const PLAIN: &str = "ls cat tac nl head tail wc cut tr sort uniq rev paste join comm column fold expand diff cmp \
    grep egrep fgrep rg jq od hexdump strings base64 base32 md5sum sha1sum sha256sum sha512sum shasum cksum stat \
    file du df tree basename dirname realpath readlink which whereis whoami id groups uname hostname nproc uptime \
    free ps pgrep date seq expr yes sleep printenv locale tty mktemp sync \
    cp mv ln rm rmdir unlink mkdir touch tee truncate shred chmod dd find xargs \
    env command builtin exec time timeout nice nohup stdbuf";

/// The options with which a program of [`PLAIN`] runs another program, or writes where the rules do not look.
const ESCAPES: &[(&str, &str)] = &[
    ("sort", "--compress-program"),
    ("rg", "--pre --hostname-bin"),
    ("tree", "-o -R"),
    ("file", "-C --compile"),
    ("time", "-o --output"),
];

/// The subcommands of git that run no hook, editor or helper of a repository's choosing.
const PLAIN_GIT: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe shortlog \
    cat-file check-ignore merge-base reflog branch tag add rm mv restore reset clean stash init version";

/// Compilers and test runners, with their subcommands, which are not expected to move or rewrite anyone's files.
const BUILDERS: &[(&str, &str)] = &[
    ("cargo", "build check test bench doc nextest"),
    ("go", "build test vet"),
    ("npm pnpm yarn", "test"),
    ("pytest mypy tsc gcc g++ cc c++ clang clang++ rustc javac", ""),
];

/// Variables that change which program a name stands for, what a plain program runs, or which files it means.
const REDIRECTING: &str =
    "PATH HOME XDG_CONFIG_HOME GLOBIGNORE RIPGREP_CONFIG_PATH LD_LIBRARY_PATH DYLD_LIBRARY_PATH";

/// How much of what a program does is hidden from the rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Opacity {
    Transparent,
    /// The program runs code that the rules cannot see, but only to build or to test.
    Builder,
    Opaque,
}

pub(super) fn of(name: &Arg, args: &[Arg]) -> Opacity {
    let program = ["/bin/", "/usr/bin/"].iter().find_map(|folder| name.text.strip_prefix(folder));
    let program = program.unwrap_or(&name.text);
    let gives = |options: &str| options.split(' ').any(|option| args.iter().any(|arg| arg.gives(option)));
    let is_plain = match program {
        "git" => is_plain_git(args),
        "sed" => is_plain_sed(args),
        "sh" | "bash" | "dash" => {
            let mut options = Options::default();
            options.leading(args, "-o");
            options.has("-c") && options.has_only("-c -e -u -x -o")
        }
        _ if ESCAPES.iter().any(|(name, options)| *name == program && gives(options)) => false,
        _ => listed(BUILTINS, program) || listed(PLAIN, program),
    };
    let is_builder = |(programs, subcommands): &(&str, &str)| {
        listed(programs, program)
            && (subcommands.is_empty() || args.first().is_some_and(|first| listed(subcommands, &first.text)))
    };
    if is_plain {
        Opacity::Transparent
    } else if BUILDERS.iter().any(is_builder) {
        Opacity::Builder
    } else {
        Opacity::Opaque
    }
}

fn is_plain_git(args: &[Arg]) -> bool {
    let mut global = Options::default();
    let Some((subcommand, args)) = global.leading(args, git::GLOBAL).split_first() else { return true };
    let options = Options::read(args, "");
    let only_reads = listed("config remote", &subcommand.text) && options.operands.len() < 2;
    global.has_only("-C -P --no-pager")
        && (listed(PLAIN_GIT, &subcommand.text) || only_reads && !options.has("-e --edit"))
        && !options.has("-O --open-files-in-pager --template")
}

fn is_plain_sed(args: &[Arg]) -> bool {
    let options = Options::read(args, "-e -f --expression --file");
    let mut scripts: Vec<_> = options.values("-e --expression").collect();
    if scripts.is_empty() {
        scripts.extend(options.operands.iter().find(|operand| !operand.text.is_empty()));
    }
    !options.has("-f --file")
        && scripts.iter().all(|script| !script.has_unknown() && only_edits(&script.text))
}

/// Whether a sed script has nothing but addresses, substitutions and the commands that print or delete.
fn only_edits(script: &str) -> bool {
    let mut chars = script.chars();
    while let Some(command) = chars.next() {
        let (delimiter, parts) = match command {
            '/' => ('/', 1),
            's' | 'y' => (chars.next().unwrap_or('/'), 2),
            // The letters are also the harmless flags of a substitution.
            _ if command.is_ascii_digit() || " \n;,$!~+{}=pPdDqQnNgGhHxI".contains(command) => continue,
            _ => return false,
        };
        for _ in 0..parts {
            while let Some(c) = chars.next().filter(|c| *c != delimiter) {
                if c == '\\' {
                    chars.next();
                }
            }
        }
    }
    true
}

impl Walker<'_> {
    /// Asks about a command that the rules cannot see into, if no sandbox would confine it.
    pub(super) fn ask_if_unconfined(&mut self, what: &str) {
        if self.env.lacks_sandbox && !self.is_within_opaque {
            self.ask(&format!(
                "{what}, and this system has no sandbox to confine that; to accept this, write \
                 `workspace: {{ sandbox: off }}` in tools.yaml"
            ));
        }
    }

    /// Judges the setting of a variable that changes what later commands do.
    pub(super) fn check_variable(&mut self, name: &str) {
        let harmless = ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT"];
        let is_gits = name.starts_with("GIT_") && !harmless.iter().any(|start| name.starts_with(start));
        if is_gits || listed(REDIRECTING, name) {
            self.losses.is_uncertain = true;
            self.ask_if_unconfined(&format!("sets `{name}`, which changes what other commands do"));
        }
    }
}
