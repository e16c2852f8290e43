//! Reads one page of a text file.
//!
//! One pass keeps only the part that the page needs ([`window`]) and counts the rest, so the footer has true
//! totals however large the file is.

mod page;
#[cfg(test)]
mod tests;
mod window;

use super::error::FileError;
use super::locate::Location;
use super::seen::{HashingReader, Seen};
use super::text::{Buffers, Cancelled, Invalid, Text};
use super::words::quote;
use crate::Context;
use page::Page;
use window::Window;

/// A place in a text. Lines and columns count from 1, and a column is a character.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub(super) line: u64,
    pub(super) column: u64,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };
    /// A place past the end of any text.
    pub(super) const END: Self = Self { line: u64::MAX, column: u64::MAX };
}

pub(super) struct Request<'a> {
    pub(super) start: Position,
    /// The most lines on the page.
    pub(super) limit: u64,
    /// The most bytes in the result, footer included.
    pub(super) max_output: usize,
    pub(super) cancelled: Cancelled<'a>,
}

/// The window holds this many bytes beyond `max_output`, so a line that it cuts short is always too long to
/// show whole.
const WINDOW_SLACK: usize = 16;

pub(super) fn read(file: &Location, request: &Request, ctx: &Context) -> Result<String, FileError> {
    let seen = ctx.shared::<Seen>();
    let cancelled = request.cancelled;
    let failed = |error| if cancelled() { FileError::Cancelled } else { file.failed(error) };
    let source = file.open()?;
    let metadata = source.metadata().map_err(failed)?;
    let mut source = HashingReader::new(source, &metadata);
    let mut buffers = Buffers::new();
    let mut text = match Text::open(&mut source, &mut buffers, Invalid::Replace, cancelled).map_err(failed)? {
        Ok(text) => text,
        Err(format) => {
            // Reading again is how a model recovers from a stale write, so that has to work for a binary file
            // too.
            seen.forget(&file.real);
            return Err(FileError::NotText { path: quote(file.given), format, bytes: metadata.len() });
        }
    };
    let capacity = request.max_output.saturating_add(WINDOW_SLACK);
    let margin = ctx.vars().secret_reach();
    let window = Window::scan(&mut text, request.start, capacity, margin).map_err(failed)?;

    let Position { line, column } = request.start;
    let lines = window.totals.lines();
    let length = window.first_line_length;
    let page = if lines == 0 {
        Page { text: "[empty file]".to_owned(), next: Position::END, is_faithful: true }
    } else if line > lines {
        return Err(FileError::PastLastLine { offset: line, lines });
    } else if column > length.max(1) {
        return Err(FileError::PastLastColumn { column, line, length });
    } else {
        page::render(&window, text.decoding, request, ctx.vars())
    };
    let seen_up_to = if page.is_faithful { page.next } else { request.start };
    seen.record_page(&file.real, source.version(), request.start..seen_up_to);
    Ok(page.text)
}
