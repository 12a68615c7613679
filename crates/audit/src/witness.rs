//! The log's side of witnessing: gathering cosignatures, and what comes of a refusal.

use std::path::PathBuf;
use std::time::Duration;

use assize_kernel::{Chain, Filed, Journal, Kernel, Tag, Tx, tagged};
use assize_ledger::Query;
use assize_ledger::witness::{
    self, Cosigned, Cosigner, Demands, Dispute, Endpoint, Heard, Kept, MOST_WITNESSES, Submission,
    Watch, Witnessed,
};
use assize_record::Hash;
use assize_record::body::Notice;
use assize_record::error::{Error, Result};
use assize_remote::side_by_side;
use assize_remote::witness::{Answer, Remote};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::replay::{Audit, AuditInput};

/// Requests to one witness for one checkpoint: it may correct the size, and then the key.
const ROUNDS: usize = 4;
/// Checkpoints that are tried while another process keeps getting to a witness first.
const ATTEMPTS: usize = 4;
const ADVICE: &str = "Keep this home as evidence, and check it with `assize verify --witnessed`";

/// `[witness]` in `config.toml`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WitnessSettings {
    every_seconds: u32,
    servers: Vec<Address>,
}

impl Default for WitnessSettings {
    fn default() -> Self {
        Self { every_seconds: 60, servers: Vec::new() }
    }
}

/// A witness, as a person names it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Address {
    /// Its verifier key.
    pub key: String,
    /// Where it answers.
    pub url: Option<String>,
}

/// What came of asking the witnesses to cosign.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Gathered {
    /// The size of the checkpoint.
    pub size: u64,
    /// What each said.
    pub witnesses: Vec<Reply>,
}

/// What one witness said.
#[derive(Clone, Debug, Serialize)]
pub struct Reply {
    /// Its name.
    pub name: String,
    /// Its answer.
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// How a request for a cosignature ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "snake_case")]
pub enum Outcome {
    /// With this valid signature line.
    Cosigned(String),
    /// The witness holds that this log is not the one that it saw. The operator must know.
    Refused(String),
    /// It is down, not set up, or talks nonsense.
    Failed(String),
    /// Another process kept bringing it newer checkpoints of this log.
    Overtaken,
}

/// One witness, and how far the exchange with it has come.
struct Exchange<'a> {
    cosigner: &'a Cosigner,
    remote: &'a Remote,
    old: u64,
    call: Endpoint,
    outcome: Option<Outcome>,
}

impl Address {
    fn open(&self) -> Result<(Cosigner, Option<Remote>)> {
        let cosigner = Cosigner::parse(&self.key)?;
        let remote = self.url.as_deref().map(Remote::new).transpose();
        let unfit = |fault| Error::Input(format!("the witness {}: {fault}", cosigner.name()));
        let remote = remote.map_err(unfit)?;
        Ok((cosigner, remote))
    }
}

/// Asks each witness that has a URL for its newest checkpoint of the log with `key`. Do it before
/// reading a live log, which can then only be ahead of them.
pub fn hear(key: &str, witnesses: &[Address]) -> Result<Vec<(Cosigner, Heard)>> {
    let origin = witness::origin_hash(key)?;
    let witnesses = witnesses.iter().map(Address::open).collect::<Result<Vec<_>>>()?;
    side_by_side(witnesses, |(cosigner, remote)| {
        let answer = remote.map(|remote| remote.latest(origin));
        (cosigner, answer.map_or(Heard::NotAsked, |it| it.map_or_else(Heard::Nothing, Heard::Said)))
    })
}

/// Where a witness lives by default: outside any ledger's home, so that it is not rolled back with one.
pub fn default_folder() -> Result<PathBuf> {
    let platform = etcetera::base_strategy::choose_native_strategy();
    let homeless =
        |_| Error::Input("there is no home folder; give the witness one with --dir".into());
    Ok(platform.map_err(homeless)?.data_dir().join("assize-witness"))
}

impl AuditInput<'_> {
    /// Like [`AuditInput::verify`], and the record must meet `demands`.
    pub fn verify_witnessed(self, demands: &Demands) -> Result<(Audit, Witnessed)> {
        let mut watch = Watch::new(&self.key()?, demands)?;
        let audit = self.verify_each(&mut |sealed| watch.entry(sealed))?;
        let witnessed = watch.finish(0..audit.entries)?;
        Ok((audit, witnessed))
    }
}

/// The witnesses in `config.toml`.
pub fn configured_witnesses(kernel: &Kernel) -> Result<Vec<Address>> {
    Ok(settings(kernel)?.servers)
}

fn settings(kernel: &Kernel) -> Result<WitnessSettings> {
    kernel.machine().settings("witness")
}

