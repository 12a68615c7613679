//! Records as lines for a person.

use assize_gate::Constitution;
use assize_kernel::Hold;
use assize_reason::graph::Edge;
use assize_record::act::{Act, Cited, Completion, Cost, Metrics, Reasoning, Signal, WHOLE};
use assize_record::body::{Authority, Grant, Receipt};
use assize_record::{
    Action, Change, ChangeKind, Enforced, Hash, Network, Reason, Step, Timestamp, Verdict, Why,
};
use assize_runner::{Decision, Foreign, UndoPlan};
use jiff::tz::TimeZone;

/// How many changes are listed before the rest are counted.
pub const SHOWN_CHANGES: usize = 40;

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
    let back = |it: &Change| Change { rows: it.rows.map(|[old, new]| [new, old]), ..it.clone() };
    listed(
        &Vec::from_iter(changes.iter().map(back)),
        changes.len() as u64,
        ["removes", "reverts", "restores"],
    )
}

fn listed(changes: &[Change], total: u64, [created, modified, deleted]: [&str; 3]) -> Vec<String> {
    let line = |Change { path, kind, foreseen, rows }: &Change| {
        let kind = match kind {
            ChangeKind::Created => created,
            ChangeKind::Modified => modified,
            ChangeKind::Deleted => deleted,
        };
        let rows = rows.map(|[old, new]| format!(", {old} -> {new} rows")).unwrap_or_default();
        format!("  {kind:8} {path}{rows}{}", if *foreseen { "" } else { " (observed)" })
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
    let all = match parts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        parts if parts.is_empty() => "nothing".into(),
        parts => format!("{parts} ({})", enforced.by.join(", ")),
    };
    match enforced.unconfined.join(", ") {
        programs if programs.is_empty() => all,
        programs => format!("{all}; {programs} ran unconfined"),
    }
}

pub fn hold(hold: &Hold) -> String {
    let place = if hold.cwd.is_empty() { String::new() } else { format!(" in {}", hold.cwd) };
    format!("{}  {}  {}{place}", hold.id.short(), time(hold.time), hold.agent)
}

/// Where a grant holds, and for how long.
pub fn grant(Grant { lifted, workspace, expires, .. }: &Grant) -> String {
    let place = workspace.as_ref().map_or("in every workspace".into(), |it| format!("in {it}"));
    let until = expires.map_or("until it is revoked".into(), |it| format!("until {}", time(it)));
    format!("{lifted}, {place}, {until}")
}

