//! Whoever changes a document chooses what a tool does, so it is watched, trusted and guarded.

use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use super::{Api, JSON, getting, object, posting};
use crate::support::assert_has;

/// With a type in the file `conf/types/size.json`.
fn in_two_files() -> Api {
    let api = Api::new(posting(JSON, object(json!({ "size": { "$ref": "types/size.json" } }))), json!({}));
    api.entry("approval: allow", "").sandbox.write("conf/types/size.json", r#"{"maximum": 5}"#);
    api
}

/// The same as [`in_two_files`], in a folder that is only found.
fn found() -> Api {
    let api = in_two_files().with_var("TOOLRACK_CONFIG", "");
    std::fs::remove_file(api.sandbox.dir().join("conf/tools.yaml")).unwrap();
    api.sandbox.write("tools.yaml", "apis:\n  a: { openapi: conf/api.json }\n");
    api
}

#[tokio::test]
async fn a_watching_rack_takes_up_a_changed_document_and_keeps_the_last_good_one() {
    let api = in_two_files();
    let rack = api.sandbox.rack().config_dir(api.sandbox.dir().join("conf")).build().await.unwrap();
    let (sender, reports) = mpsc::channel();
    let _watcher = rack.watch(move |result| _ = sender.send(result.is_ok()));
    let reloads = || reports.recv_timeout(Duration::from_secs(60)).unwrap();
    let takes = async |size: u8| {
        let session = rack.session().open().await.unwrap();
        session.call("a__op", &json!({ "size": size }).to_string()).await.error().is_none()
    };
    assert!(takes(5).await && !takes(6).await);

    api.sandbox.write("conf/types/size.json", r#"{"maximum": 60}"#);
    assert!(reloads() && takes(6).await);
    let good = api.sandbox.read(api.path());
    api.sandbox.write(api.path(), "{");
    assert!(!reloads() && takes(6).await);
    api.sandbox.write(api.path(), good.replace("\"/x\"", "\"/moved\""));
    assert!(reloads() && takes(6).await);
    assert_has(api.server.requests().last().unwrap(), "POST /moved ");
}

#[test]
fn a_document_in_a_found_folder_needs_trust_again_when_any_of_its_files_changes() {
    let api = found();
    let call = ["call", "--yes", "a__op", r#"{"size": 1}"#];
    let changes: [&dyn Fn(); 3] = [
        &|| (),
        &|| _ = api.edit(|document| document["servers"][0]["url"] = api.server.url("/other").into()),
        &|| _ = api.sandbox.write("conf/types/size.json", r#"{"maximum": 6}"#),
    ];
    for (count, change) in changes.into_iter().enumerate() {
        change();
        api.sandbox.run(&call).exits(2).says("error[untrusted]");
        assert_eq!(api.server.requests().len(), count);
        api.sandbox.run(&["trust"]).exits(0);
        api.sandbox.run(&call).exits(0);
    }
}

#[test]
fn to_offer_fewer_operations_needs_no_trust_and_to_offer_more_does() {
    let api = found();
    api.edit(|document| document["paths"]["/y"] = json!({ "get": {}, "put": {} }));
    let exits = |keys: &str| {
        let text = format!("apis:\n  a: {{ openapi: conf/api.json, {keys} }}\n");
        api.sandbox.write("tools.yaml", text).run(&["schema"]).code
    };
    assert_eq!(exits("operations: [op, /y], exclude: [PUT /y]"), 2);
    api.sandbox.run(&["trust"]).exits(0);
    for (keys, code) in [
        ("operations: [op], exclude: [PUT /y]", 0),
        ("operations: [op, /y], exclude: [PUT /y, op]", 0),
        ("operations: [op, /y]", 2),
        ("exclude: [PUT /y]", 2),
        ("operations: ['*'], exclude: [PUT /y]", 2),
    ] {
        assert_eq!(exits(keys), code, "{keys}");
    }
}

#[cfg(feature = "files")]
#[test]
fn a_model_writes_no_file_of_a_document_unasked() {
    let api = Api::new(getting("/x", &[]), json!({}));
    api.edit(|document| document["paths"]["/y"] = json!({ "$ref": "later.json" }));
    api.edit(|document| document["paths"]["/z"] = json!({ "$ref": "part.json" }));
    api.sandbox.write("specs/api.json", api.sandbox.read(api.path())).write("specs/part.json", "{}");
    api.sandbox.write("conf/tools.yaml", "apis:\n  a: { openapi: ../specs/api.json }\n");
    let status = |path: &str| {
        let arguments = json!({ "path": path, "content": "{}" }).to_string();
        api.sandbox.run(&["--toolset", "file", "call", "--json", "write_file", &arguments]).json()["status"]
            .take()
    };
    for path in ["specs/api.json", "specs/part.json", "specs/later.json"] {
        assert_eq!(status(path), "denied", "{path}");
    }
    assert_eq!(status("specs/notes.json"), "ok");
    assert_eq!(api.sent("op", json!({})).line, "GET /x");
}
