//! The CPU of a server on stdio for a call that it sends on over a kept-alive connection.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use peers::compare::{Target, compare};
use peers::programs;
use peers::side::{Side, Unit};
use serde_json::{Value, json};

use super::upstream::{self, SIZES, Upstream};
use super::{Project, TOOL, github};
use crate::cases::mcp::clients::{Client, Process, Revision};
use crate::cases::mcp::fastmcp;

/// The tool's name at the peers, which are given this operation alone.
const ALONE: &str = "runs";

/// A round lasts this much of the server's CPU, since Linux reports that in hundredths of a second.
const ROUND_SECONDS: f64 = 0.6;
const CALLS_AT_ONCE: u32 = 50;

fn toolbox(project: &Project) -> Result<Command> {
    let settings = format!(
        "kind: source\nname: api\ntype: http\nbaseUrl: {}\nallowPrivateNetworks: true\n---\n\
         kind: tool\nname: {ALONE}\ntype: http\nsource: api\nmethod: GET\ndescription: List runs.\n\
         path: /repos/{{{{.owner}}}}/{{{{.repo}}}}/actions/runs\n\
         pathParams:\n- {{ name: owner, type: string, description: Whose. }}\n\
         - {{ name: repo, type: string, description: Which. }}\n\
         queryParams:\n- {{ name: per_page, type: integer, description: How many. }}\n",
        project.upstream.url
    );
    let path = project.root.path().join("toolbox.yaml");
    fs::write(&path, settings)?;
    let mut command =
        Command::new(programs::wheel("toolbox-server", "1.15.0")?.join("toolbox_server/bin/toolbox"));
    command.args(["--stdio", "--disable-version-check", "--log-level", "ERROR", "--config"]).arg(path);
    Ok(command)
}

/// Its document has no schema of the reply, so that it checks none.
fn fastmcp_server(project: &Project) -> Result<Command> {
    let parameter = |name, place, kind| json!({ "name": name, "in": place, "required": true, "schema": { "type": kind } });
    let parameters = [
        parameter("owner", "path", "string"),
        parameter("repo", "path", "string"),
        parameter("per_page", "query", "integer"),
    ];
    let operation = json!({ "operationId": ALONE, "parameters": parameters, "responses": { "200": { "description": "Runs." } } });
    let paths = json!({ "/repos/{owner}/{repo}/actions/runs": { "get": operation } });
    let path = project.root.path().join("runs.json");
    fs::write(
        &path,
        json!({ "openapi": "3.0.3", "info": { "title": "Runs", "version": "1" }, "paths": paths })
            .to_string(),
    )?;
    let mut command = fastmcp("fastmcp_openapi.py")?;
    command.arg("serve").arg(path).arg(&project.upstream.url);
    Ok(command)
}

fn side<'a>(
    name: &str,
    command: Command,
    tool: &'a str,
    upstream: &'a Upstream,
    runs: usize,
) -> Result<Side<'a>> {
    let mut server = Process::start(command)?;
    let mut client = Client::stdio(&mut server, Revision::Of2025)?;
    let arguments = upstream::arguments(runs);
    Ok(Side::new(name, Unit::Seconds, move || {
        // This opens the connection, which may have been closed while the other side had its turn.
        let mut last = client.call(tool, &arguments)?;
        let (connections, before) = (upstream.connections(), server.cpu_seconds()?);
        let (mut calls, mut seconds) = (0, 0.0);
        while seconds < ROUND_SECONDS {
            for _ in 0..CALLS_AT_ONCE {
                last = client.call(tool, &arguments)?;
            }
            (calls, seconds) = (calls + CALLS_AT_ONCE, server.cpu_seconds()? - before);
        }
        let opened = upstream.connections() - connections;
        ensure!(opened * 100 <= calls as usize, "it opened {opened} connections for {calls} calls");
        let reply: Value = serde_json::from_str(&last)?;
        let text = reply["result"]["content"][0]["text"]
            .as_str()
            .with_context(|| format!("it replied {last:.500}"))?;
        Ok((seconds / f64::from(calls), upstream::check(text, runs)?))
    }))
}

pub fn run() -> Result<()> {
    let project = Project::new()?;
    // The peers cut no result.
    project.declare(&github()?, json!({ "defer": false, "max_output": 1_000_000 }))?;
    let targets = [[Target::Faster(3.0), Target::Faster(20.0)], [Target::None; 2]];
    for (runs, targets) in SIZES.into_iter().zip(targets) {
        let peers = [("Toolbox", toolbox(&project)?), ("FastMCP", fastmcp_server(&project)?)];
        for ((name, command), target) in peers.into_iter().zip(targets) {
            let ours =
                side("toolrack", project.command(&["serve", "--quiet"]), TOOL, &project.upstream, runs)?;
            let theirs = side(name, command, ALONE, &project.upstream, runs)?;
            compare(&format!("a reply of {runs} KB, the server's CPU"), 5, target, [ours, theirs])?;
        }
    }
    Ok(())
}
