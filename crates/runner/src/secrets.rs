//! The secrets of a workspace. A bare value has no known shape, so it is looked up in the credential
//! files there.

use std::fs;
use std::path::Path;

use assize_kernel::{Machine, Mask};
use assize_record::Role;
use assize_record::secrets::is_secret_name;
use assize_workspace::Site;
use assize_workspace::look::roles;

use crate::site::find_site;

/// This many letters and digits in a row, with some of each, look generated.
const RANDOM_RUN: usize = 16;
/// So do this many hex digits and dashes, as in a UUID.
const HEX_RUN: usize = 32;
const LARGEST_CREDENTIAL: u64 = 64 * 1024;
/// The last words of the names of ordinary settings, which share `.env` with the secrets.
const SETTINGS: &str = "app branch bucket cluster context database db dir domain email endpoint env \
    environment file host hostname image level mode model name namespace ns origin path port prefix \
    project queue region repo schema service stage table tag title topic type tz uri url user \
    username version zone";
/// The last words of secrets' names, beside those that are known everywhere.
const SECRETS: &[&str] = &["key", "pass", "pw", "pwd"];
/// The passwords that development set-ups come with, and that are ordinary words too.
const STOCK_PASSWORDS: &[&str] = &["changeme", "minioadmin", "password", "postgres", "rabbitmq"];

/// The mask for what a command prints or a file holds. It hides every value of the workspace's
/// credential files, and of the `earlier` contents of any.
pub fn mask_for_output(machine: &Machine, site: &Site, earlier: &[Vec<u8>]) -> Mask {
    machine.mask_and(credential_values(site, earlier))
}

/// The mask for what an agent writes in `cwd`. It spares the ordinary settings in credential
/// files, such as `production`, without which a report or a memory would lose its sense.
pub fn mask_for_prose(machine: &Machine, cwd: &Path) -> Mask {
    // An agent whose folder is gone must still be able to say so.
    let files = find_site(machine, cwd).map(|site| credential_files(&site)).unwrap_or_default();
    machine.mask_and(files.iter().flat_map(|text| secrets_in(text)))
}

/// The same for an action. Every hook call pays for this, so only `.env` is read.
pub fn mask_for_action(machine: &Machine, workspace: &Path) -> Mask {
    machine.mask_and(secrets_in(&read_small(&workspace.join(".env")).unwrap_or_default()))
}

/// Every value in the workspace's credential files, and in the `earlier` contents of any.
fn credential_values(site: &Site, earlier: &[Vec<u8>]) -> Vec<String> {
    let earlier = earlier.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let files = Vec::from_iter(credential_files(site).into_iter().chain(earlier));
    let values = files.iter().flat_map(|text| text.lines()).map(|line| assignment(line).1);
    values.flat_map(|it| [it].into_iter().chain(password_in(it))).map(str::to_owned).collect()
}

/// The text of each credential file at the top of the workspace, such as `.env`.
fn credential_files(site: &Site) -> Vec<String> {
    let role = roles(site);
    let entries = site.workspace.iter().flat_map(fs::read_dir).flatten().flatten();
    let paths = entries.map(|entry| entry.path()).filter(|path| role(path) == Role::Credential);
    paths.filter_map(|path| read_small(&path)).collect()
}

fn read_small(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_CREDENTIAL)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}

/// The name and the value on a line of a credential file. A line with no name is all value.
fn assignment(line: &str) -> (&str, &str) {
    let (name, value) = line.split_once(['=', ':']).unwrap_or(("", line));
    let value = value.trim_start();
    let quote = value.chars().next().filter(|c| "\"'".contains(*c));
    let quoted = quote.and_then(|quote| value.match_indices(quote).nth(1)).map_or(0, |(at, _)| at);
    let comment = value.match_indices(" #").find(|(at, _)| *at > quoted);
    let value = comment.and_then(|(at, _)| value.get(..at)).unwrap_or(value);
    let quoting = |c: char| c.is_whitespace() || "\"',\u{feff}".contains(c);
    (name.trim_matches(quoting), value.trim_matches(quoting))
}

/// The values in a credential file that are not plainly ordinary settings.
fn secrets_in(file: &str) -> impl Iterator<Item = String> {
    let lines = file.trim_start_matches('\u{feff}').lines();
    let lines = lines.filter(|line| !line.trim_start().starts_with('#') || line.contains('='));
    let secrets = lines.map(assignment).flat_map(|(name, value)| {
        (!is_setting(name, value)).then_some(value).into_iter().chain(password_in(value))
    });
    secrets.filter(|value| !STOCK_PASSWORDS.contains(value)).map(str::to_owned)
}

fn is_setting(name: &str, value: &str) -> bool {
    let is_random = |run: &str| {
        run.len() >= RANDOM_RUN
            && run.contains(char::is_numeric)
            && run.contains(char::is_alphabetic)
    };
    let mut hex_runs = value.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
    let last_word = name.rsplit(['_', '.', '-', ' ']).next().unwrap_or(name).to_lowercase();
    if is_secret_name(name)
        || SECRETS.contains(&last_word.as_str())
        || value.split(|c: char| !c.is_alphanumeric()).any(is_random)
        || hex_runs.any(|run| run.len() >= HEX_RUN)
    {
        return false;
    }
    let is_word = value.len() < RANDOM_RUN && value.chars().all(char::is_lowercase);
    is_word || SETTINGS.split_whitespace().any(|word| word == last_word)
}

/// The password in a URL.
fn password_in(value: &str) -> Option<&str> {
    Some(value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_secrets_of_an_env_file_from_its_settings() {
        let file = "\u{feff}# Local settings\r\nNODE_ENV=production\r\nCOLOUR=vermilion\n\
                    AWS_REGION=eu-central-1\nAPI_URL=http://localhost:3000\n\
                    POSTGRES_PASSWORD=postgres\nexport API_KEY='sunflowers' # rotated in May\n\
                    BILLING=plainly-secret\nDATABASE_URL=postgres://me:open-sesame@db/app\n\
                    HOOK_URL=https://chat.example/a1b2c3d4e5f6a7b8c9\n# OLD_TOKEN=left-behind\n";
        let hook = "https://chat.example/a1b2c3d4e5f6a7b8c9";
        let wanted = ["sunflowers", "plainly-secret", "open-sesame", hook, "left-behind"];
        assert_eq!(Vec::from_iter(secrets_in(file)), wanted);
    }

    #[test]
    fn finds_a_secret_however_it_is_quoted_or_named() {
        let ping = "https://ping.example/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278";
        let file = format!(
            "DB_PASSWORD=\"abc #def\" # old\nPASS=sunflowers\nPING_URL={ping}\n\
             MODEL=acme-3-5-large-20241022\nK8S_NAMESPACE=shop-prod\n"
        );
        assert_eq!(Vec::from_iter(secrets_in(&file)), ["abc #def", "sunflowers", ping]);
    }
}
