//! A real Gitea, from its own document of version 2.0, through `serve` and the official client.

use serde_json::{Value, json};

use super::{needed, report_of};
use crate::support::{Sandbox, assert_has, assert_has_all};

#[test]
#[ignore = "needs Gitea at TOOLRACK_TEST_GITEA, git, and the MCP SDK in TOOLRACK_TEST_PYTHON"]
fn a_client_fills_a_real_gitea_pages_through_it_and_deletes_nothing() {
    let sandbox = Sandbox::new();
    let scan: Vec<u8> = b"\x89PNG\r\n\x1a\n".iter().copied().chain((0..=255).cycle().take(300_000)).collect();
    sandbox.write("scan.png", &scan);
    let seen = report_of(&sandbox, "use_gitea.py", &[&needed("TOOLRACK_TEST_GITEA")]);

    // Gitea itself says this, after the deletes.
    let kept = json!({ "private": true, "issues": 5, "title": "№ 1", "body": "a&b\n\"c\"", "attachment": "é 1&2.png" });
    assert_eq!(seen["kept"], kept);
    assert!(std::fs::read(sandbox.dir().join("fetched")).unwrap() == scan, "the attachment has other bytes");

    let first_line = |page: &Value| page.as_str().unwrap().lines().next().unwrap().to_owned();
    let pages: Vec<_> = seen["pages"].as_array().unwrap().iter().map(first_line).collect();
    assert_eq!(
        pages,
        [r#"[{"number":5},{"number":4}]"#, r#"[{"number":3},{"number":2}]"#, r#"[{"number":1}]"#]
    );

    assert_has(&seen["declined"], "the user declined");
    assert_has(&seen["denied"], "its approval is `deny`");
    assert_has_all(&seen["forbidden"].to_string(), &["403 Forbidden", "write:organization"]);
    assert_eq!(seen["offered"], json!(["gitea__issueDelete"]));
    let asked = [
        &["gitea__createCurrentUserRepo"][..],
        &["gitea__issueCreateIssue"; 5],
        &["gitea__issueCreateIssueAttachment", "gitea__issueDelete"],
    ];
    assert_eq!(seen["asked"], json!(asked.concat()));
}
