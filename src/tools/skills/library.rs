//! The skills that a session sees at one moment: which are used, and which paths belong to each.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::error::{Problem, SkillError};
use super::frontmatter::{FrontMatter, HEAD, MAX_NAME};
use super::roots::{Roots, SkillRoot, downward};
use super::walk::{Folder, Walk};
use crate::Context;
use crate::sys::text::name::hint;
use crate::sys::text::show::{excerpt, list};
use crate::sys::{folder, path};
use crate::tools::file::edit::managed::text_of;
use crate::tools::file::{quote, reason};
use crate::tools::workspace::{Judged, judge_read};

#[derive(Default)]
pub(super) struct Skill {
    /// The name in the front matter, or else the folder's name.
    pub(super) name: String,
    /// The description has its secrets masked, so that it can be cut anywhere.
    pub(super) description: String,
    pub(super) warnings: Vec<String>,
    /// The skill says that it is for other systems than this one.
    pub(super) is_for_elsewhere: bool,
    /// The skill came with a project that nobody has trusted.
    pub(super) is_untrusted: bool,
    /// Why the skill is not used.
    pub(super) problem: Option<Problem>,
    pub(super) root: PathBuf,
    /// The path from the root to the skill's folder, which may be a link or pass through one.
    pub(super) relative: PathBuf,
    /// The skill's folder, free of links.
    pub(super) real: PathBuf,
    pub(super) main: &'static str,
}

impl Skill {
    fn read(root: &SkillRoot, Folder { relative, real }: Folder, main: &'static str, ctx: &Context) -> Self {
        let mut skill = Self { root: root.real.clone(), relative, real, main, ..Self::default() };
        skill.is_untrusted = root.is_untrusted;
        skill.name = quote(Path::new(&skill.folder_name()));
        if let Err(Problem { what, fix }) = skill.describe(ctx) {
            let what = format!("the skill {} cannot be read, since {what}", quote(&skill.path()));
            skill.problem = Some(Problem { what, fix });
        }
        skill
    }

    fn describe(&mut self, ctx: &Context) -> Result<(), Problem> {
        let text = self.head()?;
        let front = FrontMatter::parse(&text)?;
        let is_usable = |name: &&str| name.len() <= 4 * MAX_NAME && !name.contains(char::is_control);
        if let Some(name) = front.text("name").filter(is_usable) {
            name.clone_into(&mut self.name);
        }
        self.description = front.description().to_owned();
        ctx.vars().mask(&mut self.description);
        self.warnings = front.warnings(&self.folder_name());
        if let Some(platforms) = front.other_platforms() {
            self.is_for_elsewhere = true;
            self.warnings.push(format!("it is only for {platforms}"));
        }
        Ok(())
    }

    /// Reads the start of the skill's main file.
    fn head(&self) -> Result<String, Problem> {
        let problem = |what: &str, fix: &str| Problem::new(format!("its {} {what}", self.main), fix);
        let Judged { real, concern } = judge_read(&self.real.join(self.main));
        if !real.starts_with(&self.real) {
            let fix = "link the whole folder instead, or copy the file";
            return Err(problem("is a link out of the skill", fix));
        } else if let Some(concern) = concern {
            return Err(problem(&concern.to_string(), "keep the instructions in a file of their own"));
        } else if !real.is_file() {
            return Err(problem("is not a regular file", "put a text file there"));
        }
        let mut bytes = Vec::with_capacity(4096);
        let unopened =
            |error| problem(&format!("does not open: {}", reason(&error)), "check its permissions");
        let file = folder::Folder::open_path(&real).map_err(unopened)?;
        file.take(HEAD as u64).read_to_end(&mut bytes).map_err(unopened)?;
        // A character that was cut in two must not make UTF-8 look like another encoding.
        if let Some(cut) = str::from_utf8(&bytes).err().filter(|error| error.error_len().is_none()) {
            bytes.truncate(cut.valid_up_to());
        }
        text_of(&bytes).map_err(|format| problem(&format!("is {format}"), "save it as UTF-8 text"))
    }

    /// Returns the path at which the skill was found.
    pub(super) fn path(&self) -> PathBuf {
        self.root.join(&self.relative)
    }

