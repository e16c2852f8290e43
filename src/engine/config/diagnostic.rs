//! One problem in a configuration.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeMap;

use crate::engine::tool::{Origin, Severity};

/// A problem, with its place and its fix. It serializes to an entry of `check --format json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub(in crate::engine) severity: Severity,
    pub(in crate::engine) code: Code,
    pub(in crate::engine) message: String,
    pub(in crate::engine) help: String,
    pub(in crate::engine) origin: Origin,
    pub(in crate::engine) id: Option<Box<str>>,
}

macro_rules! codes {
    ($($variant:ident = $name:literal: $summary:literal,)*) => {
        /// The sort of a [`Diagnostic`]. Its name never changes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $summary] #[serde(rename = $name)] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in every output, such as `unknown-key`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What it means, in a sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)* }
            }
        }
    };
}

codes! {
    Unreadable = "unreadable": "A file or folder cannot be read as text.",
    MisnamedFile = "misnamed-file": "A file looks like configuration, but its name keeps it from being read.",
    Untrusted = "untrusted": "A file was merely found, or has changed, and nobody has trusted it as it is.",
    Vanished = "vanished": "A watched file has become empty or absent.",
    Syntax = "syntax": "A file is not valid YAML, or a `.env` line cannot be read.",
    DuplicateKey = "duplicate-key": "A mapping has the same key twice.",
    TooLarge = "too-large": "The configuration is past a stated limit.",
    Version = "version": "A file is in a format that this release does not know.",
    UnknownKey = "unknown-key": "A key means nothing where it stands.",
    InvalidValue = "invalid-value": "A value is missing, has the wrong type or is out of range.",
    NoEffect = "no-effect": "A setting is valid, but changes nothing.",
    InvalidName = "invalid-name": "A name is one that providers refuse, or is reserved.",
    DuplicateTool = "duplicate-tool": "A declared tool has the name of a compiled one.",
    UnknownTool = "unknown-tool": "A name or a pattern matches no tool.",
    UnknownToolset = "unknown-toolset": "A name matches no toolset.",
    Cycle = "cycle": "Toolsets include each other.",
    EmptyToolset = "empty-toolset": "A toolset holds no tool.",
    InvalidSchema = "invalid-schema": "A tool's schema is not valid JSON Schema for an object.",
    InvalidDefault = "invalid-default": "A parameter's default is refused by its own schema.",
    InvalidSettings = "invalid-settings": "A tool's settings do not fit the type that it reads them as.",
    InvalidTemplate = "invalid-template": "A `{{ }}` or a `${ }` is malformed, or stands where it must not.",
    UnknownParameter = "unknown-parameter": "A template names a parameter that the tool does not have.",
    UnusedParameter = "unused-parameter": "A parameter goes nowhere.",
    ShellInjection = "shell-injection": "A parameter is put inside text that a shell or an interpreter runs.",
    LiteralSecret = "literal-secret": "A credential is written in the file.",
    ProviderRefusal = "provider-refusal": "A provider would refuse a tool's schema, or not be shown all of it.",
    AbsentMention = "absent-mention": "A description mentions a tool that its toolset lacks.",
    OverBudget = "over-budget": "A toolset's definitions take more than its `max_tokens`.",
    ToolLint = "tool-lint": "A tool's own `lint` found something.",
    LockMissing = "lock-missing": "There is no lock file, and one is required.",
    LockDamaged = "lock-damaged": "A lock file is not what the `lock` command writes.",
    LockBreaking = "lock-breaking": "A change from the lock file breaks a caller.",
    LockWidening = "lock-widening": "A change from the lock file widens what a model can do.",
    LockDrift = "lock-drift": "The lock file is out of date in some other way.",
}

impl Diagnostic {
    pub(crate) fn error(
        code: Code,
        origin: Origin,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Error, code, message: message.into(), help: help.into(), origin, id: None }
    }

    pub(crate) fn warning(
        code: Code,
        origin: Origin,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, origin, message, help) }
    }

    /// Error or warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The sort of problem.
    pub fn code(&self) -> Code {
        self.code
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How to fix it.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// The id of the change from a lock file that it is about, as `tools.accepted` lists it.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The file that it is in: YAML, or a compiled tool's source.
    pub fn file(&self) -> &str {
        &self.origin.file
    }

    /// Its line, from 1.
    pub fn line(&self) -> u32 {
        self.origin.line
    }

    /// Its column in characters, from 1.
    pub fn column(&self) -> u32 {
        self.origin.column
    }

    /// Orders them as the files do, each once: an alias or a default can repeat one.
    pub(crate) fn sort(all: &mut Vec<Self>) {
        all.sort_by(|one, other| one.sort_key().cmp(&other.sort_key()));
        all.dedup_by(|one, other| one.sort_key() == other.sort_key());
    }

    fn sort_key(&self) -> (&Origin, u8, &str) {
        (&self.origin, self.code as u8, &self.message)
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, message, help, origin, .. } = self;
        let severity = if self.is_error() { "error" } else { "warning" };
        write!(f, "{origin}:{}: {severity}[{code}]: {message}; {help}", origin.column)
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("severity", &self.severity)?;
        map.serialize_entry("code", &self.code)?;
        map.serialize_entry("message", &self.message)?;
        map.serialize_entry("file", self.file())?;
        map.serialize_entry("line", &self.line())?;
        map.serialize_entry("column", &self.column())?;
        map.serialize_entry("help", &self.help)?;
        if let Some(id) = &self.id {
            map.serialize_entry("id", id)?;
        }
        map.end()
    }
}
