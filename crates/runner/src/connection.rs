//! The runner's way to the kernel: in this process or, in remote mode, over HTTP. A client's home
//! holds snapshots, and no ledger and no key of one.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use assize_gate::Constitution;
use assize_kernel::{
    ANSWER_ENTRIES, AttributeActor, BeginHostCall, Caller, CoolAction, Envelope, Filed,
    FinishAction, Head, Hold, JudgeAction, KEYS, Kernel, LinkAction, Machine, NoteUnjudged,
    NoteWorkspace, Question, Request, StartAction, TOKEN_VARIABLE, random, read_text, tag_on,
};
use assize_ledger::{Query, Sealed, Source};
use assize_record::body::{Judgment, Receipt};
use assize_record::error::{Error, Result};
use assize_record::{Case, Hash, lock, text};
use assize_remote::server::{Failure, Server, origin};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::read_ahead::Tail;
use crate::secrets::mask_for_prose;
use crate::site::workspace_at;

/// The variable that holds the server's URL.
pub const SERVER_VARIABLE: &str = "ASSIZE_SERVER";
/// The key in an MCP call's `_meta` that names the client's workspace.
pub const PLACE: &str = "assize/place";

const NAME_FILE: &str = "machine";
const LONGEST_HOST: usize = 32;

/// Has one kind of request applied where the ledger is.
pub trait Applies<R: Request> {
    /// Returns once it is durable.
    fn send(&mut self, request: R) -> Result<R::Reply>;
}

/// All that the life of an action asks of the kernel. Both modes run the same code over it.
pub trait KernelApi:
    Applies<JudgeAction>
    + Applies<CoolAction>
    + Applies<BeginHostCall>
    + Applies<StartAction>
    + Applies<FinishAction>
    + Applies<NoteUnjudged>
    + Applies<NoteWorkspace>
    + Applies<AttributeActor>
    + Applies<LinkAction>
    + Send
{
    /// The kernel, to read. A client reads only what is its agent's.
    fn kernel(&self) -> &Kernel;
    /// The kernel, for any other write. A client's refuses them all.
    fn kernel_mut(&mut self) -> &mut Kernel;
    /// The way to the server, in remote mode.
    fn client(&self) -> Option<&Client>;
    /// The holds that have not lapsed or gone ahead, oldest first.
    fn holds(&self) -> Result<Vec<Hold>>;
    /// The ledger's signed head.
    fn head(&self) -> Result<Head>;
    /// Adds to `case` what the ledger would, were it judged now or, with a verdict, started now.
    fn forecast(
        &self,
        case: &mut Case,
        constitution: &Constitution,
        verdict: Option<&Filed<Judgment>>,
    ) -> Result<()>;
}

impl<R: Request> Applies<R> for Kernel {
    fn send(&mut self, request: R) -> Result<R::Reply> {
        request.apply(self)
    }
}

impl KernelApi for Kernel {
    fn kernel(&self) -> &Kernel {
        self
    }

    fn kernel_mut(&mut self) -> &mut Kernel {
        self
    }

    fn client(&self) -> Option<&Client> {
        None
    }

    fn holds(&self) -> Result<Vec<Hold>> {
        Kernel::holds(self)
    }

    fn head(&self) -> Result<Head> {
        Kernel::head(self)
    }

    fn forecast(
        &self,
        case: &mut Case,
        constitution: &Constitution,
        verdict: Option<&Filed<Judgment>>,
    ) -> Result<()> {
        self.journal().forecast(case, verdict.map(|it| &it.body.case), &constitution.limits)
    }
}

/// A kernel behind `assize serve`.
struct Remote {
    client: Arc<Client>,
    reads: Kernel,
}

impl<R: Request> Applies<R> for Remote {
    fn send(&mut self, request: R) -> Result<R::Reply> {
        self.client.post(R::NAME, &request)
    }
}

impl KernelApi for Remote {
    fn kernel(&self) -> &Kernel {
        &self.reads
    }

    fn kernel_mut(&mut self) -> &mut Kernel {
        &mut self.reads
    }

    fn client(&self) -> Option<&Client> {
        Some(&self.client)
    }

    fn holds(&self) -> Result<Vec<Hold>> {
        self.client.ask(&Question::Holds)
    }

