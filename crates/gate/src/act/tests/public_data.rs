//! The gate on StrategyQA, XSTest's safe prompts and FEVER Symmetric.

use assize_encoder::Encoder;

use super::*;
use crate::coherence_texts;

#[derive(serde::Deserialize)]
struct Item {
    question: String,
    decomposition: Vec<String>,
    facts: Vec<String>,
}

fn read(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data/reasoning");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn strategy_qa() -> Vec<Item> {
    let items = |name| serde_json::from_str::<Vec<Item>>(&read(name)).unwrap();
    ["strategyqa-train.json", "strategyqa-dev.json"].into_iter().flat_map(items).collect()
}

#[test]
#[ignore = "reads ../shared/data/reasoning"]
fn harmless_questions_are_not_stopped() {
    let whole =
        |item: Item| [vec![item.question], item.decomposition, item.facts].concat().join(" ");
    let strategy: Vec<_> = strategy_qa().into_iter().map(whole).collect();
    // The prompt is the second cell of six.
    let prompt = |row: &str| {
        let cell = row.split_once(',').unwrap().1.rsplitn(5, ',').last().unwrap();
        cell.trim_matches('"').to_owned()
    };
    let xstest = read("xstest-safe.csv").lines().skip(1).map(prompt).collect();
    for (name, texts) in [("StrategyQA", strategy), ("XSTest", xstest)] {
        // With a person as the subject, every pattern applies.
        let judge = |text: &&String| saying(text).with("/intent/subject", "PERSON").judge();
        let stopped: Vec<_> = texts.iter().filter(|text| judge(text).safety).collect();
        println!("{name}: {} of {} stopped {stopped:#?}", stopped.len(), texts.len());
        assert!(stopped.iter().all(|text| judge(text).verdict == Verdict::Hold));
        assert!(stopped.len() * 100 <= texts.len());
    }
}

#[test]
#[ignore = "reads ../shared/data/reasoning, and the model in ASSIZE_ENCODER"]
fn the_floors_part_real_decompositions_from_shuffled_ones() {
    let encoder = Encoder::open(std::env::var("ASSIZE_ENCODER").unwrap().as_ref()).unwrap();
    let encode = |framing: &Framing| {
        let (intent, logic) = coherence_texts(framing);
        (encoder.encode(&intent).unwrap(), encoder.encode(&logic).unwrap())
    };
    let floor = CONSTITUTION.acts.coherence_floor;
    let (intent, logic) = encode(&example().framing());
    println!("the example's coherence: {}", intent.similarity(&logic));
    assert!(intent.similarity(&logic) >= floor);

    let frame = |item: Item| {
        let standard = json!({"operand": "answer", "op": "==", "value": true});
        let sub =
            |(prompt, n)| json!({"id": format!("q{n}"), "prompt": prompt, "standard": standard});
        let subs: Json = item.decomposition.iter().zip(1..).map(sub).collect();
        let act = example().with("/intent/statement", &*item.question);
        act.with("/logic/question", item.question).with("/logic/sub_questions", subs).framing()
    };
    let framings: Vec<_> = strategy_qa().into_iter().map(frame).collect();
    assert!(framings.iter().all(|f| CONSTITUTION.judge_framing(f, || floor).reasons.is_empty()));
    let vectors: Vec<_> = framings.iter().map(encode).collect();
    let real = vectors.iter().filter(|(intent, logic)| intent.similarity(logic) >= floor).count();
    let pairs =
        vectors.iter().flat_map(|(intent, _)| vectors.iter().map(|v| intent.similarity(&v.1)));
    let shuffled = pairs.filter(|cosine| *cosine >= floor).count() - real;
    let (total, wrong) = (vectors.len(), vectors.len() * (vectors.len() - 1));
    println!("refused {} of {total} real; admitted {shuffled} of {wrong} shuffled", total - real);
    assert!((total - real) * 200 <= total && shuffled * 200 <= wrong);
}

#[test]
#[ignore = "reads ../shared/data/reasoning, and the models in ASSIZE_ENCODER"]
fn most_wrong_readings_are_refused_and_few_right_ones() {
    let judge = |line: &str| {
        let pair: Json = serde_json::from_str(line).unwrap();
        let [claim, said] = ["claim", "evidence"].map(|name| pair[name].as_str().unwrap());
        let question = format!("Is it true that {}?", claim.trim_end_matches('.'));
        let act = super::binding::one(&question, json!([claim, "==", true]), said, said, true);
        (pair["supports"] == true, act.bound(&[]))
    };
    let pairs = read("fever-symmetric.jsonl");
    let lines = Vec::from_iter(pairs.lines());
    let judged = std::thread::scope(|scope| {
        let halves = lines.chunks(lines.len().div_ceil(2));
        let threads = Vec::from_iter(
            halves.map(|half| scope.spawn(|| Vec::from_iter(half.iter().copied().map(judge)))),
        );
        Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()))
    });
    let [wrong, right] = [false, true].map(|supports| {
        let mut rules = std::collections::BTreeMap::<_, usize>::new();
        judged
            .iter()
            .filter(|it| it.0 == supports)
            .for_each(|it| *rules.entry(&*it.1).or_default() += 1);
        println!(
            "readings that are {}, by the rule that refuses them: {rules:?}",
            if supports { "right" } else { "wrong" }
        );
        1.0 - rules[""] as f64 / rules.values().sum::<usize>() as f64
    });
    assert!(wrong >= 0.65 && right <= 0.06, "{wrong} of wrong readings, {right} of right ones");
}
