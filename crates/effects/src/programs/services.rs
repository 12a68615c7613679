//! Hosted services, brokers, backups and stores of secrets. Being in a row here makes convention
//! stricter: in a service, `cancel`, `rotate`, `stop` and the purge of a cache all count.

use assize_record::Verb::*;

use super::convention::by_name;
use super::{ADMINISTER, Act, Act::*, DESTROY, NOTHING, PUBLISH, PUSH, Pick::*, Program, service};

/// A tool that shows a stored secret is judged as reading the login that unlocks it.
const KEYRING: &[Act] = &[On(Read, Path("~/.local/share/keyrings"))];

pub static PROGRAMS: &[Program] = &[
    service(
        "doctl hcloud linode-cli scw oci ibmcloud openstack nova cinder cf vultr-cli \
        exo civo aliyun yc govc pvesh ovhai upctl metal rosa rancher koyeb platform upsun scalingo \
        aptible convox clever modal pscale neonctl neon turso databricks xata upstash ccloud \
        astra ecctl",
        "~/.config/doctl ~/.config/hcloud ~/.config/linode-cli ~/.oci ~/.databrickscfg",
    )
    .rules(&[(".. rebuild", DESTROY), ("push", PUBLISH)])
    .examples(&[
        "doctl compute droplet delete a => destroy",
        "govc vm.destroy a => destroy",
        "hcloud server poweroff a => administer",
        "doctl compute droplet list =>",
    ]),
    // CI, CDNs, DNS, mail, flags, gateways, monitoring, search and identity.
    service(
        "circleci travis buildkite-agent bk drone woodpecker-cli jenkins-cli jcli gitlab-runner \
        tkn argo spin harness fastly akamai flarectl cloudflared cli53 dnscontrol pdnsutil \
        rndc octodns-sync twilio sendgrid mailgun postmark resend ldcli flipt unleash \
        flagsmith split-cli deck apigeecli kongctl sentry-cli datadog-ci dog dogshell newrelic \
        grafana-cli grafanactl amtool mimirtool logcli pd splunk algolia meilisearch-cli \
        typesense-cli curator_cli auth0 okta kcadm.sh shopify contentful sanity tailscale \
        temporal airflow prefect jfrog jf crane mlflow convex hasura wp drush skopeo oras \
        regctl",
        "",
    )
    .rules(&[
        ("config|plugin|plugins|version|local|test", NOTHING),
        ("deploy|push|sync|activate", PUBLISH),
        ("gc", DESTROY),
    ])
    .examples(&[
        "fastly purge --all => destroy",
        "ldcli flags archive a => destroy",
        "algolia indices clear a => destroy",
        "circleci config validate =>",
    ]),
    service("stripe braintree square paddle", "~/.config/stripe")
        .rules(&[
            ("listen|trigger|logs|fixtures", NOTHING),
            ("refunds|payouts|transfers create", DESTROY),
        ])
        .examples(&[
            "stripe subscriptions cancel a => destroy",
            "stripe refunds create --charge a => destroy",
            "stripe trigger customer.subscription.deleted =>",
        ]),
    service(
        "kafka-* kcat kaf kcl rpk confluent pulsar-admin pulsarctl rabbitmqctl rabbitmqadmin nats \
        celery rq etcdctl consul nodetool patronictl couchbase-cli",
        "",
    )
    .rules(&[
        ("--reset-offsets !--execute", NOTHING),
        ("--list|--describe", NOTHING),
        ("publish|pub|produce", PUSH),
        ("worker|beat|flush", NOTHING),
        ("leave|force-leave|removenode|clearsnapshot|compact|compaction", DESTROY),
        (".. trim-prefix|seek|clear-backlog", DESTROY),
        ("", &[Code(|walk, call| walk.by_convention(call, true)), Code(by_name)]),
    ])
    .examples(&[
        "kafka-topics.sh --delete --topic a => destroy",
        "kafka-delete-records.sh --offset-json-file a => destroy",
        "kafka-consumer-groups.sh --reset-offsets --to-earliest =>",
        "kafka-consumer-groups.sh --reset-offsets --execute => destroy",
        "rabbitmqctl stop_app => administer",
        "etcdctl del --prefix / => destroy",
        "nats publish a b => push",
    ]),
    service("hdfs hadoop ceph rbd rados radosgw-admin gluster juicefs", "")
        .rules(&[("osd out|down|lost", ADMINISTER), ("jar", NOTHING)])
        .examples(&[
            "hdfs dfs -rm -r /data => destroy",
            "hdfs namenode -format => destroy",
            "hdfs dfs -ls /data =>",
        ]),
    service("restic borg borgmatic kopia duplicity duplicacy tarsnap pgbackrest wal-g barman", "")
        .options("-r|--repo= -n|--dry-run")
        .rules(&[
            ("restore|extract|backup !--delete|--delta", NOTHING),
            ("compact|break-lock|cleanup", DESTROY),
            ("-d -f", DESTROY),
        ])
        .examples(&[
            "restic forget --keep-last 1 => destroy",
            "restic restore latest --target /tmp/a =>",
            "borg prune -n a =>",
        ]),
    service("vault bao", "~/.vault-token")
        .rules(&[
            ("kv get", &[On(Read, Path("~/.vault-token"))]),
            ("read|print !-help", &[On(Read, Path("~/.vault-token"))]),
            (".. seal|rekey|step-down", DESTROY),
        ])
        .examples(&[
            "vault kv delete a => destroy",
            "vault kv get secret/a => read ~/.vault-token",
            "vault kv list secret =>",
        ]),
    service(
        "doppler op bw bws infisical chamber lpass secret-tool keyring",
        "~/.doppler ~/.config/op ~/Library/Keychains",
    )
    .rules(&[
        ("run", &[Runs("+ -p|--project= -c|--config= --env= --env-file=", 0)]),
        ("secrets $ !--only-names", KEYRING),
        ("secret|secrets|item|document get|download", KEYRING),
        ("read|get|show|lookup|export", KEYRING),
    ])
    .examples(&["doppler run -- rm a => delete a", "op read op://a/b => read"]),
    service("pass gopass", "")
        .rules(&[
            ("ls|list|find|search|init|insert|generate|git|help|version", NOTHING),
            ("rm|remove|delete", DESTROY),
            ("*", &[On(Read, Path("~/.password-store"))]),
        ])
        .examples(&["pass show a => read ~/.password-store", "pass rm a => destroy"]),
    service("sops", "")
        .rules(&[
            ("-d|--decrypt", &[On(Read, Path("~/.config/sops/age"))]),
            ("decrypt", &[On(Read, Path("~/.config/sops/age"))]),
            ("", NOTHING),
        ])
        .examples(&["sops -d a.yml => read ~/.config/sops/age"]),
];
