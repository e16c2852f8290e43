//! A tool's declaration: what `#[tool]` records, and what [`Tool::new`] makes at run time.

use std::any::TypeId;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::glue::{Failure, Input, Role, SettingsType, Spec, home_of, signature};
use super::guard_inputs::GuardInputs;
use super::options::{Options, Unresolved};
use super::{Context, Definition, Effects, Error, Finding, Output, Result, Verdict};
use crate::engine::ext::source::Generated;
use crate::engine::schema::{VariantTable, with_shared_types};
use crate::sys::sync::BoxFuture;

/// A function of a call's arguments, which come as checked JSON text.
type OfArguments<T> = Arc<dyn Fn(&str, &Context) -> Result<T> + Send + Sync>;
type OfSettings<T> = Arc<dyn Fn(Option<&Value>) -> T + Send + Sync>;
type OfContext<T> = Arc<dyn Fn(&Context) -> T + Send + Sync>;
pub(in crate::engine) type Running<'a> = BoxFuture<'a, Result<Output, Failure>>;

/// A tool made at run time, from a schema and a closure. Its methods are the options of
/// [`#[tool]`](macro@crate::tool).
///
/// ```
/// use toolrack::{Tool, serde_json::json};
///
/// let schema = json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
/// let greet = Tool::new("greet", "Greet someone.", schema, async |arguments, _ctx| {
///     Ok(format!("Hello, {}!", arguments["name"].as_str().unwrap_or_default()))
/// })
/// .read_only();
/// assert_eq!(greet.name(), "greet");
/// ```
#[derive(Clone)]
#[must_use = "a tool does nothing until it is given to a rack"]
pub struct Tool {
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) origin: Origin,
    /// What the tool's code asks for, which YAML may override. What holds is the `policy` of its entry in the catalog.
    pub(in crate::engine) unresolved: Unresolved,
    pub(in crate::engine) calls_tools: bool,
    /// Keys that the tool does not take, each with the reason.
    pub(in crate::engine) unsupported: Vec<(String, String)>,
    /// The tool's part, if it is one of the tool layer's own.
    pub(in crate::engine) meta: Option<MetaTool>,
    /// Says exactly what a call would run, where its arguments alone do not.
    pub(in crate::engine) action: Option<OfArguments<String>>,
    pub(in crate::engine) check: Option<OfContext<Result<()>>>,
    pub(in crate::engine) lint: Option<OfContext<Vec<Finding>>>,
    pub(in crate::engine) brief: Option<OfContext<Result<String>>>,
    pub(in crate::engine) assess: Option<OfArguments<Verdict>>,
    pub(in crate::engine) effects: Option<OfArguments<Effects>>,
    pub(super) guard_inputs: GuardInputs,
    /// The `State` types that the tool takes, with their names.
    pub(in crate::engine) states: Vec<(TypeId, &'static str)>,
    pub(in crate::engine) settings: Option<SettingsReader>,
    /// What its pack has put in front of its name.
    pub(in crate::engine) prefix: String,
    body: Body,
}

/// The type that a tool reads its settings as.
#[derive(Clone)]
pub(in crate::engine) struct SettingsReader {
    pub(in crate::engine) schema: Arc<dyn Fn() -> Value + Send + Sync>,
    pub(in crate::engine) fits: OfSettings<Result<()>>,
}

#[derive(Clone)]
enum Body {
    /// Arm `index` of a registry's match. Its schemas are made when first asked for.
    Compiled {
        spec: &'static Spec,
        index: usize,
        dispatch: for<'a> fn(usize, Input<'a>) -> Running<'a>,
    },
    Closure {
        schema: Arc<Value>,
        output: Option<Arc<Value>>,
        run: Arc<dyn for<'a> Fn(Input<'a>) -> Running<'a> + Send + Sync>,
    },
    Generated(Arc<dyn Generated>),
    /// What a lock file says of another program's tool. It can be checked, but not called.
    Recorded {
        schema: Arc<Value>,
        output: Option<Arc<Value>>,
        takes_settings: bool,
    },
}

