//! Tools that exist only at run time: those that YAML declares as a command or an HTTP request, and
//! those of mounted servers.

mod arguments;
mod binder;
mod command;
mod defaults;
mod http;
mod lint;
pub(crate) mod mcp;
mod parameters;
mod slot;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;

use self::arguments::Reader;
use self::binder::Binder;
use self::command::Command;
use self::http::Endpoint;
pub(crate) use self::lint::lint;
#[cfg(any(fuzzing, test))]
pub(crate) use self::template::fuzz;
use crate::engine::config::Flaw;
use crate::engine::config::declared::Declaration;
use crate::engine::tool::Origin;
use crate::engine::tool::glue::{Failure, Handled};
use crate::{Code, Context, Tool};

/// What a declared tool does, with its templates parsed.
enum Action {
    Command(Command),
    Http(Endpoint),
}

/// Makes the tool that `declaration` describes, and lists what is wrong with it. Every flaw is an
/// error that must stop the load. There is still a tool if only defaults are at fault, so that a
/// check can go on to the rest of it. This runs for every tool at every start, so it must be cheap.
pub(crate) fn declare(
    name: &str,
    description: &str,
    origin: Origin,
    declaration: &Declaration,
) -> (Option<Tool>, Vec<Flaw>) {
    let mut flaws = Vec::new();
    let schema = parameters::input_schema(declaration, &mut flaws).map(Arc::new);
    let mut binder = Binder::new(schema.as_deref(), declaration, flaws);
    let action = Action::new(declaration, &mut binder);
    let Binder { mut flaws, variables, used, .. } = binder;
    let is_sound = flaws.is_empty();
    flaws.extend(schema.iter().flat_map(|schema| defaults::refused(schema, declaration, &used)));
    let (Some(schema), Some(action), true) = (schema, action, is_sound) else { return (None, flaws) };

    let defaults = declaration.parameters.is_some().then(|| Arc::clone(&schema));
    let is_http = matches!(action, Action::Http(_));
    let program = match &action {
        Action::Command(command) => command.program_on_path().map(str::to_owned),
        Action::Http(_) => None,
    };
    let shared = Arc::new((action, Reader { defaults, is_templated: !used.is_empty() }));
    let described = Arc::clone(&shared);
    let mut tool = Tool::from_text(name, description, schema, origin, move |input| {
        let shared = Arc::clone(&shared);
        Box::pin(async move { shared.0.run(&shared.1, input.text, input.ctx).await })
    });
    tool.action = Some(Arc::new(move |text, ctx| described.0.describe(&described.1.read(text)?.value, ctx)));
    if is_http && !cfg!(feature = "http") {
        tool = tool.check(|_| Err(http::not_compiled()));
    }
    (Some(tool.requires_env(variables).requires_bin(program)), flaws)
}

impl Action {
    fn new(declaration: &Declaration, binder: &mut Binder<'_>) -> Option<Self> {
        let Declaration { command, env, cwd, http, .. } = declaration;
        match (command, http) {
            (Some(argv), None) => Command::new(argv, declaration, binder).map(Self::Command),
            (None, Some(http)) => {
                for (key, _) in [("env", env.is_some()), ("cwd", cwd.is_some())].iter().filter(|key| key.1) {
                    let message = format!("`{key}` is for a `command`, and this tool sends a request");
                    binder.flag(Code::InvalidValue, format!("/{key}"), message, "remove it");
                }
                Some(Self::Http(Endpoint::new(http, binder)))
            }
            (Some(_), Some(_)) => {
                let help = "keep one, or make two tools";
                binder.flag(Code::InvalidValue, "/http", "the tool has both `command` and `http`", help);
                None
            }
            (None, None) => {
                let help = "add `command` to run a program, or `http` to send a request";
                binder.flag(Code::InvalidValue, "", "the tool has neither `command` nor `http`", help);
                None
            }
        }
    }

    /// Exactly what a call would run, for whoever approves it.
    fn describe(&self, arguments: &Value, ctx: &Context) -> crate::Result<String> {
        match self {
            Self::Command(command) => command.describe(arguments, ctx),
            Self::Http(endpoint) => endpoint.describe(arguments, ctx),
        }
    }

    async fn run(&self, reader: &Reader, text: &str, ctx: &Context) -> Handled {
        let arguments = reader.read(text).map_err(Failure::Refused)?;
        match self {
            Self::Command(command) => command.run(&arguments, ctx).await,
            Self::Http(endpoint) => endpoint.call(&arguments, ctx).await,
        }
    }
}

/// The JSON pointer to `key` under `parent`.
fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", crate::sys::json::pointer::step(key))
}

/// The properties that `schema` itself lists.
fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}
