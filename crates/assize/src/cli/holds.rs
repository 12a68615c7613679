//! `holds`, `approve`, `deny` and `revoke`.

use std::process::ExitCode;

use assize_kernel::{HoldState, Kernel, Signer};
use assize_reason::acts::ActReview;
use assize_reason::encoder::LazyEncoder;
use assize_record::Hash;
use assize_runner::{Review, Runner, open_kernel};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::args::Who;
use super::{actions, graph, memory, operators, organs, progress};
use crate::approval::{Assented, Next, Pending, Signatures, Terms};
use crate::console::{Console, Result};
use crate::render;

pub fn list(console: &Console) -> Result {
    let runner = Runner::open()?;
    let (mut holds, grants) = (runner.api.holds()?, runner.journal().grants(None)?);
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
    let (mut runner, terms) = (Runner::open()?, Terms { run, lifetime });
    let encoder = LazyEncoder::of(runner.machine(), progress::watcher());
    let (pending, kernel) = (Pending::open(&runner, id, terms, &encoder)?, runner.kernel_mut());
    console.need_terminal()?;
    let (hold, signer) = match &pending {
        Pending::Action(review) => {
            (review.stakes.hold.id, consent(console, kernel, review, lifetime, who)?)
        }
        Pending::Act(review) => (review.hold.id, consent_to_act(console, kernel, review, who)?),
        Pending::Memory(review) => {
            let hold = &review.hold;
            console.tell(&[format!("Hold {}", render::hold(hold)), format!("  {}", hold.summary)]);
            let Some(tier) = review.petition.promote_to else {
                let id = review.petition.memory.to_string();
                return memory::erase(console, kernel, &id, who).map(|()| ExitCode::SUCCESS);
            };
            (hold.id, memory::consent_to_promotion(console, kernel, review, tier, who)?)
        }
    };
    let mut status = ExitCode::SUCCESS;
    let (result, lines) = match pending.sign(&mut runner, &signer, terms)? {
        Assented::Action(_, Next::Run(caller, action)) => {
            return actions::execute(console, &mut runner, &caller, (*action).into());
        }
        Assented::Action(signatures, Next::Passes) => signed(hold, signatures),
        Assented::Action(signatures, Next::StillWaits) => {
            status = if run { actions::REFUSED.into() } else { status };
            let line = "Signed. It still waits: `assize holds` says for what.";
            (signed(hold, signatures).0, vec![line.into()])
        }
        Assented::Attested(act) => {
            (json!(act), vec![format!("Attested, and committed as {}.", act.id.short())])
        }
        Assented::Promoted(id, tier) => {
            let line = format!("Promoted {} to {tier}.", id.short());
            (json!({ "hold": hold, "memory_id": id, "tier": tier }), vec![line])
        }
        Assented::Forgotten(quotes) => (json!({ "quotes": quotes }), vec!["Erased.".into()]),
    };
    console.result(&result, || lines)?;
    Ok(status)
}

/// Shows a held action, and unlocks the key of the operator who agrees to it.
fn consent(
    console: &Console,
    kernel: &mut Kernel,
    review: &Review,
    lifetime: Option<SignedDuration>,
    who: &Who,
) -> Result<Signer> {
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

fn consent_to_act(
    console: &Console,
    kernel: &mut Kernel,
    review: &ActReview,
    who: &Who,
) -> Result<Signer> {
    console.tell(&[format!("Hold {}", render::hold(&review.hold))]);
    console.tell(&render::signals(&review.signals));
    console.tell(&render::reasoning(&review.reasoning));
    console.tell(&[format!(
        "It is held because {}. Your name will be sealed on it.",
        review.branch.describe()
    )]);
    operators::signer(console, kernel, who)
}

/// What was signed for an action, as JSON and in words.
fn signed(hold: Hash, signatures: Signatures) -> (Value, Vec<String>) {
    match signatures {
        Signatures::Grants(grants) => {
            let line = |id: Hash| format!("Granted. To end it early: assize revoke {}", id.short());
            (
                json!({ "hold": hold, "grants": grants }),
                grants.iter().map(|it| line(it.id)).collect(),
            )
        }
        Signatures::Approval(approval) => {
            let (id, expires) = (approval.id, approval.body.says.expires);
            let until = render::time(expires);
            let line = format!("Approved. When it is tried again it passes once, until {until}.");
            (json!({ "hold": hold, "id": id, "expires": expires }), vec![line])
        }
    }
}

pub fn deny(console: &Console, id: &str, note: &str) -> Result {
    let hold = open_kernel()?.deny(id, note)?;
    console.result(&json!({ "hold": hold, "state": HoldState::Denied }), || {
        vec![format!("Denied {}.", hold.short())]
    })
}

pub fn revoke(console: &Console, id: &str) -> Result {
    let grant = open_kernel()?.revoke(id)?;
    console.result(&json!({ "revoked": grant }), || vec![format!("Revoked {}.", grant.short())])
}

/// What the operator signs for. The stakes come last, next to the prompt.
fn shown(review: &Review, lifetime: Option<SignedDuration>) -> Vec<String> {
    let hold = &review.stakes.hold;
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
        lines.extend(review.stakes.grantable().map(grant));
    }
    if review.is_reported() {
        lines.push("These facts are as its client reported them.".into());
    }
    lines.extend(
        review.stakes.case.grounds.iter().map(|it| format!("It rests on {}.", graph::ground(it))),
    );
    lines
}
