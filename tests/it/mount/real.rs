//! Real servers from npm and PyPI, mounted together in a network namespace that has only loopback.
//!
//! `TOOLRACK_TEST_SERVERS` names a folder in which `tests/sdk/servers/package.json` is installed, and its
//! `requirements.txt` in `venv`. The official clients and two of the servers come from `tests/sdk/`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use toolrack::{Dialect, Format};

use super::session_in;
use crate::support::{Sandbox, assert_has};

/// That this is set tells the test that it has been started again, inside the namespace.
const ISOLATED: &str = "TEST_IS_ISOLATED";

const NEEDED: [&str; 3] = ["TOOLRACK_TEST_NPM", "TOOLRACK_TEST_PYTHON", "TOOLRACK_TEST_SERVERS"];

/// How many tools of each server are offered.
const OFFERED: [(&str, usize); 11] = [
    ("devtools", 38),
    ("everything", 13),
    ("fetch", 1),
    ("filesystem", 14),
    ("git", 12),
    ("github", 26),
    ("memory", 9),
    ("notion", 24),
    ("playwright", 25),
    ("thinking", 1),
    ("time", 2),
];

fn needed(variable: &str) -> PathBuf {
    let path = std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}, as .ci/run does"));
    std::path::absolute(path).unwrap()
}

fn is_mounted(name: &str) -> bool {
    name.contains("__")
}

#[test]
#[ignore = "needs Node 22, git, Chromium, iproute2, user namespaces, and tests/sdk/servers installed"]
fn real_servers_are_offered_in_every_format_and_called_by_the_official_clients() {
    if std::env::var_os(ISOLATED).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(trial());
    }
    let program = std::env::current_exe().unwrap();
    let test = std::thread::current().name().unwrap().to_owned();
    let isolating = ["-rn", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh", program.to_str().unwrap()];
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("unshare", &isolating);
    command.args(["--exact", &test, "--ignored"]).env(ISOLATED, "1");
    let run = command.envs(NEEDED.map(|variable| (variable, needed(variable)))).output().unwrap();
    let said = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
    assert!(run.status.success() && said.contains("1 passed"), "{said}");
}

