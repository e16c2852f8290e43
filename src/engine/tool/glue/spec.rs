//! The static tables that the macros write.

use std::any::TypeId;

use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use crate::engine::tool::{Context, Error, Tool};

/// All that `registry!` found.
#[derive(Debug)]
pub struct Generated {
    /// The tools that are compiled in, in the order of the match's arms.
    pub specs: &'static [Spec],
    /// The tools that a `#[cfg]` left out.
    pub left_out: &'static [LeftOut],
    /// The pack's own `tools.yaml`.
    pub tools_yaml: Option<Embedded>,
    /// The pack's own `toolsets.yaml`.
    pub toolsets_yaml: Option<Embedded>,
    /// Whether these are the tools that come with toolrack.
    pub is_builtin: bool,
}

/// A tool that is in the source but not in this build.
#[derive(Debug)]
pub struct LeftOut {
    /// The tool's name.
    pub name: &'static str,
    /// The path of the module that would hold the tool.
    pub module: &'static str,
    /// The tool's `toolset` option; empty if there is none.
    pub toolset: &'static str,
    /// The condition that is false.
    pub cfg: &'static str,
}

/// A configuration file that is compiled in.
#[derive(Debug, Clone, Copy)]
pub struct Embedded {
    /// The file's name in messages.
    pub name: &'static str,
    /// The file's contents.
    pub bytes: &'static [u8],
}

/// All that `#[tool]` read from one function.
#[derive(Debug)]
pub struct Spec {
    /// The tool's name.
    pub name: &'static str,
    /// The doc comment.
    pub description: &'static str,
    /// The path of the module that holds the function.
    pub module: &'static str,
    /// The file that holds the function.
    pub file: &'static str,
    /// The line of the function's name.
    pub line: u32,
    /// The column of the function's name.
    pub column: u32,
    /// The function's parameters, the injected ones too.
    pub params: &'static [Param],
    /// Makes the schema of what the function returns.
    pub output: fn() -> Option<Value>,
    /// Applies the options in `#[tool(..)]`.
    pub options: fn(Tool) -> Tool,
}

impl Spec {
    /// Stands in for a tool that has a compile error, so that its registry adds no second error.
    pub const BROKEN: Self = Self {
        name: "",
        description: "",
        module: "",
        file: "",
        line: 0,
        column: 0,
        params: &[],
        output: no_schema,
        options: std::convert::identity,
    };

    /// Whether an earlier entry of `specs` has the name of entry `index`.
    pub const fn repeats(specs: &[Self], index: usize) -> bool {
        let name = specs[index].name.as_bytes();
        let mut earlier = 0;
        while earlier < index && !name.is_empty() {
            let other = specs[earlier].name.as_bytes();
            let mut same = 0;
            while other.len() == name.len() && same < name.len() && other[same] == name[same] {
                same += 1;
            }
            if same == name.len() {
                return true;
            }
            earlier += 1;
        }
        false
    }
}

/// The output schema of a tool whose return type cannot be named.
pub fn no_schema() -> Option<Value> {
    None
}

/// The toolset that a tool in `module` is at home in, unless it names another.
pub(in crate::engine) fn home_of(module: &str) -> &str {
    match module.rsplit_once("::") {
        None | Some((_, "tools")) => "default",
        Some((_, module)) => module.trim_start_matches("r#"),
    }
}

/// One parameter of a tool's function.
#[derive(Debug)]
pub struct Param {
    /// The parameter's key in the arguments.
    pub name: &'static str,
    /// Another key that a model may send it under.
    pub alias: Option<&'static str>,
    /// The parameter's doc comment.
    pub doc: &'static str,
    /// Where the value comes from, which the parameter's type decides.
    pub role: Role,
    /// Whether the parameter's fields are arguments of their own.
    pub flatten: bool,
    /// Makes the JSON of the parameter's default.
    pub default: Option<fn() -> Option<Value>>,
    /// The parameter's bounds and pattern, as a JSON object.
    pub limits: &'static str,
    /// What the tool does to the path that the parameter holds.
    pub access: Option<Access>,
}

impl Param {
    /// A parameter with no `#[arg(..)]`.
    pub const fn new(name: &'static str, doc: &'static str, role: Role) -> Self {
        Self { name, alias: None, doc, role, flatten: false, default: None, limits: "", access: None }
    }
}

/// Where a parameter's value comes from.
#[derive(Debug, Clone, Copy)]
pub enum Role {
    /// The model. The function gives the schema, whether the value may be left out, and its type's probe.
    Argument(fn(&mut SchemaGenerator) -> (Schema, bool, super::Probe)),
    /// The call.
    Context,
    /// The application.
    State {
        /// The state's type.
        id: TypeId,
        /// Gives the type's name.
        name: fn() -> &'static str,
    },
    /// The configuration.
    Settings(SettingsType),
}

/// The type that a tool reads its `settings:` as.
#[derive(Debug, Clone, Copy)]
pub struct SettingsType {
    pub(in crate::engine) schema: fn() -> Value,
    pub(in crate::engine) fits: fn(Option<&Value>) -> crate::engine::tool::Result<()>,
}

/// What a tool does to a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// `#[arg(reads)]`
    Reads,
    /// `#[arg(writes)]`
    Writes,
}

/// A call on its way to a handler.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub(in crate::engine) text: &'a str,
    /// The call's context.
    pub ctx: &'a Context,
    /// Whether the schema has accepted `text`. If not, only a type that enforces all of its own
    /// schema may be decoded from it.
    pub(in crate::engine) checked: bool,
}

/// Why an arm of the match gave no output.
#[derive(Debug)]
pub enum Failure {
    /// The arguments must be checked against the schema first.
    Unchecked,
    /// The handler was not started.
    Refused(Error),
    /// The handler returned an error.
    Failed(Error),
    /// The work was handed to another program, and no result came back.
    Lost(Error),
}

/// What an arm of the match gives.
pub type Handled = Result<crate::engine::tool::Output, Failure>;

impl Failure {
    pub(in crate::engine) fn into_error(self) -> Error {
        match self {
            Self::Refused(error) | Self::Failed(error) | Self::Lost(error) => error,
            Self::Unchecked => {
                Error::internal("arguments that had been checked were taken for unchecked ones")
            }
        }
    }
}