    pub(super) fn folder_name(&self) -> String {
        self.relative.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Returns the skill's category, which is empty if it has none.
    pub(super) fn category(&self) -> &Path {
        self.relative.parent().unwrap_or(Path::new(""))
    }

    /// Returns the path from the skill's folder that a model means by `given`, which may be absolute.
    pub(super) fn file(&self, given: Option<&str>) -> Result<PathBuf, SkillError> {
        let Some(given) = given else { return Ok(self.main.into()) };
        let path = Path::new(given);
        let inside =
            path.strip_prefix(&self.real).or_else(|_| path.strip_prefix(self.path())).unwrap_or(path);
        let file = downward(inside).ok_or_else(|| SkillError::BadPath(excerpt(given)))?;
        Ok(if file.as_os_str().eq_ignore_ascii_case(self.main) { self.main.into() } else { file })
    }

    pub(super) fn is_main(&self, real: &Path) -> bool {
        path::real_path(&self.real.join(self.main)).as_os_str().eq_ignore_ascii_case(real)
    }
}

pub(super) struct Library {
    pub(super) roots: Roots,
    /// The skills, in order of precedence.
    pub(super) skills: Vec<Skill>,
    /// The problems of folders, rather than of one skill.
    problems: Vec<Problem>,
}

impl Library {
    pub(super) fn open(roots: Roots, ctx: &Context) -> Result<Self, SkillError> {
        let mut walk = Walk::new(&roots);
        let mut skills = Vec::<Skill>::new();
        let mut first_of_name = HashMap::new();
        for root in &roots.all {
            for (folder, main) in walk.skills(root) {
                if ctx.is_cancelled() {
                    return Err(SkillError::Cancelled);
                }
                let mut skill = Skill::read(root, folder, main, ctx);
                if skill.problem.is_none() {
                    let first = *first_of_name.entry(skill.name.clone()).or_insert(skills.len());
                    if let Some(first) = skills.get(first) {
                        let [this, first] = [&skill, first].map(|skill| quote(&skill.path()));
                        let what =
                            format!("the skill {this} is shadowed by {first}, which has the same name");
                        skill.problem = Some(Problem::new(what, "rename or delete one of them"));
                    }
                }
                skills.push(skill);
            }
        }
        let problems = walk.problems;
        Ok(Self { roots, skills, problems })
    }

    pub(super) fn usable(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.problem.is_none())
    }

    /// Returns all problems, or only the problems of the skills in one category.
    pub(super) fn problems(&self, category: Option<&Path>) -> Vec<Problem> {
        let skills =
            self.skills.iter().filter(|skill| category.is_none_or(|it| skill.category().starts_with(it)));
        let of_folders = self.problems.iter().filter(|_| category.is_none());
        skills.filter_map(|skill| skill.problem.as_ref()).chain(of_folders).cloned().collect()
    }

    /// Finds the skill in use that has this name. Failing that, it finds the only skill that has `name` as
    /// its folder's name, as `category/name` or as its path. So a shadowed or broken skill can be read and
    /// repaired.
    pub(super) fn find(&self, name: &str) -> Result<&Skill, SkillError> {
        if let Some(skill) = self.usable().find(|skill| skill.name == name) {
            return Ok(skill);
        }
        let wanted = Path::new(name);
        let fits = |skill: &&Skill| {
            skill.path().ends_with(wanted)
                || skill.category().join(&skill.name) == wanted
                || skill.real == wanted
        };
        let all = Vec::from_iter(self.skills.iter().filter(fits));
        let usable = Vec::from_iter(all.iter().copied().filter(|skill| skill.problem.is_none()));
        match (&all[..], &usable[..]) {
            ([only], _) | (_, [only]) => Ok(only),
            ([], _) => {
                let names = || self.usable().map(|skill| skill.name.as_str());
                let advice = match hint(name, names()) {
                    _ if names().next().is_none() => ", nor any other".to_owned(),
                    hint if hint.is_empty() => format!("; there are {}", list(names())),
                    hint => hint,
                };
                Err(SkillError::Unknown { name: excerpt(name), advice })
            }
            _ => {
                let paths = Vec::from_iter(all.iter().take(20).map(|skill| quote(&skill.path()))).join(", ");
                Err(SkillError::Ambiguous { name: excerpt(name), paths })
            }
        }
    }

    /// Fails unless `real`, to which the skill's `file` leads, is a part of the skill.
    pub(super) fn confine(&self, skill: &Skill, file: &Path, real: &Path) -> Result<(), SkillError> {
        let is_inside = real.starts_with(&skill.real) && !self.roots.is_foreign(real);
        is_inside.then_some(()).ok_or_else(|| SkillError::Leaves(quote(file)))
    }
}
