//! Finds the files that a hook or a source of tools would run.
//!
//! Such files run with the user's own rights, so whoever can change such a file can leave the sandbox. A file
//! that a program only reads is left out, since a model has to be able to edit it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::keys::ToolsFile;
use super::variables;
use crate::engine::tool::Vars;
use crate::sys::program::{SHELLS, base_name, wrappers};

/// Other programs whose first operand is a script.
const INTERPRETERS: &[&str] = &[
    ".",
    "bun",
    "deno",
    "elixir",
    "groovy",
    "java",
    "julia",
    "lua",
    "luajit",
    "node",
    "nodejs",
    "nu",
    "osascript",
    "perl",
    "php",
    "pwsh",
    "pypy",
    "python",
    "rscript",
    "ruby",
    "source",
    "swift",
    "tclsh",
    "ts-node",
    "tsx",
];

/// Programs that run the file after `-f`, and whose operands are data.
const FILE_RUNNERS: &[&str] = &["awk", "gawk", "gmake", "gsed", "jq", "just", "make", "mawk", "psql", "sed"];

/// Programs that run an operand, and that the table of wrappers lacks since it is no plain command.
const OTHER_LAUNCHERS: &[&str] = &["go", "xargs", "yarn"];

const SCRIPT_ENDINGS: &[&str] =
    &["bash", "cjs", "go", "jar", "js", "lua", "mjs", "mts", "php", "pl", "py", "rb", "sh", "ts"];

/// Options whose value is the folder that the rest of the command runs in.
const FOLDER_OPTIONS: &[&str] = &["-C", "--chdir", "--cwd", "--dir", "--directory"];

/// Options of an interpreter whose value is code that is loaded before the script.
const LOADING_OPTIONS: &[&str] = &["-r", "--import", "--loader", "--require"];

/// Options of an interpreter whose value is neither code nor the script.
const VALUED_OPTIONS: &[&str] = &["-W", "-X", "-cp", "-d", "-o", "--config", "--env-file", "--input-type"];

/// Folders of `PATH` under these are the system's, and no workspace holds them.
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/nix", "/sbin", "/snap", "/usr/bin", "/usr/local", "/usr/sbin"];

/// The files that some commands would run. A relative path is from the folder that they start in.
#[derive(Debug, Default)]
pub(crate) struct Programs {
    /// The files that the commands name by a path.
    pub(in crate::engine) named: BTreeSet<PathBuf>,
    /// The named files without which a command surely fails. The others are guesses.
    pub(crate) needed: BTreeSet<PathBuf>,
    /// The places on `PATH` where a file would be taken for a program that is named without a path.
    pub(super) on_path: BTreeSet<PathBuf>,
}

/// One word of a command. It is `None` if a parameter or an unset variable decides it.
type Word = Option<String>;

impl Programs {
    /// Finds the programs of every hook and every source.
    pub(super) fn of_all(file: &ToolsFile, vars: &Vars) -> Self {
        let mut found = Self::default();
        let hooks = file.hooks.values().flat_map(|hook| hook.before.iter().chain(&hook.after));
        let of_hooks = hooks.map(|argv| Self::of_hook(argv, vars));
        let declared = file.tools.values().filter_map(|tool| tool.declaration.source());
        let sources = declared.chain(file.sections.iter().map(|entry| &*entry.source));
        for more in of_hooks.chain(sources.filter_map(|source| source.programs(vars))) {
            found.named.extend(more.named);
            found.on_path.extend(more.on_path);
        }
        found
    }

    pub(in crate::engine) fn of_hook(argv: &[String], vars: &Vars) -> Self {
        Self::of_command(argv, None, None, vars)
    }

    /// Finds the programs of a command that runs in `cwd`, with `env` laid over the session's `vars`.
    pub(crate) fn of_command<'a>(
        argv: impl IntoIterator<Item = &'a String>,
        cwd: Option<&String>,
        env: Option<&IndexMap<String, String>>,
        vars: &Vars,
    ) -> Self {
        let mut found = Self::default();
        let expand = |text: &String| variables::expand(text, vars).ok().filter(|_| !text.contains("{{"));
        let words: Vec<Word> = argv.into_iter().map(expand).collect();
        let Some(cwd) = cwd.map_or(Some(String::new()), expand) else { return found };
        let folder = match (Path::new(&cwd).strip_prefix("~"), vars.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => PathBuf::from(&cwd),
        };
        let own_path = env.and_then(|env| expand(env.get("PATH")?));
        let search_path = own_path.as_deref().map(OsStr::new).or(vars.raw("PATH")).unwrap_or_default();
        let mut scanner = Scanner { found: &mut found, folder, search_path, is_guessing: false };
        if let Some(Some(program)) = words.first()
            && program.contains('/')
        {
            scanner.need(program);
        }
        scanner.command(&words);
        // A bare program is looked for on `PATH`, whatever its name ends in.
        if let Some(Some(program)) = words.first()
            && !program.contains('/')
        {
            let beside = scanner.path(program);
            found.needed.remove(&beside);
        }
        found
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &PathBuf> {
        self.named.union(&self.on_path)
    }
}