/// The part that one of the tool layer's own tools plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum MetaTool {
    /// It gives the rest of an output that was cut.
    ReadOutput,
    /// It finds deferred tools.
    ToolSearch,
    /// It stands for a call of the tool that its arguments name.
    ToolCall,
    /// It gives the parts of a generated tool's schema that its definition leaves out.
    ToolSchema,
}

/// Variables of which at least one must be set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) struct EnvNeed(pub(in crate::engine) Vec<String>);

/// A place in a source or configuration file. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub(crate) file: Arc<str>,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Origin {
    #[track_caller]
    pub(in crate::engine) fn caller() -> Self {
        let caller = std::panic::Location::caller();
        Self { file: caller.file().into(), line: caller.line(), column: caller.column() }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Tool {
    /// A tool in the toolset `default`. `handler` only gets arguments that `schema` accepts, and
    /// returns text, a JSON value or an [`Output`].
    ///
    /// The name and the schema are checked when the rack is built.
    #[track_caller]
    pub fn new<F, O>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Fn(Value, Context) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<O>> + Send + 'static,
        O: Into<Output>,
    {
        Self::from_text(&name.into(), &description.into(), Arc::new(schema), Origin::caller(), move |input| {
            let running = parse(input.text).map(|arguments| handler(arguments, input.ctx.clone()));
            Box::pin(async {
                running.map_err(Failure::Refused)?.await.map(Into::into).map_err(Failure::Failed)
            })
        })
    }

    /// A tool whose handler reads the arguments' text itself.
    pub(in crate::engine) fn from_text(
        name: &str,
        description: &str,
        schema: Arc<Value>,
        origin: Origin,
        run: impl for<'a> Fn(Input<'a>) -> Running<'a> + Send + Sync + 'static,
    ) -> Self {
        Self::bare(name, description, origin, Body::Closure { schema, output: None, run: Arc::new(run) })
    }

    pub(in crate::engine) fn generated(
        name: &str,
        description: &str,
        origin: Origin,
        tool: Arc<dyn Generated>,
    ) -> Self {
        Self::bare(name, description, origin, Body::Generated(tool))
    }

    #[inline]
    pub(in crate::engine) fn as_generated(&self) -> Option<&dyn Generated> {
        if let Body::Generated(tool) = &self.body { Some(&**tool) } else { None }
    }

    /// Gives a tool that was made at run time the schema of its structured results.
    pub(in crate::engine) fn returning(mut self, schema: Option<Value>) -> Self {
        if let Body::Closure { output, .. } = &mut self.body {
            *output = schema.map(Arc::new);
        }
        self
    }

    /// A stand-in for a tool of another program.
    pub(in crate::engine) fn recorded(definition: Definition, takes_settings: bool, origin: Origin) -> Self {
        let Definition { name, description, input_schema: schema, output_schema: output, .. } = definition;
        Self::bare(&name, &description, origin, Body::Recorded { schema, output, takes_settings })
    }

    pub(super) fn compiled(
        spec: &'static Spec,
        index: usize,
        dispatch: for<'a> fn(usize, Input<'a>) -> Running<'a>,
    ) -> Self {
        let origin = Origin { file: spec.file.into(), line: spec.line, column: spec.column };
        let mut tool =
            Self::bare(spec.name, spec.description, origin, Body::Compiled { spec, index, dispatch });
        tool.unresolved.toolset = home_of(spec.module).into();
        for param in spec.params {
            match param.role {
                Role::State { id, name } => tool.states.push((id, name())),
                Role::Settings(SettingsType { schema, fits }) => {
                    tool.settings = Some(SettingsReader { schema: Arc::new(schema), fits: Arc::new(fits) });
                }
                Role::Argument(_) | Role::Context => {}
            }
        }
        if spec.params.iter().any(|param| param.access.is_some()) {
            tool = tool.effects(|arguments: Value, _| signature::effects(spec.params, &arguments));
        }
        let tool = (spec.options)(tool);
        let Some(collision) = signature::collision(spec.params) else { return tool };
        let reason = format!("{collision}: {}", signature::COLLISION_HELP);
        tool.check(move |_| Err(Error::new(reason.clone())))
            .lint(move |_| vec![Finding::error(collision.clone(), signature::COLLISION_HELP)])
    }

    fn bare(name: &str, description: &str, origin: Origin, body: Body) -> Self {
        Self {
            name: name.into(),
            origin,
            unresolved: Unresolved {
                description: description.into(),
                toolset: "default".into(),
                requires_env: Vec::new(),
                requires_bin: Vec::new(),
                options: Options::default(),
            },
            calls_tools: false,
            unsupported: Vec::new(),
            meta: None,
            action: None,
            check: None,
            lint: None,
            brief: None,
            assess: None,
            effects: None,
            guard_inputs: GuardInputs::default(),
            states: Vec::new(),
            settings: None,
            prefix: String::new(),
            body,
        }
    }

    /// The name that a model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The other keys that its parameters may be sent under, each followed by the parameter's name. They are
    /// its aliases, and the names that a provider is shown in the place of one that it refuses.
    pub fn aliases(&self) -> Vec<(String, String)> {
        let schema = self.input_schema();
        let table = VariantTable::new(&schema, &schema);
        let all = table.variants(VariantTable::START).flat_map(|variant| &variant.shown_names);
        all.cloned().collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    pub(in crate::engine) fn is_compiled(&self) -> bool {
        matches!(self.body, Body::Compiled { .. })
    }

    /// Whether some of the tool's own code has to see each call before it starts.
    #[inline]
    pub(in crate::engine) fn inspects_calls(&self) -> bool {
        // Every field is named, so that a new one does not compile until it is placed.
        let Self {
            assess,
            effects,
            name: _,
            origin: _,
            unresolved: _,
            calls_tools: _,
            unsupported: _,
            meta: _,
            action: _,
            check: _,
            lint: _,
            brief: _,
            guard_inputs: _,
            states: _,
            settings: _,
            prefix: _,
            body: _,
        } = self;
        assess.is_some() || effects.is_some()
    }

    /// Whether the tool may be given settings. A closure has no parameter that could say so.
    pub(in crate::engine) fn takes_settings(&self) -> bool {
        match self.body {
            Body::Compiled { .. } => self.settings.is_some(),
            Body::Closure { .. } => true,
            Body::Generated(_) => false,
            Body::Recorded { takes_settings, .. } => takes_settings,
        }
    }

    /// Makes the schema anew for a compiled or a generated tool, so keep the result.
    pub(crate) fn input_schema(&self) -> Arc<Value> {
        match &self.body {
            Body::Compiled { spec, .. } => Arc::new(signature::input_schema(spec.params)),
            Body::Closure { schema, .. } | Body::Recorded { schema, .. } => Arc::clone(schema),
            Body::Generated(tool) => {
                let Ok(root) = tool.schema() else {
                    return Arc::new(serde_json::json!({ "type": "object" }));
                };
                with_shared_types(root, &tool.types(root))
            }
        }
    }

    pub(in crate::engine) fn output_schema(&self) -> Option<Value> {
        match &self.body {
            Body::Compiled { spec, .. } => (spec.output)(),
            Body::Closure { output, .. } | Body::Recorded { output, .. } => output.as_deref().cloned(),
            Body::Generated(_) => None,
        }
    }

    /// Starts the handler on arguments that the schema has accepted.
    #[inline]
    pub(in crate::engine) fn start<'a>(&self, text: &'a str, ctx: &'a Context) -> Running<'a> {
        let input = Input { text, ctx, checked: true };
        match &self.body {
            Body::Compiled { index, dispatch, .. } => dispatch(*index, input),
            Body::Closure { run, .. } => run(input),
            Body::Generated(tool) => Arc::clone(tool).run(text, ctx),
            Body::Recorded { .. } => {
                Box::pin(async { Err(Failure::Refused(Error::internal("a lock file holds no handler"))) })
            }
        }
    }
}

pub(super) fn parse<A: DeserializeOwned>(text: &str) -> Result<A> {
    serde_json::from_str(text)
        .map_err(|cause| Error::invalid_arguments(format!("invalid arguments: {cause}")))
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name)
            .field("toolset", &self.unresolved.toolset)
            .finish_non_exhaustive()
    }
}
