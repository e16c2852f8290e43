//! A page as text, the references in it, and what has changed since it was last shown.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;

use super::chrome::Browser;
use super::error::{BrowserError, BrowserResult};
use super::frame::Frame;
use crate::sys::text::show::{clipped, excerpt};

const MAX_FRAMES: usize = 30;

/// How many closed shadow roots, one within another, are opened.
const MAX_CLOSED_DEPTH: usize = 4;

/// Characters of a paragraph in a compact snapshot.
const MAX_PARAGRAPH: usize = 400;

/// If more lines than this were removed, they are only counted.
const MAX_REMOVED: usize = 15;

/// One frame, as `outline.js` gives it.
#[derive(Deserialize)]
struct Outline {
    document: String,
    title: String,
    url: String,
    lines: String,
    /// Each inner frame: the index of the line that names it, its reference, and its indent.
    frames: Vec<(usize, u32, usize)>,
    references: Vec<u32>,
    focus: Option<u32>,
    /// How many elements may hide a closed shadow root.
    hosts: usize,
}

#[derive(Default)]
pub(super) struct Snapshot {
    /// Tells one document from another at the same URL.
    document: String,
    pub(super) heading: String,
    lines: Vec<String>,
    pub(super) frames: Vec<Arc<Frame>>,
    pub(super) focus: Option<u32>,
}

/// The references that have been given out. They outlive a browser, so that no number is used twice.
#[derive(Default)]
pub(super) struct References {
    last: u32,
    /// The frame of each reference in the current document.
    frames: HashMap<u32, Arc<Frame>>,
    document: String,
}

impl References {
    /// Returns the number in `@e5` or `e5`, and the frame that holds that element.
    pub(super) fn find(&self, text: &str) -> BrowserResult<(u32, Arc<Frame>)> {
        let number =
            text.trim().trim_start_matches('@').strip_prefix('e').and_then(|digits| digits.parse().ok());
        let number = number.filter(|number| (1..=self.last).contains(number));
        let number = number.ok_or_else(|| BrowserError::NoSuchReference(excerpt(text)))?;
        Ok((number, Arc::clone(self.frames.get(&number).ok_or(BrowserError::Stale(number))?)))
    }
}

impl Snapshot {
    pub(super) async fn take(browser: &Browser, references: &mut References) -> BrowserResult<Self> {
        let tab = browser.tab()?;
        let mut snapshot = Self::default();
        if let Some(url) = &tab.failed_url {
            let cause = browser.state.borrow().connection_failure.clone();
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            let why = format!("{url}{cause}; browser_back returns to the one before");
            return Err(BrowserError::NotLoaded(why));
        }
        snapshot.add(Frame::main(&tab), 0, browser, references).await?;
        if tab.status >= 400 {
            snapshot.heading += &format!(" [HTTP {}]", tab.status);
        }
        Ok(snapshot)
    }

    async fn add(
        &mut self,
        frame: Arc<Frame>,
        indent: usize,
        browser: &Browser,
        references: &mut References,
    ) -> BrowserResult<()> {
        let outline = outline(&frame, browser, &mut references.last).await?;
        if outline.url.starts_with("chrome-error:") {
            return Err(BrowserError::NotLoaded(
                "the browser shows its error page; use browser_navigate".into(),
            ));
        }
        if frame.owner.is_none() {
            if references.document != outline.document {
                references.frames.clear();
                references.document.clone_from(&outline.document);
            }
            self.heading = format!("{:?} {}", outline.title, outline.url);
            self.document = outline.document;
        }
        references.frames.extend(outline.references.iter().map(|&number| (number, Arc::clone(&frame))));
        self.focus = self.focus.or(outline.focus);
        self.frames.push(Arc::clone(&frame));

        let mut inner = outline.frames.into_iter().peekable();
        for (index, line) in outline.lines.lines().enumerate() {
            self.lines.push(format!("{:indent$}{line}", ""));
            let Some((_, reference, depth)) = inner.next_if(|(at, ..)| *at == index) else { continue };
            let indent = indent + depth + 1;
            if self.frames.len() > MAX_FRAMES {
                self.lines.push(format!("{:indent$}[not shown: more than {MAX_FRAMES} frames]", ""));
                continue;
            }
            let added = match frame.child(browser, reference).await {
                Ok(child) => Box::pin(self.add(Arc::new(child), indent, browser, references)).await,
                Err(error) => Err(error),
            };
            match added {
                Err(BrowserError::NotLoaded(_) | BrowserError::Protocol(_) | BrowserError::Stale(_)) => {
                    self.lines.push(format!("{:indent$}[not loaded]", ""))
                }
                added => added?,
            }
        }
        Ok(())
    }

