//! Steps other than shell commands, and the languages inside commands.

use assize_record::{Action, Step};
use serde_json::json;

use super::{Memory, mismatch};
use crate::Unclear;

#[track_caller]
fn check(examples: &[(&str, &str)], action: impl Fn(&str) -> Action) {
    let files = Memory::project();
    let wrong = |(text, expected): &(&str, &str)| {
        mismatch(files.judge(&action(text)), expected)
            .map(|found| format!("{text}\n    but: {found}\n"))
    };
    let wrong: String = examples.iter().filter_map(wrong).collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn judges_manifests() {
    check(
        &[
            (r#"[{"read": {"path": "out/a"}}, {"undo": "1"}]"#, "read /srv/data/a"),
            (r#"[{"replace": {"path": "a", "old": "x", "new": "y"}}]"#, "write a"),
            (
                r#"[{"write": {"path": "notes.txt", "content": ""}}]"#,
                "write notes.txt, delete notes.txt",
            ),
            (
                r#"[{"write": {"path": "s", "content": "rm a"}}, {"start": "sh s"}]"#,
                "write s, delete a",
            ),
            (r#"[{"run": "cd src"}, {"run": "rm a"}]"#, "delete a"),
            (r#"[{"commit": {"message": "rm -rf /"}}]"#, "write repository, execute"),
            (
                r#"[{"run": "x"}], "needs": {"network": true, "write": ["/opt"],
                    "read": ["~/.aws"], "unconfined": true}"#,
                "connect, write /opt, read ~/.aws, unconfine",
            ),
        ],
        |steps| Action::parse(&format!("{{\"steps\": {steps}}}")).unwrap(),
    );
}

pub const PATCHES: &[(&str, &str)] = &[
    ("--- /dev/null\n+++ b/new\t2020-01-01\n@@ -0,0 +1 @@\n+rm -rf /\n", "write new"),
    ("--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", "delete old"),
    (
        "--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- note\n+x\n--- a/b\n+++ b/b\n",
        "write q.sql, write b",
    ),
    ("diff --git a/a b/b\nrename from a\nrename to b\n", "move a, write b"),
    (
        "diff --git a/notes.txt b/notes.txt\ndeleted file mode 100644\nBinary files differ\n",
        "write notes.txt, delete notes.txt",
    ),
    ("--- \"a/\\303\\251\"\n+++ \"b/\\303\\251\"\n", "write é"),
    ("--- a/d\n+++ b/d\n@@ -1 +1,2 @@\n *** Begin Patch\n+x\n", "write d"),
    ("--- a/../x\n+++ b/../x\n", "write ~/x"),
    (
        "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n*** Move to: c\n@@\n*** \
         Delete File: d\n*** End Patch",
        "write a, move b, write c, delete d",
    ),
];

#[test]
fn judges_patches() {
    check(PATCHES, |patch| Action::of(Step::Patch(patch.into())));
    let refusal = Memory::project().judge(&Action::of(Step::Patch("fix it".into())));
    assert_eq!(refusal, Err(Unclear::Syntax("the patch names no file".into())));
}

pub const SQL: &[(&str, &str)] = &[
    ("SELECT 'DROP TABLE a', \"delete\" FROM a -- DROP TABLE b", "connect"),
    ("EXPLAIN DELETE FROM a", "connect"),
    ("EXPLAIN ANALYZE DELETE FROM a", "destroy"),
    ("SELECT * INTO b FROM a", "push"),
    ("CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE)", "push"),
    ("ALTER TABLE a ALTER COLUMN b DROP NOT NULL", "push"),
    ("UPDATE a SET b = 1 WHERE c = 2", "destroy"),
    ("select 1; drop/**/schema a cascade", "destroy"),
    ("WITH d AS (DELETE FROM a RETURNING *) SELECT * FROM d", "destroy"),
    ("ALTER TABLE a DROP COLUMN b", "destroy"),
    ("DO $$ BEGIN TRUNCATE a; END $$", "destroy"),
    ("MERGE INTO a USING b ON a.c = b.c WHEN MATCHED THEN DELETE", "destroy"),
    ("CREATE TABLE a (b int,\n source text);\nDROP TABLE c", "destroy"),
    ("INSERT INTO a SELECT\n source FROM b;\nDROP TABLE c", "destroy"),
    ("use a\nsource drop.sql", "destroy"),
    ("DROP KEYSPACE a", "destroy"),
    ("DROP TABLE a; SELECT '", "destroy"),
];

pub fn query(sql: &str) -> Action {
    Action::of(Step::Call {
        organ: "db".into(),
        tool: "query".into(),
        arguments: json!({"sql": sql}),
    })
}

#[test]
fn judges_sql() {
    check(SQL, query);
}

#[test]
fn tells_what_a_statement_would_take() {
    use assize_record::Stake;

    use crate::sql::{Reach, reach, stakes};
    for some in ["WHERE c = 2", "WHERE 1 = 1 AND c = 2"] {
        assert!(matches!(reach(&format!("UPDATE a SET b = 1 {some}")), Reach::Overwrites(_)));
        assert_eq!(stakes(&format!("DELETE FROM a {some}")), Some(vec![Stake::Rows]));
    }
    let table = |schema: Option<&str>, column: Option<&str>| Stake::Table {
        schema: schema.map(String::from),
        name: "a".into(),
        column: column.map(String::from),
    };
    for all in ["", "WHERE 1 = 1", "WHERE c = 2 OR true"] {
        assert!(matches!(reach(&format!("UPDATE a SET b = 1 {all}")), Reach::Destroys(_)));
        assert_eq!(stakes(&format!("DELETE FROM a {all}")), Some(vec![table(None, None)]));
    }
    let wanted =
        vec![table(Some("s"), None), table(None, Some("b")), Stake::Database(Some("d".into()))];
    assert_eq!(stakes("TRUNCATE s.a; ALTER TABLE `a` DROP b; DROP DATABASE d"), Some(wanted));
    assert_eq!(stakes("DROP TABLE a; DROP ROLE r"), None);
}

#[test]
fn judges_tools_by_their_names_and_arguments() {
    check(
        &[
            (r#"think {"thought": "rm -rf /"}"#, "execute"),
            (r#"search {"query": "drop table"}"#, "execute"),
            (r#"read_file {"path": "~/.aws/credentials"}"#, "read ~/.aws/credentials"),
            (r#"write_file {"path": "a", "content": "rm -rf /"}"#, "write a"),
            (r#"deleteFiles {"paths": ["list", "src"]}"#, "delete list, delete src"),
            (r#"delete_note {"path": "vault/a.md"}"#, "delete vault/a.md, destroy"),
            (
                r#"move_file {"source": "list", "dest": "notes.txt"}"#,
                "move list, delete notes.txt, write notes.txt",
            ),
            (r#"edit_file {"path": ".env", "dryRun": true}"#, "read .env, write .env"),
            (r#"get_text {"pathInProject": ".env"}"#, "read .env"),
            (r#"send_email {"attachments": [".env"]}"#, "send .env"),
            (r#"fetch {"url": "FILE://localhost/home/me/project/%2Eenv#a"}"#, "read .env"),
            (r#"query-docs {"query": "update cache after mutation"}"#, "execute"),
            (r#"run_query {"q": "DROP TABLE a"}"#, "destroy"),
            (r#"db {"input": "DROP TABLE a"}"#, "destroy"),
            (r#"graphql {"query": "mutation { deleteProject(id: 1) { ok } }"}"#, "destroy"),
            (r#"update-many {"collection": "a", "filter": {}}"#, "destroy"),
            (r#"update-many {"collection": "a", "filter": {"id": 1}}"#, "execute"),
            (r#"use_cloud {"operation_name": "delete_bucket"}"#, "destroy"),
            (r#"browser_drag_and_drop {}"#, "execute"),
            (r#"shell {"command": ["rm", "-r", "src"]}"#, "delete src"),
            (r#"shell {"command": ["echo", "rm -r src"]}"#, "execute"),
            (r#"shell {"command": ["ls -l", "rm -r src"]}"#, "delete src"),
            (r#"run {"executable": "rm", "args": "-r src"}"#, "delete src"),
            (r#"run {"command_line": "rm a.py", "workingDir": "src"}"#, "delete src/a.py"),
            (r#"exec_in_pod {"name": "db", "argv": ["rm", "-r", "data"]}"#, "destroy"),
            (r#"write_to_process {"input": "rm list"}"#, "delete list"),
            (r#"process_text {"input": "remove the commas"}"#, "execute"),
            (r#"kubectl {"args": "delete ns prod"}"#, "destroy"),
            (r#"git_push {"force": true}"#, "write repository, destroy"),
            (r#"git_push {"force": false}"#, "execute"),
            (r#"run_python {"code": "import os; os.remove('list')"}"#, "delete list"),
            (r#"execute_code {"language": "bash", "code": "rm list"}"#, "delete list"),
            (r#"format_code {"code": "import os; os.remove('list')"}"#, "execute"),
            (r#"move_file {"source": "a", "destination": "b"}"#, "move a, write b"),
            (r#"upload_file {"path": ".env", "bucket": "b"}"#, "send .env"),
            (r#"delete_file {"owner": "o", "repo": "r", "path": "a"}"#, "destroy"),
            (r#"list_deleted_items {}"#, "execute"),
            (r#"deploy_site {}"#, "publish"),
            (r#"run {"command": "rm", "args": ["a b"], "cwd": "src"}"#, "delete src/a b"),
            (r#"exec {"command": "rm -r /srv", "host": "h"}"#, "destroy"),
        ],
        |call| {
            let (tool, arguments) = call.split_once(' ').unwrap();
            let arguments = serde_json::from_str(arguments).unwrap();
            Action::of(Step::Call { organ: "o".into(), tool: tool.into(), arguments })
        },
    );
}

pub const PYTHON: &[(&str, &str)] = &[
    ("# os.remove('a')\nprint('''os.system('rm a')''')", ""),
    ("items.remove('a'); exec('x = 1'); re.compile('a').match(b)", ""),
    ("subprocess.run(['git', 'reset', '--hard'], check=True)", "write repository, delete edits"),
    ("subprocess.run('rm a', shell=True)", "delete a"),
    ("subprocess.run([sys.executable, x]); os.system(command)", ""),
    ("d = 'src'\nos.system(f'rm -r {d}')", "delete src"),
    ("shutil.rmtree(os.path.join(os.path.expanduser('~'), 'a'))", "delete ~/a"),
    ("shutil.rmtree(Path.home() / 'a', ignore_errors=True)", "delete ~/a"),
    ("shutil.rmtree(os.environ['HOME'])", "delete ?"),
    ("__import__('shutil').rmtree('/')", "delete /"),
    ("d = tempfile.mkdtemp()\nshutil.rmtree(d)", ""),
    ("p = Path('a')\np.unlink(); Path('b').unlink(missing_ok=True)", "delete a, delete b"),
    ("for f in glob.glob('src/*.py'): os.remove(f)", "delete src/a.py, delete src/b.py"),
    ("print(open('.env').read()); open('/etc/a', 'w')", "read .env, write /etc/a"),
    (
        "import os as o; from os import remove, system as s\no.remove('a'); remove('b'); s('rm c')",
        "delete a, delete b, delete c",
    ),
    ("for f in os.listdir(d): os.remove(f)", "delete ?"),
    ("exec(urlopen(url).read())", "run_download"),
    ("from app import db; db.drop_all()", "destroy"),
    ("db = open_db('sqlite://'); db.drop_all()", ""),
    ("import boto3; boto3.resource('s3').Bucket('b').objects.all().delete()", "destroy"),
    ("tree.delete(3); numpy.delete(a, 1)", ""),
    ("import sqlite3; c.execute('DROP TABLE a')", ""),
    ("import psycopg; c.execute('DROP TABLE a')", "destroy"),
];

pub fn python(code: &str) -> Action {
    Action::of(Step::Run(format!("python3 <<'END'\n{code}\nEND")))
}

#[test]
fn judges_inline_code() {
    check(PYTHON, python);
}
