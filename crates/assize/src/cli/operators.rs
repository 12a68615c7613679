//! What operators sign for: `operator`, `agent`, `policy`, `stop` and `resume`. Also getting an
//! operator's key unlocked.

use std::path::Path;

use assize_kernel::{Kernel, SHORTEST_PASSPHRASE, Signer, read_text};
use assize_reason::graph::{AgentScore, agent_scores};
use assize_record::identity::ActorKey;
use assize_record::json::merged;
use assize_runner::{Runner, open_kernel};
use serde_json::json;

use super::args::{Policy, Who};
use crate::console::{Console, Result, cwd};
use crate::render;

/// How often a person may try to choose a passphrase.
const TRIES: usize = 3;

#[derive(clap::Subcommand)]
pub enum Operator {
    /// Enrol an operator; after the first, an operator must sign for it
    Add {
        /// Their name
        name: Option<String>,
        #[command(flatten)]
        sponsor: Who,
    },
    /// End an operator's key, passkeys, grants and unused approvals; an operator must sign for it
    #[command(visible_alias = "revoke")]
    Remove {
        /// Their name
        name: String,
        /// Why, for the record
        #[arg(long, default_value = "")]
        note: String,
        #[command(flatten)]
        who: Who,
    },
    /// Choose a new passphrase, with your recovery code
    Recover,
    /// Get a new recovery code, which ends your last one
    RecoveryCode {
        #[command(flatten)]
        who: Who,
    },
    /// List the operators and their passkeys
    List,
    /// Remove a passkey, such as one on a lost device
    RemovePasskey {
        /// The start of its id, from `assize operator list`
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
}

pub fn operator(console: &Console, command: Operator) -> Result {
    let mut kernel = open_kernel()?;
    match command {
        Operator::Add { name, sponsor } => {
            let first = kernel.operators()?.is_empty();
            name.as_deref().map(Kernel::check_operator_name).transpose()?;
            let sponsor = (!first).then(|| signer(console, &mut kernel, &sponsor)).transpose()?;
            enrol(console, &mut kernel, name, sponsor.as_ref())?;
        }
        Operator::Remove { name, note, who } => {
            kernel.check_removable(&name)?;
            let signer = signer(console, &mut kernel, &who)?;
            kernel.remove_operator(&signer, &name, &note)?;
            console.tell(&[format!(
                "Removed {name}. The operators and agents that they added remain: see below, and \
                 `assize agent list`."
            )]);
        }
        Operator::Recover => {
            let code = console.passphrase("Your recovery code: ")?;
            let name = kernel.owner_of_recovery_code(&code)?;
            let signer = kernel.recover_operator(&code, &new_passphrase(console, &name)?)?;
            console.tell(&[format!("The old passphrase of {name} and that code work no more.")]);
            give_recovery_code(console, &mut kernel, &signer)?;
        }
        Operator::RecoveryCode { who } => {
            let is_first = kernel.operators()?.is_empty();
            let signer = signer(console, &mut kernel, &who)?;
            if !is_first {
                give_recovery_code(console, &mut kernel, &signer)?;
            }
        }
        Operator::RemovePasskey { id } => kernel.remove_passkey(&id).map(drop)?,
        Operator::List => {}
    }
    let (operators, passkeys) = (kernel.operators()?, kernel.passkeys()?);
    console.result(&json!({ "operators": operators, "passkeys": passkeys }), || {
        let lines = operators
            .iter()
            .map(|one| format!("{}  enrolled by {}  {}", one.name, one.enrolled_by, one.key));
        let passkeys = passkeys.iter().map(|one| {
            let (label, origin) = (&one.passkey.credential.label, &one.passkey.origin);
            format!("{}  passkey {:.12}  {label}, at {origin}", one.operator, one.id())
        });
        render::list(lines.chain(passkeys), "No operator yet. Enrol with `assize operator add`.")
    })
}

pub fn stop(console: &Console, note: &str) -> Result {
    let id = open_kernel()?.stop(note)?;
    let line = "Stopped. Every new action is refused until an operator runs `assize resume`.";
    console.line(&json!({ "id": id, "stopped": true }), line)
}

pub fn resume(console: &Console, who: &Who) -> Result {
    let mut kernel = open_kernel()?;
    let signer = signer(console, &mut kernel, who)?;
    let id = kernel.resume(&signer, None)?;
    console.line(&json!({ "id": id, "stopped": false }), "Work goes on.")
}

/// An operator's unlocked key. Where there is no operator yet, the person becomes the first.
pub fn signer(console: &Console, kernel: &mut Kernel, who: &Who) -> Result<Signer> {
    let names: Vec<String> =
        kernel.operators()?.into_iter().map(|operator| operator.name).collect();
    let name = match (names.as_slice(), &who.name) {
        ([], name) => {
            console.need_terminal()?;
            let offer = "This takes an operator's signature, and there is no operator yet. \
                         Choose a name and a passphrase to become one and sign.";
            console.tell(&[offer.into()]);
            return enrol(console, kernel, name.clone(), None);
        }
        (_, Some(name)) | ([name], None) => name.clone(),
        (_, None) => console.ask(&format!("Operator's name ({}): ", names.join(", ")))?,
    };
    if !names.contains(&name) {
        let names = names.join(", ");
        return Err(format!("there is no operator named {name}; there are: {names}").into());
    }
    let passphrase = console.passphrase(&format!("Passphrase of {name}, to sign: "))?;
    Ok(kernel.unlock(&name, &passphrase)?)
}

/// Asks for a new operator's name and passphrase, and enrols them.
pub fn enrol(
    console: &Console,
    kernel: &mut Kernel,
    name: Option<String>,
    sponsor: Option<&Signer>,
) -> Result<Signer> {
    let name = match name {
        Some(name) => name,
        None => {
            let login = std::env::var("USER").unwrap_or_else(|_| "operator".into());
            let name = console.ask(&format!("Operator's name [{login}]: "))?;
            if name.is_empty() { login } else { name }
        }
    };
    Kernel::check_operator_name(&name)?;
    let signer = kernel.enrol(&name, &new_passphrase(console, &name)?, sponsor)?;
    console.tell(&[format!("Enrolled {name}.")]);
    give_recovery_code(console, kernel, &signer)?;
    Ok(signer)
}

fn give_recovery_code(console: &Console, kernel: &mut Kernel, signer: &Signer) -> Result {
    let code = kernel.renew_recovery_code(signer)?;
    let name = signer.name();
    console.tell(&[format!("This is the recovery code of {name}. It is not shown again.")]);
    console.show_secret(&code)?;
    console.tell(&[
        "Keep it on paper or in a password manager, and in no file that an agent can read.".into(),
        "If you lose the passphrase, `assize operator recover` asks for it.".into(),
    ]);
    Ok(())
}

fn new_passphrase(console: &Console, name: &str) -> Result<String> {
    let question =
        format!("New passphrase for {name} (at least {SHORTEST_PASSPHRASE} characters): ");
    for _ in 0..TRIES {
        let passphrase = console.passphrase(&question)?;
        if passphrase.chars().count() < SHORTEST_PASSPHRASE {
            console.tell(&["That is too short.".into()]);
        } else if console.passphrase("The same passphrase again: ")? == passphrase {
            return Ok(passphrase);
        } else {
            console.tell(&["The two differ.".into()]);
        }
    }
    Err("no passphrase was chosen, so nothing was done; try again".into())
}

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Commission an agent, with an operator's signature, and print its token once
    Add {
        /// Its name, which is never given again
        name: String,
        #[command(flatten)]
        who: Who,
    },
    /// List the agents, each with its Brier score
    List,
    /// End an agent's token and its sessions
    Revoke {
        /// Its name
        name: String,
    },
    /// The keys with which actors sign their calls
    #[command(subcommand)]
    Key(Key),
}

