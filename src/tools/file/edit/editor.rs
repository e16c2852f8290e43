//! Carries out operations on a plan, and words what each one did.

use super::document::Document;
use super::error::{EditError, Refusal};
use super::locate::Locator;
use super::plan::EditPlan;
use super::request::Action;
use super::slot::{Content, File, Slot};
use super::v4a::Hunk;
use super::{MAX_BYTES, diff, guard};
use crate::Context;
use crate::engine::ext::Vars;
use crate::sys::text::NotText;
use crate::tools::file::access::EditTarget;
use crate::tools::file::matcher::{Edit, LineEnds, apply};
use crate::tools::file::words::count;

pub(super) struct Editor<'a> {
    pub(super) plan: EditPlan<'a>,
    vars: &'a Vars,
    /// The lines of the result.
    pub(super) report: Vec<String>,
}

/// A text after its edits, and how they came about.
struct Revision {
    text: String,
    summary: String,
    /// The notes and the diff, for the result.
    details: Vec<String>,
}

/// How often an edit is worked out again when a program that takes no lock has changed a file meanwhile.
const ATTEMPTS: usize = 20;

impl<'a> Editor<'a> {
    /// Lets `work` edit `targets` while other editors wait, saves the files, and gives the result.
    pub(super) fn transact(
        targets: &[&EditTarget],
        ctx: &'a Context,
        mut work: impl FnMut(&mut Self) -> Result<(), EditError>,
    ) -> Result<String, EditError> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let plan = EditPlan::new(targets.iter().copied(), ctx);
            let mut editor = Self { plan, vars: ctx.vars(), report: Vec::new() };
            work(&mut editor)?;
            match editor.plan.commit(editor.report) {
                Err(error) if error.is_conflict() && attempts < ATTEMPTS => {}
                result => return result,
            }
        }
    }

    pub(super) fn perform(&mut self, action: &Action, target: &EditTarget) -> Result<(), Refusal> {
        let vars = self.vars;
        match action {
            Action::Write(content) => self.write(target, content),
            Action::Add(content) => self.add(target, content),
            Action::Delete => self.delete(target),
            Action::Update(hunks) if hunks.is_empty() => Ok(()),
            Action::Update(hunks) => {
                let sides = Vec::from_iter(hunks.iter().map(|hunk| (&*hunk.marked.old, &*hunk.marked.new)));
                self.revise(target, &sides, |text| with_hunks(text, hunks, vars))
            }
            Action::Replace { old, new, all } => self.revise(target, &[(old, new)], |text| {
                let mut locator = Locator::new(text, vars);
                let edits = locator.replace(old, new, *all)?;
                Ok(Revision::new(text, &edits, count(edits.len() as u64, "replacement"), &locator, vars))
            }),
        }
    }

    /// Takes a file out of the plan, to be put back under another name. Also returns whether the file is
    /// stale.
    pub(super) fn take(&mut self, target: &EditTarget) -> Result<(Content, bool), Refusal> {
        let slot = self.plan.slot(target)?;
        slot.file()?.ok_or(Refusal::Absent)?;
        Ok((std::mem::take(&mut slot.content), std::mem::take(&mut slot.is_stale)))
    }

    /// Gives `content` a name that nothing has, and returns that name's slot.
    pub(super) fn put(&mut self, target: &EditTarget, content: Content) -> Result<&mut Slot, Refusal> {
        let slot = self.plan.slot(target)?;
        let Content::Nothing = slot.content else { return Err(Refusal::Exists) };
        slot.content = content;
        Ok(slot)
    }

    fn add(&mut self, target: &EditTarget, content: &str) -> Result<(), Refusal> {
        guard::check(content, "", &target.real, self.vars)?;
        self.put(target, Content::File(File::new(content.into())))?;
        self.report.push(format!("Created {} ({}).", target.shown, lines(content)));
        Ok(())
    }

    fn delete(&mut self, target: &EditTarget) -> Result<(), Refusal> {
        let slot = self.plan.slot(target)?;
        let unseen = match std::mem::take(&mut slot.content) {
            Content::Nothing => return Err(Refusal::Absent),
            _ if slot.is_stale => return Err(Refusal::Stale),
            Content::Link => None,
            Content::Large(origin) => Some(origin),
            Content::File(file) => file.origin.filter(|_| !file.is_known),
        };
        self.plan.unseen.extend(unseen);
        self.report.push(format!("Deleted {}.", target.shown));
        Ok(())
    }

    fn write(&mut self, target: &EditTarget, content: &str) -> Result<(), Refusal> {
        let slot = self.plan.slot(target)?;
        let is_stale = slot.is_stale;
        let Some(file) = slot.file()? else { return self.add(target, content) };
        if is_stale {
            return Err(Refusal::Stale);
        }
        let (document, was_binary) = match Document::decode(&file.bytes) {
            Err(Refusal::NotText(NotText::Binary(_))) => (Document::decode(&[])?, true),
            decoded => (decoded?, false),
        };
        guard::check(content, &document.text, &target.real, self.vars)?;
        let text = document.restyle(content)?;
        let diff = match was_binary || target.is_confidential {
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
        self.plan.unseen.extend(unseen);
        self.report.push(format!("Wrote {} ({}{remark}).", target.shown, lines(content)));
        self.report.extend(diff);
        Ok(())
    }

    /// Edits an existing file. `sides` are the old and new texts that `revision` works from.
    fn revise(
        &mut self,
        target: &EditTarget,
        sides: &[(&str, &str)],
        revision: impl FnOnce(&str) -> Result<Revision, Refusal>,
    ) -> Result<(), Refusal> {
        let file = self.plan.slot(target)?.file()?.ok_or(Refusal::Absent)?;
        let document = Document::decode(&file.bytes)?;
        document.check_reversible()?;
        for (old, new) in sides {
            guard::check_masks(old, &document.text, self.vars)?;
            // Numbered old text matches only a file that really has such lines.
            match guard::number_of(old) {
                Some(_) => guard::check_masks(new, &document.text, self.vars)?,
                None => guard::check(new, &document.text, &target.real, self.vars)?,
            }
        }
        let Revision { text, summary, details } = revision(&document.text)?;
        if text == document.text {
            return Err(Refusal::Unchanged);
        }
        let bytes = document.encode(text)?;
        if bytes.len() > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        file.bytes = bytes.into();
        self.report.push(format!("Patched {} ({summary}).", target.shown));
        self.report.extend(details);
        Ok(())
    }
}

impl Revision {
    fn new(text: &str, edits: &[Edit], summary: String, locator: &Locator, vars: &Vars) -> Self {
        let forgiven = locator.forgiven;
        let summary =
            if forgiven.any() { format!("{summary}; the match forgave {forgiven}") } else { summary };
        let details = [locator.notes.clone(), diff::render(text, edits, vars)].concat();
        Self { text: apply(text, edits), summary, details }
    }
}

/// Applies hunks. A last line without a line end gets one while they are matched, and loses it again
/// afterwards.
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

/// Changes `text` by a patch, or by `old NUL new`. It asserts that a unique exact match is what gets
/// replaced.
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
