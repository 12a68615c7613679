//! Operators, agents' tokens and actors' keys.

use assize_record::identity::{ActorClaim, ActorStanding};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer as _, SigningKey};

use super::*;
use crate::AttributeActor;

#[test]
fn a_key_that_was_unlocked_before_a_recovery_signs_no_more() {
    let home = Home::new();
    let (ada, mut kernel) = (home.enrol(), home.kernel());
    let code = kernel.renew_recovery_code(&ada).unwrap();
    let recovered = kernel.recover_operator(&code, PASSPHRASE).unwrap();
    refused(kernel.adopt(&ada, None), "not the signature");
    refused(kernel.renew_recovery_code(&ada), "not the signature");
    refused(kernel.enrol("bo", PASSPHRASE, Some(&ada)), "not the signature");
    kernel.adopt(&recovered, None).unwrap();
}

#[test]
fn only_an_operator_adds_another_and_only_the_passphrase_unlocks_a_key() {
    let mut it = Fixture::new();
    it.home.enrol();
    refused(it.kernel.enrol("bo", PASSPHRASE, None), "only an operator");
    refused(it.kernel.unlock("ada", "a wrong guess"), "wrong passphrase");
    let ada = it.kernel.unlock("ada", PASSPHRASE).unwrap();
    refused(it.kernel.enrol("bo", "short", Some(&ada)), "at least 8");
    refused(it.kernel.enrol("../bo", PASSPHRASE, Some(&ada)), "starts with a letter");
    it.kernel.enrol("bo", PASSPHRASE, Some(&ada)).unwrap();
    assert_eq!(it.kernel.operators().unwrap()[1].enrolled_by, "ada");
}

#[test]
fn the_key_of_another_homes_operator_signs_nothing() {
    let mut it = Fixture::new();
    it.home.enrol();
    refused(it.kernel.adopt(&Home::new().enrol(), None), "not the signature");
}

#[test]
fn a_removal_ends_an_operators_approvals_grants_and_key() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    let bo = it.kernel.enrol("bo", PASSPHRASE, Some(&ada)).unwrap();
    let names = ["approved", "granted"];
    let [approved, granted] = names.map(|name| it.hold(deleting(name)));
    it.approve(&bo, approved);
    it.grant(&bo, granted);
    assert_eq!(names.map(|name| it.check(deleting(name))), [Verdict::Seal; 2]);

    it.kernel.remove_operator(&ada, "bo", "").unwrap();
    assert_eq!(names.map(|name| it.check(deleting(name))), [Verdict::Hold; 2]);
    refused(it.kernel.adopt(&bo, None), "bo was removed");
    refused(it.kernel.enrol("bo", PASSPHRASE, Some(&ada)), "never given again");
    refused(it.kernel.remove_operator(&ada, "ada", ""), "the only operator");
}

#[test]
fn a_token_names_its_agent_until_that_is_dismissed() {
    let mut it = Fixture::new();
    let ada = it.home.enrol();
    let token = it.kernel.commission(&ada, "scout").unwrap();
    let scout = it.kernel_for(&token);
    assert_eq!([scout.agent().unwrap(), it.kernel.agent().unwrap()], ["scout", "local"]);
    for wrong in ["", "assize_at_0"] {
        refused(it.kernel_for(wrong).agent(), "no agent's");
    }

    it.kernel.dismiss("scout").unwrap();
    refused(scout.agent(), "revoked");
    refused(it.kernel.dismiss("nobody"), "no agent named");
    for taken in ["scout", "local", "claude", "codex", "gemini", "cursor"] {
        refused(it.kernel.commission(&ada, taken), "is taken");
    }
    refused(it.kernel.commission(&ada, "Scout"), "a-z");
}

#[test]
fn an_actors_key_signs_each_nonce_once_until_it_is_revoked() {
    let mut it = Fixture::new();
    let key = SigningKey::from_bytes(&[7; 32]);
    let signed = |nonce: &str| {
        BASE64_STANDARD.encode(key.sign(format!("scout:{nonce}").as_bytes()).to_bytes())
    };
    let mut server = it.home.kernel();
    let mut claim = |actor: &str, nonce: Option<&str>, signature: Option<String>| {
        let (actor_id, nonce) = (Some(actor.into()), nonce.map(Into::into));
        let claim = ActorClaim { actor_id, signature, key_id: None, nonce };
        AttributeActor { agent: "local".into(), session: "s".into(), claim }.apply(&mut server)
    };
    refused(claim("scout", Some("n1"), Some(signed("n1"))), "has no such key");

    let public = hex::encode(key.verifying_key().as_bytes());
    refused(it.kernel.draft_actor_key("scout", "k1", "c2hvcnQ="), "no Ed25519");
    refused(it.kernel.draft_actor_key("a:b", "k1", &public), "letters");
    let draft = it.kernel.draft_actor_key("scout", "k1", &public).unwrap();
    it.kernel.register_actor_key(&it.home.enrol(), &draft).unwrap();
    refused(it.kernel.draft_actor_key("scout", "k1", &public), "has had a key");

    let standing = claim("scout", Some("n1"), Some(signed("n1"))).unwrap();
    assert_eq!(standing, Some(ActorStanding::Signed));
    for (actor, nonce, signature, fault) in [
        ("scout", Some("n1"), signed("n1"), "signed before"),
        ("scout", Some("n2"), signed("n1"), "does not match"),
        ("scout", None, signed("n2"), "send the nonce too"),
        ("scout", Some("n2"), "not base64".into(), "does not match"),
        ("other", Some("n2"), signed("n2"), "has no such key"),
    ] {
        refused(claim(actor, nonce, Some(signature)), fault);
    }
    assert_eq!(claim("scout", None, None).unwrap(), Some(ActorStanding::Signed));

    it.kernel.revoke_actor_key("scout", "k1").unwrap();
    refused(claim("scout", Some("n2"), Some(signed("n2"))), "revoked");
    assert_eq!(claim("scout", None, None).unwrap(), Some(ActorStanding::SelfDeclared));
}
