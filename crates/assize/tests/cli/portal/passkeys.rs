//! Signing and signing in with a passkey.

use assize_record::Hash;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use super::Portal;
use crate::project::text;

/// What comes before an Ed25519 key in a `SubjectPublicKeyInfo`.
const SPKI: [u8; 12] = [0x30, 0x2a, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 0x21, 0];

/// An authenticator, and what it and its browser would say.
#[derive(Clone)]
struct Device {
    key: SigningKey,
    origin: String,
    rp_id: &'static str,
    flags: u8,
}

impl Device {
    fn answer(&self, asked: &Value) -> Value {
        let client =
            json!({"type": "webauthn.get", "challenge": asked["challenge"], "origin": self.origin});
        let data = [&Hash::of(self.rp_id).0[..], &[self.flags, 0, 0, 0, 1]].concat();
        let signature = self.key.sign(&[&data[..], &Hash::of(client.to_string()).0].concat());
        json!({
            "credential_id": "a2V5", "authenticator_data": BASE64.encode(data),
            "client_data": BASE64.encode(client.to_string()), "signature": BASE64.encode(signature.to_bytes()),
        })
    }
}

impl Portal {
    fn enrol_device(&self) -> Device {
        let key = SigningKey::from_bytes(&[7; 32]);
        let public_key = BASE64.encode([&SPKI[..], key.verifying_key().as_bytes()].concat());
        let credential = json!({"credential_id": "a2V5", "public_key": public_key, "algorithm": -8, "label": "Laptop"});
        self.sign("/api/passkeys", credential).json();
        Device { key, origin: self.origin.clone(), rp_id: "localhost", flags: 0b101 }
    }

    fn challenge(&self, path: &str, mut body: Value) -> Value {
        body["passkey"] = true.into();
        self.post(path, body).is(202, "challenge").parsed()
    }
}

#[test]
fn a_passkey_signs_one_statement_and_that_verifies_offline_after_its_removal() {
    let portal = Portal::new();
    let device = portal.enrol_device();
    assert_eq!(portal.get("/api/account").json()["passkeys"][0]["label"], "Laptop");
    let (path, seen) = portal.hold("draft");
    let approve = || portal.challenge(&format!("{path}/approve"), json!({"seen": seen}));
    for (device, fault) in [
        (Device { key: SigningKey::from_bytes(&[8; 32]), ..device.clone() }, "does not match"),
        (Device { origin: "http://localhost:1".into(), ..device.clone() }, "another origin"),
        (Device { rp_id: "example.com", ..device.clone() }, "another site"),
        (Device { flags: 1, ..device.clone() }, "did not verify"),
    ] {
        portal.post("/api/assertion", device.answer(&approve())).is(409, fault);
    }
    let for_another = device.answer(&portal.challenge("/api/agents", json!({"name": "builder"})));
    approve();
    portal.post("/api/assertion", for_another).is(409, "another challenge");
    assert_eq!(portal.project.verdict("rm -r draft"), "HOLD");
    let assertion = device.answer(&approve());
    portal.post("/api/assertion", assertion.clone()).is(200, "Approved");
    portal.post("/api/assertion", assertion).is(409, "no command waits");

    let asked = portal.post("/login/challenge", json!({})).json();
    let credentials = json!({"ticket": asked["ticket"], "assertion": device.answer(&asked)});
    let visit = format!(
        "Authorization: Bearer {}",
        text(&portal.post("/login", credentials.clone()).json()["token"])
    );
    portal.post("/login", credentials).is(401, "is used");
    let too_late = device.answer(&approve());
    portal.project.assize(&["operator", "remove-passkey", "a2"]).passed();
    portal.post("/api/assertion", too_late).is(409, "not enrolled");
    portal.send("GET", "/api/inbox", &[&visit], &json!({})).is(401, "sign in");

    portal.project.run("rm -r draft");
    portal.project.write("../export", portal.get("/api/export").is(200, "webauthn:a2V5.").body);
    let key = text(&portal.get("/api/verify").json()["key"]);
    let audit =
        portal.project.assize(&["replay", "../export", "--key", &key, "--json"]).passed().json();
    assert_eq!(audit["signatures"], 4);
}
