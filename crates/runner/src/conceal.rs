//! An action is sealed with its secrets masked, yet what runs must be byte for byte what was judged.
//! So its exact text waits outside the ledger, under a hash that the verdict names.

use std::fs;
use std::time::Duration;

use assize_gate::Constitution;
use assize_kernel::{Filed, Journal, Machine, Mask, remove_if_present};
use assize_record::body::Judgment;
use assize_record::error::{Error, Result};
use assize_record::{Action, Case, Form, Hash, Observed, Step, Target, Verb, limits, text};
use assize_secrets::MASK;

/// The folder of the store that holds those texts.
const PENDING: &str = "pending";
const HIDDEN_FROM_A_RULE: &str = "a rule bears on a part of its target that is masked as a secret; \
    if that is none, have the user give it a setting's name in `.env`, such as APP_NAME";

/// An action as it is sealed.
pub struct Concealed {
    /// The hash of the exact action.
    pub hash: Hash,
    pub(crate) summary: String,
    /// The action as JSON, masked.
    pub(crate) text: String,
    /// The exact JSON, where that differs.
    exact: Option<String>,
}

/// Masks an action. Of one that writes to a credential file, all the content is masked.
pub fn conceal(
    machine: &Machine,
    mask: &Mask,
    action: &Action,
    writes_credential: bool,
) -> Result<Concealed> {
    let mut masked = action.clone();
    masked.steps.iter_mut().for_each(|step| mask_step(mask, step, writes_credential));
    let (text, exact) = (as_json(&masked)?, as_json(action)?);
    let exact = (exact != text).then_some(exact);
    // A plain hash beside the masked text would let a reader guess a weak password.
    let hash = exact.as_ref().map_or(Ok(Hash::of(&text)), |exact| machine.keyed_hash(exact))?;
    let note = if writes_credential { " (it writes credentials)" } else { "" };
    Ok(Concealed { hash, summary: masked.summary() + note, text, exact })
}

/// Masks the names in a case's effects. The gate judges what is sealed, so a case from which
/// that would hide a finding is refused.
pub(crate) fn conceal_effects(
    machine: &Machine,
    mask: &Mask,
    constitution: &Constitution,
    mut case: Case,
) -> Result<Case> {
    let mut effects = case.effects.clone();
    for Observed { effect, facts } in &mut effects {
        for (_, value) in &mut facts.destination.settings {
            *value = masked_setting(machine, mask, value)?;
        }
        // These are commits' messages.
        for lost in facts.loss.items.iter_mut().filter(|_| effect.verb == Verb::Destroy) {
            lost.name = mask.text(&lost.name);
        }
        effect.by = masked_name(machine, mask, &effect.by.to_string())?.into();
        if let Target::Named(name) | Target::Unknown(name) = &mut effect.target {
            *name = masked_name(machine, mask, name)?;
        }
    }
    if effects == case.effects {
        return Ok(case);
    }
    let findings = |case: &Case| {
        let ruling = constitution.judge(case);
        let mut rules = Vec::from_iter(ruling.held.into_iter().map(|held| held.rule));
        rules.sort();
        (ruling.verdict, rules)
    };
    let exact = findings(&case);
    case.effects = effects;
    if findings(&case) != exact {
        case.form = Form::Unparsed(HIDDEN_FROM_A_RULE.into());
    }
    Ok(case)
}

/// Each mask carries a digest of the name, so that a grant for one target covers no other.
fn masked_name(machine: &Machine, mask: &Mask, name: &str) -> Result<String> {
    let mut masked = mask.text(name);
    if masked != name {
        masked = masked.replace(MASK, &format!("[masked:{}]", machine.keyed_hash(name)?.short()));
    }
    Ok(text::clip(&masked, limits::NAME_BYTES).into_owned())
}

/// Likewise. Values that differ only past the cut still differ.
fn masked_setting(machine: &Machine, mask: &Mask, value: &str) -> Result<String> {
    let masked = masked_name(machine, mask, value)?;
    if masked.len() <= limits::NAME_BYTES && !masked.ends_with('…') {
        return Ok(masked);
    }
    Ok(format!("{masked} #{}", machine.keyed_hash(value)?.short()))
}

