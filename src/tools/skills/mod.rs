//! The `skills` toolset, for the Agent Skills format.
//!
//! This file is the tools' interface. Each call reads the folders of skills ([`roots`]) afresh into a
//! [`Library`], since people and other programs edit them too. Reading forgives what other hosts forgive
//! ([`frontmatter`]), while writing produces only what the format's validator accepts ([`strict`]).

mod error;
mod frontmatter;
mod library;
mod listing;
mod manage;
mod request;
mod roots;
mod strict;
mod trash;
mod untrusted;
mod view;
mod walk;

use serde::de::IgnoredAny;

use crate::tools::non_blank;
use crate::{Context, Effects, Finding, Result, Settings, Verdict, tool};
use library::Library;
use request::Arguments;
use roots::{Roots, SkillsSettings};

/// List the skills, which are saved instructions for kinds of task, and why any cannot be used.
#[tool(read_only, effects = reads_anywhere, lint = lint)]
pub(crate) fn skills_list(
    /// Only this category.
    category: Option<String>,
    /// Entries to skip.
    #[arg(default = 0)]
    offset: usize,
    settings: Settings<SkillsSettings>,
    ctx: &Context,
) -> Result<String> {
    let library = Library::open(Roots::of(&settings, ctx), ctx)?;
    Ok(listing::page(&library, non_blank(&category), offset, ctx.max_output())?)
}

/// Read a skill's instructions before a task that it covers, or one of its files.
#[tool(read_only, effects = reads_anywhere, check = has_settings, assess = view::assess, brief = index)]
pub(crate) fn skill_view(
    name: &str,
    /// A file or folder in the skill. Default: SKILL.md.
    file_path: Option<String>,
    /// Where to continue a long text.
    #[arg(default = 0)]
    offset: usize,
    ctx: &Context,
) -> Result<String> {
    view::run(name.trim(), non_blank(&file_path), offset, ctx)
}

/// Save a procedure worth reusing as a skill, or change one. Restore brings back a deleted skill or a
/// removed file.
// It declares no effects and so runs alone: any change can alter which skill a name stands for.
#[tool(stateful, finish_on_cancel, check = has_settings, assess = assess_change)]
pub(crate) fn skill_manage(#[arg(flatten)] arguments: Arguments, ctx: &Context) -> Result<String> {
    manage::run(&arguments.request()?, ctx)
}

fn assess_change(arguments: Arguments, ctx: &Context) -> Verdict {
    // An invalid call touches nothing, and the handler refuses it.
    arguments.request().map_or_else(|_| Verdict::allow(), |request| manage::assess(&request, ctx))
}

/// Through links a skill can be anywhere, so a write to any path may concern it.
fn reads_anywhere(_: IgnoredAny, _: &Context) -> Effects {
    Effects::none().reads("/")
}

/// Returns the settings of `skills_list`, which all three tools use, under whatever prefix the registry has.
fn settings(ctx: &Context) -> Result<Settings<SkillsSettings>> {
    let prefix = ctx.tool_name().rsplit_once("skill").map_or("", |(prefix, _)| prefix);
    ctx.settings_of(&format!("{prefix}skills_list"))
}

fn has_settings(ctx: &Context) -> Result<()> {
    settings(ctx).map(drop)
}

fn library(ctx: &Context) -> Result<Library> {
    Ok(Library::open(Roots::of(&*settings(ctx)?, ctx), ctx)?)
}

fn index(ctx: &Context) -> Result<String> {
    Ok(listing::index(&library(ctx)?, settings(ctx)?.index_bytes.min(ctx.max_output())))
}

fn lint(ctx: &Context) -> Vec<Finding> {
    let Ok(settings) = ctx.settings::<SkillsSettings>() else { return Vec::new() };
    let library = Library::open(Roots::of(&settings.without_variables(), ctx), ctx);
    let problems = library.iter().flat_map(|library| library.problems(None));
    problems.map(|problem| Finding::warning(problem.what, problem.fix)).collect()
}
