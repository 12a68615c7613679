//! Calls that the proxy passes to a server. The server runs them, as a host does behind a hook.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use assize_effects::Unclear;
use assize_kernel::{Caller, Chain, Journal, Tag, new_session_id, offset};
use assize_record::body::{Authority, Judgment, Start};
use assize_record::error::{Error, Result};
use assize_record::organ::{Callee, Handover};
use assize_record::{Action, Executor, Hash, Observed, Place, Step, Timestamp, Verdict};
use assize_remote::organ::{Endpoint, Wire, process};
use assize_snapshot::Window;
use serde_json::Value;

use crate::authorship::is_foreseen;
use crate::conceal::conceal;
use crate::handle::Runner;
use crate::host::{Answer, HostCall, HostResult};
use crate::organ::{Listing, Organ, configured_organs, find, folders, was_pinned};
use crate::prepare::PreparedAction;
use crate::secrets::mask_for_action;
use crate::site::find_site;

/// How long looking and copying may take, before and after a call. Clients commonly wait a minute.
const PATIENCE: Duration = Duration::from_secs(20);
/// Among how many of the workspace's last starts, and how many seconds back, a hook's is sought.
const HOOKED_STARTS: usize = 24;
const HOOKED_SECONDS: i64 = 600;

/// A server behind the proxy, and the session of its client.
pub struct Proxied {
    name: String,
    trusted: bool,
    endpoint: Endpoint,
    caller: Caller,
}

/// One call that a client makes through the proxy.
pub struct ProxiedCall<'a> {
    /// The tool.
    pub tool: &'a str,
    /// Whether it is the protocol's own read of a resource, which no listing defines.
    pub reads: bool,
    /// Its arguments.
    pub arguments: &'a Value,
    /// The server's tools, as it lists them now.
    pub listed: &'a [Value],
    /// The tool as the client was last shown it.
    pub shown: Option<&'a Value>,
    /// The client's roots.
    pub roots: &'a [PathBuf],
}

/// What to do with such a call.
pub enum Crossing {
    /// Pass it on, and give its result to [`Runner::passed`].
    Pass(Box<Passed>),
    /// Answer it with this tool error.
    Refuse(String),
}

/// A call that was let through.
pub struct Passed {
    verdict: Hash,
    /// None if a hook let it through, and so seals its receipt.
    own: Option<(Caller, HostCall)>,
    judged: Judged,
}

/// What a call's verdict rests on, to be looked at again if the call is paused.
struct Judged {
    caller: Caller,
    action: Action,
    callee: Result<Callee, Unclear>,
    effects: Vec<Observed>,
    constitution: Hash,
    expires: Timestamp,
}

impl Proxied {
    /// Starts or connects to the server.
    pub fn connect(&self) -> Result<Wire> {
        let (wire, what) = match &self.endpoint {
            Endpoint::Http { url, headers } => (Wire::http(url, headers), self.name.as_str()),
            Endpoint::Stdio { command, cwd, env } => (
                Wire::start(process(command, cwd, env)),
                command.first().map_or("", String::as_str),
            ),
        };
        wire.map_err(|error| {
            Error::Peer(format!("{what} cannot be started: {error}; check its command or URL"))
        })
    }

    /// Its command and its working folder. Of one at a URL, neither is known.
    fn place(&self) -> (&[String], &Path) {
        match &self.endpoint {
            Endpoint::Stdio { command, cwd, .. } => (command, cwd),
            Endpoint::Http { .. } => (&[], &self.caller.cwd),
        }
    }
}

impl Runner {
    /// The server at a URL, or the one that a command starts in `cwd` with our environment, less
    /// Assize's own. If an organ has those very `words`, it is that organ.
    pub fn proxied(&self, cwd: &Path, words: Vec<String>) -> Result<Proxied> {
        let site = find_site(self.machine(), cwd)?;
        let same = configured_organs(self.machine(), &site)?.into_iter().find(|organ| match &organ
            .endpoint
        {
            Ok(Endpoint::Stdio { command, .. }) => *command == words,
            Ok(Endpoint::Http { url, .. }) => words == [url.as_str()],
            Err(_) => false,
        });
        let endpoint = match (words.as_slice(), &same) {
            ([_], Some(Organ { endpoint: Ok(at @ Endpoint::Http { .. }), .. })) => at.clone(),
            ([url], _) if url.starts_with("http://") || url.starts_with("https://") => {
                Endpoint::Http { url: url.clone(), headers: Default::default() }
            }
            _ => {
                let mut env = self.machine().env.clone();
                env.retain(|name, _| !name.starts_with("ASSIZE_"));
                Endpoint::Stdio { command: words.clone(), cwd: site.cwd.clone(), env }
            }
        };
        let unnamed = || (folders::name(&words, &site.cwd), false);
        let (name, trusted) = same.map_or_else(unnamed, |organ| (organ.name, organ.trusted));
        Ok(Proxied { caller: self.proxy_caller(&site.cwd, &name)?, name, trusted, endpoint })
    }

