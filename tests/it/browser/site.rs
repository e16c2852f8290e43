//! A web site on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, COOKIE, SET_COOKIE};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::serve::ListenerExt;

pub(super) struct Site {
    pub(super) port: u16,
    /// `connection` for each of those, and the path of each request.
    log: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Serves each page at its path, with the site's port in place of `PORT`.
    pub(super) async fn serving(pages: &[(&str, &str)]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), log: Arc::default() };
        let page = |html: &str| format!("<!doctype html>{}", html.replace("PORT", &site.port.to_string()));
        let pages: Arc<HashMap<_, _>> =
            Arc::new(pages.iter().map(|&(path, html)| (path.to_owned(), page(html))).collect());
        let (requests, connections) = (Arc::clone(&site.log), Arc::clone(&site.log));
        let app = Router::new().fallback(move |request: Request| {
            requests.lock().unwrap().push(request.uri().path().to_owned());
            answer(request, Arc::clone(&pages))
        });
        let listener = listener.tap_io(move |_| connections.lock().unwrap().push("connection".into()));
        tokio::spawn(async { axum::serve(listener, app).await });
        site
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub(super) fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }
}

async fn answer(request: Request, pages: Arc<HashMap<String, String>>) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
    let is_signed_in = head.headers.get(COOKIE).is_some_and(|cookie| cookie == "user=ada");
    match head.uri.path() {
        "/never" => std::future::pending().await,
        "/redirect" => Redirect::to(head.uri.query().unwrap()).into_response(),
        "/download" => ([(CONTENT_DISPOSITION, "attachment; filename=report.csv")], "a,b").into_response(),
        "/echo" => body.into_response(),
        "/sign-in" if body == "user=ada&password=open+sesame" => {
            ([(SET_COOKIE, "user=ada")], Redirect::to("/account")).into_response()
        }
        "/account" if !is_signed_in => (StatusCode::FORBIDDEN, "Sign in first").into_response(),
        path => match pages.get(path) {
            Some(page) => Html(page.clone()).into_response(),
            None => (StatusCode::NOT_FOUND, "No such page").into_response(),
        },
    }
}
