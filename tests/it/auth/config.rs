//! What loading, `check` and `diff` make of `auth`.

use serde_json::Value;

use super::{BASIC, BEARER, HEADER, KINDS, Kind, OAUTH, QUERY, TOOL, WAYS, World, agreeing, issuer};
use crate::support::{assert_has, assert_has_all};

const LITERAL: &str = "Zr4tYb82KqWm57Xd";

/// The errors that `check` finds.
fn errors(kind: Kind, auth: &str) -> Vec<Value> {
    let report = kind.project(auth).run(&["check", "--format", "json"]).json();
    let all = report["diagnostics"].as_array().unwrap().iter();
    all.filter(|found| found["severity"] == "error").cloned().collect()
}

#[test]
fn a_secret_that_is_written_out_is_found_and_not_quoted() {
    // Many services take a key as the user, with no password.
    let ways = [&WAYS[..], &["{ basic: { user: '${WORD}' } }"]].concat();
    for kind in KINDS {
        for auth in &ways {
            assert_eq!(errors(kind, auth), [Value::Null; 0], "{kind:?} {auth}");
            for written in [LITERAL.to_owned(), format!("${{WORD:-{LITERAL}}}")] {
                let found = errors(kind, &auth.replace("${WORD}", &written));
                assert!(matches!(&found[..], [one] if one["code"] == "literal-secret"), "{auth}: {found:?}");
                assert!(!found[0].to_string().contains(LITERAL), "{found:?}");
            }
        }
    }
    assert_eq!(errors(Kind::Http, "{ basic: { user: administrator } }"), [Value::Null; 0]);
}

#[test]
fn a_missing_variable_withholds_the_tool_and_is_named() {
    for kind in KINDS {
        for auth in WAYS {
            let world = World::new(kind, &auth.replace("WORD", "UNSET"), agreeing(), issuer());
            assert!(!world.sandbox.offered(&[]).contains(&TOOL.to_owned()), "{kind:?} {auth}");
            let run = world.sandbox.run(&["call", TOOL, "{}"]);
            assert_has(run.stdout + &run.stderr, "UNSET");
            assert!(world.service.requests().is_empty() && world.issuer.requests().is_empty());
        }
    }
}

#[test]
fn a_mistake_stops_the_load_at_its_line() {
    let oauth = |from: &str, to: &str| OAUTH.replace(from, to);
    let mistakes = [
        ("{}".to_owned(), "`auth` says nothing"),
        ("{ bearer: '${A}', basic: { user: ann } }".into(), "several ways"),
        ("{ baerer: '${A}' }".into(), "`bearer`"),
        ("{ bearer: 'Bearer ${A}' }".into(), "sent twice"),
        ("{ bearer: '${A' }".into(), "never closed"),
        ("{ bearer: '{{ key }}' }".into(), "a model's value"),
        ("{ basic: { password: '${A}' } }".into(), "`user`"),
        ("{ basic: { user: 'ann:${A}' } }".into(), "cannot hold a `:`"),
        ("{ header: { name: 'X Key', value: '${A}' } }".into(), "cannot name a header"),
        ("{ query: { name: '', value: '${A}' } }".into(), "cannot name a query parameter"),
        ("{ query: { name: '${A}', value: '${A}' } }".into(), "cannot name a query parameter"),
        (oauth("${ISSUER}", "issuer.example"), "not an HTTP address"),
        (oauth("client_credentials", "password"), "client_credentials"),
        (oauth("client_id: app, ", ""), "`client_id`"),
    ];
    for kind in KINDS {
        let place = format!("tools.yaml:{}:", kind.tools("").lines().count());
        for (auth, message) in &mistakes {
            assert_has_all(&kind.project(auth).run(&["list"]).exits(2).stderr, &[&place, message]);
        }
    }
}

#[test]
fn a_key_that_the_request_sets_twice_is_an_error() {
    let twice = [
        (BEARER, "headers: { authorization: '${A}' }", &KINDS[..]),
        (HEADER, "headers: { x-PASS: '${A}' }", &KINDS[..]),
        (QUERY, "query: { pass: '${A}' }", &[Kind::Http]),
    ];
    for (auth, other, kinds) in twice {
        for kind in kinds {
            let indent = if *kind == Kind::Http { "      " } else { "    " };
            kind.project(&format!("{auth}\n{indent}{other}"))
                .run(&["list"])
                .exits(2)
                .says("keep one of the two");
        }
    }
}

#[test]
fn any_change_of_auth_widens() {
    let changes = [
        ("null", BEARER.to_owned()),
        (BEARER, "null".to_owned()),
        (BEARER, BEARER.replace("WORD", "ISSUER")),
        (BEARER, HEADER.to_owned()),
        (BASIC, BASIC.replace("ann", "root")),
        (QUERY, QUERY.replace("pass", "other")),
        (OAUTH, OAUTH.replace("/token", "/other")),
        (OAUTH, OAUTH.replace("client_id", "scopes: [admin], client_id")),
    ];
    for kind in KINDS {
        for (old, new) in &changes {
            let world = World::new(kind, old, agreeing(), issuer());
            world.sandbox.run(&["lock"]).exits(0);
            let changes = || world.sandbox.run(&["diff", "conf/tools.lock.json", "--format", "json"]).json();
            assert_eq!(changes()["changes"], serde_json::json!([]));
            world.sandbox.write("conf/tools.yaml", kind.tools(new));
            let diff = changes();
            let is_it = |change: &Value| {
                change["impact"] == "widening" && change["message"].to_string().contains("auth")
            };
            assert!(diff["changes"].as_array().unwrap().iter().any(is_it), "{kind:?} {new}: {diff}");
        }
    }
}