pub fn cautions(draft: &Constitution, in_force: &Constitution) -> Vec<String> {
    draft.cautions(in_force).iter().map(|it| format!("Caution: {it}")).collect()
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

/// The question, each standard with its quote, source and result, then the judgment.
pub fn reasoning(reasoning @ Reasoning { framing, completion, .. }: &Reasoning) -> Vec<String> {
    let mut lines = vec![
        format!("Question: {}", framing.logic.question),
        format!("  intent: {}", framing.intent.statement),
    ];
    for asked in &framing.logic.sub_questions {
        lines.extend([
            format!("{}: {}", asked.id, asked.prompt),
            format!("  standard: {}", asked.standard),
        ]);
        let Some(finding) = completion.finding(&asked.id) else { continue };
        for (cited, quote) in reasoning.quoted(&asked.id) {
            lines.extend(quoted(quote));
            lines.push(format!("  source: {}", cited.whence()));
        }
        let observed = finding.observed.as_ref().map(|value| format!("observed {value}, "));
        lines.push(format!("  result: {}{}", observed.unwrap_or_default(), result(finding.holds)));
    }
    let Completion { judgment, outcome, examinations, relies_on, .. } = completion;
    lines.extend(relies_on.iter().map(|claim| format!("Relies on {claim}")));
    for examination in examinations {
        let basis = serde_json::json!(examination.basis);
        let (claim, finding) = (&examination.claim, &examination.finding);
        lines
            .push(format!("Examines {claim} by {finding}: {}", basis.as_str().unwrap_or_default()));
        lines.extend(quoted(&examination.argument));
        lines.extend(
            examination.residual_doubt.iter().map(|doubt| format!("  residual doubt: {doubt}")),
        );
        lines.extend(examination.established.iter().map(|text| format!("  established: {text}")));
    }
    lines.push(format!("Judgment, by {}: {}", framing.logic.rollup, result(judgment.holds)));
    lines.extend(quoted(&judgment.conjunction_prose));
    lines.push(format!("Answer: {} (confidence {})", outcome.answer, outcome.confidence));
    lines
}

/// What an act tried first: its abandoned framings, and its second search.
pub fn history(act: &Act) -> Vec<String> {
    let framings = act.abandoned.iter().map(|it| {
        let standards = it.framing.logic.sub_questions.iter().map(|sub| sub.standard.to_string());
        let standards = Vec::from_iter(standards).join("; ");
        format!(
            "An earlier framing, {}, was abandoned after its evidence was seen: {standards}",
            it.turn.short()
        )
    });
    let searches = act
        .searches
        .iter()
        .map(|it| format!("Searched again for {}: {}", it.sub_question, it.query));
    framings.chain(searches).collect()
}

/// What an examination puts at stake.
pub fn weights(edge: &Edge) -> String {
    format!(
        "claim weight {}, evidence strength {}",
        share(edge.claim_weight),
        share(edge.evidence_strength)
    )
}

fn share(millionths: i32) -> String {
    format!("{:.2}", f64::from(millionths) / f64::from(WHOLE))
}

/// The reasoning, and how it came to be sealed.
pub fn act(act: &Act) -> Vec<String> {
    let mut lines = reasoning(&act.reasoning);
    lines.extend(history(act).into_iter().chain(act.faults.iter().cloned()));
    lines.push(match &act.model {
        Some(model) => format!("Written for {} by {model}, which framed it blind", act.agent),
        None => {
            format!("Written by {}, the caller, so the framing is not provably blind", act.agent)
        }
    });
    lines.extend(act.attested.iter().map(|attested| {
        format!(
            "Attested by {} at {}: {}",
            attested.operator,
            time(attested.time),
            attested.branch.describe()
        )
    }));
    let metrics = metrics(act).map(|(name, share)| format!("{name} {share}"));
    lines.push(format!("Metrics: {}", Vec::from_iter(metrics).join(", ")));
    let Cost { input_tokens, output_tokens, milliseconds, estimated_microwatt_hours } = act.cost;
    let tokens = input_tokens
        .zip(output_tokens)
        .map(|(read, written)| format!(", {read} tokens read and {written} written"));
    let energy =
        estimated_microwatt_hours.map(|energy| format!(", an estimated {} mWh", energy / 1000));
    lines.push(format!(
        "Cost: {milliseconds} ms{}{}",
        tokens.unwrap_or_default(),
        energy.unwrap_or_default()
    ));
    lines
}

/// Each of an act's metrics, as a share of 1.
pub fn metrics(act: &Act) -> impl Iterator<Item = (&'static str, String)> {
    let Metrics { work, coherence, completeness, grounding, resolution, rai, contradiction } =
        act.metrics;
    let metrics = [
        ("work", work),
        ("coherence", coherence),
        ("completeness", completeness),
        ("grounding", grounding),
        ("resolution", resolution),
        ("RAI", rai),
    ];
    let metrics = metrics.into_iter().chain(contradiction.map(|it| ("contradiction", it)));
    metrics.map(|(name, value)| (name, share(value)))
}

pub fn signals(signals: &[Signal]) -> Vec<String> {
    let lines = signals.iter().flat_map(|signal @ Signal { id, sub_question, text, .. }| {
        [format!("Signal {id} for {sub_question}, from {}", Cited::of(signal).whence())]
            .into_iter()
            .chain(quoted(text))
    });
    lines.collect()
}

fn result(holds: Option<bool>) -> &'static str {
    match holds {
        Some(true) => "holds",
        Some(false) => "does not hold",
        None => "unsettled",
    }
}

/// What an undo would do to each path. What it cannot restore comes first, so that a long list
/// does not hide it.
pub fn undo_plan(plan: &UndoPlan) -> Vec<String> {
    let UndoPlan { lost, stays, reverts, merged, left, others, notes, .. } = plan;
    let lost = lost.iter().map(|path| format!("  cannot restore {path}: no snapshot holds it"));
    let stays = stays.iter().map(|what| format!("  cannot take back {what}"));
    let left = left.iter().map(|path| format!("  leaves {path} as it is"));
    let others = others.iter().map(|Foreign { path, action, certain }| match action {
        None if *certain => format!("  leaves {path}: it changed meanwhile, and is not this action's work (`assize undo --all` takes it too)"),
        Some(action) if *certain => {
            format!("  leaves {path}: it is the work of {}", action.short())
        }
        Some(action) => format!("  leaves {path}: it may be the work of {}", action.short()),
        None => format!("  leaves {path}: it belongs to another worktree"),
    });
    let notes = notes.iter().map(|note| format!("  {note}"));
    let reverts = reversals(reverts);
    let merged = merged.iter().map(|path| format!("  keeps the later edits to {path}"));
    lost.chain(stays).chain(reverts).chain(merged).chain(left).chain(others).chain(notes).collect()
}

/// How far an undo that has been carried out went.
pub fn undo_outcome(plan: &UndoPlan) -> &'static str {
    match (plan.is_whole(), plan.ran_code) {
        (false, _) => "Only partly undone: what is listed as left or not taken back stays.",
        (true, true) if plan.reverts.iter().any(|it| it.path.starts_with("db:")) => {
            "Undone in files, git and these databases. What its code did to another service stays."
        }
        (true, true) => {
            "Undone in files and git. What its code did to a server or a service stays."
        }
        (true, false) => "Undone.",
    }
}

/// The warning for an undo that takes back a change which its action did not name.
pub fn undo_caution(plan: &UndoPlan) -> Option<&'static str> {
    let observed = plan.reverts.iter().any(|change| !change.foreseen);
    observed.then_some("An observed change may be someone else's.")
}
