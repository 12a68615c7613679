//! Agents' reports. All of them go to peers. Decisions and blocks also reach the operator (`mail`).

mod mail;

use std::collections::{BTreeMap, BTreeSet};

use assize_gate::claims_personhood;
use assize_kernel::{Caller, Chain, Filed, Journal, Kernel, Mask, Tag, offset, tagged};
use assize_ledger::Query;
use assize_record::error::{Error, Result, within};
use assize_record::identity::ActorStanding;
use assize_record::report::{Ack, Report, ReportKind, Trust};
use assize_record::{Hash, Timestamp, limits, text};
use assize_runner::mask_for_prose;
use serde::Serialize;
use serde_json::json;

use self::mail::dispatched_through;

pub use mail::{Flushed, Mail, Message, flush_reports, has_webhook, mark_mail_read, operator_mail};

/// The tag of the reports that reach the operator.
const FOR_OPERATOR: Tag<'static> = Tag::Keyed("operator-report", Hash([0; 32]));

/// A report with its words, as a reader gets it. They are an agent's: show them only as text.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
pub struct Letter {
    /// Its entry.
    pub report_id: Hash,
    /// Its thread.
    pub thread_id: String,
    /// How far it can be trusted.
    pub trust: Trust,
    /// What it is.
    pub kind: ReportKind,
    /// When it was filed.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The agent.
    pub agent: String,
    /// The name under which it was sent.
    pub sender: String,
    /// What stands behind that name.
    pub sender_standing: ActorStanding,
    /// Its subject. Empty once that is erased.
    pub subject: String,
    /// Its text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub body: String,
    /// What its sender points to.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub evidence: String,
    /// The readers who have taken note of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acked_by: Vec<String>,
}

fn thread_id(entry: &Filed<Report>) -> String {
    entry.body.thread.clone().unwrap_or_else(|| entry.id.to_string())
}

fn letter_of(journal: Journal<'_>, report: &Filed<Report>) -> Result<Letter> {
    let text = |name| journal.attachment(report.seq, name).map(Option::unwrap_or_default);
    let Report { trust, kind, agent, sender, sender_standing, .. } = report.body.clone();
    Ok(Letter {
        report_id: report.id,
        thread_id: thread_id(report),
        trust,
        kind,
        time: report.time,
        agent,
        sender,
        sender_standing,
        subject: text("subject")?,
        body: text("body")?,
        evidence: text("evidence")?,
        acked_by: readers_of(journal, report.id)?,
    })
}

/// For how long the same words from the same sender are the same report.
const REPEAT_SECONDS: u32 = 20 * 60;
/// How many reports an inbox gives by default, and at most.
const USUAL: usize = 20;
const MOST: usize = 200;
/// How many of the newest reports an inbox or a count goes through.
const SCANNED: usize = 10_000;

/// A report that an agent wants filed.
#[derive(Clone, Debug, Default)]
pub struct NewReport {
    /// What it is.
    pub kind: ReportKind,
    /// One line. By default the body's first.
    pub subject: String,
    /// Its text.
    pub body: String,
    /// What it points to.
    pub evidence: String,
    /// The name to send it under. By default the session's actor.
    pub sender: Option<String>,
    /// A report that it answers, or the name of a thread.
    pub thread: Option<String>,
    /// Files it though it repeats a recent one.
    pub force: bool,
    /// Checks it, and files nothing.
    pub dry_run: bool,
}

/// What became of a report.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FiledReport {
    /// Its entry. None in a dry run.
    pub report_id: Option<Hash>,
    /// Its thread.
    pub thread_id: Option<String>,
    /// It repeats this recent report, and was not filed again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub duplicate: bool,
}

/// Which reports to read or count.
#[derive(Clone, Debug, Default)]
pub struct ReportFilter {
    /// Of this kind.
    pub kind: Option<ReportKind>,
    /// Sent under this name, or by this agent.
    pub sender: Option<String>,
    /// All of this thread, noted or not.
    pub thread: Option<String>,
    /// From this `seq` on.
    pub from: u64,
    /// At most this many.
    pub limit: Option<usize>,
}

/// The reports that a reader has not taken note of.
#[derive(Clone, Debug, Serialize)]
pub struct Inbox {
    /// Newest first.
    pub reports: Vec<Letter>,
    /// Whether there may be earlier ones.
    pub more: bool,
}

/// Counts of reports.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReportStats {
    /// All that were counted.
    pub total: u64,
    /// Whether there are earlier ones than those.
    pub more: bool,
    /// By kind.
    pub kinds: BTreeMap<ReportKind, u64>,
    /// How many names they were sent under.
    pub senders: usize,
    /// Those that the caller has not taken note of.
    pub unacked: u64,
    /// Those that wait for the operator's next message.
    pub waiting: u64,
}

