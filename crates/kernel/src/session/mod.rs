//! MCP sessions, their tokens, and nonces.

mod actor;
mod keys;
mod remit;
mod triage;
pub(crate) mod withheld;

use std::path::Path;

use assize_ledger::Tx;
use assize_record::body::{Declared, Record, Session};
use assize_record::identity::{ActorClaim, SessionAuthority};
use assize_record::{Hash, Timestamp, limits};
use serde::Serialize;

use crate::error::within;
use crate::journal::{Chain, Journal, Tag, append, offset};
use crate::{Caller, Error, Filed, Kernel, Result, policy, spell};
pub(crate) use actor::Attribution;
pub(crate) use keys::KeyAuditor;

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

pub(crate) fn new_id() -> Result<String> {
    Ok(format!("s-{:016x}", getrandom::u64()?))
}

/// Refuses a nonce that was used before. The entry that uses it must carry the returned tag.
pub(crate) fn spend_nonce(tx: &Tx<'_>, nonce: Option<&str>) -> Result<Option<Tag<'static>>> {
    let Some(nonce) = nonce else { return Ok(None) };
    within("nonce", nonce, limits::NAME_BYTES)?;
    let tag = Tag::Once(Hash::of_parts(&[b"nonce ", nonce.as_bytes()]));
    if Journal(tx.reader()).has(tag)? {
        return Err(Error::Refused("F11 Auth: that nonce has been used; send a fresh one".into()));
    }
    Ok(Some(tag))
}

impl Journal<'_> {
    fn state_of(self, session: &Session) -> Result<SessionState> {
        let record = self.last::<Record>(Tag::Session(&session.session))?;
        Ok(match record {
            Some(record) if record.body.closes => SessionState::Closed,
            _ if session.expires <= Timestamp::now() => SessionState::Expired,
            _ => SessionState::Live,
        })
    }
}

impl Kernel {
    /// Opens a session whose actions run in `cwd`.
    pub fn open_session(&mut self, cwd: &Path, opening: Opening) -> Result<Ticket> {
        within("intent", &opening.purpose, limits::NOTE_BYTES)?;
        let mask = self.machine.mask_for_prose(cwd);
        let purpose = mask.text(opening.purpose.trim());
        if purpose.is_empty() {
            return Err(Error::Refused(
                "F1 Amanah: say in `intent` what the session is for".into(),
            ));
        }
        let site = self.machine.site(cwd)?;
        let constitution = self.constitution_at(&site)?;
        let (id, agent) = (new_id()?, self.agent()?);
        let Opening { actor, authority, light, opt_out, .. } = opening;
        let seconds = constitution.limits.session_seconds;
        let seconds = if light { seconds.min(LIGHT_SECONDS) } else { seconds };
        let session = Session {
            token: Hash::of(self.token(&id)?),
            session: id.clone(),
            agent: agent.clone(),
            purpose,
            cwd: spell(&site.cwd)?,
            expires: offset(Timestamp::now(), seconds)?,
            declared: if light { Declared::new() } else { mask.declared(opening.declared)? },
        };
        let terms = (&actor.actor_id, actor.signature.is_some(), authority, light, opt_out);
        let Session { purpose, cwd, declared, .. } = &session;
        let request = |key| serde_json::json!([key, agent, purpose, cwd, declared, terms]);
        let key =
            opening.idempotency_key.map(|key| self.machine.keyed_hash(&request(key).to_string()));
        let key = key.transpose()?.map(Tag::Once);
        let Filed { body, .. } = self.ledger.write(|tx| {
            let journal = Journal(tx.reader());
            let actor = journal.identify(&self.machine, &agent, &id, &actor)?;
            if let Some(earlier) =
                key.map(|key| journal.last::<Session>(key)).transpose()?.flatten()
                && journal.state_of(&earlier.body)? == SessionState::Live
            {
                return Ok(earlier);
            }
            let nonce = spend_nonce(tx, opening.nonce.as_deref())?;
            let tags: Vec<Tag<'_>> =
                [Tag::Session(&id)].into_iter().chain(nonce).chain(key).collect();
            policy::seal(tx, &constitution)?;
            if opt_out {
                withheld::begin(tx, &agent, &id)?;
            }
            let session = append(tx, Chain::Agent(&agent), &tags, session, &[])?;
            remit::narrow(tx, &agent, &id, authority.unwrap_or(SessionAuthority::Full))?;
            actor.map(|actor| actor::seal(tx, &agent, actor)).transpose()?;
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
}
