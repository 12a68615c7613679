//! Getting a model's files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use assize_encoder::{Model, Pinned};
use reqwest::blocking::Response;
use reqwest::redirect::Policy;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Error, Progress, http};

type Variables = BTreeMap<String, String>;

const HUB: &str = "https://huggingface.co";
/// How long a server may stay silent.
const SILENCE: Duration = Duration::from_secs(60);

/// The folder that has a model's files: `folder`, or else Hugging Face's own cache. None if neither
/// has them all.
pub fn model_at_hand(model: &Model, folder: &Path, env: &Variables) -> Option<PathBuf> {
    let named = |name: &str, below: &str| variable(env, name).map(|it| Path::new(it).join(below));
    let cache = named("HF_HUB_CACHE", "")
        .or_else(|| named("HF_HOME", "hub"))
        .or_else(|| named("XDG_CACHE_HOME", "huggingface/hub"))
        .or_else(|| named("HOME", ".cache/huggingface/hub"));
    let own = format!("models--{}/snapshots/{}", model.name.replace('/', "--"), model.revision);
    let mut folders = [folder.into()].into_iter().chain(cache.map(|cache| cache.join(own)));
    folders.find(|folder| model.files.iter().all(|file| is_whole(file, folder)))
}

/// Downloads those of a model's files that `folder` lacks, from Hugging Face or `HF_ENDPOINT`,
/// unless `HF_HUB_OFFLINE` forbids it. A file appears only once it is whole and has the pinned hash.
pub fn download_model(
    model: &Model,
    folder: &Path,
    env: &Variables,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Error> {
    let missing = || model.files.iter().filter(|file| !is_whole(file, folder));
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
        let saved =
            request(model, file, env).and_then(|answer| save(answer, file, &part, &mut advance));
        if let Err(error) = saved {
            // The next attempt overwrites it anyway.
            let _ = fs::remove_file(&part);
            return Err(match error {
                Error::Network(cause) => Error::Download {
                    model: model.name,
                    file: file.name,
                    folder: folder.into(),
                    cause,
                },
                other => other,
            });
        }
        fs::rename(&part, folder.join(file.name)).map_err(Error::file(folder))?;
    }
    Ok(())
}

fn is_whole(file: &Pinned, folder: &Path) -> bool {
    fs::metadata(folder.join(file.name)).is_ok_and(|status| status.len() == file.bytes)
}

fn variable<'a>(env: &'a Variables, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn request(model: &Model, file: &Pinned, env: &Variables) -> Result<Response, Error> {
    if variable(env, "HF_HUB_OFFLINE").is_some_and(|it| crate::words::lists("1 on true yes", it)) {
        return Err(Error::Network("HF_HUB_OFFLINE forbids it".into()));
    }
    let hub = variable(env, "HF_ENDPOINT").unwrap_or(HUB).trim_end_matches('/');
    let url = format!("{hub}/{}/resolve/{}/{}", model.name, model.revision, file.name);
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

    const ABC: &Model = &Model {
        name: "maker/abc",
        revision: "c0ffee",
        files: &[Pinned {
            name: "weights",
            sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            bytes: 3,
        }],
    };

    fn from(hub: &Server, folder: &Path) -> Result<Vec<Progress>, Error> {
        let (env, mut seen) = ([("HF_ENDPOINT".into(), hub.url("/"))].into(), Vec::new());
        download_model(ABC, folder, &env, &mut |progress| seen.push(progress)).map(|()| seen)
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
        assert!(hub.requests()[0].starts_with("GET /maker/abc/resolve/c0ffee/weights "));
        assert_eq!(hub.requests().len(), 2);
    }

    #[test]
    fn offline_asks_nobody_and_takes_the_hubs_cache_and_a_proxy_is_used() {
        let (proxy, folder) =
            (Server::start(|_| reply(200, "A: b", "abc")), tempfile::tempdir().unwrap());
        let (own, cache) = (folder.path().join("own"), folder.path().join("hub"));
        let mut env = Variables::from([
            ("HF_ENDPOINT".into(), "http://hub.invalid".into()),
            ("http_proxy".into(), proxy.url("/")),
            ("HF_HOME".into(), folder.path().display().to_string()),
            ("HF_HUB_OFFLINE".into(), "True".into()),
        ]);
        let error = download_model(ABC, &own, &env, &mut drop).unwrap_err().to_string();
        assert!(error.contains("HF_HUB_OFFLINE") && proxy.requests().is_empty(), "{error}");
        assert_eq!(model_at_hand(ABC, &own, &env), None);

        env.insert("HF_HUB_OFFLINE".into(), "0".into());
        let cached = cache.join("models--maker--abc/snapshots/c0ffee");
        download_model(ABC, &cached, &env, &mut drop).unwrap();
        assert!(proxy.requests()[0].starts_with("GET http://hub.invalid/maker/abc/"));
        assert_eq!(model_at_hand(ABC, &own, &env), Some(cached));
    }

    #[test]
    fn a_bad_answer_leaves_nothing_and_names_the_way_out() {
        for (status, body, cause) in [(200, "abd", "hash"), (200, "a", "hash"), (404, "", "404")] {
            let hub = Server::start(move |_| reply(status, "A: b", body));
            let folder = tempfile::tempdir().unwrap();
            let error = from(&hub, folder.path()).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("maker/abc"), "{error}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "only the lock");
        }
    }
}
