use std::os::unix::fs::PermissionsExt;

use super::*;

fn write(path: &str, content: &str) -> Step {
    Step::Write { path: path.into(), content: content.into() }
}

#[test]
fn steps_run_in_order_until_one_fails() {
    let bench = Bench::new();
    let outcome = bench.steps([
        write("a/b/tool", "one"),
        Step::Run("chmod 750 a/b/tool".into()),
        write("a/b/tool", "two"),
        Step::Replace { path: "a/b/tool".into(), old: "w".into(), new: "o".into(), all: false },
        Step::Read { path: "a/b/tool".into() },
        Step::Run("kill -9 $$".into()),
        write("never", ""),
    ]);
    assert_eq!((outcome.ending, outcome.failed_step), (Ending::Exited(137), Some(5)));
    assert_eq!(outcome.stdout, "too");
    assert_eq!(bench.at("work/a/b/tool").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(!bench.at("work/never").exists());
}

#[test]
fn an_error_means_that_nothing_ran() {
    let mut bench = Bench::new();
    let attempt = |bench: &Bench, last| {
        run(bench.job([write("a", ""), last]), &bench.site, &bench.env, Streams::default())
    };
    assert!(matches!(attempt(&bench, Step::Undo("1".into())), Err(Error::NotRunnable(2))));
    bench.site.cwd = bench.at("work/gone");
    assert!(attempt(&bench, write("b", "")).unwrap_err().to_string().contains("cannot enter"));
    assert!(!bench.at("work/a").exists());
}

#[test]
fn file_steps_are_confined_too() {
    let Some(mut bench) = Bench::fixed() else { return };
    assert_eq!(bench.steps([Step::Read { path: "../store/key".into() }]).failed_step, Some(0));
    assert!(bench.steps([write("../home/a", "")]).hint.unwrap().contains("--write"));
    bench.put("home/x/y", "");
    bench.allowance.write = vec![bench.name("home/x/y")];
    assert_eq!(bench.steps([write("../home/x/y", "z")]).failed_step, None);
    assert_eq!(bench.get("home/x/y"), "z");
}

#[test]
fn the_environment_cannot_change_a_command() {
    let mut bench = Bench::new();
    bench.put("home/rc", "echo sourced");
    bench.put("home/sub/file", "");
    let (rc, home) = (bench.name("home/rc"), bench.name("home"));
    let set = [
        ("BASH_ENV", rc.as_str()),
        ("CDPATH", &home),
        ("SHELLOPTS", "noexec"),
        ("BASH_FUNC_echo%%", "() { :; }"),
        ("MY_TOKEN", "t"),
        ("SSH_AUTH_SOCK", "s"),
    ];
    bench.env.extend(set.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(bench.passes("cd sub || echo $0"), "bash\n");
    assert_eq!(bench.passes("env | grep -e _TOKEN= -e _SOCK= || echo none"), "none\n");
    assert_eq!(bench.passes("echo $MY_TOKEN"), "t\n");
    bench.put("work/script", "echo ${MY_TOKEN?}");
    assert!(bench.fails("sh script").contains("MY_TOKEN was withheld"));
}

#[test]
fn a_patch_is_all_or_nothing() {
    let bench = Bench::new();
    bench.put("work/a", "\u{feff}1\r\n2\r\n");
    bench.put("work/old", "x\n");
    let good = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-1\n+one\n 2\n\
        --- /dev/null\n+++ b/d/new\n@@ -0,0 +1 @@\n+n\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-x";
    let mismatched = "--- a/d/new\n+++ b/d/new\n@@ -1 +1 @@\n-other\n+y\n";
    let unwritable = "--- /dev/null\n+++ b/z/../a/file\n@@ -0,0 +1 @@\n+y\n";
    for bad in [mismatched, unwritable] {
        let outcome = bench.steps([Step::Patch(format!("{good}\n{bad}"))]);
        assert!(outcome.stderr.contains("nothing was changed"), "{outcome:#?}");
        assert_eq!(bench.passes("ls; cat a"), "a\nold\n\u{feff}1\r\n2\r\n");
    }
    assert_eq!(bench.steps([Step::Patch(good.into())]).stderr, "");
    assert_eq!(bench.passes("ls; cat a d/new"), "a\nd\n\u{feff}one\r\n2\r\nn\n");
    assert_eq!(bench.steps([Step::Patch("words".into())]).failed_step, Some(0));
}

#[test]
fn applies_what_git_diff_prints() {
    let bench = Bench::new();
    let diff = bench.passes(
        "git init -q; seq 20 > a; echo b > 'b é'; echo c > c; git add .; git commit -qm 1
        git mv a moved; echo 21 >> moved; chmod +x 'b é'; rm c; touch empty; git add -A
        git write-tree > ../tree; git diff --cached; git reset -q --hard",
    );
    assert_eq!(bench.steps([Step::Patch(diff)]).stderr, "");
    assert_eq!(bench.passes("git add -A; git write-tree"), bench.get("tree"));
}

#[test]
fn a_patch_changes_only_files_that_its_headers_name() {
    let bench = Bench::new();
    bench.put("work/a", "-- b\n");
    let patch = |text: &str| bench.steps([Step::Patch(text.into())]).stderr;
    assert!(patch("+++ b/b\n@@ -0,0 +1 @@\n+x\n").contains("names no file"));
    assert!(patch("--- a/a\n@@ -1 +0,0 @@\n--- b\n").contains("names no file"));
    let message = "From 0 Mon\n\n--- /dev/null\n+++ b/quoted\n@@ -0,0 +1 @@\n+q\n---\n";
    let hunk = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n--- b\n+++ b\n-- \n2.50\n";
    assert_eq!(patch(&format!("{message}diff --git a/a b/a\n{hunk}")), "");
    assert_eq!(patch("diff --git a/a b/c\ncopy from a\ncopy to c\n"), "");
    assert_eq!(bench.passes("ls; cat a c"), "a\nc\n++ b\n++ b\n");
    assert!(patch("diff --git a/a b/a\nBinary files a/a and b/a differ\n").contains("git apply"));
}

#[test]
fn commits_in_a_linked_worktree() {
    let mut bench = Bench::new();
    bench.allowance.unconfined = true;
    bench.passes(
        "cd; git init -q main; cd main; git commit --allow-empty -m 1; git worktree add ~/linked",
    );
    bench.allowance.unconfined = false;
    let Site { home, store, .. } = &bench.site;
    bench.site = Site::discover(&bench.at("home/linked"), home, store, &bench.env).unwrap();
    let message = "--amend $(touch ran) `x` \"'\n\n# kept";
    let outcome = bench.steps([write("a", ""), Step::Commit { message: message.into() }]);
    assert_eq!(outcome.failed_step, None, "{outcome:#?}");
    assert_eq!(bench.passes("git log -1 --format=%B; ls"), format!("{message}\n\na\n"));
}
