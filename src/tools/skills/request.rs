//! What a call of `skill_manage` asks for.

use schemars::JsonSchema;
use serde::Deserialize;

use super::frontmatter::{NAME_RULE, is_name};
use super::walk::{MAX_CATEGORIES, is_passed_over};
use crate::sys::text::show::excerpt;
use crate::tools::file::edit::request::Action as Edit;
use crate::tools::non_blank;
use crate::{Error, Result};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Create,
    Patch,
    Edit,
    Delete,
    WriteFile,
    RemoveFile,
    Restore,
}

impl Action {
    /// Returns the parameters that the action takes, beside `name` and `category`.
    fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Create | Self::Edit => &["content"],
            Self::Patch => &["old_string", "new_string", "file_path"],
            Self::Delete => &["absorbed_into"],
            Self::WriteFile => &["file_path", "file_content"],
            Self::RemoveFile | Self::Restore => &["file_path"],
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments {
    action: Action,
    /// Lower-case letters, digits and hyphens.
    name: String,
    // A model would be shown a line break in a field's comment, so this one stays on one line.
    /// For create and edit: all of SKILL.md. Front matter with name and description (what and when), then Markdown.
    content: Option<String>,
    /// For patch: text that occurs once.
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default)]
    replace_all: bool,
    /// For create.
    category: Option<String>,
    /// A file in the skill, such as references/api.md.
    file_path: Option<String>,
    file_content: Option<String>,
    /// For delete: the skill that replaces it.
    absorbed_into: Option<String>,
}

pub(super) struct Request<'a> {
    pub(super) name: &'a str,
    pub(super) category: Option<&'a str>,
    pub(super) change: Change<'a>,
}

pub(super) enum Change<'a> {
    Create(&'a str),
    /// An edit of the main file, unless another file is named.
    Edit(Option<&'a str>, Edit<'a>),
    Delete {
        absorbed_into: Option<&'a str>,
    },
    RemoveFile(&'a str),
    Restore,
    RestoreFile(&'a str),
}

impl Arguments {
    pub(super) fn request(&self) -> Result<Request<'_>> {
        self.refuse_extras()?;
        let missing =
            |key: &str| Error::invalid_arguments(format!("`{key}` is missing; this action needs it"));
        let name = Some(self.name.trim()).filter(|name| !name.is_empty()).ok_or_else(|| missing("name"))?;
        let category = non_blank(&self.category);
        let file = non_blank(&self.file_path);
        let content =
            || self.content.as_deref().filter(|text| !text.is_empty()).ok_or_else(|| missing("content"));
        let named_file = || file.ok_or_else(|| missing("file_path"));
        if file.is_some_and(|file| matches!(file.rsplit('/').next(), Some("" | "."))) {
            return Err(Error::invalid_arguments("`file_path` names a folder; end it in a file's name"));
        }
        let change = match self.action {
            Action::Create => {
                check_names(name, category)?;
                Change::Create(content()?)
            }
            Action::Edit => Change::Edit(None, Edit::Write(content()?)),
            Action::Patch => {
                let old = self.old_string.as_deref().filter(|old| !old.is_empty());
                let old = old.ok_or_else(|| missing("old_string"))?;
                let new = self.new_string.as_deref().ok_or_else(|| missing("new_string"))?;
                Change::Edit(file, Edit::Replace { old, new, all: self.replace_all })
            }
            Action::WriteFile => {
                let text = self.file_content.as_deref().ok_or_else(|| missing("file_content"))?;
                Change::Edit(Some(named_file()?), Edit::Write(text))
            }
            Action::Delete => Change::Delete { absorbed_into: non_blank(&self.absorbed_into) },
            Action::RemoveFile => Change::RemoveFile(named_file()?),
            Action::Restore => file.map_or(Change::Restore, Change::RestoreFile),
        };
        Ok(Request { name, category, change })
    }

    /// Refuses a parameter of another action, which shows that something else was meant. A `delete` with a
    /// `file_path` must not take the whole skill.
    fn refuse_extras(&self) -> Result<()> {
        let own = self.action.parameters();
        let names_main = own == ["content"] && self.file_path.as_deref() == Some("SKILL.md");
        let all = [
            ("content", &self.content),
            ("old_string", &self.old_string),
            ("new_string", &self.new_string),
            ("file_path", if names_main { &None } else { &self.file_path }),
            ("file_content", &self.file_content),
            ("absorbed_into", &self.absorbed_into),
        ];
        match all.iter().find(|(key, value)| non_blank(value).is_some() && !own.contains(key)) {
            Some((key, _)) => Err(Error::invalid_arguments(format!(
                "`{key}` is not for this action, which takes `{}`; leave it out, or use another action",
                own.join("`, `")
            ))),
            None => Ok(()),
        }
    }
}

fn check_names(name: &str, category: Option<&str>) -> Result<()> {
    if !is_name(name) {
        let message = format!("`{}` cannot be a skill's name; use {NAME_RULE}", excerpt(name));
        return Err(Error::invalid_arguments(message));
    }
    let is_level = |level: &str| {
        (1..=64).contains(&level.len())
            && !is_passed_over(level)
            && level.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    match category.filter(|it| it.split('/').count() > MAX_CATEGORIES || !it.split('/').all(is_level)) {
        Some(category) => Err(Error::invalid_arguments(format!(
            "`{}` cannot be a category; use letters, digits and hyphens, with `/` between at most \
             {MAX_CATEGORIES} levels",
            excerpt(category)
        ))),
        None => Ok(()),
    }
}
