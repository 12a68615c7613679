//! `agent`.

use assize_kernel::{AgentScore, Kernel};
use serde_json::json;

use super::args::Who;
use super::{Console, Result, operators, render};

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
        let none = "No agent yet. Commission one with `assize agent add NAME`.";
        lines.chain(agents.is_empty().then(|| none.into())).collect()
    })
}
