//! Tables that git wrote, and git on the tables written here.

use std::process::Command;

use super::*;

/// Runs a script in `folder`. None if it fails.
fn sh(folder: &Path, script: &str) -> Option<String> {
    let mut sh = Command::new("sh");
    sh.args(["-ec", script]).current_dir(folder).env_clear();
    sh.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    for who in ["AUTHOR", "COMMITTER"] {
        sh.env(format!("GIT_{who}_NAME"), "A").env(format!("GIT_{who}_EMAIL"), "a@example.com");
        sh.env(format!("GIT_{who}_DATE"), "1700000000 -0330");
    }
    let output = sh.output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// A repository of each hash with one commit, if git is new enough to make them.
fn repositories() -> impl Iterator<Item = tempfile::TempDir> {
    ["sha1", "sha256"].into_iter().filter_map(|hash| {
        let folder = tempfile::tempdir().unwrap();
        sh(
            folder.path(),
            &format!("git init -b main --ref-format=reftable --object-format={hash}"),
        )?;
        sh(folder.path(), "git commit --allow-empty -m one; git tag -am tag v1").unwrap();
        Some(folder)
    })
}

/// The refs below `refs/`, as `git show-ref --dereference` prints them.
fn shown(stack: &Stack) -> String {
    let line = |(name, record): (BString, Record)| match record.value {
        _ if !name.starts_with(b"refs/") => String::new(),
        Value::Id(id, Some(peeled)) => format!("{id} {name}\n{peeled} {name}^{{}}\n"),
        Value::Id(id, None) => format!("{id} {name}\n"),
        Value::Symbolic(_) => String::new(),
    };
    stack.refs().unwrap().into_iter().map(line).collect()
}

#[test]
fn reads_tables_of_many_blocks_with_deletions() {
    for folder in repositories() {
        let (top, git) = (folder.path(), folder.path().join(".git"));
        let script = "all() { i=0; while [ $i -lt $1 ]; do echo \"$2 refs/heads/b$i $3\"; i=$((i+1)); done; }
            all 1500 create $(git rev-parse HEAD) | git update-ref -m made --stdin
            all 20 delete '' | sed 's/ $//' | git update-ref --stdin";
        for script in [script, "git pack-refs --all"] {
            sh(top, script).unwrap();
            let stack = Stack::open(&git).unwrap();
            assert_eq!(shown(&stack), sh(top, "git show-ref -d").unwrap());
            for number in (0..1600).step_by(7) {
                let name = format!("refs/heads/b{number}");
                let found = stack.find(name.as_bytes()).unwrap();
                assert_eq!(found.is_some(), (20..1500).contains(&number), "{name}");
            }
            let log = stack.log(b"refs/heads/b999").unwrap();
            assert!(log.ends_with(b" A <a@example.com> 1700000000 -0330\tmade\n"));
            assert_eq!(stack.logs().unwrap().len(), 1480 + 2);
        }
    }
}

#[test]
fn git_reads_and_merges_a_written_table_of_many_blocks() {
    for folder in repositories() {
        let (top, git) = (folder.path(), folder.path().join(".git"));
        let stack = Stack::open(&git).unwrap();
        let tag = stack.find(b"refs/tags/v1").unwrap().unwrap().value;
        let mut update = Update::default();
        update
            .refs
            .extend((0..15_000).map(|n| (format!("refs/tags/t{n}").into(), Some(tag.clone()))));
        update.refs.insert("refs/tags/v1".into(), None);
        let log = stack.log(b"HEAD").unwrap().repeat(8_000);
        update.logs.insert("HEAD".into(), log.clone());
        let appended = stack.append(&update).unwrap();
        fs::write(git.join(FOLDER).join(appended.name), appended.table).unwrap();
        fs::write(git.join(FOLDER).join(LIST), appended.list).unwrap();

        for script in [":", "git pack-refs --all"] {
            sh(top, script).unwrap();
            let (stack, listed) = (Stack::open(&git).unwrap(), sh(top, "git show-ref -d").unwrap());
            assert_eq!(listed.lines().count(), 1 + 2 * 15_000);
            assert!(shown(&stack) == listed && stack.log(b"HEAD").unwrap() == log);
            let lines = sh(top, "git log -g --date=raw --format='%gd %gs' HEAD").unwrap();
            assert!(lines == "HEAD@{1700000000 -0330} commit (initial): one\n".repeat(8_000));
            assert_eq!(sh(top, "git cat-file -t t9999").unwrap(), "tag\n");
        }
    }
}

#[test]
fn a_cut_table_is_refused_and_a_spoilt_one_does_no_harm() {
    for folder in repositories() {
        sh(folder.path(), "git pack-refs --all").unwrap();
        let tables = folder.path().join(".git").join(FOLDER);
        let name = fs::read_to_string(tables.join(LIST)).unwrap();
        let table = fs::read(tables.join(name.trim())).unwrap();
        let load = |table: &[u8]| {
            let read =
                |file: &OsStr| Ok::<_, ()>(Some(if file == LIST { b"t" } else { table }.to_vec()));
            Stack::load(read).unwrap().and_then(|stack| {
                Some((stack.find(b"HEAD")?.is_some(), stack.refs()?.len(), stack.logs()?.len()))
            })
        };
        assert_eq!(load(&table), Some((true, 3, 2)));
        for at in 0..table.len() {
            assert_eq!(load(&table[..at]), None);
            for bits in [1, 0x80, 0xff] {
                let mut spoilt = table.clone();
                spoilt[at] ^= bits;
                // Only the header, the footer and the reflogs have checksums.
                let summed = at < 24 || at >= table.len() - 68;
                assert!(load(&spoilt).is_none() || !summed, "{at}");
            }
        }
    }
}
