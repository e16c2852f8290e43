//! Looks for visible destruction in code that is not bash: an interpreter's, or a database's.
//!
//! This is a search for telling words. Code can hide what it does, as a script file can.

use super::arg::{Arg, Options, UNKNOWN, joined, listed};
use super::paths::Access;
use super::walk::Walker;
use crate::sys::program::databases;

/// Interpreters, their options whose value is code, and their other valued options.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy ipython", "-c", "-W -X"),
    ("node nodejs bun tsx ts-node deno", "-e -p -pe --eval --print", "-r --require --import"),
    ("perl ruby lua rscript julia osascript", "-e -E", "-I -M -r"),
    ("php", "-r", "-d"),
    ("pwsh powershell", "-c -Command", ""),
];

/// Names of functions that delete, in lower case.
const DELETING: &str = "rmtree unlink unlinksync rmsync rmdir rmdirsync removedirs rm_r rm_rf rm_f remove_dir \
    remove_entry remove_tree removesync rimraf emptydirsync drop_all dropdatabase";
const DELETING_CALLS: &[&str] = &[
    "os.remove",
    "').remove(",
    "\").remove(",
    "import remove",
    ".rm(",
    "fileutils.rm",
    "file.delete",
    "deno.remove",
    "remove-item",
    "os.truncate",
    "truncatesync",
    "os.kill",
    "os.fork()",
    "while fork",
];
/// Signs of starting a program.
const SPAWNING: &[&str] = &[
    "system(",
    "system \"",
    "system '",
    "popen",
    "subprocess",
    "child_process",
    "shell_exec",
    "passthru",
    "os.exec",
    "qx",
];
const EVALUATING: &[&str] = &["exec(", "eval(", "eval "];
const FETCHING: &[&str] =
    &["b64decode", "base64", "urlopen", "requests.get", "stdin", "fromhex", "fetch(", "atob("];

const DESTRUCTIVE_CALLS: &str =
    "dropdatabase dropcollection dropindexes dropuser deletemany flushall flushdb shutdown shutdownserver";

pub(super) fn is_stream(file: &Arg) -> bool {
    file.text == "-"
        || ["/dev/stdin", "/dev/fd/", "/proc/self/fd/"].iter().any(|name| file.text.starts_with(name))
}

pub(super) fn judge(walker: &mut Walker, program: &str, args: &[Arg]) {
    let family = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some((_, coded, valued)) = INTERPRETERS.iter().find(|(names, ..)| listed(names, family)) {
        interpreter(walker, family, args, coded, valued);
    } else if listed("awk gawk mawk", program) {
        let runs = |arg: &&Arg| arg.text.contains("system(") || arg.text.replace(' ', "").contains("|\"sh\"");
        if let Some(code) = args.iter().find(runs) {
            walker.ask("runs commands that it builds from its input");
            inline(walker, &code.text, false);
        }
    } else if listed("sed gsed", program) {
        if args.iter().any(|arg| is_sed_command(&arg.text)) {
            walker.ask("has sed run commands");
        }
    } else if databases::is_client(family) {
        let input = walker.input.text.clone();
        let options = Options::read(args, "-c -e -q -Q");
        let texts = options.operands.iter().chain(options.values(databases::QUERY_OPTIONS));
        let mut texts = texts.map(|arg| arg.text.as_str()).chain(input.as_deref());
        let mut queries = options.values("-c -e --command --execute --eval");
        if texts.any(|text| destroys_data(text, databases::is_key_value(family))) {
            walker.ask("deletes or overwrites data in a database");
        } else if queries.any(|query| query.text.starts_with(UNKNOWN)) {
            walker.ask("runs a query that is only known when it runs");
        }
    }
}

/// Whether a sed script is an `e` command, or a substitution with the `e` flag.
fn is_sed_command(script: &str) -> bool {
    let flags = script.strip_prefix("s/").and_then(|rest| rest.splitn(3, '/').nth(2));
    flags.is_some_and(|flags| listed("e ge eg", flags))
        || script.trim_start_matches(|c: char| c.is_ascii_digit() || c == '$').starts_with("e ")
}

