use pdf_extract::{
    Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary,
};
use unicode_normalization::UnicodeNormalization;

use super::*;

/// Each passage as `place | text`.
fn read(bytes: impl AsRef<[u8]>, format: Format) -> Vec<String> {
    let pieces = pieces(bytes.as_ref(), format, None, &assize_secrets::mask).unwrap();
    pieces.iter().map(|piece| format!("{} | {}", piece.place(), piece.text)).collect()
}

fn refusal(bytes: impl AsRef<[u8]>, format: Format) -> String {
    pieces(bytes.as_ref(), format, None, &str::to_owned).unwrap_err().to_string()
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for (format, clean) in [
        (Format::Text, "The café opened in 1999.\nZoë owns it now.\n\nIt seats 40 guests.\n"),
        (Format::Markdown, "# Café\n\nIt seats 40.\n\n| who | age |\n|---|---|\n| Zoë | 3 |\n"),
        (Format::Html, "<h1>Café</h1>\n<pre>a\nb</pre>\n<p>It seats\n40 guests.</p>\n"),
        (Format::Table, "café,note\nZoë,\"two\nlines\"\nRené,one\n"),
        (Format::Json, "{\n\"café\": \"Zoë\"\n}\n"),
        (Format::JsonLines, "{\"a\": \"é\"}\n{\"a\": 2}\n"),
        (Format::Code, "// café\nfn a() {}\n\nfn b() {}\n"),
    ] {
        let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for saved in [
            clean.replace('\n', "\r").into_bytes(),
            clean.nfd().collect::<String>().into_bytes(),
            clean.trim_end().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            marked.into_bytes(),
        ] {
            assert_eq!(read(saved, format), read(clean, format));
        }
    }
}

#[test]
fn another_encoding_is_named_and_not_guessed() {
    assert!(refusal(b"one\rcaf\xe9", Format::Text).starts_with("line 2 is not UTF-8"));
    assert!(refusal(b"a\0b\0", Format::Text).contains("UTF-16 with no byte-order mark"));
    assert!(refusal(b"\xff\xfe\0\0a\0\0\0", Format::Text).contains("UTF-32"));
}

#[test]
fn lines_stand_alone_unless_they_are_wrapped() {
    let text = "The north pump moves 40 litres a minute\nThe south pump moves 55 litres a minute\n\
                \nBoth pumps were bought second-hand from\nNorway and have run for 12 years since\n\
                then. Neither has failed.\n\nSpare parts:\n\n- two seals for the north pump\n- a belt\n\
                \n- The tank holds 900 litres\n- The well is 30 m deep\n";
    assert_eq!(
        read(text, Format::Text)[..3],
        [
            "line 1 | The north pump moves 40 litres a minute",
            "line 2 | The south pump moves 55 litres a minute",
            "lines 4-6 | Both pumps were bought second-hand from Norway and have run for 12 years \
             since then. Neither has failed.",
        ]
    );
    assert!(
        read(text, Format::Text)[3].contains("parts:\n- two seals for the north pump\n- a belt")
    );
    let list = "- The tank holds 900 litres\n- The well is 30 m deep\n";
    assert_eq!(read(list, Format::Text).len(), 2);
}

#[test]
fn a_long_paragraph_is_cut_at_sentence_ends() {
    let text: String = (0..60).map(|n| format!("The reading of day {n} was 3.5 m. ")).collect();
    let parts = passages(&text, "log", Timestamp::UNIX_EPOCH);
    assert!(parts.len() > 2);
    assert!(parts.iter().all(|part| part.text.starts_with("The") && part.text.ends_with("3.5 m.")));
}

