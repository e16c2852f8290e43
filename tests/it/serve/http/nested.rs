//! The tower service, inside an axum application that knows its own users.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::json;
use tokio::runtime::Runtime;
use toolrack::serve::{Caller, Refusal, Server};
use toolrack::{Context, Rack, State, tool};

use super::client::{Client, LEGACY};

#[derive(Clone)]
struct User(String);

/// Says whose session this is, and how often it has been asked.
#[tool(toolset = "people", requires_env = ["USER_KEY"])]
async fn whoami(user: State<User>, ctx: &Context) -> String {
    let count = ctx.local::<AtomicU32>().fetch_add(1, Ordering::Relaxed) + 1;
    let has_own_key = ctx.var("USER_KEY") == Some(&format!("key-of-{}", user.0));
    format!("{} in {}, own key: {has_own_key}, call {count}", user.0, ctx.scope().unwrap_or_default())
}

/// Is for the staff.
#[tool(toolset = "staff")]
async fn promote() {}

toolrack::registry!(Tools);

/// The application's own middleware.
async fn sign_in(mut request: Request) -> Request {
    let user = request.headers().get("x-user").map(|name| User(name.to_str().unwrap().into()));
    user.map(|user| request.extensions_mut().insert(user));
    request
}

fn caller(user: Option<&User>) -> Result<Caller, Refusal> {
    let user = user.cloned().ok_or(StatusCode::UNAUTHORIZED)?;
    let toolsets = if user.0 == "boss" { "all" } else { "people" };
    let (caller, key) = (Caller::new(&user.0).toolsets([toolsets]), format!("key-of-{}", user.0));
    // Neither choice takes the place of the other.
    let caller = caller.session(move |session| session.state(user.clone()));
    Ok(caller.session(move |session| session.secret("USER_KEY", &key).scope("everyone")))
}

/// Gives the runtime that it lives on, a client, and the switch that locks every account.
fn application() -> (Runtime, Client, Arc<AtomicBool>) {
    let (runtime, lock) = (Runtime::new().unwrap(), Arc::new(AtomicBool::new(false)));
    let is_locked = Arc::clone(&lock);
    let address = runtime.block_on(async {
        let unless_locked = move |_| {
            let refusal = Refusal::new(StatusCode::PAYMENT_REQUIRED, "the account is locked");
            std::future::ready(if is_locked.load(Ordering::Relaxed) {
                Err(refusal)
            } else {
                Ok(Caller::new("anyone"))
            })
        };
        let http = Server::new(Rack::builder().tools(Tools).build().await.unwrap()).http();
        let http =
            http.authorize(unless_locked).authorize(|head| std::future::ready(caller(head.extensions.get())));
        let service = http.service().await.unwrap();
        let app = axum::Router::new()
            .nest_service("/api/tools", service.clone())
            .route("/up", get(async move || service.health()))
            .layer(axum::middleware::map_request(sign_in));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, app).into_future());
        address
    });
    (runtime, Client::new(address).at("/api/tools"), lock)
}

#[test]
fn each_session_is_built_from_its_request() {
    let (_runtime, nobody, _) = application();
    let (ann, boss) = (nobody.with("x-user", "ann"), nobody.with("x-user", "boss"));
    for (client, expected) in [
        (&ann, "ann in ann, own key: true, call 1"),
        (&boss, "boss in boss, own key: true, call 1"),
        (&ann, "ann in ann, own key: true, call 2"),
        (&ann.session(LEGACY), "ann in ann, own key: true, call 1"),
    ] {
        assert_eq!(client.call("whoami", json!({})), expected);
    }
    assert_eq!(ann.tools(), ["whoami"]);
    assert_eq!(boss.tools(), ["promote", "whoami"]);
    assert_eq!(boss.at("/api/tools/staff").tools(), ["promote"]);
    assert_eq!(nobody.at("/up").send("GET", "").expect(200).message()["status"], "ok");
}

#[test]
fn the_host_decides_on_every_request_and_not_only_the_first() {
    let (_runtime, nobody, lock) = application();
    nobody.list().expect(401);
    nobody.with("x-user", "").list().expect(403);
    let ann = nobody.with("x-user", "ann");
    let session = ann.session(LEGACY);
    session.with("x-user", "bob").list().expect(404);
    ann.list().expect(200);

    lock.store(true, Ordering::Relaxed);
    for client in [ann, session] {
        assert_eq!(client.list().expect(402).text(), "the account is locked\n");
    }
}
