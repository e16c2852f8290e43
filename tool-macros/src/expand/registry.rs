//! What `registry!` writes: the id enum, the spec table and the two matches.

use std::collections::HashMap;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, LitStr};

use super::Names;
use crate::parse::Registry;
use crate::scan::{self, Found, Source};

/// One tool's part in each table.
struct Arm<'a> {
    found: &'a Found,
    /// The `#[cfg]` under which it is there, if it is not always.
    cfg: Option<TokenStream>,
    variant: Ident,
}

pub(crate) fn registry(registry: &Registry, found: &[Found]) -> TokenStream {
    let Registry { attrs, is_builtin, vis, name, .. } = registry;
    let id = format_ident!("{name}Id");
    let mut mistakes = Vec::new();
    let arms = arms(name, found, &mut mistakes);

    let cfgs: Vec<_> = arms.iter().map(|arm| &arm.cfg).collect();
    let variants: Vec<_> = arms.iter().map(|arm| &arm.variant).collect();
    let item = |pick: fn(Names) -> Ident| {
        arms.iter().map(move |Arm { found: Found { owner, function, .. }, .. }| {
            let item = pick(Names::of(function));
            quote!(#owner #item)
        })
    };
    let specs = item(|names| names.spec);
    let calls: Vec<_> = item(|names| names.call).collect();
    // Bytes, since rustc matches those one at a time down a tree, and tries each string in turn.
    let patterns = arms.iter().zip(item(|names| names.spec)).map(|(arm, spec)| match &arm.found.source {
        Some(Source { name, .. }) => Literal::byte_string(name.as_bytes()).into_token_stream(),
        None => quote!(_ if name == #spec.name),
    });
    if registry.listed.is_some() {
        mistakes.extend(found.iter().enumerate().map(|(index, found)| {
            quote_spanned! {found.function.span()=>
                const _: () = ::core::assert!(
                    !::toolrack::__private::Spec::repeats(<#name as ::toolrack::Registry>::GENERATED.specs, #index),
                    "an earlier tool in this list has the same name: rename one, with `name` in its `#[tool]`",
                );
            }
        }));
    }
    let left_out = found.iter().filter_map(left_out);
    let [tools_yaml, toolsets_yaml] =
        [&registry.tools_yaml, &registry.toolsets_yaml].map(|path| embedded(path.as_ref()));
    let doc = attrs.is_empty().then(|| quote!(#[doc = "The tools of this module and of those below it."]));
    let id_doc = format!("One of the tools of [`{name}`].");

    quote! {
        #doc #(#attrs)*
        #[derive(Debug, Clone, Copy, Default)]
        #vis struct #name;

        #[doc = #id_doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[allow(missing_docs, unreachable_pub, non_camel_case_types, clippy::enum_variant_names)]
        #[non_exhaustive]
        #vis enum #id { #(#cfgs #variants,)* }

        #[allow(dead_code, unreachable_code, unreachable_patterns, unreachable_pub)]
        impl #id {
            /// Every tool that is compiled in, in the order of the source.
            pub const ALL: &'static [Self] = &[#(#cfgs Self::#variants,)*];

            /// The tool with this name.
            #[inline]
            pub fn from_name(name: &str) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(match name.as_bytes() {
                    #(#cfgs #patterns => Self::#variants,)*
                    _ => return ::core::option::Option::None,
                })
            }

            /// The name that a model calls it by.
            pub fn name(self) -> &'static str {
                <#name as ::toolrack::Registry>::GENERATED.specs[self as usize].name
            }
        }

        #[allow(dead_code, unreachable_pub)]
        impl #name {
            /// These tools, with `prefix` and `_` in front of each name.
            pub fn prefix(self, prefix: &str) -> ::toolrack::Pack {
                ::toolrack::Pack::from(self).prefix(prefix)
            }

            /// Calls a tool with no session. Its arguments are checked, but there is no timeout,
            /// approval or limit on output, and a panic is not caught.
            #[inline]
            pub fn call<'a>(self, name: &'a str, arguments: &'a str, ctx: &'a ::toolrack::Context)
            -> impl ::core::future::Future<Output = ::toolrack::Result<::toolrack::Output>> + ::core::marker::Send + 'a {
                static CONTRACTS: ::toolrack::__private::Contracts = ::toolrack::__private::Contracts::new();
                CONTRACTS.call::<Self>(name, arguments, ctx)
            }
        }

        #[allow(unreachable_code)]
        impl ::toolrack::Registry for #name {
            const GENERATED: &'static ::toolrack::__private::Generated = &::toolrack::__private::Generated {
                specs: &[#(#cfgs #specs,)*],
                left_out: &[#(#left_out,)*],
                tools_yaml: #tools_yaml,
                toolsets_yaml: #toolsets_yaml,
                is_builtin: #is_builtin,
            };

            #[inline]
            fn index_of(name: &str) -> ::core::option::Option<usize> {
                #id::from_name(name).map(|id| id as usize)
            }

            // An `async fn` would copy its arguments once more.
            #[allow(clippy::manual_async_fn)]
            #[inline]
            fn dispatch(index: usize, input: ::toolrack::__private::Input<'_>)
            -> impl ::core::future::Future<Output = ::toolrack::__private::Handled> + ::core::marker::Send + '_ {
                use ::toolrack::__private::{Fit, Size, is_large};
                async move {
                    // By reference: a copy for each arm would add to this function's stack frame.
                    let input = &input;
                    match #id::ALL[index] {
                        #(#cfgs #id::#variants => <Size<{ is_large(&#calls) }> as Fit<_>>::fit(#calls(input)).await,)*
                    }
                }
            }
        }

        #(#mistakes)*
    }
}