/// The same action for a session that opted out. Its hash is keyed, so that no command can be
/// guessed from it, and a line feed keeps it apart from the same action in any other session.
pub fn conceal_wholly(machine: &Machine, action: Concealed) -> Result<Concealed> {
    let text = action.text + "\n";
    let exact = action.exact.map_or_else(|| text.clone(), |exact| exact + "\n");
    Ok(Concealed {
        hash: machine.keyed_hash(&exact)?,
        summary: action.summary,
        text,
        exact: Some(exact),
    })
}

/// Keeps the exact bytes of a masked action outside the ledger, for as long as it may run.
pub fn keep_exact(machine: &Machine, action: &Concealed, seconds: u32) -> Result<()> {
    let Some(exact) = &action.exact else { return Ok(()) };
    let folder = machine.folder(PENDING)?;
    for file in fs::read_dir(&folder).map_err(Error::io(&folder))?.flatten() {
        let age = file.metadata().and_then(|status| status.modified()).map(|t| t.elapsed());
        if matches!(age, Ok(Ok(age)) if age > Duration::from_secs(seconds.into())) {
            // Another process may have been quicker.
            fs::remove_file(file.path()).ok();
        }
    }
    machine.write_once(PENDING, &action.hash.to_string(), exact.as_bytes())
}

/// Removes the exact bytes of an action, if they were kept.
pub fn drop_exact(machine: &Machine, hash: Hash) -> Result<()> {
    remove_if_present(&machine.store.join(PENDING).join(hash.to_string()))
}

/// Removes each exact action that holds `text`, and each verdict that waits for a host's shell with it.
pub fn drop_exact_with(machine: &Machine, text: &str) -> Result<()> {
    let spelled = serde_json::to_string(text)?;
    let spelled = spelled.get(1..spelled.len() - 1).unwrap_or(text);
    let [pending, turns] = [PENDING, "turns"].map(|name| machine.store.join(name));
    let folders = [pending, turns, crate::confine::prepare_tickets(machine)?];
    let files = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    let mut holding =
        files.filter(|path| fs::read_to_string(path).is_ok_and(|it| it.contains(spelled)));
    holding.try_for_each(|path| remove_if_present(&path))
}

/// The exact action with this hash, given the text that was sealed.
pub fn exact_action(machine: &Machine, hash: Hash, sealed: Option<String>) -> Result<Action> {
    let keyed = |text: &String| machine.keyed_hash(text).is_ok_and(|keyed| keyed == hash);
    let kept = || {
        fs::read_to_string(machine.store.join(PENDING).join(hash.to_string())).ok().filter(keyed)
    };
    let text = sealed
        .filter(|text| Hash::of(text) == hash || keyed(text))
        .or_else(kept)
        .ok_or_else(|| {
            Error::Refused(
                "the exact text of that action is no longer kept; propose it again".into(),
            )
        })?;
    Ok(serde_json::from_str(&text)?)
}

fn mask_step(mask: &Mask, step: &mut Step, writes_credential: bool) {
    let contents = match step {
        Step::Run(text) | Step::Start(text) | Step::Commit { message: text } => vec![text],
        Step::Write { content: text, .. } | Step::Patch(text) => vec![text],
        Step::Replace { old, new, .. } => vec![old, new],
        Step::Call { arguments, .. } if !writes_credential => return mask.json(arguments),
        Step::Call { arguments, .. } => return *arguments = MASK.into(),
        Step::Read { .. } | Step::Undo(_) => return,
    };
    for text in contents {
        *text = if writes_credential { MASK.into() } else { mask.text(text) };
    }
}

/// One spelling for one action. RFC 8785 would refuse the large integers that tools pass as ids.
fn as_json(action: &Action) -> Result<String> {
    let mut value = serde_json::to_value(action)?;
    value.sort_all_objects();
    Ok(value.to_string())
}

/// The exact action of a verdict.
pub fn judged_action(journal: Journal<'_>, verdict: &Filed<Judgment>) -> Result<Action> {
    exact_action(
        journal.machine,
        verdict.body.case.action,
        journal.attachment(verdict.seq, "action")?,
    )
}
