//! A registry called directly, against a hand-written serde call.
//!
//! A program of its own, so that no other case waits for 1,000 tools to be optimised.

use std::hint::black_box;

use anyhow::Result;
use peers::add::{self, ADD, ARGUMENTS, hand_written, ten, thousand};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use toolrack::{Context, Output};

const MESSAGE: &str =
    r#"{"to":"Ada Lovelace","text":"The engine is ready for its first run.","urgent":true}"#;

/// Address a message.
#[toolrack::tool]
async fn address(to: String, text: String, urgent: bool) -> String {
    format!("{to}{} {text}", if urgent { '!' } else { ',' })
}

toolrack::registry!(Tools);

async fn address_by_hand(arguments: &str) -> serde_json::Result<String> {
    #[derive(serde::Deserialize)]
    struct Message {
        to: String,
        text: String,
        urgent: bool,
    }

    let Message { to, text, urgent } = serde_json::from_str(arguments)?;
    Ok(address(to, text, urgent).await)
}

fn main() -> Result<()> {
    let (runtime, ctx) = (add::runtime()?, Context::test());
    let content = |output: toolrack::Result<Output>| Ok(output.map_err(anyhow::Error::msg)?.content().into());
    let of_ten = async || ten::Tools.call(black_box(ADD), black_box(ARGUMENTS), &ctx).await;
    let of_thousand = async || thousand::Tools.call(black_box(ADD), black_box(ARGUMENTS), &ctx).await;

    for (tools, ours) in [
        ("10", Side::call("toolrack", &runtime, of_ten, content)),
        ("1,000", Side::call("toolrack", &runtime, of_thousand, content)),
    ] {
        let by_hand = async || hand_written(black_box(ARGUMENTS)).await;
        let theirs = Side::call("serde", &runtime, by_hand, |text| Ok(text?));
        compare(&format!("{tools} tools"), 3000, Target::AtMost(1.1), [ours, theirs])?;

        let sides = [allocations("toolrack", tools)?, allocations("serde", "hand-written")?];
        compare(&format!("{tools} tools, allocations"), 1, Target::AtMost(1.0), sides)?;
    }

    // Integers have a short cut of their own, so this shows what other types cost.
    let direct = async || Tools.call(black_box("address"), black_box(MESSAGE), &ctx).await;
    let by_hand = async || address_by_hand(black_box(MESSAGE)).await;
    let ours = Side::call("toolrack", &runtime, direct, content);
    let theirs = Side::call("serde", &runtime, by_hand, |text| Ok(text?));
    compare("two strings and a boolean", 3000, Target::None, [ours, theirs])
}

fn allocations(name: &str, way: &str) -> Result<Side<'static>> {
    let mut command = programs::helper("allocations")?;
    command.arg(way);
    Ok(Side::reported(name, Unit::Count, command))
}
