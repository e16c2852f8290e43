//! The browser tools, on a real Chromium and sites of the tests' own.

mod acting;
mod fidelity;
mod guard;
mod lifetime;
mod offering;
mod site;

use serde_json::{Value, json};
use toolrack::{Outcome, Rack, Session};

use self::site::Site;
use crate::support::Sandbox;

/// A session that may visit `site`, and keeps its profile in the folder `tmp`.
struct Surfer {
    site: Site,
    place: Sandbox,
    rack: Rack,
    session: Session,
}

/// The site under two names, so that a frame can be from another site.
fn allowing(site: &Site) -> String {
    format!("network: {{ allow_hosts: ['127.0.0.1:{0}', 'localhost:{0}'] }}\n", site.port)
}

impl Surfer {
    async fn new(pages: &[(&str, &str)]) -> Self {
        Self::with(pages, "").await
    }

    async fn with(pages: &[(&str, &str)], tools: &str) -> Self {
        let site = Site::serving(pages).await;
        let place = Sandbox::configured(&(allowing(&site) + tools), "");
        let path = |name: &str| place.dir().join(name).to_str().unwrap().to_owned();
        std::fs::create_dir(path("tmp")).unwrap();
        let rack = place.rack().config_dir(path("conf")).var("HOME", path("")).var("TMPDIR", path("tmp"));
        let rack = rack.build().await.unwrap();
        let session = rack.session().root(place.dir()).assume_yes(true).open().await.unwrap();
        Self { site, place, rack, session }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.session.call(&format!("browser_{tool}"), &arguments.to_string()).await
    }

    async fn ok(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.call(tool, arguments).await;
        assert!(outcome.is_ok(), "{tool}: {}", outcome.content());
        println!("{tool}: {}", outcome.content());
        outcome.content().to_owned()
    }

    async fn fails(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.call(tool, arguments).await;
        assert!(!outcome.is_ok(), "{tool}: {}", outcome.content());
        println!("{tool}: {}", outcome.content());
        outcome.content().to_owned()
    }

    async fn open(&self, path: &str) -> String {
        self.ok("navigate", json!({ "url": self.site.url(path) })).await
    }

    async fn click(&self, page: &str, name: &str) -> String {
        self.ok("click", json!({ "ref": reference(page, name) })).await
    }

    async fn fill(&self, page: &str, name: &str, text: &str) -> String {
        self.ok("type", json!({ "ref": reference(page, name), "text": text })).await
    }

    async fn evaluate(&self, expression: &str) -> String {
        self.ok("console", json!({ "expression": expression })).await
    }
}

/// The reference of the element called `name` in a snapshot.
#[track_caller]
fn reference<'a>(page: &'a str, name: &str) -> &'a str {
    let named = page.lines().filter(|line| line.contains(&format!("{name:?}")));
    let found = named.flat_map(str::split_whitespace).find(|word| word.starts_with("@e"));
    found.unwrap_or_else(|| panic!("no {name:?} in {page}"))
}
