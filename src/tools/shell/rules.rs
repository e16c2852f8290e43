//! Reads and applies `rules.txt`, whose header describes its patterns.

use std::sync::LazyLock;

use super::arg::{Arg, UNKNOWN};
use crate::Approval;
use crate::sys::text::name::matches;

pub(super) static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| read(include_str!("rules.txt")));

#[derive(Default)]
pub(super) struct Rule {
    pub(super) approval: Approval,
    pub(super) reason: &'static str,
    /// Whether the rule is dropped when the files on disk show what the command would lose.
    pub(super) is_about_files: bool,
    patterns: Vec<Pattern>,
}

struct Pattern {
    programs: Vec<&'static str>,
    terms: &'static str,
}

fn read(table: &'static str) -> Vec<Rule> {
    let mut rules: Vec<Rule> = Vec::new();
    for (key, value) in table.lines().filter_map(|line| line.trim().split_once(' ')) {
        match (key, rules.last_mut()) {
            ("ask", _) => rules.push(Rule { approval: Approval::Ask, reason: value, ..Rule::default() }),
            ("deny", _) => rules.push(Rule { approval: Approval::Deny, reason: value, ..Rule::default() }),
            ("unless", Some(rule)) => rule.is_about_files = true,
            ("when", Some(rule)) => {
                let (programs, terms) = value.split_once(' ').unwrap_or((value, ""));
                rule.patterns.push(Pattern { programs: programs.split('|').collect(), terms });
            }
            _ => {}
        }
    }
    rules
}

/// Each rule that the command breaks, with its verdict.
pub(super) fn violated(program: &str, args: &[Arg]) -> Vec<(Approval, &'static Rule)> {
    let args = if program == "git" { super::git::subcommand(args) } else { args };
    let is_named =
        |name: &&str| name.strip_suffix('*').map_or(*name == program, |start| program.starts_with(start));
    let verdict = |rule: &'static Rule| {
        let patterns = rule.patterns.iter().filter(|pattern| pattern.programs.iter().any(is_named));
        let approval = patterns.filter_map(|pattern| pattern.matches(args)).max()?;
        Some((approval.min(rule.approval), rule))
    };
    RULES.iter().filter_map(verdict).collect()
}

impl Pattern {
    /// Returns the strictest verdict that a match justifies. A match that rests on a computed word can only
    /// ask.
    fn matches(&self, args: &[Arg]) -> Option<Approval> {
        let options = &args[..args.iter().take_while(|arg| arg.text != "--").count()];
        let mut rest = args;
        let mut most = Approval::Deny;
        for term in self.terms.split_ascii_whitespace() {
            let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |term| (true, term));
            let is_any = |term: &str, arg: &Arg| term.split('|').any(|choice| matches(choice, &arg.text));
            let holds = if let Some(term) = term.strip_prefix('~') {
                rest.iter().any(|arg| is_any(term, arg))
            } else if term.starts_with('-') {
                let is_off =
                    |arg: &Arg| is_negated && (arg.text.ends_with("=false") || arg.text.ends_with("=none"));
                options.iter().any(|arg| !is_off(arg) && term.split('|').any(|option| arg.gives(option)))
            } else if let Some(after) = after_operand(rest, |arg, _| is_any(term, arg)) {
                rest = after;
                true
            } else {
                let is_subcommand = rest.len() == args.len();
                let is_computed = |arg: &Arg, is_sure| is_sure && arg.text.starts_with(UNKNOWN);
                rest = after_operand(rest, is_computed).filter(|_| is_subcommand)?;
                most = Approval::Ask;
                true
            };
            if holds == is_negated {
                return None;
            }
        }
        Some(most)
    }
}

/// Returns what follows the next operand, if that operand `is_wanted`. A word after an option may be the
/// option's value, so `is_wanted` is told that it is not sure to be an operand, and the word is skipped if it
/// is not wanted.
pub(super) fn after_operand(args: &[Arg], is_wanted: impl Fn(&Arg, bool) -> bool) -> Option<&[Arg]> {
    let mut is_sure = true;
    for (at, arg) in args.iter().enumerate() {
        if arg.is_option() {
            is_sure = arg.text.contains('=');
        } else if is_wanted(arg, is_sure) {
            return Some(&args[at + 1..]);
        } else if is_sure && !arg.text.starts_with('+') {
            return None;
        } else {
            is_sure = true;
        }
    }
    None
}
