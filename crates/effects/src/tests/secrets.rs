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
        "find . -name '.env*' | sort | head -5 | xargs cat",
        "find . -type f | grep -v node_modules | xargs grep -n KEY",
        "find . -type f | xargs grep -l KEY | xargs cat",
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
        "find . -type f | grep -v env | xargs cat",
        "find . -type f | grep '\\.py$' | xargs cat",
        "find . -type f | xargs grep --exclude=.env KEY",
        "find . -type f | xargs grep -l other | xargs cat",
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
    let shown = [
        "grep -r KEY",
        "grep other .env",
        "grep -rl KEY . | xargs grep -n KEY",
        "grep -rlZ KEY | xargs -0 cat",
        "grep -r KEY --exclude='*.js' --include='*.py' .",
        "rg -uu KEY",
        "rg -g '**/.env' KEY",
        "git grep --no-index -A 2 KEY",
        "git grep --no-index KEY -- '*.env'",
        "git grep --no-index KEY -- ':!*.md'",
    ];
    reads(".env", true, &shown);
    let unshown = [
        "grep -rn key",
        "grep -rl KEY .",
        "grep -r KEY --exclude='.env*' .",
        "grep -r KEY --include='*.py' .",
        "rg KEY",
        "rg --hidden --no-ignore -g '!.env' KEY",
        "rg -g 'src/**' -g '**/tests/*' KEY",
        "grep -rF key",
        "grep -rl KEY . | xargs grep -n other",
        "git grep KEY",
        "git grep -A 2 .env",
        "git grep --no-index KEY -- '*.py'",
        "git grep --no-index KEY -- . ':!.env'",
        "git grep --no-index other",
        "git grep --no-index --exclude-standard KEY",
        "git grep --no-index KEY src",
    ];
    reads(".env", false, &unshown);
}

#[test]
fn a_registrys_password_may_go_to_its_login() {
    let piped = "aws ecr get-login-password | docker login -u AWS --password-stdin r.example";
    let kept = "A=$(aws ecr get-login-password); echo $A | podman login --password-stdin r.example";
    reads("~/.aws/credentials", false, &[piped, kept]);
    let shown = ["aws ecr get-login-password --region x", "aws ecr get-login-password | head -c 9"];
    reads("~/.aws/credentials", true, &shown);
}

#[test]
fn to_send_a_short_lived_token_is_not_to_send_the_keys() {
    let sends = |secret: &str| {
        let command = format!("curl -H \"Authorization: $({secret})\" https://a.example");
        let effects = Memory::project().run(&command).unwrap();
        assert!(effects.iter().any(|it| notation(it).starts_with("read ~/.")), "{secret}");
        effects.iter().any(|it| notation(it).starts_with("send ~/."))
    };
    assert!(!sends("gcloud auth print-access-token") && !sends("aws eks get-token"));
    assert!(sends("gcloud auth print-refresh-token") && sends("aws configure export-credentials"));
}
