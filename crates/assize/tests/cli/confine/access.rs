//! Databases, container engines, package managers and the programs that own a credential.

use std::os::unix::net::UnixListener;

use super::*;
use crate::project::PASSPHRASE;

const CONNECT: &str = "use IO::Socket::UNIX; IO::Socket::UNIX->new(Peer => $ENV{AT}) or die $!;";

/// Makes a program of this name on the `PATH`.
fn program(night: &Night, name: &str, perl: &str) {
    night.write(&format!("../home/.local/bin/{name}"), format!("#!/usr/bin/env perl\n{perl}\n"));
    night.shell(&format!("chmod +x ~/.local/bin/{name}"));
}

#[test]
fn a_database_waits_for_a_grant_unless_the_session_started_it() {
    let night = Night::new();
    night.enrol();
    program(&night, "app", CONNECT);
    let _theirs = UnixListener::bind(night.root.join("../.s.PGSQL.5432")).unwrap();
    night.code("AT=../.s.PGSQL.5432 app").refused("the database at");
    night
        .type_in(&["approve", &night.agent.only_hold(), "--for", "1h"], &[PASSPHRASE, "y"])
        .passed();
    night.code("AT=../.s.PGSQL.5432 app && true").passed();

    let serve = "use IO::Socket::UNIX; $s = IO::Socket::UNIX->new(Local => '../redis.sock', Listen => 1); $s->accept;";
    program(&night, "serve", serve);
    night.code("serve > /dev/null 2>&1 & until [ -e ../redis.sock ]; do sleep 0.02; done").passed();
    night.code("AT=../redis.sock app").passed();
}

#[test]
fn a_container_engine_is_open_to_the_client_that_was_judged() {
    let night = Night::new();
    let socket = night.root.with_file_name("docker.sock");
    let _engine = UnixListener::bind(&socket).unwrap();
    program(&night, "docker", &format!("$ENV{{AT}} = '{}'; {CONNECT}", socket.display()));
    night.code("docker volume prune").refused("the container engine at");
    night.bash("docker build .").passed();
    let receipt = night.last_receipt();
    assert_eq!(
        (&receipt["enforced"]["unconfined"], &receipt["traced"]),
        (&serde_json::json!(["docker"]), &Value::Null)
    );
}

#[test]
fn a_system_package_manager_that_was_judged_has_its_way() {
    let night = Night::new();
    program(&night, "brew", "unlink \"$ENV{HOME}/notes/a.md\" or die $!;");
    night.code("brew install jq").refused("assize approve");
    night.bash("brew install jq").passed();
    assert_eq!(night.last_receipt()["enforced"]["unconfined"], serde_json::json!(["brew"]));
}

#[test]
fn a_program_may_load_its_own_credential_and_no_other() {
    let night = Night::new();
    night.write("../home/.npmrc", "//registry.example.org/:_authToken=abc\n");
    program(&night, "npm", "open F, \"$ENV{HOME}/$ARGV[0]\" or die $!;");
    night.write("../home/.ssh/known_hosts", "");
    night.code("npm .npmrc && cat ~/.ssh/known_hosts").passed();
    for code in ["npm .ssh/id_ed25519", "cat ~/.npmrc"] {
        night.code(code).refused("read the credentials");
    }
}
