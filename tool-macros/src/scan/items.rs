//! Picks the items that matter to a registry out of a module's tokens.
//!
//! It never looks inside a function's body. That is most of a crate, and this runs at every build.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Ident;

use super::MARKER;

pub(super) enum Item {
    Marker,
    /// `#![cfg(..)]`
    InnerCfg(TokenStream),
    Module {
        name: Ident,
        reach: Reach,
        attributes: Attributes,
        items: Option<Vec<Item>>,
    },
    Function {
        name: Ident,
        attributes: Attributes,
    },
    /// An inherent `impl`.
    Impl {
        attributes: Attributes,
        self_type: TokenStream,
        is_generic: bool,
        methods: Vec<(Ident, Attributes)>,
    },
    /// A struct, enum, union or alias.
    Type(Ident),
    Use(syn::ItemUse),
}

/// How far up a module can be named.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Private,
    Parent,
    Wide,
}

impl Reach {
    /// Whether it can be named from `levels` above the module that declares it.
    pub(super) fn covers(self, levels: usize) -> bool {
        match self {
            Self::Private => levels == 0,
            Self::Parent => levels <= 1,
            Self::Wide => true,
        }
    }
}

#[derive(Default)]
pub(super) struct Attributes {
    pub(super) cfgs: Vec<TokenStream>,
    /// Each `#[path]`, with the conditions of the `cfg_attr` around it.
    pub(super) paths: Vec<(String, Vec<TokenStream>)>,
    pub(super) others: Vec<Attribute>,
}

pub(super) struct Attribute {
    pub(super) path: Vec<String>,
    pub(super) arguments: TokenStream,
    /// The conditions of the `cfg_attr` around it.
    pub(super) cfgs: Vec<TokenStream>,
}

impl Attributes {
    fn add(&mut self, tokens: &[TokenTree], under: &[TokenStream]) {
        if tokens.first().is_none_or(|first| is_word(first, "doc")) {
            return;
        }
        let name = |token: &TokenTree| ident(token).map(ToString::to_string);
        let path: Vec<_> = tokens.iter().take_while(|token| !is_mark(token, '=')).filter_map(name).collect();
        let arguments = tokens.last().and_then(|last| group(last, Delimiter::Parenthesis));
        let arguments = arguments.map(Group::stream).unwrap_or_default();
        match path.join("::").as_str() {
            "cfg" if under.is_empty() => self.cfgs.push(arguments),
            "cfg" => self.cfgs.push(quote::quote!(any(not(all(#(#under),*)), all(#arguments)))),
            "cfg_attr" => {
                let tokens: Vec<_> = arguments.into_iter().collect();
                let mut parts = tokens.split(|token| is_mark(token, ','));
                let under = [under, &[parts.next().unwrap_or_default().iter().cloned().collect()]].concat();
                parts.for_each(|part| self.add(part, &under));
            }
            "path" => {
                let text =
                    tokens.last().and_then(|last| syn::parse2::<syn::LitStr>(last.clone().into()).ok());
                self.paths.extend(text.map(|text| (text.value(), under.to_vec())));
            }
            _ => self.others.push(Attribute { path, arguments, cfgs: under.to_vec() }),
        }
    }
}

fn ident(token: &TokenTree) -> Option<&Ident> {
    if let TokenTree::Ident(ident) = token { Some(ident) } else { None }
}

fn group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    ident(token).is_some_and(|ident| ident == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// The items among a module's, or an `impl`'s, tokens.
pub(super) fn read(tokens: TokenStream) -> Vec<Item> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut rest = &tokens[..];
    let mut items = Vec::new();
    let mut attributes = Attributes::default();
    while !rest.is_empty() {
        let inside = |brackets: &Group| brackets.stream().into_iter().collect::<Vec<_>>();
        rest = match rest {
            [hash, TokenTree::Group(brackets), rest @ ..] if is_mark(hash, '#') => {
                attributes.add(&inside(brackets), &[]);
                rest
            }
            [hash, _, TokenTree::Group(brackets), rest @ ..] if is_mark(hash, '#') => {
                let mut inner = Attributes::default();
                inner.add(&inside(brackets), &[]);
                items.extend(inner.cfgs.into_iter().map(Item::InnerCfg));
                rest
            }
            _ => {
                let (one, rest) = rest.split_at(length_of_item(rest));
                items.extend(item(one, std::mem::take(&mut attributes)));
                rest
            }
        };
    }
    items
}

/// An item ends at its first `;` or block. Where that is too early, as in a constant that holds a
/// block, what remains is read as an item of no interest.
fn length_of_item(tokens: &[TokenTree]) -> usize {
    let is_use = tokens.iter().take(3).any(|token| is_word(token, "use"));
    let is_end =
        |token: &TokenTree| is_mark(token, ';') || !is_use && group(token, Delimiter::Brace).is_some();
    tokens.iter().position(is_end).map_or(tokens.len(), |end| end + 1)
}

fn item(tokens: &[TokenTree], attributes: Attributes) -> Option<Item> {
    let (reach, rest) = match tokens {
        [word, TokenTree::Group(limit), rest @ ..] if is_word(word, "pub") => {
            match limit.stream().to_string().as_str() {
                "self" => (Reach::Private, rest),
                "super" => (Reach::Parent, rest),
                _ => (Reach::Wide, rest),
            }
        }
        [word, rest @ ..] if is_word(word, "pub") => (Reach::Wide, rest),
        _ => (Reach::Private, tokens),
    };
    let is_qualifier = |token: &&TokenTree| match token {
        TokenTree::Ident(word) => ["const", "async", "unsafe", "extern"].iter().any(|known| word == known),
        token => matches!(token, TokenTree::Literal(_)),
    };
    let rest = &rest[rest.iter().take_while(is_qualifier).count()..];
    let name = || rest.get(1).and_then(ident).cloned();
    let block = || group(rest.last()?, Delimiter::Brace).map(|block| read(block.stream()));
    match ident(rest.first()?)?.to_string().as_str() {
        MARKER => Some(Item::Marker),
        "mod" => Some(Item::Module { name: name()?, reach, attributes, items: block() }),
        "fn" if !attributes.others.is_empty() => Some(Item::Function { name: name()?, attributes }),
        "struct" | "enum" | "union" | "type" => name().map(Item::Type),
        "use" => syn::parse2(tokens.iter().cloned().collect()).ok().map(Item::Use),
        "impl" if !rest.iter().any(|token| is_word(token, "for")) => {
            let head = rest.get(1..rest.len() - 1)?;
            let methods = block()?.into_iter().filter_map(|item| match item {
                Item::Function { name, attributes } => Some((name, attributes)),
                _ => None,
            });
            Some(Item::Impl {
                attributes,
                self_type: head.iter().take_while(|token| !is_word(token, "where")).cloned().collect(),
                is_generic: is_mark(head.first()?, '<'),
                methods: methods.collect(),
            })
        }
        _ => None,
    }
}
