//! Carries out operations on a plan, and words what each one did.

use super::document::Document;
use super::error::{EditError, Refusal};
use super::locate::Locator;
use super::plan::{Plan, Remarks};
use super::request::Action;
use super::slot::{Content, File};
use super::v4a::Hunk;
use super::{MAX_BYTES, diff, guard};
use crate::Context;
use crate::engine::ext::Vars;
use crate::sys::text::NotText;
use crate::tools::file::access::Place;
use crate::tools::file::matcher::{Edit, Forgiven, LineEnds, apply};
use crate::tools::file::words::count;

pub(super) struct Editor<'a> {
    pub(super) plan: Plan<'a>,
    vars: &'a Vars,
    /// The lines of the result.
    pub(super) report: Vec<String>,
}

/// A text after its edits, and how they came about.
struct Revision {
    text: String,
    summary: String,
    forgiven: Forgiven,
    notes: Vec<String>,
    diff: Vec<String>,
}

/// How often an edit is worked out again, when someone who took no turn has changed a file under it.
const ATTEMPTS: usize = 20;

impl<'a> Editor<'a> {
    /// Lets `work` edit `places` while other editors wait, saves the files, and gives the result.
    pub(super) fn transact(
        places: &[&Place],
        ctx: &'a Context,
        mut work: impl FnMut(&mut Self) -> Result<(), EditError>,
    ) -> Result<String, EditError> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let plan = Plan::new(places.iter().copied(), ctx);
            let mut editor = Self { plan, vars: ctx.vars(), report: Vec::new() };
            work(&mut editor)?;
            match editor.plan.commit() {
                Err(error) if error.is_conflict() && attempts < ATTEMPTS => {}
                Err(error) => return Err(error),
                // The remarks stand at the two ends, which no limit on output cuts.
                Ok(Remarks { warnings, copies }) => {
                    return Ok([warnings, editor.report, copies].concat().join("\n"));
                }
            }
        }
    }

    pub(super) fn perform(&mut self, action: &Action, place: &Place) -> Result<(), Refusal> {
        let vars = self.vars;
        match action {
            Action::Write(content) => self.write(place, content),
            Action::Add(content) => self.add(place, content),
            Action::Delete => self.delete(place),
            Action::Update(hunks) if hunks.is_empty() => Ok(()),
            Action::Update(hunks) => {
                let sides = Vec::from_iter(hunks.iter().map(|hunk| (&*hunk.marked.old, &*hunk.marked.new)));
                self.revise(place, &sides, |text| with_hunks(text, hunks, vars))
            }
            Action::Replace { old, new, all } => self.revise(place, &[(old, new)], |text| {
                let mut locator = Locator::new(text, vars);
                let edits = locator.replace(old, new, *all)?;
                Ok(Revision::new(text, &edits, count(edits.len() as u64, "replacement"), &locator, vars))
            }),
        }
    }

    /// Takes a file out of the plan, to be put back under another name, and says whether it is stale.
    pub(super) fn lift(&mut self, place: &Place) -> Result<(Content, bool), Refusal> {
        let slot = self.plan.slot(place)?;
        slot.file()?.ok_or(Refusal::Absent)?;
        Ok((std::mem::take(&mut slot.content), std::mem::take(&mut slot.is_stale)))
    }

    pub(super) fn put(&mut self, place: &Place, content: Content, is_stale: bool) -> Result<(), Refusal> {
        let slot = self.plan.slot(place)?;
        let Content::Nothing = slot.content else { return Err(Refusal::Exists) };
        (slot.content, slot.is_stale) = (content, is_stale);
        Ok(())
    }

    fn add(&mut self, place: &Place, content: &str) -> Result<(), Refusal> {
        guard::check(content, "", &place.real, self.vars)?;
        self.put(place, Content::File(File::new(content.into())), false)?;
        self.report.push(format!("Created {} ({}).", place.shown, lines(content)));
        Ok(())
    }

    fn delete(&mut self, place: &Place) -> Result<(), Refusal> {
        let slot = self.plan.slot(place)?;
        let unseen = match std::mem::take(&mut slot.content) {
            Content::Nothing => return Err(Refusal::Absent),
            _ if slot.is_stale => return Err(Refusal::Stale),
            Content::Link => None,
            Content::Large(origin) => Some(origin),
            Content::File(file) => file.origin.filter(|_| !file.is_known),
        };
        self.plan.save_first(unseen);
        self.report.push(format!("Deleted {}.", place.shown));
        Ok(())
    }

    fn write(&mut self, place: &Place, content: &str) -> Result<(), Refusal> {
        let slot = self.plan.slot(place)?;
        let is_stale = slot.is_stale;
        let Some(file) = slot.file()? else { return self.add(place, content) };
        if is_stale {
            return Err(Refusal::Stale);
        }
        let (document, was_binary) = match Document::decode(&file.bytes) {
            Err(Refusal::NotText(NotText::Binary(_))) => (Document::decode(&[])?, true),
            decoded => (decoded?, false),
        };
        guard::check(content, &document.text, &place.real, self.vars)?;
        let text = document.restyle(content)?;
        let diff = match was_binary || place.is_confidential {
            true => Vec::new(),
            false => diff::render(&document.text, &[diff::difference(&document.text, &text)], self.vars),
        };
        let is_restyled = LineEnds::of(&text) != LineEnds::of(content);
        let bytes = document.encode(text)?;
        let remark = match () {
            () if was_binary => ", in place of binary data",
            () if bytes == *file.bytes => ", the same as before",
            () if is_restyled => ", with the line ends that it had",
            () => "",
        };
        let unseen = file.origin.clone().filter(|_| !file.is_known && bytes != *file.bytes);
        file.bytes = bytes.into();
        file.is_known = true;
        self.plan.save_first(unseen);
        self.report.push(format!("Wrote {} ({}{remark}).", place.shown, lines(content)));
        self.report.extend(diff);
        Ok(())
    }

    /// `sides` are the old and new texts that `revision` works from.
    fn revise(
        &mut self,
        place: &Place,
        sides: &[(&str, &str)],
        revision: impl FnOnce(&str) -> Result<Revision, Refusal>,
    ) -> Result<(), Refusal> {
        let file = self.plan.slot(place)?.file()?.ok_or(Refusal::Absent)?;
        let document = Document::decode(&file.bytes)?;
        document.check_reversible()?;
        for (old, new) in sides {
            guard::check_masks(old, &document.text, self.vars)?;
            // Numbered old text matches only a file that really has such lines.
            match guard::number_of(old) {
                Some(_) => guard::check_masks(new, &document.text, self.vars)?,
                None => guard::check(new, &document.text, &place.real, self.vars)?,
            }
        }
        let Revision { text, summary, forgiven, notes, diff } = revision(&document.text)?;
        if text == document.text {
            return Err(Refusal::Unchanged);
        }
        let bytes = document.encode(text)?;
        if bytes.len() > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        file.bytes = bytes.into();
        let how = if forgiven.any() { format!("; the match forgave {forgiven}") } else { String::new() };
        self.report.push(format!("Patched {} ({summary}{how}).", place.shown));
        self.report.extend(notes);
        self.report.extend(diff);
        Ok(())
    }
}

