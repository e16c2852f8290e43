//! The compiler's rules for which file a `mod` declaration means.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

use super::MARKER;
use super::items::Attributes;

/// The tokens of `file`, with the marker at the given line and column.
pub(super) fn read(file: &Path, mark: Option<(usize, usize)>) -> Option<TokenStream> {
    let text = std::fs::read_to_string(file).ok()?;
    let mut text = text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned();
    if let Some((line, column)) = mark {
        let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let (offset, _) = text[start..].char_indices().nth(column.checked_sub(1)?)?;
        text.insert_str(start + offset, &format!(" {MARKER} "));
    }
    let is_script = text.starts_with("#!") && !text[2..].trim_start().starts_with('[');
    let code = if is_script { text.split_once('\n')?.1 } else { &text };
    code.parse().ok()
}

/// Where the files of a module's children are.
#[derive(Clone)]
pub(super) struct Folder {
    /// What a `#[path]` is relative to.
    base: PathBuf,
    /// Where a plain `mod` is looked for; the first that has the file wins.
    children: Vec<PathBuf>,
}

impl Folder {
    fn at(folder: PathBuf) -> Self {
        Self { children: vec![folder.clone()], base: folder }
    }

    fn beside(file: &Path) -> Self {
        Self::at(file.parent().map(Path::to_owned).unwrap_or_default())
    }

    /// For the registry's own file, of which only the name is known.
    pub(super) fn of_own(file: &Path) -> Self {
        let mut folder = Self::beside(file);
        // The macro runs inside the compiler, whose arguments name the crate's root.
        let is_root = std::env::args_os().any(|argument| Path::new(&argument) == file);
        if !is_root && !file.ends_with("mod.rs") {
            // The second place is right if a `#[path]` led to this file.
            folder.children.insert(0, file.with_extension(""));
        }
        folder
    }

    /// For `mod name { .. }`.
    pub(super) fn inside(&self, name: &Ident, attributes: &Attributes) -> Self {
        if let Some((path, _)) = attributes.paths.first() {
            return Self::at(self.base.join(path));
        }
        let children: Vec<_> =
            self.children.iter().map(|folder| folder.join(name.unraw().to_string())).collect();
        let base =
            children.iter().find(|folder| folder.exists()).or(children.first()).cloned().unwrap_or_default();
        Self { base, children }
    }

    /// For `mod name;`: each file that it can mean, with the conditions under which it does.
    pub(super) fn files_of(
        &self,
        name: &Ident,
        attributes: &Attributes,
    ) -> Vec<(PathBuf, Self, Vec<TokenStream>)> {
        let mut files = Vec::new();
        let mut cfgs = attributes.cfgs.clone();
        for (path, conditions) in &attributes.paths {
            let file = self.base.join(path);
            files.push((file.clone(), Self::beside(&file), [&cfgs[..], conditions].concat()));
            if conditions.is_empty() {
                return files;
            }
            cfgs.push(quote!(not(all(#(#conditions),*))));
        }
        let name = name.unraw().to_string();
        let usual = self.children.iter().flat_map(|folder| {
            let own = folder.join(&name);
            let flat = Self { base: folder.clone(), children: vec![own.clone()] };
            [(folder.join(format!("{name}.rs")), flat), (own.join("mod.rs"), Self::at(own))]
        });
        files.extend(
            usual
                .filter(|(file, _)| file.is_file())
                .take(1)
                .map(|(file, folder)| (file, folder, cfgs.clone())),
        );
        files
    }
}
