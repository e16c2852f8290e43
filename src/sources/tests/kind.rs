//! A whole kind of source in one file, to show that the trait fits what no shipped kind does yet: an entry that gives
//! a thousand tools at load, and a connection that those tools share with declared ones, across reloads.

use std::path::Path;
use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::ext::source::{
    Flaw, Form, Impact, Loading, Section, Source, SourceKind, ToolKeys, local_name, widens,
};
use crate::sys::sync::lock;
use crate::{Code, Output, Rack, RackBuilder, Tool};

pub(crate) const KIND: SourceKind = SourceKind {
    tool: Some(ToolKeys {
        key: "ledger",
        companions: &[],
        noun: "a `ledger`",
        purpose: "read a ledger",
        help_for_list: None,
        form: Form::of::<Query, Query>(&[]),
    }),
    section: Some(Section {
        key: "ledgers",
        doc: "Ledgers, with a tool for each page.",
        noun: "ledger",
        form: Form::of::<Ledger, Ledger>(&[]),
    }),
};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ledger {
    address: String,
    pages: usize,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Query {
    ledger: String,
}

/// Every connection that has been opened or closed, in order.
static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Connection(String);

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&EVENTS).push(format!("close {}", self.0));
    }
}

impl Ledger {
    fn tool(&self, name: &str, loading: &Loading<'_>) -> Tool {
        let connection = loading.share(self.address.clone(), || {
            lock(&EVENTS).push(format!("open {}", self.address));
            Connection(self.address.clone())
        });
        loading.tool(name, "Read.", Arc::new(json!({ "type": "object" })), move |_, ctx| {
            let text = format!("{} from {}", ctx.tool_name(), connection.0);
            Box::pin(async { Ok(Output::text(text)) })
        })
    }
}

impl Source for Ledger {
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        (0..self.pages)
            .map(|page| self.tool(&local_name(loading.name, &format!("page_{page}")), loading))
            .collect()
    }

    fn record(&self) -> Value {
        json!(self)
    }

    fn impact(&self, key: &str, _: &Value, _: &Value) -> Impact {
        widens(key == "address")
    }

    fn lints(&self, _: &str) -> Vec<Flaw> {
        Vec::from_iter(
            (self.pages == 0).then(|| Flaw::warning(Code::NoEffect, "/pages", "it is empty", "add one")),
        )
    }
}

impl Source for Query {
    fn tools(&self, loading: &mut Loading<'_>) -> Vec<Tool> {
        let Some(ledger) = loading.entry::<Ledger>("ledgers", &self.ledger) else {
            let help = "add it";
            loading.flaws.push(Flaw::error(Code::InvalidValue, "/ledger", "there is no such ledger", help));
            return Vec::new();
        };
        vec![ledger.tool(loading.name, loading)]
    }

    fn record(&self) -> Value {
        json!(self)
    }
}

/// Writes a ledger, a tool that reads it, and `more` entries of `tools`.
fn configure(folder: &Path, address: &str, pages: usize, more: &str) -> RackBuilder {
    let yaml = format!(
        "ledgers:\n  books: {{ address: {address}, pages: {pages} }}\n\
         tools:\n  total: {{ description: Add up., ledger: books }}\n  {more}\n"
    );
    std::fs::write(folder.join("tools.yaml"), yaml).unwrap();
    Rack::builder().config_dir(folder)
}

async fn call(rack: &Rack, tool: &str) -> String {
    rack.session().open().await.unwrap().call(tool, "{}").await.content().to_owned()
}

async fn problems(builder: RackBuilder) -> Vec<String> {
    let report = builder.check().run().await.unwrap();
    report.diagnostics().iter().map(|found| format!("{}: {}", found.code(), found.message())).collect()
}

#[tokio::test]
async fn one_entry_gives_a_toolset_of_a_thousand_tools_that_can_be_tuned() {
    let folder = tempfile::tempdir().unwrap();
    let rack =
        configure(folder.path(), "many", 1000, "books__page_7: { enabled: false }").build().await.unwrap();
    assert_eq!(rack.tools_in("books").unwrap().len(), 1000);
    assert_eq!(call(&rack, "books__page_999").await, "books__page_999 from many");
    assert!(call(&rack, "books__page_7").await.contains("it has `enabled: false`"));
}

#[tokio::test]
async fn a_connection_survives_a_reload_that_leaves_it_alone_and_no_other() {
    let events =
        || lock(&EVENTS).iter().filter(|event| event.contains(" kept-")).cloned().collect::<Vec<_>>();
    let folder = tempfile::tempdir().unwrap();
    let rack = configure(folder.path(), "kept-a", 1000, "").build().await.unwrap();
    assert_eq!(call(&rack, "total").await, "total from kept-a");

    drop(configure(folder.path(), "kept-a", 1001, ""));
    rack.reload().await.unwrap();
    assert_eq!(call(&rack, "books__page_1000").await, "books__page_1000 from kept-a");
    assert_eq!(events(), ["open kept-a"]);

    drop(configure(folder.path(), "kept-b", 1001, ""));
    rack.reload().await.unwrap();
    assert_eq!(call(&rack, "total").await, "total from kept-b");
    assert_eq!(events(), ["open kept-a", "open kept-b", "close kept-a"]);
}

#[tokio::test]
async fn the_lock_records_an_entry_and_its_tools_and_the_kind_judges_their_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = configure(folder.path(), "old", 1000, "").check().lock().await.unwrap();
    let locked: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(locked["rules"]["ledgers"], json!({ "books": { "address": "old", "pages": 1000 } }));
    assert_eq!(locked["tools"]["total"]["ledger"], "books");
    assert_eq!(locked["toolsets"]["books"]["tools"].as_array().unwrap().len(), 1000);
    assert_eq!(problems(configure(folder.path(), "old", 1000, "")).await, [""; 0]);

    let mut found = problems(configure(folder.path(), "new", 999, "")).await;
    found.sort();
    assert_eq!(
        found,
        [
            "lock-breaking: the tool `books__page_999` has been removed",
            "lock-drift: `pages` of the ledger `books` was 1000, and is now 999",
            "lock-widening: `address` of the ledger `books` was old, and is now new",
        ]
    );
}

#[tokio::test]
async fn the_mistakes_in_a_new_kinds_entries_are_found() {
    let folder = tempfile::tempdir().unwrap();
    for (pages, more, expected) in [
        (0, "", "no-effect: it is empty"),
        (1, "other: { description: A., ledger: nope }", "invalid-value: there is no such ledger"),
        (1, "other: { description: A., ledgr: books }", "unknown-key: unknown key `ledgr`"),
        (1, "books__page_1: { enabled: false }", "unknown-tool: there is no tool called `books__page_1`"),
        (10_000, "", "too-large: there are 10001 tools, and the limit is 10,000"),
    ] {
        assert_eq!(problems(configure(folder.path(), "flawed", pages, more)).await, [expected]);
    }
}
