//! Clouds, hosting, code forges and infrastructure as code. Convention covers most of what these
//! destroy, so their rules hold the exceptions.

use assize_record::{Effect, Target, Verb::*};

use super::databases::client;
use super::remote::{COMMAND, SHELL};
use super::{
    ADMINISTER, Act, Act::*, DESTROY, Invocation, NOTHING, PUBLISH, PUSH, Pick::*, Program, service,
};
use crate::value::Value;
use crate::walk::Walk;

/// A tool that shows a stored secret is judged as reading the login that unlocks it.
const AWS_SECRET: &[Act] = &[On(Read, Path("~/.aws/credentials"))];
const GCLOUD_SECRET: &[Act] = &[On(Read, Path("~/.config/gcloud"))];
const AZURE_SECRET: &[Act] = &[On(Read, Path("~/.azure"))];
const AWS_TOKEN: &[Act] = &[Code(|walk, _| token(walk, "~/.aws/credentials"))];
const GCLOUD_TOKEN: &[Act] = &[Code(|walk, _| token(walk, "~/.config/gcloud"))];
const AZURE_TOKEN: &[Act] = &[Code(|walk, _| token(walk, "~/.azure"))];
const COPIES: &[Act] = &[Code(copy)];
const SQL_OPERANDS: &[Act] = &[Code(|walk, call| {
    call.rest().iter().for_each(|text| walk.query(&text.text, &call.quoted()))
})];

