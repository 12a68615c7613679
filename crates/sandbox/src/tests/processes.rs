use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use assize_record::limits;
use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::{Started, catch_interrupts};

/// Leaves a process in a session of its own, which holds the pipes, and prints its id.
const STRAY: &str = "mkfifo up; (setsid sh -c 'echo $$ > up; exec sleep 600' &); cat up";

#[test]
fn no_process_outlives_the_action() {
    let bench = Bench::new();
    let outcome = bench.run(STRAY);
    assert!(outcome.enforced.processes && !is_alive(&outcome.stdout));
}

#[test]
fn time_is_bounded_even_for_what_ignores_signals() {
    let mut bench = Bench::new();
    bench.allowance.timeout = 3;
    let outcome = bench.run(&format!("trap '' TERM; {STRAY}; sleep 600"));
    assert_eq!(outcome.ending, Ending::TimedOut);
    assert!(outcome.enforced.processes && !is_alive(&outcome.stdout));
    assert!(outcome.hint.unwrap().contains("--timeout"));
}

#[test]
fn a_signal_to_us_ends_the_action() {
    let Some(mut again) = apart(&[]) else {
        let bench = Bench::new();
        catch_interrupts().unwrap();
        let job = bench.job([Step::Run(format!("printf '\\nstray '; {STRAY}; sleep 600"))]);
        let streams = Streams { echo: true, stdin: false };
        let outcome = run(job, &bench.site, &bench.env, streams).unwrap();
        return assert_eq!(outcome.ending, Ending::Exited(130));
    };
    let temp = TempDir::new().unwrap();
    for signal in [Signal::INT, Signal::KILL] {
        let mut child = again.env("TMPDIR", temp.path()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let stray = lines.find_map(|line| Some(line.strip_prefix("stray ")?.to_owned())).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().success(), signal == Signal::INT);
        let pause = || std::thread::sleep(Duration::from_millis(20));
        assert!((0..3000).map(|_| pause()).any(|()| !is_alive(&stray)));
    }
}

#[test]
fn a_started_process_lasts_until_it_is_dropped() {
    let bench = Bench::new();
    let server = "head -c 9000000 /dev/zero; echo $$ > up; sleep 600";
    let steps = [
        Step::Run("mkfifo up".into()),
        Step::Start(server.into()),
        Step::Run("cat up > id".into()),
    ];
    let started: Vec<Started> = bench.steps(steps).started;
    assert!(is_alive(&bench.get("work/id")));
    std::thread::spawn(|| drop(started)).join().unwrap();
    assert!(!is_alive(&bench.get("work/id")));
}

#[test]
fn signals_stay_inside_unless_allowed() {
    let Some(mut bench) = Bench::confined() else { return };
    let mut outside = Command::new("sleep").arg("600").spawn().unwrap();
    let command = format!("kill {}", outside.id());
    bench.passes("sleep 600 & kill $!");
    bench.fails(&command);
    bench.allowance.signal = true;
    bench.passes(&command);
    assert!(!outside.wait().unwrap().success());
}

#[test]
fn input_is_passed_on_only_when_asked() {
    let bench = Bench::new();
    let Some(mut again) = apart(&[]) else {
        assert_eq!(bench.passes("cat"), "");
        let (job, streams) =
            (bench.job([Step::Run("cat".into())]), Streams { echo: false, stdin: true });
        return assert_eq!(run(job, &bench.site, &bench.env, streams).unwrap().stdout, "typed");
    };
    bench.put("input", "typed");
    assert!(
        again.stdin(fs::File::open(bench.at("input")).unwrap()).output().unwrap().status.success()
    );
}

#[test]
fn actions_run_side_by_side() {
    let bench = Bench::new();
    bench.passes("mkfifo meet");
    std::thread::scope(|scope| {
        scope.spawn(|| bench.passes("echo met > meet"));
        assert_eq!(bench.passes("cat meet"), "met\n");
    });
}

#[test]
fn output_keeps_its_start_and_end() {
    let outcome = Bench::new().run(r"seq 200000; head -c 99999 /dev/zero | tr '\0' '\377' >&2");
    assert!(outcome.stdout.starts_with("1\n2\n") && outcome.stdout.ends_with("\n200000\n"));
    for text in [outcome.stdout, outcome.stderr] {
        assert!(text.len() <= limits::OUTPUT_BYTES && text.contains("bytes left out"));
    }
}