    /// The configured organ `name`, for a client that works in `cwd`.
    pub fn proxied_organ(&self, cwd: &Path, name: &str) -> Result<Proxied> {
        let site = find_site(self.machine(), cwd)?;
        let organ = find(configured_organs(self.machine(), &site)?, name).map_err(Error::Input)?;
        let endpoint = organ.reach(self.machine(), |it| Ok(it.clone())).map_err(Error::Input)?;
        let caller = self.proxy_caller(&site.cwd, name)?;
        Ok(Proxied { name: organ.name, trusted: organ.trusted, endpoint, caller })
    }

    fn proxy_caller(&self, cwd: &Path, name: &str) -> Result<Caller> {
        let purpose = format!("calls of {name}, through the proxy");
        Ok(Caller { purpose, ..self.kernel().caller(cwd.into())? })
    }

    /// Takes note of all the `tools` that a client was shown. The first such listing is pinned.
    pub fn note_listing(&mut self, server: &Proxied, tools: &[Value]) -> Result<()> {
        self.pins_for(&server.name, &listing(server, tools)?).map(drop)
    }

    /// Judges a call and, if it may go on and change something, takes a snapshot.
    pub fn cross(&mut self, server: &Proxied, call: &ProxiedCall<'_>) -> Result<Crossing> {
        let (command, cwd) = server.place();
        let served = folders::served(command, cwd, call.roots);
        let callee = self.proxied_callee(server, call, served.clone())?;
        let (organ, tool) = (server.name.clone(), call.tool.into());
        let action = Action::of(Step::Call { organ, tool, arguments: call.arguments.clone() });
        action.check()?;
        let deadline = Instant::now() + PATIENCE;
        let gather = |caller: &Caller| self.prepare_call(caller, &action, &callee, deadline);
        let mut caller = server.caller.clone();
        let mut prepared = gather(&caller)?;
        let hooked_in = prepared.case.workspace.clone();
        if let Some(folder) = other_workspace(&prepared, served) {
            caller.cwd = folder;
            prepared = gather(&caller)?;
        }
        let judged = Judged {
            caller: caller.clone(),
            action: action.clone(),
            callee: callee.clone(),
            effects: prepared.case.effects.clone(),
            constitution: prepared.constitution.hash(),
            expires: offset(self.kernel().now(), prepared.constitution.limits.verdict_seconds)?,
        };
        if let Some(verdict) = self.take_over(&hooked_in, &prepared, call)? {
            return Ok(Crossing::Pass(Box::new(Passed { verdict, own: None, judged })));
        }
        let hosted = HostCall {
            action,
            id: Some(new_session_id()?),
            prompting: false,
            deadline,
            handover: None,
            masks_in: crate::host::masks_nowhere(),
            masks_reads: true,
        };
        let (verdict, answer) = self.begin_hosted(&caller, &hosted, prepared, None)?;
        if let Answer::Deny(refusal) | Answer::Ask(refusal) = answer {
            return Ok(Crossing::Refuse(refusal));
        }
        self.pin_approved(verdict, callee.ok().as_slice())?;
        Ok(Crossing::Pass(Box::new(Passed { verdict, own: Some((caller, hosted)), judged })))
    }

    fn prepare_call(
        &self,
        caller: &Caller,
        action: &Action,
        callee: &Result<Callee, Unclear>,
        deadline: Instant,
    ) -> Result<PreparedAction> {
        let (site, calls) =
            (find_site(self.machine(), &caller.cwd)?, callee.clone().map(|it| vec![it]));
        self.prepare_at(caller, site, action.clone(), calls, Executor::Host, Some(deadline))
    }

    /// Whether a call that its server paused may go on under the verdict that it has: the facts are
    /// the same, and its snapshot still holds all that it names.
    pub fn may_resume(&self, Passed { verdict, judged, .. }: &Passed) -> Result<bool> {
        let (journal, deadline) = (self.journal(), Instant::now() + PATIENCE);
        let PreparedAction { site, store, constitution, case, .. } =
            self.prepare_call(&judged.caller, &judged.action, &judged.callee, deadline)?;
        if self.kernel().now() >= judged.expires
            || (constitution.hash(), &case.effects) != (judged.constitution, &judged.effects)
            || journal.stop()?.is_some()
            || (case.may_change() && journal.alarm(&case.place())?.is_some())
        {
            return Ok(false);
        }
        let start = journal.start_of(*verdict)?.map(|start| start.body);
        let Some(Start { before: Some(before), outside, .. }) = start else { return Ok(true) };
        let after = self.snapshot(&store, &site, &outside, Some(deadline))?.id;
        let changes = store.changes(Window { before, after })?;
        Ok(!changes.iter().any(|change| is_foreseen(change, &case.effects)))
    }