/// Files a report. A stop does not refuse it, since an agent must be able to say where it is.
pub fn file_report(kernel: &mut Kernel, caller: &Caller, new: NewReport) -> Result<FiledReport> {
    let NewReport { kind, force, dry_run, .. } = new;
    let mask = mask_for_prose(kernel.machine(), &caller.cwd);
    let [subject, body, evidence] = new.words(&mask)?;
    let (actor, standing) = kernel.journal().name_of(caller)?;
    let (sender, sender_standing) = match &new.sender {
        Some(sender) if *sender != actor => {
            within("sender", sender, limits::NAME_BYTES)?;
            (mask.text(sender), ActorStanding::SelfDeclared)
        }
        _ => (actor, standing),
    };
    let thread = new.thread.map(|thread| thread_of(kernel, caller, &thread)).transpose()?;
    let same = json!(["report", caller.agent, sender, kind, thread, subject, body, evidence]);
    let same = Tag::Once(kernel.machine().keyed_hash(&same.to_string())?);
    let mut tags = vec![Tag::Session(&caller.session), same];
    tags.extend(kind.reaches_operator().then_some(FOR_OPERATOR));
    tags.extend(thread.as_deref().map(|thread| thread_tag(kernel, thread)).transpose()?);
    let report = Report {
        summary: format!("{kind} from {sender}, SELF_REPORTED"),
        trust: Trust::SelfReported,
        kind,
        agent: caller.agent.clone(),
        session: caller.session.clone(),
        sender,
        sender_standing,
        thread,
    };
    let recent = offset(kernel.now(), -i64::from(REPEAT_SECONDS))?;
    kernel.write(|tx| {
        let earlier = tx.journal().last::<Report>(same)?;
        let (filed, duplicate) = match earlier.filter(|it| !force && it.time > recent) {
            Some(earlier) => (earlier, true),
            None if dry_run => {
                return Ok(FiledReport { thread_id: report.thread, ..FiledReport::default() });
            }
            None => {
                let texts = [("subject", &*subject), ("body", &body), ("evidence", &evidence)];
                (tx.append(Chain::Agent(&caller.agent), &tags, report, &texts)?, false)
            }
        };
        Ok(FiledReport { report_id: Some(filed.id), thread_id: Some(thread_id(&filed)), duplicate })
    })
}

/// The reports that the caller has not taken note of, or all of one thread.
pub fn report_inbox(kernel: &Kernel, caller: &Caller, filter: &ReportFilter) -> Result<Inbox> {
    let limit = filter.limit.unwrap_or(USUAL);
    if !(1..=MOST).contains(&limit) {
        return Err(Error::Input(format!("limit must be from 1 to {MOST}")));
    }
    let (journal, noted) = (kernel.journal(), noted_by(kernel, caller)?);
    let (found, more) = select(kernel, caller, filter)?;
    let mut reports = Vec::new();
    for report in found {
        if filter.thread.is_none() && journal.has(noted(report.id))? {
            continue;
        }
        if reports.len() == limit {
            return Ok(Inbox { reports, more: true });
        }
        reports.push(letter_of(journal, &report)?);
    }
    Ok(Inbox { reports, more })
}

/// Takes note of one report or, with none, of all that `filter` selects. Returns those that
/// the caller had not noted before.
pub fn ack_reports(
    kernel: &mut Kernel,
    caller: &Caller,
    id: Option<&str>,
    filter: &ReportFilter,
    dry_run: bool,
) -> Result<Vec<Hash>> {
    let unknown = |id| Error::Input(format!("{id} is no report; mode inbox lists them"));
    let reports = match id {
        Some(id) => {
            vec![kernel.journal().typed(&kernel.journal().entry(id)?)?.ok_or_else(|| unknown(id))?]
        }
        None => select(kernel, caller, filter)?.0,
    };
    let (noted, (reader, _)) = (noted_by(kernel, caller)?, kernel.journal().name_of(caller)?);
    kernel.write(|tx| {
        let mut acked = Vec::new();
        for report in reports.iter().rev().map(|report| report.id) {
            if tx.journal().has(noted(report))? {
                continue;
            }
            let ack = Ack {
                summary: format!("of {} by {reader}, SELF_REPORTED", report.short()),
                trust: Trust::SelfReported,
                report,
                agent: caller.agent.clone(),
                session: caller.session.clone(),
                reader: reader.clone(),
            };
            let tags = [Tag::Session(&caller.session), acks_of(report), noted(report)];
            if !dry_run {
                tx.append(Chain::Agent(&caller.agent), &tags, ack, &[])?;
            }
            acked.push(report);
        }
        Ok(acked)
    })
}