/// Follows one command through its launchers and interpreters.
struct Scanner<'a> {
    found: &'a mut Programs,
    folder: PathBuf,
    search_path: &'a OsStr,
    /// Whether the files that are found from here on may well not exist.
    is_guessing: bool,
}

/// If `program` starts another that is among `words`, how many operands come before that.
fn operands_before_program(program: &str, words: &[Word]) -> Option<usize> {
    let wrapper = wrappers::with(program, words.iter().flatten().map(String::as_str));
    let of_table = wrapper.filter(|wrapper| wrapper.starts_an_operand());
    let of_table = of_table.map(|wrapper| wrapper.subcommands.len() + wrapper.skipped);
    of_table.or_else(|| OTHER_LAUNCHERS.contains(&program).then_some(0))
}

impl Scanner<'_> {
    fn command(&mut self, words: &[Word]) {
        let Some((first, rest)) = words.split_first() else { return };
        let Some(program) = first else {
            self.is_guessing = true;
            // The variable that names the program may be set for one session alone.
            return self
                .file(rest.iter().flatten().next().map(String::as_str).filter(|word| is_script(word)));
        };
        if program.contains('/') || is_script(program) {
            self.file(Some(program));
        }
        if !program.contains('/') {
            self.bare_name(program);
        }
        match &*base_name(program) {
            name if let Some(skipped) = operands_before_program(name, rest) => self.launcher(rest, skipped),
            name if SHELLS.contains(&name) => self.shell(rest),
            name if INTERPRETERS.contains(&name) => self.interpreter(name, rest),
            name if FILE_RUNNERS.contains(&name) => self.file_runner(rest),
            _ => {}
        }
    }

    fn launcher(&mut self, words: &[Word], mut skipped: usize) {
        let mut option = None;
        for (index, word) in words.iter().enumerate() {
            let before = option.take();
            let Some(word) = word.as_deref() else {
                // The word may be the folder that the rest runs in.
                self.is_guessing |= before.is_some();
                skipped = skipped.saturating_sub(usize::from(before.is_none()));
                continue;
            };
            if before.is_some_and(|option| FOLDER_OPTIONS.contains(&option)) {
                self.folder.push(word);
            } else if let Some((name, value)) = word.split_once('=') {
                if FOLDER_OPTIONS.contains(&name) {
                    self.folder.push(value);
                }
            } else if word.starts_with('-') {
                option = Some(word).filter(|word| *word != "--");
            } else if ["run", "exec"].contains(&word) || starts_with_digit(word) && !is_script(word) {
                skipped = skipped.saturating_sub(1);
            } else if skipped > 0 && before.is_none() && !is_script(word) {
                skipped -= 1;
            } else {
                let is_operand = before.is_none();
                // What follows an option may be its value, unless it is plainly a program.
                if is_operand || is_script(word) || word.starts_with("./") || runs_files(word) {
                    return self.command(&words[index..]);
                }
            }
        }
    }

    fn shell(&mut self, words: &[Word]) {
        let mut has_text = false;
        let mut rest = words.iter().map_while(Option::as_deref);
        while let Some(word) = rest.next() {
            if ["--init-file", "--rcfile"].contains(&word) {
                self.file(rest.next());
            } else if word.starts_with("--") {
                continue;
            } else if word.starts_with(['-', '+']) {
                has_text |= word.contains('c');
                if word.ends_with(['o', 'O']) {
                    rest.next();
                }
            } else if has_text {
                return self.shell_text(word);
            } else {
                if !word.starts_with("/dev/") {
                    self.need(word);
                }
                return self.file(Some(word));
            }
        }
    }

    /// Reads the text of `sh -c` loosely. To take too much for a program only protects one file more.
    fn shell_text(&mut self, text: &str) {
        self.is_guessing = true;
        for command in text.split([';', '&', '|', '\n', '(', ')', '`']) {
            let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
            let words = words.skip_while(|word| word.contains('='));
            let words: Vec<Word> = words.map(|word| (!word.contains('$')).then(|| word.to_owned())).collect();
            match &words[..] {
                [Some(cd), Some(folder)] if cd == "cd" => self.folder.push(folder),
                _ => self.command(&words),
            }
        }
    }

    fn interpreter(&mut self, name: &str, words: &[Word]) {
        let is_python = matches!(name, "python" | "pypy");
        let mut rest = words.iter().map_while(Option::as_deref);
        while let Some(word) = rest.next() {
            match word.split_once('=') {
                Some((option, file)) if LOADING_OPTIONS.contains(&option) => self.file(Some(file)),
                _ if word == "-m" && is_python => return self.module(rest.next()),
                _ if ["-c", "-e", "--eval", "eval", "-"].contains(&word) => return,
                _ if word == "-r" && name == "php" => return,
                _ if LOADING_OPTIONS.contains(&word) => self.file(rest.next()),
                _ if VALUED_OPTIONS.contains(&word) => drop(rest.next()),
                _ if word.starts_with('-') || word == "run" => {}
                _ => return self.file(Some(word)),
            }
        }
    }

    /// Python looks for a module in the current folder first.
    fn module(&mut self, name: Option<&str>) {
        let Some(path) = name.map(|name| name.replace('.', "/")) else { return };
        self.is_guessing = true;
        for ending in [".py", "/__init__.py", "/__main__.py"] {
            self.file(Some(&format!("{path}{ending}")));
        }
    }

    fn file_runner(&mut self, words: &[Word]) {
        let mut rest = words.iter().flatten();
        while let Some(word) = rest.next() {
            let attached = word.strip_prefix("--file=");
            let is_option = ["-f", "--file", "--from-file", "--justfile"].contains(&word.as_str());
            let file = if is_option { rest.next().map(String::as_str) } else { attached };
            self.file(file);
        }
    }

    fn file(&mut self, word: Option<&str>) {
        let Some(word) = word else { return };
        // A folder such as `.` is the project itself, and a word with a quote or a `;` is code.
        let is_file_name = Path::new(word).file_name().is_some() && !word.contains([';', '"', '\n', '\0']);
        if is_file_name && !word.contains("://") {
            self.found.named.insert(self.path(word));
            let is_local = word.starts_with("./") && !word.ends_with("...");
            if is_local || is_script(word) || word.ends_with(".awk") || word.ends_with(".sql") {
                self.need(word);
            }
        }
    }

    fn need(&mut self, word: &str) {
        if !self.is_guessing {
            self.found.needed.insert(self.path(word));
        }
    }

    fn path(&self, word: &str) -> PathBuf {
        self.folder.join(word).components().filter(|part| part.as_os_str() != ".").collect()
    }

    fn bare_name(&mut self, name: &str) {
        if !name.starts_with(char::is_alphanumeric) || name.contains('\0') {
            return;
        }
        for entry in std::env::split_paths(self.search_path).filter(|entry| entry.is_absolute()) {
            if !SYSTEM_FOLDERS.iter().any(|system| entry.starts_with(system)) {
                self.found.on_path.insert(entry.join(name));
            }
        }
    }
}

