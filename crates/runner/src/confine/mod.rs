//! The second judgment: on what an action's running code does.
//!
//! Each confined command has a supervisor, in which a `judge` takes its attempts. Most lie where a
//! snapshot has the old state, and the judge's `map` lets them go on at once. Any other becomes an
//! effect for the gate. Each path is noted in the action's `account` before it changes, and the
//! receipt is made from that. A hook hands its verdict to the host's `shell` in a `ticket`.

mod access;
mod account;
mod by_path;
mod change;
mod excuses;
mod holds;
mod judge;
mod keep;
mod map;
mod push;
mod rest;
pub(crate) mod ticket;
mod touch;
mod twins;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use assize_kernel::{Caller, Machine};
use assize_record::body::Start;
use assize_record::error::Result;
use assize_record::{Action, Allowance, Case, Hash, Uncovered};
use assize_sandbox::{Briefing, Judge};
use assize_secrets::Mask;
use serde::{Deserialize, Serialize};

use crate::databases::KnownServer;
use crate::databases::listener::label_of;
use crate::secrets::OutputMask;
use crate::site::{find_site, site_of_case};

pub(crate) use account::{Account, Trace, outside_tops};
pub(crate) use ticket::{
    LONGEST_HOST_CALL, drop_tickets, is_ticket_left, issue_ticket, prepare_tickets,
};

assize_sandbox::supervise_before_main!(make_judge);

/// File times come from a clock that lags by up to a tick.
const TICK: Duration = Duration::from_millis(20);
/// A command that starts later than this after its verdict searches for credentials itself.
const FRESH: Duration = Duration::from_secs(1);
/// Nobody edits a file of more bytes by hand.
const BY_HAND: u64 = 1 << 20;

/// What the first judgment settled.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    /// The verdict's id.
    pub id: Hash,
    pub case: Case,
    pub action: Action,
    pub purpose: String,
    pub allowance: Allowance,
    /// None if the verdict is for reading alone.
    pub baseline: Option<Baseline>,
    /// The key by which a host's report finds the call.
    pub call: Option<Hash>,
    /// The workspace's credential files at some time, where they were known without a search.
    #[serde(default)]
    pub credentials: Option<(SystemTime, Vec<PathBuf>)>,
}

/// The snapshot before an action.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Baseline {
    snapshot: Hash,
    /// A file that has not changed since then is as the snapshot has it.
    since: SystemTime,
    outside: Vec<String>,
    uncovered: Vec<Uncovered>,
    servers: Vec<KnownServer>,
}

impl Baseline {
    /// That of `start`, whose snapshot was `begun` then.
    pub fn of(start: &Start, begun: SystemTime, servers: Vec<KnownServer>) -> Option<Self> {
        let (outside, uncovered) = (start.outside.clone(), start.uncovered.clone());
        Some(Self { snapshot: start.before?, since: begun - TICK, outside, uncovered, servers })
    }
}

/// All that a supervisor needs to make its judge.
#[derive(Serialize, Deserialize)]
struct Instructions {
    terms: Option<Terms>,
    cwd: PathBuf,
    store: PathBuf,
    home: PathBuf,
    env: BTreeMap<String, String>,
    database: Option<String>,
}

impl Terms {
    fn caller(&self) -> Caller {
        let Case { agent, session, cwd, .. } = self.case.clone();
        Caller { agent, session, purpose: self.purpose.clone(), cwd: cwd.into() }
    }

    /// For a supervisor on `machine`.
    pub fn briefing(self, machine: &Machine) -> Result<Briefing> {
        briefing(machine, self.case.cwd.clone().into(), Some(self))
    }
}

/// For the supervisor of a command in `cwd`. With no `terms` it can only mask.
pub(crate) fn briefing(machine: &Machine, cwd: PathBuf, terms: Option<Terms>) -> Result<Briefing> {
    let label = terms.as_ref().map(|it| label_of(&it.case.session)).unwrap_or_default();
    let Machine { store, home, env, database, .. } = machine.clone();
    let terms = serde_json::to_value(Instructions { terms, cwd, store, home, env, database })?;
    Ok(Briefing { terms, label })
}

fn make_judge(
    instructions: serde_json::Value,
    is_confined: bool,
) -> Result<Arc<dyn Judge>, String> {
    let make = || -> Result<Arc<dyn Judge>> {
        let Instructions { terms, cwd, store, home, env, database } =
            serde_json::from_value(instructions)?;
        let known = terms
            .as_ref()
            .and_then(|it| Some((it.case.workspace.clone(), it.credentials.clone()?)));
        let credential_files = Arc::new(move |asked: &std::path::Path| {
            let (top, (then, files)) = known.as_ref()?;
            (asked == top && then.elapsed().is_ok_and(|age| age < FRESH)).then(|| files.clone())
        });
        let machine = Machine { env, database, credential_files, ..Machine::new(store, home) };
        Ok(match terms {
            Some(terms) if is_confined => judge::ActionJudge::new(terms, machine)?,
            Some(Terms { case, action, .. }) => {
                let site = site_of_case(&machine, &case)?;
                Arc::new(OnlyMasks(OutputMask::of(&machine, &site, &case, &action)))
            }
            None => {
                Arc::new(OnlyMasks(Some(OutputMask::new(&machine, &find_site(&machine, &cwd)?))))
            }
        })
    };
    make().map_err(|error| error.to_string())
}

/// The judge of a command that is not confined.
struct OnlyMasks(Option<OutputMask>);

impl Judge for OnlyMasks {
    fn masks(&self) -> bool {
        self.0.is_some()
    }

    fn mask(&self) -> Arc<Mask> {
        self.0.as_ref().map(OutputMask::get).unwrap_or_default()
    }
}

/// If this process was started as a supervisor, serves as one and never returns. Call it before
/// anything else.
pub fn enter_if_supervisor() {
    assize_sandbox::enter_if_supervisor(make_judge);
}
