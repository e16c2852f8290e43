//! Commands and scripts, through a real session with the built-in tools.

mod background;
mod code;
#[cfg(target_os = "linux")]
mod everyday;
mod foreground;
#[cfg(target_os = "linux")]
mod guards;
#[cfg(target_os = "linux")]
pub(crate) mod kernels;
#[cfg(target_os = "linux")]
mod lifetime;
#[cfg(target_os = "linux")]
mod resources;
#[cfg(target_os = "linux")]
mod sandbox;

use serde_json::{Value, json};
use toolrack::{Outcome, Rack, Session, SessionBuilder};

use crate::support::Sandbox;

/// A project folder with a temporary folder of its own, so that the home around them is outside both.
struct Desk {
    place: Sandbox,
    rack: Rack,
    session: Session,
}

impl Desk {
    async fn new(tools: &str) -> Self {
        Self::with(tools, |session| session).await
    }

    async fn with(tools: &str, choose: impl FnOnce(SessionBuilder) -> SessionBuilder) -> Self {
        let place = Sandbox::configured(tools, "");
        let path = |name: &str| place.dir().with_file_name(name).to_str().unwrap().to_owned();
        std::fs::create_dir(path("tmp")).unwrap();
        let rack = place.rack().config_dir(place.dir().join("conf")).var("TMPDIR", path("tmp"));
        let rack = rack.build().await.unwrap();
        let session = choose(rack.session().root(place.dir())).open().await.unwrap();
        Self { place, rack, session }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.session.call(tool, &arguments.to_string()).await
    }

    /// The content of a call that has to succeed.
    async fn ok(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.call(tool, arguments).await;
        assert!(outcome.is_ok(), "{}", outcome.content());
        outcome.content().to_owned()
    }

    async fn run(&self, command: &str) -> String {
        self.call("terminal", json!({ "command": command })).await.content().to_owned()
    }
}

/// The first `session_id` in a result.
fn job_in(content: &str) -> &str {
    &content[content.find("proc_").unwrap_or_else(|| panic!("no id in {content}"))..][..17]
}

fn first_line(content: &str) -> &str {
    content.lines().next().unwrap()
}