/// How long a server waits between two calls of [`cosign`].
pub fn cosign_interval(kernel: &Kernel) -> Result<Duration> {
    Ok(Duration::from_secs(settings(kernel)?.every_seconds.max(1).into()))
}

/// Brings the newest checkpoint to every witness, and seals what is news. No lock is held while
/// they answer, and one that fails is only a [`Reply`].
pub fn cosign(kernel: &mut Kernel) -> Result<Gathered> {
    let mut witnesses = Vec::new();
    for address in configured_witnesses(kernel)? {
        let (cosigner, remote) = address.open()?;
        let lost = || Error::Input(format!("give {} a `url` in config.toml", cosigner.name()));
        let remote = remote.ok_or_else(lost)?;
        witnesses.push((cosigner, remote));
    }
    Cosigner::check_distinct(witnesses.iter().map(|(cosigner, _)| cosigner))?;
    if witnesses.len() > MOST_WITNESSES {
        return Err(Error::Input(format!("list at most {MOST_WITNESSES} witnesses")));
    }
    let mut gathered = Gathered::default();
    for _ in (0..ATTEMPTS).filter(|_| !witnesses.is_empty()) {
        gathered = cosign_once(kernel, &witnesses)?;
        if gathered.witnesses.iter().all(|reply| reply.outcome != Outcome::Overtaken) {
            break;
        }
    }
    Ok(gathered)
}

/// The refusals that stand: the last word of a witness that is still in `config.toml`.
pub fn disputes(kernel: &Kernel) -> Result<Vec<Filed<Dispute>>> {
    let journal = kernel.journal();
    if journal.last::<Dispute>(None)?.is_none() {
        return Ok(Vec::new());
    }
    let cosigners =
        configured_witnesses(kernel)?.into_iter().filter_map(|it| Cosigner::parse(&it.key).ok());
    cosigners.filter_map(|cosigner| dispute_of(journal, &cosigner).transpose()).collect()
}

/// The same, as notices. They bear on every workspace, and for as long as they stand.
pub(crate) fn dispute_notices(kernel: &Kernel, workspace: &str) -> Result<Vec<Filed<Notice>>> {
    let notice = |Filed { id, seq, time, body }: Filed<Dispute>| {
        let (workspace, text) = (workspace.into(), body.summary);
        Filed { id, seq, time, body: Notice { action: None, workspace, text, alarm: false } }
    };
    Ok(disputes(kernel)?.into_iter().map(notice).collect())
}

fn cosign_once(kernel: &mut Kernel, witnesses: &[(Cosigner, Remote)]) -> Result<Gathered> {
    let checkpoint = kernel.ledger().checkpoint()?;
    let size = Kept::read(&checkpoint)?.size();
    let rotations = kernel.ledger().rotations(size)?;
    let mut exchanges = Vec::new();
    for (cosigner, remote) in witnesses {
        let old = cosigned_size(kernel.journal(), cosigner)?.min(size);
        let call = Endpoint::Checkpoint;
        exchanges.push(Exchange { cosigner, remote, old, call, outcome: None });
    }
    for _ in 0..ROUNDS {
        let mut requests = Vec::new();
        for exchange in exchanges.iter_mut().filter(|exchange| exchange.outcome.is_none()) {
            let Exchange { old, call, .. } = *exchange;
            let rotations = if call == Endpoint::Rotation { rotations.clone() } else { Vec::new() };
            let proof = kernel.ledger().reader().consistency(old, size)?;
            requests
                .push((exchange, Submission { rotations, old, proof, checkpoint: &checkpoint }));
        }
        let answers = side_by_side(requests, |(exchange, request)| {
            let answer = exchange.remote.submit(exchange.call.path(), request.body());
            (exchange, answer)
        })?;
        let sizes = (size, kernel.ledger().reader().size()?);
        for (exchange, answer) in answers {
            exchange.outcome = exchange.take(answer, &checkpoint, sizes, !rotations.is_empty());
        }
    }
    let restless = || Outcome::Failed("it kept asking for a proof from another size".into());
    let outcomes: Vec<(&Cosigner, Outcome)> = exchanges
        .into_iter()
        .map(|it| (it.cosigner, it.outcome.unwrap_or_else(restless)))
        .collect();
    kernel.write(|tx| seal(tx, &checkpoint, size, &outcomes))?;
    let reply =
        |(cosigner, outcome): (&Cosigner, _)| Reply { name: cosigner.name().into(), outcome };
    Ok(Gathered { size, witnesses: outcomes.into_iter().map(reply).collect() })
}

