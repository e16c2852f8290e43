//! Finds the mistakes in a tool that its tokens alone can show. Those of types are left to the
//! compiler, which the expansion points at the guilty type.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{FnArg, GenericParam, ReceiverKind, Safety, Signature, Type};

use crate::errors::Errors;
use crate::limits;
use crate::parse::{self, Param, Tool};
use crate::scan::Place;

const NAME_RULE: &str = "use 1 to 64 ASCII letters, digits, `_` and `-`, starting with a letter or `_`";

fn is_legal(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// As in `toolsets.yaml`. No provider sees it, so the rule is wider than a tool's.
fn is_toolset_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

pub(crate) fn tool(tool: &Tool, place: Place, errors: &mut Errors) {
    let sig = &tool.function.sig;
    if place == Place::Trait {
        errors.on(
            &sig.ident,
            "a trait's method cannot be a tool: call it from a function or an inherent method",
        );
    }
    names(tool, errors);
    description(tool, errors);
    signature(sig, errors);
    effects(tool, errors);
    for (index, param) in tool.params.iter().enumerate() {
        param_type(&param.ty, errors);
        param_options(param, &tool.params[..index], errors);
        alias(param, &tool.params[..index], tool, errors);
    }
}

fn alias(param: &Param, earlier: &[Param], tool: &Tool, errors: &mut Errors) {
    let Some(alias) = &param.alias else { return };
    let named = tool.params.iter().filter(|other| other.flatten.is_none() && !looks_injected(&other.ty));
    let aliases = earlier.iter().filter_map(|other| Some(other.alias.as_ref()?.value()));
    if named.filter_map(Param::key).chain(aliases).any(|key| key == alias.value()) {
        errors.on(alias, format!("`{}` already stands for a parameter: choose another alias", alias.value()));
    }
}

fn names(tool: &Tool, errors: &mut Errors) {
    let (name, options) = (tool.name(), &tool.options);
    if !is_legal(&name) {
        match &options.name {
            Some(given) => errors.on(given, format!("providers refuse the name `{name}`: {NAME_RULE}")),
            None => errors.on(
                &tool.function.sig.ident,
                format!(
                    "providers refuse the name `{name}`: add `name = \"..\"` to `#[tool]`, and {NAME_RULE}"
                ),
            ),
        }
    }
    match options.toolset.as_ref().map(|toolset| (toolset, toolset.value())) {
        Some((given, name)) if name == "all" => {
            errors.on(given, "`all` stands for every tool: choose another name")
        }
        Some((given, name)) if !is_toolset_name(&name) => {
            errors.on(given, format!("`{name}` cannot name a toolset: use letters, digits, `_`, `-` and `.`"))
        }
        _ => {}
    }
    for needed in options.requires_env.iter().chain(&options.requires_bin) {
        if needed.value().is_empty() || needed.value().contains(['=', '$', ' ']) {
            errors.on(needed, "write the name of one variable or program, with nothing around it");
        }
    }
}

fn description(tool: &Tool, errors: &mut Errors) {
    let blank = |line: &syn::Expr| parse::text(line).is_some_and(|text| text.value().trim().is_empty());
    match &tool.options.description {
        Some(given) if given.value().trim().is_empty() => {
            errors.on(given, "say what the tool does: a model reads this")
        }
        None if parse::docs(&tool.function.attrs).iter().all(blank) => errors.on(
            &tool.function.sig.ident,
            "this tool has no description: add a doc comment that tells a model what it does",
        ),
        _ => {}
    }
}

fn signature(sig: &Signature, errors: &mut Errors) {
    if let Some(generic) =
        sig.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_)))
    {
        errors.on(generic, "a tool cannot be generic, since it has one schema: use a concrete type");
    }
    if let Safety::Unsafe(keyword) = &sig.safety {
        errors
            .on(keyword, "a tool cannot be `unsafe`, since a model chooses its arguments: check them inside");
    }
    if let Some(FnArg::Receiver(receiver)) = sig.inputs.first()
        && !matches!(receiver.kind, ReceiverKind::Reference(_, _, None))
    {
        errors.on(receiver, "calls share one value: take `&self`, and keep what changes in a `Mutex`");
    }
}