#[derive(clap::Subcommand)]
pub enum Key {
    /// Register an actor's public key, with an operator's signature
    Add {
        /// The `actor_id` that it signs for
        actor: String,
        /// Its `key_id`, which is never given again
        key_id: String,
        /// An Ed25519 public key (OpenSSH, PEM, base64 or hex), or a file that holds one
        key: String,
        #[command(flatten)]
        who: Who,
    },
    /// List the keys
    List,
    /// End a key
    Revoke {
        /// Its actor
        actor: String,
        /// Its id
        key_id: String,
    },
}

pub fn agent(console: &Console, command: Agent) -> Result {
    let mut kernel = open_kernel()?;
    match command {
        Agent::Add { name, who } => {
            kernel.check_agent_name(&name)?;
            let signer = signer(console, &mut kernel, &who)?;
            let token = kernel.commission(&signer, &name)?;
            console.tell(&[format!(
                "Commissioned {name}. Give it this token in ASSIZE_AGENT_TOKEN. It is not shown again."
            )]);
            console.line(&json!({ "name": name, "token": token }), token)
        }
        Agent::Revoke { name } => {
            kernel.dismiss(&name)?;
            let line = format!("The token of {name} no longer works. Its record stays.");
            console.line(&json!({ "name": name, "revoked": true }), line)
        }
        Agent::List => list_agents(console, &kernel),
        Agent::Key(command) => key(console, &mut kernel, command),
    }
}

