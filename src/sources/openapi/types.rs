//! The schemas that a document's references lead to. Each is converted once, for all the operations that use it.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::Broken;
use super::convert::{Converter, Role};
use super::document::{Address, At, Document};
use crate::engine::ext::{SharedTypes, each_referred_type, referred_type};
use crate::sys::ids::digest;
use crate::sys::json::pointer;
use crate::sys::sync::lock;

pub(super) struct Types {
    pub(super) document: Document,
    /// Every type that has been referred to, by its name.
    known: Mutex<HashMap<Arc<str>, Arc<Type>>>,
    /// The named types that extend another by `allOf`, each with that other.
    extensions: OnceLock<Vec<(Address, Address)>>,
}

struct Type {
    name: Arc<str>,
    address: Address,
    role: Role,
    converted: OnceLock<Result<Converted, Broken>>,
    /// This is set once the type, and all that it leads to, are known not to be broken.
    is_sound: OnceLock<()>,
}

struct Converted {
    schema: Arc<Value>,
    /// The names of the types that it refers to.
    uses: Vec<Arc<str>>,
}

impl Types {
    pub(super) fn new(document: Document) -> Self {
        Self { document, known: Mutex::default(), extensions: OnceLock::new() }
    }

    /// Returns the name of the type at `address`. It depends on nothing else, since the lock has it.
    pub(super) fn name(&self, address: Address, role: Role) -> Arc<str> {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let is_in_root = address.name == self.document.root().file.name;
        let own = address
            .pointer
            .strip_prefix(self.named_types())
            .filter(|own| is_in_root && own.chars().all(is_safe));
        let stem = own.map(str::to_owned).unwrap_or_else(|| {
            let label =
                address.pointer.rsplit('/').next().unwrap_or_default().chars().filter(|c| is_safe(*c));
            let file = if is_in_root { "" } else { &address.name };
            format!("{}={:.12}", label.collect::<String>(), digest(format!("{file}#{}", address.pointer)))
        });
        let name: Arc<str> = if role == Role::Base { format!("{stem}+base") } else { stem }.into();
        let new = || Type {
            name: Arc::clone(&name),
            address,
            role,
            converted: OnceLock::new(),
            is_sound: OnceLock::new(),
        };
        lock(&self.known).entry(Arc::clone(&name)).or_insert_with(|| Arc::new(new()));
        name
    }

