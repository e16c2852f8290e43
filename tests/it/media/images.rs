//! `image_generate`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use toolrack::Status;

use super::mock::{Answer, Mock, Seen, json_answer};
use super::{assert_fails, call, data_url, lack, png, saved, with_settings};
use crate::support::Sandbox;

const KEY: &str = "key-7Kq2mXw9Lp";

fn using(sandbox: Sandbox, [key, address]: [&str; 2], mock: &Mock) -> Sandbox {
    sandbox.with_var(key, KEY).with_var(address, &mock.url)
}

const OPENAI: [&str; 2] = ["OPENAI_API_KEY", "OPENAI_BASE_URL"];
const FAL: [&str; 2] = ["FAL_KEY", "FAL_BASE_URL"];

fn openai(_: &Seen) -> Answer {
    json_answer(200, json!({ "data": [{ "b64_json": STANDARD.encode(png()) }] }))
}

fn ticket(origin: &str) -> Answer {
    let [status, response, cancel] = ["status", "response", "cancel"].map(|path| format!("{origin}/{path}"));
    json_answer(200, json!({ "status_url": status, "response_url": response, "cancel_url": cancel }))
}

/// A queue that is done at the second look, with this result.
fn fal(result: Value) -> Mock {
    let looks = AtomicUsize::new(0);
    Mock::new(move |seen| match &*seen.line {
        "GET /status" if looks.fetch_add(1, Ordering::SeqCst) == 0 => {
            json_answer(202, json!({ "status": "IN_QUEUE" }))
        }
        "GET /status" => json_answer(200, json!({ "status": "COMPLETED" })),
        "GET /response" => json_answer(200, result.clone()),
        _ => ticket(&seen.origin),
    })
}

fn fox(sandbox: &Sandbox) -> Value {
    call(sandbox, "image_generate", json!({ "prompt": "a fox" }))
}

#[test]
fn without_a_key_the_list_says_what_to_set() {
    let reason = lack(&Sandbox::new(), "image_generate");
    assert!(reason.contains("OPENAI_API_KEY") && reason.contains("FAL_KEY"), "{reason}");
    let chosen = with_settings("image_generate", "{ backend: fal }").with_var("OPENAI_API_KEY", KEY);
    assert!(lack(&chosen, "image_generate").contains("needs FAL_KEY"));
    with_settings("image_generate", "{ fal: { modle: a } }").run(&["check"]).exits(1);
}

#[test]
fn each_image_from_openai_gets_a_file_of_its_own() {
    let mock = Mock::new(openai);
    let sandbox = using(with_settings("image_generate", "{ openai: { model: mine } }"), OPENAI, &mock);
    let (first, second) = (fox(&sandbox), fox(&sandbox));
    assert_eq!([saved(&first, "image"), saved(&second, "image")], [png(), png()]);
    assert_ne!(first["structured"]["image"], second["structured"]["image"]);
    let seen = &mock.seen()[0];
    assert_eq!((&*seen.line, &seen.authorization), ("POST /images/generations", &format!("Bearer {KEY}")));
    assert_eq!(seen.json(), json!({ "model": "mine", "prompt": "a fox", "size": "1536x1024" }));
}

#[test]
fn an_edit_sends_openai_every_image_in_a_form() {
    let mock = Mock::new(openai);
    let sandbox = using(Sandbox::new(), OPENAI, &mock);
    let edit = json!({ "prompt": "bluer", "image_url": "a.png", "reference_image_urls": [data_url(&png())] });
    assert_fails(&call(&sandbox, "image_generate", edit.clone()), "a.png does not exist");
    saved(&call(sandbox.write("a.png", png()), "image_generate", edit), "image");
    assert_eq!(mock.lines(), ["POST /images/edits"]);
    let Seen { content_type, body, .. } = &mock.seen()[0];
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = [&b"Content-Type: image/png\r\n\r\n"[..], &png(), b"\r\n--", boundary.as_bytes()].concat();
    assert_eq!(body.windows(part.len()).filter(|window| *window == part).count(), 2);
    assert!(String::from_utf8_lossy(body).contains("name=\"prompt\"\r\n\r\nbluer\r\n"));
}

#[test]
fn a_failure_is_explained_and_the_request_is_not_paid_for_twice() {
    for (status, reply, words) in [
        (500, json!({}), "failed on its own side"),
        (401, json!({}), "correct OPENAI_API_KEY"),
        (429, json!({ "error": { "code": "insufficient_quota" } }), "no credit"),
        (400, json!({ "error": { "message": "blocked by moderation" } }), "blocked by moderation"),
        (200, json!({ "data": [] }), "neither an image nor a reason"),
        (200, json!({ "data": [{ "b64_json": "AAAA" }] }), "no usable image"),
    ] {
        let mock = Mock::new(move |_| json_answer(status, reply.clone()));
        assert_fails(&fox(&using(Sandbox::new(), OPENAI, &mock)), words);
        assert_eq!(mock.seen().len(), 1, "{words}");
    }
}

