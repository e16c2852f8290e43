//! `apis`: the operations of an OpenAPI document as tools, judged by the requests that a server gets.

mod addresses;
mod bodies;
mod changing;
mod definitions;
mod documents;
mod forms;
mod guards;
mod importing;
mod locking;
mod offering;
mod parameters;
mod policy;
mod references;
mod security;
mod slips;
mod types;
#[cfg(feature = "files")]
mod uploads;

use serde_json::{Value, json};

use self::forms::Form;
use crate::loopback::{Mock, response};
use crate::support::Sandbox;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// A project whose only toolset is the API `a`, with the server that its document names.
struct Api {
    sandbox: Sandbox,
    server: Mock,
    form: Form,
}

/// A request as the server got it.
#[derive(Debug)]
struct Request {
    /// The method and the target.
    line: String,
    head: String,
    body: String,
}

impl Api {
    /// With a document of version 3.0, in JSON.
    fn new(paths: Value, types: Value) -> Self {
        Self::of(Form::USUAL, paths, types)
    }

    fn of(form: Form, paths: Value, types: Value) -> Self {
        Self::answering(form, paths, types, |_| json_reply("{}"))
    }

    fn answering(form: Form, paths: Value, types: Value, answer: fn(&str) -> Vec<u8>) -> Self {
        let server = Mock::new(move |_, request| answer(request));
        let api = Self { sandbox: Sandbox::configured("", "default: [a]"), server, form };
        api.write(&form.document(&api.server.host, paths, types)).entry("", "");
        api
    }

    /// Replaces the document.
    fn write(&self, document: &Value) -> &Self {
        self.sandbox.write(self.path(), self.form.text(document));
        self
    }

    /// Changes a document that is in JSON.
    fn edit(&self, change: impl FnOnce(&mut Value)) -> &Self {
        let mut document = serde_json::from_str(&self.sandbox.read(self.path())).unwrap();
        change(&mut document);
        self.write(&document)
    }

    fn path(&self) -> String {
        format!("conf/{}", self.form.file())
    }

    /// Gives the entry these `keys`, and `tools.yaml` these `sections` too.
    fn entry(&self, keys: &str, sections: &str) -> &Self {
        let text = format!("apis:\n  a: {{ openapi: {}, {keys} }}\n{sections}\n", self.form.file());
        self.sandbox.write("conf/tools.yaml", text);
        self
    }

    fn with_var(self, name: &str, value: &str) -> Self {
        Self { sandbox: self.sandbox.with_var(name, value), ..self }
    }

    /// Makes an approved call that has to succeed, and returns the one request that it has sent.
    #[track_caller]
    fn sent(&self, operation: &str, arguments: Value) -> Request {
        let (outcome, mut requests) = self.call(operation, &arguments);
        assert!(outcome["status"] == "ok" && requests.len() == 1, "{:?} {arguments}: {outcome}", self.form);
        Request::of(&requests.remove(0))
    }

    /// Makes an approved call that has to fail with no request, and returns what a model is told.
    #[track_caller]
    fn refusal(&self, operation: &str, arguments: Value) -> String {
        let (outcome, requests) = self.call(operation, &arguments);
        assert!(
            outcome["status"] != "ok" && requests.is_empty(),
            "{:?} {arguments}: {requests:?}",
            self.form
        );
        outcome["content"].as_str().unwrap().to_owned()
    }

    /// Returns the outcome of an approved call, and its requests.
    #[track_caller]
    fn call(&self, operation: &str, arguments: &Value) -> (Value, Vec<String>) {
        let before = self.server.requests().len();
        let (tool, arguments) = (format!("a__{operation}"), arguments.to_string());
        let outcome = self.sandbox.run(&["call", "--yes", "--json", &tool, &arguments]).json();
        (outcome, self.server.requests().split_off(before))
    }

    #[track_caller]
    fn definition(&self, tool: &str) -> Value {
        let tools = self.sandbox.run(&["schema", "--format", "mcp"]).exits(0).json();
        let found = tools.as_array().unwrap().iter().find(|one| one["name"] == tool);
        found.unwrap_or_else(|| panic!("no {tool} in {tools}")).clone()
    }

    /// The schema that a model is shown for an operation.
    #[track_caller]
    fn schema(&self, operation: &str) -> Value {
        self.definition(&format!("a__{operation}"))["inputSchema"].take()
    }

    #[track_caller]
    fn parameters(&self, operation: &str) -> Vec<String> {
        self.schema(operation)["properties"].as_object().unwrap().keys().cloned().collect()
    }

    /// What `check` finds, each as `severity file:line message; help`.
    #[track_caller]
    fn findings(&self) -> Vec<String> {
        let report = self.sandbox.run(&["check", "--format", "json"]).json();
        let line = |found: &Value| {
            let [severity, file, message, help] =
                ["severity", "file", "message", "help"].map(|key| found[key].as_str().unwrap());
            format!("{severity} {file}:{} {message}; {help}", found["line"])
        };
        report["diagnostics"].as_array().unwrap().iter().map(line).collect()
    }

    /// The one thing that `check` finds.
    #[track_caller]
    fn finding(&self) -> String {
        let mut findings = self.findings();
        assert_eq!(findings.len(), 1, "{findings:#?}");
        findings.remove(0)
    }
}

impl Request {
    fn of(text: &str) -> Self {
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let (line, head) = head.split_once(" HTTP/1.1\r\n").unwrap();
        Self { line: line.to_owned(), head: head.to_owned(), body: body.to_owned() }
    }

    /// Every value of the header `name`.
    fn header(&self, name: &str) -> Vec<&str> {
        self.head.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

fn json_reply(body: &str) -> Vec<u8> {
    response("200 OK\ncontent-type: application/json", body)
}

/// A reference to one of the document's named types.
fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn string() -> Value {
    json!({ "type": "string" })
}

fn list_of(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

/// Adds the keys of `more` to `base`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A parameter of version 3.
fn parameter(name: &str, place: &str, schema: Value) -> Value {
    Form::USUAL.parameter(name, place, schema)
}

/// The paths of a document of version 3 with the one operation `op`, which posts a body that it requires.
fn posting(media_type: &str, schema: Value) -> Value {
    Form::USUAL.posting(media_type, schema)
}

/// The paths of a document with the one operation `op`, which gets `path`.
fn getting(path: &str, parameters: &[Value]) -> Value {
    json!({ path: { "get": { "operationId": "op", "parameters": parameters } } })
}
