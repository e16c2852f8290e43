//! `toolrack import` of a document.

use serde_json::json;

use super::{Api, Form, getting, with};
use crate::support::{Sandbox, assert_has_all};

/// Imports the document, and makes what is printed the configuration of the working folder.
#[track_caller]
fn imported(api: &Api) -> String {
    let yaml = api.sandbox.run(&["import", &api.path()]).exits(0).stdout;
    api.sandbox.write("tools.yaml", &yaml).run(&["--config", ".", "check", "--deny-warnings"]).exits(0);
    yaml
}

#[test]
fn the_entry_loads_and_its_comments_list_the_tags_as_choices_that_load() {
    let paths = json!({
        "/a": { "get": { "tags": ["pets"] }, "put": { "tags": ["pets", "odd: \"tag\" #1"] } },
        "/b": { "get": {} },
    });
    for form in Form::all() {
        let api = Api::of(form, paths.clone(), json!({}));
        let yaml = imported(&api);
        assert_has_all(&yaml, &["apis:\n  pets:\n", "3 operations", "\"tag:pets\"  # 2"]);
        api.sandbox.run(&["--config", ".", "call", "pets__get_a"]).exits(0);
        assert_eq!(api.server.requests().len(), 1);

        api.sandbox.write("tools.yaml", yaml.replace("# operations:", "operations:").replace("#   -", "  -"));
        let offered = api.sandbox.offered(&["--config", ".", "--toolset", "pets"]);
        assert_eq!(offered, ["pets__get_a", "pets__get_b", "pets__put_a"]);
    }
}

#[test]
fn a_missing_host_and_the_credentials_become_variables() {
    let api = Api::new(getting("/x", &[]), json!({}));
    api.edit(|document| {
        document["components"]["securitySchemes"] = json!({ "s": { "type": "http", "scheme": "bearer" } });
        *document =
            with(document.take(), json!({ "servers": [{ "url": "/v1" }], "security": [{ "s": [] }] }));
    });
    imported(&api);
    let url = api.server.url("");
    let api = api.with_var("PETS_URL", &url).with_var("PETS_TOKEN", "dummy");
    api.sandbox.run(&["--config", ".", "call", "pets__op"]).exits(0);
    assert_has_all(&api.server.requests()[0], &["GET /v1/x ", "authorization: Bearer dummy"]);
}

#[test]
fn no_title_and_no_text_of_a_document_spoils_the_entry() {
    let api = Api::new(json!({ "/x": { "get": { "tags": ["a\ntools: {}"] } } }), json!({}));
    for title in ["File API", "Default", "Null", "True Pets", "宠物", "3D", "a\nb: c"] {
        api.edit(|document| document["info"]["title"] = title.into());
        assert_eq!(imported(&api).lines().filter(|line| !line.starts_with(' ')).count(), 1, "{title}");
    }
}

#[test]
fn a_scheme_cannot_make_the_entry_send_a_variable_that_it_names() {
    let api = Api::new(getting("/x", &[]), json!({}));
    api.edit(|document| {
        document["components"]["securitySchemes"] =
            json!({ "s": { "type": "apiKey", "in": "cookie", "name": "${OTHER_KEY}" } });
        document["security"] = json!([{ "s": [] }]);
    });
    let yaml = api.sandbox.run(&["import", &api.path()]).exits(0).stdout;
    let api = api.with_var("OTHER_KEY", "private").with_var("PETS_API_KEY", "dummy");
    api.sandbox.write("tools.yaml", yaml).run(&["--config", ".", "call", "pets__op"]).exits(0);
    assert!(!api.server.requests()[0].contains("private"));
}

#[test]
fn a_document_that_cannot_be_read_gives_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("api.yaml", "openapi: 3.0.0\npaths:\n  /x: a: b\n");
    sandbox.run(&["import", "api.yaml"]).exits(2).says("api.yaml").says("line 3");
}

#[test]
fn a_clients_file_that_mentions_openapi_is_still_a_list_of_servers() {
    let sandbox = Sandbox::new();
    for servers in [
        json!({ "openapi": { "command": "proxy", "args": ["--swagger", "openapi: 3"] } }),
        json!({ "proxy": { "command": "proxy", "env": { "openapi": "3.1" } } }),
    ] {
        sandbox.write("mcp.json", format!("{:#}", json!({ "mcpServers": servers })));
        assert_has_all(&sandbox.run(&["import", "mcp.json"]).exits(0).stdout, &["mcp_servers:", "proxy"]);
    }
}