fn interpreter(walker: &mut Walker, family: &str, args: &[Arg], coded: &str, valued: &str) {
    let mut options = Options::default();
    let operands = options.leading(args, &format!("{coded} {valued}"));
    let mut codes: Vec<_> = options.values(coded).map(|code| code.text.clone()).collect();
    match operands.first() {
        _ if !codes.is_empty() || options.has("-V --version") => {}
        // `python -m twine` is `twine`.
        _ if family == "python" && options.has("-m") => walker.in_child(|walker| walker.run(operands)),
        _ if options.has("-m") => {}
        Some(first) if first.text == "eval" => codes.push(joined(&operands[1..])),
        Some(file) if !is_stream(file) => walker.script_file(file),
        file => {
            if walker.input.is_piped || file.is_some_and(|file| file.text.starts_with("/dev/fd/")) {
                walker.ask("runs another command's output as code");
            }
            codes.extend(walker.input.text.as_deref().map(str::to_owned));
        }
    }
    for code in codes {
        if code.trim_start().starts_with(UNKNOWN) {
            walker.ask("runs text that is only known when it runs");
        }
        inline(walker, &code, listed("perl ruby php", family));
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

fn inline(walker: &mut Walker, code: &str, runs_backticks: bool) {
    if !walker.spend(code.len()) {
        return;
    }
    let lower = code.to_ascii_lowercase().replace("literal_eval", "");
    let has = |needles: &[&str]| needles.iter().any(|needle| lower.contains(needle));
    let strings = strings(code);
    if names(&lower).any(|name| listed(DELETING, name)) || has(DELETING_CALLS) {
        walker.ask("runs code that deletes files or ends processes");
    }
    if has(EVALUATING) && has(FETCHING) {
        walker.ask("runs code that it downloads, reads or decodes");
    }
    let runs_query = has(&["execute(", "query(", "executescript("]);
    if runs_query && strings.iter().any(|text| destroys_data(text, false)) {
        walker.ask("deletes or overwrites data in a database");
    }
    for pair in strings.windows(2).filter(|pair| has(&["open("]) && listed("w wb a w+", pair[1])) {
        // Code that names a file twice has most likely read it, and writes it back edited.
        if pair[1] == "a" || code.matches(pair[0]).count() > 1 {
            walker.append(&Arg::new(pair[0]));
        } else {
            walker.overwrite(&Arg::new(pair[0]));
        }
    }
    for call in ["rmtree(", "rmSync(", "rm_rf("] {
        let quoted = code.split(call).skip(1).filter(|rest| rest.starts_with(['\'', '"']));
        let paths = quoted.filter_map(|rest| rest[1..].split_once(&rest[..1]));
        for (path, _) in paths.filter(|(_, after)| after.starts_with([')', ','])) {
            walker.touch(&Arg::new(path), Access::RemoveTree);
        }
    }
    if lower.split("system(").skip(1).any(|rest| !rest.trim_start().starts_with(['\'', '"', ')'])) {
        walker.ask("runs a command that is only known when it runs");
    }
    if has(SPAWNING) || runs_backticks && (code.contains('`') || has(&["exec"])) {
        // A command may be one string, or a list of them that starts anywhere.
        for (at, text) in strings.iter().enumerate().take(256) {
            let list = strings[at..].iter().copied().take(8).take_while(|word| !word.contains([' ', '\n']));
            let command = if text.contains(' ') { text.to_string() } else { Vec::from_iter(list).join(" ") };
            if !super::parse::parse(&command).is_ambiguous {
                walker.in_child(|walker| walker.script(&command));
            }
        }
    }
}

/// The insides of the quoted strings in `code`.
fn strings(mut code: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some(at) = code.find(['\'', '"', '`']) {
        let Some((inside, rest)) = code[at + 1..].split_once(&code[at..=at]) else { break };
        found.push(inside);
        code = rest;
    }
    found
}

fn destroys_data(query: &str, is_key_value: bool) -> bool {
    let query = query.to_ascii_lowercase();
    // What is in single quotes is data, unless a comment makes the quotes hard to pair.
    let step = if query.contains("--") || query.contains("/*") { 1 } else { 2 };
    let query: String = query.split('\'').step_by(step).collect::<Vec<_>>().join(" ");
    query.contains("\\!")
        || query.contains(".drop(")
        || query.contains(".remove(")
        || query.split(';').any(|statement| {
            let words: Vec<_> = names(statement).collect();
            let has = |word| words.contains(&word);
            let is_narrow = has("where") && !statement.replace(' ', "").contains("where1=1");
            words.iter().any(|word| listed(DESTRUCTIVE_CALLS, word))
                || is_key_value && words.first().is_some_and(|word| listed("del unlink", word))
                || words.len() > 1 && (has("drop") || words[0] == "truncate")
                || has("truncate") && has("table")
                || words.windows(2).any(|pair| pair == ["delete", "from"]) && words[0] != "explain"
                || words.first() == Some(&"update") && has("set") && !is_narrow
        })
}
