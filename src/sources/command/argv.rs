//! A command's arguments in one call. No value of a model's becomes an option by surprise.

use serde_json::Value;

use super::interpreters::programs_in;
use super::{Group, Word};
use crate::engine::ext::source::Flaw;
use crate::engine::ext::{JsonType, Vars};
use crate::sources::binder::Binder;
use crate::sources::slot::Slot;
use crate::sources::template::{Filled, Part, forbid, join};
use crate::{Code, Error, Result};

/// Flags `--{{ name }}`, which [`build`] would refuse in every call.
pub(super) fn check(words: &[&Word], binder: &mut Binder<'_>) {
    for word in words.iter().take_while(|word| word.template.literal() != Some("--")) {
        if let [Part::Text(dashes), Part::Parameter(slot), ..] = &word.template.parts[..]
            && is_all_dashes(dashes)
            && slot.may_be_text()
            && !slot.allows_dash
        {
            let message = format!("`{}` would let a model choose any option", slot.name);
            let help = "list its values in `enum`, or give it `allow_dash: true`";
            binder.flag(Code::InvalidTemplate, &word.at, message, help);
        }
    }
}

/// Finds `-n, "{{ count }}"` where `count` may be absent, which would leave `-n` behind.
pub(super) fn dangling_options(groups: &[Group], flaws: &mut Vec<Flaw>) {
    for pair in groups.windows(2) {
        let ([option], [value]) = (&pair[0].words[..], &pair[1].words[..]) else { continue };
        if let Some(option) = option.template.literal().filter(|text| may_take_value(text))
            && let Some(slot) = value.template.slots().find(|slot| slot.is_optional)
            && !pair[1].is_list
            && !value.template.start().starts_with('-')
        {
            let name = &slot.name;
            let message =
                format!("when `{name}` is left out, `{option}` stays and may take the next argument");
            let help = format!(
                "write `[{option}, \"{{{{ {name} }}}}\"]` to drop both, or `[\"{{{{ {name} }}}}\"]` if `{option}` takes no value"
            );
            flaws.push(Flaw::warning(Code::InvalidTemplate, &value.at, message, help));
        }
    }
}

/// Flags a `nullable` parameter whose null would hand its place to the next argument.
pub(super) fn check_places(groups: &[Group], binder: &mut Binder<'_>) {
    for (word, slot) in place_holders(groups).filter(|(_, slot)| slot.is_nullable) {
        let message = format!("when `{}` is null, the next argument would move into its place", slot.name);
        binder.flag(Code::InvalidTemplate, &word.at, message, help_for_place(slot, "remove `nullable`"));
    }
}

/// Finds any other parameter whose absence would do so. That may be meant, as in `[git, log, "{{ rev }}", src]`.
pub(super) fn moving_arguments(groups: &[Group], flaws: &mut Vec<Flaw>) {
    for (word, slot) in place_holders(groups).filter(|(_, slot)| !slot.is_nullable) {
        let message = format!("when `{}` has no value, the next argument moves into its place", slot.name);
        let help = help_for_place(slot, "make it required, or give it a default");
        flaws.push(Flaw::warning(Code::InvalidTemplate, &word.at, message, help));
    }
}

fn help_for_place(slot: &Slot, fix: &str) -> String {
    format!("{fix}; or write `[\"{{{{ {} }}}}\"]` if the program can do without that argument", slot.name)
}

/// The arguments that are one optional value with no option before it, and that another such argument follows.
fn place_holders(groups: &[Group]) -> impl Iterator<Item = (&Word, &Slot)> {
    groups.windows(3).filter_map(|three| {
        let ([before, own, after], [word]) = (three, &three[1].words[..]) else { return None };
        let [Part::Parameter(slot)] = &word.template.parts[..] else { return None };
        let follows_option =
            matches!(&before.words[..], [only] if only.template.literal().is_some_and(may_take_value));
        let holds_place =
            slot.is_optional && slot.kind != Some(JsonType::Array) && !own.is_list && !follows_option;
        let is_followed = after.words.first().is_some_and(is_positional);
        (holds_place && (slot.is_nullable || is_positional(word)) && is_followed).then_some((word, slot))
    })
}

