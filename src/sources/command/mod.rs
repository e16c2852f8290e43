//! The kind of source whose tools each run a program.
//!
//! No shell is involved. A command is split into words and templates when it loads, so a model's value can never
//! become another argument, an option or code.

mod argv;
mod entry;
mod input;
mod interpreters;
mod queries;
mod run;

pub(crate) use self::entry::KIND;
use self::entry::{Argument, CommandEntry};
use self::input::Input;
use super::binder::Binder;
use super::pointer;
use super::template::{Part, Template};
use crate::Code;
use crate::engine::ext::variables;

struct Command {
    /// The program as it was written. Messages use this, since a variable's value may be secret.
    name: String,
    /// The program first, and then its arguments.
    groups: Vec<Group>,
    env: Vec<(String, Template)>,
    cwd: Option<Template>,
    input: Input,
}

/// Arguments that are given or left out together.
struct Group {
    words: Vec<Word>,
    /// Whether the author wrote it as a list.
    is_list: bool,
}

struct Word {
    template: Template,
    /// The JSON pointer to it.
    at: String,
}

impl Command {
    fn new(entry: &CommandEntry, binder: &mut Binder<'_>) -> Option<Self> {
        let groups: Vec<_> =
            entry.command.iter().enumerate().map(|(index, one)| Group::new(one, index, binder)).collect();
        let words: Vec<_> = groups.iter().flat_map(|group| &group.words).collect();
        let env = entry.env.iter().flatten();
        let env = env.map(|(name, value)| (name.clone(), variable(name, value, binder))).collect();
        let cwd = entry.cwd.as_ref().map(|cwd| folder(cwd, binder));
        let input = Input::new(entry.stdin.as_deref(), &words, binder);

        let name = match entry.command.first() {
            Some(Argument::One(name)) if !name.trim().is_empty() => variables::as_written(name),
            _ => {
                let help = "write the program and then its arguments: `[git, status]`";
                let message = "the command does not start with a program";
                binder.flag(Code::InvalidValue, "/command", message, help);
                return None;
            }
        };
        if let Some(program) = words.first().filter(|program| is_command_line(&program.template)) {
            let message = "no shell splits this, so all of it would be taken for a program's name";
            let help = "write each argument as an item of its own: `[git, log, --oneline]`";
            binder.flag(Code::InvalidValue, &program.at, message, help);
        }
        interpreters::check(&words, binder);
        queries::check(&words, binder);
        argv::check(&words, binder);
        argv::check_places(&groups, binder);
        Some(Self { name, groups, env, cwd, input })
    }

    /// The templates whose nulls the program never learns of. Only the arguments as JSON can carry one.
    fn templates_losing_null(&self) -> impl Iterator<Item = &Template> {
        let words = self.groups.iter().flat_map(|group| &group.words).map(|word| &word.template);
        let input = if let Input::Text(template) = &self.input { Some(template) } else { None };
        let all = words.chain(self.env.iter().map(|(_, template)| template)).chain(input);
        all.filter(|_| !matches!(self.input, Input::Arguments))
    }
}

/// Whether a program's name has blanks that are not those of a path. One with a parameter in it
/// has an error of its own.
fn is_command_line(program: &Template) -> bool {
    let holds = |wanted: fn(char) -> bool| {
        program.parts.iter().any(|part| matches!(part, Part::Text(text) if text.contains(wanted)))
    };
    holds(char::is_whitespace) && !holds(|c| c == '/') && program.slots().next().is_none()
}

impl Group {
    fn new(argument: &Argument, index: usize, binder: &mut Binder<'_>) -> Self {
        let mut word = |text: &str, at: String| {
            if text.contains('\0') {
                binder.flag(Code::InvalidValue, &at, "an argument cannot hold a NUL byte", "remove it");
            }
            Word { template: binder.repeating(text, &at), at }
        };
        match argument {
            Argument::One(text) => {
                Self { words: vec![word(text, format!("/command/{index}"))], is_list: false }
            }
            Argument::Group(texts) => {
                let at = |inner| format!("/command/{index}/{inner}");
                let words = texts.iter().enumerate().map(|(inner, text)| word(text, at(inner)));
                Self { words: words.collect(), is_list: true }
            }
        }
    }
}

fn variable(name: &str, value: &str, binder: &mut Binder<'_>) -> Template {
    let at = pointer("/env", name);
    if !variables::is_name(name) {
        let help = "use ASCII letters, digits and `_`, not starting with a digit";
        binder.flag(Code::InvalidValue, &at, format!("`{name}` cannot name a variable"), help);
    }
    let template = binder.template(value, &at);
    let chooses_code = name.starts_with("LD_")
        || name.starts_with("DYLD_")
        || ["PATH", "BASH_ENV", "NODE_OPTIONS", "PERL5OPT", "RUBYOPT", "PYTHONPATH", "GIT_SSH_COMMAND"]
            .contains(&name);
    if chooses_code && template.slots().next().is_some() {
        let message = format!("a parameter in `{name}` lets a model choose what code runs");
        binder.flag(Code::ShellInjection, at, message, "give it a fixed value");
    }
    template
}

fn folder(cwd: &str, binder: &mut Binder<'_>) -> Template {
    let template = binder.template(cwd, "/cwd");
    if template.slots().next().is_some() {
        let message = "a parameter cannot choose the folder, which can decide what program runs";
        binder.flag(Code::InvalidTemplate, "/cwd", message, "pass the folder as an argument, as in `git -C`");
    }
    template
}
