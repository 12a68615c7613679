//! Who acts in a session: the name that a call gives, and what stands behind it.

use assize_ledger::Tx;
use assize_record::identity::{Actor, ActorClaim, ActorProof, ActorStanding};
use assize_record::{Hash, limits};
use serde::{Deserialize, Serialize};

use super::keys::signs;
use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append};
use crate::relay::{Errand, Sender};
use crate::{Caller, Error, Filed, Kernel, Machine, Result};

/// Who a call in a session says that it is.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attribution {
    agent: String,
    session: String,
    claim: ActorClaim,
}

impl Errand for Attribution {
    const NAME: &'static str = "attribute";
    type Done = Option<ActorStanding>;

    fn vet(&mut self, from: &Sender<'_>) -> Result<()> {
        self.agent.clone_from(&from.agent);
        from.check_session(&self.session)
    }

    fn carry_out(self, kernel: &mut Kernel) -> Result<Self::Done> {
        let (journal, Self { agent, session, claim }) = (kernel.journal(), &self);
        let Some(actor) = journal.identify(&kernel.machine, agent, session, claim)? else {
            return Ok(None);
        };
        let known = journal.actor(session)?.filter(|(name, _)| *name == actor.actor_id);
        match known.filter(|_| actor.proof.is_none()) {
            Some((_, standing)) => Ok(Some(standing)),
            None => kernel.ledger.write(|tx| seal(tx, agent, actor)).map(Some),
        }
    }
}

impl Kernel {
    /// Checks who a call says that it is, and records that unless the session is already this
    /// actor's. A bad signature is refused under F11. None where the call names nobody.
    pub fn attribute(
        &mut self,
        caller: &Caller,
        claim: &ActorClaim,
    ) -> Result<Option<ActorStanding>> {
        let Caller { agent, session, .. } = caller.clone();
        self.transact(Attribution { agent, session, claim: claim.clone() })
    }

    /// The name under which a session acts, and what stands behind it.
    pub fn actor(&self, caller: &Caller) -> Result<(String, ActorStanding)> {
        self.journal().name_of(caller)
    }
}

/// Seals a claim. A signature's nonce works once, on whichever tool it is sent.
pub(super) fn seal(tx: &mut Tx<'_>, agent: &str, actor: Actor) -> Result<ActorStanding> {
    let journal = Journal(tx.reader());
    let session = actor.session.clone();
    let mut tags = vec![Tag::Session(&session)];
    if let Some(ActorProof { key, nonce, .. }) = &actor.proof {
        let once = Tag::Once(Hash::of(format!("signed {}:{nonce}", actor.actor_id)));
        if journal.has(once)? {
            return Err(refused("that nonce has been signed before; sign a fresh one"));
        }
        if journal.key_revoked(*key)?.is_some() {
            return Err(refused("that key has been revoked; sign with another"));
        }
        tags.push(once);
    }
    Ok(append(tx, Chain::Agent(agent), &tags, actor, &[])?.body.standing)
}

impl Journal<'_> {
    /// The entry that a claim would make, if its signature is good.
    pub(super) fn identify(
        self,
        machine: &Machine,
        agent: &str,
        session: &str,
        claim: &ActorClaim,
    ) -> Result<Option<Actor>> {
        if claim.actor_id.is_none() && claim.signature.is_none() {
            return Ok(None);
        }
        let name = claim.actor_id.as_deref().unwrap_or(agent);
        within("actor_id", name, limits::NAME_BYTES)?;
        let proof =
            claim.signature.as_deref().map(|it| self.prove(name, it.trim(), claim)).transpose()?;
        let (actor_id, standing) = match proof {
            Some(_) => (name.to_owned(), ActorStanding::Signed),
            None => (machine.mask(name), self.unsigned_standing(agent, name)?),
        };
        let summary = format!("{actor_id}, {standing}");
        Ok(Some(Actor { summary, session: session.into(), actor_id, standing, proof }))
    }

    fn prove(self, actor: &str, signature: &str, claim: &ActorClaim) -> Result<ActorProof> {
        let unsigned = || refused("actor_signature is over `actor:nonce`, so send the nonce too");
        let nonce = claim.nonce.as_deref().ok_or_else(unsigned)?;
        within("nonce", nonce, limits::NAME_BYTES)?;
        let mut keys = self.actor_keys(Some(actor))?;
        keys.retain(|known| claim.key_id.iter().all(|id| *id == known.key.key_id));
        if keys.is_empty() {
            let next = "an operator registers one with `assize agent key add`";
            return Err(refused(&format!("{actor} has no such key; {next}")));
        }
        keys.retain(|known| signs(&known.key, nonce, signature));
        let known = keys.into_iter().min_by_key(|known| known.revoked).ok_or_else(|| {
            refused(&format!(
                "actor_signature does not match; send the base64 of an Ed25519 signature over \
                 `{actor}:{nonce}`"
            ))
        })?;
        let (key, key_id) = (known.id, known.key.key_id);
        Ok(ActorProof { key, key_id, nonce: nonce.into(), signature: signature.into() })
    }

    /// The last actor that a session named. A revoked key no longer stands behind a name.
    fn actor(self, session: &str) -> Result<Option<(String, ActorStanding)>> {
        let Some(Filed { body, .. }) = self.last::<Actor>(Tag::Session(session))? else {
            return Ok(None);
        };
        let revoked = body.proof.map(|proof| self.key_revoked(proof.key)).transpose()?.flatten();
        Ok(revoked.is_none().then_some((body.actor_id, body.standing)))
    }

    /// The name under which a session acts: its actor's, or else its agent's.
    pub(crate) fn name_of(
        self,
        Caller { agent, session, .. }: &Caller,
    ) -> Result<(String, ActorStanding)> {
        let own = || Ok((agent.clone(), self.unsigned_standing(agent, agent)?));
        self.actor(session)?.map_or_else(own, Ok)
    }

    /// The standing of a name that `agent` gives with no signature.
    fn unsigned_standing(self, agent: &str, name: &str) -> Result<ActorStanding> {
        let commissioned = agent == name && self.has(Tag::Identity(agent))?;
        Ok(if commissioned { ActorStanding::Commissioned } else { ActorStanding::SelfDeclared })
    }
}

fn refused(fault: &str) -> Error {
    Error::Refused(format!("F11 Auth: {fault}"))
}
