//! One tool, with the policy that holds for it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Name;
use super::generated::{ASK_FOR_REST, IS_PARTIAL, PartialSchema};
use super::mounts::Mounted;
use super::views::Viewed;
use crate::engine::args::{Contract, Prepared, QUICK_BYTES, Shaping, Target};
use crate::engine::config::policy::verify::{TOOLSET_NAME_HELP, is_toolset_name};
use crate::engine::config::policy::{DefinedIn, RawToolPolicy, ToolPolicy, add_missing};
use crate::engine::schema::{Author, mended, schema_error};
use crate::engine::tool::{Definition, EnvNeed, Hints, Origin, Tool, Vars};
use crate::sys::text::name;

pub(crate) struct Entry {
    /// The tool as it was given, which YAML never changes.
    pub(in crate::engine) tool: Tool,
    pub(in crate::engine) policy: ToolPolicy,
    /// Whether the tool's pack comes with this crate.
    pub(in crate::engine) is_builtin: bool,
    /// Whether an entry of `tools` declares the tool.
    pub(in crate::engine) is_declared: bool,
    pub(in crate::engine) mounted: Option<Mounted>,
    /// Whether someone else wrote the tool's schema, and a server checks its arguments too.
    pub(in crate::engine) is_foreign: bool,
    /// The title, icons and hints that the tool's source gives.
    pub(in crate::engine) hints: Hints,
    /// The tools that a view is made from, its own source first. Any other tool has none.
    pub(in crate::engine) sources: Vec<Viewed>,
    /// The variables that the tool or its home toolset requires.
    pub(in crate::engine) required: Arc<[String]>,
    /// The tool's settings, with their variables not yet put in.
    pub(in crate::engine) settings: Option<Arc<Value>>,
    /// What the shaping of a generated tool goes by.
    pub(super) partial: Option<Box<PartialSchema>>,
    // Each is made on first use, so that a command which calls one tool pays for one.
    input_schema: OnceLock<Arc<Value>>,
    contract: OnceLock<Contract>,
    shown_contract: OnceLock<Box<Contract>>,
    definition: OnceLock<Definition>,
}

impl Entry {
    /// Makes the entry of a tool that no YAML has been applied to.
    pub(in crate::engine) fn new(tool: Tool) -> Self {
        let nothing = RawToolPolicy::default();
        Self {
            policy: ToolPolicy::resolve(&[], &tool.unresolved, &nothing, DefinedIn::Code),
            is_builtin: false,
            is_declared: false,
            mounted: None,
            is_foreign: false,
            hints: Hints::default(),
            sources: Vec::new(),
            required: Arc::default(),
            settings: None,
            partial: None,
            tool,
            input_schema: OnceLock::new(),
            contract: OnceLock::new(),
            shown_contract: OnceLock::new(),
            definition: OnceLock::new(),
        }
    }

    /// Makes the entry of a view of this tool. Its policy has yet to be resolved.
    pub(super) fn view(&self, name: &str, origin: Origin) -> Self {
        let mut tool = self.tool.clone();
        tool.name = name.into();
        tool.origin = origin;
        Self {
            is_builtin: self.is_builtin,
            is_declared: self.is_declared,
            mounted: self.mounted.clone(),
            is_foreign: self.is_foreign,
            hints: self.hints.clone(),
            sources: self.limits().collect(),
            settings: self.settings.clone(),
            ..Self::new(tool)
        }
    }

    /// The tool's own limits, and then those of its sources.
    pub(in crate::engine) fn limits(&self) -> impl Iterator<Item = Viewed> {
        let ToolPolicy { max_concurrency, rate_limit, .. } = self.policy;
        let own = Viewed { name: Arc::clone(&self.tool.name), max_concurrency, rate_limit };
        std::iter::once(own).chain(self.sources.iter().cloned())
    }

    /// The tool's own name, and then those of its sources.
    pub(in crate::engine) fn names(&self) -> impl DoubleEndedIterator<Item = &Name> + Clone {
        std::iter::once(&self.tool.name).chain(self.sources.iter().map(|source| &source.name))
    }