#[test]
fn fal_is_polled_and_the_host_of_its_image_is_guarded_and_gets_no_key() {
    let store = Mock::new(|_| (200, png()));
    let queue = fal(json!({ "images": [{ "url": store.url }] }));
    let allowed = Sandbox::configured("version: 1\nnetwork: { allow_hosts: [127.0.0.1] }", "");
    assert_eq!(saved(&fox(&using(allowed, FAL, &queue)), "image"), png());
    assert_eq!(
        queue.lines(),
        ["POST /fal-ai/flux-2/klein/9b", "GET /status", "GET /status", "GET /response"]
    );
    assert!(queue.seen().iter().all(|seen| seen.authorization == format!("Key {KEY}")));
    assert_fails(&fox(&using(Sandbox::new(), FAL, &queue)), "allow_hosts");
    assert_eq!(Vec::from_iter(store.seen().into_iter().map(|seen| seen.authorization)), [""]);
}

#[test]
fn a_ticket_that_points_elsewhere_is_not_followed() {
    let other = Mock::new(|_| (200, Vec::new()));
    let origin = other.url.clone();
    let queue = Mock::new(move |_| ticket(&origin));
    assert_fails(&fox(&using(Sandbox::new(), FAL, &queue)), "another host");
    assert!(other.seen().is_empty());
}

#[test]
fn fal_edits_with_its_edit_model_or_says_why_not() {
    let (image, queue) = (data_url(&png()), fal(json!({ "images": [{ "url": data_url(&png()) }] })));
    let sandbox = |settings| using(with_settings("image_generate", settings), FAL, &queue);
    let edit = |sandbox: &Sandbox, count| {
        let images = vec![&image; count];
        call(
            sandbox,
            "image_generate",
            json!({ "prompt": "bluer", "aspect_ratio": "square", "reference_image_urls": images }),
        )
    };
    assert_fails(&edit(&sandbox("{ fal: { edit_model: '' } }"), 1), "cannot edit");
    let able = sandbox("{ fal: { edit_model: my/edit } }");
    assert_fails(&edit(&able, 5), "at most 4 images");
    assert_eq!(saved(&edit(&able, 1), "image"), png());
    assert_eq!(queue.lines()[0], "POST /my/edit");
    assert_eq!(
        queue.seen()[0].json(),
        json!({ "prompt": "bluer", "image_size": "square_hd", "image_urls": [image] })
    );
}

#[test]
fn an_image_that_fal_has_blacked_out_is_no_success() {
    let queue = fal(json!({ "images": [{ "url": data_url(&png()) }], "has_nsfw_concepts": [true] }));
    assert_fails(&fox(&using(Sandbox::new(), FAL, &queue)), "safety check");
}

#[test]
fn a_secret_is_not_sent_in_a_prompt() {
    let mock = Mock::new(openai);
    assert_fails(
        &call(&using(Sandbox::new(), OPENAI, &mock), "image_generate", json!({ "prompt": KEY })),
        "secret",
    );
    assert!(mock.seen().is_empty());
}

/// With no data folder, and only the back end that `variables` belong to.
async fn session(root: &Sandbox, variables: [&str; 2], mock: &Mock) -> toolrack::Session {
    let rack = root.rack().build().await.unwrap();
    let session = rack.session().root(root.dir());
    session.secret(variables[0], KEY).var(variables[1], &mock.url).open().await.unwrap()
}

#[test]
fn without_a_data_folder_the_image_goes_to_the_workspace() {
    let (mock, sandbox) = (Mock::new(openai), Sandbox::new());
    let outcome = mock.runtime.block_on(async {
        session(&sandbox, OPENAI, &mock).await.call("image_generate", r#"{"prompt":"a fox"}"#).await
    });
    let path = std::path::Path::new(outcome.content().lines().next().unwrap());
    assert_eq!((path.parent().unwrap(), std::fs::read(path).unwrap()), (&*sandbox.dir(), png()));
}

#[test]
fn cancelling_takes_the_request_out_of_the_queue() {
    let (sandbox, polled) = (Sandbox::new(), Arc::new(tokio::sync::Notify::new()));
    let notice = Arc::clone(&polled);
    let queue = Mock::new(move |seen| match &*seen.line {
        "GET /status" => {
            notice.notify_one();
            json_answer(202, json!({ "status": "IN_QUEUE" }))
        }
        _ => ticket(&seen.origin),
    });
    let (outcome, ()) = queue.runtime.block_on(async {
        let session = session(&sandbox, FAL, &queue).await;
        let cancel = async {
            polled.notified().await;
            session.cancel();
        };
        tokio::join!(session.call("image_generate", r#"{"prompt":"a fox"}"#), cancel)
    });
    assert_eq!(outcome.status(), Status::Cancelled);
    assert!(queue.lines().contains(&"PUT /cancel".to_owned()), "{:?}", queue.lines());
}

#[test]
fn a_full_folder_of_images_is_refused_before_the_service_is_asked() {
    let mock = Mock::new(openai);
    let sandbox = using(with_settings("image_generate", "{ max_stored_mib: 1 }"), OPENAI, &mock);
    let first = fox(&sandbox);
    let path = std::path::Path::new(first["structured"]["image"].as_str().unwrap());
    for number in 0..300 {
        sandbox.write(path.with_file_name(format!("image-{number}.png")), png());
    }
    assert_fails(
        &fox(&sandbox),
        "the limit is 1 MiB; the user can move some away, or raise `max_stored_mib`",
    );
    assert_eq!((mock.seen().len(), saved(&first, "image")), (1, png()));
}
