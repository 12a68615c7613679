//! Two agents, a person and a log writer share one tree, in a random order. After any undo, what
//! that agent did is gone, all else is there, and a redo is exact.

use std::collections::BTreeMap;
use std::process::Child;

use super::*;

const WORKERS: [&str; 3] = ["a", "b", "person"];
/// Each worker edits lines of its own in the shared file, far enough from the others' to merge.
const LINES: usize = 12;

/// A command that changes only what is `worker`'s.
fn work(dice: &mut fastrand::Rng, worker: usize, step: usize) -> String {
    let (name, file) = (WORKERS[worker], dice.usize(..3));
    let line = worker * LINES + 4 + dice.usize(..4);
    match dice.usize(..7) {
        0 | 1 => format!("sed -i '{line}s/.*/{name} {step}/' shared.txt"),
        2 => format!("echo {name} {step} >> {name}/{file}"),
        3 => format!("rm -f {name}/{file}"),
        4 => format!("mkdir -p {name}/d{step} && echo {step} > {name}/d{step}/new"),
        5 => format!("touch {name}/{file} && mv {name}/{file} {name}/moved{step}"),
        _ => format!("touch {name}/{file} && chmod 600 {name}/{file}"),
    }
}

fn state(night: &Night) -> BTreeMap<std::path::PathBuf, (u32, assize_record::Hash)> {
    let tree = night.tree().into_iter().filter(|(path, _)| !path.ends_with("dev.log"));
    tree.map(|(path, it)| (path.strip_prefix(&night.root).unwrap().into(), it)).collect()
}

fn planted() -> Night {
    let night = Night::new();
    night.shell(&format!(
        "seq {} > shared.txt; for it in a b person; do mkdir $it; echo $it | tee $it/0 > $it/1; done",
        LINES * WORKERS.len()
    ));
    night
}

/// How often the running commands' supervisors have kept the shared file when it had come to rest.
fn times_at_rest(night: &Night) -> String {
    night.shell("cat ../store/accounts/*/* 2>/dev/null | grep -ao 'Rests[^,]*shared.txt' | wc -l")
}

fn play(seed: u64) {
    let (mut dice, night) = (fastrand::Rng::with_seed(seed), planted());
    let writes = "n=0; while echo $((n += 1)) >> dev.log; do sleep 0.01; done";
    let mut writer = night.command("bash").args(["-c", writes]).spawn().unwrap();
    let mut done = Vec::new();
    // The calls that have been announced, each with its worker, and its shell once that has begun.
    let mut open: Vec<(usize, String, Value, Option<Child>)> = Vec::new();
    for step in 0.. {
        let worker = if step < 2 { step } else { dice.usize(..WORKERS.len()) };
        let name = WORKERS[worker];
        match open.iter().position(|call| call.0 == worker) {
            Some(at) if open[at].3.is_some() => {
                let (_, _, call, shell) = open.remove(at);
                night.write(&format!("../{name}.ends"), "");
                assert!(shell.unwrap().wait().unwrap().success());
                night.agent.send(At::After, call).passed();
                night.shell(&format!("rm ../{name}.*"));
            }
            Some(at) => {
                let ((_, code, call, shell), rested) = (&mut open[at], times_at_rest(&night));
                let mut command = night.host_shell(&text(&call["tool_input"]["command"]));
                *shell = Some(command.env("CLAUDE_CODE_SESSION_ID", name).spawn().unwrap());
                // Nobody types into a file in the very moment in which a command saves it.
                let is_kept = || !code.contains("shared") || times_at_rest(&night) != rested;
                wait_until(|| night.has(&format!("../{name}.worked")) && is_kept());
                done.push((worker, code.clone()));
            }
            None if step >= 30 && open.is_empty() => break,
            None if step >= 30 => {}
            None if name == "person" => {
                done.push((worker, work(&mut dice, worker, step)));
                night.shell(&done[done.len() - 1].1);
            }
            None => {
                let code = format!("{}; touch {name}/ran", work(&mut dice, worker, step));
                let runs_on = format!(
                    "{code}; touch ../{name}.worked; until [ -e ../{name}.ends ]; do sleep 0.02; done"
                );
                let mut call = night.agent.shell(&step.to_string(), &night.unread(&runs_on));
                call["session_id"] = name.into();
                night.agent.decide(call.clone());
                open.push((worker, code, call, None));
            }
        }
    }
    for (worker, name) in WORKERS.iter().enumerate().take(2) {
        let model = planted();
        done.iter().filter(|it| it.0 != worker).for_each(|it| drop(model.shell(&it.1)));
        let before = state(&night);
        let undo = night.assize(&["undo", "--session", name, "--yes", "--json"]).passed().json();
        assert_eq!(state(&night), state(&model), "seed {seed}, without {name}: {undo}");
        night.assize(&["undo", &text(&undo["id"]), "--yes"]).passed();
        assert_eq!(state(&night), before, "seed {seed}, {name} redone");
    }
    writer.kill().and_then(|()| writer.wait()).unwrap();
    let log = night.read("dev.log");
    assert!(
        log.lines().map(|line| line.parse::<usize>().unwrap()).eq(1..=log.lines().count()),
        "seed {seed}"
    );
}

#[test]
fn an_undo_takes_one_agents_work_and_nothing_else() {
    (0..std::env::var("ASSIZE_SEEDS").map_or(3, |count| count.parse().unwrap())).for_each(play);
}
