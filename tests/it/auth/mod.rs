//! The key `auth`, under each kind of source that has it.

mod config;
mod leaks;
mod tokens;

use serde_json::{Value, json};
use toolrack::{Rack, Session};

use crate::loopback::{Mock, response};
use crate::support::Sandbox;

/// Every kind of source is written so that it gives this tool.
const TOOL: &str = "s__get";

/// The value of `${WORD}`, whose name does not say that it is a credential.
const SECRET: &str = "q8Zk3v/Xw91+LmTn27Rb=";
const SECRET_IN_URL: &str = "q8Zk3v%2FXw91%2BLmTn27Rb%3D";
/// What `BASIC` sends.
const SECRET_IN_BASIC: &str = "YW5uOnE4Wmszdi9YdzkxK0xtVG4yN1JiPQ==";

const BEARER: &str = "{ bearer: '${WORD}' }";
const BASIC: &str = "{ basic: { user: ann, password: '${WORD}' } }";
const HEADER: &str = "{ header: { name: X-Pass, value: '${WORD}' } }";
const QUERY: &str = "{ query: { name: pass, value: '${WORD}' } }";
const OAUTH: &str = "{ oauth: { grant: client_credentials, token_url: '${ISSUER}/token', client_id: app, \
                     client_secret: '${WORD}' } }";
const WAYS: [&str; 5] = [BEARER, BASIC, HEADER, QUERY, OAUTH];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Http,
    Api,
    Mcp,
}

const KINDS: [Kind; 3] = [Kind::Http, Kind::Api, Kind::Mcp];

impl Kind {
    /// A `tools.yaml` with `auth` on its last line.
    fn tools(self, auth: &str) -> String {
        let start = match self {
            Self::Http => {
                "tools:\n  s__get:\n    description: Gets it.\n    read_only: true\n    http:\n      \
                 url: ${BASE}/thing\n      reply_headers: [X-Echo]\n      "
            }
            Self::Api => {
                "apis:\n  s:\n    openapi: api.json\n    base_url: ${BASE}\n    reply_headers: [X-Echo]\n    "
            }
            Self::Mcp => "mcp_servers:\n  s:\n    url: ${BASE}/mcp\n    trust: true\n    ",
        };
        format!("{start}auth: {auth}\n")
    }

    /// A project that has none of its variables.
    fn project(self, auth: &str) -> Sandbox {
        let get = json!({ "operationId": "get", "summary": "Gets it.", "responses": {} });
        let info = json!({ "title": "S", "version": "1" });
        let document = json!({ "openapi": "3.0.3", "info": info, "paths": { "/thing": { "get": get } } });
        let sandbox = Sandbox::configured(&self.tools(auth), "");
        sandbox.write("conf/api.json", document.to_string());
        sandbox
    }
}

/// A project, the server that its tool calls, and a server that gives out tokens.
struct World {
    sandbox: Sandbox,
    service: Mock,
    issuer: Mock,
}

impl World {
    fn new(kind: Kind, auth: &str, service: Mock, issuer: Mock) -> Self {
        let sandbox = kind.project(auth).with_var("WORD", SECRET);
        let sandbox = sandbox.with_var("BASE", &service.url("")).with_var("ISSUER", &issuer.url(""));
        Self { sandbox, service, issuer }
    }

    fn call(&self) -> Value {
        self.sandbox.run(&["call", TOOL, "{}", "--json"]).json()
    }

    async fn rack(&self) -> Rack {
        let rack = self.sandbox.rack().config_dir(self.sandbox.dir().join("conf")).var("WORD", SECRET);
        rack.var("BASE", self.service.url("")).var("ISSUER", self.issuer.url("")).build().await.unwrap()
    }

    async fn session(&self) -> Session {
        self.rack().await.session().open().await.unwrap()
    }

    /// The requests that were calls of the tool.
    fn calls(&self) -> Vec<String> {
        let is_call = |request: &String| request.starts_with("GET /thing") || request.contains("tools/call");
        self.service.requests().into_iter().filter(is_call).collect()
    }
}

