//! The policy keys of a tool, such as `approval` and `timeout`.
//!
//! A key matters in five places: the YAML, the tool's resolved policy, the lock, trust and the executor's short
//! path. To leave it out of one would not fail, but would let a change or a call pass unguarded. So each key is one
//! row of `table.rs`, whose columns must all be filled in, and `policy_keys!` writes the five from the rows.

pub(in crate::engine) mod lock;
mod merge;
pub(in crate::engine) mod shaping;
mod table;
pub(in crate::engine) mod verify;

pub(in crate::engine) use self::merge::{DefinedIn, add_missing};
pub(in crate::engine) use self::table::{LockedPolicy, RawToolPolicy, ToolPolicy, adds_up, trust_rule};

/// What a change means to those who rely on the lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Impact {
    /// Some session may now make a call that it could not, be asked less, cause something else by the same call,
    /// or be shown more.
    Widening,
    /// A call that worked may now fail.
    Breaking,
    /// Neither: the lock file is only out of date.
    Drift,
}

pub(crate) fn widens(is_looser: bool) -> Impact {
    if is_looser { Impact::Widening } else { Impact::Drift }
}

/// Which edits of a key need new trust. It judges one file's text, where the lock judges the resolved value.
#[derive(Clone, Copy)]
pub(crate) enum TrustRule {
    /// No edit does.
    Harmless,
    /// Every edit does, at any depth of the value.
    AnyChange,
    /// A word of a higher level does. An absent key has the level zero.
    Levels(&'static [(&'static str, i8)]),
    /// The same holds for the levels of `true` and `false`.
    Switch { on: i8, off: i8 },
    /// A higher number does, and so does its removal.
    Ceiling,
    /// More calls do, and so does another period.
    Rate,
    /// A new item of the list does.
    MoreItems,
    /// The loss of an item of the list does.
    FewerItems,
    /// A new item of the list does, and so does the loss of the whole list.
    OnlyItems,
    /// A looser value of this keyword of JSON Schema does.
    Constraint,
    /// Each part of the value has a rule of its own, by its path.
    Inside(fn(&[&str]) -> TrustRule),
}

