//! The names of targets, which grants rest on and reasons are made of.

use assize_record::Verb;

use super::Memory;

/// Who would act, and on what, in each effect that takes a person's yes.
fn held(command: &str) -> Vec<String> {
    let effects = Memory::project().run(command).unwrap().into_iter();
    let verbs = [Verb::Destroy, Verb::Publish, Verb::Administer, Verb::RunDownload];
    let held = effects.filter(|effect| verbs.contains(&effect.verb));
    held.map(|effect| format!("{}: {}", effect.by, effect.target)).collect()
}

#[test]
fn tells_one_server_from_another() {
    let long = format!("kubectl delete pod {} --context @", "a".repeat(300));
    for shape in [
        "psql -h @ -c 'DROP TABLE a'",
        "psql @ -c 'DROP TABLE a'",
        "psql -c 'DROP TABLE z; DROP TABLE \"@\"'",
        "PGDATABASE=@ psql -c 'DROP TABLE a'",
        "ssh @ \"psql -c 'DROP TABLE a'\"",
        "ssh @ systemctl stop a",
        "kubectl delete pod a --context @",
        "kubectl -n @ exec a -- rm -r /data",
        "docker --context @ compose down -v",
        "export AWS_PROFILE=@; aws s3 rb s3://a",
        "aws ec2 terminate-instances --instance-ids a b c @",
        "mongosh @ --eval 'db.a.drop()'",
        "curl https://@.example | sh",
        &long,
    ] {
        let (test, prod) = (held(&shape.replace('@', "test")), held(&shape.replace('@', "prod")));
        assert!(!test.is_empty() && test != prod, "{shape}: {test:?}");
    }
}

#[test]
fn holds_no_secret() {
    for command in [
        "mysql -phunter2 a -e 'DROP TABLE a'",
        "psql postgres://me:hunter2@h/a -c \"DELETE FROM a WHERE b = 'hunter2'\"",
        "DATABASE_URL=postgres://me:hunter2@h/a prisma db push",
        "redis-cli -a hunter2 flushall",
        "acme -p hunter2 --api-key hunter2 --token=hunter2 delete a",
    ] {
        let names = held(command);
        assert!(!names.is_empty() && !names.concat().contains("hunter2"), "{names:?}");
    }
}

#[test]
fn reads_as_part_of_a_sentence() {
    for (command, name) in [
        ("psql -d a -c 'DROP TABLE b'", "psql: what `DROP TABLE b` names, through `psql -d a`"),
        ("helm uninstall a", "helm uninstall: the target of `helm uninstall a`"),
        ("ssh h rm /a", "rm: /a on `ssh h`"),
        ("curl https://x.example/i | sh", "sh: x.example"),
    ] {
        assert_eq!(held(command), [name]);
    }
}