/// A server for any kind of source. `answer` gives the head and the text of the reply to a call.
fn service(answer: impl Fn(&str) -> (String, String) + Send + Sync + 'static) -> Mock {
    Mock::new(move |_, request| {
        let message = message(request);
        let result = match message["method"].as_str() {
            Some("initialize") => greeting(""),
            Some("tools/list") => {
                let (schema, hints) = (json!({ "type": "object" }), json!({ "readOnlyHint": true }));
                json!({ "tools": [{ "name": "get", "description": "Gets it.", "inputSchema": schema, "annotations": hints }] })
            }
            Some("tools/call") => match answer(request) {
                (head, text) if head.starts_with("200") => {
                    json!({ "content": [{ "type": "text", "text": text }] })
                }
                (head, text) => return response(&head, text),
            },
            _ if request.starts_with("GET /thing") => {
                let (head, text) = answer(request);
                return response(&head, text);
            }
            _ => return other_reply(&message),
        };
        json_reply("200 OK", json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    })
}

fn agreeing() -> Mock {
    service(|_| ("200 OK".into(), "done".into()))
}

/// The JSON body of `request`, or null.
fn message(request: &str) -> Value {
    serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
}

fn greeting(instructions: &str) -> Value {
    let info = json!({ "name": "s", "version": "1" });
    json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": info, "instructions": instructions })
}

/// What an MCP server says to a notification, to a method that it lacks, and to a request for a stream.
fn other_reply(message: &Value) -> Vec<u8> {
    let error = json!({ "code": -32601, "message": "no such method" });
    match (&message["method"], &message["id"]) {
        (Value::Null, _) => response("405 Method Not Allowed", ""),
        (_, Value::Null) => response("202 Accepted", ""),
        (_, id) => json_reply("200 OK", json!({ "jsonrpc": "2.0", "id": id, "error": error })),
    }
}

fn json_reply(status: &str, body: Value) -> Vec<u8> {
    response(&format!("{status}\ncontent-type: application/json"), body.to_string())
}

/// The token that an OAuth server gives after `count` requests.
fn token(count: usize) -> String {
    format!("Vb7/Qm2+Hd94kPzR{count}=")
}

fn granted(count: usize, seconds: u32) -> Vec<u8> {
    json_reply(
        "200 OK",
        json!({ "access_token": token(count), "token_type": "Bearer", "expires_in": seconds }),
    )
}

fn issuer() -> Mock {
    Mock::new(|count, _| granted(count, 3600))
}

/// The value of a header, or nothing.
fn header<'a>(request: &'a str, name: &str) -> &'a str {
    request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
}

#[test]
fn each_way_to_sign_in_is_sent_in_its_place_by_each_kind_of_source() {
    let places = [
        (BEARER, format!("\r\nauthorization: Bearer {SECRET}\r\n")),
        (BASIC, format!("\r\nauthorization: Basic {SECRET_IN_BASIC}\r\n")),
        ("{ basic: { user: ann } }", "\r\nauthorization: Basic YW5uOg==\r\n".to_owned()),
        (HEADER, format!("\r\nx-pass: {SECRET}\r\n")),
        (QUERY, format!("?pass={SECRET_IN_URL} HTTP/1.1")),
        (OAUTH, format!("\r\nauthorization: Bearer {}\r\n", token(0))),
    ];
    for (kind, (auth, place)) in KINDS.iter().flat_map(|kind| places.iter().map(move |one| (*kind, one))) {
        let world = World::new(kind, auth, agreeing(), issuer());
        assert_eq!(world.call()["status"], "ok", "{kind:?} {auth}");
        assert_eq!(world.calls().len(), 1);
        for request in world.service.requests() {
            assert_eq!(request.matches(place).count(), 1, "{kind:?}: {request}");
        }
        assert_eq!(world.issuer.requests().len(), usize::from(*auth == OAUTH), "{kind:?} {auth}");
    }
}

#[test]
fn a_secret_from_a_file_is_sent_without_its_line_break() {
    for kind in KINDS {
        let world = World::new(kind, &BASIC.replace("WORD", "file:word"), agreeing(), issuer());
        world.sandbox.write("conf/word", format!("{SECRET}\n"));
        assert_eq!(world.call()["status"], "ok", "{kind:?}");
        assert_eq!(header(&world.calls()[0], "authorization"), format!("Basic {SECRET_IN_BASIC}"));
    }
}
