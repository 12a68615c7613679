//! The organs in the operator's `config.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_kernel::Machine;
use assize_record::error::{Error, Result};
use assize_remote::organ::{Endpoint, Fault};
use assize_secrets as secrets;
use assize_workspace::Site;
use serde::Deserialize;

use crate::site::root;

/// All that an organ inherits of our environment. The rest may hold secrets that are not its own.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];
const DEFAULT_SECONDS: u32 = 60;
const LONGEST_NAME: usize = 64;

/// An `[organ.NAME]` table.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    command: Vec<String>,
    cwd: Option<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    description: Option<String>,
    trusted: bool,
    timeout: Option<std::num::NonZeroU32>,
}

/// A configured organ, as it is reached from one workspace.
pub(crate) struct Organ {
    pub name: String,
    pub description: Option<String>,
    pub trusted: bool,
    pub limit: Duration,
    /// How to reach it, or what is wrong with its table. One such fault spares the other organs.
    pub endpoint: Result<Endpoint, String>,
    /// What it was given in confidence, and must not come back in a result.
    pub secrets: Vec<String>,
}

pub(crate) fn configured_organs(machine: &Machine, site: &Site) -> Result<Vec<Organ>> {
    let workspace = root(site)?;
    let organ = |(name, table): (String, Table)| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(plain) {
            return Err(Error::Input(format!(
                "config.toml: an organ's name has at most {LONGEST_NAME} of a-z, A-Z, 0-9 and \
                 . _ -, unlike `{name}`"
            )));
        }
        let endpoint = endpoint_of(machine, &table, &workspace);
        Ok(Organ {
            name,
            description: table.description,
            trusted: table.trusted,
            limit: Duration::from_secs(table.timeout.map_or(DEFAULT_SECONDS, u32::from).into()),
            secrets: endpoint.as_ref().map(secrets_of).unwrap_or_default(),
            endpoint,
        })
    };
    machine.settings::<BTreeMap<String, Table>>("organ")?.into_iter().map(organ).collect()
}

fn endpoint_of(machine: &Machine, table: &Table, workspace: &str) -> Result<Endpoint, String> {
    let expand = |text: &String| expand(machine, text, workspace);
    let values = |map: &BTreeMap<String, String>| {
        let pairs = map.iter().map(|(name, value)| Ok((name.clone(), expand(value)?)));
        pairs.collect::<Result<BTreeMap<_, _>, String>>()
    };
    match (&table.url, table.command.is_empty()) {
        (Some(url), true) if table.env.is_empty() && table.cwd.is_none() => {
            Ok(Endpoint::Http { url: expand(url)?, headers: values(&table.headers)? })
        }
        (None, false) if table.headers.is_empty() => {
            let mut env = machine.env.clone();
            env.retain(|name, _| INHERITED.contains(&name.as_str()));
            env.extend(values(&table.env)?);
            // Not the workspace: `npx` and `python -m` would run what the agent has put there.
            let cwd = table.cwd.as_ref().map(expand).transpose()?;
            let cwd: PathBuf = cwd.map_or(machine.home.clone(), |cwd| machine.home.join(cwd));
            let command = table.command.iter().map(expand).collect::<Result<_, _>>()?;
            Ok(Endpoint::Stdio { command, cwd, env })
        }
        _ => {
            Err("give it either `command` (with `cwd` and `env`) or `url` (with `headers`)".into())
        }
    }
}

/// Fills in a leading `~/`, `${workspace}` and `${VARIABLE}`.
fn expand(machine: &Machine, text: &str, workspace: &str) -> Result<String, String> {
    let from_home = text.strip_prefix("~/").map(|rest| Path::new(&machine.home).join(rest));
    let text = from_home.as_deref().and_then(Path::to_str).unwrap_or(text);
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').ok_or("a `${` is not closed")?;
        expanded += match name {
            "workspace" => workspace,
            _ if name.starts_with("ASSIZE_") => {
                return Err(format!("{name} is never passed on"));
            }
            _ => machine.env.get(name).ok_or_else(|| format!("the variable {name} is not set"))?,
        };
        expanded += rest;
    }
    Ok(expanded)
}

impl Organ {
    /// Does `work` at its endpoint. A fault comes back as a sentence, with no secret in it.
    pub fn reach<T>(
        &self,
        machine: &Machine,
        work: impl FnOnce(&Endpoint) -> Result<T, Fault>,
    ) -> Result<T, String> {
        let wrong = |fault| format!("is wrong in config.toml: {fault}");
        let done = self.endpoint.as_ref().map_err(wrong);
        let done = done.and_then(|endpoint| work(endpoint).map_err(|fault| fault.to_string()));
        done.map_err(|fault| {
            machine
                .mask_and(self.secrets.iter().map(secrets::Secret::of))
                .text(&format!("{} {fault}", self.name))
        })
    }
}

fn secrets_of(endpoint: &Endpoint) -> Vec<String> {
    match endpoint {
        Endpoint::Stdio { env, .. } => {
            let secret = env.iter().filter(|(name, _)| secrets::is_secret_name(name));
            secret.map(|(_, value)| value.clone()).collect()
        }
        // The last word, since a scheme such as `Bearer` may come first.
        Endpoint::Http { headers, .. } => {
            headers.values().filter_map(|value| value.rsplit(' ').next()).map(Into::into).collect()
        }
    }
}

/// The names of the organs that are configured.
pub fn organ_names(machine: &Machine, site: &Site) -> Result<Vec<String>> {
    Ok(configured_organs(machine, site)?.into_iter().map(|organ| organ.name).collect())
}
