//! The `#[tool]` and `registry!` macros of toolrack. Depend on `toolrack`, which re-exports them.
//!
//! Each passes through the same stages: `parse` reads the tokens, `validate` finds the mistakes,
//! `scan` looks for tools in the crate's files, and `expand` writes the code.

mod errors;
mod expand;
mod limits;
mod parse;
mod scan;
mod validate;
mod yaml;

use proc_macro::TokenStream;

use crate::errors::Errors;

/// Makes a function, or a method, a tool.
///
/// Its doc comment is the description, its parameters are the schema, and it stays an ordinary
/// function. A [`registry!`] in the same module, or one above it, picks it up.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "…"` | The name that a model calls. Default: the function's. |
/// | `description = "…"` | Replaces the doc comment. |
/// | `toolset = "…"` | Its home. Default: the module's name, or `default` at the crate root and in a module called `tools`. |
/// | `requires_env = ["…"]`, `requires_bin = ["…"]` | Withholds it without these variables or programs. |
/// | `check = f` | `fn(&Context) -> Result<()>`. An error withholds it, and is the reason. |
/// | `timeout = "30s"`, `max_output = 20_000` | Limits on a call's time, and on its result's bytes. |
/// | `approval = ask` | `allow`, `ask` or `deny`. |
/// | `assess = f` | `fn(A, &Context) -> Verdict`, where `A` is any type that the arguments deserialize as. |
/// | `lint = f` | `fn(&Context) -> Vec<Finding>`, run by `toolrack check`. The context has the tool's settings, the current folder as its root, and no variable but `HOME`. |
/// | `brief = f` | `fn(&Context) -> Result<String>`: text for the start of a conversation, which `Session::briefing` gathers. |
/// | `read_only`, `parallel` | It changes nothing; or nothing that concerns other calls. |
/// | `effects = f` | `fn(A, &Context) -> Effects`: the paths that a call touches. |
/// | `max_concurrency = 4`, `rate_limit = "10/min"` | Limits on its calls, across all sessions. |
/// | `finish_on_cancel` | Once started, a call runs to its end. |
/// | `title = "…"`, `idempotent`, `destructive = false` | MCP's hints, for a client. |
/// | `defer` | A model finds it by searching, rather than in the definitions. |
/// | `untrusted` | Its results are marked as data from outside. |
/// | `stateful` | It keeps something for its caller between calls, so a server withholds it from clients that it cannot tell apart. |
/// | `calls_tools` | It calls other tools, so `toolrack call` starts the mounted servers for it. |
/// | `unsupported = [("key", "why not")]` | Keys that it does not take, though callers may send them: each is refused with its reason, unless it is `null`, `false` or `""`. |
///
/// | `#[arg(…)]` on a parameter | Meaning |
/// |---|---|
/// | `default`, `default = value` | Makes it optional. |
/// | `min = n`, `max = n` | Bounds a number, or the length of a string, list or map. |
/// | `pattern = "…"` | A regular expression that a string must match. |
/// | `name = "…"` | Its key in the arguments. Default: the parameter's name. |
/// | `alias = "…"` | Another key that it is accepted under. Guards and hooks see its own name. |
/// | `flatten` | The fields of this struct or tagged enum are arguments of their own. |
/// | `reads`, `writes` | It holds a path, or a list of them, that the tool reads or changes. |
///
/// Parameters of type `&Context`, `State<T>` and `Settings<T>` are injected, and hidden from the
/// model. A method's `&self` comes from `State<Self>`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let item = proc_macro2::TokenStream::from(item);
    let Some(tool) = parse::tool(options.into(), item.clone(), &mut errors) else {
        return errors.beside(item).into();
    };
    let place = scan::place_of(&tool);
    validate::tool(&tool, place, &mut errors);
    let code = if errors.is_empty() { expand::tool(&tool, place) } else { expand::stand_in(&tool, place) };
    errors.beside(code).into()
}

/// Gathers every `#[tool]` in this module and below it, and writes the `match` that calls them.
///
/// `registry!(pub Tools)` defines the unit struct `Tools`, which a rack takes, and the enum
/// `ToolsId`, with a variant for each tool. `Tools.prefix("billing")` renames the tools, and
/// `Tools.call(name, arguments, &ctx)` calls one with its arguments checked but no other guard.
///
/// The macro reads the crate's files, so it cannot see a tool that another macro writes, and it has
/// no file in a doctest. List the tools there: `registry!(Tools = [add, weather::forecast])`.
///
/// `registry!(pub Tools, tools = "tools.yaml", toolsets = "toolsets.yaml")` embeds base
/// configuration, from paths relative to this file. Bad YAML, or a name in it that is not the
/// registry's own, is a compile error.
#[proc_macro]
pub fn registry(input: TokenStream) -> TokenStream {
    let registry = syn::parse_macro_input!(input as parse::Registry);
    let mut errors = Errors::default();
    let found = match &registry.listed {
        Some(paths) => paths.iter().map(scan::Found::listed).collect(),
        None => scan::tools(registry.name.span(), &mut errors),
    };
    yaml::check(&registry, &found, &mut errors);
    errors.beside(expand::registry(&registry, &found)).into()
}

/// Derives `Serialize`, `Deserialize` and `JsonSchema` from toolrack's own copies of serde and
/// schemars, so that a crate needs no dependency on either. `#[serde(…)]` and `#[schemars(…)]`
/// attributes work below it.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if !options.is_empty() {
        let options = proc_macro2::TokenStream::from(options);
        errors.on(options, "`#[data]` takes no options: put `#[serde(..)]` or `#[schemars(..)]` below it");
    }
    errors.beside(expand::data(item.into())).into()
}
