//! Lays out the skills: all of them a page at a time, or as the index at the start of a conversation.

use std::collections::BTreeSet;
use std::path::Path;

use super::error::SkillError;
use super::frontmatter::MAX_DESCRIPTION;
use super::library::{Library, Skill};
use super::untrusted::Lines;
use crate::sys::text::show::{clipped, excerpt, list, visible};
use crate::tools::file::{count, quote};

/// The bytes kept free for the last line of a page or of the index.
const FOOTER: usize = 200;
/// How many characters of each description the index keeps, when they do not all fit whole.
const SHORT_DESCRIPTION: usize = 120;
const INTRODUCTION: &str = "Skills are saved instructions for kinds of task. Before a task that one of these \
    covers, read it with skill_view and follow it.\n";

/// Lists the skills in use by category and name, and after them the problems.
pub(super) fn page(
    library: &Library,
    category: Option<&str>,
    offset: usize,
    max_output: usize,
) -> Result<String, SkillError> {
    let wanted = category.map(Path::new);
    let is_wanted = |skill: &&Skill| wanted.is_none_or(|wanted| skill.category().starts_with(wanted));
    let mut skills = Vec::from_iter(library.usable().filter(is_wanted));
    skills.sort_by_cached_key(|skill| (skill.category().as_os_str(), &skill.name));
    let problems = library.problems(wanted);
    let total = skills.len() + problems.len();
    match category {
        Some(name) if total == 0 => return Err(unknown_category(library, name)),
        _ if offset >= total.max(1) => {
            return Err(SkillError::PastEnd { offset, last: total.saturating_sub(1) });
        }
        _ => {}
    }

    let described = skills.iter().skip(offset).map(|skill| {
        let warnings = skill.warnings.iter().map(|warning| format!("  Warning: {warning}.\n"));
        (line(skill, MAX_DESCRIPTION) + &warnings.collect::<String>(), skill.is_untrusted)
    });
    let explained = problems.iter().skip(offset.saturating_sub(skills.len()));
    // A problem may quote a file, and does not record which root the file is from.
    let has_untrusted = library.roots.all.iter().any(|root| root.is_untrusted);
    let entries =
        described.chain(explained.map(|problem| (format!("Not used: {problem}.\n"), has_untrusted)));
    let mut lines = Lines::default();
    let mut next = offset;
    for (entry, is_untrusted) in entries {
        if next > offset && lines.len_with(&entry, is_untrusted) + FOOTER > max_output {
            break;
        }
        lines.push(&entry, is_untrusted);
        next += 1;
    }
    let mut page = lines.finish();
    page += &format!("[{}", count(skills.len() as u64, "skill"));
    if !problems.is_empty() {
        page += &format!(", and {} from offset={}", count(problems.len() as u64, "problem"), skills.len());
    }
    if next < total {
        page += &format!("; continue with offset={next}");
    }
    Ok(page + "]")
}

fn unknown_category(library: &Library, name: &str) -> SkillError {
    let categories = library.usable().map(|skill| quote(skill.category())).filter(|name| !name.is_empty());
    let advice = match list(BTreeSet::from_iter(categories)) {
        names if names.is_empty() => "there are no categories".to_owned(),
        names => format!("the categories are {names}"),
    };
    SkillError::UnknownCategory { name: excerpt(name), advice }
}

/// Builds the index in at most `budget` bytes. If not all skills fit, those of higher precedence are listed.
pub(super) fn index(library: &Library, budget: usize) -> String {
    let skills = Vec::from_iter(library.usable().filter(|skill| !skill.is_for_elsewhere));
    let room = budget.saturating_sub(FOOTER);
    if room < INTRODUCTION.len() || skills.is_empty() {
        return String::new();
    }
    let fill = |characters| {
        let mut lines = Lines::default();
        let has_trusted = skills.iter().any(|skill| !skill.is_untrusted);
        lines.push(if has_trusted { INTRODUCTION } else { "" }, false);
        let add = |skill: &&Skill| {
            let line = line(skill, characters);
            (lines.len_with(&line, skill.is_untrusted) <= room).then(|| lines.push(&line, skill.is_untrusted))
        };
        let shown = skills.iter().map_while(add).count();
        (lines.finish(), skills.len() - shown)
    };
    match fill(MAX_DESCRIPTION) {
        (text, 0) => text,
        _ => match fill(SHORT_DESCRIPTION) {
            (text, 0) => text + "[skills_list has the descriptions in full.]",
            (text, more) => format!("{text}[{more} more: skills_list has them all, with full descriptions.]"),
        },
    }
}

/// Describes a skill on one line, whatever its description holds.
fn line(skill: &Skill, characters: usize) -> String {
    let description = Vec::from_iter(skill.description.split_whitespace()).join(" ");
    let description = clipped(&description, characters);
    let category = match quote(skill.category()) {
        none if none.is_empty() => none,
        category => format!(" ({category})"),
    };
    format!("- {}{category}: {}\n", visible(&skill.name), visible(&description))
}
