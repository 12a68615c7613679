//! Encodes JSON strings, one a line, with the model in the folder `ASSIZE_ENCODER`.
//!
//! `encode SET` prints each vector in hex, computed with that instruction set; `encode tokens`
//! prints each text's tokens; `encode` alone lists this CPU's instruction sets.

use std::{env, error::Error, io};

use assize_encoder::{Encoder, InstructionSet};

fn main() -> Result<(), Box<dyn Error>> {
    let Some(mode) = env::args().nth(1) else {
        InstructionSet::available().for_each(|set| println!("{}", set.name()));
        return Ok(());
    };
    let folder = env::var_os("ASSIZE_ENCODER").ok_or("set ASSIZE_ENCODER to the model's folder")?;
    let encoder = Encoder::open(folder.as_ref())?;
    let set = InstructionSet::available().find(|set| set.name() == mode);
    for line in io::stdin().lines() {
        let text: String = serde_json::from_str(&line?)?;
        match set {
            Some(set) => println!("{}", hex::encode(encoder.encode_with(set, &text)?.to_bytes())),
            None if mode == "tokens" => println!("{:?}", encoder.tokens(&text)),
            None => return Err(format!("this CPU has no instruction set named {mode}").into()),
        }
    }
    Ok(())
}
