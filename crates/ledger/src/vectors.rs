//! The public test vectors of RFC 6962 and RFC 8785, read from `../shared` beside the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use assize_record::{Hash, canonical};
use serde_json::Value;

use crate::checkpoint::decode_hash;
use crate::merkle::{self, Frontier};

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/ledger").join(path)
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path];
    }
    fs::read_dir(path).unwrap().flat_map(|entry| files(entry.unwrap().path())).collect()
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Checks each case in `folder`. One with a hash of the wrong length is refused as it is decoded.
fn check_proofs(folder: &str, accepts: impl Fn(&Value, &[Hash]) -> Option<bool>) {
    let cases = files(data(folder));
    assert!(cases.len() > 50);
    for path in cases {
        let case = json(&path);
        let proof = case["proof"].as_array().into_iter().flatten().map(hash);
        let accepted = proof.collect::<Option<Vec<_>>>().and_then(|proof| accepts(&case, &proof));
        assert_eq!(accepted == Some(true), case["wantErr"] == false, "{}", path.display());
    }
}

fn hash(value: &Value) -> Option<Hash> {
    decode_hash(value.as_str()?)
}

#[test]
#[ignore = "needs ../shared"]
fn rfc6962_inclusion() {
    check_proofs("rfc6962/inclusion", |case, proof| {
        let leaf = (case["leafIdx"].as_u64().unwrap(), hash(&case["leafHash"])?);
        let tree = (case["treeSize"].as_u64().unwrap(), hash(&case["root"])?);
        Some(merkle::verify_inclusion(leaf, tree, proof))
    });
}

#[test]
#[ignore = "needs ../shared"]
fn rfc6962_consistency() {
    check_proofs("rfc6962/consistency", |case, proof| {
        // Where only equality matters, the vectors put a short text in the place of a root.
        let root = |name| hash(&case[name]).unwrap_or_else(|| Hash::of(case[name].to_string()));
        let old = (case["size1"].as_u64().unwrap(), root("root1"));
        let new = (case["size2"].as_u64().unwrap(), root("root2"));
        Some(merkle::verify_consistency(old, new, proof))
    });
}

#[test]
#[ignore = "needs ../shared"]
fn rfc6962_roots() {
    let vectors = json(&data("rfc6962/roots.json"));
    let mut tree = Frontier::default();
    let mut roots = vec![tree.root().to_string()];
    for leaf in vectors["leaf_inputs_hex"].as_array().unwrap() {
        tree.push(merkle::leaf(&hex::decode(leaf.as_str().unwrap()).unwrap()));
        roots.push(tree.root().to_string());
    }
    assert_eq!(vectors["root_by_size_hex"], Value::from(roots));
}

#[test]
#[ignore = "needs ../shared"]
fn rfc8785_documents() {
    let inputs = files(data("rfc8785/input"));
    assert!(!inputs.is_empty());
    for input in inputs {
        let output = fs::read_to_string(data("rfc8785/output").join(input.file_name().unwrap()));
        assert_eq!(canonical::to_string(&json(&input)).unwrap(), output.unwrap());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn rfc8785_numbers() {
    for line in fs::read_to_string(data("rfc8785/es6-number-samples.csv")).unwrap().lines() {
        let (bits, text) = line.split_once(',').unwrap();
        let number = f64::from_bits(u64::from_str_radix(bits, 16).unwrap());
        assert_eq!(canonical::to_string(&number).unwrap(), text);
    }
}
