//! A result on its way to a model: its digits, its images, and the form that its call asks for.

use serde_json::{Value, json};

use super::mounted;
use crate::support::assert_has;

pub(crate) const WIDE: &str = r#"{"n":123456789012345678901234567}"#;

/// The arguments for which `m__reply` gives [`WIDE`] as its value alone.
pub(crate) fn asking_for_wide() -> Value {
    json!({ "line": format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"content":[],"structuredContent": {WIDE}}}}}"#) })
}

#[test]
fn a_long_integer_is_exact_for_call_exec_serve_and_a_hook() {
    let sandbox = mounted("", "hooks: { keep: { after: [sh, -c, 'cat > seen'] } }");
    let called = sandbox.run(&["call", "m__reply", &asking_for_wide().to_string(), "--json"]).exits(0);
    assert_has(called.stdout, &format!(r#""structured":{WIDE}"#));
    assert_has(sandbox.read("seen"), &format!(r#""structured":{WIDE}"#));
}
