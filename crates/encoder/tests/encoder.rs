//! The encoder from outside. `tests/encoder/check` compares it with the reference implementation.
#![cfg(test)]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use assize_encoder::{Encoder, Entailment, Error, ID, InstructionSet, MAX_TOKENS, Pinned};

const FILES: &[Pinned] = Encoder::MODEL.files;

static ENCODER: LazyLock<Encoder> = LazyLock::new(|| Encoder::open(&model()).unwrap());

fn model() -> PathBuf {
    env::var_os("ASSIZE_ENCODER").expect("set ASSIZE_ENCODER; see .ci/encoder").into()
}

#[test]
fn a_missing_short_or_wrong_file_is_named_with_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(FILES[0].name);
    let assert_refused = |cause: &str| {
        let message = Encoder::open(folder.path()).err().unwrap().to_string();
        for part in [file.to_str().unwrap(), cause, "download it"] {
            assert!(message.contains(part), "{message}");
        }
    };
    assert_refused("is missing");
    fs::write(&file, "cut").unwrap();
    assert_refused("has 3 bytes");
    fs::write(&file, vec![0xFF; FILES[0].bytes as usize]).unwrap();
    assert_refused(FILES[0].sha256);
}

#[test]
fn the_id_names_the_weights() {
    assert!(ID.contains(FILES[1].sha256.get(..12).unwrap()));
    assert!(Entailment::ID.contains(Entailment::MODEL.files[2].sha256.get(..12).unwrap()));
}

#[test]
#[ignore = "needs the model"]
fn one_changed_bit_in_the_weights_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(model().join(FILES[0].name), folder.path().join(FILES[0].name)).unwrap();
    let mut weights = fs::read(model().join(FILES[1].name)).unwrap();
    *weights.last_mut().unwrap() ^= 1;
    fs::write(folder.path().join(FILES[1].name), weights).unwrap();
    let error = Encoder::open(folder.path()).err().unwrap();
    assert!(matches!(error, Error::Mismatch { path, .. } if path.ends_with(FILES[1].name)));
}

#[test]
#[ignore = "needs the model"]
fn a_paraphrase_is_nearer_than_another_subject() {
    let [question, paraphrase, other] =
        ["How deep is the well?", "What depth does the borehole reach?", "Bake the tart slowly."]
            .map(|text| ENCODER.encode(text).unwrap());
    assert!(question.similarity(&paraphrase) > 500_000);
    assert!(question.similarity(&other) < 200_000);
}

#[test]
#[ignore = "needs the model"]
fn every_instruction_set_gives_the_same_bits_at_any_length() {
    for words in (0..18).chain([62, 63, 254]) {
        let text: String = (0..words).map(|word| format!("{word} ")).collect();
        let vector = ENCODER.encode(&text).unwrap();
        for set in InstructionSet::available() {
            assert_eq!(ENCODER.encode_with(set, &text).unwrap(), vector, "{set:?}, {words} words");
        }
    }
}

#[test]
#[ignore = "needs the model"]
fn a_huge_text_is_encoded_as_its_beginning() {
    let encode = |words| ENCODER.encode(&"word ".repeat(words)).unwrap();
    assert_eq!(encode(10_000_000), encode(MAX_TOKENS - 2));
    assert_ne!(encode(MAX_TOKENS - 3), encode(MAX_TOKENS - 2));
}

#[test]
#[ignore = "needs the model"]
fn a_denial_is_a_contradiction_by_the_same_bits_on_every_instruction_set() {
    let model = Entailment::open(&model().join("entailment")).unwrap();
    let (denial, statement) = ("The pump does not run at night.", "The pump runs at night.");
    let inference = model.infer(denial, statement);
    assert!(inference.contradiction > 950_000, "{inference:?}");
    assert!(model.infer("The old pump runs at night.", statement).entailment > 900_000);
    for set in InstructionSet::available() {
        assert_eq!(model.infer_with(set, denial, statement), inference);
    }
    let [huge, long] = [10_000_000, 1000].map(|words| model.tokens(&"word ".repeat(words), "</s>"));
    assert_eq!(huge, long);
    assert_eq!(huge.iter().filter(|token| **token == 2).count(), 3, "a marker is only text");
}
