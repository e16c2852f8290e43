//! A declared command as `tools.yaml` and the lock have it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Command, Input, argv};
use crate::Tool;
use crate::engine::ext::Vars;
use crate::engine::ext::source::{Flaw, Form, Loading, Programs, Source, SourceKind, ToolKeys};
use crate::engine::ext::source::{Impact, widens};
use crate::sources::binder::Binder;
use crate::sources::parameters::{Signature, input_schema};
use crate::sources::template::mean_the_same;
use crate::sources::{declared, lint, pointer};

pub(crate) const KIND: SourceKind = SourceKind {
    tool: Some(ToolKeys {
        key: "command",
        companions: &["env", "cwd", "stdin"],
        noun: "a `command`",
        purpose: "run a program",
        help_for_list: Some(
            "no shell splits it, so list the program and each argument, as in `[git, log, \"{{ path }}\"]`",
        ),
        form: Form::of::<CommandEntry, Record>(&[]),
    }),
    section: None,
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct CommandEntry {
    #[serde(flatten)]
    signature: Signature,
    /// The program and its arguments, run without a shell. `{{ name }}` is a parameter and `${VAR}`
    /// a variable. Give this or `http`.
    #[schemars(with = "Option<Vec<Argument>>")]
    pub(super) command: Vec<Argument>,
    /// Variables to set for `command`, over the session's own. A value may hold `{{ name }}` and
    /// `${VAR}`.
    pub(super) env: Option<IndexMap<String, String>>,
    /// The folder that `command` runs in, from the session's current folder. It may hold `${VAR}`.
    pub(super) cwd: Option<String>,
    /// What `command` reads on its stdin. It may hold `{{ name }}` and `${VAR}`, and `{{ . }}` is all
    /// the arguments as JSON. Left out, it is those if some parameter is in no template, and otherwise nothing.
    pub(super) stdin: Option<String>,
}

/// One argument, or a list of them that is left out as a whole if a parameter in it is absent.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Argument {
    /// One argument. It is left out if a parameter in it is absent, and repeated for an array.
    One(String),
    /// Arguments that belong together, such as `[-n, "{{ count }}"]`.
    Group(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    command: Vec<Argument>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    stdin: Option<String>,
    #[serde(default)]
    allow_dash: BTreeSet<String>,
}

impl Source for CommandEntry {
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        Vec::from_iter(declared::tool(&self.signature, loading, |binder| Command::new(self, binder)))
    }

    fn record(&self) -> Value {
        json!(Record {
            command: self.command.clone(),
            env: self.env.clone().into_iter().flatten().collect(),
            cwd: self.cwd.clone(),
            stdin: self.stdin.clone(),
            allow_dash: self.signature.dashed(),
        })
    }

    fn impact(&self, _: &str, old: &Value, new: &Value) -> Impact {
        widens(!mean_the_same(old, new))
    }

    fn signature_flaws(entry: &Value) -> Vec<Flaw> {
        declared::signature_flaws(entry)
    }

    fn lints(&self, _: &str) -> Vec<Flaw> {
        let mut flaws = lint::idle_keywords(&self.signature, true);
        let schema = input_schema(&self.signature, &mut Vec::new());
        let mut binder = Binder::new(schema.as_ref(), &self.signature, Vec::new());
        if let Some(command) = Command::new(self, &mut binder) {
            argv::dangling_options(&command.groups, &mut flaws);
            argv::moving_arguments(&command.groups, &mut flaws);
            argv::shell_operators(&command.groups, &mut flaws);
            let alone = command.groups.iter().filter(|group| !group.is_list).flat_map(|group| &group.words);
            for word in alone {
                let other_way = ", or put it in a list of its own if all of it should go";
                flaws.extend(lint::lost_words(&word.template, &word.at, other_way));
            }
            if !matches!(command.input, Input::Arguments) {
                let help = "write `stdin: \"{{ . }}\"`, or remove `nullable`";
                flaws.extend(lint::unsent_nulls(&self.signature, |_| false, help));
                if let Some(schema) = &schema {
                    let places = "`command`, `env` or `stdin`";
                    flaws.extend(lint::unsent(schema, &binder.used, &self.signature, "command", places));
                }
            }
        }
        // The arguments are passed over, since they may hold code with variables of its own.
        let env = self.env.iter().flatten().map(|(name, text)| (pointer("/env", name), text));
        lint::bare_variables(env.chain(self.cwd.iter().map(|cwd| ("/cwd".to_owned(), cwd))), &mut flaws);
        flaws
    }

    fn programs(&self, vars: &Vars) -> Option<Programs> {
        let words = self.command.iter().flat_map(|argument| match argument {
            Argument::One(word) => std::slice::from_ref(word),
            Argument::Group(words) => words,
        });
        Some(Programs::of_command(words, self.cwd.as_ref(), self.env.as_ref(), vars))
    }
}
