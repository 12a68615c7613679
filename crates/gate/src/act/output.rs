//! What a probe's signal says: the kernel's own two lines, and then what the command printed.

use assize_record::act::SubQuestion;

use super::reading::asked;
use super::words::{has_stem, written};

const STATUS: &str = "Exit status:";
const LINES: &str = "Lines of output:";

/// The text of a probe's signal.
pub fn probe_signal(status: i32, stdout: &str, stderr: &str) -> String {
    let mut parts = vec![format!("{STATUS} {status}\n{LINES} {}", stdout.lines().count())];
    parts.extend((!stderr.is_empty()).then(|| format!("Errors: {stderr}")));
    parts.extend((!stdout.is_empty()).then(|| format!("Output: {stdout}")));
    parts.join("\n")
}

/// The part of a signal in which `quote` may stand. "Output: 2" is not in "Lines of output: 2".
pub(super) fn part_for<'a>(quote: &str, signal: &'a str) -> &'a str {
    match signal.splitn(3, '\n').collect::<Vec<_>>()[..] {
        _ if !signal.starts_with(STATUS) || has_stem(quote, "status lines") => signal,
        [_, _, printed] => printed,
        _ => "",
    }
}

/// Whether a run says that something failed, as test runners and linters do. A pipe hides the status.
pub(super) fn reports_failure(signal: &str) -> bool {
    let counts = |line: &str| {
        let words = written(line);
        let is_count = |it: &str| it.parse::<u64>().is_ok_and(|count| count > 0);
        words.first().is_some_and(|it| ["FAIL", "FAILED", "Traceback"].contains(it))
            || words.windows(2).any(|pair| {
                matches!(pair, [count, what] if is_count(count) && has_stem(what, "fail failure error"))
            })
    };
    let lines = part_for("", signal).lines();
    lines.map(|it| it.trim_start_matches("Errors:").trim_start_matches("Output:")).any(counts)
}

/// Whether a command could not do its work. Searches and comparisons end with 1 for a mere "no".
pub(super) fn broke(signal: &str, status: i32) -> bool {
    status > 1 && signal.contains("\nErrors: ")
}

/// Why one of the kernel's own lines is not the number that `sub` asks for, if it is not.
pub(super) fn misquoted(
    sub: &SubQuestion,
    quote: &str,
    (signal, status): (&str, i32),
) -> Option<&'static str> {
    let printed = signal.split_once("\nOutput: ").map(|it| it.1);
    let is_count = printed.is_some_and(|it| it.trim().parse::<u64>().is_ok());
    match quote.trim().rsplit_once(' ')?.0 {
        LINES if broke(signal, status) => Some("its probe failed, so its lines count nothing."),
        LINES if is_count && !has_stem(&asked(sub), "output") => {
            Some("it takes the number of lines for the count that its probe printed.")
        }
        STATUS if is_count && !has_stem(&asked(sub), "status exit code") => {
            Some("it takes the exit status for the count that its probe printed.")
        }
        _ => None,
    }
}
