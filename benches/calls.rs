//! `add(a, b)` from JSON text to JSON text, by each way into toolrack, with allocation counts.
//!
//! A registry of 1,000 tools is slow to compile, so it is measured in `peers/`.

use std::hint::black_box;
use std::pin::pin;
use std::task::{Poll, Waker};

use divan::{AllocProfiler, Bencher};
use toolrack::{Context, Rack, tool};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

const VALID: &str = r#"{"a":20,"b":22}"#;
const QUOTED_NUMBER: &str = r#"{"a":"20","b":22}"#;
const FENCED: &str = "```json\n{'a': 20, 'b': 22,}\n```";
const SUM: &str = "42";

/// Subtract one number from another.
#[tool]
async fn subtract(a: i64, b: i64) -> i64 {
    a - b
}

/// Multiply two numbers.
#[tool]
async fn multiply(a: i64, b: i64) -> i64 {
    a * b
}

/// Divide one number by another.
#[tool]
async fn divide(a: f64, b: f64) -> f64 {
    a / b
}

/// Find the smaller of two numbers.
#[tool]
async fn min(a: i64, b: i64) -> i64 {
    a.min(b)
}

/// Find the larger of two numbers.
#[tool]
async fn max(a: i64, b: i64) -> i64 {
    a.max(b)
}

/// Add up a list of numbers.
#[tool]
async fn sum(numbers: Vec<i64>) -> i64 {
    numbers.iter().sum()
}

/// Put a text in capitals.
#[tool]
async fn shout(text: String) -> String {
    text.to_uppercase()
}

/// Count the words of a text.
#[tool]
fn count_words(text: &str) -> usize {
    text.split_whitespace().count()
}

/// Count the bytes of a large buffer that is held across an await, which must not slow `add`.
#[tool]
async fn hold_buffer() -> usize {
    let buffer = [0_u8; 16 * 1024];
    tokio::task::yield_now().await;
    black_box(&buffer).len()
}

/// Add two numbers.
#[tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

toolrack::registry!(Tools);

/// Runs a future that never waits, since entering a runtime would take as long as the call.
fn finish<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut std::task::Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("the call waited for something"),
    }
}

#[divan::bench]
fn hand_written(bencher: Bencher) {
    #[derive(serde::Deserialize)]
    struct Arguments {
        a: i64,
        b: i64,
    }

    async fn call(text: &str) -> serde_json::Result<String> {
        let Arguments { a, b } = serde_json::from_str(text)?;
        serde_json::to_string(&add(a, b).await)
    }

    let call = || finish(call(black_box(VALID)));
    assert_eq!(call().expect("the arguments are valid"), SUM);
    bencher.bench_local(|| drop(black_box(call())));
}

#[divan::bench]
fn registry_of_10(bencher: Bencher) {
    let ctx = Context::test();
    let call = || finish(Tools.call(black_box("add"), black_box(VALID), &ctx));
    assert_eq!(call().expect("the arguments are valid").content(), SUM);
    bencher.bench_local(|| drop(black_box(call())));
}

#[divan::bench]
fn session(bencher: Bencher) {
    through_session(bencher, VALID);
}

#[divan::bench]
fn session_coercing_a_number(bencher: Bencher) {
    through_session(bencher, QUOTED_NUMBER);
}

#[divan::bench]
fn session_repairing_syntax(bencher: Bencher) {
    through_session(bencher, FENCED);
}

fn through_session(bencher: Bencher, arguments: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime");
    let rack = runtime.block_on(Rack::builder().tools(Tools).build()).expect("the tools are valid");
    let session = runtime.block_on(rack.session().open()).expect("the tools require nothing");
    let _entered = runtime.enter();

    let call = || finish(session.call(black_box("add"), black_box(arguments)));
    let outcome = call();
    assert_eq!(outcome.content(), SUM);
    assert_eq!(outcome.repairs().is_empty(), arguments == VALID);
    bencher.bench_local(|| drop(black_box(call())));
}

fn main() {
    // Left to choose, divan may time single calls, which are shorter than its clock can resolve.
    divan::Divan::default().sample_size(1000).config_with_args().main();
}