async fn trial() {
    let site = site().await;
    let sandbox = configured(&site);
    sandbox.run(&["lock"]).exits(0);
    sandbox.run(&["check", "--locked", "--deny-warnings"]).exits(0);
    let names = offered_in_every_format(&sandbox).await;

    let calls = calls(&sandbox, &site);
    let asked: Vec<_> = calls.iter().map(|(name, arguments, _)| json!([name, arguments])).collect();
    let packages = needed("TOOLRACK_TEST_NPM").join("node_modules");
    let clients =
        [(needed("TOOLRACK_TEST_PYTHON"), "client.py", "auto"), ("node".into(), "client.cjs", "legacy")];
    for (interpreter, script, mode) in clients {
        let script = format!("{}/tests/sdk/{script}", env!("CARGO_MANIFEST_DIR"));
        let arguments = [&script, mode, env!("CARGO_BIN_EXE_toolrack"), "serve"];
        let mut command = sandbox.program(interpreter.to_str().unwrap(), &arguments);
        let run =
            command.env("NODE_PATH", &packages).env("CALLS", json!(asked).to_string()).output().unwrap();
        let seen: Value = serde_json::from_slice(&run.stdout)
            .unwrap_or_else(|_| panic!("{script}: {}", String::from_utf8_lossy(&run.stderr)));
        let listed = seen["tools"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let listed: Vec<_> = listed.filter(|name| is_mounted(name)).collect();
        let offered: Vec<_> = names.iter().filter(|name| is_mounted(name)).collect();
        assert_eq!(json!(listed), json!(offered), "{script}");
        for (position, (name, _, expected)) in calls.iter().enumerate() {
            let result = &seen["results"][position];
            // That server takes only public addresses, so it shows how a refusal is passed on.
            assert_eq!(result["isError"], *name == "fetch__fetch", "{script}, {name}: {result}");
            assert_has(result, expected);
        }
    }
}

/// Serves a page, and stands in for one route of Notion's API. Gives its address.
async fn site() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let page = async || axum::response::Html("<title>Kettles</title><h1>On kettles</h1>");
    let search =
        async |query: String| ([("content-type", "application/json")], format!(r#"{{"asked":{query}}}"#));
    let routes = axum::Router::new().route("/", axum::routing::get(page));
    tokio::spawn(
        axum::serve(listener, routes.route("/v1/search", axum::routing::post(search))).into_future(),
    );
    address
}

/// A git repository with every server mounted. Those that report usage or look for updates are told not to.
fn configured(site: &str) -> Sandbox {
    let reference = |name: &str| needed("TOOLRACK_TEST_NPM").join("node_modules/.bin").join(name);
    let npm = |name: &str| needed("TOOLRACK_TEST_SERVERS").join("node_modules/.bin").join(name);
    let pypi = |name: &str| needed("TOOLRACK_TEST_SERVERS").join("venv/bin").join(name);
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let chromium = folders.iter().map(|folder| folder.join("chromium")).find(|path| path.exists()).unwrap();
    let mut servers = json!({
        "devtools": {
            "command": [
                npm("chrome-devtools-mcp"), "--no-usage-statistics", "--no-performance-crux", "--headless",
                "--isolated", "--executablePath", chromium, "--chromeArg=--no-sandbox",
            ],
            "env": { "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1" },
        },
        "everything": { "command": [reference("mcp-server-everything"), "stdio"] },
        "fetch": { "command": [pypi("mcp-server-fetch"), "--ignore-robots-txt"] },
        "filesystem": { "command": [reference("mcp-server-filesystem"), "."] },
        "git": { "command": [pypi("mcp-server-git")] },
        "github": { "command": [npm("mcp-server-github")] },
        "memory": { "command": [npm("mcp-server-memory")], "env": { "MEMORY_FILE_PATH": "${config.dir}/../graph" } },
        "notion": { "command": [npm("notion-mcp-server")], "env": { "BASE_URL": site } },
        "playwright": {
            "command": [npm("playwright-mcp"), "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium],
        },
        "thinking": { "command": [npm("mcp-server-sequential-thinking")] },
        "time": { "command": [pypi("mcp-server-time")] },
    });
    for server in servers.as_object_mut().unwrap().values_mut() {
        server["startup_timeout"] = "3m".into();
    }
    let sandbox = Sandbox::configured(&json!({ "mcp_servers": servers }).to_string(), "");
    assert!(sandbox.write("note.txt", "Hi.").program("git", &["init"]).output().unwrap().status.success());
    sandbox
}

/// Gives the names of the offered tools.
async fn offered_in_every_format(sandbox: &Sandbox) -> Vec<String> {
    let session = session_in(sandbox).await;
    let mut counts = BTreeMap::new();
    for tool in session.availability().iter().filter(|tool| is_mounted(tool.name())) {
        if tool.name() == "everything__simulate-research-query" {
            assert_has(tool.reason().unwrap(), "runs only as a task");
        } else {
            assert_eq!(tool.reason(), None, "{}", tool.name());
            *counts.entry(tool.toolset().to_owned()).or_insert(0) += 1;
        }
    }
    assert_eq!(counts, OFFERED.map(|(server, count)| (server.to_owned(), count)).into());
    assert_has(session.briefing(), "come from the server `everything`");

    let names: Vec<_> = session.tools().iter().map(|tool| tool.name().to_owned()).collect();
    for format in Format::ALL {
        for dialect in Dialect::ALL {
            let mut definitions = json!(session.definitions_in(*format, *dialect).0);
            if *format == Format::Gemini {
                definitions = definitions[0]["functionDeclarations"].take();
            }
            let definitions = definitions.as_array().unwrap().iter();
            let shown: Vec<_> =
                definitions.map(|tool| &tool.get("function").unwrap_or(tool)["name"]).collect();
            assert_eq!(json!(shown), json!(names), "{format}, {dialect}");
        }
    }
    session.close().await;
    names
}

/// Calls, each with a part of its result. GitHub's server has none, since it cannot be given another address.
fn calls(sandbox: &Sandbox, site: &str) -> Vec<(&'static str, Value, &'static str)> {
    let entity = json!({ "name": "Ada", "entityType": "person", "observations": ["Likes tea."] });
    let thought =
        json!({ "thought": "So.", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": false });
    let times = json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" });
    vec![
        ("devtools__new_page", json!({ "url": site }), "Kettles"),
        ("everything__get-sum", json!({ "a": "2", "b": 40 }), "42"),
        ("everything__get-structured-content", json!({ "location": "Chicago" }), r#""temperature":"#),
        ("everything__get-resource-links", json!({}), "resource_link"),
        ("fetch__fetch", json!({ "url": site, "raw": true }), "not a public address"),
        ("filesystem__read_text_file", json!({ "path": sandbox.dir().join("note.txt") }), "Hi."),
        ("git__git_status", json!({ "repo_path": sandbox.dir() }), "note.txt"),
        ("memory__create_entities", json!({ "entities": [entity] }), "entities"),
        ("memory__search_nodes", json!({ "query": "tea" }), "Ada"),
        ("notion__API-post-search", json!({ "query": "teapots" }), "teapots"),
        ("playwright__browser_navigate", json!({ "url": site }), "Kettles"),
        ("playwright__browser_take_screenshot", json!({}), r#""mimeType":"image/png""#),
        ("thinking__sequentialthinking", thought, "thoughtHistoryLength"),
        ("time__convert_time", times, "T21:00:00+09:00"),
    ]
}