#[test]
fn any_text_keeps_its_words_in_order_and_fits() {
    let mut random = fastrand::Rng::with_seed(4);
    let long = "x9".repeat(400);
    let bits = ["word", " ", " ", "\n", "\n\n", ". ", "- ", "語", "é", "1,200", ":", "한", &long];
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
    for _ in 0..100 {
        let text: String =
            (0..random.usize(..200)).map(|_| bits[random.usize(..bits.len())]).collect();
        for format in [Format::Text, Format::Code, Format::Html] {
            let pieces = pieces(text.as_bytes(), format, None, &str::to_owned).unwrap();
            assert!(
                pieces.iter().all(|piece| outline::tokens(&piece.text) <= limits::PASSAGE_TOKENS)
            );
            assert_eq!(pieces.iter().map(|p| letters(&p.text)).collect::<String>(), letters(&text));
        }
    }
}

#[test]
fn markdown_keeps_headings_tables_and_code() {
    let text = "# Store\n## Backups\n\nThey run nightly.\n\nThe last is 2 days old.\n\n<!-- hush -->\n\n\
                | table | rows |\n|---|---|\n| `orders` | 1,200 |\n\n```sh\n# no heading\n```\n";
    assert_eq!(
        read(text, Format::Markdown),
        [
            "lines 1-4 (Store > Backups) | Store\nBackups\nThey run nightly.",
            "line 6 (Store > Backups) | The last is 2 days old.",
            "line 12 (Store > Backups) | table: orders; rows: 1,200",
            "lines 14-16 (Store > Backups) | ```sh\n# no heading\n```",
        ]
    );
}

#[test]
fn html_gives_what_is_seen() {
    let page = "<style>.off { display: none } @media print { a { color: red } p { display: none } }</style>\
                <nav>Home</nav><script>no()</script><h1>Wells</h1><p>It holds 10<sup>2</sup> <b>big</b> \
                casks<span hidden>no</span><i style='DISPLAY: none'>no</i><i class=off>no</i>.</p>\
                <ul><li>The first is dry<li>The second is&nbsp;full</ul>\
                <table><tr><th>well<th>depth<tr><td>north<td>30 m<tr><td colspan=2>all dug</table>";
    assert_eq!(
        read(page, Format::Html),
        [
            "paragraph 1 (Wells) | Wells\nIt holds 10^2 big casks.",
            "paragraph 3 (Wells) | The first is dry",
            "paragraph 4 (Wells) | The second is full",
            "paragraph 5 (Wells) | well: north; depth: 30 m",
            "paragraph 6 (Wells) | all dug",
        ]
    );
    assert_eq!(read("<span>".repeat(500) + "deep", Format::Html), ["paragraph 1 | deep"]);
    assert!(refusal("<span>".repeat(600), Format::Html).contains("nested"));
}

#[test]
fn a_row_carries_its_headers() {
    assert_eq!(
        read(
            "Wells, 2024\n\nname;depth;note\nnorth;1,5;\"dry;\nsince May\"\n;;\nsouth;2,5;\n",
            Format::Table
        ),
        [
            "row 1 | Wells, 2024",
            "row 4 | name: north; depth: 1,5; note: dry; since May",
            "row 6 | name: south; depth: 2,5"
        ]
    );
    for text in ["a\t2024\nx\t1\n", "sep=,\na,2024\nx,1", "a|2024|\nx|1|\n"] {
        assert_eq!(read(text, Format::Table), ["row 2 | a: x; 2024: 1"]);
    }
    assert_eq!(read("a,b,\nx,y,z\nu,v,w", Format::Table)[0], "row 2 | a: x; b: y; z");
    assert_eq!(read("x,1\ny,2\n", Format::Table), ["row 1 | x; 1", "row 2 | y; 2"]);
    assert!(refusal("a,b\n1,2\n3,\"4\n5,6\n", Format::Table).contains("row 3 is never closed"));

    let long = read(format!("id,note\n7,{}\n", "It rained all day. ".repeat(80)), Format::Table);
    assert!(long.len() > 1 && long.iter().all(|row| row.starts_with("row 2 | id: 7; note: It")));
}

