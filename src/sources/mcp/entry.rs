//! An entry of `mcp_servers`, as `tools.yaml` and the lock have it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ServerError;
use super::supervisor::Supervisor;
use super::target::Target;
use crate::engine::ext::source::{
    Connecting, Flaw, Form, Impact, Loading, Programs, Section, Server, ServerPolicy, SharedConnection,
    Source, SourceKind, Time, TrustRule, Unavailable, widens,
};
use crate::engine::ext::{Vars, duration, variables};
use crate::sources::auth::{AuthEntry, Tokens};
use crate::sources::{is_http_address, pointer};
use crate::sys::text::show::excerpt;
use crate::{Code, Tool};

pub(crate) const KIND: SourceKind = SourceKind {
    tool: None,
    section: Some(Section {
        key: "mcp_servers",
        doc: "MCP servers whose tools are offered, as `SERVER__TOOL` in the toolset `SERVER`.",
        noun: "server",
        form: Form::of::<McpServer, Record>(&["headers"]),
    }),
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct McpServer {
    /// The program that serves on stdio, and its arguments.
    #[schemars(length(min = 1))]
    pub(super) command: Option<Vec<String>>,
    /// Variables for that program. Of the rest it inherits only the basic ones, such as `HOME` and `PATH`.
    pub(super) env: Option<IndexMap<String, String>>,
    /// The folder that it runs in, from the session's root.
    pub(super) cwd: Option<String>,
    /// The address of a server that speaks HTTP.
    pub(super) url: Option<String>,
    /// Headers for that address.
    pub(super) headers: Option<IndexMap<String, String>>,
    /// How to sign in at that address.
    pub(super) auth: Option<AuthEntry>,
    /// Whether to believe it when it says that a tool is read-only.
    pub(super) trust: Option<bool>,
    /// `false` withholds all its tools, and never starts it.
    pub(super) enabled: Option<bool>,
    /// How long it may take to start and list its tools, with a unit. The default is `30s`.
    pub(super) startup_timeout: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Record {
    command: Option<Vec<String>>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    auth: Option<AuthEntry>,
    /// Version 1 of the lock has these three here too. Each tool's own record has what they come to.
    #[serde(skip_serializing, rename = "approval")]
    _approval: Option<IgnoredAny>,
    #[serde(skip_serializing, rename = "stateful")]
    _stateful: Option<IgnoredAny>,
    #[serde(skip_serializing, rename = "timeout")]
    _timeout: Option<IgnoredAny>,
    trust: bool,
    disabled: bool,
    startup_timeout: Option<Time>,
}

impl Source for McpServer {
    /// Only checks the entry, since the tools come with a connection.
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        loading
            .flaws
            .extend(self.startup_timeout.as_deref().and_then(|text| Flaw::in_time(text, "/startup_timeout")));
        if !loading.is_damaged {
            self.check_route(&mut loading.flaws);
        }
        Vec::new()
    }

    fn record(&self) -> Value {
        // Every key is named, so that a new one does not compile until it is recorded.
        let Self { command, env, cwd, url, headers, auth, trust, enabled, startup_timeout } = self;
        let time = |text: &Option<String>| text.as_deref().and_then(duration).map(Time);
        json!(Record {
            command: command.clone(),
            env: env.clone().into_iter().flatten().collect(),
            cwd: cwd.clone(),
            url: url.clone(),
            headers: headers.clone().into_iter().flatten().collect(),
            auth: auth.clone(),
            trust: *trust == Some(true),
            disabled: *enabled == Some(false),
            startup_timeout: time(startup_timeout),
            ..Record::default()
        })
    }

    fn impact(&self, key: &str, _old: &Value, new: &Value) -> Impact {
        match key {
            "trust" => widens(new == true),
            "startup_timeout" => Impact::Drift,
            _ => Impact::Widening,
        }
    }

    fn trust_rule(path: &[&str]) -> Option<TrustRule> {
        match path {
            ["startup_timeout"] => Some(TrustRule::Harmless),
            ["trust"] => Some(TrustRule::Switch { on: 1, off: 0 }),
            _ => None,
        }
    }

    fn programs(&self, vars: &Vars) -> Option<Programs> {
        Some(Programs::of_command(self.command.as_ref()?, self.cwd.as_ref(), self.env.as_ref(), vars))
    }

    fn server(&self) -> Option<&dyn Server> {
        Some(self)
    }
}

impl Server for McpServer {
    fn policy(&self) -> ServerPolicy {
        ServerPolicy {
            is_enabled: self.enabled != Some(false),
            unsupported: (!cfg!(feature = "mount")).then(|| ServerError::NotCompiled.into()),
            requires_env: self.required_variables(),
            trusts_hints: self.trust == Some(true),
        }
    }

    fn connect(&self, connecting: Connecting<'_>) -> Result<SharedConnection, Unavailable> {
        let target = Arc::new(Target::new(self, &connecting)?);
        let vars = connecting.vars;
        let tokens = connecting.share_value((), Tokens::default);
        connecting.share(Arc::clone(&target), |start| Supervisor::start(target, vars, tokens, start))
    }
}

impl McpServer {
    /// Returns the variables without which the server cannot be reached.
    pub(super) fn required_variables(&self) -> Vec<String> {
        let values = self.env.iter().chain(&self.headers).flat_map(IndexMap::values);
        let texts = self.command.iter().flatten().chain(&self.cwd).chain(&self.url).chain(values);
        let of_auth = self.auth.iter().flat_map(AuthEntry::variables);
        let names: BTreeSet<_> = texts.flat_map(|text| variables::required(text)).chain(of_auth).collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// Finds the mistakes in how the server is to be reached.
    fn check_route(&self, flaws: &mut Vec<Flaw>) {
        let Self { command, env, cwd, url, headers, auth, .. } = self;
        flaws.extend(
            auth.iter().flat_map(|auth| auth.flaws("/auth", headers.iter().flat_map(IndexMap::keys))),
        );
        let mut wrong = |at: &str, message: &str, help: &str| {
            flaws.push(Flaw::error(Code::InvalidValue, at, message, help).on_key());
        };
        let is_program = command.is_some() || env.is_some() || cwd.is_some();
        let is_remote = url.is_some() || headers.is_some() || auth.is_some();
        if is_program == is_remote || command.is_none() && url.is_none() {
            let help =
                "give it either `command` with any `env` and `cwd`, or `url` with any `headers` and `auth`";
            wrong("", "it is not clear how to reach this server", help);
        }
        let program = command.iter().flatten().next();
        if program.is_some_and(|name| name.contains(' ') && !name.contains(['/', '$'])) {
            let message = "no shell splits this, so all of it would be taken for a program's name";
            wrong("/command", message, "write each argument as an item of its own: `[npx, -y, a-server]`");
        }
        if url.as_ref().is_some_and(|url| !is_http_address(url)) {
            wrong("/url", "this is not an HTTP address", "start it with `https://` or `http://`");
        }
        for (name, _) in
            env.iter().flatten().filter(|(name, _)| name.is_empty() || name.contains(['=', '\0']))
        {
            let message =
                format!("`{}` cannot name a variable", excerpt(name.split('=').next().unwrap_or_default()));
            wrong(&pointer("/env", name), &message, "write `NAME: value`");
        }
    }
}
