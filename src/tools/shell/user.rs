//! Applies the `commands` key of `tools.yaml`.

use super::arg::{Arg, Kind};
use crate::Approval;
use crate::engine::ext::Commands;
use crate::sys::text::show::excerpt;

pub(super) enum UserRule {
    Unmatched,
    Allowed,
    Stopped(Approval, String),
}

/// What is wrong with an entry of `commands`, in words that follow it.
pub(crate) fn flaw_in_rule(rule: &str) -> Option<String> {
    let Some(first) = rule.split_whitespace().next() else { return Some("is blank".to_owned()) };
    let flaw = rule.trim().chars().find_map(|c| match c {
        ';' | '&' | '|' | '(' | ')' | '\n' => Some("joins several commands"),
        '<' | '>' => Some("has a redirect"),
        '*' | '?' => Some("has a wildcard"),
        '$' | '`' => Some("has an expansion"),
        '\'' | '"' | '\\' => Some("has quoting"),
        _ => None,
    });
    let starts_badly = first.starts_with('-') || first.contains('=');
    flaw.or(starts_badly.then_some("does not start with a program")).map(str::to_owned)
}

pub(super) fn ruling(rules: &Commands, argv: &[Arg], has_own_path: bool) -> UserRule {
    let stop =
        |approval, why: &str, rule: &str| UserRule::Stopped(approval, format!("{why} `{}`", excerpt(rule)));
    let length = |rule: &&String| rule.split_whitespace().count();
    if let Some(rule) = rules.deny.iter().find(|rule| catches(rule, argv, false)) {
        return stop(Approval::Deny, "is forbidden by the `commands.deny` entry", rule);
    }
    if let Some(rule) = rules.deny.iter().find(|rule| catches(rule, argv, true)) {
        return stop(Approval::Ask, "has a computed word, so it may match the `commands.deny` entry", rule);
    }
    let allow = rules.allow.iter().filter(|rule| covers(rule, argv)).max_by_key(length);
    let ask = rules.ask.iter().filter(|rule| catches(rule, argv, true)).max_by_key(length);
    match (allow, ask) {
        (_, Some(ask)) if allow.is_none_or(|allow| length(&ask) >= length(&allow)) => {
            stop(Approval::Ask, "needs approval by the `commands.ask` entry", ask)
        }
        (Some(allow), _) if has_own_path => {
            stop(Approval::Ask, "runs with another `PATH`, so it may not be the allowed", allow)
        }
        (Some(_), _) => UserRule::Allowed,
        (None, _) => UserRule::Unmatched,
    }
}

/// Whether an allow entry covers `argv`. Such an entry has to match word for word.
fn covers(rule: &str, argv: &[Arg]) -> bool {
    let mut args = argv.iter();
    let is_next = |word| args.next().is_some_and(|arg| arg.text == word && arg.kind < Kind::Found);
    !rule.trim().is_empty() && rule.split_whitespace().all(is_next)
}

/// Whether an ask or deny entry catches `argv`. Such an entry is taken broadly: the program by any path, its
/// options anywhere, and other options in between. With `may_guess`, a computed argument matches whatever is
/// still missing.
fn catches(rule: &str, argv: &[Arg], may_guess: bool) -> bool {
    let mut words = rule.split_whitespace().map(Arg::new);
    let (Some(program), Some((name, args))) = (words.next(), argv.split_first()) else { return false };
    if program.program() != name.program() {
        return false;
    }
    let (options, operands): (Vec<_>, Vec<_>) = words.partition(Arg::is_option);
    let is_guess = |arg: &Arg| may_guess && arg.is_computed();
    let is_given =
        |option: &str| args.iter().any(|arg| arg.text == option || arg.gives(option) || is_guess(arg));
    let is_cluster_given =
        |option: &str| option.chars().skip(1).all(|letter| is_given(&format!("-{letter}")));
    let mut rest = args;
    for word in &operands {
        let is_wanted = |arg: &Arg, is_sure| arg.text == word.text || is_sure && is_guess(arg);
        match super::rules::after_operand(rest, is_wanted) {
            Some(after) if is_guess(&rest[rest.len() - after.len() - 1]) => return true,
            Some(after) => rest = after,
            None => return false,
        }
    }
    options.iter().all(|option| {
        is_given(&option.text) || !option.text.starts_with("--") && is_cluster_given(&option.text)
    })
}
