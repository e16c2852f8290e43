//! Mounted tools in `tools.test.yaml`.

use super::{lines, mounted, received};
use crate::check::testing::{assert_fail, assert_pass};
use crate::loopback::{Mock, response};
use crate::support::Sandbox;

const OFFERS: &str = "expect: { offered: [m__echo], withheld: [m__die] }";
const RUNS: &str = "call: m__echo, arguments: { n: 1 }, expect: { status: ok }";

fn project() -> Sandbox {
    mounted(", trust: true", "tools:\n  m__die: { approval: deny }\n  m__count: { approval: ask }\n")
}

#[test]
fn offers_and_verdicts_go_by_the_lock_and_only_a_result_starts_the_server() {
    let sandbox = project();
    sandbox.run(&["lock"]).exits(0);
    assert_pass(
        &sandbox,
        &[],
        &[
            OFFERS,
            "call: m__count, expect: { verdict: ask }",
            "call: m__echo, arguments: { n: x }, expect: { refused: true }",
        ],
    );
    assert_fail(
        &sandbox,
        &["--yes"],
        &[
            ("expect: { withheld: [m__dei] }", &["did you mean `m__die`?"]),
            ("call: m__count, expect: { status: ok }", &["it is not `read_only`"]),
        ],
    );
    assert_eq!(lines(&sandbox, "m/pids").len(), 1);
    assert_pass(&sandbox, &[], &[RUNS, OFFERS, RUNS]);
    assert_eq!((lines(&sandbox, "m/pids").len(), received(&sandbox, "tools/call")), (2, 2));
}

#[test]
fn with_no_lock_the_server_is_asked_for_its_tools() {
    let sandbox = project();
    assert_pass(&sandbox, &[], &[OFFERS, RUNS, "toolsets: [], expect: { withheld: [m__echo] }"]);
    assert_eq!(lines(&sandbox, "m/pids").len(), 1);
    assert_fail(
        &sandbox,
        &[],
        &[
            ("toolsets: [], expect: { withheld: [m__dei] }", &["did you mean `m__die`?"]),
            ("call: m__wait, expect: { status: ok }", &["it is not `read_only`"]),
        ],
    );
    assert_eq!(received(&sandbox, "tools/call"), 1);
}

#[test]
fn a_server_that_is_down_or_remote_proves_nothing_withheld() {
    let remote = Mock::new(|_, _| response("500 No", ""));
    let tools = format!(
        "mcp_servers:\n  far: {{ url: '{}' }}\n  down: {{ command: ['false'] }}\n",
        remote.url("/mcp")
    );
    assert_fail(
        &Sandbox::configured(&tools, ""),
        &[],
        &[
            ("expect: { withheld: [far__x] }", &["only a live test reaches it", "`lock`"]),
            ("expect: { withheld: [down__x] }", &["the tools of `down` are not known"]),
        ],
    );
    assert_eq!(remote.requests(), [""; 0]);
}
