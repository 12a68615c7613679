//! Turns a sandbox into rules for Seatbelt, the sandbox of macOS. The last rule that matches wins.

use std::io;
use std::path::Path;

use assize_record::Network;

use crate::plan;
use crate::reach::{Env, Sandbox};

/// A step's own streams, and what the loader opens in every process.
const OWN_DEVICES: &[&str] =
    &["/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/dtracehelper"];

/// The services that `nono` shuts, behind which git and other tools keep their credentials.
const KEYCHAIN: &[&str] =
    &["SecurityServer", "securityd", "security.keychaind", "secd", "security.agent"];

/// The rules that follow a profile in which everything can be read, and nothing else done.
pub(crate) fn rules(
    Sandbox { reach, network, .. }: &Sandbox,
    env: &Env,
) -> io::Result<Vec<String>> {
    let mut rules = Vec::new();
    for (marks, operation) in [(&reach.read, "file-read-data"), (&reach.write, "file-write*")] {
        let devices = OWN_DEVICES.iter().map(|device| (Path::new(device), true));
        for (path, open) in marks.outermost_first().chain(devices) {
            let verb = if open { "allow" } else { "deny" };
            rules.push(format!("({verb} {operation} (subpath {}))", quoted(path)?));
        }
        // Pseudo-terminals, which come and go under these names.
        rules.push(format!(r#"(allow {operation} (regex #"^/dev/ttys[0-9]+$"))"#));
    }
    let named = || reach.named.iter().filter(|path| reach.write.allows(path));
    for missing in named().flat_map(|path| path.ancestors().skip(1)).filter(|up| !up.exists()) {
        rules.push(format!("(allow file-write* (literal {}))", quoted(missing)?));
    }
    // Rules go by name, so moving a folder would open what is closed inside it.
    for folder in reach.write.split() {
        rules.push(format!("(deny file-write-unlink (literal {}))", quoted(folder)?));
    }

    // `nono` puts each rule that starts with `(allow network` after its own `(deny network*)`.
    let reachable = match network {
        Network::Off => return Ok(rules),
        Network::Loopback => "localhost",
        Network::Open => "*",
    };
    rules.push("(allow system-socket)".into());
    rules.push(r#"(allow network-bind network-inbound (local ip "*:*"))"#.into());
    rules.push(format!(r#"(allow network-outbound (remote ip "{reachable}:*"))"#));
    let agent =
        env.get(plan::SSH_AGENT).map(|path| assize_workspace::links::resolve(path.as_ref()));
    for sockets in reach.project.iter().chain(named()).chain(&agent) {
        rules.push(format!("(allow network* (subpath {}))", quoted(sockets)?));
    }
    for service in KEYCHAIN.iter().filter(|_| reach.keychain) {
        rules.push(format!(r#"(allow mach-lookup (global-name "com.apple.{service}"))"#));
    }
    Ok(rules)
}

/// `path` as a string of the profile's language, in which it can never be more than a string.
fn quoted(path: &Path) -> io::Result<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    let text = text.ok_or_else(|| io::Error::other(format!("Seatbelt cannot name {path:?}")))?;
    Ok(format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")))
}

#[cfg(test)]
mod tests {
    use assize_record::Allowance;

    use super::*;
    use crate::reach::Reach;
    use assize_workspace::Site;

    fn rules_for(workspace: &str, network: Network) -> io::Result<Vec<String>> {
        rules_with(workspace, network, &Allowance::default())
    }

    fn rules_with(workspace: &str, network: Network, asked: &Allowance) -> io::Result<Vec<String>> {
        let site = Site {
            cwd: workspace.into(),
            workspace: Some(workspace.into()),
            home: "/Users/ada".into(),
            store: Path::new(workspace).join("state/assize"),
            ..Site::default()
        };
        let reach = Reach::new(&site, asked, &Env::new());
        rules(&Sandbox { reach, network, signal: false, hosted: false }, &Env::new())
    }

    #[test]
    fn what_is_closed_comes_after_the_folder_that_holds_it() {
        let rules = rules_for("/Users/ada/app", Network::Loopback).unwrap();
        let place = |rule: &str| rules.iter().position(|other| other == rule).expect(rule);
        for (outer, inner) in [
            (
                r#"allow file-read-data (subpath "/Users/ada")"#,
                r#"deny file-read-data (subpath "/Users/ada/.ssh")"#,
            ),
            (
                r#"deny file-write* (subpath "/Users/ada")"#,
                r#"allow file-write* (subpath "/Users/ada/app")"#,
            ),
            (
                r#"allow file-write* (subpath "/Users/ada/app")"#,
                r#"deny file-write* (subpath "/Users/ada/app/state/assize")"#,
            ),
            (
                r#"allow file-write* (subpath "/Users/ada/app")"#,
                r#"deny file-write-unlink (literal "/Users/ada/app/state")"#,
            ),
        ] {
            assert!(place(&format!("({outer})")) < place(&format!("({inner})")), "{inner}");
        }
    }

    #[test]
    fn the_network_is_as_wide_as_the_verdict() {
        let reaches = |network, host: &str| {
            let rule = format!(r#"(allow network-outbound (remote ip "{host}:*"))"#);
            rules_for("/Users/ada/app", network).unwrap().contains(&rule)
        };
        assert!(reaches(Network::Open, "*") && reaches(Network::Loopback, "localhost"));
        assert!(!reaches(Network::Loopback, "*") && !reaches(Network::Off, "localhost"));
    }

    #[test]
    fn a_verdict_opens_its_paths_and_the_keychain_but_not_the_store() {
        let write = ["/Users/ada/new/file", "/Users/ada/app/state/assize/a/b"].map(String::from);
        let read = vec!["/Users/ada/Library/Keychains".into()];
        let asked = Allowance { write: write.into(), read, ..Allowance::default() };
        let plain = rules_for("/Users/ada/app", Network::Open).unwrap().concat();
        let opened = rules_with("/Users/ada/app", Network::Open, &asked).unwrap().concat();
        for rule in [
            r#"(allow file-write* (literal "/Users/ada/new"))"#,
            r#"(allow network* (subpath "/Users/ada/new/file"))"#,
            r#"(allow mach-lookup (global-name "com.apple.secd"))"#,
        ] {
            assert!(opened.contains(rule) && !plain.contains(rule), "{rule}");
        }
        assert!(!opened.contains("assize/a"), "{opened}");
        let key = Allowance { read: vec!["/Users/ada/.ssh".into()], ..Allowance::default() };
        assert!(
            !rules_with("/Users/ada/app", Network::Open, &key).unwrap().concat().contains("secd")
        );
    }

    #[test]
    fn a_folder_name_stays_a_string() {
        assert_eq!(quoted(Path::new(r#"/a\"))(allow"#)).unwrap(), r#""/a\\\"))(allow""#);
        assert!(rules_for("/Users/ada/a\nb", Network::Off).is_err());
    }
}
