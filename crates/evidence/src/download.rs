//! Getting the encoder's files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use assize_encoder::{FILES, MODEL, Pinned};
use reqwest::blocking::Response;
use reqwest::redirect::Policy;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Error, Progress, http};

const HUB: &str = "https://huggingface.co";
/// How long a server may stay silent.
const SILENCE: Duration = Duration::from_secs(60);

/// Downloads those of the encoder's files that `folder` lacks, from Hugging Face or `HF_ENDPOINT`.
/// A file appears only once it is whole and has the pinned hash. With nothing missing it is quick,
/// and makes no request and no call of `progress`.
pub fn download_encoder(
    folder: &Path,
    env: &BTreeMap<String, String>,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Error> {
    download(FILES, folder, env, progress)
}

fn download(
    files: &[Pinned],
    folder: &Path,
    env: &BTreeMap<String, String>,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Error> {
    let size = |file: &Pinned| fs::metadata(folder.join(file.name)).ok().map(|meta| meta.len());
    let missing = || files.iter().filter(|file| size(file) != Some(file.bytes));
    if missing().next().is_none() {
        return Ok(());
    }
    fs::create_dir_all(folder).map_err(Error::file(folder))?;
    // A second process waits here, and then finds nothing missing.
    let lock = File::create(folder.join(".lock")).map_err(Error::file(folder))?;
    lock.lock().map_err(Error::file(folder))?;

    let mut state = Progress { done: 0, total: missing().map(|file| file.bytes).sum() };
    let mut advance = |bytes| {
        state.done += bytes;
        progress(state);
    };
    let part = folder.join(".part");
    for file in missing() {
        let saved = request(file, env).and_then(|answer| save(answer, file, &part, &mut advance));
        if let Err(error) = saved {
            // The next attempt overwrites it anyway.
            let _ = fs::remove_file(&part);
            return Err(match error {
                Error::Network(cause) => Error::Download { file: file.name.into(), cause },
                other => other,
            });
        }
        fs::rename(&part, folder.join(file.name)).map_err(Error::file(folder))?;
    }
    Ok(())
}

fn request(file: &Pinned, env: &BTreeMap<String, String>) -> Result<Response, Error> {
    let hub = env.get("HF_ENDPOINT").filter(|hub| !hub.is_empty()).map_or(HUB, String::as_str);
    let url = format!("{}/{MODEL}/resolve/main/{}", hub.trim_end_matches('/'), file.name);
    let url = Url::parse(&url).map_err(|_| Error::Network("HF_ENDPOINT is not a URL".into()))?;
    let client = http::client().redirect(Policy::default()).timeout(SILENCE);
    let client = http::proxy(&url, env)?.into_iter().fold(client, |client, by| client.proxy(by));
    let answer = client.build().and_then(|client| client.get(url).send()?.error_for_status());
    answer.map_err(|error| http::failure(&error))
}

fn save(
    answer: Response,
    file: &Pinned,
    part: &Path,
    advance: &mut dyn FnMut(u64),
) -> Result<(), Error> {
    let mut body = answer.take(file.bytes);
    let mut out = File::create(part).map_err(Error::file(part))?;
    let (mut hasher, mut chunk) = (Sha256::new(), Vec::new());
    loop {
        chunk.clear();
        body.by_ref().take(256 << 10).read_to_end(&mut chunk).map_err(|e| http::failure(&e))?;
        if chunk.is_empty() {
            break;
        }
        hasher.update(&chunk);
        out.write_all(&chunk).map_err(Error::file(part))?;
        advance(chunk.len() as u64);
    }
    if assize_record::Hash(hasher.finalize().into()).to_string() != file.sha256 {
        return Err(Error::Network("what the server sent does not have the pinned hash".into()));
    }
    out.sync_all().map_err(Error::file(part))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{Server, reply};

    const ABC: &[Pinned] = &[Pinned {
        name: "weights",
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        bytes: 3,
    }];

    fn from(hub: &Server, folder: &Path) -> Result<Vec<Progress>, Error> {
        let (env, mut seen) = ([("HF_ENDPOINT".into(), hub.url("/"))].into(), Vec::new());
        download(ABC, folder, &env, &mut |progress| seen.push(progress)).map(|()| seen)
    }

    #[test]
    fn many_callers_download_once_through_a_redirect() {
        let hub = Server::start(|target| match target {
            "/blob" => reply(200, "A: b", "abc"),
            _ => reply(302, "Location: /blob", ""),
        });
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("weights"), "a").unwrap();
        let seen = std::thread::scope(|scope| {
            let callers = [(); 4].map(|()| scope.spawn(|| from(&hub, folder.path()).unwrap()));
            callers.map(|caller| caller.join().unwrap()).concat()
        });
        assert_eq!(seen, [Progress { done: 3, total: 3 }]);
        assert_eq!(fs::read(folder.path().join("weights")).unwrap(), b"abc");
        assert!(hub.requests()[0].starts_with(&format!("GET /{MODEL}/resolve/main/weights ")));
        assert_eq!(hub.requests().len(), 2);
    }

    #[test]
    fn a_bad_answer_leaves_nothing_and_names_the_way_out() {
        for (status, body, cause) in [(200, "abd", "hash"), (200, "a", "hash"), (404, "", "404")] {
            let hub = Server::start(move |_| reply(status, "A: b", body));
            let folder = tempfile::tempdir().unwrap();
            let error = from(&hub, folder.path()).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("ASSIZE_ENCODER"), "{error}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "only the lock");
        }
    }
}
