//! Follows a script's control flow, and visits every command that could run.

use std::collections::{HashMap, HashSet};
use std::mem::replace;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::JudgeEnv;
use super::arg::Arg;
use super::findings::Findings;
use super::losses::{Inventory, Losses};
use super::parse::parse;
use super::paths::Access;
use super::state::{Folders, State};
use super::syntax::{Compound, End, Pipeline, Redirect, Script, Stage};
use super::word::Word;
use crate::Approval;
use crate::sys::text::show::excerpt;
use crate::tools::workspace::Workspace;

const MAX_DEPTH: usize = 48;

/// The work allowed for one command, roughly in bytes read. Loops, functions and variables can all
/// multiply a text.
const BUDGET: usize = 16 * super::MAX_BYTES;

/// What a command gets on its standard input.
#[derive(Clone, Default)]
pub(super) struct Input {
    /// Whether the input comes from another command.
    pub(super) is_piped: bool,
    /// Whether an earlier command in the pipeline names a path outside the workspace.
    pub(super) is_from_outside: bool,
    pub(super) text: Option<Rc<str>>,
}

pub(super) struct Walker<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) env: JudgeEnv<'a>,
    pub(super) findings: Findings,
    pub(super) losses: Losses,
    pub(super) inventory: Inventory<'a>,
    pub(super) state: State,
    pub(super) input: Input,
    /// What the last command would pass down a pipe.
    pub(super) output: Input,
    /// The command that findings are about.
    pub(super) source: String,
    /// Whether `commands.allow` covers the current command.
    pub(super) is_allowed: bool,
    /// Whether the current command is run by an opaque program, which has already been judged as such.
    pub(super) is_within_opaque: bool,
    /// Where the shell still is if a `cd` in the current list failed.
    pub(super) before_cd: Option<Folders>,
    /// The folders that the script has made.
    pub(super) made: HashSet<PathBuf>,
    /// The links that the script has made to places outside the workspace.
    pub(super) links: HashSet<PathBuf>,
    /// The names of the files that the script may have downloaded.
    pub(super) downloads: HashSet<String>,
    /// The paths that are known to be harmless to use in a given way.
    pub(super) cleared: HashSet<(PathBuf, Access)>,
    functions: HashMap<String, Rc<Script>>,
    /// The functions being followed, each with the value of `forks` on entry.
    calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs enclose the current command.
    pub(super) forks: usize,
    depth: usize,
    budget: usize,
}

impl<'a> Walker<'a> {
    pub(super) fn new(folder: &Path, env: JudgeEnv<'a>) -> Self {
        let workspace = env.workspace;
        let mut state = State::default();
        state.folders = Folders(vec![folder.to_owned()]);
        state.set("IFS", Arg::new(" \t\n"));
        state.set("TMPDIR", Arg::new(workspace.temp.to_string_lossy()));
        state.set("HOME", Arg::new(super::paths::home(workspace).to_string_lossy()));
        Self {
            workspace,
            env,
            losses: Losses::default(),
            inventory: Inventory::new(&env),
            is_within_opaque: false,
            state,
            findings: Findings::default(),
            input: Input::default(),
            output: Input::default(),
            source: String::new(),
            is_allowed: false,
            before_cd: None,
            made: HashSet::new(),
            links: HashSet::new(),
            downloads: HashSet::new(),
            cleared: HashSet::new(),
            functions: HashMap::new(),
            calls: Vec::new(),
            forks: 0,
            depth: 0,
            budget: BUDGET,
        }
    }

    /// Adds a built-in reason to ask, unless `commands.allow` covers the command.
    pub(super) fn ask(&mut self, why: &str) {
        if !self.is_allowed {
            self.report(Approval::Ask, why);
        }
    }

    pub(super) fn report(&mut self, approval: Approval, why: &str) {
        self.findings.add(approval, &self.source, why);
    }

