//! What a name means in a module, as far as its own items and `use` lines tell.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::quote;
use syn::{Ident, UseTree};

use super::items::Item;

pub(super) struct Scope<'a> {
    /// The enclosing module and this one's name, unless this is the registry's.
    parent: Option<(&'a Scope<'a>, Ident)>,
    /// The types and modules defined here.
    defined: Vec<Ident>,
    /// Each imported name, with its path.
    imports: Vec<(Ident, Vec<Ident>)>,
    globs: Vec<Vec<Ident>>,
}

impl<'a> Scope<'a> {
    pub(super) fn root(items: &[Item]) -> Self {
        let mut scope = Self { parent: None, defined: Vec::new(), imports: Vec::new(), globs: Vec::new() };
        for item in items {
            match item {
                Item::Type(name) | Item::Module { name, .. } => scope.defined.push(name.clone()),
                Item::Use(item) => scope.import(&item.tree, Vec::new()),
                _ => {}
            }
        }
        scope
    }

    pub(super) fn child(&'a self, name: &Ident, items: &[Item]) -> Self {
        Self { parent: Some((self, name.clone())), ..Self::root(items) }
    }

    fn import(&mut self, tree: &UseTree, mut path: Vec<Ident>) {
        let (target, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.clone());
                return self.import(&step.tree, path);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, path.clone()));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.clone())),
        };
        if target != "self" {
            path.push(target.clone());
        }
        self.imports.extend(name.or_else(|| path.last().cloned()).map(|name| (name, path)));
    }

    /// The modules from the registry's down to this one.
    pub(super) fn modules(&self) -> Vec<Ident> {
        let Some((parent, name)) = &self.parent else { return Vec::new() };
        [parent.modules(), vec![name.clone()]].concat()
    }

    /// Whether an attribute with this path is toolrack's `#[tool]`, and not another crate's.
    pub(super) fn is_tool(&self, path: &[String]) -> bool {
        let Some((first, rest)) = path.split_first() else { return false };
        let path: Vec<_> = match self.imports.iter().find(|(name, _)| name == first) {
            Some((_, imported)) => {
                imported.iter().map(ToString::to_string).chain(rest.iter().cloned()).collect()
            }
            None => path.to_vec(),
        };
        let is_ours = |step: &String| matches!(step.as_str(), "toolrack" | "crate" | "super" | "self");
        path.last().is_some_and(|last| last == "tool") && (path.len() == 1 || path.iter().any(is_ours))
    }

    /// A type as this module spells it, spelt for the registry's module. A `use` is private, so
    /// the path has to go round it.
    pub(super) fn resolve(&self, ty: &TokenStream) -> TokenStream {
        let tokens: Vec<_> = ty.clone().into_iter().collect();
        let is_arguments =
            |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == '<');
        let (path, arguments) = tokens.split_at(tokens.iter().position(is_arguments).unwrap_or(tokens.len()));
        let names = path
            .iter()
            .filter_map(|token| if let TokenTree::Ident(name) = token { Some(name.clone()) } else { None });
        let path = self.locate(&names.collect::<Vec<_>>(), 16);
        quote!(#(#path)::* #(#arguments)*)
    }

    /// `steps` bounds the imports that are followed, since they can form a circle.
    fn locate(&self, path: &[Ident], steps: u8) -> Vec<Ident> {
        let here = || [&[Ident::new("self", Span::call_site())], &self.modules()[..], path].concat();
        let (Some((first, rest)), Some((parent, _)), 1..) = (path.split_first(), &self.parent, steps) else {
            return path.to_vec();
        };
        let via = |start: &[Ident], rest: &[Ident]| self.locate(&[start, rest].concat(), steps - 1);
        match first.to_string().as_str() {
            "crate" => path.to_vec(),
            "self" => self.locate(rest, steps),
            "super" => parent.locate(rest, steps),
            _ if self.defined.contains(first) => here(),
            _ => match (self.imports.iter().find(|(name, _)| name == first), self.likeliest_glob()) {
                (Some((_, imported)), _) => via(imported, rest),
                (None, Some(glob)) => via(glob, path),
                (None, None) => here(),
            },
        }
    }

    /// The glob most likely to supply a type of this crate.
    fn likeliest_glob(&self) -> Option<&Vec<Ident>> {
        self.globs.iter().find(|glob| glob.first().is_some_and(|first| first == "super" || first == "crate"))
    }
}
