//! An action with all that is needed to run it, and the variables that its steps get.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_record::shell::Shell;
use assize_record::{Action, Allowance, Network, Step};
use assize_secrets as secrets;
use assize_workspace::links::resolve;
use assize_workspace::{Site, paths};
use serde::{Deserialize, Serialize};

use crate::reach::{Env, Reach};

/// What a supervisor needs to get its judge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Briefing {
    /// What [`crate::MakeJudge`] is given.
    pub terms: serde_json::Value,
    /// What [`crate::Process::supervised_as`] gives for the command's processes.
    pub label: String,
}

/// Variables that would give the judged bytes another meaning.
const DROPPED: &[&str] = &[
    "BASH_ENV",
    "ENV",
    "BASH_FUNC_*",
    "BASH_COMPAT",
    "BASH_XTRACEFD",
    "BASHOPTS",
    "SHELLOPTS",
    "POSIXLY_CORRECT",
    "POSIX_PEDANTIC",
    "CDPATH",
    "GLOBIGNORE",
    "EXECIGNORE",
    "IFS",
    "PS4",
    "NULLCMD",
    "READNULLCMD",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
];

/// Nobody is there to page, edit or answer.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub(crate) const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// Why nothing ran.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The step is the kernel's to carry out.
    #[error("step {0} is an `undo`, which cannot be mixed with other steps")]
    NotRunnable(usize),
    /// The sandbox or the first step could not be set up.
    #[error("nothing ran: {0}; `assize doctor` shows what this system supports")]
    Setup(#[from] io::Error),
    /// A probe got through.
    #[error("the sandbox does not work here: {0}")]
    Probe(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub shell: Shell,
    pub allowance: Allowance,
    pub network: Network,
    pub site: Site,
    pub env: Env,
    /// The file on which each supervisor holds a shared lock.
    pub lock: Option<PathBuf>,
    /// With none, only the store and the credentials are closed.
    pub judge: Option<Briefing>,
}

impl Plan {
    pub fn new(
        (action, allowance): (Action, Allowance),
        site: &Site,
        env: &Env,
    ) -> Result<Self, Error> {
        if let Some(index) = action.steps.iter().position(|step| matches!(step, Step::Undo(_))) {
            return Err(Error::NotRunnable(index + 1));
        }
        let network = if allowance.network { Network::Open } else { Network::Loopback };
        Ok(Self {
            steps: action.steps,
            shell: action.needs.shell,
            allowance,
            network,
            site: site.clone(),
            env: env.clone(),
            lock: None,
            judge: None,
        })
    }

    pub fn reach(&self) -> Reach {
        Reach::new(&self.site, &self.allowance, &self.env)
    }

    pub fn time(&self) -> Duration {
        Duration::from_secs(self.allowance.timeout.max(1).into())
    }

    pub fn calls(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Call { .. }))
    }
}

pub(crate) fn environment(plan: &Plan, step: &Step) -> Env {
    let mut env = plan.env.clone();
    env.retain(|name, _| {
        !paths::is_named(DROPPED, Path::new(name)) && !is_withheld(name, plan, step)
    });
    env.extend(UNATTENDED.iter().map(|(name, value)| ((*name).into(), (*value).into())));
    env.insert("PWD".into(), plan.site.cwd.to_string_lossy().into());
    env.entry("HOME".into()).or_insert_with(|| plan.site.home.to_string_lossy().into());
    if plan.shell.is_zsh() {
        // Zsh keeps here-documents in files, and does not look at `TMPDIR`.
        env.insert("TMPPREFIX".into(), temp_folder(&env).join("zsh").to_string_lossy().into());
    }
    env
}

/// Whether `name` holds a secret that `step` has no claim to.
pub(crate) fn is_withheld(name: &str, plan: &Plan, step: &Step) -> bool {
    let asked = matches!(step, Step::Run(text) | Step::Start(text) if names(text, name));
    (secrets::is_secret_name(name) || name == SSH_AGENT) && !asked && plan.allowance.read.is_empty()
}

/// Whether `variable` stands in `text` as a whole word.
pub(crate) fn names(text: &str, variable: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == variable)
}

fn temp_folder(env: &Env) -> PathBuf {
    resolve(Path::new(env.get("TMPDIR").map_or("/tmp", String::as_str)))
}

impl From<Error> for assize_record::error::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