    /// Returns how the pointer of each type that the document has named starts.
    pub(super) fn named_types(&self) -> &'static str {
        if self.document.is_swagger { "/definitions/" } else { "/components/schemas/" }
    }

    /// Lists the named types whose `allOf` has the one at `base`.
    pub(super) fn extending<'s>(&'s self, base: &'s Address) -> impl Iterator<Item = &'s Address> {
        let all = self.extensions.get_or_init(|| {
            let file = self.document.root().file;
            let holder =
                Address { name: file.name.clone(), pointer: self.named_types().trim_end_matches('/').into() };
            let named = self.document.find(&holder).into_iter().flat_map(At::fields);
            let mut found = Vec::new();
            for (name, schema) in named.filter(|(_, schema)| schema.written().contains("\"allOf\"")) {
                let own = Address {
                    pointer: format!("{}{}", self.named_types(), pointer::step(name)),
                    ..holder.clone()
                };
                let parts = schema.get("allOf").into_iter().flat_map(At::items);
                let bases = parts.filter_map(|part| file.address(&part.text_of("$ref")?).ok());
                found.extend(bases.map(|base| (base, own.clone())));
            }
            found
        });
        all.iter().filter(move |(known, _)| known == base).map(|(_, extension)| extension)
    }

    fn get(&self, name: &str) -> Option<Arc<Type>> {
        lock(&self.known).get(name).cloned()
    }

    fn converted<'t>(&self, kind: &'t Type) -> Result<&'t Converted, Broken> {
        let convert = || {
            let at = self.document.find(&kind.address).map_err(|why| self.document.root().broken(why))?;
            let schema = Converter::new(self, at).named(&kind.address, kind.role)?;
            let mut uses = Vec::new();
            each_referred_type(&schema, &mut |name| uses.push(name.into()));
            uses.sort_unstable();
            uses.dedup();
            Ok(Converted { schema: Arc::new(schema), uses })
        };
        kind.converted.get_or_init(convert).as_ref().map_err(Broken::clone)
    }

    /// Lists the types that `schema` leads to, apart from those behind one that is `skipped`.
    fn reach(&self, schema: &Value, skipped: impl Fn(&Type) -> bool) -> Result<Vec<Arc<Type>>, Broken> {
        let mut seen = HashSet::<Arc<str>>::default();
        let mut found = Vec::new();
        let mut add = |name: &str, found: &mut Vec<Arc<Type>>| {
            if !seen.contains(name)
                && let Some(kind) = self.get(name)
            {
                seen.insert(Arc::clone(&kind.name));
                found.extend(Some(kind).filter(|kind| !skipped(kind)));
            }
        };
        each_referred_type(schema, &mut |name| add(name, &mut found));
        let mut next = 0;
        while let Some(kind) = found.get(next).cloned() {
            self.converted(&kind)?.uses.iter().for_each(|name| add(name, &mut found));
            next += 1;
        }
        Ok(found)
    }

    /// Fails if any type that `schema` leads to is broken.
    pub(super) fn check(&self, schema: &Value) -> Result<(), Broken> {
        for kind in self.reach(schema, |kind| kind.is_sound.get().is_some())? {
            kind.is_sound.get_or_init(|| ());
        }
        Ok(())
    }

    /// Lists the types that a [checked](Self::check) `schema` leads to.
    pub(super) fn needed_by(&self, schema: &Value) -> SharedTypes {
        let all = self.reach(schema, |_| false).unwrap_or_default();
        all.iter()
            .filter_map(|kind| Some((Arc::clone(&kind.name), Arc::clone(&self.converted(kind).ok()?.schema))))
            .collect()
    }

    /// Returns the type that `schema` itself refers to, if it refers to one.
    pub(super) fn target(&self, schema: &Value) -> Result<Option<Arc<Value>>, Broken> {
        let kind = referred_type(schema).and_then(|name| self.get(name));
        kind.map(|kind| self.converted(&kind).map(|converted| Arc::clone(&converted.schema))).transpose()
    }

    /// Whether an object that `schema` is, may be, or is a list of has a field called `name`.
    pub(super) fn has_field(&self, schema: &Value, name: &str) -> bool {
        let all = self.needed_by(schema);
        let types: HashMap<_, _> = all.iter().map(|(name, schema)| (&**name, &**schema)).collect();
        let mut followed = HashSet::default();
        let mut pending = vec![schema];
        while let Some(part) = pending.pop() {
            if crate::sources::properties(part).any(|(field, _)| field.eq_ignore_ascii_case(name)) {
                return true;
            }
            let lists = ["allOf", "anyOf", "oneOf"].iter().filter_map(|keyword| part[keyword].as_array());
            pending.extend(lists.flatten().chain(part.get("items")));
            pending.extend(
                referred_type(part)
                    .filter(|kind| followed.insert(*kind))
                    .and_then(|kind| types.get(kind).copied()),
            );
        }
        false
    }

    /// Lists `schema` and all that a value has to fit with it, by `$ref` and `allOf`. A union of null and one other
    /// schema counts as that other.
    pub(super) fn conjuncts(&self, schema: &Value) -> Result<Vec<Value>, Broken> {
        let mut found = Vec::new();
        let mut followed = HashSet::default();
        let mut pending = vec![schema.clone()];
        while let Some(mut part) = pending.pop() {
            let Value::Object(keywords) = &mut part else { continue };
            if let Some(Value::Array(branches)) = keywords.get_mut("anyOf") {
                branches.retain(|branch| branch["type"] != "null");
                if branches.len() == 1 {
                    pending.append(branches);
                    keywords.shift_remove("anyOf");
                }
            }
            if let Some(Value::Array(parts)) = keywords.shift_remove("allOf") {
                pending.extend(parts.into_iter().rev());
            }
            if referred_type(&part).is_some_and(|name| followed.insert(name.to_owned())) {
                pending.extend(self.target(&part)?.as_deref().cloned());
            }
            found.push(part);
        }
        Ok(found)
    }
}
