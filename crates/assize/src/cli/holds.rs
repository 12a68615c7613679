//! `holds`, `approve`, `deny` and `dismiss`.

use std::collections::HashSet;
use std::process::ExitCode;

use assize_kernel::{HoldState, Signer};
use assize_reason::encoder::LazyEncoder;
use assize_record::Hash;
use assize_record::error::Error;
use assize_record::upkeep::CopyLost;
use assize_runner::{Runner, find_site, open_kernel};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::args::Who;
use super::{actions, grants, graph, memory, operators, organs, progress};
use crate::approval::{Assented, Next, Pending, Signatures, Terms};
use crate::console::{Console, Result, cwd};
use crate::render;

pub fn list(console: &Console) -> Result {
    let mut runner = Runner::open()?;
    let (mut holds, grants) = (runner.current_holds()?, runner.journal().grants()?);
    let answered: Vec<_> = holds.extract_if(.., |hold| hold.state != HoldState::Waiting).collect();
    console.result(&json!({ "holds": holds, "answered": answered, "grants": grants }), || {
        let mut lines = Vec::new();
        for hold in &holds {
            lines.extend([render::hold(hold), format!("  | {}", hold.summary)]);
            lines.extend(render::reasons(&hold.reasons));
            let rules = Vec::from_iter(hold.reasons.iter().map(|it| it.rule.as_str()));
            lines.extend((!rules.is_empty()).then(|| format!("  rules: {}", rules.join(", "))));
            lines
                .extend(hold.approved_by.iter().map(|name| format!("  approved so far by {name}")));
        }
        lines.push(match holds.len() {
            0 => "Nothing waits for you.".into(),
            _ => "Answer with `assize approve ID`, `deny ID` or `dismiss ID`, or one by one with `assize holds --review`.".into(),
        });
        for hold in &answered {
            let state = match hold.state {
                HoldState::Denied => "Denied",
                HoldState::Fallen => "Cannot run, as a claim that it rests on has fallen",
                HoldState::Revoked => "Cannot run, as its agent is revoked",
                HoldState::Moot => "Nothing is at stake any more",
                HoldState::Approved | HoldState::Waiting => "Approved, not yet run",
            };
            lines.push(format!("{state}: {} {}", hold.id.short(), hold.summary));
        }
        lines.extend(grants.iter().map(grants::line));
        lines
    })
}

/// An operator's key, which is unlocked when it first signs.
struct Key<'a> {
    who: &'a Who,
    signer: Option<Signer>,
}

fn open(runner: &Runner, id: &str, terms: Terms) -> Result<Pending> {
    Ok(Pending::open(runner, id, terms, &LazyEncoder::of(runner.machine(), progress::watcher()))?)
}

pub fn approve(console: &Console, ids: &[String], terms: Terms, who: &Who) -> Result<ExitCode> {
    if terms.run && ids.len() > 1 {
        return Err("--run takes one hold, since each may change what the next would lose".into());
    }
    let (mut runner, mut key) = (Runner::open()?, Key { who, signer: None });
    let mut all = ids.iter().map(|id| open(&runner, id, terms)).collect::<Result<Vec<_>>>()?;
    let mut named = HashSet::new();
    all.retain(|it| named.insert(it.hold().id));
    console.need_terminal()?;
    all.iter().for_each(|pending| console.tell(&shown(pending, terms.lifetime)));
    let (mut status, mut results, mut lines) = (ExitCode::SUCCESS, Vec::new(), Vec::new());
    for pending in all {
        let hold = pending.hold().id;
        let assented = match sign(console, &mut runner, pending, &mut key, terms) {
            Ok(Some(Assented::Action(_, Next::Run(caller, action)))) => {
                return actions::execute(console, &mut runner, &caller, (*action).into());
            }
            Ok(Some(assented)) => assented,
            Ok(None) => continue,
            Err(error) => {
                console.tell(&lines);
                return Err(error);
            }
        };
        if terms.run && matches!(assented, Assented::Action(_, Next::StillWaits)) {
            status = actions::REFUSED.into();
        }
        let (result, said) = outcome(hold, assented);
        results.push(result);
        let name = if ids.len() > 1 { format!("{}: ", hold.short()) } else { String::new() };
        lines.extend(said.iter().map(|line| format!("{name}{line}")));
    }
    match results.as_slice() {
        [] => {}
        [one] if ids.len() == 1 => console.result(one, || lines)?,
        _ => console.result(&json!({ "approved": results }), || lines)?,
    }
    Ok(status)
}

