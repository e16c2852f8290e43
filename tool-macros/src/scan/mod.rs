//! Finds the tools of a registry, by reading its crate's files as the compiler would.

mod files;
mod items;
mod lookups;
mod scope;

use std::path::{Path, PathBuf};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Ident, LitStr};

use self::files::Folder;
use self::items::{Attributes, Item, Reach};
pub(crate) use self::lookups::looked_up;
use self::scope::Scope;
use crate::errors::Errors;
use crate::parse::{self, Tool};

/// Put into the text of the registry's file where the macro is called, to learn its module.
const MARKER: &str = "__toolrack_registry_is_here";

/// Modules nested deeper than this include each other, which the compiler reports.
const MAX_DEPTH: usize = 64;

/// One tool, as the registry's module reaches it.
pub(crate) struct Found {
    /// What stands in front of the function's name: its module or its type, with the `::`.
    pub(crate) owner: TokenStream,
    pub(crate) function: Ident,
    /// What must hold for it to be compiled.
    pub(crate) cfgs: Vec<TokenStream>,
    /// What its source says, for one that was found rather than listed.
    pub(crate) source: Option<Source>,
}

pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) toolset: Option<String>,
    /// The modules between the registry and it.
    pub(crate) modules: Vec<Ident>,
    pub(crate) file: PathBuf,
    pub(crate) is_method: bool,
    /// Why the registry cannot name it, if it cannot.
    pub(crate) obstacle: Option<String>,
}

