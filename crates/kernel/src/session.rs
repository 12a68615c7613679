//! MCP sessions: their tokens, their actors, their authority, and nonces.

use std::path::Path;

use assize_gate::Constitution;
use assize_record::body::{Declared, Record, Session};
use assize_record::error::{Error, Result, within};
use assize_record::identity::{
    Actor, ActorClaim, ActorProof, ActorStanding, Narrowing, SessionAuthority,
};
use assize_record::{Hash, Timestamp, limits};
use serde::Serialize;

use crate::handle::{Caller, Kernel};
use crate::identity::{new_session_id, signs};
use crate::journal::{Chain, Filed, Journal, Tag, Tx, offset};
use crate::machine::spell;
use crate::mask::Mask;

/// For how long a light session lasts, at most.
const LIGHT_SECONDS: u32 = 60 * 60;

/// A request for a session.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    /// What it is for.
    pub purpose: String,
    /// A string that works once.
    pub nonce: Option<String>,
    /// The same request with the same key gets the same session, while that is live.
    pub idempotency_key: Option<String>,
    /// Further arguments, for the record.
    pub declared: Declared,
    /// Who asks.
    pub actor: ActorClaim,
    /// The most that it is to be allowed.
    pub authority: Option<SessionAuthority>,
    /// It lasts an hour, and its further arguments are not recorded.
    pub light: bool,
    /// It opts out from its first entry on.
    pub opt_out: bool,
}

/// A live session.
#[derive(Clone, Debug, Serialize)]
pub struct Ticket {
    /// Its id.
    pub session_id: String,
    /// The proof that it is the caller's.
    pub session_token: String,
    /// When it lapses.
    pub expires: Timestamp,
}

/// Where a session stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    /// Its token works.
    Live,
    /// Its token has lapsed.
    Expired,
    /// Its agent closed it.
    Closed,
    /// There is no such session.
    Unknown,
}

