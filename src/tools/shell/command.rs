//! Judges one simple command, and whatever it runs in turn.

use super::arg::{Arg, Kind, Options, UNKNOWN, joined, listed};
use super::losses::Loss;
use super::opacity::{self, Opacity};
use super::state::Folders;
use super::user::{self, UserRule};
use super::walk::{Input, Walker};
use super::word::{Word, assignment, unescape};
use super::wrappers;
use super::{code, rules};
use crate::Approval;
use crate::sys::program::wrappers::{Form, Wrapper};

const SHELLS: &str = "sh bash zsh dash ksh ash mksh fish csh tcsh rbash";

/// Variables that load code into programs that did not ask for it.
const INJECTING: &str = "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV PROMPT_COMMAND ZDOTDIR SHELLOPTS \
    GIT_EXEC_PATH GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT CDPATH";

/// Variables whose value some program runs as a command.
const COMMANDS: &str = "PAGER EDITOR VISUAL MANPAGER BROWSER LESSOPEN GIT_PAGER GIT_EDITOR GIT_SEQUENCE_EDITOR \
    GIT_SSH GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS";

impl Walker<'_> {
    pub(super) fn simple(&mut self, words: &[Word]) {
        let (assignments, words) =
            words.split_at(words.iter().take_while(|word| word.is_assignment()).count());
        let declares = words.first().and_then(Word::literal).is_some_and(|name| is_declaration(&name));
        let mut argv = Vec::new();
        for word in words {
            if declares && word.is_assignment() {
                argv.push(self.value(word));
            } else {
                argv.extend(self.expand(word));
            }
        }
        let assign = |walker: &mut Self| {
            for word in assignments {
                let value = walker.value(word);
                walker.assign(&value);
            }
        };
        if argv.is_empty() {
            assign(self);
        } else if assignments.is_empty() {
            self.run(&argv);
        } else if listed("cd pushd popd read eval export", &argv[0].text) {
            let separators = self.state.get("IFS").unwrap_or_else(Arg::unknown);
            assign(self);
            self.run(&argv);
            self.state.set("IFS", separators);
        } else {
            self.in_child(|walker| {
                assign(walker);
                walker.run(&argv);
            });
        }
        self.output = self.passed_on(&argv);
    }

    fn passed_on(&self, argv: &[Arg]) -> Input {
        let Some((name, args)) = argv.split_first() else { return Input::default() };
        let text = match name.text.as_str() {
            "echo" | "printf" => Some(unescape(&joined(Options::default().leading(args, ""))).into()),
            "cat" | "tee" => self.input.text.clone(),
            _ => None,
        };
        let is_from_outside = args.iter().take(8).any(|arg| self.leads_outside(arg));
        Input { is_piped: true, is_from_outside, text }
    }

    pub(super) fn assign(&mut self, arg: &Arg) {
        let Some((name, value)) = assignment(&arg.text) else { return };
        self.subscripts(&arg.text);
        if listed(INJECTING, name) && !value.is_empty() {
            self.ask(&format!("sets `{name}`, which changes what other commands run"));
        } else if listed(COMMANDS, name) {
            self.deferred(|walker| walker.shell_code(&arg.part(value)));
        }
        self.check_variable(name);
        let is_plain = arg.text[name.len()..].starts_with('=') && !value.starts_with('(');
        self.state.set(name, if is_plain { arg.part(value) } else { Arg::unknown() });
    }

    pub(super) fn run(&mut self, argv: &[Arg]) {
        let Some((name, args)) = argv.split_first() else { return };
        if !self.spend(argv.iter().map(|arg| arg.text.len() + 1).sum()) {
            return;
        }
        let was_allowed = std::mem::replace(&mut self.is_allowed, false);
        match user::ruling(self.env.rules, argv, self.state.has_own_path) {
            UserRule::Unmatched => {}
            UserRule::Allowed => self.is_allowed = true,
            UserRule::Stopped(approval, why) => self.report(approval, &why),
        }
        let program = name.program();
        if name.kind != Kind::Literal || program.contains(UNKNOWN) {
            self.ask("runs a program whose name is computed");
        } else if name.text.contains('/') {
            self.script_file(name);
        }
        let opacity =
            if self.state.has_function(&name.text) { Opacity::Transparent } else { opacity::of(name, args) };
        let was_within_opaque = self.is_within_opaque;
        if opacity != Opacity::Transparent {
            self.ask_if_unconfined("runs code that the rules cannot see into");
            self.is_within_opaque = true;
        }
        if opacity == Opacity::Opaque {
            self.losses.may_write = true;
            // Each of git's subcommands decides for itself what it leaves unknown.
            self.losses.is_uncertain |= name.text != "git" || wrappers::unwrap("git", args).is_some();
        }
        if !asks_for_help(args) {
            self.nested(|walker| {
                walker.call(&name.text, args);
                walker.program(&program, args);
            });
        }
        self.is_within_opaque = was_within_opaque;
        self.is_allowed = was_allowed;
    }

    /// Runs `command` with `found` in place of each `mark`.
    pub(super) fn run_with(&mut self, command: &[Arg], mark: &str, found: &Arg) {
        let fill = |arg: &Arg| match arg.text.matches(mark).count() {
            0 => arg.clone(),
            count if count * found.text.len() > 4096 => Arg::unknown(),
            _ => found.part(&arg.text.replace(mark, &found.text)),
        };
        if self.spend(command.len()) {
            self.in_child(|walker| {
                walker.state.forget_functions();
                walker.run(&command.iter().map(fill).collect::<Vec<_>>());
            });
        }
    }

    fn program(&mut self, program: &str, args: &[Arg]) {
        // A package runner takes `name@version`.
        let program = program.split('@').next().unwrap_or(program);
        if let Some(subcommand) = program.strip_prefix("git-") {
            return self.run(&[&[Arg::new("git"), Arg::new(subcommand)], args].concat());
        }
        let violated = rules::violated(program, args);
        let loss = match program {
            "git" => self.git_losses(args, violated.iter().any(|(_, rule)| rule.is_about_files)),
            _ => self.emptied(program, args),
        };
        for (approval, rule) in violated {
            match approval {
                Approval::Deny => self.report(approval, rule.reason),
                _ if rule.is_about_files && loss != Loss::Unknown => {}
                _ => self.ask(rule.reason),
            }
        }
        if let Some((wrapper, options, command)) = wrappers::unwrap(program, args) {
            return match wrapper.form {
                Form::Builtin if program == "command" && options.has("-v -V") => {}
                Form::Builtin => self.wrapped(wrapper, &options, command),
                _ => self.in_child(|walker| walker.wrapped(wrapper, &options, command)),
            };
        }
        match program {
            "find" | "gfind" => self.find(args),
            "fd" | "fdfind" => {
                let own =
                    args.iter().take_while(|arg| !listed("-x -X --exec --exec-batch", &arg.text)).count();
                self.for_each_name(args.get(own + 1..).unwrap_or_default(), None);
            }
            "xargs" | "parallel" => self.xargs(program, args),
            "git" => self.git(args),
            "coproc" => {
                // A name comes first only in front of a group.
                let group = args.get(1..).filter(|rest| rest.first().is_some_and(|first| first.text == "{"));
                self.in_child(|walker| walker.run(group.unwrap_or(args)));
            }
            _ if listed(SHELLS, program) => self.in_child(|walker| {
                walker.state.forget_functions();
                walker.shell(args);
            }),
            _ => {
                self.builtin(program, args);
                self.files(program, args);
                code::judge(self, program, args);
            }
        }
    }

    fn wrapped(&mut self, wrapper: &Wrapper, options: &Options, command: &[Arg]) {
        self.state.forget_functions();
        for folder in options.values(wrapper.folder) {
            self.enter(folder);
        }
        if matches!(wrapper.form, Form::Contained | Form::RemoteText) {
            self.state.folders = Folders::default();
        }
        for code in options.values(wrapper.code) {
            self.shell_code(&code.part(&format!("{} {}", code.text, joined(command))));
        }
        match wrapper.form {
            Form::RemoteText if command.is_empty() && (self.input.is_piped || self.input.text.is_some()) => {
                self.shell(&[]);
            }
            Form::Text | Form::RemoteText => self.shell_code(&as_text(command)),
            _ => {
                let count = command.iter().take_while(|arg| assignment(&arg.text).is_some()).count();
                for arg in &command[..count] {
                    self.assign(arg);
                }
                self.run(&command[count..]);
            }
        }
    }

    fn xargs(&mut self, program: &str, args: &[Arg]) {
        let valued = "-I -J -n -P -L -s -d -E -a -j --max-args --max-procs --delimiter --arg-file --jobs";
        let mut options = Options::default();
        let rest = options.leading(args, valued);
        let command = &rest[..rest.iter().take_while(|arg| !arg.text.starts_with(":::")).count()];
        let mark = options.values("-I -J --replace").next().map(|mark| mark.text.as_str());
        match command {
            [] if program == "parallel" => self.ask("runs text that is only known when it runs"),
            [text] if program == "parallel" => {
                let code = format!("{} {UNKNOWN}", text.text.replace("{}", &UNKNOWN.to_string()));
                self.in_child(|walker| walker.script(&code));
            }
            _ => self.for_each_name(command, mark.filter(|mark| !mark.is_empty())),
        }
    }

    /// Runs `command` on names that come from a pipe or a search.
    fn for_each_name(&mut self, command: &[Arg], mark: Option<&str>) {
        let mark = mark.unwrap_or("{}");
        let mut command = command.to_vec();
        if !command.is_empty() && !command.iter().any(|arg| arg.text.contains(mark)) {
            command.push(Arg::new(mark));
        }
        let input = std::mem::take(&mut self.input);
        let text = if input.is_from_outside { UNKNOWN.into() } else { "{}".into() };
        self.run_with(&command, mark, &Arg { text, kind: Kind::Found });
        for word in input.text.iter().flat_map(|text| text.split_ascii_whitespace()).take(64) {
            self.run_with(&command, mark, &Arg::new(word));
        }
        self.input = input;
    }

    pub(super) fn shell(&mut self, args: &[Arg]) {
        let dashed =
            |arg: &Arg| arg.text.strip_prefix('+').map_or(arg.clone(), |flag| arg.part(&format!("-{flag}")));
        let args: Vec<_> = args.iter().map(dashed).collect();
        let mut options = Options::default();
        let operands = options.leading(&args, "-o -O --rcfile --init-file");
        match operands.first() {
            Some(code) if options.has("-c --command") => {
                self.state.set_arguments(operands.get(2..).unwrap_or_default());
                self.shell_code(code);
            }
            Some(file) if !options.has("-s") && !code::is_stream(file) => {
                self.script_file(file);
                if file.text.starts_with(UNKNOWN) && !file.text.contains('/') {
                    self.ask("runs a script whose name is computed");
                }
            }
            Some(file) if file.text.starts_with("/dev/fd/") => {
                self.ask("runs another command's output as code")
            }
            _ => {
                let input = std::mem::take(&mut self.input);
                if input.is_piped || input.text.is_none() {
                    self.ask("runs whatever text it is fed as shell code");
                }
                if let Some(text) = &input.text {
                    self.shell_code(&Arg::new(&**text));
                }
                self.input = input;
            }
        }
    }
}

pub(super) fn is_declaration(program: &str) -> bool {
    listed("export declare typeset local readonly", program)
}

/// The arguments as the one text that a shell would be given.
pub(super) fn as_text(args: &[Arg]) -> Arg {
    Arg { text: joined(args), kind: args.iter().map(|arg| arg.kind).max().unwrap_or_default() }
}

/// Whether the command only prints help. Only subcommands may come first, since `--help` could be an option's
/// value.
fn asks_for_help(args: &[Arg]) -> bool {
    let is_plain =
        |arg: &Arg| !arg.is_option() && arg.text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    args.split_last()
        .is_some_and(|(last, rest)| listed("--help --version", &last.text) && rest.iter().all(is_plain))
}