fn runs_files(program: &str) -> bool {
    let name = base_name(program);
    [SHELLS, INTERPRETERS].iter().any(|names| names.contains(&&*name)) && name != "."
}

fn is_script(word: &str) -> bool {
    Path::new(word).extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}

fn starts_with_digit(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn named(argv: &[&str]) -> String {
        let mut vars = Vars::default();
        vars.set("TOOLS".into(), "/opt/tools".into());
        let argv: Vec<_> = argv.iter().map(ToString::to_string).collect();
        let found = Programs::of_hook(&argv, &vars).named;
        found.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_script_is_found_behind_launchers_and_interpreters() {
        for (argv, expected) in [
            (&["./hooks/check", "notes.txt"][..], "hooks/check"),
            (&["python3.12", "-u", "-W", "ignore", "tools/x.py", "data.py"], "tools/x.py"),
            (&[".venv/bin/python", "-m", "a.b"], ".venv/bin/python a/b/__init__.py a/b/__main__.py a/b.py"),
            (&["env", "A=1", "timeout", "5", "bash", "-eo", "pipefail", "guard"], "guard"),
            (&["uv", "--directory", "srv", "run", "--with", "httpx", "main.py"], "srv/main.py"),
            (&["npx", "-y", "tsx", "src/server.ts"], "src/server.ts"),
            (&["node", "--require", "./pre.js", "${TOOLS}/x.js"], "/opt/tools/x.js pre.js"),
            (&["sh", "-c", "cat a.txt | ./filter && cd sub; . ./env.sh"], "filter sub/env.sh"),
            (&["jq", "-c", "-f", "hooks/guard.jq"], "hooks/guard.jq"),
            (&["awk", "-f", "sum.awk", "rows.csv"], "sum.awk"),
            (&["flock", "/run/x.lock", "ionice", "./sync"], "sync"),
            (&["timeout", "--foreground", "5", "uv", "-q", "run", "bin/tool"], "bin/tool"),
            (&["java", "-jar", "tool.jar"], "tool.jar"),
            (&["${PYTHON}", "x.py"], "x.py"),
        ] {
            assert_eq!(named(argv), expected, "{argv:?}");
        }
    }

    #[test]
    fn a_file_that_is_only_read_is_no_program() {
        for argv in [
            &["wc", "-l", "src/app.py"][..],
            &["uv", "run", "ruff", "check", "app.py"],
            &["python3", "-c", "print(1)", "data.py"],
            &["sed", "-n", "1p", "run.sh"],
            &["node", "."],
            &["python3", "{{ script }}", "data.py"],
        ] {
            assert_eq!(named(argv), "", "{argv:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_script_is_found_behind_any_chain_of_launchers(
            before in prop::collection::vec(prop::sample::select(&["env", "nice", "nohup", "sudo"][..]), 0..5),
            after in prop::collection::vec("[ -~]{0,8}", 0..4),
        ) {
            let mut argv = before;
            argv.extend(["python3", "x.py"]);
            argv.extend(after.iter().map(String::as_str));
            prop_assert_eq!(named(&argv), "x.py");
        }
    }
}