/// Whether `word` is neither an option, nor an optional parameter that may be one.
fn is_positional(word: &Word) -> bool {
    match &word.template.parts[..] {
        [Part::Parameter(slot)] => !(slot.is_optional && slot.allows_dash),
        _ => !word.template.start().starts_with('-'),
    }
}

/// Finds a `|` or a `>` that its author expects a shell to read.
pub(super) fn shell_operators(groups: &[Group], flaws: &mut Vec<Flaw>) {
    const OPERATORS: &[&str] = &["|", "|&", "||", "&", "&&", ";", "<", ">", ">>", "2>", "&>", "2>&1"];
    /// These programs read operators themselves, or hand their words to a shell.
    const READERS: &[&str] = &["[", "expr", "find", "ssh", "test", "tmux", "tr", "watch"];
    const SEPARATOR_OPTIONS: &[&str] = &["-F", "-d", "-s", "-t", "--delimiter", "--separator", "-separator"];

    let words: Vec<_> = groups.iter().flat_map(|group| &group.words).collect();
    if programs_in(&words).any(|(program, _)| READERS.contains(&&*program)) {
        return;
    }
    for pair in groups.windows(2).filter(|pair| !pair[1].is_list) {
        let before = pair[0].words.last().and_then(|word| word.template.literal());
        let [word] = &pair[1].words[..] else { continue };
        let is_operator = |text: &&str| OPERATORS.contains(text) || text.ends_with(">/dev/null");
        if let Some(operator) = word.template.literal().filter(is_operator)
            && !before.is_some_and(|option| SEPARATOR_OPTIONS.contains(&option))
        {
            let message = format!("no shell reads this, so the program gets `{operator}` as an argument");
            let help = format!(
                "run a shell, as in `[sh, -c, 'a \"$1\" | b', sh, \"{{{{ name }}}}\"]`, or write `['{operator}']` if it is an argument"
            );
            flaws.push(Flaw::warning(Code::InvalidValue, &word.at, message, help));
        }
    }
}

/// Returns the program and its arguments in one call.
pub(super) fn build(groups: &[Group], arguments: &Value, vars: &Vars) -> Result<Vec<String>> {
    let mut argv = Vec::new();
    let mut options_ended = false;
    for group in groups {
        let words = group.words.iter().map(|word| word.template.repeat(arguments, vars));
        let words = words.collect::<Result<Vec<_>>>()?;
        if words.iter().any(Vec::is_empty) {
            continue;
        }
        for word in words.iter().flatten() {
            forbid(word, |c| c == '\0', "a program's argument")?;
            if !options_ended {
                refuse_option(word)?;
            }
            options_ended |= matches!(word[..], [Filled::Author("--")]);
            argv.push(join(word));
        }
    }
    Ok(argv)
}

/// Refuses a word in which a model's string would be, or would name, an option.
fn refuse_option(word: &[Filled<'_>]) -> Result<()> {
    let mut after_dash = false;
    for part in word {
        let text = part.text();
        if let Filled::Model(slot, value @ Value::String(_)) = part
            && (after_dash || text.starts_with('-'))
            && !slot.allows_dash
            && !slot.is_default(value)
        {
            return Err(Error::invalid_arguments(format!(
                "`{}` would start with `-`, so the program could take it for an option: \
                 send a value that does not, such as `./-name` for a file",
                slot.name
            )));
        }
        if !is_all_dashes(&text) {
            break;
        }
        after_dash |= !text.is_empty();
    }
    Ok(())
}

/// Whether `argument` is an option that the next argument may be the value of.
fn may_take_value(argument: &str) -> bool {
    argument.starts_with('-') && argument != "--" && !argument.contains('=')
}

fn is_all_dashes(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'-')
}