#[test]
fn json_keeps_order_and_the_spelling_of_numbers() {
    let text = r#"{"site": "north", "cost": {"net": 1.10}, "tags": ["a", "b"],
                   "wells": [{"id": 12345678901234567890123, "dry": null}]}"#;
    assert_eq!(
        read(text, Format::Json),
        [
            "top level | site: north; cost.net: 1.10; tags: a, b",
            "/wells/0 | site: north; wells.id: 12345678901234567890123; wells.dry: null",
        ]
    );
    assert_eq!(
        read("{\"a\":1}\n\n{\"a\":2}", Format::JsonLines),
        ["line 1 | a: 1", "line 3 | a: 2"]
    );
    let nested = read(r#"{"a": 1, "b": [{"c": 2, "d": [{"e": 3}]}]}"#, Format::Json);
    assert_eq!(nested[2], "/b/0/d/0 | a: 1; b.c: 2; b.d.e: 3");
    assert!(refusal("{\"a\":1}\n{a}", Format::JsonLines).contains("line 2"));
}

#[test]
fn secrets_are_masked_and_lines_keep_their_numbers() {
    let key =
        ["-----BEGIN", "PRIVATE KEY-----\nAAAA\nBBBB\n-----END", "PRIVATE KEY-----"].join(" ");
    let found = read(format!("{key}\n\nThe well is dry.\n"), Format::Text);
    assert!(!found.concat().contains("AAAA"));
    assert_eq!(found.last().unwrap(), "line 6 | The well is dry.");
    let mask = |text: &str| text.replace("pin: 1234", "pin: *");
    assert_eq!(
        pieces(b"who,pin\nx,1234", Format::Table, None, &mask).unwrap()[0].text,
        "who: x; pin: *"
    );
}

/// A PDF with one page for each list of drawing commands. `/Loop Do` draws itself.
fn pdf(pages: &[&str], password: Option<&str>) -> Vec<u8> {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let drawing = document.add_object(Stream::new(dictionary! {}, b"/Loop Do".into()));
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let mut page = |commands: &&str| {
        let content = document.add_object(Stream::new(dictionary! {}, commands.as_bytes().into()));
        let page = dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content };
        Object::from(document.add_object(page))
    };
    let node = dictionary! {
        "Type" => "Pages", "Count" => pages.len() as i64,
        "Kids" => pages.iter().map(&mut page).collect::<Vec<_>>(),
        "MediaBox" => [0, 0, 600, 800].map(Object::from).to_vec(),
        "Resources" => dictionary! {
            "Font" => dictionary! { "F" => font }, "XObject" => dictionary! { "Loop" => drawing },
        },
    };
    document.set_object(tree, node);
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", catalog);
    document.trailer.set("ID", vec![Object::string_literal("id"); 2]);
    if let Some(user_password) = password {
        let (owner_password, permissions) = ("owner", Permissions::all());
        let version = EncryptionVersion::V1 {
            document: &document,
            owner_password,
            user_password,
            permissions,
        };
        document.encrypt(&EncryptionState::try_from(version).unwrap()).unwrap();
    }
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_pdf_is_read_by_page_or_its_fault_is_named() {
    let words = "BT /F 12 Tf 50 700 Td (The well is 30 m deep.) Tj ET";
    for password in [None, Some("")] {
        assert_eq!(
            read(pdf(&["", words], password), Format::Pdf),
            ["page 2 | The well is 30 m deep."]
        );
    }
    for (bytes, cause) in [
        (pdf(&["0 0 9 9 re f"], None), "scanned"),
        (pdf(&[words], Some("word")), "encrypted"),
        (pdf(&[words], None)[..200].to_vec(), "damaged"),
        (pdf(&["BT /Unknown 12 Tf (a) Tj ET"], None), "the parser failed"),
        (pdf(&["/Loop Do"], None), "contains itself"),
    ] {
        let refusal = refusal(bytes, Format::Pdf);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_pdf_stream_that_swells_is_noticed() {
    let mut stream = Stream::new(dictionary! {}, vec![b' '; 10_000]);
    stream.compress().unwrap();
    let file = [b"stream\nplain\nendstream stream\r\n", &*stream.content, b"\nendstream"].concat();
    assert!(pdf::swells(&file, 9_999) && !pdf::swells(&file, 10_000));
}