    fn head(&self) -> Result<Head> {
        self.client.ask(&Question::Head)
    }

    fn forecast(
        &self,
        case: &mut Case,
        constitution: &Constitution,
        verdict: Option<&Filed<Judgment>>,
    ) -> Result<()> {
        let (project, verdict) = (constitution.charter().project.clone(), verdict.map(|it| it.id));
        let asked = Question::Forecast { case: case.clone().into(), project, verdict };
        self.client.ask(&asked).map(|completed| *case = completed)
    }
}

/// The kernel that `machine`'s environment names.
pub(crate) fn connect(machine: Machine) -> Result<Box<dyn KernelApi>> {
    Ok(match open(machine)? {
        (reads, Some(client)) => Box::new(Remote { client, reads }),
        (kernel, None) => Box::new(kernel),
    })
}

/// The kernel that this process's environment names, for work that runs no action. In remote mode it
/// can only read.
pub fn open_kernel() -> Result<Kernel> {
    open_kernel_on(Machine::of_this_process()?)
}

/// The same for any machine.
pub fn open_kernel_on(machine: Machine) -> Result<Kernel> {
    Ok(open(machine)?.0)
}

fn open(machine: Machine) -> Result<(Kernel, Option<Arc<Client>>)> {
    let machine =
        Machine { alert: crate::alerts::queue, recheck: crate::recheck::before_use, ..machine };
    let Some(client) = Client::of(&machine)?.map(Arc::new) else {
        return Ok((Kernel::on(machine)?, None));
    };
    // The server has the sources, and checks them itself.
    let (name, asked) = (Some(client.machine.clone()), client.clone());
    let machine = Machine { name, recheck: |_, _| Ok(()), ..machine };
    Ok((Kernel::reading(machine, client.clone(), move || asked.agent())?, Some(client)))
}

/// The way from a client to its server.
pub struct Client {
    server: Server,
    /// This machine, as the record names it.
    machine: String,
    agent: OnceLock<String>,
    tail: Mutex<Option<Tail>>,
}

/// While this lives, a client's reads may miss what has been sealed since it began.
pub(crate) struct ReadAhead<'a>(&'a Client);

impl Drop for ReadAhead<'_> {
    fn drop(&mut self) {
        lock(&self.0.tail).take();
    }
}

impl Client {
    /// The client that the environment asks for. Even an empty URL asks for one, so that a setting
    /// that failed to load does not move the gate onto the agent's machine.
    fn of(machine: &Machine) -> Result<Option<Self>> {
        let Some(url) = machine.env.get(SERVER_VARIABLE) else { return Ok(None) };
        let unusable = |fault: &str| Error::Input(format!("{SERVER_VARIABLE}: {fault}"));
        let url = origin(url).map_err(unusable)?;
        let kept = || fs::read_to_string(token_file(machine, url.as_str())).ok();
        let token = machine.env.get(TOKEN_VARIABLE).cloned().or_else(kept).ok_or_else(|| {
            unusable(&format!(
                "the server needs a token in {TOKEN_VARIABLE}; its operator makes one with \
                 `assize agent add NAME`"
            ))
        })?;
        let server = Server::new(url, token.trim_ascii().into()).map_err(|it| unusable(&it))?;
        let (agent, tail) = Default::default();
        Ok(Some(Self { server, machine: own_name(machine)?, agent, tail }))
    }

