//! What an auditor should look at: where the record proves less than it usually does.

use std::collections::{HashMap, HashSet};

use assize_kernel::{Filed, UNJUDGED};
use assize_ledger::Sealed;
use assize_ledger::excerpt::Page;
use assize_ledger::witness::Dispute;
use assize_record::act::Act;
use assize_record::body::{Authority, Notice, Receipt, Start};
use assize_record::error::Result;
use assize_record::{Hash, Timestamp};
use serde::Serialize;

use super::{WITHHELD, pointed_at};

/// Where a body names the client on whose word it rests.
const REPORTER: [&str; 2] = ["/reported_by", "/case/reported_by"];

/// Why something is flagged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    /// A witness refused the log.
    WitnessRefused,
    /// A held action was put to a host's own prompt.
    HostConfirmed,
    /// Something changed, or may have, and no receipt says what.
    NoReceipt,
    /// An act's standards are not proved to have come before its evidence.
    NotBlind,
    /// Text was erased.
    Erasure,
    /// A session opted out, so the ledger has only hashes of what it did.
    Withheld,
    /// The facts came from a remote client, and the kernel did not see them itself.
    ClientReported,
    /// The kernel warned the operator.
    Notice,
}

/// One thing to look at.
#[derive(Clone, Debug, Serialize)]
pub struct Flag {
    /// Why.
    pub concern: Concern,
    /// The place of the entry that shows it.
    pub seq: u64,
    /// When that was sealed.
    pub time: Timestamp,
    /// The action, act or decision that it is about.
    pub about: Option<Hash>,
    /// What happened.
    pub text: String,
}

#[derive(Default)]
pub(super) struct Flagger {
    flags: Vec<Flag>,
    /// The actions that have begun and not ended, each with the flag that it gets if it never does.
    open: HashMap<Hash, (Start, Flag)>,
    /// The snapshot on which the last receipt of each workspace ended.
    left: HashMap<String, Hash>,
    /// The sessions that are flagged as withheld.
    withheld: HashSet<String>,
    /// The clients that are flagged, each with the chain in which it reported.
    clients: HashSet<(String, String)>,
}

impl Flagger {
    /// Takes the next entry. Of those outside the window, only what it rests on can be flagged.
    pub fn take(&mut self, page: &Page, within: bool) -> Result<()> {
        let sealed = &page.sealed;
        if let Some(Filed { body: Act { model: None, agent, reasoning, .. }, .. }) =
            Filed::if_kind(sealed)?
        {
            let text = format!("{agent} wrote it: {}", reasoning.framing.logic.question);
            self.flags.push(flag(sealed, Concern::NotBlind, Some(sealed.id), text));
        }
        let erased = page.erases()?;
        if !erased.is_empty() {
            let names: Vec<_> =
                erased.iter().map(|(seq, name)| format!("{name} of entry {seq}")).collect();
            let text = format!("Erased: {}.", names.join(", "));
            self.flags.push(flag(sealed, Concern::Erasure, pointed_at(sealed).next(), text));
        }
        if let Some(Filed { body: Dispute { summary, .. }, .. }) = Filed::if_kind(sealed)? {
            self.flags.push(flag(sealed, Concern::WitnessRefused, None, summary));
        }
        if sealed.entry.kind == WITHHELD {
            self.left.clear();
            let session = sealed.entry.body.get("session").and_then(|it| it.as_str());
            if let Some(session) = session.filter(|it| self.withheld.insert((*it).into())) {
                let text = format!("Session {session}, in the chain {}.", sealed.entry.chain);
                self.flags.push(flag(sealed, Concern::Withheld, None, text));
            }
        }
        if !within {
            return Ok(());
        }
        let (body, chain) = (&sealed.entry.body, &sealed.entry.chain);
        if let Some(client) = REPORTER.iter().find_map(|pointer| body.pointer(pointer)?.as_str())
            && self.clients.insert((client.into(), chain.clone()))
        {
            let text = format!("The client {client} reports facts in {chain}, from here on.");
            self.flags.push(flag(sealed, Concern::ClientReported, None, text));
        }
        if let Some(Filed { body: Notice { text, action, .. }, .. }) = Filed::if_kind(sealed)? {
            let concern =
                if text.ends_with(UNJUDGED) { Concern::NoReceipt } else { Concern::Notice };
            self.flags.push(flag(sealed, concern, action, text));
        }
        if let Some(start) = Filed::if_kind(sealed)? {
            self.start(sealed, start);
        }
        if let Some(Filed { body, .. }) = Filed::if_kind(sealed)? {
            self.receipt(sealed, &body);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Flag> {
        self.flags.extend(self.open.into_values().map(|(_, flag)| flag));
        self.flags.sort_by_key(|flag| flag.seq);
        self.flags
    }

    fn start(&mut self, sealed: &Sealed, filed: Filed<Start>) {
        let (action, start) = (filed.action(), filed.body);
        let Start { summary, agent, .. } = &start;
        if let Some(before) = start.before
            && self.left.remove(&start.place()).is_some_and(|left| left != before)
            && covers_only_the_workspace(&start)
        {
            let text = format!(
                "Something in {} was changed or touched after the last receipt there, and before \
                 `{summary}`.",
                start.place()
            );
            self.flags.push(flag(sealed, Concern::NoReceipt, Some(action), text));
        }
        let text = format!("{agent} began `{summary}`, and the window has no receipt of it.");
        self.open.insert(action, (start, flag(sealed, Concern::NoReceipt, Some(action), text)));
    }

    fn receipt(&mut self, sealed: &Sealed, receipt: &Receipt) {
        let Receipt { action, summary, authority, ending, changed, snapshots, .. } = receipt;
        if let Some((start, _)) = self.open.remove(action)
            && let Some([_, after]) = snapshots
            && covers_only_the_workspace(&start)
            && receipt.overlaps.is_empty()
        {
            self.left.insert(start.place(), *after);
        } else if snapshots.is_some() {
            // Its snapshots cannot be set beside the next action's, or its workspace is not known.
            self.left.clear();
        }
        let mut raise = |concern, text| self.flags.push(flag(sealed, concern, Some(*action), text));
        match authority {
            Authority::HostConfirmed => {
                raise(Concern::HostConfirmed, format!("`{summary}` ran on a yes at the prompt."));
            }
            Authority::HostAsked => {
                raise(
                    Concern::HostConfirmed,
                    format!("`{summary}` was asked, and no answer was seen."),
                );
            }
            _ => {}
        }
        if !ending.was_seen() && *changed > 0 {
            let text =
                format!("Nobody saw `{summary}` end, so its {changed} changes may be another's.");
            raise(Concern::NoReceipt, text);
        }
    }
}

/// Whether the action's snapshots hold the workspace and no more, so that equal ids mean equal states.
fn covers_only_the_workspace(start: &Start) -> bool {
    start.workspace.is_some() && start.outside.is_empty() && start.open.is_empty()
}

fn flag(
    Sealed { entry, .. }: &Sealed,
    concern: Concern,
    about: Option<Hash>,
    text: String,
) -> Flag {
    Flag { concern, seq: entry.seq, time: entry.time, about, text }
}