fn effects(tool: &Tool, errors: &mut Errors) {
    let read_only = tool.options.flags.iter().any(|flag| flag == "read_only");
    let computed = tool.options.functions.iter().any(|(key, _)| key == "effects");
    for param in &tool.params {
        match (&param.reads, &param.writes) {
            (_, Some(writes)) if read_only => {
                errors.on(writes, "a `read_only` tool writes nothing: remove one of the two")
            }
            (Some(mark), _) | (_, Some(mark)) if computed => {
                errors.on(mark, "`effects` already says what this tool touches: remove one of the two");
            }
            _ => {}
        }
    }
}

/// The type inside any brackets, the invisible ones of a `macro_rules!` too.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// Whether any token, at any depth, is `word`.
pub(crate) fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), word),
        token => token.to_string() == word,
    })
}

fn param_type(ty: &Type, errors: &mut Errors) {
    let owned = match bare(ty) {
        Type::Reference(reference) if reference.mutability.is_some() => {
            return errors.on(ty, "a tool cannot take `&mut`: take the value itself, or `&`");
        }
        Type::Reference(reference) => &reference.elem,
        ty if last_name(ty).as_deref() == Some("Context") && is_toolracks(ty) => {
            return errors
                .on(ty, "take the context by reference, as `&Context`, and clone it if you must keep it");
        }
        ty => ty,
    };
    if mentions(owned.to_token_stream(), "impl") {
        errors.on(ty, "a tool cannot be generic, since it has one schema: use a concrete type");
    } else if mentions(owned.to_token_stream(), "&") && !looks_injected(ty) {
        errors.on(
            ty,
            "a reference cannot sit inside an argument's type: use an owned type, such as `Option<String>`",
        );
    }
}

fn last_name(ty: &Type) -> Option<String> {
    match bare(ty) {
        Type::Reference(reference) => last_name(&reference.elem),
        Type::Path(path) => path.path.segments.last().map(|segment| segment.ident.to_string()),
        _ => None,
    }
}

fn is_toolracks(ty: &Type) -> bool {
    mentions(ty.to_token_stream(), "toolrack")
}

/// A guess from the spelling, used only to word errors: the type itself decides what is injected.
fn looks_injected(ty: &Type) -> bool {
    match last_name(ty).as_deref() {
        Some("Context") => matches!(bare(ty), Type::Reference(_)),
        Some("State" | "Settings") => mentions(ty.to_token_stream(), "<"),
        _ => false,
    }
}

fn param_options(param: &Param, earlier: &[Param], errors: &mut Errors) {
    if looks_injected(&param.ty) {
        if let Some(attribute) = &param.attribute {
            errors.on(attribute, "this parameter is injected, so `#[arg]` would do nothing: remove it");
        }
    } else if let Some(flatten) = &param.flatten {
        let alone = param.name.is_none() && param.default.is_none() && param.regex.is_none();
        if !alone
            || param.alias.is_some()
            || param.min.is_some()
            || param.max.is_some()
            || param.reads.is_some()
            || param.writes.is_some()
        {
            errors.on(
                flatten,
                "`flatten` takes no other option: put them on the type's fields, as `#[schemars(..)]`",
            );
        } else if earlier.iter().any(|other| other.flatten.is_some()) {
            errors
                .on(flatten, "only one parameter can be flattened: join the types with `#[serde(flatten)]`");
        }
    } else if let Some(key) = param.key() {
        let is_named_so = |other: &Param| other.flatten.is_none() && other.key().as_ref() == Some(&key);
        if let Some(other) = earlier.iter().find(|other| !looks_injected(&other.ty) && is_named_so(other))
            && let Some(name) = param.name.as_ref().or(other.name.as_ref())
        {
            errors.on(name, format!("two parameters are called `{key}`: rename one"));
        }
        if let Some(name) = &param.name
            && key.contains(|c: char| c == '"' || c == '\\' || c.is_control())
        {
            errors.on(name, "a parameter's name cannot hold a quote, a backslash or a control character");
        }
        limits::check(param, errors);
    } else {
        errors.on(
            &param.pattern,
            "a model needs a name for this parameter: give it one, or add `#[arg(flatten)]`",
        );
    }
}
