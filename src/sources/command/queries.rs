//! Finds the words of a command that are queries, and refuses a model's text inside them.

use super::Word;
use super::interpreters::{program_name, programs_in};
use crate::sources::binder::Binder;
use crate::sources::splices::Language;
use crate::sys::program::databases;

const FILTER_PROGRAMS: &[&str] = &["gojq", "jaq", "jq", "xq", "yq"];

/// Programs that send their arguments to a server, which then reads JSON in them.
const HTTP_CLIENTS: &[&str] = &["curl", "gh", "glab", "http", "https", "wget", "xh"];

/// Programs to which a query is plain text.
const TEXT_PROGRAMS: &[&str] = &["echo", "git", "grep", "printf", "rg"];

/// The options by which a database's client binds a value.
const BINDING_OPTIONS: &[&str] = &["--param", "--parameter", "--set", "--variable", "-D", "-P", "-v"];

/// `words` is the whole command, and starts with the program.
pub(super) fn check(words: &[&Word], binder: &mut Binder<'_>) {
    if !words.iter().flat_map(|word| word.template.slots()).any(|slot| slot.is_free_text) {
        return;
    }
    let mut sends_json = false;
    for (program, arguments) in programs_in(words) {
        sends_json |= HTTP_CLIENTS.contains(&&*program);
        if databases::is_client(&program) {
            database(&program, arguments, binder);
        } else if FILTER_PROGRAMS.contains(&&*program) {
            if let Some(word) = filter(arguments) {
                Language::Jq.refuse(&word.template, "", &word.at, binder);
            }
        } else if program == "gh" {
            option_values(arguments, "-q --jq", Language::Jq, binder);
        }
    }
    if words.first().is_some_and(|word| TEXT_PROGRAMS.contains(&&*program_name(word))) {
        return;
    }
    for word in words {
        if let Some(language) = Language::of(&word.template)
            && (language != Language::Json || sends_json)
        {
            language.refuse(&word.template, "", &word.at, binder);
        }
    }
}

/// Returns the language in which the command reads its stdin, if it is a database's client.
pub(super) fn language_of_input(words: &[&Word]) -> Option<Language> {
    programs_in(words).any(|(program, _)| databases::is_client(&program)).then_some(Language::Sql)
}

fn database(program: &str, arguments: &[&Word], binder: &mut Binder<'_>) {
    if databases::is_key_value(program) {
        return option_values(arguments, "eval EVAL", Language::Sql, binder);
    }
    option_values(arguments, databases::QUERY_OPTIONS, Language::Sql, binder);
    // Several clients take the query as an operand. Its blanks or brackets tell it from a path or a name.
    let mut before = None;
    for word in arguments {
        let is_bound = before.is_some_and(|option| BINDING_OPTIONS.contains(&option));
        let is_query = word.template.outline("x").contains(|c: char| c.is_whitespace() || c == '(');
        if is_query && !is_bound && !word.template.start().starts_with('-') {
            Language::Sql.refuse(&word.template, "", &word.at, binder);
        }
        before = word.template.literal();
    }
}

/// Checks the value of each of `options`, whether it is the next word or a part of the option's own.
fn option_values(arguments: &[&Word], options: &str, language: Language, binder: &mut Binder<'_>) {
    let is_short = |option: &str| option.len() == 2;
    let mut before = "";
    for word in arguments {
        let start = word.template.start();
        for option in options.split(' ') {
            // The last letter of `-Atc` takes the value.
            let ends_cluster = is_short(option)
                && before.strip_prefix('-').is_some_and(|letters| {
                    letters.ends_with(&option[1..]) && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
                });
            let attached = if is_short(option) { option.to_owned() } else { format!("{option}=") };
            if before == option || ends_cluster {
                language.refuse(&word.template, "", &word.at, binder);
            } else if start.starts_with(&attached) {
                language.refuse(&word.template, &attached, &word.at, binder);
            }
        }
        before = word.template.literal().unwrap_or_default();
    }
}

/// Returns the filter among the arguments of jq or its like, unless a file holds it.
fn filter<'a>(arguments: &[&'a Word]) -> Option<&'a Word> {
    let mut rest = arguments.iter().copied();
    while let Some(word) = rest.next() {
        match word.template.literal() {
            Some("-f" | "--from-file") => return None,
            Some("--arg" | "--argjson" | "--rawfile" | "--slurpfile") => drop(rest.nth(1)),
            Some("--indent" | "--input-format" | "--output-format" | "-I" | "-L" | "-o" | "-p") => {
                rest.next();
            }
            // These are the subcommands of yq.
            Some("e" | "ea" | "eval" | "eval-all") => {}
            _ if word.template.start().starts_with('-') => {}
            _ => return Some(word),
        }
    }
    None
}
