//! Looks for a finding's quotes in its sources as they are now.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use assize_evidence::{Passage, read_file};
use assize_gate::still_shows;
use assize_kernel::{Filed, Kernel};
use assize_record::Hash;
use assize_record::act::{Act, Cited, Finding, Origin, Quote, Signal, SubQuestion};
use assize_record::error::Result;

use super::open_library;
use crate::secrets::mask_for_prose;

/// In how many places one signal's quotes are tried, and how many combinations of all.
const PLACES: usize = 64;

/// A signal's source, as it is now.
#[derive(Clone)]
pub enum Source {
    /// It is as it was, or cannot change.
    Unchanged,
    /// It has these passages.
    Changed(Rc<[Passage]>),
    /// It cannot be read, for this reason.
    Gone(String),
}

/// The files that some checks have read, so that none is read twice.
pub struct Sources<'a> {
    pub(super) kernel: &'a Kernel,
    read: HashMap<(String, Hash), Source>,
}

impl<'a> Sources<'a> {
    /// None yet.
    pub fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, read: HashMap::new() }
    }

    /// Why the finding for `sub` no longer follows from its sources, if it does not. `other` gives
    /// those that are no files. None if it quotes nothing, or its files are another node's.
    pub fn fault(
        &mut self,
        act: &Filed<Act>,
        sub: &SubQuestion,
        other: &mut dyn FnMut(&Cited) -> Source,
    ) -> Result<Option<Option<String>>> {
        let (reasoning, node) = (&act.body.reasoning, self.kernel.ledger().node());
        let mut quoted = Vec::from_iter(reasoning.quoted(&sub.id).map(|(cited, _)| cited));
        quoted.sort_by_key(|cited| &cited.id);
        quoted.dedup();
        let is_elsewhere = |it: &&Cited| match (act.body.node, node) {
            (Some(its), Some(ours)) => it.is_file() && its != ours,
            (None, Some(_)) => it.is_file() && !Path::new(&it.source).exists(),
            _ => false,
        };
        let finding = reasoning.completion.finding(&sub.id);
        let Some(finding) =
            finding.filter(|_| !quoted.is_empty() && !quoted.iter().any(is_elsewhere))
        else {
            return Ok(None);
        };

        let (mut choices, mut changed) = (vec![Vec::new()], None);
        for cited in quoted {
            let text = self.kernel.journal().attachment(act.seq, &cited.attachment())?;
            let then = text.map(|text| cited.with_text(text));
            let now = match cited.is_file() {
                true => self.file(&act.body, cited, then.as_ref())?,
                false => other(cited),
            };
            let places = match now {
                Source::Gone(why) => return Ok(Some(Some(format!("{}: {why}", cited.source)))),
                Source::Unchanged => Vec::from_iter(then),
                Source::Changed(passages) => {
                    changed = Some(&cited.source);
                    let places = places(sub, finding, cited, &passages);
                    if places.is_empty() {
                        return Ok(Some(Some(format!(
                            "its quote is no longer in {}",
                            cited.source
                        ))));
                    }
                    places
                }
            };
            let extended = choices.iter().flat_map(|chosen: &Vec<Signal>| {
                places.iter().map(|place| [chosen.as_slice(), std::slice::from_ref(place)].concat())
            });
            choices = extended.take(PLACES).collect();
        }
        // With no choice an unchanged passage was erased, and each changed one has its quotes.
        let bound = act.body.entailment.is_some();
        let stands =
            || choices.is_empty() || choices.iter().any(|it| still_shows(sub, finding, it, bound));
        let fault = changed.filter(|_| !stands());
        Ok(Some(fault.map(|source| format!("in {source} its quote now says something else"))))
    }

    /// The file of a signal. If that is gone, it is the one document that now has the signal's text.
    fn file(&mut self, act: &Act, cited: &Cited, then: Option<&Signal>) -> Result<Source> {
        let own = self.read(act, &cited.source, cited.document);
        let Some(then) = then.filter(|_| !Path::new(&cited.source).exists()) else {
            return Ok(own);
        };
        let library = open_library(self.kernel.machine(), act.project.as_deref())?;
        let mut others = library.holding(&then.text)?;
        others.retain(|path| Path::new(path).exists());
        Ok(match others.as_slice() {
            [moved] => self.read(act, moved, cited.document),
            _ => own,
        })
    }

    fn read(&mut self, act: &Act, path: &str, known: Hash) -> Source {
        let project = act.project.as_deref().map(Path::new).or(Path::new(path).parent());
        let mask = LazyCell::new(|| {
            mask_for_prose(self.kernel.machine(), project.unwrap_or("/".as_ref()))
        });
        let read = || match read_file(path, known, &|text| mask.text(text)) {
            Ok(passages) => passages.map_or(Source::Unchanged, |it| Source::Changed(it.into())),
            Err(fault) => Source::Gone(fault.to_string()),
        };
        self.read.entry((path.into(), known)).or_insert_with(read).clone()
    }
}

/// The passages in which all of a signal's quotes stand. An edit elsewhere may have moved the cut
/// between two passages into a quote, so neighbours are tried together too.
fn places(
    sub: &SubQuestion,
    finding: &Finding,
    cited: &Cited,
    passages: &[Passage],
) -> Vec<Signal> {
    let own = finding.quotes().filter(|(id, _)| *id == cited.id);
    let mut also =
        Vec::from_iter(own.map(|(id, quote)| Quote { signal: id.into(), quote: quote.into() }));
    let (signal, quote) = also.pop().map(|it| (it.signal, it.quote)).unzip();
    let bare = Finding { signal, quote, also, observed: None, holds: None, ..finding.clone() };
    let place = |run: &[Passage]| {
        let heading = run.first()?.origin.heading.clone();
        let text = Vec::from_iter(run.iter().map(|it| it.text.as_str())).join(" ");
        let signal =
            Signal { origin: Origin { heading, ..cited.origin.clone() }, ..cited.with_text(text) };
        still_shows(sub, &bare, std::slice::from_ref(&signal), false).then_some(signal)
    };
    let within = |length| Vec::from_iter(passages.windows(length).filter_map(place).take(PLACES));
    Some(within(1)).filter(|found| !found.is_empty()).unwrap_or_else(|| within(2))
}
