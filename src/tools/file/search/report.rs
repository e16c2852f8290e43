//! Lists of files, and the bracketed lines that end every result.

use std::fmt::Write;

use super::tally::{Hit, Problems, Totals};
use super::{OutputMode, Search};
use crate::tools::file::words::count;

#[derive(Default)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) results: u64,
    pub(super) context_cut: bool,
}

/// Lists one file a line, with its number of matching lines in count mode. `hits` start with the first
/// result.
pub(super) fn file_page(search: &Search, hits: &[Hit], room: usize) -> Page {
    let mut page = Page::default();
    for hit in hits.iter().skip(usize::try_from(search.request.offset).unwrap_or(usize::MAX)) {
        let path = search.show(&hit.path);
        let line = if search.lists_counts() { format!("{path}:{}\n", hit.lines) } else { path + "\n" };
        if page.results > 0 && page.text.len() + line.len() > room {
            break;
        }
        page.text.push_str(&line);
        page.results += 1;
    }
    page
}

/// The whole search in words, such as `12 matching lines in 3 files`.
pub(super) fn found(search: &Search, totals: &Totals) -> String {
    let at_least = if totals.unreadable.count > 0 { "at least " } else { "" };
    match search.request.output_mode {
        OutputMode::Content | OutputMode::Count if search.matcher.is_some() => {
            format!("{at_least}{} in {}", count(totals.lines, "matching line"), count(totals.files, "file"))
        }
        _ => format!("{at_least}{}", count(totals.files, "matching file")),
    }
}

/// The most bytes that [`footer`] takes for these totals, whatever the page.
pub(super) fn footer_room(search: &Search, totals: &Totals) -> usize {
    let results = totals.results.saturating_sub(search.request.offset).saturating_sub(1);
    let almost_all = Page { results, context_cut: search.request.context > 0, ..Page::default() };
    // A last page has no continuation, but its range can have a digit more.
    footer(search, totals, &almost_all).len() + 1
}

pub(super) fn footer(search: &Search, totals: &Totals, page: &Page) -> String {
    let mut out = String::new();
    // Each list of problems gets a small share of the output, which leaves most of it to the results.
    let room = search.request.max_output / 8;
    problems(&mut out, "could not read", &totals.unreadable, room);
    problems(&mut out, "ignore rules not applied", &totals.bad_rules, room);

    let first = search.request.offset.saturating_add(1);
    let last = search.request.offset.saturating_add(page.results);
    let _ = if totals.results == 0 {
        write!(out, "[no matches in {}", count(totals.searched, "file"))
    } else if page.results == totals.results {
        write!(out, "[{}", found(search, totals))
    } else {
        let (unit, link) = if search.lists_counts() { ("files ", ";") } else { ("", " of") };
        write!(out, "[partial: {unit}{first}-{last}{link} {}", found(search, totals))
    };
    let skipped = [
        (totals.credentials, "credential file"),
        (totals.withheld, "private path"),
        (totals.binary, "binary file"),
        (totals.links, "link"),
        (totals.special, "special file"),
    ];
    let skipped = Vec::from_iter(skipped.iter().filter(|kind| kind.0 > 0).map(|kind| count(kind.0, kind.1)));
    if !skipped.is_empty() {
        let _ = write!(out, "; skipped {}", skipped.join(", "));
    }
    if let Some(folder) = &search.moved_to {
        let _ = write!(out, "; paths start in the current folder, {folder}");
    }
    if page.context_cut {
        out.push_str("; context cut to fit");
    }
    // A file given by name is searched whatever the rules say, so the advice is for folders.
    if totals.results == 0 && !search.request.include_ignored && search.root == search.folder {
        out.push_str("; set include_ignored=true to search ignored files too");
    } else if last < totals.results {
        let _ = write!(out, "; continue with offset={last}");
    }
    out + "]"
}

fn problems(out: &mut String, label: &str, problems: &Problems, mut room: usize) {
    if problems.count == 0 {
        return;
    }
    let fits = |named: &&String| room.checked_sub(named.len()).map(|left| room = left).is_some();
    let named: Vec<&str> = problems.named.iter().take_while(fits).map(String::as_str).collect();
    let _ = match problems.count - named.len() as u64 {
        0 => writeln!(out, "[{label}: {}]", named.join(", ")),
        rest if named.is_empty() => writeln!(out, "[{label}: {}]", count(rest, "path")),
        rest => writeln!(out, "[{label}: {} and {rest} more]", named.join(", ")),
    };
}