/// The tools that go into the tables. One that cannot gives a mistake instead, which the same
/// `#[cfg]`s govern: two tools may share a name if they are never built together.
fn arms<'a>(registry: &Ident, found: &'a [Found], mistakes: &mut Vec<TokenStream>) -> Vec<Arm<'a>> {
    let mut arms = Vec::new();
    let mut by_name: HashMap<&str, Vec<(&Found, &Source)>> = HashMap::new();
    let mut variants = HashMap::new();
    for found in found {
        let mut cfgs = found.cfgs.clone();
        let name = found
            .source
            .as_ref()
            .map_or_else(|| found.function.unraw().to_string(), |source| source.name.clone());
        if let Some(source) = &found.source {
            if let Some(obstacle) = &source.obstacle {
                let message = format!(
                    "`{registry}` cannot reach the tool {}, since {obstacle}",
                    located(found, source)
                );
                mistakes.push(quote_spanned!(registry.span()=> #[cfg(all(#(#cfgs),*))] ::core::compile_error!(#message);));
                continue;
            }
            let namesakes = by_name.entry(&source.name).or_default();
            for (first, its_source) in namesakes.iter() {
                let theirs = &first.cfgs;
                let complaint = duplicate(registry, (found, source), &located(first, its_source));
                mistakes.push(quote!(#[cfg(all(#(#cfgs,)* #(#theirs),*))] #complaint));
                cfgs.push(quote!(not(all(#(#theirs),*))));
            }
            namesakes.push((found, source));
        }
        let cfg = (!cfgs.is_empty()).then(|| quote!(#[cfg(all(#(#cfgs),*))]));
        arms.push(Arm { found, cfg, variant: variant(name, found.source.is_some(), &mut variants) });
    }
    arms
}

fn located(found: &Found, source: &Source) -> String {
    let modules: String = source.modules.iter().map(|module| format!("{module}::")).collect();
    format!("`{modules}{}` in {}", found.function, source.file.display())
}

fn duplicate(registry: &Ident, (found, source): (&Found, &Source), first: &str) -> TokenStream {
    let fix = "rename one, with `name = \"..\"` in its `#[tool]`";
    if source.is_method {
        // An `impl` cannot hold the macro that would point at the method.
        let message =
            format!("two tools are called `{}`, {first} and {}: {fix}", source.name, located(found, source));
        return quote_spanned!(registry.span()=> ::core::compile_error!(#message););
    }
    let (owner, blame) = (&found.owner, Names::of(&found.function).blame);
    let message = format!("the name `{}` is taken by {first}: {fix}", source.name);
    quote!(#owner #blame!(#message);)
}

/// The name in `CamelCase`, with a number if another name has come to the same. `taken` holds the
/// name that each variant stands for; a name that is `exact` may use its variant again.
fn variant(name: String, exact: bool, taken: &mut HashMap<String, String>) -> Ident {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let mut stem: String =
        words.filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    if !stem.starts_with(char::is_alphabetic) || stem == "Self" || stem == "ALL" {
        stem.insert_str(0, "Tool");
    }
    let mut numbered = std::iter::once(stem.clone()).chain((2..).map(|n| format!("{stem}{n}")));
    let free = numbered
        .find(|variant| taken.get(variant).is_none_or(|owner| exact && *owner == name))
        .unwrap_or_default();
    let variant = format_ident!("{free}");
    taken.insert(free, name);
    variant
}

fn left_out(found: &Found) -> Option<TokenStream> {
    let Source { name, toolset, modules, .. } = found.source.as_ref().filter(|_| !found.cfgs.is_empty())?;
    let (cfgs, spelt) = (&found.cfgs, scan::spelt(&found.cfgs));
    let modules: String = modules.iter().map(|module| format!("::{module}")).collect();
    let toolset = toolset.as_deref().unwrap_or_default();
    Some(quote! {
        #[cfg(not(all(#(#cfgs),*)))]
        ::toolrack::__private::LeftOut {
            name: #name,
            module: ::core::concat!(::core::module_path!(), #modules),
            toolset: #toolset,
            cfg: #spelt,
        }
    })
}

fn embedded(path: Option<&LitStr>) -> TokenStream {
    let Some(path) = path else { return quote!(::core::option::Option::None) };
    let file = path.value().rsplit('/').next().unwrap_or_default().to_owned();
    let bytes = quote_spanned!(path.span()=> ::core::include_bytes!(#path));
    quote! {
        ::core::option::Option::Some(::toolrack::__private::Embedded {
            name: ::core::concat!("<", ::core::env!("CARGO_PKG_NAME"), ">/", #file),
            bytes: #bytes,
        })
    }
}