/// Writes the types and functions that follow from the table. A row is `name: YamlType => ResolvedType`, under the
/// doc comment that an editor shows, with these columns:
///
/// - `merge` makes the resolved value from `defaults`, the tool's code and its own entry. See [`merge::Layers`].
/// - `lock` is the type that the lock stores, and what it means that `old` has become `new`. It is `()` for a key
///   that the lock keeps beside a tool's `policy`.
/// - `trust` is a [`TrustRule`].
/// - `guards` says whether a value has to be enforced on a call, which then cannot take the short path.
/// - `verify`, if given, finds the mistakes that the YAML type cannot.
/// - `adds_up`, if given, has the paths inside the value of the lists that a later file adds to and does not
///   replace. The path of the value itself is `[]`.
macro_rules! policy_keys {
    ($(
        $(#[$attribute:meta])*
        $key:ident: $raw:ty => $resolved:ty {
            merge: $merge:expr,
            lock: ($($locked:ty, $impact:expr)?),
            trust: $trust:expr,
            guards: $guards:expr,
            $(verify: $verify:expr,)?
            $(adds_up: [$($list:pat),+],)?
        }
    )*) => {
        // This is what one entry of the YAML says. A doc comment here would show in the editors' schema.
        #[derive(Debug, Default, serde::Deserialize, schemars::JsonSchema)]
        pub(in crate::engine) struct RawToolPolicy {
            $($(#[$attribute])* pub(in crate::engine) $key: Option<$raw>,)*
        }

        impl RawToolPolicy {
            /// Finds the mistakes that the schema cannot. A value that has one is resolved as if it were absent.
            pub(in crate::engine) fn flaws(&self) -> Vec<$crate::engine::config::Flaw> {
                let mut flaws = Vec::new();
                $($(if let Some(value) = &self.$key {
                    flaws.extend($verify(value, concat!("/", stringify!($key))));
                })?)*
                flaws
            }
        }

        /// What holds for a tool once its code and all YAML are merged.
        pub(in crate::engine) struct ToolPolicy {
            $(pub(in crate::engine) $key: $resolved,)*
        }

        impl ToolPolicy {
            /// `written` has the entries that override the code, weakest first.
            pub(in crate::engine) fn resolve(
                written: &[&RawToolPolicy],
                code: &$crate::engine::tool::Unresolved,
                defaults: &RawToolPolicy,
                defined_in: DefinedIn,
            ) -> Self {
                Self {
                    $($key: {
                        let merge: fn(Layers<'_, $raw>) -> $resolved = $merge;
                        let own = written.iter().rev().find_map(|layer| layer.$key.as_ref());
                        merge(Layers { own, code, defaults: defaults.$key.as_ref(), defined_in })
                    },)*
                }
            }

            /// Takes the value of `source` for each key in which this policy would widen it, and names those keys.
            fn undo_widenings(&mut self, source: &Self) -> Vec<&'static str> {
                let mut keys = Vec::new();
                $($({
                    let impact: fn(&$locked, &$locked) -> Impact = $impact;
                    let [old, new] = [source, self].map(|policy| <$locked>::from(policy.$key.clone()));
                    if old != new && impact(&old, &new) == Impact::Widening {
                        self.$key.clone_from(&source.$key);
                        keys.push(stringify!($key));
                    }
                })?)*
                keys
            }

            /// Whether some key has to be enforced on each call.
            #[inline]
            pub(in crate::engine) fn has_guard(&self) -> bool {
                // This gives each closure its argument's type, with no call through a pointer.
                #[inline]
                fn test<T>(value: &T, guards: impl Fn(&T) -> bool) -> bool {
                    guards(value)
                }
                $(test(&self.$key, $guards))||*
            }
        }

        /// A tool's `policy` in the lock. A key that a saved lock lacks is as in `lock::unwritten`.
        #[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default = "super::lock::unwritten", deny_unknown_fields)]
        pub(in crate::engine) struct LockedPolicy {
            /// Whether the tool's code judges each call. YAML has no such key.
            pub(in crate::engine) assess: bool,
            $($(pub(in crate::engine) $key: $locked,)?)*
        }

        impl LockedPolicy {
            pub(in crate::engine) fn new(policy: &ToolPolicy, assess: bool) -> Self {
                Self { assess, $($($key: <$locked>::from(policy.$key.clone()),)?)* }
            }

            /// Lists each key that differs from `old`, with what that means, and its old and new values.
            pub(in crate::engine) fn changes(&self, old: &Self) -> Vec<(&'static str, Impact, [Value; 2])> {
                let mut changes = Vec::new();
                if old.assess != self.assess {
                    changes.push(("assess", widens(old.assess), [old.assess.into(), self.assess.into()]));
                }
                $($(if old.$key != self.$key {
                    let impact: fn(&$locked, &$locked) -> Impact = $impact;
                    let values = [&old.$key, &self.$key].map(|value| serde_json::json!(value));
                    changes.push((stringify!($key), impact(&old.$key, &self.$key), values));
                })?)*
                changes
            }
        }

        /// Gives the rule of the value at `path`, if that starts with a policy key.
        pub(in crate::engine) fn trust_rule(path: &[&str]) -> Option<TrustRule> {
            let (rule, inner) = match path {
                $([stringify!($key), inner @ ..] => ($trust, inner),)*
                _ => return None,
            };
            match rule {
                TrustRule::Inside(rule_of) => Some(rule_of(inner)),
                rule => inner.is_empty().then_some(rule),
            }
        }

        /// Whether the list at `path`, which starts with a policy key, adds up over files.
        pub(in crate::engine) fn adds_up(path: &[&str]) -> bool {
            match path {
                $($([stringify!($key), inner @ ..] => matches!(inner, $($list)|+),)?)*
                _ => false,
            }
        }
    };
}

use policy_keys;
