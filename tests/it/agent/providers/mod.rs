//! The model client, through the real binary, against a mock of each provider.

mod endings;
mod failures;
mod gateways;
mod replies;
mod sdks;
mod settings;

use serde_json::{Value, json};
use toolrack::Format;

use super::mock::{Mock, Scripted};
use crate::support::{Run, Sandbox};

const TOOLS: &str = "
tools:
  note:
    description: Keep a note.
    toolset: notes
    parameters: { text: { type: string, description: The note. } }
    command: [tee, -a, notes]
";

/// Its one tool leaves a trace of each call in the file `notes`. `model` goes under `model:`.
fn notebook(model: &str) -> Sandbox {
    let sandbox = Sandbox::configured(&format!("{TOOLS}model: {{ {model} }}\n"), "default: [notes]");
    sandbox.write("notes", "");
    sandbox
}

fn note(id: &str, text: &str) -> Scripted {
    Scripted::calls(&[(id, "note", json!({ "text": text }))])
}

/// The text of each call that ran.
fn notes(sandbox: &Sandbox) -> Vec<String> {
    let written = sandbox.read("notes");
    let calls = serde_json::Deserializer::from_str(&written).into_iter::<Value>();
    calls.map(|call| call.unwrap()["text"].as_str().unwrap().to_owned()).collect()
}

fn ask_with(sandbox: &Sandbox, flags: &[String]) -> Run {
    let fixed = ["agent", "Take notes.", "--json", "--yes", "--no-store", "--system", "Be brief."];
    sandbox.run(&fixed.into_iter().chain(flags.iter().map(String::as_str)).collect::<Vec<_>>())
}

fn events(run: &Run, kind: &str) -> Vec<Value> {
    run.json_lines().into_iter().filter(|event| event["type"] == kind).collect()
}

/// A conversation that has ended.
struct Talk {
    mock: Mock,
    run: Run,
    notes: Vec<String>,
}

impl Talk {
    fn with(model: &str, format: Format, replies: Vec<Scripted>) -> Self {
        let (mock, sandbox) = (Mock::script(format, replies), notebook(model));
        let run = ask_with(&sandbox, &mock.flags());
        Self { mock, run, notes: notes(&sandbox) }
    }

    /// The model gives these replies, and then its answer, which the agent has to reach.
    #[track_caller]
    fn completed(format: Format, replies: impl Into<Vec<Scripted>>) -> Self {
        let talk = Self::with("", format, [replies.into(), vec![Scripted::text("Done.")]].concat());
        assert_eq!(talk.run.code, 0, "{format}: {}", talk.run.stderr);
        assert_eq!(talk.end()["answer"], "Done.", "{format}");
        talk
    }

    fn end(&self) -> Value {
        events(&self.run, "end").pop().unwrap()
    }

    /// The last request, as it was written.
    fn last_body(&self) -> String {
        self.mock.seen().pop().unwrap().body
    }
}