    pub(super) fn render(&self, is_full: bool) -> String {
        let body =
            if self.lines.is_empty() { "[the page is empty]".into() } else { join(&self.lines, is_full) };
        format!("{}\n{body}", self.heading)
    }

    /// Shows the lines that differ from `earlier`, or the whole page if that is shorter.
    pub(super) fn changes_since(&self, earlier: &Self) -> String {
        if self.document != earlier.document {
            return self.render(false);
        }
        let added = surplus(&self.lines, &earlier.lines);
        let mut removed = surplus(&earlier.lines, &self.lines);
        // For an element that has only changed, the new line is enough.
        let changed: HashSet<_> = added.iter().filter_map(|line| reference_in(line)).collect();
        removed.retain(|line| reference_in(line).is_none_or(|reference| !changed.contains(reference)));

        let mut lines = Vec::from_iter((self.heading != earlier.heading).then(|| self.heading.clone()));
        match removed.len() {
            ..=MAX_REMOVED => lines.extend(removed.iter().map(|line| format!("- {line}"))),
            count if count > self.lines.len() - added.len() => return self.render(false),
            count => lines.push(format!("- [{count} lines]")),
        }
        lines.extend(added.iter().map(|line| format!("+ {line}")));
        let mut moved = reordered(&self.lines, &earlier.lines);
        if moved.is_empty() && added.is_empty() && removed.is_empty() {
            // Only indents can differ, as when an item leaves the list that held it.
            moved = differing(&self.lines, self.lines.iter().enumerate().zip(&earlier.lines));
        }
        if !moved.is_empty() {
            lines.push("Lines moved, and now read:".into());
            lines.extend_from_slice(moved);
        }
        if lines.is_empty() { "The page's content did not change.".into() } else { join(&lines, false) }
    }
}

async fn outline(frame: &Frame, browser: &Browser, last: &mut u32) -> BrowserResult<Outline> {
    let mut depth = 0;
    loop {
        let (outline, highest): (Outline, u32) = frame.run(browser, "outline", json!([*last])).await?;
        *last = highest.max(*last);
        let opened = join_all((0..outline.hosts).map(|index| frame.open_shadow(browser, index))).await;
        if depth == MAX_CLOSED_DEPTH || !opened.iter().any(|opened| matches!(opened, Ok(true))) {
            return Ok(outline);
        }
        depth += 1;
    }
}

fn join(lines: &[String], is_full: bool) -> String {
    let most = if is_full { usize::MAX } else { MAX_PARAGRAPH };
    let is_cut = lines.iter().any(|line| line.chars().count() > most);
    let text = Vec::from_iter(lines.iter().map(|line| clipped(line, most))).join("\n");
    if is_cut { text + "\n[long lines are cut; browser_snapshot with `full` has them whole]" } else { text }
}

/// The lines that `lines` has more often than `others`, without their indent.
fn surplus<'a>(lines: &'a [String], others: &[String]) -> Vec<&'a str> {
    let mut unmatched = HashMap::<&str, isize>::new();
    for line in others {
        *unmatched.entry(line.trim_start()).or_default() += 1;
    }
    let mut surplus = Vec::new();
    for line in lines.iter().map(|line| line.trim_start()) {
        match unmatched.get_mut(line) {
            Some(count @ 1..) => *count -= 1,
            _ => surplus.push(line),
        }
    }
    surplus
}

/// Returns the stretch of `lines` that is ordered otherwise than in `earlier`. Added and removed lines do not
/// count.
fn reordered<'a>(lines: &'a [String], earlier: &[String]) -> &'a [String] {
    let changed: HashSet<&str> = surplus(lines, earlier).into_iter().chain(surplus(earlier, lines)).collect();
    let now =
        lines.iter().map(|line| line.trim_start()).enumerate().filter(|(_, line)| !changed.contains(line));
    let before = earlier.iter().map(|line| line.trim_start()).filter(|line| !changed.contains(line));
    differing(lines, now.zip(before))
}

/// `lines` from the first to the last index at which a pair differs.
fn differing<T: PartialEq>(lines: &[String], pairs: impl Iterator<Item = ((usize, T), T)>) -> &[String] {
    let mut indices = pairs.filter(|((_, now), before)| now != before).map(|((index, _), _)| index);
    let Some(first) = indices.next() else { return &[] };
    &lines[first..=indices.last().unwrap_or(first)]
}

fn reference_in(line: &str) -> Option<&str> {
    line.split(' ').find(|word| word.strip_prefix("@e").is_some_and(|digits| digits.parse::<u32>().is_ok()))
}
