//! Measures retrieval on a StrategyQA file, with the model in the folder `ASSIZE_ENCODER`.
//!
//! The facts of its first questions go into one text file, one a line. Each question should bring
//! back its own.

use std::cmp::Reverse;
use std::path::Path;
use std::{env, fs};

use assize_encoder::{Encoder, Vector};
use assize_evidence::{Encode, Error, Guard, Library};
use serde::Deserialize;

const QUESTIONS: usize = 500;
const BEST: usize = 5;

#[derive(Deserialize)]
struct Case {
    question: String,
    facts: Vec<String>,
}

/// Gives every text the same meaning, which leaves the ranking to words.
struct Same(Vector);

impl Encode for Same {
    fn vector(&self, _: &str) -> Result<Vector, Error> {
        Ok(self.0.clone())
    }
}

struct Open;

impl Guard for Open {
    fn refusal(&self, _: &Path) -> Option<String> {
        None
    }

    fn mask(&self, text: &str) -> String {
        text.into()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = env::var_os("ASSIZE_ENCODER").ok_or("set ASSIZE_ENCODER to the model's folder")?;
    let model = Encoder::open(folder.as_ref())?;
    let data = fs::read(env::args_os().nth(1).ok_or("name a StrategyQA file")?)?;
    let mut cases: Vec<Case> = serde_json::from_slice(&data)?;
    cases.truncate(QUESTIONS);
    let facts: Vec<_> = cases.iter().flat_map(|case| &case.facts).map(|fact| fact.trim()).collect();
    let report = |name: &str, found: Vec<String>| {
        let hits = cases.iter().zip(found).map(|(case, found)| {
            case.facts.iter().filter(|fact| found.contains(fact.trim())).count()
        });
        println!("{name}: {} of {} facts in the best {BEST}", hits.sum::<usize>(), facts.len());
    };

    let scratch = tempfile::tempdir()?;
    let files = [scratch.path().join("facts.txt")];
    files.iter().try_for_each(|file| fs::write(file, facts.join("\n")))?;
    for (name, encoder) in [("words", &Same(model.encode("")?) as &dyn Encode), ("both", &model)] {
        let mut library = Library::open(&scratch.path().join(name))?;
        library.ingest(&files, encoder, &Open, &mut |_| {})?;
        let search = |case: &Case| {
            let found = library.search(&case.question, Vec::new(), encoder, BEST)?;
            Ok(found.into_iter().map(|passage| passage.text).collect())
        };
        report(name, cases.iter().map(search).collect::<Result<_, Error>>()?);
    }

    let vectors = facts.iter().map(|fact| Ok((model.encode(fact)?, *fact)));
    let mut vectors = vectors.collect::<Result<Vec<_>, Error>>()?;
    let nearest = |case: &Case| {
        let asked = model.encode(&case.question)?;
        vectors.sort_by_cached_key(|(vector, _)| Reverse(vector.similarity(&asked)));
        Ok(vectors.iter().take(BEST).map(|(_, fact)| *fact).collect())
    };
    report("meaning", cases.iter().map(nearest).collect::<Result<_, Error>>()?);
    Ok(())
}
