//! `serve`, against a stock rmcp server and FastMCP, each with one tool.

pub mod clients;
pub mod servers;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use peers::compare::{Target, compare};
use peers::side::{Side, Unit};
use serde_json::Value;

use self::clients::{Client, Process, Revision, SUM};

const HTTP_CLIENTS: usize = 64;

/// The median of `calls` round trips on stdio.
fn round_trip(name: &str, command: Command, revision: Revision, calls: usize) -> Result<Side<'static>> {
    let mut server = Process::start(command)?;
    let mut client = Client::stdio(&mut server, revision)?;
    Ok(Side::new(name, Unit::Seconds, move || {
        let _alive = &server;
        let timed = |_| {
            let started = Instant::now();
            client.add().map(|()| started.elapsed())
        };
        let mut times = (0..calls).map(timed).collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok((times[calls / 2].as_secs_f64(), SUM.to_owned()))
    }))
}

pub fn fastmcp(script: &str) -> Result<Command> {
    let mut command = Command::new(peers::programs::python("fastmcp")?);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(script));
    command.env("FASTMCP_CHECK_FOR_UPDATES", "off").env("FASTMCP_TELEMETRY_MODE", "off");
    Ok(command)
}

/// The server's CPU time for a call with a pin, a rule and a shaped result of 1 KB.
pub fn shaped() -> Result<()> {
    let side = |name, command, calls: u32| -> Result<_> {
        let mut server = Process::start(command)?;
        let mut client = Client::stdio(&mut server, Revision::Of2025)?;
        let refusal = client.call("refund", r#"{"amount":300}"#)?;
        ensure!(refusal.contains("Over 100 euros."), "{name} has no rule: {refusal}");
        Ok(Side::new(name, Unit::Seconds, move || {
            let before = server.cpu_seconds()?;
            let last =
                (0..calls).try_fold(String::new(), |_, _| client.call("refund", r#"{"amount":30}"#))?;
            let each = (server.cpu_seconds()? - before) / f64::from(calls);
            let reply: Value = serde_json::from_str(&last)?;
            let shown = reply["result"]["structuredContent"].to_string();
            ensure!(shown.len() > 1000 && !last.contains("ssn"), "the reply was {last}");
            Ok((each, shown))
        }))
    };
    let ours = side("toolrack", servers::command("shaped", false)?, 20_000)?;
    let theirs = side("FastMCP", fastmcp("fastmcp_shaped.py")?, 500)?;
    compare("a shaped call, the server's CPU", 5, Target::Faster(30.0), [ours, theirs])
}

pub fn stdio() -> Result<()> {
    for (revision, label) in Revision::ALL {
        let side = |role| round_trip(role, servers::command(role, false)?, revision, 2000);
        compare(
            &format!("round trip, {label}"),
            15,
            Target::AtMost(0.8),
            [side("toolrack")?, side("rmcp")?],
        )?;

        let fastmcp = round_trip("FastMCP", fastmcp("fastmcp_server.py")?, revision, 300)?;
        compare(&format!("round trip, {label}"), 10, Target::Faster(20.0), [side("toolrack")?, fastmcp])?;

        let mut server = Process::start(servers::command("toolrack", false)?)?;
        let mut client = Client::stdio(&mut server, revision)?;
        growth(label, &server, |calls| (0..calls).try_for_each(|_| client.add()))?;
    }
    Ok(())
}

pub fn http() -> Result<()> {
    for (revision, label) in Revision::ALL {
        let side = |role| -> Result<_> {
            let (server, mut clients) = crowd(role, revision)?;
            Ok(Side::new(role, Unit::Seconds, move || {
                let (_alive, calls, started) = (&server, HTTP_CLIENTS * 150, Instant::now());
                load(&mut clients, calls)?;
                Ok((started.elapsed().as_secs_f64() / calls as f64, SUM.to_owned()))
            }))
        };
        compare(
            &format!("64 clients, {label}, a call"),
            10,
            Target::Faster(0.9),
            [side("toolrack")?, side("rmcp")?],
        )?;

        let (server, mut clients) = crowd("toolrack", revision)?;
        growth(label, &server, |calls| load(&mut clients, calls))?;
    }
    Ok(())
}

fn crowd(role: &str, revision: Revision) -> Result<(Process, Vec<Client>)> {
    let mut server = Process::start(servers::command(role, true)?)?;
    let address = server.address()?;
    Ok((server, (0..HTTP_CLIENTS).map(|_| Client::http(&address, revision)).collect::<Result<_>>()?))
}

/// Shares `calls` among the clients, each on a thread. One failure fails it all.
fn load(clients: &mut [Client], calls: usize) -> Result<()> {
    let each = calls.div_ceil(clients.len());
    std::thread::scope(|scope| {
        let threads: Vec<_> = clients
            .iter_mut()
            .map(|client| scope.spawn(move || (0..each).try_for_each(|_| client.add())))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a client panicked"))?)
    })
}

/// Compares the server's resident memory after 100,000 calls with that after the first 10,000.
fn growth(label: &str, server: &Process, mut call: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let mut after = |calls| call(calls).and_then(|()| server.resident_bytes());
    let (early, late) = (after(10_000)?, after(90_000)?);
    let sides = [("100,000", late), ("10,000", early)]
        .map(|(name, bytes)| Side::new(name, Unit::Bytes, move || Ok((bytes, SUM.to_owned()))));
    compare(&format!("memory after calls, {label}"), 1, Target::AtMost(1.05), sides)
}
