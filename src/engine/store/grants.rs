//! The rules that a user has allowed for good.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize};

use super::{StoreError, versioned};

pub(super) const FILE: &str = "grants.json";

/// A rule that someone answered "always" to. It holds for one tool, one root and one scope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Grant {
    pub(in crate::engine) id: String,
    pub(in crate::engine) scope: Option<String>,
    pub(in crate::engine) root: PathBuf,
    pub(in crate::engine) tool: String,
    pub(in crate::engine) rule: String,
}

impl Grant {
    /// What to revoke it by.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The scope of the session in which it was given.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// The root of that session.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The tool.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The rule, as it was shown.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// A digest of what it allows.
    pub(super) fn digest(&self) -> String {
        crate::sys::ids::digest(format!("{:?}", (&self.scope, &self.root, &self.tool, &self.rule)))
    }

    pub(in crate::engine) fn allows_the_same(&self, other: &Self) -> bool {
        (&self.scope, &self.root, &self.tool, &self.rule)
            == (&other.scope, &other.root, &other.tool, &other.rule)
    }
}

/// How a grant is read. `Grant` itself cannot be, so that no host can make one up.
#[derive(Deserialize)]
#[serde(remote = "Grant")]
struct Stored {
    id: String,
    scope: Option<String>,
    root: PathBuf,
    tool: String,
    rule: String,
}

fn stored<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Grant>, D::Error> {
    #[derive(Deserialize)]
    struct One(#[serde(with = "Stored")] Grant);

    Ok(Vec::deserialize(list)?.into_iter().map(|One(grant)| grant).collect())
}

#[derive(Default, Serialize, Deserialize)]
struct Grants {
    #[serde(deserialize_with = "stored")]
    grants: Vec<Grant>,
}

pub(crate) fn all(data_dir: &Path) -> Result<Vec<Grant>, StoreError> {
    Ok(versioned::read::<Grants>(&data_dir.join(FILE))?.grants)
}

pub(in crate::engine) fn add(data_dir: &Path, grant: Grant) -> Result<(), StoreError> {
    versioned::update(&data_dir.join(FILE), |Grants { grants }| {
        grants.retain(|known| !known.allows_the_same(&grant));
        grants.push(grant);
    })
}

/// Removes the grants that `keeps` refuses.
pub(super) fn retain(data_dir: &Path, keeps: impl Fn(&Grant) -> bool) -> Result<(), StoreError> {
    versioned::update(&data_dir.join(FILE), |Grants { grants }| grants.retain(keeps))
}

/// Says whether there was such a grant.
pub(crate) fn revoke(data_dir: &Path, id: &str) -> Result<bool, StoreError> {
    versioned::update(&data_dir.join(FILE), |Grants { grants }| {
        grants.extract_if(.., |grant| grant.id == id).count() > 0
    })
}
