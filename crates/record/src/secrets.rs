//! Masks secrets in text that is about to be sealed, since a ledger is shown to strangers.

use std::borrow::Cow;
use std::cell::LazyCell;

use regex_lite::{Captures, Regex};

/// What stands in a secret's place.
pub const MASK: &str = "[masked]";

/// Parts of a variable's, flag's or field's name that say its value is secret.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "api_key",
    "api-key",
    "access_key",
    "access-key",
    "private_key",
    "private-key",
    "_pwd",
    "_pass",
    "_key",
    "_auth",
];

/// A way in which a secret is written.
struct Shape {
    /// Lower-case text without which the pattern cannot match. Most text has none, so most
    /// processes compile no pattern at all.
    clues: &'static [&'static str],
    /// Its last group that matched is the secret.
    pattern: &'static str,
}

const SHAPES: &[Shape] = &[
    Shape {
        clues: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "hf_"],
        pattern: r"\b((?:gh[pousr]_|npm_|hf_)[A-Za-z0-9]{20,}|(?:github_pat_|glpat-)[\w-]{20,})",
    },
    Shape {
        clues: &["sk-", "k_live_", "k_test_", "xox", "pypi-", "aiza", "assize_"],
        pattern: r"\b((?:sk-|[sr]k_(?:live|test)_|xox[a-z]-|pypi-Ag|AIza|assize_[sa]t_)[\w-]{20,})",
    },
    Shape { clues: &["akia", "asia"], pattern: r"\b(A[KS]IA[A-Z0-9]{16})\b" },
    Shape { clues: &["eyj"], pattern: r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)" },
    Shape { clues: &["://"], pattern: r#"://[^\s/:@'"]*:([^\s/'"$`]+)@"# },
    Shape {
        clues: &["authorization", "cookie"],
        pattern: r#"(?i)(?:authorization|cookie)["']?: *["']?(?:(?:bearer|basic|token) +)?([^\s'"$`]{8,})"#,
    },
    Shape {
        clues: &["curl"],
        pattern: r#"\bcurl\b[^\n|;]*? (?:-u *|--user[ =])["']?[^\s:]+:([^\s'"$`]+)"#,
    },
    Shape {
        clues: &["mysql", "mariadb"],
        pattern: r#"\b(?:mysql|mariadb)[\w-]*\b[^\n|;]*? -p["']?([^\s'"$`]+)"#,
    },
    Shape {
        clues: &["sshpass", "redis-cli", "login"],
        pattern: r#"(?:\bsshpass +-p *|\bredis-cli\b[^\n|;]*? -a +| login\b[^\n|;]*? -p +)["']?([^\s'"$`]+)"#,
    },
    Shape {
        clues: &["-stdin", "with-token", "passwd", "sudo -s", "secret "],
        pattern: concat!(
            r#"\b(?:echo(?: +-[ne]+)?|printf(?: +["']?%s(?:\\n)?["']?)?) +"#,
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`|]+)) *\| *(?:(?:sudo +)?(?:ch)?passwd\b|"#,
            r"[^\n|;&]*(?:--password-stdin|--with-token|sudo -S|secret (?:set|put|create)))",
        ),
    },
    Shape {
        clues: &["-stdin", "with-token", "passwd"],
        pattern: concat!(
            r"(?:--password-stdin|--with-token|\bchpasswd\b)[^\n|;&<]*<<< *",
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`;&|]+))"#,
        ),
    },
    Shape {
        clues: &["pass:", "openssl", "secret", "config set", "mongo", "ldap", "sqlcmd"],
        pattern: concat!(
            r"(?:\bopenssl\b[^\n|;]*? -k +|\bsecret set\b[^\n|;]*? (?:-b|--body|--value)[ =]+|",
            r"--secret-string[ =]+|\bconfig set +\S*(?:_auth|[tT]oken|[pP]assword)\S* +|",
            r"\bmongo\w* (?:[^\n|;]*? )?-p +|\bldap\w+ (?:[^\n|;]*? )?-w +|",
            r"\bsqlcmd (?:[^\n|;]*? )?-P +| -pass(?:in|out|word)? +pass:)",
            r#"(?:"([^"\n$`]+)"|'([^'\n]+)'|([^\s'"$`;&|-][^\s'"`;&|]*))"#,
        ),
    },
    Shape { clues: &["pass:"], pattern: r#" -pass(?:in|out|word)? +["']pass:([^'"\n$`]+)"# },
    Shape {
        clues: &["password", "identified by"],
        pattern: r"(?i)\b(?:password|identified by) +'([^'\n]+)'",
    },
    Shape {
        clues: SECRET_NAMES,
        pattern: concat!(
            r"(?i)(?:(?:password|passwd|passphrase|secret|token|credentials?|api[_-]?key|",
            r#"(?:access|private|secret)[_-]key|_pwd|_pass|(?-i:_KEY)|_auth)\\?["']?(?: *[=:](?:\*\*)? *|>)|"#,
            r"--[\w-]*(?:password|passphrase|secret|token|api-key) +|secret_access_key +)",
            r#"(?:\\?"([^"\n$`\\]+)\\?"|'([^'\n]+)'|([^\s'"$`;&|<>(){}\[\],=\\-][^\s'"`;&|<>(),\\]{3,}))"#,
        ),
    },
];

