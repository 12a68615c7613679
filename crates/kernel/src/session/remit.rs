//! The authority that a session asked for. It can only be narrowed, and the gate still has its say.

use assize_ledger::Tx;
use assize_record::identity::{Narrowing, SessionAuthority};
use assize_record::{Case, Observed, Place, Runner, Verb};

use crate::journal::{Chain, Journal, Tag, append};
use crate::{Caller, Error, Kernel, Result};

impl Kernel {
    /// Narrows a session to `wanted`, unless it has less already. Returns what it has then.
    pub fn narrow(
        &mut self,
        caller: &Caller,
        wanted: SessionAuthority,
    ) -> Result<SessionAuthority> {
        match self.journal().remit(&caller.session)? {
            held if held <= wanted => Ok(held),
            _ => self.ledger.write(|tx| narrow(tx, &caller.agent, &caller.session, wanted)),
        }
    }
}

pub(super) fn narrow(
    tx: &mut Tx<'_>,
    agent: &str,
    session: &str,
    authority: SessionAuthority,
) -> Result<SessionAuthority> {
    let held = Journal(tx.reader()).remit(session)?;
    if authority < held {
        let narrowing =
            Narrowing { summary: format!("to {authority}"), session: session.into(), authority };
        append(tx, Chain::Agent(agent), &[Tag::Session(session)], narrowing, &[])?;
    }
    Ok(held.min(authority))
}

/// The least authority that an effect takes.
fn needed(Observed { effect, facts }: &Observed) -> SessionAuthority {
    match (effect.verb, facts.place) {
        (Verb::Inspect | Verb::Read, _) | (_, Place::Stream) => SessionAuthority::ObserveOnly,
        (Verb::Execute, _) => SessionAuthority::LimitedMutate,
        (verb, Place::Workspace | Place::Scratch) if verb.changes_files() => {
            SessionAuthority::LimitedMutate
        }
        _ => SessionAuthority::Full,
    }
}

impl Journal<'_> {
    pub(super) fn remit(self, session: &str) -> Result<SessionAuthority> {
        Ok(self
            .last::<Narrowing>(Tag::Session(session))?
            .map_or(SessionAuthority::Full, |it| it.body.authority))
    }

    /// Refuses what lies beyond the session's authority. A host's session asked for none.
    pub(crate) fn check_remit(self, case: &Case) -> Result<()> {
        if case.circumstances.runner == Runner::Host {
            return Ok(());
        }
        let held = self.remit(&case.session)?;
        match case.effects.iter().find(|seen| needed(seen) > held) {
            Some(seen) => Err(Error::Refused(format!(
                "F11 Auth: this session has the authority {held}, and `{}` takes {}; open another \
                 session for it",
                seen.effect,
                needed(seen)
            ))),
            None => Ok(()),
        }
    }
}
