//! What is known of the shell at one point in a script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::arg::Arg;

// Past these limits a value counts as unknown, which keeps a state cheap to copy.
const MAX_FOLDERS: usize = 4;
const MAX_VARIABLES: usize = 64;
const MAX_FUNCTIONS: usize = 64;
const MAX_VACATED: usize = 64;
const MAX_VALUE: usize = 1024;

/// Every folder that the shell may be in. The list is empty if that is unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Folders(pub(super) Vec<PathBuf>);

impl Folders {
    pub(super) fn merge(&mut self, other: &Self) {
        let is_unknown = self.0.is_empty() || other.0.is_empty();
        self.0.extend_from_slice(&other.0);
        self.0.sort();
        self.0.dedup();
        if is_unknown || self.0.len() > MAX_FOLDERS {
            self.0.clear();
        }
    }

    pub(super) fn as_arg(&self) -> Arg {
        match &self.0[..] {
            [only] => Arg::new(only.to_string_lossy()),
            _ => Arg::unknown(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct State {
    pub(super) folders: Folders,
    /// Where `cd -` or `popd` leads.
    pub(super) previous: Folders,
    /// Whether `PATH` was set, so that a name may stand for another program.
    pub(super) has_own_path: bool,
    variables: Rc<BTreeMap<Rc<str>, Rc<Arg>>>,
    /// The names that are certain to be functions, and so not programs.
    functions: Rc<Vec<String>>,
    /// The real paths whose files the script is certain to have moved away.
    vacated: Rc<Vec<PathBuf>>,
}

impl State {
    pub(super) fn get(&self, name: &str) -> Option<Arg> {
        match self.variables.get(name) {
            Some(value) => Some(Arg::clone(value)),
            None if name == "PWD" => Some(self.folders.as_arg()),
            None => None,
        }
    }

    pub(super) fn set(&mut self, name: &str, value: Arg) {
        self.has_own_path |= name == "PATH";
        let variables = Rc::make_mut(&mut self.variables);
        if variables.len() < MAX_VARIABLES || variables.contains_key(name) {
            let value = if value.text.len() > MAX_VALUE { Arg::unknown() } else { value };
            variables.insert(name.into(), value.into());
        }
    }

    pub(super) fn forget(&mut self, name: &str) {
        if self.get(name).is_some() {
            self.set(name, Arg::unknown());
        }
    }

    pub(super) fn define(&mut self, name: &str) {
        if self.functions.len() < MAX_FUNCTIONS && !self.has_function(name) {
            Rc::make_mut(&mut self.functions).push(name.to_owned());
        }
    }

    pub(super) fn has_function(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function == name)
    }

    /// Forgets all functions, as after `unset` or in another program.
    pub(super) fn forget_functions(&mut self) {
        self.functions = Rc::default();
    }

    pub(super) fn vacate(&mut self, path: PathBuf) {
        if self.vacated.len() < MAX_VACATED && !self.has_vacated(&path) {
            Rc::make_mut(&mut self.vacated).push(path);
        }
    }

    pub(super) fn has_vacated(&self, path: &Path) -> bool {
        self.vacated.iter().any(|vacated| path.starts_with(vacated))
    }

    /// Sets `$1` to `$9`.
    pub(super) fn set_arguments(&mut self, args: &[Arg]) {
        for number in 1..=9 {
            match args.get(number - 1) {
                Some(arg) => self.set(&number.to_string(), arg.clone()),
                None => self.forget(&number.to_string()),
            }
        }
    }

    /// Keeps what holds whether the script came this way or the `other`.
    pub(super) fn merge(&mut self, other: &Self) {
        self.folders.merge(&other.folders);
        self.previous.merge(&other.previous);
        self.has_own_path |= other.has_own_path;
        if !Rc::ptr_eq(&self.functions, &other.functions) {
            Rc::make_mut(&mut self.functions).retain(|name| other.functions.contains(name));
        }
        if !Rc::ptr_eq(&self.vacated, &other.vacated) {
            Rc::make_mut(&mut self.vacated).retain(|path| other.vacated.contains(path));
        }
        if !Rc::ptr_eq(&self.variables, &other.variables) {
            Rc::make_mut(&mut self.variables).retain(|name, value| other.variables.get(name) == Some(value));
        }
    }
}