/// A private key is the one secret that spans lines. A lone dash does not end it: a diff has one
/// before each line that it removes, and so have the headers of an encrypted key.
const PRIVATE_KEY: Shape = Shape {
    clues: &["private key"],
    pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:-?[\w+/=\s\\:,.])+)",
};

/// `text` with each secret that can be recognised replaced by [`MASK`].
pub fn mask(text: &str) -> String {
    let whole = PRIVATE_KEY.mask([text].into_iter());
    SHAPES.iter().fold(whole, |text, shape| shape.mask(text.split_inclusive('\n')))
}

impl Shape {
    fn mask<'a>(&self, pieces: impl Iterator<Item = &'a str>) -> String {
        let pattern = LazyCell::new(|| Regex::new(self.pattern));
        let mask = |piece: &'a str| {
            let lower = piece.to_ascii_lowercase();
            if !self.clues.iter().any(|clue| lower.contains(clue)) {
                return Cow::Borrowed(piece);
            }
            pattern.as_ref().map_or(MASK.into(), |found| found.replace_all(piece, hide_last_group))
        };
        pieces.map(mask).collect()
    }
}

/// Whether a variable or field of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| name.ends_with(part))
        || ["secret", "password", "_token_"].iter().any(|part| name.contains(part))
}

fn hide_last_group(found: &Captures<'_>) -> String {
    let groups = || found.iter().flatten();
    let (Some(whole), Some(secret)) = (groups().next(), groups().last()) else {
        return MASK.into();
    };
    let mut text = whole.as_str().to_owned();
    text.replace_range(secret.start() - whole.start()..secret.end() - whole.start(), MASK);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_the_secret_and_nothing_else() {
        let made_up = "a1B2".repeat(6);
        for shape in [
            "echo ghp_@",
            "echo sk-ant-@ > k",
            "export DB_PASSWORD=@; ls",
            "**Password:** @ for it",
            "<password>@</password>",
            "STRIPE_KEY='@' make",
            r#"{"api_key": "@", "n": 1}"#,
            r#"curl -d "{\"password\":\"@\"}" h"#,
            "tool --auth-token @ -v",
            "psql postgres://me:@\u{1}db/app",
            "curl -H 'Authorization: Bearer @' h",
            "curl -s -u me:@ h",
            "mysql -u root -p@ app",
            "docker login -u me -p @",
            "echo @ | docker login -u me --password-stdin",
            "printf '%s' '@' | gh auth login --with-token",
            "echo \"@\" | sudo chpasswd",
            "chpasswd <<< '@'",
            "openssl enc -aes256 -pass pass:@ -in a",
            "openssl rsa -passin 'pass:@'",
            "gh secret set A --body @",
            "npm config set //r.example/:_authToken @",
            "mongosh -u me -p @ app",
            "alter user me password '@'",
            "-----BEGIN OPENSSH PRIVATE KEY-----@-----END OPENSSH PRIVATE KEY-----",
        ] {
            let fill = |with: &str| shape.replace('@', with).replace('\u{1}', "@");
            let wanted = fill(MASK).replace("ghp_", "").replace("sk-ant-", "");
            assert_eq!(mask(&fill(&made_up)), wanted);
        }
    }

    #[test]
    fn masks_all_of_a_private_key_that_has_dashes_in_it() {
        let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
        for (body, after) in [
            ("\n-a1B2\n-c3D4==\n", "-"),
            ("\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\na1B2\n", ""),
            ("\nkeys.txt-2-a1B2\nkeys.txt-3", "-"),
        ] {
            let masked = mask(&format!("{begin}{body}{after}{end}"));
            assert_eq!(masked, format!("{begin}{MASK}{after}{end}"));
        }
    }

    #[test]
    fn leaves_ordinary_text_alone() {
        for text in [
            "grep -rn password src/",
            "TOKEN=$(cat t) curl -H \"Authorization: Bearer $TOKEN\" http://localhost:80/a@b",
            "echo $PW | docker login --password-stdin",
            "echo a::0:0 | tee -a /etc/passwd",
            "npm config set registry https://r.example",
            "if token == other: pass",
            "id = Field(primary_key=True)",
            "git checkout task-add-a-much-longer-branch-name",
        ] {
            assert_eq!(mask(text), text);
        }
    }

    #[test]
    fn knows_secret_names() {
        assert!(
            ["GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD"].into_iter().all(is_secret_name)
        );
        assert!(!["PATH", "PWD", "TOKENIZERS_PARALLELISM"].into_iter().any(is_secret_name));
    }
}
