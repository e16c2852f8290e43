//! Turns a PDF into text under page markers. `reader` runs in a worker, since no check beforehand can bound
//! what pdf-extract does. A page that stops the worker is lost, and a new worker goes on after it.

mod drawing;
mod guard;
mod reader;
#[cfg(test)]
mod tests;

use self::reader::Report;
use super::{ConvertError, IsCancelled, Page, apart};
use crate::sys::process::{Allowance, Stopped};

const MAX_PAGES: usize = 500;

/// No further page is read once there is this much text.
const MAX_TEXT: usize = 16 << 20;

/// No further page is read once this many have stopped a worker, since each costs a new load of the file.
const MAX_WORKERS: usize = 5;

pub(super) fn convert(
    bytes: &[u8],
    allowance: Allowance,
    is_cancelled: IsCancelled,
) -> Result<Page, ConvertError> {
    let mut progress = Progress::default();
    for _ in 0..MAX_WORKERS {
        progress.run_worker(bytes, allowance, is_cancelled)?;
        if progress.is_done() {
            break;
        }
    }
    progress.into_page()
}

/// What has been read of a document.
#[derive(Default)]
struct Progress {
    title: String,
    pages: u32,
    /// How many pages have been tried.
    read: u32,
    markdown: String,
    blank: Vec<u32>,
    failed: Vec<u32>,
}

impl Progress {
    fn is_done(&self) -> bool {
        self.read >= self.pages || self.read as usize == MAX_PAGES || self.markdown.len() > MAX_TEXT
    }

    /// Reads further pages until none is left, or one stops the worker.
    fn run_worker(
        &mut self,
        bytes: &[u8],
        allowance: Allowance,
        is_cancelled: IsCancelled,
    ) -> Result<(), ConvertError> {
        let mut worker = apart::start(allowance, |send| reader::read(bytes, self.read, send))?;
        let mut is_open = false;
        while !(is_open && self.is_done()) {
            match worker.receive(is_cancelled) {
                Ok(Report::Refused(error)) => return Err(error),
                Ok(Report::Opened { title, pages }) => {
                    self.title = title;
                    self.pages = pages;
                    is_open = true;
                }
                Ok(Report::Text(text)) => self.add(Some(text)),
                Ok(Report::Unreadable) => self.add(None),
                Err(Stopped::Cancelled) => return Err(ConvertError::Cancelled),
                // The pages that an earlier worker has read are kept.
                Err(_) if !is_open && self.read > 0 => break,
                Err(why) if !is_open => return Err(ConvertError::Damaged(format!("opening it {why}"))),
                Err(_) => {
                    self.add(None);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Adds the next page, which is `None` if it could not be read.
    fn add(&mut self, text: Option<String>) {
        self.read += 1;
        match text {
            None => self.failed.push(self.read),
            Some(text) if text.is_empty() => self.blank.push(self.read),
            Some(text) => {
                self.markdown.extend([&*format!("[page {} of {}]\n", self.read, self.pages), &text, "\n\n"]);
            }
        }
    }

    fn into_page(self) -> Result<Page, ConvertError> {
        let Self { title, pages, read, markdown, blank, failed } = self;
        if pages == 0 {
            return Err(ConvertError::Damaged("it has no pages".to_owned()));
        } else if markdown.is_empty() && failed.is_empty() {
            return Err(ConvertError::Scanned);
        } else if markdown.is_empty() {
            return Err(ConvertError::Damaged(format!("malformed or too complex: {}", page_ranges(&failed))));
        }
        let notes = [
            (read < pages).then(|| format!("only the first {read} of its {pages} pages were read")),
            (!failed.is_empty()).then(|| format!("{} could not be read", page_ranges(&failed))),
            (!blank.is_empty())
                .then(|| format!("there is no text on {}, perhaps only images", page_ranges(&blank))),
        ];
        Ok(Page { title, markdown, notes: notes.into_iter().flatten().collect() })
    }
}

/// Returns a phrase such as "pages 2, 5-9".
fn page_ranges(pages: &[u32]) -> String {
    let runs = pages.chunk_by(|page, next| page + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.collect::<Vec<_>>().join(", "))
}