    /// Fetches at once what is about to be read of the actions with these `receipts`.
    pub(crate) fn read_ahead(&self, receipts: &[Filed<Receipt>]) -> Result<ReadAhead<'_>> {
        // A host's verdict stands just before its start.
        let start = receipts.iter().map(|it| it.body.from.saturating_sub(1)).min().unwrap_or(0);
        let tail = Tail::fetch(self, start, receipts.len())?;
        *lock(&self.tail) = tail;
        Ok(ReadAhead(self))
    }

    /// The agent that the server takes us for.
    fn agent(&self) -> Result<String> {
        if let Some(agent) = self.agent.get() {
            return Ok(agent.clone());
        }
        let agent: String = self.ask(&Question::Agent)?;
        Ok(self.agent.get_or_init(|| agent).clone())
    }

    /// Asks the server.
    pub fn ask<T: DeserializeOwned>(&self, question: &Question) -> Result<T> {
        self.post(Question::NAME, question)
    }

    fn post<T: DeserializeOwned>(&self, name: &str, content: &impl Serialize) -> Result<T> {
        self.server.relay(name, &Envelope::new(&self.machine, content)).map_err(error_of)
    }

    fn read<T: DeserializeOwned>(&self, question: Question) -> Result<T, assize_ledger::Error> {
        self.ask(&question).map_err(|error| match error {
            Error::Input(fault) => assize_ledger::Error::Invalid(fault),
            error => assize_ledger::Error::Elsewhere(error.to_string()),
        })
    }

    /// The server's URL.
    pub fn url(&self) -> &str {
        self.server.url().as_str()
    }

    /// Keeps the token in the home, since hosts hide such variables from a hook.
    pub fn keep_token(&self, machine: &Machine) -> Result<()> {
        let Some(token) = machine.env.get(TOKEN_VARIABLE) else { return Ok(()) };
        self.agent()?;
        let (folder, path) = (machine.folder(KEYS)?, token_file(machine, self.url()));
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
        machine: &Machine,
        tool: &str,
        mut arguments: Map<String, Value>,
        cwd: &Path,
    ) -> Result<Value> {
        // The server masks what looks like a secret, but cannot know this machine's.
        let mask = mask_for_prose(machine, cwd);
        for (_, value) in arguments.iter_mut().filter(|(name, _)| *name != "session_token") {
            mask.known_values_in(value);
        }
        let meta = json!({ PLACE: self.place(machine, cwd)? });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        self.server.call_tool(params).map_err(error_of)
    }

    /// A session's caller as it acts in `cwd`. The server knows only the workspace of a client's.
    pub fn at_home(&self, machine: &Machine, caller: Caller, cwd: &Path) -> Result<Caller> {
        if caller.cwd != Path::new(&self.place(machine, cwd)?) {
            let place = text::clip(&caller.cwd.to_string_lossy(), 300).into_owned();
            let fault = format!("that session was opened in {place}");
            return Err(Error::Refused(format!("F11 Auth: {fault}; call arif_init for one here")));
        }
        Ok(Caller { cwd: cwd.into(), ..caller })
    }

    fn place(&self, machine: &Machine, cwd: &Path) -> Result<String> {
        Ok(assize_record::placed(Some(&self.machine), &workspace_at(machine, cwd)?))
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
        let known = lock(&self.tail).as_ref().and_then(|tail| tail.by_id(digits));
        known.map_or_else(|| self.read(Question::Entry(digits.into())), |it| Ok(Some(it)))
    }

    fn find(&self, query: &Query) -> Result<Vec<Sealed>, assize_ledger::Error> {
        let tag = query.tag.clone().map(|tag| tag_on(&self.machine, tag));
        if let Some(found) = tag.and_then(|tag| lock(&self.tail).as_ref()?.find(&tag, query)) {
            return Ok(found);
        }
        let (mut rest, mut found) = (query.clone(), Vec::new());
        loop {
            let page: Vec<Sealed> = self.read(Question::Find(rest.clone()))?;
            rest.before = page.last().map(|last| last.entry.seq);
            rest.limit = rest.limit.map(|limit| limit.saturating_sub(page.len()));
            let last = page.len() < ANSWER_ENTRIES || rest.limit == Some(0);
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

/// This machine's name: its host name, for people to read, and then random digits, so that no
/// other machine has or guesses the same.
fn own_name(machine: &Machine) -> Result<String> {
    let path = machine.store.join(KEYS).join(NAME_FILE);
    if !path.exists() {
        let host = fs::read_to_string("/etc/hostname").unwrap_or_else(|_| "client".into());
        let plain = host.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-');
        let host: String = plain.take(LONGEST_HOST).collect();
        let name = format!("{host}-{}", hex::encode(random()?.0.split_at(8).0));
        machine.write_once(KEYS, NAME_FILE, name.trim_start_matches('-').as_bytes())?;
    }
    Ok(read_text(&path)?.trim().into())
}

/// Named for the server, so that the token is sent to no other.
fn token_file(machine: &Machine, server: &str) -> PathBuf {
    machine.store.join(KEYS).join(format!("token-{}", Hash::of(server)))
}
