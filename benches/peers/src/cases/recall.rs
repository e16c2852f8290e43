//! `session_search` in a million messages, against a tenth of that.

use std::time::Instant;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::side::{Side, Unit};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use toolrack::{Builtins, Rack, Session};

const TABLES: &str = include_str!("../../../../src/agent/conversations/schema.sql");
const PER_CONVERSATION: u32 = 50;
/// How many messages have the rare word, whatever the size of the store.
const RARE: u32 = 10;
const CALLS_PER_ROUND: u32 = 20;

pub fn run() -> Result<()> {
    let runtime = peers::add::runtime()?;
    let [large, small] = [1_000_000, 100_000].map(|messages| Store::new(messages, &runtime));
    let stores = [large?, small?];
    for (work, query, target) in [
        ("a rare word", "zanzibar", Target::AtMost(3.0)),
        ("a word that every message has", "the", Target::AtMost(3.0)),
        ("both words", "the zanzibar", Target::None),
    ] {
        compare(work, 10, target, stores.each_ref().map(|store| store.side(query, &runtime)))?;
    }
    Ok(())
}

struct Store {
    messages: u32,
    session: Session,
    _home: TempDir,
}

impl Store {
    /// Only the messages are written here. toolrack indexes them itself, in the first search.
    fn new(messages: u32, runtime: &Runtime) -> Result<Self> {
        let home = TempDir::new()?;
        let sql = rusqlite::Connection::open(home.path().join("conversations.db"))?;
        sql.execute_batch(&format!(
            "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = 1; {TABLES};
             INSERT INTO scopes VALUES (1, 'null')",
            i32::from_be_bytes(*b"trcv")
        ))?;
        for key in 0..messages / PER_CONVERSATION {
            sql.execute(
                "INSERT INTO conversations VALUES (?1, printf('c%09x', ?1), 1, 'agent', x'2f', ?1, ?1, ?2, 0, 0)",
                [key, PER_CONVERSATION],
            )?;
            sql.execute("INSERT INTO setups VALUES (?, 'openai', 'model', '', '')", [key])?;
        }
        let mut random = fastrand::Rng::with_seed(7);
        for index in 0..messages {
            // Twenty of 50,000 words, whose frequencies fall as those of a language do.
            let words: String =
                (0..20).map(|_| format!(" w{}", 50_000f64.powf(random.f64()) as u32)).collect();
            let rare = if index % (messages / RARE) == 7 { " zanzibar" } else { "" };
            let role = ["user", "assistant"][index as usize % 2];
            let body = json!({ "role": role, "content": format!("the{words}{rare}") }).to_string();
            sql.prepare_cached("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, '[]')")?.execute((
                index / PER_CONVERSATION,
                index % PER_CONVERSATION + 1,
                role,
                body,
            ))?;
        }
        sql.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?;
        drop(sql);

        let rack = runtime.block_on(Rack::builder().tools(Builtins).data_dir(home.path()).build())?;
        let session = runtime.block_on(rack.session().toolsets(["session_search"]).open())?;
        let first = runtime.block_on(session.call("session_search", r#"{"query": "zanzibar"}"#));
        ensure!(first.content().contains(&format!(" of {RARE};")), "not all found: {}", first.content());
        Ok(Self { messages, session, _home: home })
    }

    /// Its answer is the last line, which has the counts.
    fn side<'a>(&'a self, query: &str, runtime: &'a Runtime) -> Side<'a> {
        let arguments = json!({ "query": query }).to_string();
        Side::new(&self.messages.to_string(), Unit::Seconds, move || {
            let (started, mut answer) = (Instant::now(), String::new());
            for _ in 0..CALLS_PER_ROUND {
                let outcome = runtime.block_on(self.session.call("session_search", &arguments));
                ensure!(outcome.is_ok(), "{}", outcome.content());
                outcome.content().lines().last().unwrap_or_default().clone_into(&mut answer);
            }
            Ok((started.elapsed().as_secs_f64() / f64::from(CALLS_PER_ROUND), answer))
        })
    }
}
