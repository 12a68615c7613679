//! Containers, clusters and virtual machines.

use assize_record::{Address, NEW_CONTAINER, Running, Target, Verb::*};

use super::remote::{COMMAND, SHELL};
use super::{
    ADMINISTER, Act, Act::*, DESTROY, Invocation, NOTHING, PUBLISH, PUSH, Pick::*, Program, SIGNAL,
    service,
};
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;

const DOCKER: &str = "-H|--host= --context= --config= -l|--log-level= -p|--project-name= \
    --profile= --env-file= --project-directory= -t|--timeout= -v|--volumes --rmi= --filter= \
    --name=";
const RUN: &str = "+ -e|--env= --env-file= -u|--user= -w|--workdir= -v|--volume= --mount= \
    --volumes-from= -p|--publish= --name= --network|--net= --entrypoint= -l|--label= --platform= \
    -m|--memory= --cpus= --gpus= -h|--hostname= --add-host= --restart= --cap-add= --device= \
    --pull= --shm-size= --index= --security-opt= --ulimit= --tmpfs= --link= --pid=";
const EXEC: &[Act] = &[RunsThere(RUN, 1)];
/// Showing a secret is judged as reading the login that unlocks it.
const KUBE_SECRET: &[Act] = &[On(Read, Path("~/.kube/config"))];
const COMPOSE: &str = "-H|--host= --context= --config= -l|--log-level= \
    -f|--file= -p|--project-name= --profile= --env-file= --project-directory= \
    -t|--timeout= -v|--volumes --rmi=";

pub static PROGRAMS: &[Program] = &[
    service(
        "docker podman nerdctl buildah finch crictl",
        "~/.docker/config.json ~/Library/Keychains",
    )
    .options(DOCKER)
    .does(&[On(Authenticate, Given("--env-file"))])
    .rules(&[
        ("compose", &[Code(compose)]),
        ("exec", EXEC),
        ("container exec", EXEC),
        ("run|create", &[Code(run)]),
        ("container run|create", &[Code(run)]),
        ("rm", &[Code(remove)]),
        ("container rm|remove", &[Code(remove)]),
        ("push", PUBLISH),
        ("image|manifest push", PUBLISH),
        ("build|buildx --push", PUBLISH),
        // An image that no container uses is made again from its recipe. What was written inside a
        // container is not.
        ("rmi !-f|--force|-a|--all|--prune !?", NOTHING),
        ("image rm|remove !-f|--force !?", NOTHING),
        ("stop|kill ?", ADMINISTER),
        ("stop|kill|restart|pause", SIGNAL),
        ("container|buildx|machine|pod stop|kill|restart|pause", SIGNAL),
        ("service scale *=0", ADMINISTER),
        ("swarm leave", DESTROY),
        ("system reset", DESTROY),
        ("build|pull|tag|cp|ps|logs|images|login|start|save|load|commit", NOTHING),
    ])
    .examples(&[
        "docker build -t remove . =>",
        "docker stop a && docker rm a => signal, destroy",
        "docker container rm a => destroy",
        "docker rmi a =>",
        "docker rm -f $(docker ps -aq) => destroy",
        "docker volume prune => destroy",
        "docker compose -f a.yml down => signal",
        "docker compose down -v => destroy",
        "docker exec -it -u root db psql -c 'DROP TABLE a' => destroy",
        "docker run --rm alpine rm -rf /etc =>",
        "docker run -v /:/host alpine rm -rf /host/etc => destroy",
        "docker push a => publish",
    ]),
    service("docker-compose podman-compose", "~/.docker/config.json ~/Library/Keychains")
        .options(COMPOSE)
        .does(&[On(Authenticate, Given("--env-file"))])
        .rules(&[
            ("exec|run", EXEC),
            ("up|create", &[Code(|walk, _| walk.named(Execute, NEW_CONTAINER))]),
            ("down -v|--rmi", DESTROY),
            ("rm -v", DESTROY),
            ("down|stop|kill|restart|rm", SIGNAL),
            ("push", PUBLISH),
            ("", NOTHING),
        ])
        .examples(&["docker-compose up -d =>", "docker-compose exec db dropdb app => destroy"]),
    service("kubectl k oc kubecolor", "~/.kube")
        .options(
            "-n|--namespace= --context= --kubeconfig= --cluster= --user= -s|--server= \
            -f|--filename= -k|--kustomize= -l|--selector= -o|--output= -c|--container= -p=",
        )
        .rules(&[
            ("exec|rsh|debug", &[Code(pod)]),
            ("get secret|secrets|secret/*|secrets/* -o=*yaml*|*json*|*template*", KUBE_SECRET),
            ("config view --raw|--flatten", KUBE_SECRET),
            ("delete|drain|evict", DESTROY),
            ("apply|replace --force|--prune", DESTROY),
            ("rollout restart|undo|pause|resume", PUBLISH),
            ("apply|replace|scale|autoscale|set|patch|edit", PUBLISH),
            ("cordon|taint", ADMINISTER),
            ("adm", &[Convention]),
            ("config delete-*|unset", DESTROY),
            ("create|label|annotate|expose|run|uncordon|cp", PUSH),
            ("", NOTHING),
        ])
        .examples(&[
            "kubectl get deploy -n delete =>",
            "kubectl get secret a -o yaml => read ~/.kube/config",
            "kubectl -n a delete pod b => destroy",
            "kubectl --request-timeout 5 delete pod b => destroy",
            "kubectl apply -f a.yml => publish",
            "kubectl apply --dry-run=client -f a.yml =>",
            "kubectl delete --dry-run=none pod b => destroy",
            "kubectl exec -it a -c b -- rm -r /data => destroy",
        ]),
    service("helm helmfile", "~/.kube ~/.config/helm")
        .options("-n|--namespace= --kube-context= -f|--values= --set=")
        .rules(&[
            ("uninstall|delete|del|un|destroy|rollback", DESTROY),
            ("upgrade --force", DESTROY),
            ("install|upgrade|push|apply|sync", PUBLISH),
            ("", NOTHING),
        ])
        .examples(&["helm repo remove a =>", "helm uninstall a => destroy"]),
    service(
        "kind minikube k3d colima limactl multipass vagrant skaffold tilt kustomize",
        "~/.kube",
    )
    .options("-c|--command=")
    .rules(&[
        ("ssh -c", COMMAND),
        ("ssh", SHELL),
        ("exec|shell *", SHELL),
        ("edit|build", NOTHING),
        (".. stop|halt|suspend|pause|restart", SIGNAL),
    ])
    .examples(&["kind delete cluster => destroy", "vagrant halt => signal"]),
    service(
        "k3s eksctl kops kubeadm talosctl argocd flux istioctl linkerd velero lxc incus virsh \
        VBoxManage vboxmanage qm pct xe nomad juju",
        "~/.kube",
    )
    .rules(&[
        ("exec|ssh *", SHELL),
        ("alloc exec *", SHELL),
        ("undefine|unregistervm|snapshot-revert", DESTROY),
        ("app sync|rollback", PUBLISH),
    ])
    .examples(&["nomad job stop a => administer", "lxc exec a -- rm -r /data => destroy"]),
];

