//! Whether a command runs tests, and whether its output says that some failed.

const RUNNERS: &[&str] = &[
    "pytest",
    "py.test",
    "unittest",
    "tox",
    "nox",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "rspec",
    "phpunit",
    "ctest",
    "bats",
    "gotestsum",
    "prove",
];
/// They run tests as a task of that name.
const BUILDERS: &[&str] = &[
    "cargo",
    "go",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "node",
    "make",
    "just",
    "mvn",
    "mvnw",
    "gradle",
    "gradlew",
    "dotnet",
    "mix",
    "rake",
    "rails",
    "swift",
    "zig",
    "sbt",
    "bazel",
    "meson",
    "flutter",
    "dart",
    "playwright",
    "manage.py",
    "composer",
];
/// These only name a runner.
const NAMING: &[&str] = &[
    "install",
    "add",
    "uninstall",
    "echo",
    "grep",
    "rg",
    "git",
    "which",
    "mkdir",
    "rm",
    "cat",
    "sed",
];
/// How many lines at the end of the output may sum a run up.
const SUMMARY_LINES: usize = 40;

/// Whether the shell command `text` runs tests.
pub fn runs_tests(text: &str) -> bool {
    text.lines().flat_map(|line| line.split([';', '&', '|', '('])).any(|command| {
        if command
            .split_whitespace()
            .any(|it| ["--version", "--help", "--collect-only", "--no-run"].contains(&it))
        {
            return false;
        }
        let names = command.split_whitespace().filter_map(|word| word.rsplit('/').next());
        let names = Vec::from_iter(names.take(8).take_while(|it| !NAMING.contains(it)));
        let is_task = |it: &&str| {
            matches!(*it, "test" | "tests" | "nextest" | "--test") || it.starts_with("test:")
        };
        names.iter().any(|it| RUNNERS.contains(it))
            || names.iter().skip_while(|it| !BUILDERS.contains(it)).any(is_task)
    })
}

/// Whether the end of a test run's output tells of a failure. A pipe to `tail` hides its status.
pub fn tells_of_failure(output: &str) -> bool {
    crate::text::without_colours(output).lines().rev().take(SUMMARY_LINES).any(|line| {
        let words = Vec::from_iter(line.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()));
        let is_some = |word: &str| word.parse::<u32>().is_ok_and(|count| count > 0);
        let is_counted = |pair: &[&str]| matches!(pair, [count, "failed" | "failing" | "failure" | "failures"] if is_some(count));
        matches!(words.as_slice(), ["FAIL" | "FAILED", ..] | ["BUILD", "FAILURE" | "FAILED", ..] | ["INFO", "BUILD", "FAILURE"])
            || matches!(words.as_slice(), [.., "fail", count] if words.len() <= 3 && is_some(count))
            || words.windows(2).any(is_counted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_run_and_its_failure() {
        for command in
            ["cd a && .venv/bin/python -m pytest -q | tail", "./mvnw -q test", "npm run test:unit"]
        {
            assert!(runs_tests(command), "{command}");
        }
        for command in
            ["pip install pytest", "test -f a", "npm ci; ls test", "git commit -m 'fix jest'"]
        {
            assert!(!runs_tests(command), "{command}");
        }
        for output in [
            "= \u{1b}[31m2 failed\u{1b}[0m, 9 passed =",
            "  1 failing",
            "FAIL\tshop/cart",
            "# fail 3",
        ] {
            assert!(tells_of_failure(output), "{output}");
        }
        for output in ["test result: ok. 9 passed; 0 failed", "# fail 0", "9 passed, 1 xfailed"] {
            assert!(!tells_of_failure(output), "{output}");
        }
    }
}