pub static PROGRAMS: &[Program] = &[
    service("aws", "~/.aws")
        .options(
            "--profile= --region= --endpoint-url= --output= --query= --exclude= --include= \
            --sql|--query-string|--statement= --acl= --change-batch= --parameters= --command=",
        )
        .rules(&[
            ("* help $", NOTHING),
            ("* * help $ !--recursive", NOTHING),
            ("s3 rm|rb|mv", DESTROY),
            ("s3 sync --delete", DESTROY),
            ("s3 cp|sync", COPIES),
            ("--sql", &[Code(client)]),
            ("configure get|export-credentials", AWS_SECRET),
            ("sts assume-role*|get-session-token|get-federation-token", AWS_SECRET),
            ("secretsmanager *get-secret-value", AWS_SECRET),
            ("ssm get-parameter* --with-decryption", AWS_SECRET),
            ("sso get-role-credentials", AWS_SECRET),
            ("iam create-access-key", AWS_SECRET),
            ("ecr*|codeartifact get-login*|get-authorization-token", AWS_TOKEN),
            ("eks|rds|redshift* get-token|generate-db-auth-token|get-*credentials*", AWS_TOKEN),
            ("ssm send-command", &[Code(send_command)]),
            ("ecs execute-command", COMMAND),
            ("--acl=public-*", PUBLISH),
            ("* put-bucket-policy|put-bucket-lifecycle*|put-key-policy", ADMINISTER),
            ("* restore-*|start-*", PUSH),
            ("* get-*|list-*|describe-*|ls|wait|help|tail|filter-*|stop-query", NOTHING),
            ("* schedule-key-deletion|release-*|close-account|reset-*", DESTROY),
            ("--change-batch=*\"delete\"*", DESTROY),
            ("* stop-*|reboot-*", ADMINISTER),
            (
                "* update-function-code|update-service|update-stack|create-stack|create-deployment|\
                deploy",
                PUBLISH,
            ),
            ("sns publish", PUSH),
        ])
        .examples(&[
            "aws logs delete-log-group => destroy",
            "aws elasticache delete-cache-cluster => destroy",
            "aws ec2 terminate-instances help =>",
            "aws secretsmanager get-secret-value --secret-id a => read ~/.aws/credentials",
            "aws ecr get-login-password => read ~/.aws/credentials",
            "aws eks get-token --cluster-name a => read ~/.aws/credentials",
            "aws ssm send-command --parameters 'commands=[\"ls\",\"rm -r /a\"]' => destroy",
            "aws autoscaling set-desired-capacity --desired-capacity 0 => administer",
            "aws iam update-access-key --status Inactive => administer",
            "aws dynamodb query --table-name trash =>",
            "aws s3 ls => authenticate ~/.aws",
            "aws --region x ec2 terminate-instances --instance-ids i => destroy",
            "aws ec2 terminate-instances --dry-run =>",
            "aws s3 cp .env s3://b/ => send .env, push",
            "aws s3 cp s3://b/a /tmp/a => write /tmp/a",
            "aws iam list-users --query delete =>",
        ]),
    service("gcloud gsutil bq", "~/.config/gcloud ~/.boto")
        .options("--project= --zone= --region= --account= --format= --filter= --command= -o= -h=")
        .rules(&[
            (".. rsync -d|--delete-unmatched-destination-objects", DESTROY),
            (".. cp|rsync", COPIES),
            ("load|query --replace", DESTROY),
            ("query", SQL_OPERANDS),
            ("compute ssh", COMMAND),
            ("compute scp", &[Code(super::network::transfer)]),
            (".. secrets versions access", GCLOUD_SECRET),
            (".. print-refresh-token", GCLOUD_SECRET),
            (".. print-access-token", GCLOUD_TOKEN),
            ("pubsub topics publish", PUSH),
            ("config|components", NOTHING),
            ("compute|sql instances stop|reset|restart|suspend", ADMINISTER),
        ])
        .examples(&[
            "gcloud run services list =>",
            "gcloud deploy releases list =>",
            "gcloud secrets versions access latest --secret a => read ~/.config/gcloud",
            "gcloud auth application-default print-access-token => read ~/.config/gcloud",
            "gcloud run deploy a => publish",
            "gsutil -m rm -r gs://b => destroy",
            "bq query 'DROP TABLE a' => destroy",
        ]),
    service("az azd", "~/.azure")
        .options(
            "-g|--resource-group= -n|--name= --subscription= -o|--output= --query= \
            --scripts|--command=",
        )
        .rules(&[
            ("down", DESTROY),
            ("up", PUBLISH),
            ("account|auth get-access-token|token", AZURE_TOKEN),
            ("extension|config|account|bicep", NOTHING),
            ("keyvault secret show|download", AZURE_SECRET),
            (".. keys list", AZURE_SECRET),
            (".. run-command|command invoke", COMMAND),
            ("* stop|deallocate|restart", ADMINISTER),
            ("deployment * create", PUBLISH),
        ])
        .examples(&[
            "az group delete -n a => destroy",
            "az vm list =>",
            "az account get-access-token => read ~/.azure",
        ]),
    service("gh glab", "~/.config/gh ~/.config/glab-cli ~/Library/Keychains")
        .options(
            "-R|--repo= -X|--method= -t|--title= -b|--body= -F|--field|--body-file= \
            -f|--raw-field= -H= -q|--jq= --json= --visibility= --description= -l|--label= -m=",
        )
        .rules(&[
            ("api -X=delete", DESTROY),
            ("api graphql -f|-F=*mutation*delete*", DESTROY),
            ("api|search|alias|extension|config", NOTHING),
            ("auth token", &[On(Read, Path("~/.config/gh/hosts.yml"))]),
            ("auth status -t|--show-token", &[On(Read, Path("~/.config/gh/hosts.yml"))]),
            ("pr|mr merge|close -d|--delete-branch|--remove-source-branch|--admin", DESTROY),
            ("repo archive|rename|transfer", DESTROY),
            ("repo edit --visibility", PUBLISH),
            ("repo sync --force", DESTROY),
            ("release create|upload", PUBLISH),
            ("gist create", &[Uploads(All), Does(Push)]),
            (
                "* create|edit|comment|merge|close|reopen|review|ready|set|rerun|cancel|fork|\
                run",
                PUSH,
            ),
            ("pr|mr checkout", &[Code(super::git::push::switches_somewhere)]),
            ("* checkout|clone|checks", NOTHING),
        ])
        .examples(&[
            "gh pr create -t delete -b 'rm -rf /' => push",
            "gh repo delete a => destroy",
            "gh api -X DELETE repos/a => destroy",
            "gh gist create .env => send .env, push",
            "gh release create v1 => publish",
        ]),
    service("terraform tofu terragrunt tf", "~/.terraform.d ~/.aws ~/.config/gcloud ~/.azure")
        .options(
            "-chdir= -var= -var-file= -target= -out= -state= -destroy -auto-approve \
            -help|--help",
        )
        .rules(&[
            (".. plan|show|output|validate|fmt|init", NOTHING),
            ("apply -destroy", DESTROY),
            (".. apply|apply-all", PUBLISH),
            ("state rm|mv|push|replace-provider", DESTROY),
            ("force-unlock|taint", DESTROY),
            ("import|refresh|console|providers", NOTHING),
        ])
        .examples(&[
            "terraform plan -destroy =>",
            "terraform -chdir=a destroy => destroy",
            "terraform apply => publish",
            "terraform workspace delete a => destroy",
        ]),
    service("pulumi cdk cdktf sam serverless sls sst amplify eb copilot", "~/.pulumi ~/.aws")
        .rules(&[("up|update|push|sync", PUBLISH), ("down", DESTROY)])
        .examples(&["pulumi up => publish", "cdk destroy => destroy"]),
    service("vercel vc", "~/.local/share/com.vercel.cli")
        .options("-t|--token= -S|--scope= --cwd=")
        .rules(&[("$ !-v|--version|-h", PUBLISH), ("rollback", PUBLISH)])
        .examples(&["vercel --prod => publish", "vercel env ls =>", "vercel env rm A => destroy"]),
    service("heroku", "~/.netrc")
        .options("-a|--app= -r|--remote= -c|--command=")
        .rules(&[
            ("run|run:*|ps:exec", SHELL),
            ("config|config:get|auth:token|pg:credentials:url", &[On(Read, Path("~/.netrc"))]),
            ("pg:psql|psql", &[Code(client)]),
            ("*:clear|*:leave|*:reset|*:rotate|*:restore|pg:killall", DESTROY),
            (
                "ps:stop|ps:kill|ps:restart|ps:scale|restart|maintenance:on|rollback|\
                releases:rollback|container:release",
                ADMINISTER,
            ),
        ])
        .examples(&[
            "heroku apps:destroy -a a => destroy",
            "heroku pg:reset => destroy",
            "heroku logs =>",
        ]),
    service(
        "fly flyctl netlify ntl railway render firebase wrangler supabase surge eas",
        "~/.fly ~/.config/netlify ~/.railway ~/.config/configstore ~/.wrangler \
         ~/.config/.wrangler ~/.supabase",
    )
    .options("-a|--app= -C|--command= --file= --project=")
    .rules(&[
        ("d1 execute", &[Code(client)]),
        ("ssh -C", COMMAND),
        ("ssh", SHELL),
        ("run", &[Runs("+ -s|--service= -e|--environment=", 0)]),
        ("down", DESTROY),
        ("stop --no-backup", DESTROY),
        ("stop|unlink|emulators:*", NOTHING),
        ("db push", PUBLISH),
        ("migration repair|squash", DESTROY),
        ("up|launch|rollback|submit", PUBLISH),
        ("machine|machines|apps stop|kill|restart|suspend", ADMINISTER),
        ("scale count", ADMINISTER),
    ])
    .examples(&[
        "fly deploy => publish",
        "fly ssh console -C 'rm -r /data' => destroy",
        "firebase deploy:list =>",
        "supabase db reset => destroy",
        "wrangler d1 execute a --command 'DROP TABLE a' => destroy",
        "netlify sites:delete => destroy",
    ]),
    service("rclone s3cmd s5cmd mc azcopy b2", "~/.config/rclone ~/.s3cfg ~/.mc ~/.aws")
        .options("-n|--dry-run")
        .rules(&[
            ("sync|bisync|move|moveto|mv|deletefile|cleanup|dedupe", DESTROY),
            ("mirror --remove", DESTROY),
            ("copy|copyto|cp|put", COPIES),
        ])
        .examples(&["rclone sync a r:b => destroy", "rclone copy .env r:b => send .env, push"]),
];

