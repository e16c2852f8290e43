//! Signs a request, and sends it.

use std::time::Duration;

use reqwest::{Method, Response, StatusCode};

use super::Endpoint;
use crate::engine::ext::source::Failure;
use crate::sources::auth::{Credentials, Signature};
use crate::sys::http::{Request, Retries, SendError};
use crate::sys::interception;
use crate::{Context, Error};

const FIRST_WAIT: Duration = Duration::from_millis(250);
const MAX_WAIT: Duration = Duration::from_secs(30);

impl Endpoint {
    /// Returns the reply, with the signature of the request that it answers.
    pub(super) async fn send(
        &self,
        mut request: Request,
        ctx: &Context,
    ) -> Result<(Response, Signature), Failure> {
        if let Some(test) = interception::current() {
            self.service.keys.reply_headers.iter().for_each(|name| test.note_header(name));
        }
        let credentials =
            self.service.keys.auth.as_ref().map(|auth| auth.credentials(ctx.vars())).transpose();
        let credentials = credentials.map_err(|missing| Failure::Refused(Error::new(missing)))?;
        let mut signature = self.signature(credentials.as_ref(), None, ctx).await?;
        let mut may_renew = signature.token.is_some();
        loop {
            let spare = may_renew.then(|| request.clone());
            let address = may_renew.then(|| (request.url.origin(), request.url.path().to_owned()));
            let response = self.send_signed(request, &signature, ctx).await?;
            // A server that refuses a token has done nothing, unless it was redirecting after its work.
            let is_refused = response.status() == StatusCode::UNAUTHORIZED
                && address.is_some_and(|(origin, path)| {
                    response.url().origin() == origin && response.url().path() == path
                });
            let Some(spare) = spare.filter(|_| is_refused) else { return Ok((response, signature)) };
            signature = self.signature(credentials.as_ref(), signature.token.as_deref(), ctx).await?;
            (request, may_renew) = (spare, false);
        }
    }

    async fn signature(
        &self,
        credentials: Option<&Credentials>,
        refused: Option<&str>,
        ctx: &Context,
    ) -> Result<Signature, Failure> {
        let Some(credentials) = credentials else { return Ok(Signature::default()) };
        self.service.signer.sign(credentials, refused).await.map_err(|cause| {
            let error =
                Error::new(self.hide_variables(format!("there is no token to send, since {cause}"), ctx));
            Failure::Refused(if cause.is_transient() { error.retryable() } else { error })
        })
    }

    async fn send_signed(
        &self,
        mut request: Request,
        signature: &Signature,
        ctx: &Context,
    ) -> Result<Response, Failure> {
        signature.add_to(&mut request.url, request.auth.get_or_insert_default()).map_err(|_| {
            Failure::Refused(Error::new(
                "`auth` cannot be sent in a header: look for a line break in its variables",
            ))
        })?;
        let retries = Retries {
            count: self.service.retries(),
            first_wait: FIRST_WAIT,
            longest_wait: MAX_WAIT,
            longest_asked_wait: MAX_WAIT,
        };
        let method = request.method.clone();
        self.service.client.send(request, retries).await.map_err(|cause| self.unanswered(cause, &method, ctx))
    }

    pub(super) fn unanswered(&self, cause: SendError, method: &Method, ctx: &Context) -> Failure {
        let error = Error::new(self.hide_variables(cause.to_string(), ctx));
        match cause {
            SendError::Setup(_) => Failure::Refused(error),
            SendError::Unreachable(_) => Failure::Refused(error.retryable()),
            SendError::Broken(_) if method.is_idempotent() => Failure::Failed(ctx.vetted(error).retryable()),
            SendError::Broken(_) | SendError::Redirect(_) => Failure::Failed(ctx.vetted(error)),
        }
    }
}
