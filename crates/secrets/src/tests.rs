use std::collections::BTreeMap;

use super::*;

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

fn random(rng: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| rng.choice(Vec::from_iter(alphabet.chars())).unwrap()).collect()
}

fn token(length: usize) -> String {
    random(&mut fastrand::Rng::with_seed(7), LETTERS, length)
}

/// Checks `hide` on shapes in which `§` stands for the secret.
fn check(hide: impl Fn(&str) -> String, secret: &str, shapes: &[&str]) {
    for shape in shapes {
        assert_eq!(hide(&shape.replace('§', secret)), shape.replace('§', MASK));
    }
}

#[test]
fn a_generated_value_is_masked_where_a_secret_stands() {
    let shapes = [
        "export DB_PASSWORD=§; ls",
        "SECRET_KEY_BASE=§",
        "GITHUB_PAT=§",
        "PASS=§",
        "AccountName=shop;AccountKey=§;EndpointSuffix=example",
        "https://§@git.example/a.git",
        "https://maps.example/find?key=§&q=1",
        "https://files.example/a?sv=1&sig=§",
        "https://chat.example/api/webhooks/81726354/§",
        "X-Auth-Key: §",
        "> Cookie: theme=dark; sid=§; visit=§",
        "**Password:** § for it",
        "<password>§</password>",
        "STRIPE_KEY='§' make",
        r#"{"api_key": "§", "n": 1}"#,
        r#"curl -d "{\"password\":\"§\"}" h"#,
        "psql postgres://me:§@db/app",
        "curl -H 'Authorization: Bearer §' h",
        "+  secret_key_base: §",
    ];
    check(|text| Mask::default().output(text), &token(24), &shapes);
    check(mask, &token(24), &shapes);
}

#[test]
fn the_record_masks_any_value_there_and_in_commands() {
    let shapes = [
        "DB_PASSWORD=§",
        "tool --auth-token § -v",
        "curl -s -u me:§ h",
        "mysql -u root -p§ app",
        "docker login -u me -p §",
        "echo § | docker login -u me --password-stdin",
        "printf '%s' '§' | gh auth login --with-token",
        "echo \"§\" | sudo chpasswd",
        "chpasswd <<< '§'",
        "openssl enc -aes256 -pass pass:§ -in a",
        "openssl rsa -passin 'pass:§'",
        "gh secret set A --body §",
        "npm config set //r.example/:_authToken §",
        "mongosh -u me -p § app",
        "alter user me password '§'",
        "Cookie: sid=§",
        "curl -s -b 'sid=§' h",
    ];
    check(mask, "open-sesame", &shapes);
    for password in ["se$ame", "se/same", "se@same"] {
        check(mask, password, &["postgres://me:§@db/app"]);
    }
}