    /// Seals the receipt of a call that was let through. Returns what the agent must be told.
    pub fn passed(&mut self, passed: Passed, result: HostResult) -> Result<Option<String>> {
        let Some((caller, call)) = passed.own else { return Ok(None) };
        self.after(&caller, HostCall { deadline: Instant::now() + PATIENCE, ..call }, result)
    }

    fn proxied_callee(
        &mut self,
        server: &Proxied,
        call: &ProxiedCall<'_>,
        served: Vec<PathBuf>,
    ) -> Result<Result<Callee, Unclear>> {
        let (trusted, folders) =
            (server.trusted, folders::bases(served, server.place().1, &self.machine().home));
        if call.reads {
            let (organ, tool, read_only) = (server.name.clone(), call.tool.into(), Some(true));
            return Ok(Ok(Callee {
                organ,
                tool,
                trusted,
                read_only,
                folders,
                ..Callee::default()
            }));
        }
        let mut now = listing(server, call.listed)?;
        // A server could show the client one definition and us another.
        let shown = listing(server, call.shown.cloned().as_slice())?;
        for (tool, definition) in shown.fingerprints() {
            if !was_pinned(self.journal(), &server.name, &tool, definition)? {
                now.0.extend(shown.0.clone());
            }
        }
        let pinned = self.pins_for(&server.name, &now)?;
        let callee = now.callee(&server.name, call.tool, &pinned).map_err(Unclear::Call);
        Ok(callee.map(|callee| Callee { trusted, folders, ..callee }))
    }

    /// The verdict of a hook in front of the proxy that has already held this very call, on every
    /// ground on which it is held here, if a person let it through. That yes is then used up, so
    /// that they are asked once and not twice.
    fn take_over(
        &mut self,
        workspace: &str,
        prepared: &PreparedAction,
        call: &ProxiedCall<'_>,
    ) -> Result<Option<Hash>> {
        let (journal, mut case) = (self.journal(), prepared.case.clone());
        journal.complete(&mut case, &prepared.constitution.limits)?;
        let ours = prepared.constitution.judge(&case);
        if ours.verdict != Verdict::Hold {
            return Ok(None);
        }

        let mask = mask_for_action(self.machine(), Path::new(workspace));
        let (since, prefix) =
            (offset(self.kernel().now(), -HOOKED_SECONDS)?, format!("call {} of ", call.tool));
        for start in journal.newest::<Start>(Tag::Workspace(workspace), HOOKED_STARTS)? {
            let allowed = start.body.hosted && start.body.authority != Authority::Gate;
            let organ =
                start.body.summary.strip_prefix(&prefix).filter(|_| allowed && start.time > since);
            let (Some(organ), Some(verdict)) = (organ, journal.get::<Judgment>(start.action())?)
            else {
                continue;
            };
            let (tool, arguments) = (call.tool.into(), call.arguments.clone());
            let action = Action::of(Step::Call { organ: organ.into(), tool, arguments });
            let hooked = &verdict.body.case;
            let theirs = journal.constitution(verdict.body.constitution)?.judge(hooked).held;
            // The hook knows the server by another name, so only paths can be compared.
            let covered = ours.held.iter().all(|held| {
                theirs
                    .iter()
                    .any(|it| it.rule == held.rule && it.target.path() == held.target.path())
            });
            let once = Tag::Keyed("handover", verdict.id);
            let spent = |journal: Journal<'_>| {
                Ok::<_, Error>(journal.has(once)? || journal.receipt_of(verdict.id)?.is_some())
            };
            let same = hooked.calls.is_empty()
                && conceal(self.machine(), &mask, &action, false)?.hash == hooked.action;
            if !covered || !same || spent(journal)? {
                continue;
            }
            let entry = Handover { summary: prepared.sealed.summary.clone(), verdict: verdict.id };
            return self.kernel_mut().write(|tx| {
                let fresh = !spent(tx.journal())?;
                if fresh {
                    tx.append(Chain::Agent(&case.agent), &[once], entry, &[])?;
                }
                Ok(fresh.then_some(verdict.id))
            });
        }
        Ok(None)
    }
}

fn listing(server: &Proxied, tools: &[Value]) -> Result<Listing> {
    Listing::of(tools).map_err(|fault| Error::Peer(format!("{} {fault}", server.name)))
}

/// The served folder in which a call changes files, if that is not in the proxy's own workspace.
/// Hosts start servers anywhere, and a change must be judged and undone where it is made.
fn other_workspace(prepared: &PreparedAction, served: Vec<PathBuf>) -> Option<PathBuf> {
    let first = prepared.case.effects.iter().find(|seen| seen.effect.verb.changes_files())?;
    let path = first.effect.target.path().filter(|_| first.facts.place != Place::Workspace)?;
    served
        .into_iter()
        .find(|it| Path::new(path).starts_with(it) && !prepared.site.home.starts_with(it))
}
