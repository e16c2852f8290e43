//! Nothing that toolrack has started outlives it, however it ends.

use std::fs::File;

use serde_json::json;

use super::kernels::{Exec, KERNELS, Kernel};
use crate::support::{Sandbox, wait_until};

/// Whether some process holds the lock on this file. Unlike an id, that means the same in every pid namespace.
fn is_held(place: &Sandbox, name: &str) -> bool {
    File::open(place.dir().join(name)).is_ok_and(|file| file.try_lock().is_err())
}

#[test]
#[ignore = "needs util-linux, Landlock and namespaces"]
fn no_process_of_a_confined_command_outlives_toolrack() {
    for (kernel, is_killed) in KERNELS.into_iter().flat_map(|kernel| [(kernel, false), (kernel, true)]) {
        let place = Sandbox::new();
        let mut exec = Exec::start(&place, kernel, &[]);
        let daemon = "ulimit -x 5 2>/dev/null || true
            (setsid env -i perl -e 'use POSIX; POSIX::close($_) for 0..200; exec qw(/usr/bin/flock daemon /bin/sleep 600)' &)";
        exec.succeeds(&place, daemon);
        exec.call("terminal", json!({ "command": "flock job sleep 600", "background": true }));
        let mut names = vec!["daemon", "job"];
        if is_killed {
            exec.send("terminal", json!({ "command": "flock foreground sleep 600" }));
            names.push("foreground");
        }
        wait_until(|| names.iter().all(|name| is_held(&place, name)));
        if is_killed {
            exec.child.kill().unwrap();
        }
        drop(exec);
        wait_until(|| !names.iter().any(|name| is_held(&place, name)));
    }
}

#[test]
#[ignore = "needs util-linux"]
fn the_groups_of_a_declared_command_a_hook_and_a_server_die_when_toolrack_is_killed() {
    let leave = |name: &str| format!("[sh, -c, 'flock {name} sleep 600 >/dev/null 2>&1 </dev/null & REST']");
    let hello = r#"{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"},"tools":[]}}"#;
    let tools = format!(
        "tools: {{ slow: {{ description: S., command: {} }} }}\nhooks: {{ h: {{ before: {} }} }}\n\
         mcp_servers: {{ s: {{ command: {} }} }}",
        leave("declared").replace("REST", "wait"),
        leave("hook").replace("REST", "true"),
        leave("server").replace("REST", "sh server.sh; wait"),
    );
    let place = Sandbox::configured(&tools, "");
    place.write(
        "server.sh",
        format!(
            r#"while read -r line; do
                id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
                case $line in
                    *discover*) printf '{{"jsonrpc":"2.0","id":%s,"error":{{"code":-32601,"message":"no"}}}}\n' "$id" ;;
                    *'"id"'*) printf '{hello}\n' "$id" ;;
                esac
            done"#
        ),
    );
    let mut exec = Exec::start(&place, Kernel::WithNamespaces, &[]);
    exec.send("slow", json!({}));
    let names = ["declared", "hook", "server"];
    wait_until(|| names.iter().all(|name| is_held(&place, name)));
    exec.child.kill().unwrap();
    wait_until(|| !names.iter().any(|name| is_held(&place, name)));
}
