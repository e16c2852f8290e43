//! Runs the regular expression over one file.

use std::io;
use std::path::Path;

use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};

use crate::sys::file::open_without_waiting;
use crate::sys::text::NotText;
use crate::tools::file::text::{Buffers, Cancelled, Invalid, Text};

/// A line has to be in memory whole to be matched, so this bounds what one thread can use.
const LONGEST_LINE_MIB: usize = 64;

#[derive(PartialEq)]
pub(super) enum Scanned {
    Text,
    Binary,
}

/// One thread's searcher and buffers.
pub(super) struct Scanner<'a> {
    /// A copy of its own, since threads that share a matcher contend for its scratch space.
    matcher: RegexMatcher,
    searcher: Searcher,
    buffers: Buffers,
    cancelled: Cancelled<'a>,
}

impl<'a> Scanner<'a> {
    /// Gives a sink matching lines alone, without their numbers.
    pub(super) fn counting(matcher: &RegexMatcher, cancelled: Cancelled<'a>) -> Self {
        Self::new(matcher, SearcherBuilder::new().line_number(false), cancelled)
    }

    /// Gives a sink numbered lines, with `context` lines on each side of a match.
    pub(super) fn showing(matcher: &RegexMatcher, context: usize, cancelled: Cancelled<'a>) -> Self {
        Self::new(matcher, SearcherBuilder::new().before_context(context).after_context(context), cancelled)
    }

    fn new(matcher: &RegexMatcher, builder: &mut SearcherBuilder, cancelled: Cancelled<'a>) -> Self {
        let searcher = builder.bom_sniffing(false).heap_limit(Some(LONGEST_LINE_MIB << 20)).build();
        Self { matcher: matcher.clone(), searcher, buffers: Buffers::new(), cancelled }
    }

    pub(super) fn scan(&mut self, path: &Path, sink: impl Sink<Error = io::Error>) -> io::Result<Scanned> {
        let file = open_without_waiting(path)?;
        let mut text = match Text::open(file, &mut self.buffers, Invalid::Keep, self.cancelled)? {
            Ok(text) => text,
            Err(NotText::Binary(_)) => return Ok(Scanned::Binary),
            // This is text that may hold a match, so the result names it.
            Err(what) => return Err(io::Error::other(format!("it is {what}; {}", what.advice()))),
        };
        match text.whole()? {
            Some(whole) => self.searcher.search_slice(&self.matcher, whole, sink),
            None => self.searcher.search_reader(&self.matcher, text, sink).map_err(explain_heap_limit),
        }?;
        Ok(Scanned::Text)
    }
}

/// The searcher has no error kind for its heap limit, only a message.
fn explain_heap_limit(error: io::Error) -> io::Error {
    if error.to_string().contains("allocation limit") {
        io::Error::other(format!("a line is longer than {} bytes", LONGEST_LINE_MIB << 20))
    } else {
        error
    }
}

/// Counts matching lines, and stops the scan at `enough`.
pub(super) struct Counter {
    pub(super) lines: u64,
    pub(super) enough: u64,
}

impl Sink for Counter {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.lines += 1;
        Ok(self.lines < self.enough)
    }
}
