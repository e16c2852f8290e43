//! `list`: every tool or toolset, what it costs, and why any tool is not offered.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::console::{self, Stop};
use crate::{Availability, Session, Withheld};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// List the toolsets alone
    #[arg(long)]
    toolsets: bool,
}

#[derive(Serialize)]
struct ToolRow {
    #[serde(flatten)]
    tool: Availability,
    estimated_tokens: Option<usize>,
}

#[derive(Serialize)]
struct ToolsetRow {
    name: String,
    description: Option<String>,
    tools: Vec<String>,
    estimated_tokens: usize,
}

pub(super) fn run(flags: &Flags, session: &Session) -> Result<(), Stop> {
    let catalog = session.catalog();
    let costs: BTreeMap<_, _> = catalog
        .tools()
        .filter(|entry| !entry.is_placeholder())
        .map(|entry| (entry.name(), entry.definition().estimated_tokens()))
        .collect();
    let tool_row = |tool: Availability| ToolRow { estimated_tokens: costs.get(tool.name()).copied(), tool };
    let toolset_row = |name: String| {
        let members = catalog.tools_in(&name).into_iter().flatten();
        let known = members.filter(|tool| !catalog.tool(tool).is_some_and(|entry| entry.is_placeholder()));
        let tools: Vec<_> = known.map(ToString::to_string).collect();
        let description = catalog.description_of_toolset(&name).map(str::to_owned);
        ToolsetRow {
            estimated_tokens: tools.iter().filter_map(|tool| costs.get(tool.as_str())).sum(),
            name,
            description,
            tools,
        }
    };
    let tools: Vec<_> = session.availability().into_iter().map(tool_row).collect();
    let mut toolsets: Vec<_> = catalog.toolset_names().map(ToString::to_string).map(toolset_row).collect();
    toolsets.sort_by(|one, other| one.name.cmp(&other.name));
    match (flags.json, flags.toolsets) {
        (true, false) => console::print_json(&tools),
        (true, true) => console::print_json(&toolsets),
        (false, true) => console::print(&toolset_table(&toolsets)),
        (false, false) => {
            let offered = || tools.iter().filter(|row| row.tool.is_offered());
            let (count, cost) = (
                offered().count(),
                session.tools().iter().map(crate::Definition::estimated_tokens).sum::<usize>(),
            );
            let total = format!(
                "{count} of {} tools are offered, at an estimated {cost} tokens a request.",
                tools.len()
            );
            console::print(&[tool_table(&tools), toolset_table(&toolsets), total].join("\n"))
        }
    }
}

/// The same as the command with no flag.
#[cfg(feature = "agent-cli")]
pub(super) fn show_tools(session: &Session) -> Result<(), Stop> {
    run(&Flags { json: false, toolsets: false }, session)
}

/// Warns of each mounted server that the session wants and does not get all of, once.
pub(super) fn tell_withheld_servers(session: &Session) {
    let (catalog, mut told) = (session.catalog(), BTreeSet::new());
    for tool in session.availability() {
        let Some(server) = catalog.tool(tool.name()).and_then(|entry| entry.server()) else {
            continue;
        };
        let is_trouble = matches!(
            tool.withheld(),
            Some(
                Withheld::MissingProgram | Withheld::ServerDown | Withheld::LockMismatch | Withheld::Unusable
            )
        );
        if is_trouble && told.insert(server) {
            let (name, reason) = (tool.name(), tool.reason().unwrap_or_default());
            console::tell("warning", format!("`{name}` is withheld: {reason}"));
        }
    }
}

fn tool_table(tools: &[ToolRow]) -> String {
    table(
        ["TOOL", "TOOLSET", "~TOKENS", "OFFERED"],
        tools.iter().map(|ToolRow { tool, estimated_tokens }| {
            let offered = tool.reason().map_or_else(
                || if tool.is_deferred() { "through a search" } else { "yes" }.to_owned(),
                |reason| format!("no: {reason}"),
            );
            [
                tool.name().into(),
                tool.toolset().into(),
                estimated_tokens.map(|cost| cost.to_string()).unwrap_or_default(),
                offered,
            ]
        }),
    )
}

fn toolset_table(toolsets: &[ToolsetRow]) -> String {
    table(
        ["TOOLSET", "TOOLS", "~TOKENS", "DESCRIPTION"],
        toolsets.iter().map(|row| {
            let description = row.description.clone().unwrap_or_default();
            [row.name.clone(), row.tools.len().to_string(), row.estimated_tokens.to_string(), description]
        }),
    )
}

/// The third column is numbers, and the last is free text.
fn table(titles: [&str; 4], rows: impl Iterator<Item = [String; 4]>) -> String {
    let rows: Vec<_> = std::iter::once(titles.map(str::to_owned)).chain(rows).collect();
    let [first, second, third] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |[a, b, c, d]: &[String; 4]| {
        let text = d.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("{a:first$}  {b:second$}  {c:>third$}  {text}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
