//! Collects mistakes, so that one build reports them all.

use std::fmt::Display;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    /// Blames `guilty`.
    pub(crate) fn on(&mut self, guilty: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(guilty, message));
    }

    pub(crate) fn at(&mut self, span: Span, message: impl Display) {
        self.0.push(syn::Error::new(span, message));
    }

    /// The value, or else nothing and the error kept.
    pub(crate) fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn into_result(self) -> syn::Result<()> {
        let all = self.0.into_iter().reduce(|mut all, next| {
            all.combine(next);
            all
        });
        all.map_or(Ok(()), Err)
    }

    /// `code` and the errors. The code is always written, so that its users report nothing more.
    pub(crate) fn beside(self, mut code: TokenStream) -> TokenStream {
        code.extend(self.0.into_iter().map(syn::Error::into_compile_error));
        code
    }
}

/// The way out for a name that is not one of `known`: the nearest, or else all of them.
pub(crate) fn way_out<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let nearest = known.iter().map(|name| (strsim::osa_distance(wrong, name), name)).min();
    match nearest {
        Some((edits, name)) if edits <= (wrong.len() / 3).max(1) => format!("did you mean `{name}`?"),
        Some(_) if known.len() <= 20 => format!("expected one of `{}`", known.join("`, `")),
        _ => "check the spelling".to_owned(),
    }
}
