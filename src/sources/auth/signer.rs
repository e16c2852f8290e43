//! Turns credentials into what a request carries, and keeps that out of what a model reads.
//!
//! A session masks the values of variables. A token from an OAuth server, and the encoded form of a user and a
//! password, are in no variable, so they are masked here in each reply.

use std::sync::{Arc, Mutex};

use reqwest::Url;

use super::{Credentials, TokenError, Tokens};
use crate::engine::ext::Vars;
use crate::sys::http::{Auth, InvalidHeader};
use crate::sys::interception;
use crate::sys::sync::lock;

pub(in crate::sources) struct Signer {
    tokens: Arc<Tokens>,
    /// The latest secret that is in no variable, with what masks it.
    masked: Mutex<Option<(Arc<str>, Arc<Vars>)>>,
}

/// What one request proves its sender with.
#[derive(Clone, Default)]
pub(in crate::sources) struct Signature {
    header: Option<(String, String)>,
    pair: Option<(String, String)>,
    /// The token, if a server that refuses it can be shown a new one.
    pub(in crate::sources) token: Option<Arc<str>>,
    masks: Option<Arc<Vars>>,
}

impl Signer {
    pub(in crate::sources) fn new(tokens: Arc<Tokens>) -> Self {
        Self { tokens, masked: Mutex::default() }
    }

    /// Makes the signature of a request. It has another token than the `refused` one, if the OAuth server gives one.
    pub(in crate::sources) async fn sign(
        &self,
        credentials: &Credentials,
        refused: Option<&str>,
    ) -> Result<Signature, TokenError> {
        let (scheme, secret, token) = match credentials {
            Credentials::Header { name, value } => {
                return Ok(Signature { header: Some((name.clone(), value.clone())), ..Signature::default() });
            }
            Credentials::Query { name, value } => {
                return Ok(Signature { pair: Some((name.clone(), value.clone())), ..Signature::default() });
            }
            Credentials::Basic(encoded) => ("Basic", encoded.as_str().into(), None),
            Credentials::Client(client) => {
                // This is boxed, so that the future of every other request is no larger for it.
                let token = Box::pin(self.tokens.get(client, refused)).await?;
                ("Bearer", Arc::clone(&token), Some(token))
            }
        };
        interception::current().inspect(|test| test.note_secret(&secret));
        let header = Some(("Authorization".to_owned(), format!("{scheme} {secret}")));
        Ok(Signature { header, pair: None, token, masks: Some(self.masks(secret)) })
    }

    fn masks(&self, secret: Arc<str>) -> Arc<Vars> {
        let mut masked = lock(&self.masked);
        masked.take_if(|(known, _)| *known != secret);
        let (_, masks) =
            masked.get_or_insert_with(|| (Arc::clone(&secret), Arc::new(Vars::of_secret("auth", &secret))));
        Arc::clone(masks)
    }
}

impl Signature {
    pub(in crate::sources) fn add_to(&self, url: &mut Url, auth: &mut Auth) -> Result<(), InvalidHeader> {
        if let Some((name, value)) = &self.pair {
            url.query_pairs_mut().append_pair(name, value);
        }
        self.header.as_ref().map_or(Ok(()), |(name, value)| auth.add_header(name, value))
    }

    #[cfg(feature = "mount")]
    pub(in crate::sources) fn mask(&self, text: &mut String) {
        self.masks.as_ref().inspect(|masks| masks.mask(text));
    }

    /// Returns `bytes` masked, if they hold the secret.
    pub(in crate::sources) fn masked(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let masks = self.masks.as_ref()?;
        let text = Some(String::from_utf8_lossy(bytes)).filter(|text| masks.holds_secret(text))?;
        let mut text = text.into_owned();
        masks.mask(&mut text);
        Some(text.into_bytes())
    }
}
