//! Probes: commands that a framing names. Each is an ordinary action, and its output is evidence.

use assize_evidence::Passage;
use assize_kernel::Caller;
use assize_record::act::{Origin, Ran};
use assize_record::error::{Error, Result, in_a_row};
use assize_record::{Action, Step, text};
use assize_runner::{Cancel, Done, Runner, Streams};

/// Bytes of a probe's output that are served: its start, and its end, where a test run sums up.
const HEAD: usize = 500;
const TAIL: usize = 1500;

/// Judges a probe and runs it, confined. Gives all that it showed, or why it did not run to its end.
pub(crate) fn run_probe(
    runner: &mut Runner,
    (caller, cancel): (&Caller, &Cancel),
    command: &str,
) -> Result<Result<(Passage, Ran), String>> {
    let (action, quiet) =
        (Action::of(Step::Run(command.into())), Streams { echo: false, stdin: false });
    let Done { receipt, stdout, stderr, hint, .. } =
        match runner.run(caller, action.into(), quiet, cancel) {
            Ok((_, Some(done))) => done,
            Ok((decision, None)) => {
                let way_on = decision.way_on().map(|it| format!(" {it}")).unwrap_or_default();
                return Ok(Err(format!(
                    "it got {}.{}{way_on}",
                    decision.verdict,
                    in_a_row(&decision.reasons)
                )));
            }
            Err(Error::Input(fault) | Error::Refused(fault)) => return Ok(Err(fault)),
            Err(error) => return Err(error),
        };
    let (action, ending) = (receipt.body.action, &receipt.body.ending);
    let status = match ending.status() {
        // A shell's own statuses for a command that it could not run, or that a signal ended.
        Some(status @ (..126 | 255..)) if status == 0 || hint.is_none() => status,
        _ => {
            let why = hint.unwrap_or(stderr);
            return Ok(Err(format!("it ended with {ending}. {}", text::clip(why.trim(), HEAD))));
        }
    };
    let [stdout, stderr] =
        [stdout, stderr].map(|it| text::without_colours(&it).trim_end().to_owned());
    let mut parts =
        vec![format!("Exit status: {status}\nLines of output: {}", stdout.lines().count())];
    parts.extend((!stderr.is_empty()).then(|| format!("Errors: {stderr}")));
    parts.extend((!stdout.is_empty()).then(|| format!("Output: {stdout}")));
    let own_word = !stdout.is_empty() && command.contains(stdout.trim()) && stdout.contains(' ');
    let author = own_word.then(|| caller.agent.clone());
    let ran = Ran { action, status };
    let shown = Passage {
        text: parts.join("\n"),
        source: format!("probe `{}`", text::clip(&receipt.body.summary, 200)),
        place: format!("action {}", action.short()),
        document: receipt.id,
        captured: receipt.time,
        origin: Origin { ran: Some(ran), author, own_word, ..Origin::default() },
    };
    Ok(Ok((shown, ran)))
}

/// The start and the end of a long output, in whole lines where it has any.
pub(crate) fn abridged(output: &str) -> String {
    if output.len() <= HEAD + TAIL {
        return output.into();
    }
    let head = output.split_at(output.floor_char_boundary(HEAD)).0;
    let tail = output.split_at(output.ceil_char_boundary(output.len() - TAIL)).1;
    let (head, tail) = (
        head.rsplit_once('\n').map_or(head, |it| it.0),
        tail.split_once('\n').map_or(tail, |it| it.1),
    );
    format!("{head}\n[…]\n{tail}")
}
