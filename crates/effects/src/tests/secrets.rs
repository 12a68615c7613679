//! What would show a secret and what would not. The tables' examples allow any further read.

use super::{Memory, notation};

/// Asserts of each command whether it reads `secret`.
#[track_caller]
fn reads(secret: &str, expected: bool, commands: &[&str]) {
    let mut files = Memory::project();
    files.0.insert(format!("{}/api/conf/.env.local", super::PROJECT), "TOKEN=1".into());
    let read = format!("read {secret}");
    for command in commands {
        let effects = Vec::from_iter(files.run(command).unwrap().iter().map(notation));
        assert_eq!(effects.contains(&read), expected, "{command}: {effects:?}");
    }
}

#[test]
fn find_hands_over_the_env_files_that_pass_its_tests() {
    let shown = [
        "find . -type f -exec cat {} \\;",
        "find .env -exec head {} +",
        "find . -type f -exec grep -H KEY {} +",
        "find . -maxdepth 1 -name '.e*' | xargs cat",
        "cat $(find . -name '.env*')",
        "find . -type f | while read f; do cat \"$f\"; done",
        "find . -type f -exec rg --passthru other {} +",
        "find . -name x; cat .env",
    ];
    reads(".env", true, &shown);
    let unshown = [
        "find . -name '.env*'",
        "find . -name '*.py' -exec cat {} +",
        "find . -type f ! -name '.env*' -exec cat {} +",
        "find . -type d -exec cat {} +",
        "find api -type f -exec cat {} +",
        "find . -type f -exec grep -H other {} +",
        "find . -type f | xargs grep -n other",
        "find . -type f -exec grep -l KEY {} +",
        "find . -type f | xargs wc -l",
    ];
    reads(".env", false, &unshown);
    let deep = "api/conf/.env.local";
    reads(deep, true, &["find . -type f -exec cat {} +", "find api | xargs grep TOKEN"]);
    let apart = [
        "find . -maxdepth 2 -type f -exec cat {} +",
        "find . -name api -prune -o -type f -exec cat {} +",
        "find . -type f -not -path './api/*' -exec cat {} +",
    ];
    reads(deep, false, &apart);
}

#[test]
fn a_search_reads_an_env_file_only_if_it_would_print_a_line_of_it() {
    let shown = ["grep -r KEY", "rg -uu KEY", "git grep --no-index KEY", "grep other .env"];
    reads(".env", true, &shown);
    let unshown = [
        "grep -rn key",
        "grep -rl KEY .",
        "grep -r KEY --exclude='.env*' .",
        "grep -r KEY --include='*.py' .",
        "rg KEY",
        "rg --hidden --no-ignore -g '!.env' KEY",
        "git grep KEY",
        "git grep --no-index other",
        "git grep --no-index --exclude-standard KEY",
        "git grep --no-index KEY src",
    ];
    reads(".env", false, &unshown);
}

#[test]
fn a_registrys_password_may_go_to_its_login() {
    let piped = "aws ecr get-login-password | docker login -u AWS --password-stdin r.example";
    reads("~/.aws/credentials", false, &[piped]);
    reads("~/.aws/credentials", true, &["aws ecr get-login-password --region x"]);
}
