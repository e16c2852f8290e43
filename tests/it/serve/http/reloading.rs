//! A reload under clients.

use super::Served;
use super::client::LEGACY;
use crate::support::{Sandbox, wait_until};

fn tools(names: &[&str]) -> String {
    let tool =
        |name| format!("  {name}1: {{ description: A tool., toolset: {name}, command: [printf, x] }}\n");
    format!("tools:\n{}", names.iter().map(tool).collect::<String>())
}

#[test]
fn a_name_that_has_vanished_locks_nobody_out_and_is_warned_of_once() {
    for (flags, name) in [
        (&["--token-env", "T=a,b"][..], "`b`"),
        (&["--token-env", "T", "--toolset", "a,b"], "`b`"),
        (&["--token-env", "T", "--disable", "b1"], "`b1`"),
    ] {
        let sandbox = Sandbox::configured(&tools(&["a", "b"]), "").with_var("T", "token-of-t");
        let served = Served::start(&sandbox, flags);
        let health = || served.client().at("/healthz").send("GET", "").expect(200).text();
        let before = health();
        sandbox.write("conf/next", tools(&["a"]));
        std::fs::rename(sandbox.dir().join("conf/next"), sandbox.dir().join("conf/tools.yaml")).unwrap();
        wait_until(|| health() != before);
        let client = served.client().bearing("token-of-t");
        assert_eq!([client.tools(), client.session(LEGACY).tools()], [["a1"], ["a1"]]);
        served.terminate();
        assert_eq!(served.finish().matches(&format!("{name} no longer exists")).count(), 1);
    }
}

#[test]
fn a_withdrawn_tool_leaves_the_list_while_a_new_server_hangs() {
    let sandbox = Sandbox::configured(&tools(&["a", "b", "c"]), "");
    let served = Served::start(&sandbox, &[]);
    let client = served.client().session(LEGACY);
    let mut stream = client.send("GET", "").expect(200);
    let hanging = "mcp_servers: { h: { command: [sh, -c, 'cat > /dev/null'], startup_timeout: 10m } }";
    for left in [&["a", "b"][..], &["a"]] {
        sandbox.write("conf/tools.yaml", tools(left) + hanging);
        assert_eq!(stream.message()["method"], "notifications/tools/list_changed");
        assert_eq!(client.tools().len(), left.len());
    }
}