    /// The name of the tool whose handler runs.
    pub(crate) fn handler(&self) -> &Name {
        self.sources.last().map_or(&self.tool.name, |source| &source.name)
    }

    pub(super) fn require(&mut self, needs: impl IntoIterator<Item = EnvNeed>) {
        add_missing(&mut self.policy.requires_env, needs);
    }

    pub(super) fn defined_in(&self) -> DefinedIn {
        match self.mounted {
            Some(_) => DefinedIn::Section,
            None if self.is_declared => DefinedIn::Yaml,
            None => DefinedIn::Code,
        }
    }

    /// The tool's own schema, as it is before `arguments`.
    pub(in crate::engine) fn input_schema(&self) -> &Arc<Value> {
        self.input_schema.get_or_init(|| {
            let written = self.tool.input_schema();
            let is_unmended = self.is_foreign && self.tool.as_generated().is_none();
            if is_unmended { Arc::new(mended(&written)) } else { written }
        })
    }

    /// The schema that a model is shown. That of a generated tool lacks its shared types, and is yet to be outlined.
    pub(in crate::engine) fn shown_schema(&self) -> &Arc<Value> {
        let shaped = self.policy.arguments.0.as_ref().map(|shaping| &shaping.shown_schema);
        shaped.or_else(|| self.generated_schema()).unwrap_or_else(|| self.input_schema())
    }

    #[inline]
    pub(in crate::engine) fn contract(&self) -> &Contract {
        self.contract.get_or_init(|| self.contract_of(Arc::clone(self.input_schema())))
    }

    /// The contract of the schema that `shaping`, which is the tool's, has a model send to.
    fn shown_contract(&self, shaping: &Shaping) -> &Contract {
        self.shown_contract.get_or_init(|| {
            let schema = self.with_all_types(&shaping.shown_schema);
            Box::new(self.contract_of(schema).reserving(shaping.reserved.clone()))
        })
    }

    pub(super) fn contract_of(&self, schema: Arc<Value>) -> Contract {
        let new = if self.is_foreign { Contract::foreign } else { Contract::new };
        new(schema).without(&self.tool.unsupported)
    }

    fn target<'a>(&'a self, vars: &'a Vars) -> Target<'a> {
        Target { own: self.contract(), unknown: self.policy.unknown_arguments, vars }
    }

