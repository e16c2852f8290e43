//! A script, reduced to what decides which commands run and with what.

use std::rc::Rc;

use super::word::Word;

/// Pipelines in the order of the text.
pub(super) type Script = Vec<Pipeline>;

#[derive(Debug, Default)]
pub(super) struct Pipeline {
    pub(super) stages: Vec<Stage>,
    pub(super) end: End,
}

/// The operator after a pipeline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum End {
    #[default]
    Line,
    And,
    Or,
    Background,
}

/// One command of a pipeline: either `words` or a `compound`.
#[derive(Debug, Default)]
pub(super) struct Stage {
    pub(super) source: String,
    pub(super) words: Vec<Word>,
    pub(super) compound: Option<Compound>,
    pub(super) redirects: Vec<(Redirect, Word)>,
    pub(super) is_negated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Redirect {
    Read,
    Write,
    Append,
    /// `>&`, which takes a descriptor or a file.
    Duplicate,
    /// A here-document or here-string.
    Text,
}

#[derive(Debug)]
pub(super) enum Compound {
    Group(Script),
    Subshell(Script),
    /// The parts of an `if` or `case`, any of which may be skipped.
    Branches(Vec<Script>),
    Loop(Script),
    For {
        variable: String,
        values: Vec<Word>,
        body: Script,
    },
    Function {
        name: String,
        body: Rc<Script>,
    },
    /// Text that is expanded but not run: `[[ … ]]`, `(( … ))`, the subject and patterns of a `case`.
    Expression(Word),
}
