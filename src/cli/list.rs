//! `list`: every tool or toolset, what it costs, and why any tool is not offered.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::console::{self, Stop};
use crate::sys::text::show::list;
use crate::{Availability, Session, Withheld};

#[derive(clap::Args, Default)]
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
        let estimated_tokens = tools.iter().filter_map(|tool| costs.get(tool.as_str())).sum();
        ToolsetRow { name, description, tools, estimated_tokens }
    };
    let tools: Vec<_> = session.availability().into_iter().map(tool_row).collect();
    let mut toolsets: Vec<_> = catalog.toolset_names().map(ToString::to_string).map(toolset_row).collect();
    toolsets.sort_by(|one, other| one.name.cmp(&other.name));
    match (flags.json, flags.toolsets) {
        (true, false) => console::print_json(&tools),
        (true, true) => console::print_json(&toolsets),
        (false, true) => console::print(&toolset_table(&toolsets)),
        (false, false) => {
            let offered = tools.iter().filter(|row| row.tool.is_offered()).count();
            let all = tools.len();
            let cost: usize = session.tools().iter().map(crate::Definition::estimated_tokens).sum();
            let total =
                format!("{offered} of {all} tools are offered, at an estimated {cost} tokens a request.");
            console::print(&[tool_table(&tools), toolset_table(&toolsets), total].join("\n"))
        }
    }
}

pub(super) fn warn_if_nothing_is_offered(session: &Session) {
    if !session.availability().iter().any(Availability::is_offered) {
        console::warn("no tool is offered; the `list` and `explain` commands say why");
    }
}

/// Names, in one line, the user's own tools that are chosen and lack a variable, a file or a program. A server that
/// lacks its program is left to [`warn_of_withheld_servers`].
pub(super) fn warn_of_lacking_tools(session: &Session) {
    let catalog = session.catalog();
    let mut tools = session.availability();
    tools.retain(|tool| {
        let own = catalog.tool(tool.name()).filter(|entry| !entry.is_builtin());
        own.is_some_and(|entry| match tool.withheld() {
            Some(Withheld::MissingVariable) => true,
            Some(Withheld::MissingProgram) => entry.server().is_none(),
            _ => false,
        })
    });
    if !tools.is_empty() {
        let names = list(tools.iter().map(Availability::name));
        console::warn(format!(
            "withheld for lack of a variable, file or program: {names}; the `list` command says which"
        ));
    }
}

/// Warns once of each mounted server whose tools the session wants and does not all get.
pub(super) fn warn_of_withheld_servers(session: &Session) {
    use Withheld::{LockMismatch, MissingProgram, ServerDown, Unusable};

    let catalog = session.catalog();
    let mut told = BTreeSet::new();
    for tool in session.availability() {
        let server = catalog.tool(tool.name()).and_then(|entry| entry.server());
        let is_trouble =
            matches!(tool.withheld(), Some(MissingProgram | ServerDown | LockMismatch | Unusable));
        if is_trouble && server.is_some_and(|server| told.insert(server)) {
            console::warn(format!("`{}` is withheld: {}", tool.name(), tool.reason().unwrap_or_default()));
        }
    }
}

fn tool_table(tools: &[ToolRow]) -> String {
    let row = |ToolRow { tool, estimated_tokens }: &ToolRow| {
        let offered = match tool.reason() {
            Some(reason) => format!("no: {reason}"),
            None if tool.is_deferred() => "through a search".into(),
            None => "yes".into(),
        };
        let cost = estimated_tokens.map(|cost| cost.to_string()).unwrap_or_default();
        [tool.name().into(), tool.toolset().into(), cost, offered]
    };
    table(["TOOL", "TOOLSET", "~TOKENS", "OFFERED"], tools.iter().map(row))
}

fn toolset_table(toolsets: &[ToolsetRow]) -> String {
    let row = |ToolsetRow { name, description, tools, estimated_tokens }: &ToolsetRow| {
        let description = description.clone().unwrap_or_default();
        [name.clone(), tools.len().to_string(), estimated_tokens.to_string(), description]
    };
    table(["TOOLSET", "TOOLS", "~TOKENS", "DESCRIPTION"], toolsets.iter().map(row))
}

/// Lays out a table whose third column holds numbers, and whose last holds free text.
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