fn key(console: &Console, kernel: &mut Kernel, command: Key) -> Result {
    match command {
        Key::Add { actor, key_id, key, who } => {
            let file = Path::new(&key);
            let key = if file.is_file() { read_text(file)? } else { key };
            let key = kernel.draft_actor_key(&actor, &key_id, &key)?;
            let signer = signer(console, kernel, &who)?;
            let id = kernel.register_actor_key(&signer, &key)?;
            let line =
                format!("Registered {key_id}. {actor} can now sign `{actor}:NONCE` with it.");
            console.line(&merged(key, json!({ "id": id })), line)
        }
        Key::Revoke { actor, key_id } => {
            kernel.revoke_actor_key(&actor, &key_id)?;
            let line =
                format!("The key {key_id} of {actor} no longer works. What it signed stays.");
            console.line(&json!({ "actor": actor, "key_id": key_id, "revoked": true }), line)
        }
        Key::List => {
            let keys = kernel.actor_keys()?;
            console.result(&json!({ "keys": keys }), || {
                let lines = keys.iter().map(|known| {
                    let (ActorKey { actor, key_id, key }, by) = (&known.key, &known.registered_by);
                    let revoked =
                        known.revoked.map(|time| format!(", revoked {}", render::time(time)));
                    format!("{actor}  {key_id}  {key}  by {by}{}", revoked.unwrap_or_default())
                });
                let none = "No key yet. Register one with `assize agent key add ACTOR KEY_ID KEY`.";
                render::list(lines, none)
            })
        }
    }
}

fn list_agents(console: &Console, kernel: &Kernel) -> Result {
    let agents = agent_scores(kernel)?;
    console.result(&json!({ "agents": agents }), || {
        let lines = agents.iter().map(|AgentScore { name, commission, calibration }| {
            let mut line = match calibration.brier {
                Some(brier) => format!("{name}  Brier {brier:.3} over {}", calibration.scored),
                None => format!("{name}  not yet scored"),
            };
            if let Some(agent) = commission {
                line += &format!("  commissioned by {}", agent.commissioned_by);
                line.extend(agent.revoked.map(|time| format!(", revoked {}", render::time(time))));
            }
            line
        });
        render::list(lines, "No agent yet. Commission one with `assize agent add NAME`.")
    })
}

pub fn policy(console: &Console, command: Policy) -> Result {
    let mut runner = Runner::open()?;
    match command {
        Policy::Show => {
            let constitution = runner.constitution(&cwd()?)?;
            let charter = constitution.charter();
            if charter.project.is_some() && !console.json {
                console.tell(&["This project's .assize/policy.toml applies too.".into()]);
            }
            let result = json!({ "hash": constitution.hash(), "constitution": charter.base, "project": charter.project });
            console.document(&result, &charter.base)
        }
        Policy::Test { file } => {
            let constitution = match file {
                Some(file) => runner.kernel().draft(&file)?,
                None => runner.constitution(&cwd()?)?,
            };
            console.tell(&render::cautions(&constitution, &runner.kernel().base_constitution()?));
            let (rules, examples) = (constitution.rules().len(), constitution.test()?);
            let result = json!({ "rules": rules, "examples": examples });
            let (rules, examples) =
                (render::count(rules, "rule"), render::count(examples, "example"));
            console.line(&result, format!("{rules} fit their {examples}."))
        }
        Policy::Set { file, signer: who, .. } => {
            let draft = file.map(|file| runner.kernel().draft(&file)).transpose()?;
            let change = runner.kernel().amendment(draft.as_ref())?;
            console.need_terminal()?;
            console.tell(&render::quoted(&change));
            let in_force = runner.kernel().base_constitution()?;
            if let Some(draft) = &draft {
                console.tell(&render::cautions(draft, &in_force));
                console.tell(&["Your own constitution gains no rules from later releases.".into()]);
            }
            let signer = signer(console, runner.kernel_mut(), &who)?;
            let id = runner.kernel_mut().adopt(&signer, draft.as_ref())?;
            console.line(&json!({ "id": id }), format!("Adopted, as entry {}.", id.short()))
        }
    }
}