impl Found {
    pub(crate) fn listed(path: &syn::Path) -> Self {
        let mut segments: Vec<_> = path.segments.iter().collect();
        let function =
            segments.pop().map_or_else(|| Ident::new("_", Span::call_site()), |last| last.ident.clone());
        let root = path.leading_colon;
        Self { owner: quote!(#root #(#segments::)*), function, cfgs: Vec::new(), source: None }
    }
}

/// Every tool in the module that calls `registry!`, and below it.
pub(crate) fn tools(blame: Span, errors: &mut Errors) -> Vec<Found> {
    let call = proc_macro::Span::call_site();
    // An editor gives no file. It needs only the registry's type, so it gets that without a word.
    let Some(file) = call.local_file() else { return Vec::new() };
    let items = files::read(&file, Some((call.line(), call.column()))).map(items::read).unwrap_or_default();
    let Some((items, folder)) = marked(&items, Folder::of_own(&file)) else {
        errors.at(
            blame,
            "`registry!` can only look for tools when it is written directly in a module's file: \
             move it there, or list the tools, as in `registry!(Tools = [add, weather::forecast])`",
        );
        return Vec::new();
    };
    let mut found = Vec::new();
    let module = Module { file: &file, folder, cfgs: Vec::new(), obstacle: None, scope: Scope::root(items) };
    module.collect(items, &mut found);
    found
}

/// The items of the module that holds the marker.
fn marked(items: &[Item], folder: Folder) -> Option<(&[Item], Folder)> {
    if items.iter().any(|item| matches!(item, Item::Marker)) {
        return Some((items, folder));
    }
    items.iter().find_map(|item| match item {
        Item::Module { name, attributes, items: Some(items), .. } => {
            marked(items, folder.inside(name, attributes))
        }
        _ => None,
    })
}

struct Module<'a> {
    file: &'a Path,
    folder: Folder,
    cfgs: Vec<TokenStream>,
    obstacle: Option<String>,
    scope: Scope<'a>,
}

impl Module<'_> {
    fn collect(&self, items: &[Item], found: &mut Vec<Found>) {
        let modules = self.scope.modules();
        for item in items {
            match item {
                Item::Function { name, attributes } => {
                    self.add(quote!(self::#(#modules::)*), name, attributes, None, found)
                }
                Item::Impl { attributes, self_type, is_generic, methods } => {
                    let self_type = self.scope.resolve(self_type);
                    for (name, own) in methods {
                        self.add(quote!(<#self_type>::), name, own, Some((attributes, *is_generic)), found);
                    }
                }
                Item::Module { name, reach, attributes, items: Some(items) } => {
                    let place = (self.file, self.folder.inside(name, attributes));
                    self.descend(name, *reach, attributes.cfgs.clone(), place, items, found);
                }
                Item::Module { name, reach, attributes, items: None } if modules.len() < MAX_DEPTH => {
                    for (file, folder, cfgs) in self.folder.files_of(name, attributes) {
                        // The compiler reports a file that cannot be read, if it needs the file.
                        let items = files::read(&file, None).map(items::read).unwrap_or_default();
                        self.descend(name, *reach, cfgs, (&file, folder), &items, found);
                    }
                }
                _ => {}
            }
        }
    }

    fn descend(
        &self,
        name: &Ident,
        reach: Reach,
        mut cfgs: Vec<TokenStream>,
        (file, folder): (&Path, Folder),
        items: &[Item],
        found: &mut Vec<Found>,
    ) {
        for item in items {
            if let Item::InnerCfg(cfg) = item {
                cfgs.push(cfg.clone());
            }
        }
        let obstacle = self.obstacle.clone().or_else(|| {
            let file = self.file.display();
            (!reach.covers(self.scope.modules().len()))
                .then(|| format!("its module `{name}` is private: write `pub(crate) mod {name}` in {file}"))
        });
        let cfgs = [self.cfgs.clone(), cfgs].concat();
        Module { file, folder, cfgs, obstacle, scope: self.scope.child(name, items) }.collect(items, found);
    }

    fn add(
        &self,
        owner: TokenStream,
        function: &Ident,
        attributes: &Attributes,
        block: Option<(&Attributes, bool)>,
        found: &mut Vec<Found>,
    ) {
        for attribute in attributes.others.iter().filter(|attribute| self.scope.is_tool(&attribute.path)) {
            // `#[tool]` reports its own mistakes, on the right tokens.
            let options = parse::options(attribute.arguments.clone(), &mut Errors::default());
            let outer = block.iter().flat_map(|(attributes, _)| &attributes.cfgs);
            let cfgs = self
                .cfgs
                .iter()
                .chain(outer)
                .chain(&attributes.cfgs)
                .chain(&attribute.cfgs)
                .cloned()
                .collect();
            let generic = block.filter(|(_, is_generic)| *is_generic);
            let source = Source {
                name: options.name.as_ref().map_or_else(|| function.unraw().to_string(), LitStr::value),
                toolset: options.toolset.as_ref().map(LitStr::value),
                modules: self.scope.modules(),
                file: self.file.to_owned(),
                is_method: block.is_some(),
                obstacle: self.obstacle.clone().or_else(|| {
                    generic.map(|_| {
                        "its `impl` is generic: move it to an `impl` of one concrete type".to_owned()
                    })
                }),
            };
            found.push(Found {
                owner: owner.clone(),
                function: function.clone(),
                cfgs,
                source: Some(source),
            });
        }
    }
}

/// What a `#[tool]` function is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Module,
    Impl,
    Trait,
}

/// An attribute is not told what surrounds it, so this looks for the line that opens the block.
/// Where the layout misleads it, the result is a compile error, never a wrong call.
pub(crate) fn place_of(tool: &Tool) -> Place {
    let has_self = tool.function.sig.receiver().is_some();
    let call = proc_macro::Span::call_site();
    let opener = || {
        let text = std::fs::read_to_string(call.local_file().filter(|_| call.column() > 1)?).ok()?;
        let lines: Vec<_> = text.lines().take(call.line()).collect();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let (own, before) = lines.split_last()?;
        let is_head =
            |line: &str| line.starts_with(|c: char| c.is_ascii_lowercase()) && !line.starts_with("where");
        let line =
            before.iter().rev().find(|line| indent(line) < indent(own) && is_head(line.trim_start()))?;
        let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        match (
            words.iter().find(|word| matches!(**word, "impl" | "trait" | "fn" | "mod"))?,
            words.contains(&"for"),
        ) {
            (&"trait", _) | (&"impl", true) => Some(Place::Trait),
            (&"impl", false) => Some(Place::Impl),
            _ => None,
        }
    };
    opener().unwrap_or(if has_self { Place::Impl } else { Place::Module })
}

/// A condition as its source spells it.
pub(crate) fn spelt(cfgs: &[TokenStream]) -> String {
    cfgs.iter().map(|cfg| cfg.to_token_stream().to_string()).collect::<Vec<_>>().join(", ")
}
