//! Records as lines for a person.

use assize_kernel::{Decision, Hold};
use assize_record::body::{Authority, Receipt};
use assize_record::{
    Action, Change, ChangeKind, Enforced, Hash, Network, Reason, Step, Timestamp, Verdict, Why,
};
use jiff::tz::TimeZone;

/// How many changes are listed before the rest are counted.
const SHOWN_CHANGES: usize = 40;

pub fn time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A number with its noun, in the singular or the plural.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match (number.try_into().unwrap_or(u64::MAX), noun) {
        (1, _) => format!("1 {noun}"),
        (number, "entry") => format!("{number} entries"),
        (number, _) => format!("{number} {noun}s"),
    }
}

/// The lines of a list, or `none` if it is empty.
pub fn list(lines: impl IntoIterator<Item = String>, none: &str) -> Vec<String> {
    let lines = Vec::from_iter(lines);
    if lines.is_empty() { vec![none.into()] } else { lines }
}

/// Each section that has lines, under its heading.
pub fn sections<'a>(sections: impl IntoIterator<Item = (&'a str, Vec<String>)>) -> Vec<String> {
    let filled = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    filled.flat_map(|(heading, lines)| [vec![heading.into()], lines].concat()).collect()
}

pub fn indent(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {}", line.as_ref())).collect()
}

/// Text of several lines, set off so that it cannot pass for ours.
pub fn quoted(text: &str) -> Vec<String> {
    let lines = text.strip_suffix('\n').unwrap_or(text).split('\n');
    lines.map(|line| format!("  | {}", line.replace('\t', "    "))).collect()
}

pub fn reasons(reasons: &[Reason]) -> Vec<String> {
    let mut lines = Vec::new();
    for reason in reasons {
        lines.extend(stakes(reason));
        lines.push(format!("    {}", reason.next));
    }
    lines
}

/// A reason without its advice to the agent.
pub fn stakes(Reason { floor, fact, lost, .. }: &Reason) -> Vec<String> {
    let lost = lost.iter().map(|lost| format!("    would lose {lost}"));
    [format!("  {floor}: {fact}")].into_iter().chain(lost).collect()
}

pub fn decision(decision: &Decision) -> Vec<String> {
    verdict(decision.verdict, decision.id, &decision.reasons, decision.hold_id)
}

pub fn verdict(verdict: Verdict, id: Hash, why: &[Reason], hold: Option<Hash>) -> Vec<String> {
    let mut lines = vec![format!("{verdict} {}", id.short())];
    lines.extend(reasons(why));
    lines.extend(
        hold.map(|hold| format!("  A person can allow it: assize approve {}", hold.short())),
    );
    lines
}

/// The changes, of which there are `total`.
pub fn changes(changes: &[Change], total: u64) -> Vec<String> {
    listed(changes, total, ["created", "modified", "deleted"])
}

/// What an undo does about these changes.
pub fn reversals(changes: &[Change]) -> Vec<String> {
    listed(changes, changes.len() as u64, ["removes", "reverts", "restores"])
}

fn listed(changes: &[Change], total: u64, [created, modified, deleted]: [&str; 3]) -> Vec<String> {
    let line = |Change { path, kind, foreseen }: &Change| {
        let kind = match kind {
            ChangeKind::Created => created,
            ChangeKind::Modified => modified,
            ChangeKind::Deleted => deleted,
        };
        format!("  {kind:8} {path}{}", if *foreseen { "" } else { " (observed)" })
    };
    let mut lines: Vec<String> = changes.iter().take(SHOWN_CHANGES).map(line).collect();
    let more = total.saturating_sub(lines.len() as u64);
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    lines
}

/// What an action changed, and what else its receipt holds that a person must not miss.
pub fn outcome(receipt: &Receipt) -> Vec<String> {
    let stayed = changes(&receipt.changes, receipt.changed);
    let Some(rollback) = &receipt.rollback else { return [stayed, warnings(receipt)].concat() };
    let mut lines = vec![format!("  step {} failed", rollback.step + 1)];
    lines.extend(rollback.fault.iter().map(|fault| format!("  so did the rollback: {fault}")));
    let id = receipt.action.short();
    if rollback.changed > 0 {
        lines.push(format!("  rolled back (`assize undo {id} --rollback` brings these back):"));
        lines.extend(indent(changes(&rollback.changes, rollback.changed)));
    }
    if !stayed.is_empty() {
        lines.push(format!("  not rolled back (`assize undo {id}` reverts these too):"));
    }
    [lines, indent(stayed), warnings(receipt)].concat()
}