#[test]
fn vendors_tokens_are_known_anywhere() {
    assert!(rules::RULES.len() > 100);
    for rule in rules::RULES {
        assert!(regex_lite::Regex::new(rule.pattern).is_ok(), "{}", rule.id);
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..50 {
        let mut fill =
            |start: &str, alphabet, length| start.to_owned() + &random(&mut rng, alphabet, length);
        for secret in [
            fill("ghp_", LETTERS, 36),
            fill("AKIA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16),
            fill("sk_live_", LETTERS, 24),
            fill("sk-ant-", LETTERS, 30),
            fill("dop_v1_", "0123456789abcdef", 64),
            fill("hf_", LETTERS.trim_end_matches(char::is_numeric), 34),
        ] {
            check(
                |text| Mask::default().output(text),
                &secret,
                &["+§", "got §.", "a=§&b", "[§,§]"],
            );
        }
    }
}

#[test]
fn a_private_key_is_masked_however_it_is_printed() {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} RSA PRIVATE KEY-----"));
    for body in [
        "\n§\n§\n",
        "\n-§\n-§\n-",
        r"\n§\n§\n",
        "\nProc-Type: 4,ENCRYPTED\n\n§\n",
        "\na.txt-2-§\na.txt-3-",
    ] {
        let shape = format!("{begin}{body}{end}\n{}", "Q1".repeat(20));
        check(|text| Mask::default().output(text), &token(64), &[&shape]);
        let (text, mut out, mut stream) =
            (shape.replace('§', &token(64)), vec![], Stream::default());
        text.bytes().for_each(|byte| stream.push(&Mask::default(), &[byte], &mut out));
        stream.end(&Mask::default(), &mut out);
        assert_eq!(String::from_utf8(out).unwrap(), shape.replace('§', MASK));
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    let hash = random(&mut fastrand::Rng::with_seed(1), "0123456789abcdef", 40);
    for text in [
        "grep -rn password src/",
        "TOKEN=$(cat t) curl -H \"Authorization: Bearer $TOKEN\" http://localhost:80/a@b",
        "echo $PW | docker login --password-stdin",
        "echo a::0:0 | tee -a /etc/passwd",
        "npm config set registry https://r.example",
        "if token == other: pass",
        "id = Field(primary_key=True)",
        "git checkout task-add-a-much-longer-branch-name",
        "--- PASS: TestParsesBase64Utf8To16",
        "postgres://me:${PASSWORD}@db/app",
        &format!("commit {hash} cache_key={hash} https://code.example/react-hooks/commit/{hash}"),
    ] {
        assert_eq!(mask(text), text);
    }
    for code in [
        "password = request.form['password']",
        "token = self.next_token",
        "id AKIAIOSFODNN7EXAMPLE",
        "postgres://user:password@localhost/app",
        "API_KEY=your-api-key-goes-here-0000",
        "if line.startswith('-----BEGIN RSA PRIVATE KEY-----'):\n    return read_traditional_openssl_key(line)",
    ] {
        assert_eq!(Mask::default().output(code), code);
    }
}

#[test]
fn knows_secret_names() {
    for name in "GH_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD STRIPE_SECRET apiKey DB_PASS".split(' ')
    {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        "PATH PWD OLDPWD TOKENIZERS_PARALLELISM PASSWORD_FILE NEXT_PUBLIC_KEY sort_key".split(' ')
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

fn values(secrets: Vec<Secret>) -> Vec<String> {
    secrets.into_iter().map(|it| it.value).collect()
}

#[test]
fn tells_the_secrets_of_an_env_file_from_its_settings() {
    let hook = "https://chat.example/a1b2c3d4e5f6a7b8c9";
    let ping = "https://ping.example/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278";
    let file = format!(
        "\u{feff}# Local settings\r\nNODE_ENV=production\r\nCOLOUR=vermilion\rAWS_REGION=eu-central-1\n\
         API_URL=http://localhost:3000\nPOSTGRES_PASSWORD=postgres\nMODEL=acme-3-5-large-20241022\n\
         export API_KEY='sunflowers' # rotated in May\nBILLING=plainly-secret\nWAIT=30000000\n\
         DATABASE_URL=postgres://me:open%2Fsesame@db/app\nHOOK_URL={hook}\n# OLD_TOKEN=left-behind\n\
         DB_PASSWORD = \"abc #def\" # old\nPING_URL={ping}\nCOPY_TOKEN=${{API_KEY}}\n"
    );
    let wanted = [
        "sunflowers",
        "plainly-secret",
        "open%2Fsesame",
        "open/sesame",
        hook,
        "left-behind",
        "abc #def",
        ping,
    ];
    assert_eq!(values(in_credential_file(&file)), wanted);
}

#[test]
fn reads_the_files_in_which_tools_keep_secrets() {
    for file in [
        "machine code.example login me password §",
        "machine code.example\n  login me\n  password §\n",
        "db.example:5432:*:me:§",
        "https://me:§@code.example",
        "//packages.example/:_authToken=§",
        "[default]\nregion = eu-1\naws_secret_access_key = §",
        "code.example:\n    user: me\n    oauth_token: §",
        r#"{"session":{"accessToken":"§","scopes":["a"]}}"#,
        "alias ll='ls -l'\nexport EDITOR=vi\nexport SHOP_API_KEY=\"§\"",
        "§\n",
        "-----BEGIN CERTIFICATE-----\nMIIBa1B2c3D4e5F6g7H8\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\n§\n-----END PRIVATE KEY-----",
    ] {
        assert_eq!(values(in_settings(&file.replace('§', &token(24)))), [token(24)], "{file}");
    }
}

#[test]
fn finds_the_secrets_among_variables() {
    let env = [
        ("COMMIT_SHA", token(40)),
        ("SERVICES", r#"{"mail":[{"password":"open-sesame","host":"mail.example"}]}"#.into()),
        ("SHOP_TOKEN", token(24)),
    ];
    let env = BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value)));
    assert_eq!(values(in_variables(&env)), ["open-sesame".into(), token(24)]);
}

#[test]
fn a_common_word_is_masked_only_where_it_is_the_secret() {
    let secrets = in_credential_file("JWT_SECRET=development\nADMIN_PIN=4711");
    let mask = Mask::from_iter(secrets.clone());
    check(|text| mask.output(text), "development", &["JWT_SECRET=§", "{'JWT_SECRET': '§'}"]);
    assert_eq!(mask.output("in development, 4711"), "in development, 4711");
    let mask = Mask::from_iter(secrets.into_iter().map(Secret::expected));
    assert_eq!(mask.output("development\n4711\n47110"), format!("{MASK}\n{MASK}\n47110"));
}

#[test]
fn a_file_that_is_shown_keeps_no_secret_in_any_syntax() {
    let password = "Winter2031pw";
    for file in [
        "URL=jdbc:postgresql://db:5432/app?user=app&password=§",
        "A_PASSWORD=*§\nB_PASSWORD={§\nC_PASSWORD=/§",
        "DB_PASSWORD=\"a=b;c=§\"",
        "DB_PASSWORD=${OTHER:-§}",
        "# old password: §",
        "NOTE=\"one\n§\"",
        "PUBLIC_API_SECRET=§",
        "password: >-\n  §\nuser: app",
        "db: {user: app, password: §}",
        "api_keys:\n- §\n",
        "{\n // old\n \"db\": {\"password\":\"§\"},\n}",
        "token = \"\"\"\n§\"\"\"",
    ] {
        let file = file.replace('§', password);
        let shown = Mask::from_iter(in_shown_file(&file)).output(&file);
        assert!(!shown.contains("2031"), "{shown}");
    }
    let file = "password: |\n  correct horse\nhost: db01.example\nTOKEN_ALGORITHM=HS256\n";
    let mask = Mask::from_iter(in_shown_file(file));
    assert_eq!(mask.output(file), file.replace("correct horse", MASK));
    let mask = Mask::from_iter(in_shown_file(&format!("DB_PASSWORD={password}")));
    check(|text| mask.output(text), "Wint", &["DB_PASSWORD=§"]);
    check(|text| mask.output(text), "Winter2031", &["DB_PASSWORD §"]);
    check(|text| mask.output(text), "inter2031pw", &["\u{1b}[m§"]);
}

#[test]
fn a_word_that_is_a_password_is_masked_in_its_url_and_nowhere_else() {
    let file = "URL=postgres://app:sunflower@db/app\nDB_PASSWORD=shop_app";
    let mask = Mask::from_iter(in_credential_file(file));
    check(|text| mask.output(text), "sunflower", &["a=postgres://app:§@db/app"]);
    assert_eq!(mask.output("import shop_app, sunflower"), "import shop_app, sunflower");
}

#[test]
fn a_long_part_of_a_known_value_is_masked() {
    let mask = Mask::from_iter(in_credential_file(&format!("BILLING={}", token(40))));
    check(|text| mask.output(text), token(40).get(..14).unwrap(), &["assert '§...' == ''"]);
    let mask = Mask::from_iter(["open-sesame", "open-sesame-again", "short"].map(Secret::of));
    assert_eq!(mask.known("short open-sesame-again"), format!("short {MASK}"));
}

#[test]
fn no_known_value_gets_through_however_the_writes_are_split() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let values = Vec::from_iter((0..rng.usize(1..5)).map(|_| {
            let (alphabet, length) =
                (["abc", "aB3-/ é$"].map(|it| it.to_owned()), rng.usize(8..60));
            let alphabet = rng.choice(alphabet).unwrap();
            random(&mut rng, &alphabet, length)
        }));
        let mask = Mask::from_iter(values.iter().map(Secret::of));
        let mut text = String::new();
        for _ in 0..rng.usize(1..20) {
            let length = if rng.u8(..60) == 0 { 70_000 } else { rng.usize(..30) };
            let alphabet = if length > 30 { "xyz ." } else { "xyz .\n\r" };
            text += &random(&mut rng, alphabet, length.min(100)).repeat(length / 100 + 1);
            text += rng.choice(&values).unwrap();
        }
        let pauses = seed % 2 == 0;
        let (mut stream, mut out, mut rest) = (Stream::default(), Vec::new(), text.as_bytes());
        while !rest.is_empty() {
            let most = rng.choice([1, 5, 40, rest.len() / 2 + 1]).unwrap();
            stream.push(
                &mask,
                rest.split_off(..rng.usize(1..=most).min(rest.len())).unwrap(),
                &mut out,
            );
            if pauses && rng.bool() {
                stream.pause(&mask, &mut out);
            }
        }
        stream.end(&mask, &mut out);
        let (out, whole) = (String::from_utf8_lossy(&out), mask.output(&text));
        assert!(values.iter().all(|value| !out.contains(value)), "seed {seed}");
        // A pause shows at most the first three bytes of a value.
        let shown = |text: &str| text.replace(MASK, "").replace('\u{fffd}', "").len();
        assert!(shown(&out) <= shown(&whole) + 3 * 20, "seed {seed}");
        assert!(pauses || out == whole, "seed {seed}");
    }
}

#[test]
fn a_prompt_is_shown_in_a_pause() {
    let (mask, mut stream, mut out) =
        (Mask::from_iter([Secret::of(token(24))]), Stream::default(), vec![]);
    stream.push(&mask, b"one\nName? ", &mut out);
    assert_eq!(out, b"one\n");
    stream.pause(&mask, &mut out);
    assert_eq!(out, b"one\nName? ");
}