    /// Takes `work` from the budget, and says whether any is left. Running out makes the verdict ask.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        if self.budget > 0 && self.budget <= work {
            self.report(Approval::Ask, "is part of a command too involved to follow");
        }
        self.budget = self.budget.saturating_sub(work);
        self.budget > 0
    }

    /// Every recursion goes through here, which bounds the stack.
    pub(super) fn nested(&mut self, visit: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.report(Approval::Ask, "is nested too deeply to follow");
        } else if self.spend(4) {
            self.depth += 1;
            visit(self);
            self.depth -= 1;
        }
    }

    /// Visits what runs in a process of its own, and so leaves the shell as it was.
    pub(super) fn in_child(&mut self, visit: impl FnOnce(&mut Self)) {
        let state = self.state.clone();
        let before_cd = self.before_cd.take();
        visit(self);
        self.state = state;
        self.before_cd = before_cd;
    }

    /// Visits code that has its own verdict, with `source` as the command that findings are about.
    fn with_source(&mut self, source: String, visit: impl FnOnce(&mut Self)) {
        let outer = replace(&mut self.source, source);
        let was_allowed = replace(&mut self.is_allowed, false);
        visit(self);
        self.source = outer;
        self.is_allowed = was_allowed;
    }

    pub(super) fn script(&mut self, text: &str) {
        self.with_source(excerpt(text.trim()), |walker| {
            if walker.spend(3 * text.len()) {
                let parsed = parse(text);
                if parsed.is_ambiguous {
                    walker.ask("cannot be read with certainty as bash");
                }
                walker.block(&parsed.script);
            }
        });
    }

    fn block(&mut self, script: &Script) {
        let ends_list = |pipeline: &Pipeline| matches!(pipeline.end, End::Line | End::Background);
        self.nested(|walker| {
            for list in script.split_inclusive(ends_list) {
                if list.last().is_some_and(|last| last.end == End::Background) {
                    walker.unordered(|walker| walker.forked(|walker| walker.list(list)));
                } else {
                    walker.list(list);
                }
            }
        });
    }

    fn forked(&mut self, visit: impl FnOnce(&mut Self)) {
        self.forks += 1;
        self.in_child(visit);
        self.forks -= 1;
    }

    /// Follows pipelines joined by `&&` and `||`. The list may stop after any of them.
    fn list(&mut self, list: &[Pipeline]) {
        let mut stopped: Option<State> = None;
        for pipeline in list {
            self.pipeline(&pipeline.stages);
            let stopped = stopped.get_or_insert_with(|| self.state.clone());
            stopped.merge(&self.state);
            if let Some(before_cd) = self.before_cd.take() {
                stopped.folders.merge(&before_cd);
            }
            if pipeline.end != End::And {
                self.state = stopped.clone();
            }
        }
    }

    fn pipeline(&mut self, stages: &[Stage]) {
        if let [only] = stages {
            return self.stage(only);
        }
        let outer = self.input.clone();
        for stage in stages {
            self.forked(|walker| walker.stage(stage));
            let is_from_outside = self.input.is_from_outside || self.output.is_from_outside;
            self.input = Input { is_piped: true, is_from_outside, text: self.output.text.take() };
        }
        self.input = outer;
    }

    fn stage(&mut self, stage: &Stage) {
        if !self.spend(8) {
            return;
        }
        if !stage.source.is_empty() {
            self.source.clone_from(&stage.source);
        }
        let outer = self.input.clone();
        for (redirect, word) in &stage.redirects {
            self.redirect(*redirect, word);
        }
        match &stage.compound {
            Some(compound) => self.compound(compound),
            None => self.simple(&stage.words),
        }
        self.input = outer;
    }

    fn redirect(&mut self, redirect: Redirect, word: &Word) {
        if redirect == Redirect::Text {
            return self.input = Input { text: Some(self.value(word).text.into()), ..Input::default() };
        }
        for target in self.expand(word) {
            match redirect {
                Redirect::Read => {
                    self.touch(&target, Access::Read);
                    self.input = Input { is_piped: target.text.starts_with("/dev/"), ..Input::default() };
                    self.input.is_piped &= target.text != "/dev/null";
                }
                Redirect::Duplicate if target.text.chars().all(|c| c.is_ascii_digit() || c == '-') => {}
                _ => {
                    if redirect == Redirect::Append {
                        self.append(&target);
                    } else {
                        self.overwrite(&target);
                    }
                    if self.source.starts_with("curl ") || self.source.starts_with("wget ") {
                        self.downloads.insert(target.program());
                    }
                }
            }
        }
    }

    fn compound(&mut self, compound: &Compound) {
        match compound {
            Compound::Group(body) => self.block(body),
            Compound::Subshell(body) => self.in_child(|walker| walker.block(body)),
            Compound::Branches(branches) => {
                for branch in branches {
                    self.optional_block(branch);
                }
            }
            Compound::Loop(body) => {
                let before = self.state.clone();
                self.unordered(|walker| walker.optional_block(body));
                if self.state.folders != before.folders {
                    self.state.folders = Folders::default();
                }
                if self.state != before {
                    self.optional_block(body);
                }
            }
            Compound::For { variable, values, body } => {
                let mut values: Vec<_> = values.iter().flat_map(|word| self.expand(word)).collect();
                if values.is_empty() {
                    values.push(Arg::unknown());
                }
                self.check_variable(variable);
                for value in values {
                    self.state.set(variable, value);
                    self.unordered(|walker| walker.optional_block(body));
                }
            }
            Compound::Function { name, body } => {
                self.functions.insert(name.clone(), Rc::clone(body));
                self.state.define(name);
                // The function may be called in ways that are not followed, so its body is judged here too.
                self.in_child(|walker| walker.call(name, &[]));
            }
            Compound::Expression(word) => {
                let text = self.value(word).text;
                self.subscripts(&text);
            }
        }
    }

    fn optional_block(&mut self, body: &Script) {
        let skipped = self.state.clone();
        self.block(body);
        self.state.merge(&skipped);
    }

    /// Follows a call of the function `name`, if the script has defined one.
    pub(super) fn call(&mut self, name: &str, args: &[Arg]) {
        let Some(body) = self.functions.get(name).cloned() else { return };
        match self.calls.iter().find(|(active, _)| active == name) {
            Some((_, forks)) if self.forks > *forks => self.report(Approval::Deny, "is part of a fork bomb"),
            Some(_) => {}
            None => self.with_source(self.source.clone(), |walker| {
                walker.calls.push((name.to_owned(), walker.forks));
                walker.state.set_arguments(args);
                walker.block(&body);
                walker.state.set_arguments(&[]);
                walker.calls.pop();
            }),
        }
    }

    /// Follows `code` that a shell is given as text.
    pub(super) fn shell_code(&mut self, code: &Arg) {
        if code.is_computed() {
            self.ask("runs text that is only known when it runs");
        }
        self.script(&code.text);
    }

    /// Judges the running of a script file. Its text is not read, so it is allowed unless it was just
    /// downloaded.
    pub(super) fn script_file(&mut self, file: &Arg) {
        if self.downloads.contains(&file.program()) {
            self.ask("runs a file that it has just downloaded");
        }
    }

    /// Bash runs a substitution in an array subscript even if it was quoted.
    pub(super) fn subscripts(&mut self, text: &str) {
        if text.contains("[$(") || text.contains("[`") {
            self.ask("hides a command in an array subscript");
        }
    }
}
