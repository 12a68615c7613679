//! `operator`, `stop` and `resume`, and getting an operator's key unlocked.

use assize_kernel::{Kernel, SHORTEST_PASSPHRASE, Signer};
use serde_json::json;

use super::args::Who;
use super::{Console, Result, render};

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
    let mut kernel = Kernel::open()?;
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
        Operator::RemovePasskey { id } => {
            kernel.remove_passkey(&id)?;
        }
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
    let id = Kernel::open()?.stop(note)?;
    console.result(&json!({ "id": id, "stopped": true }), || {
        vec!["Stopped. Every new action is refused until an operator runs `assize resume`.".into()]
    })
}

pub fn resume(console: &Console, who: &Who) -> Result {
    let mut kernel = Kernel::open()?;
    let signer = signer(console, &mut kernel, who)?;
    let id = kernel.resume(&signer)?;
    console.result(&json!({ "id": id, "stopped": false }), || vec!["Work goes on.".into()])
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
        return Err(
            format!("there is no operator named {name}; there are: {}", names.join(", ")).into()
        );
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
            Some(console.ask(&format!("Operator's name [{login}]: "))?)
                .filter(|name| !name.is_empty())
                .unwrap_or(login)
        }
    };
    Kernel::check_operator_name(&name)?;
    let signer = kernel.enrol(&name, &new_passphrase(console, &name)?, sponsor)?;
    console.tell(&[format!("Enrolled {name}. The passphrase cannot be recovered.")]);
    Ok(signer)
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
    Err("nobody was enrolled; try again with `assize operator add`".into())
}
