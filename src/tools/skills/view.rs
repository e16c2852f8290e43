//! Shows a skill, one of its files or one of its folders, a page at a time.

use std::collections::VecDeque;
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{SkillError, failed};
use super::library::{Library, Skill};
use super::untrusted::{MARK_BYTES, mark};
use crate::sys::folder::Folder;
use crate::tools::file::edit::managed::{note_seen, text_of};
use crate::tools::file::{Concerns, judge_skill_read, quote, reason};
use crate::tools::non_blank;
use crate::{Context, Error, Result, Verdict};

/// The largest text that is shown.
const MAX_BYTES: u64 = 16 << 20;
/// How many entries of a skill's folders are looked at for one list of its files.
const MAX_ENTRIES: usize = 10_000;
/// How many files are named above the instructions, or in an error.
const NAMED_FILES: usize = 50;
/// The bytes kept free for the last line of a page.
const FOOTER: usize = 100;

/// The arguments that a call is judged by.
#[derive(Deserialize)]
pub(super) struct ViewArguments {
    name: String,
    file_path: Option<String>,
}

pub(super) fn assess(ViewArguments { name, file_path }: ViewArguments, ctx: &Context) -> Verdict {
    // The main file needs approval only if it is a link, and then the handler refuses it.
    let Some(file) = non_blank(&file_path) else { return Verdict::allow() };
    let verdict = super::library(ctx).and_then(|library| {
        let skill = library.find(name.trim())?;
        Ok(judge(&library, skill, &skill.file(Some(file))?, ctx)?.1)
    });
    verdict.unwrap_or_else(|_| Verdict::allow())
}

fn judge(library: &Library, skill: &Skill, file: &Path, ctx: &Context) -> Result<(PathBuf, Verdict)> {
    let mut concerns = Concerns::default();
    let real = concerns.note("read", judge_skill_read(&skill.real.join(file), ctx));
    library.confine(skill, file, &real)?;
    Ok((real, concerns.verdict()))
}

pub(super) fn run(name: &str, file: Option<&str>, offset: usize, ctx: &Context) -> Result<String> {
    if name.is_empty() {
        return Err(Error::invalid_arguments("`name` is empty; name a skill"));
    }
    let library = super::library(ctx)?;
    let skill = library.find(name)?;
    let file = skill.file(file)?;
    let (real, verdict) = judge(&library, skill, &file, ctx)?;
    ctx.ensure_approved(&verdict)?;
    let mut text = match real.symlink_metadata() {
        Ok(found) if found.is_dir() => files(&library, skill, &real).join("\n"),
        Ok(found) if !found.is_file() => return Err(SkillError::NotAFile(quote(&file)).into()),
        Ok(_) if file == Path::new(skill.main) => heading(&library, skill) + &contents(&real, &file, ctx)?,
        Ok(_) => contents(&real, &file, ctx)?,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(missing(&library, skill, &file).into());
        }
        Err(error) => return Err(failed("read", &real)(error).into()),
    };
    // The text is masked before it is cut, or a secret could lie across two pages.
    ctx.vars().mask(&mut text);
    if skill.is_untrusted {
        return Ok(mark(&page(&text, offset, ctx.max_output().saturating_sub(MARK_BYTES))?));
    }
    Ok(page(&text, offset, ctx.max_output())?)
}

pub(super) fn missing(library: &Library, skill: &Skill, file: &Path) -> SkillError {
    SkillError::NoFile { path: quote(file), files: some_of(&files(library, skill, &skill.real)) }
}

fn heading(library: &Library, skill: &Skill) -> String {
    let mut others = files(library, skill, &skill.real);
    others.retain(|file| file != skill.main);
    let mut heading = format!("[The skill's paths start from {}.", quote(&skill.real));
    if !others.is_empty() {
        heading += &format!(" Its other files, for file_path: {}.", some_of(&others));
    }
    heading.extend(skill.problem.iter().map(|problem| format!(" Not used: {problem}.")));
    heading.extend(skill.warnings.iter().map(|warning| format!(" Warning: {warning}.")));
    heading + "]\n"
}

fn some_of(files: &[String]) -> String {
    match files.split_at_checked(NAMED_FILES) {
        Some((named, rest @ [_, ..])) => {
            format!("{} and {} more, which file_path \".\" lists", named.join(", "), rest.len())
        }
        _ => files.join(", "),
    }
}

/// What is in `start` and below, as paths from the skill's folder. Links and hidden folders are named,
/// and not entered.
fn files(library: &Library, skill: &Skill, start: &Path) -> Vec<String> {
    let shown = |path: &Path| quote(path.strip_prefix(&skill.real).unwrap_or(path));
    let mut files = Vec::new();
    let mut pending = VecDeque::from([start.to_owned()]);
    let mut left = MAX_ENTRIES;
    while let Some(folder) = pending.pop_front() {
        let mut entries = match fs::read_dir(&folder) {
            Ok(entries) => Vec::from_iter(entries.flatten().take(left)),
            Err(error) => {
                files.push(format!("{}/ ({})", shown(&folder), reason(&error)));
                continue;
            }
        };
        left -= entries.len();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries.iter().filter(|entry| !library.roots.is_foreign(&entry.path())) {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true if super::walk::is_passed_over(&name) => files.push(shown(&path) + "/"),
                true => pending.push_back(path),
                // This is the draft of a write that is under way, or was killed.
                false if name.starts_with(".toolrack-") => {}
                false => files.push(shown(&path)),
            }
        }
        if left == 0 {
            files.push(format!("[stopped after {MAX_ENTRIES} entries; give a folder further down]"));
            break;
        }
    }
    files
}

fn contents(real: &Path, file: &Path, ctx: &Context) -> Result<String, SkillError> {
    let read = || {
        let source = Folder::open_path(real)?;
        let mut bytes = Vec::new();
        let metadata = source.metadata()?;
        // A file that is too large is read only far enough to tell whether it is text.
        source.take(if metadata.len() > MAX_BYTES { 8192 } else { MAX_BYTES }).read_to_end(&mut bytes)?;
        Ok((metadata, bytes))
    };
    let (metadata, bytes) = read().map_err(failed("read", real))?;
    note_seen(real, Some((&metadata, &bytes)), ctx);
    let size = metadata.len();
    match text_of(&bytes) {
        Err(format) => Ok(format!("[{} is {format}, of {size} bytes, at {}.]", quote(file), quote(real))),
        Ok(_) if size > MAX_BYTES => Err(SkillError::TooLargeToShow { path: quote(real), bytes: size }),
        Ok(text) => Ok(text),
    }
}

/// Cuts one page. It ends with a line, unless that would leave half of the page unused. It always holds a
/// character, so a model that follows the footers reaches the end.
fn page(text: &str, offset: usize, max_output: usize) -> Result<String, SkillError> {
    if offset >= text.len().max(1) {
        return Err(SkillError::PastEnd { offset, last: text.len().saturating_sub(1) });
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    if rest.len() <= max_output {
        return Ok(if rest.is_empty() { "[empty]" } else { rest }.to_owned());
    }
    let most = rest.floor_char_boundary(max_output.saturating_sub(FOOTER)).max(rest.ceil_char_boundary(1));
    let end = rest[..most].rfind('\n').map(|at| at + 1).filter(|end| *end > most / 2).unwrap_or(most);
    let next = start + end;
    Ok(format!("{}\n[cut at byte {next} of {}; continue with offset={next}]", &rest[..end], text.len()))
}
