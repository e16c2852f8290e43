//! Writes the code. It is kept small, since every tool pays for it at every rebuild.

mod registry;
mod tool;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

pub(crate) use self::registry::registry;
pub(crate) use self::tool::{stand_in, tool};

/// The items that `#[tool]` puts beside a function, and that `registry!` refers to.
struct Names {
    /// The constant that describes the tool.
    spec: Ident,
    /// The function that decodes the arguments and calls it. When no registry does, the compiler
    /// warns that "`tool_x_in_a_registry` is never used".
    call: Ident,
    /// A macro that reports an error on the tool's name, which `registry!` has no span for.
    blame: Ident,
}

impl Names {
    fn of(function: &Ident) -> Self {
        let span = function.span();
        Self {
            spec: format_ident!("__toolrack_spec_{}", function, span = span),
            call: format_ident!("tool_{}_in_a_registry", function, span = span),
            blame: format_ident!("__toolrack_blame_{}", function, span = span),
        }
    }
}

pub(crate) fn data(item: TokenStream) -> TokenStream {
    quote! {
        #[derive(::toolrack::serde::Serialize, ::toolrack::serde::Deserialize, ::toolrack::schemars::JsonSchema)]
        #[serde(crate = "::toolrack::serde")]
        #[schemars(crate = "::toolrack::schemars")]
        #item
    }
}