/// Shows each hold that waits, and asks what to do with it.
pub fn review(console: &Console, who: &Who) -> Result {
    let (mut runner, mut key) = (Runner::open()?, Key { who, signer: None });
    console.need_terminal()?;
    let mut holds = runner.current_holds()?;
    holds.retain(|hold| hold.state == HoldState::Waiting);
    for (number, hold) in (1..).zip(&holds) {
        let id = hold.id.to_string();
        console.tell(&[String::new(), format!("{number} of {}", holds.len())]);
        let pending = open(&runner, &id, Terms::default());
        console.tell(&match &pending {
            Ok(pending) => shown(pending, None),
            Err(obstacle) => vec![
                format!("Hold {}", render::hold(hold)),
                format!("  | {}", hold.summary),
                format!("  {obstacle}"),
            ],
        });
        let said = match console
            .ask("[a]pprove, [d]eny, dis[m]iss, [s]kip or [q]uit? [s] ")?
            .to_lowercase()
            .as_str()
        {
            "a" | "approve" => pending
                .and_then(|pending| sign(console, &mut runner, pending, &mut key, Terms::default()))
                .map(|signed| signed.map(|it| outcome(hold.id, it).1).unwrap_or_default()),
            "d" | "deny" => {
                let note = console.ask("A note for the agent, if any: ")?;
                runner
                    .kernel_mut()
                    .deny(&id, &note)
                    .map(|_| vec!["Denied.".into()])
                    .map_err(Into::into)
            }
            "m" | "dismiss" => runner
                .kernel_mut()
                .close_hold(&id, false)
                .map(|_| vec!["Dismissed.".into()])
                .map_err(Into::into),
            "q" | "quit" => break,
            _ => Ok(vec!["Skipped.".into()]),
        };
        console.tell(&said.unwrap_or_else(|error| vec![format!("It still waits: {error}")]));
    }
    let left = runner.api.holds()?.iter().filter(|hold| hold.state == HoldState::Waiting).count();
    console
        .line(&json!({ "waiting": left }), format!("Waiting now: {}.", render::count(left, "hold")))
}

/// Signs a hold that has been shown. None if it was a request to forget, which tells its own result.
fn sign(
    console: &Console,
    runner: &mut Runner,
    pending: Pending,
    key: &mut Key<'_>,
    terms: Terms,
) -> Result<Option<Assented>> {
    let (kernel, who) = (runner.kernel_mut(), key.who);
    if let Pending::Memory(review) = &pending {
        let Some(tier) = review.petition.promote_to else {
            return memory::erase(console, kernel, &review.petition.memory.to_string(), who)
                .map(|()| None);
        };
        key.signer = Some(memory::consent_to_promotion(console, kernel, review, tier, who)?);
    }
    let signer = match &mut key.signer {
        Some(signer) => signer,
        none => none.insert(operators::signer(console, kernel, who)?),
    };
    // An agent can open a terminal too, so a secret shows only once the key is unlocked.
    if let Pending::Action(review) = &pending
        && review.masked != review.action
    {
        console.tell(&["With its secrets, the exact action is:".into()]);
        console.tell(&render::action(&review.action));
        if !console.confirm("Sign it?")? {
            return Err("nothing was signed; it waits until you approve or deny it".into());
        }
    }
    Ok(Some(pending.sign(runner, signer, terms)?))
}

