//! `agent`.

use std::path::Path;

use assize_kernel::{AgentScore, Kernel};
use assize_record::identity::ActorKey;
use serde_json::json;

use super::args::Who;
use super::{Console, Result, operators, render};
use crate::json::merged;

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Commission an agent, with an operator's signature, and print its token once
    Add {
        /// Its name, which is never given again
        name: String,
        #[command(flatten)]
        signer: Who,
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
        signer: Who,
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
    let mut kernel = Kernel::open()?;
    match command {
        Agent::Add { name, signer } => {
            kernel.check_agent_name(&name)?;
            let signer = operators::signer(console, &mut kernel, &signer)?;
            let token = kernel.commission(&signer, &name)?;
            console.tell(&[format!(
                "Commissioned {name}. Give it this token in ASSIZE_AGENT_TOKEN. It is not shown again."
            )]);
            console.result(&json!({ "name": name, "token": token }), || vec![token.clone()])
        }
        Agent::Revoke { name } => {
            kernel.dismiss(&name)?;
            console.result(&json!({ "name": name, "revoked": true }), || {
                vec![format!("The token of {name} no longer works. Its record stays.")]
            })
        }
        Agent::List => list(console, &kernel),
        Agent::Key(command) => key(console, &mut kernel, command),
    }
}

fn key(console: &Console, kernel: &mut Kernel, command: Key) -> Result {
    match command {
        Key::Add { actor, key_id, key, signer } => {
            let file = Path::new(&key);
            let key = if file.is_file() { assize_kernel::read_text(file)? } else { key };
            let key = kernel.draft_actor_key(&actor, &key_id, &key)?;
            let signer = operators::signer(console, kernel, &signer)?;
            let id = kernel.register_actor_key(&signer, &key)?;
            console.result(&merged(key, json!({ "id": id })), || {
                vec![format!("Registered {key_id}. {actor} can now sign `{actor}:NONCE` with it.")]
            })
        }
        Key::Revoke { actor, key_id } => {
            kernel.revoke_actor_key(&actor, &key_id)?;
            console.result(&json!({ "actor": actor, "key_id": key_id, "revoked": true }), || {
                vec![format!("The key {key_id} of {actor} no longer works. What it signed stays.")]
            })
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

fn list(console: &Console, kernel: &Kernel) -> Result {
    let agents = kernel.agent_scores()?;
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
