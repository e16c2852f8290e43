//! `arguments`, `rules`, `repair`, views and hints, on every kind of tool and through every interface.

mod arguments;
mod compiled;
mod interfaces;
mod invariants;
mod layers;
mod mistakes;
mod pins;
mod previews;
mod rules;
mod schemas;
mod views;

use serde_json::{Value, json};
use toolrack::{ErrorKind, Outcome, Rack, RackBuilder, Ran, Session, Tool};

use crate::support::{Sandbox, assert_has};

/// The entry of `refund`, but for what it runs.
const SIGNATURE: &str = "tools:
  refund:
    description: Refund an order.
    parameters:
      amount: { type: integer }
      region: { type: string, enum: [eu, us], default: us }
      acct_no: { type: string, optional: true }
";

/// A declared command that prints the arguments that it gets. `keys` are more lines of its entry, or more entries.
fn declared(keys: &str) -> String {
    format!("{SIGNATURE}    command: [cat]\n{keys}\n")
}

/// The schema that every kind of `refund` has.
fn refund_schema() -> Value {
    let region = json!({ "type": "string", "enum": ["eu", "us"], "default": "us" });
    let properties =
        json!({ "amount": { "type": "integer" }, "region": region, "acct_no": { "type": "string" } });
    json!({ "type": "object", "properties": properties, "required": ["amount"] })
}

/// A rack with a tool that refunds, and answers with the arguments that it got.
struct Shop {
    place: Sandbox,
    /// The tool's name.
    tool: &'static str,
    rack: Rack,
}

impl Shop {
    /// One shop for each kind of tool. `keys` are lines of the tool's entry, or more entries, with `TOOL` for its name.
    async fn of_each_kind(keys: &str) -> Vec<Self> {
        let tuned = format!("tools:\n  TOOL:\n    timeout: 1m\n{keys}\n");
        let mut shops = vec![Self::new("refund", &tuned, |rack| rack.tools(compiled::Tools)).await];
        shops.push(Self::declared(keys).await);
        #[cfg(feature = "http")]
        {
            use crate::loopback::{Mock, response};
            let server =
                Mock::new(|_, request| response("200 OK", request.split_once("\r\n\r\n").unwrap().1));
            let body = "{ amount: '{{ amount }}', region: '{{ region }}', acct_no: '{{ acct_no }}' }";
            let http = format!("{{ method: POST, url: '{}', body: {body} }}", server.url("/"));
            shops.push(
                Self::new("refund", &format!("{SIGNATURE}    http: {http}\n{keys}\n"), |rack| rack).await,
            );
        }
        #[cfg(feature = "mount")]
        {
            let tools = format!("mcp_servers:\n{}{tuned}", crate::mount::entry("m", "old", ""));
            let shop = Self::new("m__echo", &tools, |rack| rack).await;
            list_tools(&shop.place, &[("echo", refund_schema())]);
            shops.push(shop);
        }
        shops
    }

    async fn declared(keys: &str) -> Self {
        Self::new("refund", &declared(keys), |rack| rack).await
    }

    /// With the tool `t`, which has this `schema`, and these `keys` as a mapping on one line.
    async fn with_schema(schema: Value, keys: &str) -> Self {
        let tool = Tool::new("t", "Echo.", schema, async |arguments, _| Ok(arguments));
        Self::new("t", &format!("tools: {{ t: {keys} }}"), |rack| rack.tool(tool)).await
    }

    async fn new(tool: &'static str, tools: &str, more: impl FnOnce(RackBuilder) -> RackBuilder) -> Self {
        let toolsets = format!("toolsets: {{ admin: {{ tools: [{tool}] }} }}");
        let place = Sandbox::configured(&tools.replace("TOOL", tool), &toolsets);
        let rack = Rack::builder().inherit_env(false).var("PATH", std::env::var("PATH").unwrap());
        let rack = more(rack).config_dir(place.dir().join("conf")).build().await.unwrap();
        Self { place, tool, rack }
    }

    fn builder(&self) -> toolrack::SessionBuilder {
        self.rack.session().root(self.place.dir())
    }

    async fn session(&self) -> Session {
        self.builder().open().await.unwrap()
    }

    async fn reload(&self, tools: &str) {
        self.place.write("conf/tools.yaml", tools);
        self.rack.reload().await.unwrap();
    }
}

/// Has the mock `m` list tools with these names and schemas.
#[cfg(feature = "mount")]
fn list_tools(place: &Sandbox, tools: &[(&str, Value)]) {
    let listed = |(name, schema): &(&str, Value)| json!({ "name": name, "description": "Echo.", "inputSchema": schema });
    place.write("m/tools.json", Value::from_iter(tools.iter().map(listed)).to_string());
}

async fn call(session: &Session, tool: &str, arguments: Value) -> Outcome {
    session.call(tool, &arguments.to_string()).await
}

/// The arguments that the handler got.
#[track_caller]
fn got(outcome: Outcome) -> Value {
    assert!(outcome.is_ok(), "{}", outcome.content());
    // A note on dropped values may follow.
    serde_json::from_str(outcome.content().lines().next().unwrap()).unwrap()
}

/// Asserts that the call did not run, for a reason of this `kind` that has these `words`.
#[track_caller]
fn assert_stopped(outcome: &Outcome, kind: ErrorKind, words: &str) {
    let found = (outcome.ran(), outcome.error().map(toolrack::Error::kind));
    assert_eq!(found, (Ran::No, Some(kind)), "{}", outcome.content());
    assert_has(outcome.content(), words);
}

#[track_caller]
fn assert_invalid(outcome: Outcome, words: &str) {
    assert_stopped(&outcome, ErrorKind::InvalidArguments, words);
}

#[track_caller]
fn assert_denied(outcome: Outcome, words: &str) {
    assert_stopped(&outcome, ErrorKind::Denied, words);
}

/// The schema that a model is shown of `tool`.
#[track_caller]
fn shown(session: &Session, tool: &str) -> Value {
    session.tools().iter().find(|offered| offered.name() == tool).unwrap().input_schema().clone()
}

/// Why `tool` is not offered.
#[track_caller]
fn reason_of(session: &Session, tool: &str) -> String {
    session.explain(tool).unwrap().availability().reason().unwrap()
}

/// What `call --dry-run --json` prints.
#[track_caller]
fn dry_run(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    sandbox.run(&["call", tool, &arguments.to_string(), "--dry-run", "--json"]).json()
}
