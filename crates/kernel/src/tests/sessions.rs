//! Sessions: their tokens, their end and their authority.

use assize_record::body::Record;
use assize_record::identity::SessionAuthority::{Full, LimitedMutate, ObserveOnly};

use super::*;
use crate::{Caller, Chain, SessionState, Tag};

fn authenticate(kernel: &Kernel, ticket: &Ticket) -> Result<Caller> {
    Ok(kernel.authenticate(&ticket.session_id, &ticket.session_token)?.0)
}

#[test]
fn a_token_works_for_its_own_session_and_agent_alone() {
    let mut it = Fixture::new();
    let [ours, other] = [(); 2].map(|()| it.open_session(Opening::default()).unwrap());
    let Caller { agent, session, cwd, .. } = authenticate(&it.home.kernel(), &ours).unwrap();
    assert_eq!((&*agent, &session, &*cwd), ("local", &ours.session_id, Path::new(WORKSPACE)));

    refused(it.kernel.authenticate(&session, &other.session_token), "do not match");
    let scout = it.kernel.commission(&it.home.enrol(), "scout").unwrap();
    refused(authenticate(&it.kernel_for(&scout), &ours), "do not match");
    assert_eq!(it.kernel.session_state("s-none").unwrap(), SessionState::Unknown);
}

#[test]
fn a_session_expires_and_a_light_one_after_an_hour() {
    for light in [false, true] {
        let mut it = Fixture::new();
        let ticket = it.open_session(Opening { light, ..Opening::default() }).unwrap();
        it.home.advance(if light { 3600 } else { it.limits().session_seconds } - 1);
        authenticate(&it.kernel, &ticket).unwrap();
        it.home.advance(1);
        assert_eq!(it.kernel.now(), ticket.expires);
        refused(authenticate(&it.kernel, &ticket), "has expired");
    }
}

#[test]
fn a_record_that_closes_a_session_ends_its_token() {
    let mut it = Fixture::new();
    let ticket = it.open_session(Opening::default()).unwrap();
    for (closes, state) in [(false, SessionState::Live), (true, SessionState::Closed)] {
        let (session, (verdict, declared)) = (ticket.session_id.clone(), Default::default());
        let record = Record { session, verdict, closes, declared };
        let tags = [Tag::Session(&ticket.session_id)];
        it.kernel.write(|tx| tx.append(Chain::Agent("local"), &tags, record, &[])).unwrap();
        assert_eq!(it.kernel.session_state(&ticket.session_id).unwrap(), state);
    }
    refused(authenticate(&it.kernel, &ticket), "is closed");
}

#[test]
fn the_same_request_with_the_same_key_gets_the_same_session_while_that_lives() {
    let mut it = Fixture::new();
    let keyed = || Opening { idempotency_key: Some("k".into()), ..Opening::default() };
    let mut token = |opening| it.open_session(opening).unwrap().session_token;
    let first = token(keyed());
    assert_eq!(token(keyed()), first);
    assert_ne!(token(Opening { authority: Some(ObserveOnly), ..keyed() }), first);

    it.home.advance(it.limits().session_seconds);
    assert_ne!(it.open_session(keyed()).unwrap().session_token, first);
}

#[test]
fn a_sessions_authority_only_narrows_and_reaches_its_unspent_verdicts() {
    let mut it = Fixture::new();
    let ticket = it.open_session(Opening::default()).unwrap();
    let caller = authenticate(&it.kernel, &ticket).unwrap();
    let own = |case| Case { session: caller.session.clone(), ..case };
    let early = it.judge(own(writing()));

    for (wanted, granted, within, beyond) in [
        (LimitedMutate, LimitedMutate, Verb::Write, Verb::Push),
        (ObserveOnly, ObserveOnly, Verb::Read, Verb::Write),
        (Full, ObserveOnly, Verb::Read, Verb::Execute),
    ] {
        assert_eq!(it.kernel.narrow(&caller, wanted).unwrap(), granted);
        assert_eq!(it.check(own(case(within, "notes"))), Verdict::Seal);
        refused(it.try_judge(own(case(beyond, "notes"))), "F11");
    }
    refused(it.start(&early, None), "F11");
    assert_eq!(it.check(writing()), Verdict::Seal, "another session keeps its own");
}

#[test]
fn a_refusal_for_authority_is_sealed_with_all_that_a_replay_needs() {
    let mut it = Fixture::new();
    let opening = Opening { authority: Some(ObserveOnly), ..Opening::default() };
    let session = it.open_session(opening).unwrap().session_id;
    refused(it.try_judge(Case { session, ..deleting("draft") }), "OBSERVE_ONLY");
    assert!(it.kernel.holds().unwrap().is_empty(), "no person is asked to lift it");

    let journal = it.kernel.journal();
    let sealed = journal.last::<Judgment>(Tag::Refused).unwrap().unwrap();
    assert!(rules(&sealed).contains(&assize_gate::AUTHORITY_RULE));
    let again = journal.constitution(sealed.body.constitution).unwrap().judge(&sealed.body.case);
    assert_eq!([sealed.body.verdict, again.verdict], [Verdict::Void; 2]);
    assert_eq!(again.reasons, sealed.body.reasons);
}
