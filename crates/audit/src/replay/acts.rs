//! Checks the acts in a record: their seals, their order and, in a replay, the gate's verdict.

use std::collections::{BTreeSet, HashMap, HashSet};

use assize_encoder::Entailment;
use assize_gate::{ActCase, ActRuling, Binding, Constitution, EarlierClaim};
use assize_kernel::Filed;
use assize_ledger::{Sealed, Texts};
use assize_reason::encoder::LazyEncoder;
use assize_record::Hash;
use assize_record::act::*;
use assize_record::body::Statement;
use assize_record::error::{Error, Result};

/// What is remembered of turns while going through a record.
#[derive(Default)]
pub(crate) struct ActAuditor {
    /// Each turn's agent and commitment, and that of its retrieval.
    turns: HashMap<Hash, (Framed, Option<Hash>)>,
    last: HashMap<String, Hash>,
    /// The agents whose last act was withheld, so that what the next one follows is not known.
    unseen: HashSet<String>,
    /// Each claim, and its author.
    claims: HashMap<String, String>,
    /// What each claim says, unless that is erased. Only a replay keeps it.
    pub said: Option<HashMap<String, EarlierClaim>>,
    pub attestations: HashMap<Hash, Statement<Attestation>>,
}

impl ActAuditor {
    /// Passes over an act that was sealed only as a hash. No act in clear can cite it.
    pub fn pass_over(&mut self, chain: &str) {
        self.unseen.extend(chain.strip_prefix("agent:").map(Into::into));
    }

    /// Takes the next entry. Returns it if it is an act, whose seal and history are then sound.
    pub fn take(&mut self, sealed: &Sealed) -> Result<Option<Filed<Act>>> {
        if let Some(framed) = Filed::<Framed>::if_kind(sealed)? {
            self.turns.insert(framed.id, (framed.body, None));
        }
        if let Some(Filed { body, .. }) = Filed::<Retrieved>::if_kind(sealed)?
            && let Some((_, retrieved)) = self.turns.get_mut(&body.turn)
        {
            *retrieved = Some(body.commitment);
        }
        let Some(filed) = Filed::<Act>::if_kind(sealed)? else { return Ok(None) };
        let act = &filed.body;
        let fault = |fault: &str| Error::Refused(fault.into());
        let is_shown_truly = |it: &Abandoned| {
            let is_its = |(framed, _): &(Framed, _)| {
                commitment(it.salt, &it.framing).is_ok_and(|own| own == framed.commitment)
            };
            sealed.erased || self.turns.get(&it.turn).is_some_and(is_its)
        };
        if !act.abandoned.iter().all(is_shown_truly) {
            return Err(fault("it shows an earlier framing that was not committed to"));
        }
        let (framed, retrieved) = self
            .turns
            .remove(&act.turn)
            .ok_or_else(|| fault("its turn was never opened, or is used twice"))?;
        let attested = act.attested.as_ref().is_none_or(|attested| {
            self.attestations.remove(&attested.entry).is_some_and(|signed| {
                (&signed.operator, signed.time) == (&attested.operator, attested.time)
                    && (signed.says.branch, signed.says.der_hash)
                        == (attested.branch, act.seal.der_hash)
            })
        });
        let (last, unseen) =
            (self.last.insert(act.agent.clone(), filed.id), self.unseen.remove(&act.agent));
        let checks = [
            (
                sealed.erased || act.seal == act.expected_seal()?,
                "its seal does not follow from its fields",
            ),
            (
                framed.agent == act.agent
                    && (sealed.erased
                        || framed.commitment == commitment(act.salt, &act.reasoning.framing)?),
                "its framing is not the one that was committed to",
            ),
            (
                retrieved == Some(act.seal.retrieval_proof),
                "its signals are not the ones that were retrieved",
            ),
            (unseen || last == act.previous, "it does not follow its agent's last act"),
            (
                act.reasoning.completion.cited().all(|claim| self.claims.contains_key(claim)),
                "it cites a claim that was not sealed before it",
            ),
            (
                act.grounds
                    .iter()
                    .all(|ground| self.claims.get(&ground.id) == Some(&ground.author)),
                "it gives a claim another author",
            ),
            (attested, "nobody signed its attestation"),
        ];
        if let Some((_, failed)) = checks.iter().find(|(passed, _)| !passed) {
            return Err(fault(failed));
        }
        let findings = act.reasoning.completion.findings.iter();
        let claims = findings.map(|finding| format!("{}#{}", filed.id, finding.sub_question));
        self.claims.extend(claims.map(|claim| (claim, act.agent.clone())));
        if let Some(said) = self.said.as_mut().filter(|_| !sealed.erased) {
            said.extend(
                EarlierClaim::all_of(filed.id, &act.reasoning).map(|it| (it.id.clone(), it)),
            );
        }
        Ok(Some(filed))
    }

    /// Judges an act again, under the rules of its time and with its scores computed anew. None where
    /// some of its evidence has been erased or withheld, or other models measured it.
    pub fn replay(
        &self,
        act: &Act,
        texts: &Texts,
        constitution: &Constitution,
        encoder: &LazyEncoder,
    ) -> Result<Option<ActRuling>> {
        let Reasoning { framing, signals, completion } = &act.reasoning;
        let signals = signals
            .iter()
            .map(|cited| Some(cited.with_text(texts.get(&cited.attachment())?.clone())));
        let signals =
            signals.collect::<Option<Vec<Signal>>>().filter(|_| act.encoder == assize_encoder::ID);
        let Some(signals) = &signals else { return Ok(None) };
        let examined = completion.examinations.iter().map(|it| &it.claim);
        let earlier =
            BTreeSet::from_iter(act.served.iter().chain(examined)).into_iter().map(|id| {
                Some(EarlierClaim {
                    served: act.served.contains(id),
                    ..self.said.as_ref()?.get(id)?.clone()
                })
            });
        let bound = match (act.entailment.as_deref(), earlier.collect::<Option<Vec<_>>>()) {
            (None, _) => None,
            (Some(Entailment::ID), Some(earlier)) => Some((encoder.models()?, earlier)),
            _ => return Ok(None),
        };
        let binding = bound.as_ref().map(|(scores, earlier)| Binding { scores, earlier });
        let (coherence, attested) =
            (encoder.coherence(framing, act.model.as_deref())?, act.attested.is_some());
        Ok(Some(constitution.judge_act(&ActCase {
            framing,
            completion,
            signals,
            agent: &act.agent,
            claims: &act.grounds,
            coherence,
            attested,
            binding,
        })))
    }
}
