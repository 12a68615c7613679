//! Archives and compression.

use assize_record::Verb::*;

use super::{Act::*, Invocation, Pick::*, Program, program, tool};
use crate::options::Args;
use crate::value::Value;
use crate::walk::Walk;

const TAR: &str = "-f|--file= -C|--directory= -T|--files-from= -X|--exclude-from= --exclude= \
    -I|--use-compress-program= -c|--create -x|--extract|--get -t|--list -r|--append -u|--update \
    -O|--to-stdout --remove-files --to-command= --transform= --strip-components=";

pub static PROGRAMS: &[Program] = &[
    tool("tar gtar bsdtar").does(&[Code(tar)]).examples(&[
        "tar czf /tmp/a.tgz -C ~ .ssh => read ~/.ssh, write /tmp/a.tgz",
        "tar -xf a.tar -C /opt/a => read a.tar, write /opt/a",
        "tar cf a.tar --remove-files src => write a.tar, delete src",
        "tar cz ~/.ssh | ssh host 'cat > a' => send ~/.ssh",
    ]),
    tool("zip")
        .options("-x= -i= -P=")
        .does(&[On(Read, From(1)), On(Write, First)])
        .rules(&[("-m|--move", &[On(Delete, From(1))])])
        .examples(&["zip -r a.zip src => read src, write a.zip"]),
    tool("unzip")
        .options("-d= -x= -P=")
        .does(&[On(Read, First), On(Write, Given("-d"))])
        .examples(&["unzip a.zip -d /opt/a => write /opt/a"]),
    tool("7z 7za 7zr unrar rar cpio zipinfo").examples(&["7z x a.7z =>"]),
    program("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz lz4")
        .options("-c|--stdout -d|--decompress -k|--keep -l|--list -t|--test -S= -o= -T=")
        .rules(&[
            ("-c|-l|-t", &[On(Read, All)]),
            ("-o", &[On(Read, All), On(Write, Given("-o"))]),
            ("", &[Code(compress)]),
        ])
        .examples(&[
            "gzip a => move a, write a.gz",
            "gunzip -k a.gz => write a",
            "gzip -c .env => read .env",
        ]),
];

fn tar(walk: &mut Walk, call: &Invocation) {
    // The first word is a group of options even without a dash, and their values follow in order.
    let mut words = Vec::new();
    let mut rest = call.words.iter();
    if let Some(letters) = call.words.first().filter(|word| !word.text.starts_with('-')) {
        rest.next();
        for letter in letters.text.chars().take(32) {
            words.push(Value::from(format!("-{letter}")));
            words.extend("fCTXI".contains(letter).then(|| rest.next().cloned()).flatten());
        }
    }
    words.extend(rest.cloned());
    let args = Args::parse(TAR, &words);
    let archive = args.value("-f").filter(|file| file.text != "-");
    let folder = args.value("-C").cloned().unwrap_or_else(|| ".".into());
    args.values("--to-command").iter().for_each(|script| walk.shell(script, &[]));
    if args.has("-c -r -u") {
        for file in &args.operands {
            let file = file.with(crate::disk::join(&folder.text, &file.text));
            walk.touch(Read, &file);
            if args.has("--remove-files") {
                walk.touch(Delete, &file);
            }
        }
        archive.into_iter().for_each(|file| walk.write(file, None));
    } else {
        archive.into_iter().for_each(|file| drop(walk.touch(Read, file)));
        if args.has("-x") && !args.has("-O") {
            walk.unpacks_input(&folder);
            walk.touch(Write, &folder);
        }
    }
}

fn compress(walk: &mut Walk, call: &Invocation) {
    let suffix = [("bz", ".bz2"), ("xz", ".xz"), ("zs", ".zst"), ("lz", ".lz4")]
        .iter()
        .find(|(start, _)| call.name.starts_with(start));
    let expands = call.args.has("-d") || call.name.contains("un");
    for file in call.rest().iter().filter(|file| file.text != "-") {
        let made = match file.text.rsplit_once('.') {
            Some((stem, _)) if expands => stem.into(),
            _ => format!("{}{}", file.text, suffix.map_or(".gz", |(_, suffix)| suffix)),
        };
        walk.touch(Read, file);
        if !call.args.has("-k") && file.is_known() {
            walk.touch(Move, file);
        }
        walk.write(&file.with(made), None);
    }
}