fn compose(walk: &mut Walk, call: &Invocation) {
    // Docker's own options, such as its context, say where the project is.
    let own = call.words.get(..call.before(0)).unwrap_or_default();
    walk.run(&[&["docker-compose".into()], own, call.tail()].concat());
}

/// A new container has nothing to lose, unless something is mounted in it.
fn run(walk: &mut Walk, call: &Invocation) {
    let args = Args::parse(RUN, call.tail());
    let words: Vec<_> =
        args.value("--entrypoint").into_iter().chain(args.from(1)).cloned().collect();
    let name = args.value("--name").map_or("", |it| &it.text);
    walk.named(Execute, format!("{NEW_CONTAINER} {name}").trim_end());
    let mut before = std::mem::take(&mut walk.effects);
    walk.elsewhere(NEW_CONTAINER, |walk| walk.run(&words));
    if !args.has("-v --mount --volumes-from --privileged --device") {
        let is_inside =
            |target: &Target| target.to_string().contains(&format!(" on {NEW_CONTAINER}"));
        walk.effects.retain(|effect| effect.verb != Administer && !is_inside(&effect.target));
    }
    before.append(&mut walk.effects);
    walk.effects = before;
}

/// The runner asks the engine whose they are, so the command must not lead to another one.
fn remove(walk: &mut Walk, call: &Invocation) {
    let start = walk.effects.len();
    walk.does(Destroy, call);
    let is_usual = !call.args.has("-H --context --config -a --all --filter -l")
        && !walk.effects.iter().any(|it| it.by.command().ends_with(" context"))
        && ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"].iter().all(|it| walk.inherits(it));
    if is_usual
        && walk.remote.is_none()
        && !call.rest().is_empty()
        && call.rest().iter().all(Value::is_known)
    {
        let running =
            Some(Running::Containers(call.rest().iter().map(|it| it.text.clone()).collect()));
        for effect in walk.effects.iter_mut().skip(start).filter(|it| it.verb == Destroy) {
            effect.address =
                Some(Address { running: running.clone(), ..Address::default() }.into());
        }
    }
}

fn pod(walk: &mut Walk, call: &Invocation) {
    let command = call.args.from(call.args.dashes.unwrap_or(call.matched + 1));
    walk.run_there(call, command);
}