impl Journal<'_> {
    fn state_of(self, session: &Session) -> Result<SessionState> {
        let record = self.last::<Record>(Tag::Session(&session.session))?;
        Ok(match record {
            Some(record) if record.body.closes => SessionState::Closed,
            _ if session.expires <= self.now() => SessionState::Expired,
            _ => SessionState::Live,
        })
    }

    /// Refuses a nonce that was used before. The entry that uses it must carry the returned tag.
    pub fn unused_nonce(self, nonce: Option<&str>) -> Result<Option<Tag<'static>>> {
        let Some(nonce) = nonce else { return Ok(None) };
        within("nonce", nonce, limits::NAME_BYTES)?;
        let tag = Tag::Once(Hash::of_parts(&[b"nonce ", nonce.as_bytes()]));
        if self.has(tag)? {
            return Err(refused("that nonce has been used; send a fresh one"));
        }
        Ok(Some(tag))
    }

    /// The authority that a session has narrowed itself to, if it has.
    pub(crate) fn authority(self, session: &str) -> Result<Option<SessionAuthority>> {
        Ok(self.last::<Narrowing>(Tag::Session(session))?.map(|it| it.body.authority))
    }

    /// The entry that a claim would make, if its signature is good.
    pub(crate) fn identify(
        self,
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
            None => (self.machine.mask(name), self.unsigned_standing(agent, name)?),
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
    pub(crate) fn actor(self, session: &str) -> Result<Option<(String, ActorStanding)>> {
        let Some(Filed { body, .. }) = self.last::<Actor>(Tag::Session(session))? else {
            return Ok(None);
        };
        let revoked = body.proof.map(|proof| self.key_revoked(proof.key)).transpose()?.flatten();
        Ok(revoked.is_none().then_some((body.actor_id, body.standing)))
    }

    /// The name under which a session acts: its actor's, or else its agent's.
    pub fn name_of(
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

impl Kernel {
    /// Opens a session whose actions run in `cwd`, where `constitution` and `mask` apply.
    pub fn open_session(
        &mut self,
        cwd: &Path,
        constitution: &Constitution,
        mask: &Mask,
        opening: Opening,
    ) -> Result<Ticket> {
        within("intent", &opening.purpose, limits::NOTE_BYTES)?;
        let purpose = mask.text(opening.purpose.trim());
        if purpose.is_empty() {
            return Err(Error::Refused(
                "F1 Amanah: say in `intent` what the session is for".into(),
            ));
        }
        let (id, agent) = (new_session_id()?, self.agent()?);
        let Opening { actor, authority, light, opt_out, .. } = opening;
        let seconds = constitution.limits.session_seconds;
        let seconds = if light { seconds.min(LIGHT_SECONDS) } else { seconds };
        let session = Session {
            token: Hash::of(self.token(&id)?),
            session: id.clone(),
            agent: agent.clone(),
            purpose,
            cwd: spell(cwd)?,
            expires: offset(self.now(), seconds)?,
            declared: if light { Declared::new() } else { mask.declared(opening.declared)? },
        };
        let terms = (&actor.actor_id, actor.signature.is_some(), authority, light, opt_out);
        let Session { purpose, cwd, declared, .. } = &session;
        let request = |key| serde_json::json!([key, agent, purpose, cwd, declared, terms]);
        let key =
            opening.idempotency_key.map(|key| self.machine.keyed_hash(&request(key).to_string()));
        let key = key.transpose()?.map(Tag::Once);
        let Filed { body, .. } = self.write(|tx| {
            let journal = tx.journal();
            let actor = journal.identify(&agent, &id, &actor)?;
            if let Some(earlier) =
                key.map(|key| journal.last::<Session>(key)).transpose()?.flatten()
                && journal.state_of(&earlier.body)? == SessionState::Live
            {
                return Ok(earlier);
            }
            let nonce = tx.journal().unused_nonce(opening.nonce.as_deref())?;
            let tags: Vec<Tag<'_>> =
                [Tag::Session(&id)].into_iter().chain(nonce).chain(key).collect();
            tx.seal_constitution(constitution)?;
            if opt_out {
                tx.opt_out(&agent, &id)?;
            }
            let session = tx.append(Chain::Agent(&agent), &tags, session, &[])?;
            narrow(tx, &agent, &id, authority.unwrap_or(SessionAuthority::Full))?;
            actor.map(|actor| seal_actor(tx, &agent, actor)).transpose()?;
            Ok::<_, Error>(session)
        })?;
        let session_token = self.token(&body.session)?;
        Ok(Ticket { session_id: body.session, session_token, expires: body.expires })
    }

    /// The caller that a live session's token stands for, and when the token lapses.
    pub fn authenticate(&self, session: &str, token: &str) -> Result<(Caller, Timestamp)> {
        let refuse = |fault| {
            Err(Error::Refused(format!("F11 Auth: {fault}; call arif_init for a new session")))
        };
        let found = self.journal().last::<Session>(Tag::Session(session))?.map(|entry| entry.body);
        let agent = self.agent()?;
        let Some(found) =
            found.filter(|found| found.token == Hash::of(token) && found.agent == agent)
        else {
            return refuse("session_id and session_token do not match a session of this agent");
        };
        match self.journal().state_of(&found)? {
            SessionState::Live => {
                let Session { session, agent, purpose, cwd, expires, .. } = found;
                Ok((Caller { agent, session, purpose, cwd: cwd.into() }, expires))
            }
            SessionState::Closed => refuse("the session is closed"),
            _ => refuse("the session has expired"),
        }
    }

    /// Where a session stands. This takes no token, and gives nothing else away.
    pub fn session_state(&self, session: &str) -> Result<SessionState> {
        let found = self.journal().last::<Session>(Tag::Session(session))?;
        found.map_or(Ok(SessionState::Unknown), |found| self.journal().state_of(&found.body))
    }

    /// A session's token. It is derived, so that a repeated request can be given it again, though
    /// the ledger has only its hash.
    fn token(&self, session: &str) -> Result<String> {
        Ok(format!("assize_st_{}", self.machine.keyed_hash(&format!("token {session}"))?))
    }

    /// Narrows a session to `wanted`, unless it has less already. Returns what it has then.
    pub fn narrow(
        &mut self,
        caller: &Caller,
        wanted: SessionAuthority,
    ) -> Result<SessionAuthority> {
        match self.journal().authority(&caller.session)?.unwrap_or(SessionAuthority::Full) {
            had if had <= wanted => Ok(had),
            _ => self.write(|tx| narrow(tx, &caller.agent, &caller.session, wanted)),
        }
    }
}

fn narrow(
    tx: &mut Tx<'_, '_>,
    agent: &str,
    session: &str,
    authority: SessionAuthority,
) -> Result<SessionAuthority> {
    let had = tx.journal().authority(session)?.unwrap_or(SessionAuthority::Full);
    if authority < had {
        let narrowing =
            Narrowing { summary: format!("to {authority}"), session: session.into(), authority };
        tx.append(Chain::Agent(agent), &[Tag::Session(session)], narrowing, &[])?;
    }
    Ok(had.min(authority))
}

/// Seals a claim. A signature's nonce works once, on whichever tool it is sent.
pub(crate) fn seal_actor(tx: &mut Tx<'_, '_>, agent: &str, actor: Actor) -> Result<ActorStanding> {
    let journal = tx.journal();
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
    Ok(tx.append(Chain::Agent(agent), &tags, actor, &[])?.body.standing)
}

fn refused(fault: &str) -> Error {
    Error::Refused(format!("F11 Auth: {fault}"))
}
