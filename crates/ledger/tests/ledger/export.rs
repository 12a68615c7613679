//! What a stranger can check: exports and proofs, whole and tampered with.

use std::io::{self, BufReader, Read};

use assize_ledger::{Error, Ledger, Verified, verify_export, verify_proof};
use tempfile::tempdir;

use crate::home::Home;
use crate::{fault, filled};

const SIZE: u64 = 8;

struct Sample {
    key: String,
    lines: Vec<String>,
    /// The entry that each line belongs to. The checkpoint stands where the next entry would.
    owners: Vec<Option<u64>>,
    proof: String,
    verified: Verified,
}

impl Sample {
    fn new() -> Self {
        Self::of(SIZE)
    }

    fn of(size: u64) -> Self {
        let home = Home::new();
        let ledger = filled(&home.path(), size);
        let mut export = Vec::new();
        ledger.export(&mut export).unwrap();
        let mut owners = vec![None];
        let verified = ledger.verify(&mut |sealed, _| {
            owners.extend(vec![Some(sealed.entry.seq); 1 + sealed.entry.attachments.len()]);
        });
        owners.push(Some(size));
        Self {
            key: ledger.verifier_key().unwrap(),
            lines: String::from_utf8(export)
                .unwrap()
                .split_inclusive('\n')
                .map(Into::into)
                .collect(),
            owners,
            proof: ledger.prove(5).unwrap(),
            verified: verified.unwrap(),
        }
    }

    fn check(&self, export: impl AsRef<[u8]>) -> Result<Verified, Error> {
        verify_export(&mut export.as_ref(), &self.key, &mut |_, _| {})
    }

    /// The fault must be at the first line that differs from the true export, and name its entry.
    #[track_caller]
    fn assert_caught(&self, tampered: &[u8]) {
        let shown = String::from_utf8_lossy(tampered);
        let lines = tampered.split_inclusive(|&byte| byte == b'\n');
        let same = lines.zip(&self.lines).take_while(|(a, b)| *a == b.as_bytes()).count();
        match self.check(tampered) {
            Err(Error::Fault { seq, line, .. }) => {
                let owner = self.owners.get(same).copied().flatten();
                assert_eq!((seq, line), (owner, Some(same as u64 + 1)), "{shown}");
            }
            Err(Error::Newer(_)) => assert_eq!(same, 0),
            other => panic!("{other:?} for {shown}"),
        }
    }
}

/// `bytes` with one of them changed, dropped or added, or cut short.
fn mutate(bytes: &[u8], rng: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = rng.usize(..bytes.len());
    match rng.u8(..5) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => drop(bytes.remove(at)),
        2 => bytes.insert(at, rng.u8(..)),
        3 => bytes.insert(at, *rng.choice(b" \t\r\n0=\\").unwrap()),
        _ => bytes.truncate(at),
    }
    bytes
}

#[test]
fn an_export_verifies_with_the_key_alone() {
    let sample = Sample::new();
    let mut seen = Vec::new();
    let key = format!("  {}\r\n", sample.key);
    let export = sample.lines.concat();
    let verified = verify_export(&mut export.as_bytes(), &key, &mut |s, _| seen.push(s.entry.seq));
    assert_eq!(verified.unwrap(), sample.verified);
    assert_eq!(seen, Vec::from_iter(0..SIZE));
    assert_eq!(sample.verified.attachments, 4);
}

#[test]
fn any_changed_byte_is_caught_at_its_entry() {
    let sample = Sample::new();
    let export = sample.lines.concat();
    for seed in 0..800 {
        sample.assert_caught(&mutate(export.as_bytes(), &mut fastrand::Rng::with_seed(seed)));
    }
}

