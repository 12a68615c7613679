//! Agents with a name of their own, which a token proves.

use std::path::PathBuf;

use assize_record::body::{Commission, Dismissal, Signed};
use assize_record::error::{Error, Result};
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use super::operator::Signer;
use crate::handle::{Caller, Kernel};
use crate::journal::{Chain, Journal, Tag};
use crate::machine::random;

/// The variable that holds an agent's token.
pub const TOKEN_VARIABLE: &str = "ASSIZE_AGENT_TOKEN";
/// The agent of any call that comes without a token.
const LOCAL: &str = "local";
/// The names that a call can have without a token: that one, and the hosts'.
const TOKENLESS: [&str; 9] =
    [LOCAL, "claude", "codex", "gemini", "cursor", "copilot", "opencode", "pi", "qwen"];
const LONGEST_NAME: usize = 64;

/// An agent that an operator commissioned.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Agent {
    /// Its name.
    #[serde(skip)]
    pub name: String,
    /// Who signed for it.
    pub commissioned_by: String,
    /// When.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// When its token stopped working.
    #[schemars(with = "Option<String>")]
    pub revoked: Option<Timestamp>,
}

impl Journal<'_> {
    fn check_free(self, name: &str) -> Result<()> {
        if TOKENLESS.contains(&name) || self.has(Tag::Identity(name))? {
            let fault = format!("the name {name} is taken, and a name is never given twice");
            return Err(Error::Refused(format!("{fault}; choose another")));
        }
        Ok(())
    }
}

impl Kernel {
    /// Refuses a name that a new agent cannot have. The alphabet is small, so that no name can
    /// pass for another.
    pub fn check_agent_name(&self, name: &str) -> Result<()> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let formed = name.starts_with(plain) && name.chars().all(|c| plain(c) || "._-".contains(c));
        if !formed || name.len() > LONGEST_NAME {
            return Err(Error::Input(format!(
                "an agent's name has at most {LONGEST_NAME} of a-z, 0-9 and . _ -, and starts with \
                 a letter or digit"
            )));
        }
        self.journal().check_free(name)
    }

    /// Commissions an agent. Returns its token, of which only the hash is kept.
    pub fn commission(&mut self, signer: &Signer, name: &str) -> Result<String> {
        self.check_agent_name(name)?;
        let token = format!("assize_at_{}", random()?);
        let hash = Hash::of(&token);
        let signed = self.sign(signer, Commission { name: name.into(), token: hash })?;
        self.write(|tx| {
            tx.journal().check_free(name)?;
            tx.append_signed(&[Tag::Identity(name), Tag::Token(hash)], signed)
        })?;
        Ok(token)
    }

    /// Ends an agent's token, and with it its sessions, for good.
    pub fn dismiss(&mut self, name: &str) -> Result<()> {
        self.write(|tx| {
            let (journal, tag) = (tx.journal(), Tag::Identity(name));
            if !journal.has(tag)? {
                let fault = format!("no agent named {name} has a token; see `assize agent list`");
                return Err(Error::Input(fault));
            }
            if journal.last::<Dismissal>(tag)?.is_none() {
                tx.append(Chain::Kernel, &[tag], Dismissal { agent: name.into() }, &[])?;
            }
            Ok(())
        })
    }

    /// The commissioned agents, the first one first.
    pub fn agents(&self) -> Result<Vec<Agent>> {
        let (journal, mut agents) = (self.journal(), Vec::new());
        let roster = journal.roster()?;
        for entry in journal.all::<Signed<Commission>>(None)?.into_iter().rev() {
            let signed = roster.check(entry.body)?;
            let name = signed.says.name;
            let revoked = journal.last::<Dismissal>(Tag::Identity(&name))?.map(|end| end.time);
            agents.push(Agent {
                name,
                commissioned_by: signed.operator,
                since: entry.time,
                revoked,
            });
        }
        Ok(agents)
    }

    /// From now on acts for whoever presents `token`, or with none as `local`. The token of this
    /// process, or of an earlier request, no longer counts.
    pub fn present(&mut self, token: Option<&str>) {
        self.served = token.is_some();
        self.machine.env.remove(TOKEN_VARIABLE);
        self.machine.env.extend(token.map(|token| (TOKEN_VARIABLE.into(), token.into())));
    }

    /// This kernel, unless it was opened with an agent's token. `reason` says why no agent may go on.
    pub fn for_operator(self, reason: &str) -> Result<Self> {
        match self.authenticated_agent()? {
            Some(agent) => Err(Error::Refused(format!(
                "F11 Auth: {agent} is an agent, and {reason}; ask an operator"
            ))),
            None => Ok(self),
        }
    }

    /// The agent whose token was given, if one was. Even an empty token is wrong, so that a secret
    /// that failed to load does not turn an agent into `local`.
    pub fn authenticated_agent(&self) -> Result<Option<String>> {
        if let Some(ask) = &self.ask_agent {
            return ask().map(Some);
        }
        let refused = |fault: &str| {
            Error::Refused(format!(
                "F11 Auth: the agent's token {fault}; an operator makes one with `assize agent \
                 add NAME`, for {TOKEN_VARIABLE} or a bearer header"
            ))
        };
        let Some(token) = self.machine.env.get(TOKEN_VARIABLE) else { return Ok(None) };
        let name = self.commissioned(Hash::of(token.trim_ascii()))?;
        let name = name.ok_or_else(|| refused("is no agent's"))?;
        match self.journal().last::<Dismissal>(Tag::Identity(&name))? {
            Some(_) => Err(refused("has been revoked")),
            None => Ok(Some(name)),
        }
    }

    /// The name for which an operator signed the token with this hash, revoked or not.
    fn commissioned(&self, token: Hash) -> Result<Option<String>> {
        if let Some(name) = self.verified().agents.get(&token) {
            return Ok(Some(name.clone()));
        }
        let found = self.journal().last::<Signed<Commission>>(Tag::Token(token))?;
        let Some(entry) = found.filter(|entry| entry.body.statement.says.token == token) else {
            return Ok(None);
        };
        let name = self.journal().roster()?.check(entry.body)?.says.name;
        self.verified().agents.insert(token, name.clone());
        Ok(Some(name))
    }

    /// The agent as which this kernel acts.
    pub fn agent(&self) -> Result<String> {
        Ok(self.authenticated_agent()?.unwrap_or_else(|| LOCAL.into()))
    }

    /// A call at the command line, which is a session of its own.
    pub fn caller(&self, cwd: PathBuf) -> Result<Caller> {
        let purpose = "a command given at the command line".into();
        Ok(Caller { agent: self.agent()?, session: new_session_id()?, purpose, cwd })
    }
}

/// An id for a session.
pub fn new_session_id() -> Result<String> {
    Ok(format!("s-{}", hex::encode(random()?.0.split_at(8).0)))
}
