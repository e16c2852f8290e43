//! All that stands between a call's valid arguments and its start: hooks, its turn, approval, and
//! room under the limits.

use std::borrow::Cow;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::approval::{Decision, denied, verdict, verdict_of_rules};
use super::batch::Deferral;
use super::hooks::Intercept;
use super::limits::overloaded;
use super::scheduler::{Blocked, Claim, Ticket};
use super::{Executor, SessionSnapshot};
use crate::engine::args::Prepared;
use crate::engine::catalog::Entry;
use crate::engine::result::LockedResult;
use crate::engine::schema::ShapedParameters;
use crate::engine::store::trust::ensure_unchanged;
use crate::engine::tool::{Approval, CallState, Context, Error, ErrorKind, Result};
use crate::sys::sync::lock;

/// What a call has taken, and gives back when this is dropped.
pub(super) struct CallPermits {
    pub(super) ticket: Option<Ticket>,
    /// The room that the call has under the `max_concurrency` of its tool, and of that tool's sources.
    permit: Option<Box<[OwnedSemaphorePermit]>>,
    /// The call, if its handler may be on a thread.
    pub(super) call_state: Option<Arc<CallState>>,
}

/// Why a call does not start.
pub(super) enum Halt {
    Refused(Error),
    Pending(&'static str),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl CallPermits {
    #[inline]
    pub(super) fn new(ticket: Ticket) -> Self {
        Self { ticket: Some(ticket), permit: None, call_state: None }
    }

    /// Whether the call can start at once with nothing more to do, as most can.
    #[inline]
    pub(super) fn is_clear(&mut self, entry: &Entry, snapshot: &SessionSnapshot) -> bool {
        // Each policy key's row says whether it guards a call, and a new field of
        // the tool or of the session does not compile until it is placed.
        let SessionSnapshot { hooks, generation: _, offer: _ } = snapshot;
        // A declared tool's programs are checked against what was trusted.
        let is_guarded =
            entry.policy.has_guard() || entry.tool.inspects_calls() || entry.is_declared || !hooks.is_empty();
        let runs_alone = !entry.policy.read_only && !entry.policy.parallel;
        let Some(ticket) = &mut self.ticket else { return false };
        !is_guarded && ticket.is_first() && (runs_alone || ticket.try_slot())
    }
}

impl Drop for CallPermits {
    #[inline]
    fn drop(&mut self) {
        // A plain function that could not be stopped may yet write, so it keeps what it has taken.
        if let Some(thread) = self.call_state.as_ref().and_then(|call_state| call_state.running_thread()) {
            if let Some(ticket) = &self.ticket {
                ticket.abandon();
            }
            lock(&thread).push(Box::new((self.ticket.take(), self.permit.take())));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Admission<'a> {
    pub(super) executor: &'a Executor,
    pub(super) snapshot: &'a Arc<SessionSnapshot>,
    pub(super) entry: &'a Arc<Entry>,
    pub(super) ctx: &'a Context,
    pub(super) deferral: Option<&'a Deferral<'a>>,
}

impl Admission<'_> {
    pub(super) async fn admit(
        &self,
        arguments: &mut Prepared<'_>,
        permits: &mut CallPermits,
    ) -> Result<(), Halt> {
        let Some(mut ticket) = permits.ticket.take() else { return Ok(()) };
        let cancel = &self.ctx.call_state().cancel;
        let admitted = match cancel.run_until_cancelled(self.steps(arguments, &mut ticket)).await {
            Some(admitted) if !cancel.is_cancelled() => admitted,
            _ => Err(super::not_started().into()),
        };
        if let (Err(Halt::Pending(_)), Some(deferral)) = (&admitted, self.deferral) {
            ticket.park(deferral.batch);
            lock(deferral.parked).push(ticket);
        } else {
            permits.ticket = Some(ticket);
        }
        admitted.map(|permit| permits.permit = Some(permit.into()))
    }

    async fn steps(
        &self,
        arguments: &mut Prepared<'_>,
        ticket: &mut Ticket,
    ) -> Result<Vec<OwnedSemaphorePermit>, Halt> {
        let Self { executor, entry, ctx, .. } = *self;
        entry.add_defaults(arguments);
        let given = self.deferral.and_then(|deferral| deferral.given);
        if let Some((_, super::Answer::Edit(edited))) = given {
            self.replace(arguments, edited)?;
        }
        self.turn(ticket).await?;
        self.hooks(arguments).await?;
        // Whoever is asked may edit the arguments, and no later call may overtake those paths.
        let may_be_edited = entry.tool.effects.is_some() && executor.approvals.approver.is_some();
        let is_alone_until_answered = may_be_edited && given.is_none() && {
            let verdict = verdict(entry, &arguments.text, ctx)?;
            verdict.approval() == Approval::Ask && !executor.approvals.assumed.covers(&verdict)
        };
        if entry.tool.effects.is_some() {
            ticket.declare(if is_alone_until_answered {
                Claim::Alone
            } else {
                Claim::of_call(entry, &arguments.text, ctx)?
            });
            self.turn(ticket).await?;
        }

        let current = self.current(&arguments.text)?;
        let can_wait = self.deferral.is_some();
        match executor.approvals.decide(&current, &arguments.text, ctx, can_wait, given).await? {
            Decision::Run => {}
            Decision::RunWith(_) if matches!(given, Some((_, super::Answer::Edit(_)))) => {}
            Decision::RunWith(edited) => {
                self.replace(arguments, &edited)?;
                self.hooks(arguments).await?;
                let verdict = verdict(&current, &arguments.text, ctx)?;
                if verdict.approval() == Approval::Deny {
                    return Err(denied(verdict.reason()).into());
                }
                if entry.tool.effects.is_some() && !is_alone_until_answered {
                    return Err(denied("its paths can no longer be edited: send it again").into());
                }
            }
            Decision::Later(request) => {
                if let Some(deferral) = self.deferral {
                    _ = deferral.asked.set(request);
                }
                return Err(Halt::Pending("it is waiting for approval"));
            }
        }
        if is_alone_until_answered {
            ticket.declare(Claim::of_call(entry, &arguments.text, ctx)?);
        }

        // An ancestor that is a call of the same tool holds the room that this one would wait for.
        let is_nested = ctx.call_state().lineage().skip(1).any(|above| above.tool == *entry.handler());
        let permit = if is_nested { Vec::new() } else { executor.shared.limits.admit(entry).await? };
        if !ticket.try_slot() && !ticket.slot(entry.policy.max_wait.max(entry.policy.timeout)).await {
            return Err(overloaded("the session runs as many calls as it may, and none has ended").into());
        }
        executor.shared.limits.pace(entry).await?;
        let latest = self.current(&arguments.text)?;
        if !Arc::ptr_eq(&latest, &current) {
            // A reload during the waits may have brought a rule that denies the call.
            let ruled = verdict_of_rules(&latest, &arguments.text)?;
            if ruled.approval() == Approval::Deny {
                return Err(denied(ruled.reason()).into());
            }
        }
        self.ensure_programs_unchanged().await.map_err(denied)?;
        Ok(permit)
    }

    /// Fails if the tool would start a program that is no longer what was trusted.
    pub(super) async fn ensure_programs_unchanged(&self) -> Result<()> {
        let Some(programs) = self.snapshot.offer.programs_of(self.entry, self.ctx) else { return Ok(()) };
        ensure_unchanged(&programs, &self.ctx.current_dir(), self.ctx).await
    }

    async fn turn(&self, ticket: &Ticket) -> Result<(), Halt> {
        let batch = self.deferral.map(|deferral| deferral.batch);
        let abandoned = "an earlier call could not be stopped, and may still touch the same things";
        ticket.turn(batch, self.entry.policy.max_wait).await.map_err(|blocked| match blocked {
            Blocked::ByPending => Halt::Pending("it comes after a call that is waiting for approval"),
            Blocked::ByAbandoned => overloaded(abandoned).into(),
        })
    }

    /// Returns the tool as it is now, since a reload may have come while the call waited. The
    /// earlier version is what runs, so the two must do the same with these arguments.
    fn current(&self, arguments: &str) -> Result<Arc<Entry>> {
        let offer = self.ctx.offer();
        let offer = offer.as_ref().unwrap_or(&self.snapshot.offer);
        let name = &self.entry.tool.name;
        let current = &offer.offered.get(name).ok_or_else(|| offer.refusal(name))?.entry;
        let action =
            |entry: &Entry| entry.tool.action.as_ref().map(|action| action(arguments, self.ctx).ok());
        let is_shaped_alike = || {
            let shape = |entry: &Entry| {
                let policy = &entry.policy;
                (ShapedParameters::from(policy.arguments.clone()), LockedResult::from(policy.result.clone()))
            };
            current.handler() == self.entry.handler() && shape(current) == shape(self.entry)
        };
        if !Arc::ptr_eq(current, self.entry) && (action(current) != action(self.entry) || !is_shaped_alike())
        {
            let message = "the call was not run, since its tool changed while it waited";
            return Err(Error::of(ErrorKind::NotOffered, message).retryable());
        }
        Ok(Arc::clone(current))
    }

    fn replace(&self, arguments: &mut Prepared<'_>, with: &str) -> Result<()> {
        let Prepared { text, repairs } = self.entry.prepare_replaced(with, self.ctx.vars())?;
        arguments.text = Cow::Owned(text.into_owned());
        arguments.repairs.extend(repairs);
        self.entry.add_defaults(arguments);
        Ok(())
    }

    async fn hooks(&self, arguments: &mut Prepared<'_>) -> Result<()> {
        self.refusal_by_hooks(arguments).await?.map_or(Ok(()), |refusal| Err(denied(refusal)))
    }

    /// Shows the call to each hook, which may rewrite `arguments`, and gives the words of the first refusal.
    pub(super) async fn refusal_by_hooks(&self, arguments: &mut Prepared<'_>) -> Result<Option<String>> {
        for hook in self.snapshot.hooks.iter() {
            match hook.see_call(self.entry, &arguments.text, self.ctx).await {
                Intercept::Pass => {}
                Intercept::Refuse(why) => {
                    return Ok(Some(format!("the hook `{}` refused it: {why}", hook.name)));
                }
                Intercept::Rewrite(rewritten) => self.replace(arguments, &rewritten).map_err(|error| {
                    Error::of(
                        error.kind(),
                        format!("the hook `{}` rewrote the arguments, and then: {error}", hook.name),
                    )
                })?,
            }
        }
        Ok(None)
    }
}