    /// Checks a model's arguments, repairs what has one reading, and gives them as the handler is to get them.
    pub(in crate::engine) fn prepare<'a>(
        &self,
        arguments: &'a str,
        vars: &Vars,
    ) -> crate::Result<Prepared<'a>> {
        match &self.policy.arguments.0 {
            None => self.contract().prepare(arguments, self.policy.unknown_arguments),
            Some(shaping) => shaping.prepare(arguments, self.shown_contract(shaping), self.target(vars)),
        }
    }

    /// Does what [`prepare`](Self::prepare) does, or gives `None` if that would hold the thread for long.
    #[inline]
    pub(in crate::engine) fn prepare_if_quick<'a>(
        &self,
        arguments: &'a str,
        vars: &Vars,
    ) -> crate::Result<Option<Prepared<'a>>> {
        match self.policy.arguments.0 {
            None => self.contract().prepare_if_quick(arguments, self.policy.unknown_arguments),
            Some(_) if arguments.len() >= QUICK_BYTES => Ok(None),
            Some(_) => self.prepare(arguments, vars).map(Some),
        }
    }

    /// Checks what a hook or an approver has put in the place of prepared arguments.
    pub(in crate::engine) fn prepare_replaced<'a>(
        &self,
        arguments: &'a str,
        vars: &Vars,
    ) -> crate::Result<Prepared<'a>> {
        match &self.policy.arguments.0 {
            None => self.prepare(arguments, vars),
            Some(shaping) => shaping.prepare_replaced(arguments, self.target(vars)),
        }
    }

    /// Writes the defaults that the handler would take into checked arguments, so that no guard judges a call
    /// without them. Only a compiled tool is known to take the defaults that its schema shows.
    pub(in crate::engine) fn add_defaults(&self, arguments: &mut Prepared<'_>) {
        if self.tool.is_compiled()
            && let Some(text) = self.contract().with_defaults(&arguments.text)
        {
            arguments.text = text.into();
        }
    }

    pub(crate) fn definition(&self) -> &Definition {
        self.definition.get_or_init(|| self.define())
    }

    fn define(&self) -> Definition {
        let ToolPolicy { description, .. } = &self.policy;
        let outline = self.outline();
        let is_partial = outline.as_ref().is_some_and(|outline| outline.is_partial);
        // Most outlines are the whole schema, which is then kept once.
        let outline = outline.map(|outline| outline.schema).filter(|schema| *schema != **self.shown_schema());
        Definition {
            name: Arc::clone(&self.tool.name),
            description: match is_partial {
                true => format!("{description}{IS_PARTIAL}{ASK_FOR_REST}").into(),
                false => Arc::clone(description),
            },
            input_schema: outline.map_or_else(|| Arc::clone(self.shown_schema()), Arc::new),
            is_repaired: self.policy.repair,
            author: if self.tool.is_compiled() { Author::Rust } else { Author::Other },
            output_schema: self.shown_output_schema().map(Arc::new),
            read_only: self.policy.read_only,
            hints: Arc::new(self.resolved_hints()),
        }
    }

    /// A client that cannot compile a tool's output schema takes none of its results, so a broken one is mended.
    pub(super) fn output_schema(&self) -> Option<Value> {
        let written = self.tool.output_schema()?;
        Some(if self.is_foreign && schema_error(&written).is_some() { mended(&written) } else { written })
    }

    /// The source's hints, with what the policy says of them.
    fn resolved_hints(&self) -> Hints {
        // A tool that declares its paths may still use the network, so the policy never closes the world.
        let open_world = if self.policy.untrusted { Some(true) } else { self.hints.open_world };
        Hints {
            title: self.policy.title.clone().or_else(|| self.hints.title.clone()),
            icons: self.hints.icons.clone(),
            destructive: self.policy.destructive.or(self.hints.destructive),
            idempotent: self.policy.idempotent.or(self.hints.idempotent),
            open_world,
        }
    }

    /// Whether the entry only stands for tools of a server whose list is not known.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.mounted.as_ref().is_some_and(|mounted| mounted.is_placeholder)
    }

    /// Whether a hook can see the tool's calls. A call of `tool_call` is seen as a call of the tool that it names.
    pub(in crate::engine) fn is_hookable(&self) -> bool {
        self.tool.meta != Some(crate::engine::tool::MetaTool::ToolCall)
    }

    /// What keeps the tool from being used at all, worded to follow its name.
    pub(in crate::engine) fn flaw(&self) -> Option<String> {
        let ToolPolicy { toolset, description, .. } = &self.policy;
        if !name::is_legal(&self.tool.name) {
            return Some(format!("has a name that providers refuse: {}", name::RULE));
        }
        if &**toolset == "all" {
            return Some("is at home in `all`, which stands for every tool: give it another toolset".into());
        }
        if !is_toolset_name(toolset) {
            return Some(format!("has a home that cannot name a toolset: {TOOLSET_NAME_HELP}"));
        }
        if description.trim().is_empty() {
            return Some("has no description: tell a model what it does".into());
        }
        // The compiler has vouched for the schema of a compiled tool.
        if self.tool.is_compiled() || self.tool.meta.is_some() {
            return None;
        }
        if self.input_schema().get("type").is_some_and(|kind| kind != "object")
            || !self.input_schema().is_object()
        {
            return Some("has a schema that is not an object's: give it `\"type\": \"object\"`".into());
        }
        self.contract().flaw().map(|flaw| format!("has an invalid schema: {flaw}"))
    }
}
