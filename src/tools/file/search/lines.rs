//! Writes a page of matching lines, by searching again the few files that the walk picked for it.

use std::collections::VecDeque;
use std::fmt::Write;
use std::fs::File;
use std::io;
use std::ops::Range;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use super::Search;
use super::report::Page;
use super::scan::Scanner;
use super::tally::{Hit, Problems};
use crate::engine::ext::Vars;
use crate::sys::file::open_without_waiting;
use crate::sys::text::utf8::starts_character;
use crate::tools::file::error::reason;
use crate::tools::file::masked::MaskedStream;
use crate::tools::file::text::{Buffers, Invalid, Text, count_characters};
use crate::tools::file::words::push_escaped;

/// Bytes shown of a line, before escapes.
const LINE_WIDTH: usize = 500;

/// Writes the page. `hits` start with the first result of the whole search, and not of the page.
pub(super) fn page(
    search: &Search,
    matcher: &RegexMatcher,
    hits: &[Hit],
    room: usize,
    vars: &Vars,
    problems: &mut Problems,
) -> Page {
    let request = search.request;
    let mut scanner = Scanner::showing(matcher, request.context, request.cancelled);
    let mut page = Page::default();
    let mut to_skip = request.offset;
    let mut buffers = (vars.secret_reach() > 0).then(Buffers::new);
    for hit in hits {
        if to_skip >= hit.results {
            to_skip -= hit.results;
            continue;
        }
        let wanted = (hit.results - to_skip).min(request.limit - page.results);
        // The file is opened a second time, for masking. The searcher gives only lines, and a secret may span
        // several.
        let secrets = buffers.as_mut().map(|buffers| {
            let file = open_without_waiting(&hit.path)?;
            let opened = Text::open(file, buffers, Invalid::Keep, request.cancelled)?;
            opened
                .map(|text| MaskedStream::new(text, vars))
                .map_err(|_| io::Error::other("changed meanwhile"))
        });
        let mut writer = FileWriter {
            matcher,
            secrets: None,
            heading: search.show(&hit.path),
            context: request.context as u64,
            room,
            to_skip: std::mem::take(&mut to_skip),
            wanted,
            waiting: VecDeque::new(),
            last_written: None,
            context_until: 0,
            before_last_match: page.text.len(),
            full: false,
            page: &mut page,
        };
        let outcome = secrets.transpose().and_then(|secrets| {
            writer.secrets = secrets;
            scanner.scan(&hit.path, &mut writer)
        });
        if writer.full {
            break;
        }
        let missing = writer.wanted;
        if missing > 0 {
            // The missing lines count as shown, so that the next offset still moves past them.
            page.results += missing;
            let cause = outcome.map_or_else(|error| reason(&error), |_| "changed meanwhile".to_owned());
            problems.add(search.describe(&hit.path, &cause));
        }
        if page.results == request.limit {
            break;
        }
    }
    page
}

/// Appends one file's part of the page. A match comes with all its context or is left for the next page,
/// except the first of a page, which gives up context instead so that paging always advances.
struct FileWriter<'a> {
    page: &'a mut Page,
    matcher: &'a RegexMatcher,
    /// `None` when there is nothing to mask.
    secrets: Option<MaskedStream<'a, Text<'a, File>>>,
    heading: String,
    context: u64,
    room: usize,
    to_skip: u64,
    wanted: u64,
    /// Lines that are shown only if a match follows closely enough.
    waiting: VecDeque<(u64, String)>,
    last_written: Option<u64>,
    /// The last line that counts as context of the latest match written.
    context_until: u64,
    before_last_match: usize,
    full: bool,
}

impl FileWriter<'_> {
    fn write(&mut self, number: u64, line: &str) {
        let text = &mut self.page.text;
        match self.last_written {
            None => text.extend([&self.heading, "\n"]),
            Some(last) if self.context > 0 && number > last + 1 => text.push_str("--\n"),
            Some(_) => {}
        }
        text.push_str(line);
        self.last_written = Some(number);
    }

    fn overflows(&self) -> bool {
        self.page.text.len() > self.room
    }

    /// Formats a match as `12:text` and context as `12-text`. A long line is clipped around its first match.
    /// The line starts at the byte `offset` of the file's text.
    fn format(&mut self, number: u64, mark: char, line: &[u8], offset: u64) -> io::Result<String> {
        let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
        // An escape takes up to six bytes, and even the smallest page has to hold one line.
        let width = (self.room / 8).clamp(16, LINE_WIDTH);
        let mut out = format!("{number}{mark}");
        if line.len() <= width {
            push_escaped(&mut out, &self.masked(line, 0..line.len(), offset)?);
            return Ok(out + "\n");
        }
        let found = self.matcher.find(line).ok().flatten();
        let from =
            found.map_or(0, |found| found.start().saturating_sub(width.saturating_sub(found.len()) / 2));
        let from = from.min(line.len() - width);
        let boundary = |at: usize| (at..line.len()).take(4).find(|&at| starts_character(line[at]));
        let to = boundary(from + width).unwrap_or(from + width);
        let from = boundary(from).unwrap_or(from);
        let [before, shown, after] = [&line[..from], &line[from..to], &line[to..]].map(count_characters);
        push_escaped(&mut out, &self.masked(line, from..to, offset)?);
        let last = before + shown;
        let _ = writeln!(out, " [clipped: characters {}-{last} of {}]", before + 1, last + after);
        Ok(out)
    }

    fn masked(&mut self, line: &[u8], part: Range<usize>, offset: u64) -> io::Result<String> {
        match &mut self.secrets {
            Some(secrets) => secrets.get(offset + part.start as u64, &line[part]),
            None => Ok(String::from_utf8_lossy(&line[part]).into_owned()),
        }
    }
}

impl Sink for FileWriter<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            self.waiting.clear();
            return Ok(true);
        }
        if self.wanted == 0 {
            return Ok(false);
        }
        let number = found.line_number().unwrap_or_default();
        let line = self.format(number, ':', found.bytes(), found.absolute_byte_offset())?;
        self.before_last_match = self.page.text.len();
        for (earlier, text) in std::mem::take(&mut self.waiting) {
            self.write(earlier, &text);
        }
        self.write(number, &line);
        if self.overflows() {
            self.page.text.truncate(self.before_last_match);
            self.full = true;
            if self.page.results == 0 {
                self.last_written = None;
                self.write(number, &line);
                self.page.results = 1;
                self.page.context_cut = self.context > 0;
            }
            return Ok(false);
        }
        self.page.results += 1;
        self.wanted -= 1;
        self.context_until = number + self.context;
        Ok(self.wanted > 0 || self.context > 0)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        if self.to_skip > 0 {
            return Ok(true);
        }
        let number = line.line_number().unwrap_or_default();
        let text = self.format(number, '-', line.bytes(), line.absolute_byte_offset())?;
        if number > self.context_until {
            self.waiting.retain(|(earlier, _)| earlier + self.context > number);
            self.waiting.push_back((number, text));
            return Ok(self.wanted > 0);
        }
        let before = self.page.text.len();
        self.write(number, &text);
        if self.overflows() {
            self.full = true;
            if self.page.results == 1 {
                self.page.text.truncate(before);
                self.page.context_cut = true;
            } else {
                self.page.text.truncate(self.before_last_match);
                self.page.results -= 1;
            }
            return Ok(false);
        }
        Ok(self.wanted > 0 || number < self.context_until)
    }
}