pub fn warnings(receipt: &Receipt) -> Vec<String> {
    let reverted =
        receipt.reverted.iter().map(|path| format!("  put back {path}: it governs the agent"));
    let lost = receipt
        .lost
        .iter()
        .take(SHOWN_CHANGES)
        .map(|path| format!("  cannot be undone: {path}, which no snapshot held"));
    let overlaps =
        receipt.overlaps.iter().map(|other| format!("  ran at the same time as {}", other.short()));
    reverted.chain(lost).chain(overlaps).collect()
}

pub fn authority(authority: Authority) -> &'static str {
    match authority {
        Authority::Gate => "sealed by the gate",
        Authority::Operator => "approved by an operator",
        Authority::HostAsked => "put to the host's prompt, with no answer seen",
        Authority::HostConfirmed => "host-confirmed, which is no signature",
        Authority::Person => "asked for by a person",
    }
}

pub fn receipt(receipt: &Receipt) -> Vec<String> {
    let authority = authority(receipt.authority);
    let mut lines = vec![format!("Receipt: {}; {authority}", receipt.ending)];
    lines.extend(outcome(receipt));
    lines.extend(
        receipt
            .uncovered
            .iter()
            .map(|left| format!("  not covered: {} ({})", left.path, why(left.why))),
    );
    lines.push(format!("  enforced: {}", enforced(&receipt.enforced)));
    lines
}

pub fn why(why: Why) -> &'static str {
    match why {
        Why::Rebuildable => "can be rebuilt",
        Why::Linked => "too large to copy: only its deletion can be undone",
        Why::OverBudget => "over the budget",
        Why::Unreadable => "unreadable",
        Why::Special => "not a regular file",
        Why::OutOfTime => "not reached in time",
    }
}

pub fn enforced(enforced: &Enforced) -> String {
    let network = match enforced.network {
        Network::Open => None,
        Network::Loopback => Some("loopback only"),
        Network::Off => Some("no network"),
    };
    let parts = [
        enforced.files.then_some("file rules"),
        network,
        enforced.processes.then_some("no stray process"),
    ];
    match parts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        parts if parts.is_empty() => "nothing".into(),
        parts => format!("{parts} ({})", enforced.by.join(", ")),
    }
}

pub fn hold(hold: &Hold) -> String {
    let place = if hold.cwd.is_empty() { String::new() } else { format!(" in {}", hold.cwd) };
    format!("{}  {}  {}{place}", hold.id.short(), time(hold.time), hold.agent)
}

/// An action in full, for someone who is to sign it.
pub fn action(action: &Action) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |heading: String, text: Option<&str>| {
        lines.push(format!("  {heading}"));
        lines.extend(indent(text.map(quoted).unwrap_or_default()));
    };
    for step in &action.steps {
        match step {
            Step::Run(command) => add("run".into(), Some(command)),
            Step::Start(command) => add("start".into(), Some(command)),
            Step::Read { path } => add(format!("read {path}"), None),
            Step::Write { path, content } => add(format!("write {path}"), Some(content)),
            Step::Replace { path, old, new, all } => {
                add(format!("in {path}, replace{}", if *all { " every" } else { "" }), Some(old));
                add("with".into(), Some(new));
            }
            Step::Patch(patch) => add("apply".into(), Some(patch)),
            Step::Commit { message } => add("commit".into(), Some(message)),
            Step::Call { organ, tool, arguments } => {
                add(format!("call {tool} of {organ}"), Some(&format!("{arguments:#}")))
            }
            Step::Undo(id) => add(format!("undo {id}"), None),
        }
    }
    if action.needs != Default::default() {
        add(format!("asking for {}", serde_json::json!(action.needs)), None);
    }
    lines
}
