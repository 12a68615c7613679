//! The client's side. Its home holds snapshots, and no ledger and no key of one.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use assize_ledger::{Query, Sealed, Source};
use assize_record::{Hash, text};
use assize_remote::server::{Failure, Server, origin};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::question::PAGE;
use super::{Envelope, Question, VERSION};
use crate::agent::TOKEN_VARIABLE;
use crate::machine::KEYS;
use crate::{Caller, Error, Kernel, Machine, Result, root};

/// The variable that holds the server's URL.
pub const SERVER_VARIABLE: &str = "ASSIZE_SERVER";
/// The key in an MCP call's `_meta` that names the client's workspace.
pub const PLACE: &str = "assize/place";

const NAME_FILE: &str = "machine";
const LONGEST_HOST: usize = 32;

/// The way from a client to its server.
pub(crate) struct Client {
    server: Server,
    /// This machine, as the record names it.
    pub machine: String,
    agent: OnceLock<String>,
}

impl Client {
    /// The client that the environment asks for. Even an empty URL asks for one, so that a setting
    /// that failed to load does not move the gate onto the agent's machine.
    pub fn of(machine: &Machine) -> Result<Option<Self>> {
        let Some(url) = std::env::var_os(SERVER_VARIABLE) else { return Ok(None) };
        let unusable = |fault: &str| Error::Input(format!("{SERVER_VARIABLE}: {fault}"));
        let url = origin(&url.to_string_lossy()).map_err(unusable)?;
        let kept = || fs::read_to_string(machine.token_file(url.as_str())).ok();
        let token = machine.env.get(TOKEN_VARIABLE).cloned().or_else(kept).ok_or_else(|| {
            unusable(&format!(
                "the server needs a token in {TOKEN_VARIABLE}; its operator makes one with \
                 `assize agent add NAME`"
            ))
        })?;
        let server = Server::new(url, token.trim_ascii().into()).map_err(|it| unusable(&it))?;
        Ok(Some(Self { server, machine: machine.own_name()?, agent: OnceLock::new() }))
    }

    /// The agent that the server takes us for.
    pub fn agent(&self) -> Result<String> {
        if let Some(agent) = self.agent.get() {
            return Ok(agent.clone());
        }
        let agent: String = self.ask(&Question::Agent)?;
        Ok(self.agent.get_or_init(|| agent).clone())
    }

    pub fn ask<T: DeserializeOwned>(&self, question: &Question) -> Result<T> {
        self.post(Question::NAME, question)
    }

    pub(super) fn post<T: DeserializeOwned>(
        &self,
        name: &str,
        content: &impl Serialize,
    ) -> Result<T> {
        let envelope = Envelope { version: VERSION.into(), machine: self.machine.clone(), content };
        self.server.relay(name, &envelope).map_err(error_of)
    }

    fn read<T: DeserializeOwned>(&self, question: Question) -> Result<T, assize_ledger::Error> {
        self.ask(&question).map_err(|error| match error {
            Error::Input(fault) => assize_ledger::Error::Invalid(fault),
            error => assize_ledger::Error::Elsewhere(error.to_string()),
        })
    }
}

impl Source for Client {
    fn name(&self) -> String {
        self.server.url().to_string()
    }

    fn size(&self) -> Result<u64, assize_ledger::Error> {
        self.read(Question::Size)
    }

    fn by_id(&self, digits: &str) -> Result<Option<Sealed>, assize_ledger::Error> {
        self.read(Question::Entry(digits.into()))
    }

    fn find(&self, query: &Query) -> Result<Vec<Sealed>, assize_ledger::Error> {
        let (mut rest, mut found) = (query.clone(), Vec::new());
        loop {
            let page: Vec<Sealed> = self.read(Question::Find(rest.clone()))?;
            rest.before = page.last().map(|last| last.entry.seq);
            rest.limit = rest.limit.map(|limit| limit.saturating_sub(page.len()));
            let last = page.len() < PAGE || rest.limit == Some(0);
            found.extend(page);
            if last {
                return Ok(found);
            }
        }
    }

