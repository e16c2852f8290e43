//! Checks the entries of `mcp_servers`.

use super::policy::Reader;
use super::server_of;
use crate::engine::config::declared::Declaration;
use crate::engine::config::keys::McpServer;
use crate::engine::config::{Code, Config, step};
use crate::sources::mcp::{MAX_SERVER_NAME, local_name};
use crate::sys::text::name::is_legal;
use crate::sys::text::show::excerpt;

impl Reader<'_> {
    pub(super) fn verify_servers(&mut self, config: &Config) {
        for (name, server) in &config.tools.mcp_servers {
            let pointer = format!("/mcp_servers/{}", step(name));
            if !is_legal(name)
                || format!("{name}_").contains("__")
                || name.len() > MAX_SERVER_NAME
                || name == "all"
            {
                let message = format!("`{}` cannot start the names of a server's tools", excerpt(name));
                let help =
                    "use at most 40 ASCII letters, digits, `_` and `-`, with no `__` and no `_` at the end";
                self.error(Code::InvalidName, self.yaml.key(&pointer), message, help);
            }
            self.verify_time(server.timeout.as_deref(), &format!("{pointer}/timeout"));
            self.verify_time(server.startup_timeout.as_deref(), &format!("{pointer}/startup_timeout"));
            if !self.yaml.is_damaged(&pointer) {
                self.verify_route(server, &pointer);
            }
        }
        for (name, given) in config.tools.tools.iter().filter(|(name, _)| !is_legal(name)) {
            let Some(server) =
                server_of(config, name).filter(|_| given.declaration == Declaration::default())
            else {
                continue;
            };
            let help = match name.contains('*') {
                true => "name one tool; `approval` and `timeout` can be set on the server for all".to_owned(),
                false => format!("here it is called `{}`", local_name(server, &name[server.len() + 2..])),
            };
            let message = format!("no tool can be called `{}`", excerpt(name));
            self.error(Code::InvalidName, self.yaml.key(&format!("/tools/{}", step(name))), message, help);
        }
    }

    fn verify_route(&mut self, server: &McpServer, pointer: &str) {
        let McpServer { command, env, cwd, url, headers, .. } = server;
        let mut wrong = |inner: &str, message: &str, help: &str| {
            self.error(Code::InvalidValue, self.yaml.key(&format!("{pointer}{inner}")), message, help);
        };
        let (is_program, is_remote) =
            (command.is_some() || env.is_some() || cwd.is_some(), url.is_some() || headers.is_some());
        if is_program == is_remote || command.is_none() && url.is_none() {
            let help = "give it either `command` with any `env` and `cwd`, or `url` with any `headers`";
            wrong("", "it is not clear how to reach this server", help);
        }
        let program = command.iter().flatten().next();
        if program.is_some_and(|name| name.contains(' ') && !name.contains(['/', '$'])) {
            let message = "no shell splits this, so all of it would be taken for a program's name";
            wrong("/command", message, "write each argument as an item of its own: `[npx, -y, a-server]`");
        }
        let is_address = |url: &str| ["http://", "https://", "${"].iter().any(|start| url.starts_with(start));
        if url.as_ref().is_some_and(|url| !is_address(&url.to_ascii_lowercase())) {
            wrong("/url", "this is not an HTTP address", "start it with `https://` or `http://`");
        }
        for (name, _) in
            env.iter().flatten().filter(|(name, _)| name.is_empty() || name.contains(['=', '\0']))
        {
            let message =
                format!("`{}` cannot name a variable", excerpt(name.split('=').next().unwrap_or_default()));
            wrong(&format!("/env/{}", step(name)), &message, "write `NAME: value`");
        }
    }
}
