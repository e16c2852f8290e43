//! Waves of 200 sessions at once: every call gets one result, and nothing is left behind.

use std::alloc::System;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::runtime::Runtime;
use tokio::sync::Barrier;
use tokio::task::JoinSet;
use toolrack::{Builtins, Call, EventKind, Outcome, Rack, Session, State, Status, tool};

use crate::support::{Run, Sandbox};

const SESSIONS: usize = 200;

/// The first wave fills the caches, and the rest are compared with it.
const WAVES: usize = 3;

/// For queues that a busier moment has grown. It is some 330 bytes for each session of the later waves.
const SLACK: usize = 128 << 10;

const KEPT_JOURNALS: usize = 8;

/// The resident size would not do: fragmentation moves it by megabytes.
#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Holds the address of the HTTP tools' server, in the process that does the soak.
const SERVER: &str = "SOAK_SERVER";

const TOOLS: &str = "tools:
  say: { description: S., parameters: { text: { type: string } }, command: [printf, '%s', '{{ text }}'] }
  linger: { description: L., command: [sh, -c, 'sleep 600 & : > started; wait'] }
  overrun: { description: O., read_only: true, timeout: 50ms, command: [sh, -c, 'sleep 600 & wait'] }
  fetch: { description: F., read_only: true, http: { url: 'http://${SOAK_SERVER}/answer' } }
  stall: { description: S., read_only: true, timeout: 50ms, http: { url: 'http://${SOAK_SERVER}/never' } }
";

/// A session's own state. The count of its `Arc` tells whether the session has been freed.
struct Tenant(Arc<String>);

/// Says whose session this is, so many times.
#[tool(read_only)]
async fn whose(times: usize, tenant: State<Tenant>) -> String {
    tenant.0.repeat(times)
}

/// Never ends.
#[tool(read_only, timeout = "50ms")]
async fn hang() {
    std::future::pending::<()>().await;
}

/// Panics, without a word on stderr.
#[tool(read_only)]
fn crash() -> bool {
    std::panic::resume_unwind(Box::new("on purpose"))
}

toolrack::registry!(Tools);

#[test]
fn waves_of_sessions_get_one_result_for_each_call_and_leave_nothing_behind() {
    if std::env::var_os(SERVER).is_some() {
        return soak();
    }
    // Descriptors and memory can be counted only in a process that does nothing else.
    let sandbox = Sandbox::configured(TOOLS, "").with_var(SERVER, &serve());
    let script = r#"ulimit -n "$(ulimit -Hn)"; exec "$0" soak::waves --nocapture"#;
    let mut command =
        sandbox.program("sh", &["-c", script, std::env::current_exe().unwrap().to_str().unwrap()]);
    let report = Run::from(command.output().unwrap()).exits(0).stdout;
    print!("{report}");
    assert_eq!(report.matches("after wave").count(), WAVES);
}

/// Answers `/answer`, and holds any other request until its client hangs up.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            std::thread::spawn(move || {
                let (mut stream, mut head) = (BufReader::new(stream?), String::new());
                while stream.read_line(&mut head)? > 2 {}
                if head.starts_with("GET /answer") {
                    let answer = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 7\r\n\r\nfetched";
                    stream.get_mut().write_all(answer.as_bytes())?;
                }
                stream.read_to_end(&mut Vec::new())
            });
        }
    });
    address
}