/// Counts the reports that `filter` selects.
pub fn report_stats(
    kernel: &Kernel,
    caller: &Caller,
    filter: &ReportFilter,
) -> Result<ReportStats> {
    let (journal, noted) = (kernel.journal(), noted_by(kernel, caller)?);
    let ((reports, more), sent) = (select(kernel, caller, filter)?, dispatched_through(journal)?);
    let senders = BTreeSet::from_iter(reports.iter().map(|report| &report.body.sender)).len();
    let mut stats = ReportStats { more, senders, ..ReportStats::default() };
    for Filed { id, seq, body, .. } in &reports {
        stats.total += 1;
        *stats.kinds.entry(body.kind).or_default() += 1;
        stats.unacked += u64::from(!journal.has(noted(*id))?);
        stats.waiting += u64::from(body.kind.reaches_operator() && *seq > sent);
    }
    Ok(stats)
}

/// The newest reports that are selected, newest first, and whether there may be more.
fn select(
    kernel: &Kernel,
    caller: &Caller,
    filter: &ReportFilter,
) -> Result<(Vec<Filed<Report>>, bool)> {
    let journal = kernel.journal();
    let thread =
        filter.thread.as_deref().map(|thread| thread_of(kernel, caller, thread)).transpose()?;
    let tag = thread.as_deref().map(|thread| thread_tag(kernel, thread)).transpose()?;
    let query = Query { after: filter.from.checked_sub(1), limit: Some(SCANNED), ..tagged(tag) };
    let mut reports = journal.find::<Report>(query)?;
    let more = reports.len() == SCANNED;
    if let Some(first) = thread.and_then(|thread| thread.parse().ok()) {
        reports.extend(journal.get(first)?);
    }
    reports.retain(|Filed { seq, body, .. }| {
        *seq >= filter.from
            && filter.kind.is_none_or(|kind| kind == body.kind)
            && filter.sender.iter().all(|name| [&body.sender, &body.agent].contains(&name))
    });
    Ok((reports, more))
}

/// The thread of the report with this id or, where there is none, the thread of this name.
fn thread_of(kernel: &Kernel, caller: &Caller, given: &str) -> Result<String> {
    within("thread_id", given, limits::NAME_BYTES)?;
    let report = kernel.journal().named::<Report>(given)?;
    let name = || mask_for_prose(kernel.machine(), &caller.cwd).text(given.trim());
    Ok(report.map_or_else(name, |report| thread_id(&report)))
}

/// Keyed, since a thread's name is an agent's word and could be guessed.
fn thread_tag(kernel: &Kernel, thread: &str) -> Result<Tag<'static>> {
    Ok(Tag::Keyed("thread", kernel.machine().keyed_hash(&format!("thread {thread}"))?))
}

/// Gives the tag of the caller's ack of a report. A reader is an agent under one name.
fn noted_by(kernel: &Kernel, caller: &Caller) -> Result<impl Fn(Hash) -> Tag<'static> + use<>> {
    let reader = json!(["reader", caller.agent, kernel.journal().name_of(caller)?.0]);
    let reader = kernel.machine().keyed_hash(&reader.to_string())?;
    Ok(move |report: Hash| Tag::Keyed("noted", Hash::of_parts(&[&reader.0, &report.0])))
}

impl NewReport {
    /// The subject, body and evidence, checked and masked.
    fn words(&self, mask: &Mask) -> Result<[String; 3]> {
        let Self { subject, body, evidence, .. } = self;
        within("subject", subject, limits::NAME_BYTES)?;
        within("body", body, limits::NOTE_BYTES)?;
        within("evidence", evidence, limits::NOTE_BYTES)?;
        let [mut subject, body, evidence] =
            [subject, body, evidence].map(|words| mask.text(words.trim()));
        if subject.is_empty() {
            let empty = || Error::Input("a report needs a `subject` or a `body`".into());
            subject = text::clip(body.lines().next().ok_or_else(empty)?, 120).into_owned();
        }
        match claims_personhood(&format!("{subject}\n{body}")) {
            Some(reason) => Err(Error::Refused(reason.to_string())),
            None => Ok([subject, body, evidence]),
        }
    }
}

fn acks_of(report: Hash) -> Tag<'static> {
    Tag::Keyed("acks", report)
}

fn readers_of(journal: Journal<'_>, report: Hash) -> Result<Vec<String>> {
    let acks = journal.newest::<Ack>(acks_of(report), USUAL)?;
    Ok(acks.into_iter().rev().map(|ack| ack.body.reader).collect())
}
