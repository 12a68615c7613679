//! `holds`, `approve`, `deny` and `revoke`.

use std::process::ExitCode;

use assize_kernel::inbox::{Pending, Terms};
use assize_kernel::{ActReview, HoldState, Kernel, Review, Signer};
use jiff::SignedDuration;
use serde_json::json;

use super::args::Who;
use super::{actions, graph, memory, operators, organs, progress};
use crate::console::{Console, Result};
use crate::render;

pub fn list(console: &Console) -> Result {
    let kernel = Kernel::open()?;
    let (mut holds, grants) = (kernel.holds()?, kernel.grants()?);
    let answered: Vec<_> = holds.extract_if(.., |hold| hold.state != HoldState::Waiting).collect();
    console.result(&json!({ "holds": holds, "answered": answered, "grants": grants }), || {
        let mut lines = Vec::new();
        for hold in &holds {
            lines.extend([render::hold(hold), format!("  | {}", hold.summary)]);
            lines.extend(render::reasons(&hold.reasons));
            lines
                .extend(hold.approved_by.iter().map(|name| format!("  approved so far by {name}")));
        }
        lines.push(match holds.len() {
            0 => "Nothing waits for you.".into(),
            _ => "Answer with `assize approve ID` or `assize deny ID`.".into(),
        });
        for hold in &answered {
            let state = match hold.state {
                HoldState::Denied => "Denied",
                HoldState::Fallen => "Cannot run, as a claim that it rests on has fallen",
                HoldState::Approved | HoldState::Waiting => "Approved, not yet run",
            };
            lines.push(format!("{state}: {} {}", hold.id.short(), hold.summary));
        }
        for grant in &grants {
            let (id, says) = (grant.id.short(), &grant.body.says);
            let (rule, until) = (&says.rule, render::time(says.expires));
            let target = says.destination.of(&says.target);
            lines.push(format!(
                "Grant {id}: {rule} on {target} in {}, until {until}",
                says.workspace
            ));
        }
        lines
    })
}

pub fn approve(
    console: &Console,
    id: &str,
    run: bool,
    lifetime: Option<SignedDuration>,
    who: &Who,
) -> Result<ExitCode> {
    let mut kernel = Kernel::open()?;
    let encoder = kernel.encoder(progress::watcher());
    let review = match kernel.pending(id, Terms { run, lifetime }, &encoder)? {
        Pending::Action(review) => *review,
        Pending::Act(review) => return attest(console, &mut kernel, *review, who),
        Pending::Memory(review) => {
            return memory::approve(console, &mut kernel, &review, who).map(|()| ExitCode::SUCCESS);
        }
    };
    let signer = consent(console, &mut kernel, &review, lifetime, who)?;
    let hold = review.hold.id;
    let (result, mut lines) = match lifetime {
        Some(lifetime) => {
            let grants = kernel.grant(&signer, &review, lifetime)?;
            let ids = grants.iter().map(|grant| grant.id.short());
            let lines =
                ids.map(|id| format!("Granted. To end it early: assize revoke {id}")).collect();
            (json!({ "hold": hold, "grants": grants }), lines)
        }
        None => {
            let approval = kernel.approve(&signer, &review)?;
            let until = render::time(approval.body.says.expires);
            let result =
                json!({ "hold": hold, "id": approval.id, "expires": approval.body.says.expires });
            (
                result,
                vec![format!("Approved. When it is tried again it passes once, until {until}.")],
            )
        }
    };
    if kernel.review(id).is_ok_and(|now| now.hold.state == HoldState::Waiting) {
        lines = vec!["Signed. It still waits: `assize holds` says for what.".into()];
    }
    if !run {
        console.result(&result, || lines)?;
        return Ok(ExitCode::SUCCESS);
    }
    // The person may have taken a while to sign.
    kernel.check_runs_as_held(&review)?;
    actions::execute(console, &mut kernel, &review.caller(), review.action.into())
}

/// Shows a held action, and unlocks the key of the operator who agrees to it.
fn consent(
    console: &Console,
    kernel: &mut Kernel,
    review: &Review,
    lifetime: Option<SignedDuration>,
    who: &Who,
) -> Result<Signer> {
    console.need_terminal()?;
    console.tell(&shown(review, lifetime));
    let signer = operators::signer(console, kernel, who)?;
    // An agent can open a terminal too, so a secret shows only once the key is unlocked.
    if review.masked != review.action {
        console.tell(&["With its secrets, the exact action is:".into()]);
        console.tell(&render::action(&review.action));
        if !console.confirm("Sign it?")? {
            return Err("nothing was signed; it waits until you approve or deny it".into());
        }
    }
    Ok(signer)
}

fn attest(
    console: &Console,
    kernel: &mut Kernel,
    review: ActReview,
    who: &Who,
) -> Result<ExitCode> {
    console.need_terminal()?;
    console.tell(&[format!("Hold {}", render::hold(&review.hold))]);
    console.tell(&render::signals(&review.signals));
    console.tell(&render::reasoning(&review.reasoning));
    console.tell(&[format!(
        "It is held because {}. Your name will be sealed on it.",
        review.branch.describe()
    )]);
    let signer = operators::signer(console, kernel, who)?;
    let decision = kernel.attest(&signer, review)?;
    console.result(&decision, || {
        vec![format!("Attested, and committed as {}.", decision.id.short())]
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn deny(console: &Console, id: &str, note: &str) -> Result {
    let hold = Kernel::open()?.deny(id, note)?;
    console.result(&json!({ "hold": hold, "state": HoldState::Denied }), || {
        vec![format!("Denied {}.", hold.short())]
    })
}

pub fn revoke(console: &Console, id: &str) -> Result {
    let grant = Kernel::open()?.revoke(id)?;
    console.result(&json!({ "revoked": grant }), || vec![format!("Revoked {}.", grant.short())])
}

/// What the operator signs for. The stakes come last, next to the prompt.
fn shown(review: &Review, lifetime: Option<SignedDuration>) -> Vec<String> {
    let hold = &review.hold;
    let mut lines =
        vec![format!("Hold {}", render::hold(hold)), format!("  purpose: {}", hold.purpose)];
    lines.extend(render::action(&review.masked));
    lines.extend(organs::shown(&review.redefinitions));
    lines.extend(hold.reasons.iter().flat_map(render::stakes));
    if hold.reasons.is_empty() {
        lines.push("  Nothing is at stake any more.".into());
    }
    if let Some(lifetime) = lifetime {
        let grant = |(rule, target)| {
            format!(
                "  For {lifetime:#}, rule {rule} will not hold any action on {target} in this workspace."
            )
        };
        lines.extend(review.grantable().map(grant));
    }
    if review.is_reported() {
        lines.push("These facts are as its client reported them.".into());
    }
    lines.extend(review.grounds.iter().map(|it| format!("It rests on {}.", graph::ground(it))));
    lines
}
