//! Epochs: long working windows, each bracketed by two signed checkpoints of the log.

use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Tag};
use assize_ledger::witness::Kept;
use assize_record::error::{Error, Result, within};
use assize_record::identity::{Epoch, EpochSeal};
use assize_record::limits;
use assize_runner::mask_for_prose;
use serde_json::{Value, json};

/// Its name, or else its entry's id.
pub fn epoch_id(entry: &Filed<Epoch>) -> String {
    entry.body.name.clone().unwrap_or_else(|| entry.id.to_string())
}

/// The newest epoch that a session opened and nobody has sealed.
pub fn unsealed_epoch(journal: Journal<'_>, session: &str) -> Result<Option<Filed<Epoch>>> {
    journal.first_back(Tag::Session(session), |epoch| Ok(!journal.has(Tag::Settles(epoch.id))?))
}

/// Opens a window. Any later session of the same agent can seal it.
pub fn open_epoch(
    kernel: &mut Kernel,
    caller: &Caller,
    name: Option<&str>,
    purpose: Option<&str>,
    nonce: Option<&str>,
) -> Result<Filed<Epoch>> {
    let named = name.map(|name| epoch_tag(kernel, caller, name)).transpose()?;
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let epoch = Epoch {
        summary: mask.text(&kernel.note(purpose.unwrap_or(&caller.purpose))?),
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        name: name.map(|name| mask.text(name)),
        checkpoint: kernel.ledger().checkpoint()?,
    };
    kernel.write(|tx| {
        if named.map_or(Ok(false), |named| tx.journal().has(named))? {
            let fault = "you have had an epoch of that name; give another epoch_id, or none";
            return Err(Error::Refused(fault.into()));
        }
        let mut tags = vec![Tag::Session(&caller.session)];
        tags.extend(named.into_iter().chain(tx.journal().unused_nonce(nonce)?));
        tx.append(Chain::Agent(&caller.agent), &tags, epoch, &[])
    })
}

/// Seals the agent's epoch `id` or, with none, the session's open one, and gives all that a stranger
/// needs to check it. One that is sealed already gives the same window again.
pub fn seal_epoch(kernel: &mut Kernel, caller: &Caller, id: Option<&str>) -> Result<Value> {
    let epoch = epoch_meant(kernel, caller, id)?;
    let (opened, checkpoint) = (epoch.body.checkpoint.clone(), kernel.ledger().checkpoint()?);
    let (first, size) = (epoch.seq, Kept::read(&checkpoint)?.size());
    let consistency = kernel.ledger().reader().consistency(Kept::read(&opened)?.size(), size)?;
    let last = size.saturating_sub(1);
    let summary = format!("of epoch {}: entries {first} to {last}", epoch.id.short());
    let seal = EpochSeal { summary, epoch: epoch.id, first, last, opened, checkpoint, consistency };
    let tags = [Tag::Session(&caller.session), Tag::Settles(epoch.id)];
    let Filed { id, seq, body, .. } = kernel.write(|tx| {
        let earlier = tx.journal().last(Tag::Settles(epoch.id))?;
        earlier.map_or_else(|| tx.append(Chain::Agent(&caller.agent), &tags, seal, &[]), Ok)
    })?;
    Ok(json!({
        "epoch_id": epoch_id(&epoch), "entry_id": id, "window": [body.first, body.last],
        "checkpoint": body.checkpoint, "proof": kernel.ledger().prove(seq)?,
        "verifier_key": kernel.ledger().verifier_key()?,
    }))
}

fn epoch_meant(kernel: &Kernel, caller: &Caller, id: Option<&str>) -> Result<Filed<Epoch>> {
    let journal = kernel.journal();
    let found = match id {
        None => unsealed_epoch(journal, &caller.session)?,
        Some(id) => match journal.last(epoch_tag(kernel, caller, id)?)? {
            None => journal.named(id)?,
            named => named,
        },
    };
    let none = "there is no such epoch; pass the epoch_id that mode epoch_open gave you";
    found.filter(|epoch| epoch.body.agent == caller.agent).ok_or_else(|| Error::Input(none.into()))
}

/// Keyed, since a name is an agent's word and could be guessed.
fn epoch_tag(kernel: &Kernel, caller: &Caller, name: &str) -> Result<Tag<'static>> {
    within("epoch_id", name, limits::NAME_BYTES)?;
    Ok(Tag::Keyed("epoch", kernel.machine().keyed_hash(&format!("epoch {} {name}", caller.agent))?))
}