impl Revision {
    fn new(text: &str, edits: &[Edit], summary: String, locator: &Locator, vars: &Vars) -> Self {
        Self {
            text: apply(text, edits),
            summary,
            forgiven: locator.forgiven,
            notes: locator.notes.clone(),
            diff: diff::render(text, edits, vars),
        }
    }
}

/// A last line without an end borrows one for the hunks, and gives it back afterwards.
fn with_hunks(text: &str, hunks: &[Hunk], vars: &Vars) -> Result<Revision, Refusal> {
    if !text.is_empty() && !text.ends_with('\n') {
        let is_crlf = LineEnds::of(text) == LineEnds::Crlf || text.ends_with('\r');
        let mut revision = with_hunks(&[text, if is_crlf { "\r\n" } else { "\n" }].concat(), hunks, vars)?;
        let ended = &revision.text;
        let bare = ended.strip_suffix("\r\n").or(ended.strip_suffix('\n')).unwrap_or(ended);
        revision.text.truncate(bare.len());
        return Ok(revision);
    }
    let mut locator = Locator::new(text, vars);
    let edits = locator.hunks(hunks)?;
    Ok(Revision::new(text, &edits, count(hunks.len() as u64, "hunk"), &locator, vars))
}

fn lines(text: &str) -> String {
    count(text.lines().count() as u64, "line")
}

/// Changes `text` by a patch, or by `old NUL new`. What is there once, exactly, is what is replaced.
#[cfg(any(fuzzing, test))]
pub(crate) fn fuzz(text: &str, change: &str) {
    let vars = &Vars::default();
    let Some((old, new)) = change.split_once('\0') else {
        for operation in super::v4a::parse(change).unwrap_or_default() {
            if let Action::Update(hunks) = operation.action {
                with_hunks(text, &hunks, vars).ok();
            }
        }
        return;
    };
    // The tool refuses these before it looks at the file.
    if old.is_empty() || old == new {
        return;
    }
    let revised = [true, false].map(|all| {
        let mut locator = Locator::new(text, vars);
        let edits = locator.replace(old, new, all).ok()?;
        Some(Revision::new(text, &edits, String::new(), &locator, vars).text)
    });
    let is_there_once = text.contains(old) && text.find(old) == text.rfind(old);
    // Line ends are the file's to choose, and a part of a line's indentation stands for all of it.
    let is_restyled = [text, change].iter().any(|text| text.contains('\r'))
        || old.starts_with(char::is_whitespace) && change.contains('\n');
    if is_there_once && !is_restyled {
        assert!(revised.iter().flatten().all(|revised| *revised == text.replace(old, new)), "{revised:?}");
    }
}
