//! Masking a result of 40 MB against one of 4 MB, in a session that has 1,000 secrets.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use peers::compare::{Target, compare};
use peers::side::{Side, Unit};
use serde_json::json;
use toolrack::{Rack, Tool};

const SECRETS: usize = 1000;
const SIZES: [(&str, usize); 2] = [("40 MB", 40_000_000), ("4 MB", 4_000_000)];

/// One line in this many holds a secret.
const LINES_PER_SECRET: usize = 10;

/// How many bytes the tool that streams writes at once, which is about a line.
const PIECE: usize = 100;

/// Sixteen hexadecimal digits that look random, and are the same on every run.
fn digits(seed: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn secret(number: usize) -> String {
    digits((number, "first")) + &digits((number, "second"))
}

/// A log of about `size` bytes, and how many secrets it holds. Its ids look like the starts of secrets.
fn log(size: usize) -> (String, usize) {
    let mut text = String::new();
    let mut planted = 0;
    for line in 0.. {
        if text.len() >= size {
            break;
        }
        let mut id = digits(line);
        if line % LINES_PER_SECRET == 0 {
            id = secret(planted % SECRETS);
            planted += 1;
        }
        text += &format!("INFO served {{\"line\": {line}, \"path\": \"/orders\", \"request\": \"{id}\"}}\n");
    }
    (text, planted)
}

/// Gives back `text`: as its result, or in small writes if it is asked to stream.
fn tool(name: &str, text: String) -> Tool {
    let text = Arc::new(text);
    let schema = json!({ "type": "object", "properties": { "stream": { "type": "boolean" } } });
    let tool = Tool::new(name, "Gives a log.", schema, move |arguments, ctx| {
        let is_streamed = arguments["stream"] == true;
        if is_streamed {
            let output = ctx.output();
            text.as_bytes().chunks(PIECE).for_each(|piece| output.push(piece));
        }
        std::future::ready(Ok(if is_streamed { String::new() } else { String::clone(&text) }))
    });
    // So that nothing is cut, and every mask can be counted.
    tool.max_output(100_000_000)
}

pub fn run() -> Result<()> {
    let mut rack = Rack::builder().inherit_env(false);
    for number in 0..SECRETS {
        rack = rack.var(format!("SERVICE_{number}_TOKEN"), secret(number));
    }
    let mut logs = Vec::new();
    for (_, size) in SIZES {
        let (text, planted) = log(size);
        let name = format!("log_{size}");
        rack = rack.tool(tool(&name, text));
        logs.push((name, planted));
    }
    let runtime = peers::add::runtime()?;
    let rack = runtime.block_on(rack.build())?;
    let session = runtime.block_on(rack.session().open())?;

    for (work, arguments) in [("mask a result, time", "{}"), ("mask a stream, time", r#"{"stream":true}"#)] {
        let sides = [0, 1].map(|index| {
            let (name, planted) = &logs[index];
            let (runtime, session) = (&runtime, &session);
            Side::new(SIZES[index].0, Unit::Seconds, move || {
                let started = Instant::now();
                let outcome = runtime.block_on(session.call(name, arguments));
                let seconds = started.elapsed().as_secs_f64();
                let masked = outcome.content().matches("[secret:SERVICE_").count();
                ensure!(masked == *planted, "{masked} of {planted} secrets were masked");
                Ok((seconds, "all masked".to_owned()))
            })
        });
        compare(work, 5, Target::AtMost(12.0), sides)?;
    }
    Ok(())
}