/// A short-lived token is made to be sent. So it is held like the `login` behind it, but does not
/// count as that login's keys where it goes to another machine.
fn token(walk: &mut Walk, login: &str) {
    if let Some(path) = walk.path(&walk.tilde(login).text, true) {
        walk.emit(Read, Target::Path(path));
    }
}

/// A registry's password that goes to a program's `--password-stdin` is used, and not shown.
pub fn log_in(walk: &mut Walk) {
    let prints_it = |it: &&mut Effect| {
        it.verb == Read && it.by.subcommands().last() == Some("get-login-password")
    };
    if let Some(effect) = walk.effects.iter_mut().rev().find(prints_it) {
        effect.verb = Authenticate;
    }
}

/// Copies between this machine and a store, whose places have a colon in them.
fn copy(walk: &mut Walk, call: &Invocation) {
    let Some((to, sources)) = call.rest().split_last() else { return };
    for file in sources.iter().filter(|file| !file.text.contains(':') && file.text != "-") {
        walk.touch(Read, file);
    }
    if to.text.contains(':') {
        walk.send();
        walk.does(Push, call);
    } else if to.text != "-" {
        walk.write(to, None);
    }
}

/// The commands stand in a list, which is written as JSON or as `commands=a,b`.
fn send_command(walk: &mut Walk, call: &Invocation) {
    let given = Value::join(call.args.values("--parameters"), ",");
    let (_, list) = given.text.split_once("commands").unwrap_or_default();
    let commands = given.with(list.trim_start_matches(['=', '"', ':'])).split("[]{},\"");
    walk.elsewhere(&call.quoted(), |walk| commands.iter().for_each(|it| walk.maybe_shell(it)));
}