    fn attachment(&self, seq: u64, name: &str) -> Result<Option<String>, assize_ledger::Error> {
        self.read(Question::Attachment(seq, name.into()))
    }
}

fn error_of(failure: Failure) -> Error {
    match failure {
        Failure::Input(fault) => Error::Input(fault),
        Failure::Refused(fault) => Error::Refused(fault),
        Failure::Closed(fault) => Error::Peer(fault),
    }
}

impl Machine {
    /// This machine's name: its host name, for people to read, and then random digits, so that no
    /// other machine has or guesses the same.
    fn own_name(&self) -> Result<String> {
        let path = self.store.join(KEYS).join(NAME_FILE);
        if !path.exists() {
            let host = fs::read_to_string("/etc/hostname").unwrap_or_else(|_| "client".into());
            let plain = host.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-');
            let host: String = plain.take(LONGEST_HOST).collect();
            let name = format!("{host}-{:016x}", getrandom::u64()?);
            self.write_once(KEYS, NAME_FILE, name.trim_start_matches('-').as_bytes())?;
        }
        Ok(crate::read_text(&path)?.trim().into())
    }

    /// Named for the server, so that the token is sent to no other.
    fn token_file(&self, server: &str) -> PathBuf {
        self.store.join(KEYS).join(format!("token-{}", Hash::of(server)))
    }
}

impl Kernel {
    /// The URL of the server that has the ledger, in remote mode.
    pub fn server(&self) -> Option<&str> {
        self.client.as_ref().map(|client| client.server.url().as_str())
    }

    /// This machine as the record names it, in remote mode.
    pub fn machine_name(&self) -> Option<&str> {
        self.machine.name.as_deref()
    }

    /// In remote mode keeps the token in the home, since hosts hide such variables from a hook.
    pub fn keep_token(&self) -> Result<()> {
        let (Some(server), Some(token)) = (self.server(), self.machine.env.get(TOKEN_VARIABLE))
        else {
            return Ok(());
        };
        self.agent()?;
        let (folder, path) = (self.machine.folder(KEYS)?, self.machine.token_file(server));
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(token.as_bytes())?;
            file.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(Error::io(&path))
    }

    /// Has the server answer an MCP call, for sessions that act in `cwd` here.
    pub fn hand_over(
        &self,
        tool: &str,
        mut arguments: Map<String, Value>,
        cwd: &Path,
    ) -> Result<Value> {
        let alone = || Error::Input(format!("there is no server; set {SERVER_VARIABLE}"));
        let client = self.client.as_ref().ok_or_else(alone)?;
        // The server masks what looks like a secret, but cannot know this machine's.
        let mask = self.machine.mask_for_prose(cwd);
        for (_, value) in arguments.iter_mut().filter(|(name, _)| *name != "session_token") {
            mask.known_values_in(value);
        }
        let meta = json!({ PLACE: self.place(cwd)? });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        client.server.call_tool(params).map_err(error_of)
    }

    /// A session's caller as it acts in `cwd`. The server knows only the workspace of a client's.
    pub fn at_home(&self, caller: Caller, cwd: &Path) -> Result<Caller> {
        if self.client.is_none() {
            return Ok(caller);
        }
        if caller.cwd != Path::new(&self.place(cwd)?) {
            let place = text::clip(&caller.cwd.to_string_lossy(), 300).into_owned();
            let fault = format!("that session was opened in {place}");
            return Err(Error::Refused(format!("F11 Auth: {fault}; call arif_init for one here")));
        }
        Ok(Caller { cwd: cwd.into(), ..caller })
    }

    fn place(&self, cwd: &Path) -> Result<String> {
        Ok(assize_record::placed(self.machine_name(), &root(&self.machine.site(cwd)?)?))
    }
}
