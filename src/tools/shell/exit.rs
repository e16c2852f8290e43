//! Tells an exit code that answers a question from one that reports a failure.

use super::arg::{Arg, listed};
use super::parse::parse;
use super::syntax::{Compound, End, Redirect, Stage};
use super::{MAX_BYTES, git, wrappers};

const NO_MATCH: &str = "no match was found";
const DIFFERENT: &str = "there are differences";
const FALSE: &str = "the condition is false";

/// Says what `code` means, if the last program in `command` uses it as an answer and not as a failure.
pub(crate) fn exit_meaning(command: &str, code: i32) -> Option<&'static str> {
    // With these, an earlier command can end the script or set the pipeline's code.
    let stops_early = ["set -", "pipefail", "exit "].iter().any(|text| command.contains(text));
    if code != 1 || command.len() > MAX_BYTES || stops_early {
        return None;
    }
    let parsed = parse(command);
    let (last, earlier) = parsed.script.split_last().filter(|_| !parsed.is_ambiguous)?;
    let stage = last.stages.last().filter(|_| !last.stages.iter().any(|stage| stage.is_negated))?;
    // A file that cannot be opened gives the same code.
    let opens_file = stage.redirects.iter().any(|(redirect, target)| {
        matches!(redirect, Redirect::Read | Redirect::Write | Redirect::Append)
            && target.literal().as_deref() != Some("/dev/null")
    });
    let follows_and = earlier.last().is_some_and(|before| before.end == End::And);
    if opens_file || follows_and || last.end == End::Background { None } else { meaning(stage) }
}

fn meaning(stage: &Stage) -> Option<&'static str> {
    if let Some(compound) = &stage.compound {
        return matches!(compound, Compound::Expression(_)).then_some(FALSE);
    }
    let words = stage.words.iter().skip_while(|word| word.is_assignment());
    let argv: Vec<_> = words.map(|word| word.literal().map_or_else(Arg::unknown, Arg::new)).collect();
    let (mut name, mut args) = argv.split_first()?;
    while listed("timeout nice time env command", &name.program()) {
        let (_, options, command) = wrappers::unwrap(&name.program(), args)?;
        if name.text == "command" && options.has("-v -V") {
            return Some("the program was not found");
        }
        let assignments = command.iter().take_while(|arg| arg.text.contains('=')).count();
        (name, args) = command[assignments..].split_first()?;
    }
    match name.program().as_str() {
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" | "ag" | "ack" => Some(NO_MATCH),
        "diff" | "cmp" | "colordiff" => Some(DIFFERENT),
        "test" | "[" => Some(FALSE),
        "pgrep" | "pidof" | "pkill" => Some("no process matched"),
        "which" | "type" => Some("the program was not found"),
        "git" => {
            let (subcommand, args) = git::subcommand(args).split_first()?;
            let has = |options| args.iter().any(|arg| listed(options, &arg.text));
            match subcommand.text.as_str() {
                "grep" => Some(NO_MATCH),
                "diff" | "diff-index" | "diff-files" if has("--exit-code --quiet --no-index") => {
                    Some(DIFFERENT)
                }
                "check-ignore" => Some("no path is ignored"),
                "merge-base" if has("--is-ancestor") => Some("it is not an ancestor"),
                _ => None,
            }
        }
        _ => None,
    }
}