impl Exchange<'_> {
    /// The outcome, or none where it is to be asked again. The sizes are the checkpoint's, and the
    /// log's by now.
    fn take(
        &mut self,
        answer: Result<Answer, String>,
        checkpoint: &str,
        (size, size_now): (u64, u64),
        rotated: bool,
    ) -> Option<Outcome> {
        let name = self.cosigner.name();
        let refused =
            |why: String| Outcome::Refused(format!("The witness {name} refuses this log: {why}."));
        let outcome = match (answer, self.call) {
            (Err(cause), _) => Outcome::Failed(cause),
            (Ok(Answer::Cosigned(lines)), _) => match self.cosigner.accept(checkpoint, &lines) {
                Some(line) => Outcome::Cosigned(line),
                None => Outcome::Failed("its answer has no valid cosignature by that key".into()),
            },
            (Ok(Answer::Stale(theirs)), _) if theirs <= size => {
                self.old = theirs;
                return None;
            }
            (Ok(Answer::Stale(theirs)), _) if theirs <= size_now => Outcome::Overtaken,
            (Ok(Answer::Stale(theirs)), _) => refused(format!(
                "it says that it cosigned {theirs} entries, and there are {size_now}, so the log \
                 was rolled back. {ADVICE}"
            )),
            (Ok(Answer::Inconsistent), _) => refused(format!(
                "it says that it cosigned {} other entries, so the log was forked. {ADVICE}",
                self.old
            )),
            (Ok(Answer::Untrusted), Endpoint::Checkpoint) if rotated => {
                self.call = Endpoint::Rotation;
                return None;
            }
            (Ok(Answer::Untrusted), _) => refused(format!(
                "it does not trust the key that signs now, so it was given another, or followed a \
                 rotation that is not in this log. {ADVICE}"
            )),
            (Ok(Answer::Unknown), Endpoint::Rotation) => refused(
                "it does not follow rotations. Give its operator the key that the last one names"
                    .into(),
            ),
            (Ok(Answer::Unknown), Endpoint::Checkpoint) => Outcome::Failed(
                "it does not know this log; check the URL, and give its operator `assize key`"
                    .into(),
            ),
        };
        Some(outcome)
    }
}

fn cosigned_size(journal: Journal<'_>, cosigner: &Cosigner) -> Result<u64> {
    Ok(journal.last::<Cosigned>(tag(cosigner))?.map_or(0, |last| last.body.size))
}

/// The witness's refusal, if that is its last word.
fn dispute_of(journal: Journal<'_>, cosigner: &Cosigner) -> Result<Option<Filed<Dispute>>> {
    let last = journal.reader.find(&Query { limit: Some(1), ..tagged(Some(tag(cosigner))) })?;
    last.first().map_or(Ok(None), Filed::if_kind)
}

/// How many of the first `size` entries there are up to the last that needs a cosignature.
fn to_cover(journal: Journal<'_>, mut size: u64) -> Result<u64> {
    while size > 0
        && journal.reader.at(size - 1)?.is_some_and(|it| witness::is_about_witnesses(&it))
    {
        size -= 1;
    }
    Ok(size)
}

/// Seals the cosignatures if one of them adds something, and each refusal that does not stand yet.
fn seal(
    tx: &mut Tx<'_, '_>,
    checkpoint: &str,
    size: u64,
    outcomes: &[(&Cosigner, Outcome)],
) -> Result<()> {
    let journal = tx.journal();
    let (mut checkpoint, to_cover) = (checkpoint.to_owned(), to_cover(journal, size)?);
    let (mut signers, mut disputes, mut news) = (Vec::new(), Vec::new(), false);
    for (cosigner, outcome) in outcomes {
        let disputed = dispute_of(journal, cosigner)?.is_some();
        match outcome {
            Outcome::Cosigned(line) => {
                news |= disputed || cosigned_size(journal, cosigner)? < to_cover;
                checkpoint.push_str(line);
                signers.push(*cosigner);
            }
            Outcome::Refused(summary) if !disputed => disputes.push((*cosigner, summary.clone())),
            _ => {}
        }
    }
    if news {
        let names: Vec<&str> = signers.iter().map(|cosigner| cosigner.name()).collect();
        let tags: Vec<Tag<'_>> = signers.iter().copied().map(tag).collect();
        let summary = format!("{size} entries, by {}", names.join(", "));
        let consistency = journal.reader.consistency(size, journal.size()?)?;
        tx.append(Chain::Kernel, &tags, Cosigned { summary, size, checkpoint, consistency }, &[])?;
    }
    for (cosigner, summary) in disputes {
        let dispute = Dispute { summary, witness: cosigner.to_string() };
        tx.append(Chain::Kernel, &[tag(cosigner)], dispute, &[])?;
    }
    Ok(())
}

fn tag(cosigner: &Cosigner) -> Tag<'static> {
    Tag::Keyed("witness", Hash::of(cosigner.to_string()))
}
