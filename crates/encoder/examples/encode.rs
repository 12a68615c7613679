//! Runs the models in the folder `ASSIZE_ENCODER` on JSON, one value a line: a string for the
//! encoder, and a pair of strings for the entailment model.
//!
//! `encode SET` prints each vector in hex, or each pair's chances of contradiction and entailment,
//! computed with that instruction set; `encode tokens` prints the tokens; `encode` alone lists this
//! CPU's instruction sets.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::{env, error::Error, io};

use assize_encoder::{Encoder, Entailment, Inference, InstructionSet};

fn main() -> Result<(), Box<dyn Error>> {
    let Some(mode) = env::args().nth(1) else {
        InstructionSet::available().for_each(|set| println!("{}", set.name()));
        return Ok(());
    };
    let folder = env::var_os("ASSIZE_ENCODER").ok_or("set ASSIZE_ENCODER to the models' folder")?;
    let encoder = Encoder::open(folder.as_ref())?;
    let entailment = LazyCell::new(|| Entailment::open(&PathBuf::from(folder).join("entailment")));
    let set = InstructionSet::available().find(|set| set.name() == mode);
    if set.is_none() && mode != "tokens" {
        return Err(format!("this CPU has no instruction set named {mode}").into());
    }
    for line in io::stdin().lines() {
        let line = line?;
        if let Ok([premise, statement]) = serde_json::from_str::<[String; 2]>(&line) {
            let model = entailment.as_ref().map_err(ToString::to_string)?;
            match set.map(|set| model.infer_with(set, &premise, &statement)) {
                Some(Inference { contradiction, entailment }) => {
                    println!("[{contradiction}, {entailment}]");
                }
                None => println!("{:?}", model.tokens(&premise, &statement)),
            }
            continue;
        }
        let text: String = serde_json::from_str(&line)?;
        match set {
            Some(set) => println!("{}", hex::encode(encoder.encode_with(set, &text)?.to_bytes())),
            None => println!("{:?}", encoder.tokens(&text)),
        }
    }
    Ok(())
}
