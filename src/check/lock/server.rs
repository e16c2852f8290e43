//! Every key of a mounted server, with what a change of it means.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Impact::{self, Breaking, Drift, Widening};
use super::policy::is_default;
use crate::Approval;
use crate::engine::config::duration;
use crate::engine::config::keys::McpServer;
use crate::engine::config::policy::widens;
use crate::engine::tool::units::Time;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Server {
    #[serde(skip_serializing_if = "is_default")]
    command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    url: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    approval: Option<Approval>,
    #[serde(skip_serializing_if = "is_default")]
    trust: bool,
    #[serde(skip_serializing_if = "is_default")]
    stateful: bool,
    #[serde(skip_serializing_if = "is_default")]
    disabled: bool,
    #[serde(skip_serializing_if = "is_default")]
    timeout: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    startup_timeout: Option<Time>,
}

impl Server {
    pub(super) fn of(server: &McpServer) -> Self {
        let McpServer {
            command,
            env,
            cwd,
            url,
            headers,
            approval,
            trust,
            stateful,
            enabled,
            timeout,
            startup_timeout,
        } = server;
        let time = |text: &Option<String>| text.as_deref().and_then(duration).map(Time);
        Self {
            command: command.clone(),
            env: env.clone().into_iter().flatten().collect(),
            cwd: cwd.clone(),
            url: url.clone(),
            headers: headers.clone().into_iter().flatten().collect(),
            approval: *approval,
            trust: *trust == Some(true),
            stateful: *stateful == Some(true),
            disabled: *enabled == Some(false),
            timeout: time(timeout),
            startup_timeout: time(startup_timeout),
        }
    }

    /// Each key of YAML that differs from `old`.
    pub(super) fn changes(&self, old: &Self) -> Vec<(&'static str, Impact)> {
        let Self {
            command,
            env,
            cwd,
            url,
            headers,
            approval,
            trust,
            stateful,
            disabled,
            timeout,
            startup_timeout,
        } = self;
        let of_approval = match approval {
            Some(Approval::Deny) => Breaking,
            now => widens(now.unwrap_or_default() < old.approval.unwrap_or_default()),
        };
        let keys = [
            ("command", *command != old.command, Widening),
            ("env", *env != old.env, Widening),
            ("cwd", *cwd != old.cwd, Widening),
            ("url", *url != old.url, Widening),
            ("headers", *headers != old.headers, Widening),
            ("approval", *approval != old.approval, of_approval),
            ("trust", *trust != old.trust, widens(*trust)),
            ("stateful", *stateful != old.stateful, widens(old.stateful)),
            ("enabled", *disabled != old.disabled, if *disabled { Breaking } else { Widening }),
            ("timeout", *timeout != old.timeout, Drift),
            ("startup_timeout", *startup_timeout != old.startup_timeout, Drift),
        ];
        keys.into_iter().filter(|(_, differs, _)| *differs).map(|(key, _, impact)| (key, impact)).collect()
    }
}