fn soak() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap();
    let rack = Rack::builder().tools(Tools).tools(Builtins).config_dir("conf").data_dir("data");
    let rack = runtime.block_on(rack.build()).unwrap();
    // The first program starts the one process that stays, to end the others if this one is killed.
    let first = runtime.block_on(rack.session().disable(["whose"]).open()).unwrap();
    assert!(runtime.block_on(first.call("say", r#"{"text":"x"}"#)).is_ok());
    runtime.block_on(first.close());
    drop(first);
    let (idle, mut memory) = (Held::now(&runtime, &[]), Vec::new());
    for number in 0..WAVES {
        let tenants: Vec<_> = (0..SESSIONS).map(|index| Arc::new(format!("t{number}-{index}"))).collect();
        let calls = runtime.block_on(wave(&rack, &tenants));
        // Killed processes and dropped tasks take a moment to go.
        for _ in 0..1000 {
            if Held::now(&runtime, &tenants) == idle {
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let held = Held::now(&runtime, &tenants);
        assert_eq!(held, idle, "after wave {number}");
        let heap = HEAP.stats();
        memory.push(heap.bytes_allocated - heap.bytes_deallocated);
        println!("after wave {number}: {calls} calls, {} bytes in use, {held:?}", memory[number]);
    }
    assert!(memory[WAVES - 1] < memory[0] + SLACK, "the bytes in use grow: {memory:?}");
}

/// What has to be the same after a wave as before it.
#[derive(Debug, PartialEq)]
struct Held {
    descriptors: usize,
    processes: Vec<String>,
    tasks: usize,
    sessions: usize,
}

impl Held {
    fn now(runtime: &Runtime, tenants: &[Arc<String>]) -> Self {
        Self {
            descriptors: descriptors(),
            processes: processes(),
            tasks: runtime.metrics().num_alive_tasks(),
            sessions: tenants.iter().filter(|tenant| Arc::strong_count(tenant) > 1).count(),
        }
    }
}

/// Less the few journals that a rack keeps open for its next commands.
fn descriptors() -> usize {
    let open = fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| entry.ok()?.path().read_link().ok());
    let (journals, others): (Vec<_>, Vec<_>) =
        open.partition(|file| file.iter().any(|part| part == "watches"));
    others.len() + journals.len().saturating_sub(KEPT_JOURNALS)
}

/// This process's children, zombies too, and the orphans that work in a session's folder.
fn processes() -> Vec<String> {
    let (own, roots) = (std::process::id().to_string(), std::env::current_dir().unwrap().join("roots"));
    let ours = |folder: PathBuf| {
        let stat = fs::read_to_string(folder.join("stat")).ok()?;
        let (name, rest) = stat.rsplit_once(") ")?;
        let is_inside = folder.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&roots));
        (is_inside || rest.split(' ').nth(1)? == own)
            .then(|| format!("{name}) zombie: {}", rest.starts_with('Z')))
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| ours(entry.ok()?.path())).collect()
}

/// Gives the number of calls.
async fn wave(rack: &Rack, tenants: &[Arc<String>]) -> usize {
    let (together, mut visits) = (Arc::new(Barrier::new(tenants.len())), JoinSet::new());
    for (index, tenant) in tenants.iter().enumerate() {
        visits.spawn(visit(rack.clone(), index, Arc::clone(tenant), Arc::clone(&together)));
    }
    visits.join_all().await.into_iter().sum()
}

/// One session's life. Each of four ways to start a process meets each of five ways to end.
async fn visit(rack: Rack, index: usize, tenant: Arc<String>, together: Arc<Barrier>) -> usize {
    let mut visitor = Visitor::open(&rack, &tenant).await;
    let tenant = tenant.as_str();
    together.wait().await;

    let slow = ["hang", "stall", "overrun", "hang", "stall"][index % 5];
    assert_eq!(visitor.run(&[(slow, json!({}))]).await[0].status(), Status::Timeout);
    let (starter, arguments) = match index % 4 {
        0 => ("say", json!({ "text": tenant })),
        1 => ("terminal", json!({ "command": format!("echo {tenant}"), "pty": index % 8 == 1 })),
        2 => ("terminal", json!({ "command": format!("sleep 600 & echo {tenant}") })),
        _ => ("terminal", json!({ "command": "sleep 600", "background": true, "pty": index % 8 == 3 })),
    };
    let calls = [
        (("whose", json!({ "times": 1 })), Status::Ok, tenant),
        (("crash", json!({})), Status::Error, "Error:"),
        (("write_file", json!({ "path": "note", "content": tenant })), Status::Ok, "note"),
        (("fetch", json!({})), Status::Ok, "fetched"),
        ((starter, arguments), Status::Ok, if index % 4 == 3 { "proc_" } else { tenant }),
        (("read_file", json!({ "path": "note" })), Status::Ok, tenant),
        (("whose", json!({ "times": 15_000 })), Status::Ok, "bytes left out"),
        (("whose", json!({ "times": "many" })), Status::Error, "invalid arguments"),
    ];
    let outcomes = visitor.run(&calls.clone().map(|(call, ..)| call)).await;
    for (outcome, (call, status, text)) in outcomes.iter().zip(calls) {
        assert!(outcome.status() == status && outcome.content().contains(text), "{call:?}: {outcome:?}");
    }
    if index.is_multiple_of(20) {
        reload(&rack, tenant).await;
    }
    visitor.session.refresh().await.unwrap();
    together.wait().await;
    visitor.leave(index).await
}

async fn reload(rack: &Rack, tenant: &str) {
    fs::write(tenant, format!("{TOOLS}  {tenant}: {{ description: New., command: [echo] }}\n")).unwrap();
    fs::rename(tenant, "conf/tools.yaml").unwrap();
    rack.reload().await.unwrap();
}

struct Visitor {
    session: Session,
    /// The ids of the calls that were made, and of those that an event has called finished.
    made: Vec<String>,
    finished: Arc<Mutex<Vec<String>>>,
}

impl Visitor {
    async fn open(rack: &Rack, tenant: &Arc<String>) -> Self {
        let (root, finished) = (Path::new("roots").join(&**tenant), Arc::<Mutex<Vec<_>>>::default());
        fs::create_dir_all(&root).unwrap();
        let heard = Arc::clone(&finished);
        let session =
            rack.session().toolsets(["soak", "default", "file", "terminal"]).on_event(move |event| {
                if matches!(event.kind(), EventKind::Finished { .. }) {
                    heard.lock().unwrap().push(event.call_id().to_owned());
                }
            });
        let session = session.root(root).scope(tenant).state(Tenant(Arc::clone(tenant))).audit("audit.jsonl");
        Self { session: session.assume_yes(true).open().await.unwrap(), made: Vec::new(), finished }
    }

    async fn run(&mut self, calls: &[(&str, Value)]) -> Vec<Outcome> {
        let ids: Vec<_> = (self.made.len()..).take(calls.len()).map(|id| format!("{id:02}")).collect();
        self.made.extend(ids.clone());
        let calls =
            ids.iter().zip(calls).map(|(id, (name, arguments))| Call::new(id, *name, arguments.to_string()));
        let outcomes = self.session.run(calls.collect::<Vec<_>>()).await.into_outcomes();
        assert_eq!(outcomes.iter().map(Outcome::id).collect::<Vec<_>>(), ids);
        outcomes
    }

    /// Ends the session, in three cases out of five while a program runs. Gives the number of its calls.
    async fn leave(mut self, index: usize) -> usize {
        let (session, marker) = (self.session.clone(), self.session.root().join("started"));
        let started = async {
            while !marker.exists() {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let lingering = match index % 3 {
            0 => ("terminal", json!({ "command": "sleep 600 & : > started; wait" })),
            _ => ("linger", json!({})),
        };
        let calls = [lingering, ("say", json!({ "text": "late" }))];
        match index % 5 {
            0 => session.close().await,
            1 => {}
            2 => tokio::select! {
                outcomes = self.run(&calls[..1]) => panic!("{outcomes:?}"),
                () = started => {}
            },
            way => {
                let stop = async {
                    started.await;
                    if way == 3 { session.cancel() } else { session.close().await }
                };
                let (outcomes, ()) = tokio::join!(self.run(&calls), stop);
                assert!(outcomes.iter().all(|outcome| outcome.status() == Status::Cancelled), "{outcomes:?}");
            }
        }
        let mut finished = self.finished.lock().unwrap().clone();
        finished.sort();
        assert_eq!(finished, self.made);
        finished.len()
    }
}