/// What a yes came to, as JSON and in words.
fn outcome(hold: Hash, assented: Assented) -> (Value, Vec<String>) {
    match assented {
        Assented::Action(signatures, Next::StillWaits) => (
            signed(hold, signatures).0,
            vec!["Signed. It still waits: `assize holds` says for what.".into()],
        ),
        Assented::Action(signatures, _) => signed(hold, signatures),
        Assented::Attested(act) => {
            (json!(act), vec![format!("Attested, and committed as {}.", act.id.short())])
        }
        Assented::Promoted(id, tier) => {
            let line = format!("Promoted {} to {tier}.", id.short());
            (json!({ "hold": hold, "memory_id": id, "tier": tier }), vec![line])
        }
        Assented::Forgotten(quotes) => (json!({ "quotes": quotes }), vec!["Erased.".into()]),
    }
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

/// Closes holds, and lets losses go.
pub fn dismiss(console: &Console, ids: Vec<String>, all_lost: bool) -> Result {
    let mut runner = Runner::open()?;
    runner.check_not_confined()?;
    let (mut losses, mut holds, limits) =
        (Vec::new(), Vec::new(), runner.kernel().base_constitution()?.limits);
    for id in ids {
        match runner.journal().named::<CopyLost>(&id)? {
            Some(_) => losses.push(id),
            None => holds.push(
                runner
                    .journal()
                    .live_hold(&id, &limits)
                    .map_err(|error| match error {
                        Error::Input(_) => Error::Input(format!(
                            "{id} is no loss and no hold; `assize status` lists those"
                        )),
                        error => error,
                    })?
                    .id(),
            ),
        }
    }
    holds.sort();
    holds.dedup();
    if all_lost {
        let (store, workspace) = (runner.store()?, runner.workspace_with_history(&cwd()?)?);
        let lost = match find_site(runner.machine(), &cwd()?)?.workspace {
            Some(_) => runner.lost(&store, &workspace)?,
            None => runner.lost_anywhere(&store)?,
        };
        losses.extend(lost.iter().map(|loss| loss.id.to_string()));
    }
    let names = Vec::from_iter(runner.dismiss(&losses)?.into_iter().map(|loss| loss.name));
    holds
        .iter()
        .try_for_each(|id| runner.kernel_mut().close_hold(&id.to_string(), false).map(drop))?;
    console.result(&json!({ "dismissed": names, "holds": holds }), || {
        let lost = names
            .iter()
            .map(|name| format!("Dismissed {name}. Its copy now expires as any other does."));
        let held = holds
            .iter()
            .map(|id| format!("Dismissed hold {}. A later try is judged anew.", id.short()));
        render::list(lost.chain(held), "Nothing is lost here.")
    })
}

/// What the operator signs for. The stakes come last, next to the prompt.
fn shown(pending: &Pending, lifetime: Option<SignedDuration>) -> Vec<String> {
    let hold = pending.hold();
    let mut lines = vec![format!("Hold {}", render::hold(hold))];
    let review = match pending {
        Pending::Action(review) => review,
        Pending::Act(review) => {
            let why = format!(
                "It is held because {}. Your name will be sealed on it.",
                review.branch.describe()
            );
            return [
                lines,
                render::signals(&review.signals),
                render::reasoning(&review.reasoning),
                vec![why],
            ]
            .concat();
        }
        Pending::Memory(_) => return [lines, vec![format!("  {}", hold.summary)]].concat(),
    };
    lines.push(format!("  purpose: {}", hold.purpose));
    lines.extend(
        (hold.state == HoldState::Denied)
            .then(|| "  It has been denied, and this overrules that.".into()),
    );
    lines.extend(render::action(&review.masked));
    lines.extend(organs::shown(&review.redefinitions));
    lines.extend(hold.reasons.iter().flat_map(render::stakes));
    if hold.reasons.is_empty() {
        lines.push("  Nothing is at stake any more.".into());
    }
    if let Some(lifetime) = lifetime {
        let grant = |lifted| format!("  For {lifetime:#} in this workspace, this lifts {lifted}.");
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