#[test]
fn any_missing_moved_repeated_or_extra_line_is_caught_at_its_entry() {
    let sample = Sample::new();
    let foreign = Sample::new().lines;
    let count = sample.lines.len();
    let edited = |edit: &dyn Fn(&mut Vec<String>)| {
        let mut lines = sample.lines.clone();
        edit(&mut lines);
        if lines != sample.lines {
            sample.assert_caught(lines.concat().as_bytes());
        }
    };
    for (at, foreign) in foreign.iter().enumerate() {
        edited(&|lines| drop(lines.remove(at)));
        edited(&|lines| lines.truncate(at));
        edited(&|lines| drop(lines.drain(at..count - 1)));
        edited(&|lines| lines.insert(at + 1, "\n".into()));
        edited(&|lines| lines.insert(at + 1, "{}\n".into()));
        edited(&|lines| lines[at] = foreign.clone());
        edited(&|lines| lines[at] = lines[at].replacen(':', ": ", 1));
        edited(&|lines| lines[at] = lines[at].replacen('a', "\\u0061", 1));
        for other in 0..count {
            edited(&|lines| lines.swap(at, other.max(at)));
            edited(&|lines| lines.insert(other + 1, lines[at].clone()));
        }
    }
}

#[test]
fn the_first_of_many_faults_is_named_in_a_long_export() {
    let sample = Sample::of(420);
    assert_eq!(sample.check(sample.lines.concat()).unwrap(), sample.verified);
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let once = mutate(sample.lines.concat().as_bytes(), &mut rng);
        sample.assert_caught(&mutate(&once, &mut rng));
    }
}

#[test]
fn an_attachment_cannot_be_passed_off_as_erased() {
    let sample = Sample::new();
    let at = sample.owners.iter().position(|&owner| owner == Some(3)).unwrap() + 1;
    for erasure in [0, 3, 5, 99] {
        let mut lines = sample.lines.clone();
        lines[at] = format!("{{\"attachment\":\"out\",\"erased_by\":{erasure}}}\n");
        assert_eq!(fault(sample.check(lines.concat())).0, Some(3));
    }
}

#[test]
fn what_an_editor_did_is_named() {
    let sample = Sample::new();
    let export = sample.lines.concat();
    let marked = format!("\u{feff}{export}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(fault(sample.check(export.replace('\n', "\r\n"))).1.contains("CRLF"));
    assert!(fault(sample.check(marked)).1.contains("byte order mark"));
    assert!(fault(sample.check(utf16)).1.contains("UTF-16"));
    assert!(
        fault(verify_proof(&sample.proof.replace('\n', "\r\n"), &sample.key)).1.contains("CRLF")
    );
}

#[test]
fn a_wrong_key_a_newer_format_and_an_endless_line_are_refused() {
    let sample = Sample::new();
    let export = sample.lines.concat();
    let home = tempdir().unwrap();
    let other = Ledger::open(home.path()).unwrap().verifier_key().unwrap();
    let with = |key: &str| verify_export(&mut export.as_bytes(), key, &mut |_, _| {});
    assert!(fault(with(&other)).1.contains("check that the key"));
    assert!(matches!(with("assize/00+1234+AAAA"), Err(Error::Invalid(_))));
    assert_eq!(fault(verify_proof(&sample.proof, &other)).0, Some(5));
    let newer = export.replacen("\"v\":2", "\"more\":0,\"v\":3", 1);
    assert!(matches!(sample.check(newer), Err(Error::Newer(3))));
    let mut endless = BufReader::new(sample.lines[0].as_bytes().chain(io::repeat(b'[')));
    assert!(fault(verify_export(&mut endless, &sample.key, &mut |_, _| {})).1.contains("longer"));
}

#[test]
fn any_changed_byte_of_a_proof_is_caught() {
    let sample = Sample::new();
    for seed in 0..800 {
        let proof = mutate(sample.proof.as_bytes(), &mut fastrand::Rng::with_seed(seed));
        let checked = verify_proof(&String::from_utf8_lossy(&proof), &sample.key);
        assert!(matches!(checked, Err(Error::Fault { .. })), "seed {seed}");
    }
}

#[test]
fn a_witness_may_add_its_signature() {
    let sample = Sample::new();
    let cosigned = format!("{}— witness.example AAAAAAAA\n", sample.proof);
    assert_eq!(verify_proof(&cosigned, &sample.key).unwrap().entry.seq, 5);
}
