//! Finds the keys that a guard looks up in untyped arguments, as in `arguments["amount"]`.
//!
//! Only a closure, or the one function of that name in the tool's own file, can be read. Whatever is in
//! doubt is left out, since a key that is wrongly found would stop the tool.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, FnArg, LitStr, Pat};

pub(crate) fn looked_up(guard: &Expr) -> Vec<String> {
    let mut keys = Vec::new();
    if let Some((pattern, body)) = source(guard)
        && let Some(arguments) = binding(&pattern)
    {
        collect(body, arguments, &mut keys);
    }
    keys
}

/// The guard's first parameter, and its body.
fn source(guard: &Expr) -> Option<(Pat, TokenStream)> {
    let name = match guard {
        Expr::Closure(closure) => {
            return Some((closure.inputs.first()?.clone(), closure.body.to_token_stream()));
        }
        Expr::Path(path) => path.path.get_ident()?,
        _ => return None,
    };
    let file = proc_macro::Span::call_site().local_file()?;
    let text = std::fs::read_to_string(&file).ok()?;
    // A second function of the name, or an import of one, may be what the tool means.
    let is_import = |line: &str| line.trim_start().starts_with("use ") && line.contains(&name.to_string());
    if text.matches(&format!("fn {name}(")).count() != 1 || text.lines().any(is_import) {
        return None;
    }
    let tokens: Vec<_> = super::files::read(&file, None)?.into_iter().collect();
    let start = tokens.windows(2).position(|pair| is_word(&pair[0], "fn") && is_word(&pair[1], name))?;
    let is_body =
        |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let end = start + tokens[start..].iter().position(is_body)?;
    let signature: syn::Signature = syn::parse2(tokens[start..end].iter().cloned().collect()).ok()?;
    let FnArg::Typed(first) = signature.inputs.first()? else { return None };
    Some(((*first.pat).clone(), tokens[end].to_token_stream()))
}

fn binding(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(pattern) => Some(&pattern.ident),
        Pat::Type(typed) => binding(&typed.pat),
        _ => None,
    }
}

fn is_word(token: &TokenTree, word: &(impl ToString + ?Sized)) -> bool {
    matches!(token, TokenTree::Ident(ident) if *ident == word.to_string())
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// Adds the keys of `arguments["key"]` and `arguments.get("key")`. It stops, with `None`, where the name
/// may be bound to something else.
fn collect(body: TokenStream, arguments: &Ident, keys: &mut Vec<String>) -> Option<()> {
    let tokens: Vec<_> = body.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let follows = |mark| tokens[..index].last().is_some_and(|before| is_mark(before, mark));
        if let TokenTree::Group(group) = token {
            collect(group.stream(), arguments, keys)?;
        } else if is_word(token, arguments) && !follows('.') {
            let key = match &tokens[index + 1..] {
                [TokenTree::Group(key), ..] if key.delimiter() == Delimiter::Bracket => key,
                [dot, get, TokenTree::Group(key), ..] if is_mark(dot, '.') && is_word(get, "get") => key,
                [dot, ..] if is_mark(dot, '.') => continue,
                _ if follows('&') => continue,
                _ => return None,
            };
            keys.extend(syn::parse2::<LitStr>(key.stream()).ok().map(|key| key.value()));
        }
    }
    Some(())
}
