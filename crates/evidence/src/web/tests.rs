use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use url::{Host, Url};

use super::*;
use crate::limits::{PAGE_BYTES, REDIRECTS};
use crate::mock::{Server, reply};

const KEY: &str = "placeholder-key";
const HTML: &str = "Content-Type: text/html";

/// Every name resolves to loopback, where the tests' servers are.
fn web_with(settings: Value, env: &[(&str, &str)]) -> Web {
    let env = env.iter().chain(&[("KEY", KEY)]).map(|(k, v)| (k.to_string(), v.to_string()));
    let mut web = Web::new(&serde_json::from_value(settings).unwrap(), &env.collect()).unwrap();
    web.fetcher.resolve = |_| Ok(vec![[127, 0, 0, 1].into()]);
    web
}

fn allowing(server: &Server) -> Web {
    web_with(json!({"fetch": {"allow": [format!("127.0.0.1:{}", server.port)]}}), &[])
}

fn asking(engine: &str, server: &Server) -> Web {
    web_with(json!({"search": [{"engine": engine, "url": server.url(""), "key_env": "KEY"}]}), &[])
}

fn answering(body: Value) -> Server {
    Server::start(move |_| reply(200, "Content-Type: application/json", body.to_string()))
}

fn page() -> Server {
    Server::start(|_| reply(200, HTML, "<p>The well is 30 m deep.</p>"))
}

fn texts(passages: &[Passage]) -> Vec<&str> {
    passages.iter().map(|passage| passage.text.as_str()).collect()
}

fn permits(allow: &[&str], name: &str, ip: &str, port: u16) -> bool {
    let reach = Reach::new(&allow.iter().map(|entry| entry.to_string()).collect::<Vec<_>>());
    reach.unwrap().permits(&Host::Domain(name), SocketAddr::new(ip.parse().unwrap(), port))
}

#[test]
fn only_public_addresses_are_permitted() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 168.63.129.16 169.254.1.1 172.31.0.1 \
        192.0.0.8 192.0.2.1 192.88.99.1 192.168.0.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 \
        2001:db8::1 2002:a00:1:: 3fff::1 5f00::1 fd00::1 fe80::1 ff02::1";
    private.split_whitespace().for_each(|ip| assert!(!permits(&[], "a", ip, 80), "{ip}"));
    let public = "11.0.0.1 172.32.0.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2a00::1";
    public.split_whitespace().for_each(|ip| assert!(permits(&[], "a", ip, 80), "{ip}"));
}

#[test]
fn the_operator_lists_exactly_what_is_added() {
    let allow = ["127.0.0.1:8888", "10.0.0.0/8", "Wiki.internal", "[::1]:81"];
    for (name, ip, port, expected) in [
        ("a", "127.0.0.1", 8888, true),
        ("a", "127.0.0.1", 8889, false),
        ("a", "::ffff:10.2.3.4", 1, true),
        ("a", "::1", 81, true),
        ("wiki.internal", "192.168.0.1", 80, true),
        ("x.wiki.internal", "192.168.0.1", 80, false),
    ] {
        assert_eq!(permits(&allow, name, ip, port), expected, "{name} {ip} {port}");
    }
    for entry in ["", "*", "10.0.0.0/33", "http://a", "a:b"] {
        assert!(Reach::new(&[entry.into()]).is_err(), "{entry}");
    }
}

#[test]
fn no_spelling_of_loopback_is_fetched() {
    let (server, web) = (page(), web_with(json!({}), &[]));
    for host in ["127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:7f00:1]", "a.test"] {
        let error = web.fetch(&format!("http://{host}:{}/", server.port)).unwrap_err();
        assert!(error.to_string().contains("[fetch] allow"), "{error}");
    }
    assert!(server.requests().is_empty());
    for url in ["file:///a", "ftp://a.test/", "http://me:word@a.test/"] {
        let refusal = web.fetcher.addresses(&Url::parse(url).unwrap()).unwrap_err();
        assert!(!refusal.to_string().contains("public"), "{refusal}");
    }
}

#[test]
fn only_the_checked_address_is_used_and_no_proxy() {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let (server, proxy) = (page(), page());
    let settings = json!({"fetch": {"allow": [format!("127.0.0.1:{}", server.port)]}});
    let mut web = web_with(settings, &[("http_proxy", &proxy.url(""))]);
    web.fetcher.resolve = |_| {
        ASKED.fetch_add(1, Ordering::Relaxed);
        Ok(vec![IpAddr::from([127, 0, 0, 1])])
    };
    let passages = web.fetch(&format!("http://a.test:{}/", server.port)).unwrap();
    assert_eq!(texts(&passages), ["The well is 30 m deep."]);
    assert_eq!((ASKED.load(Ordering::Relaxed), proxy.requests().len()), (1, 0));

    web.fetcher.resolve = |_| Ok(vec![[127, 0, 0, 2].into(), [127, 0, 0, 1].into()]);
    let url = Url::parse(&format!("http://a.test:{}/", server.port)).unwrap();
    assert_eq!(web.fetcher.addresses(&url).unwrap(), [([127, 0, 0, 1], server.port).into()]);
}

#[test]
fn each_redirect_is_checked_and_counted() {
    let inner = page();
    let away = format!("Location: {}", inner.url("/"));
    let server = Server::start(move |target| match target {
        "/away" => reply(302, &away, ""),
        "/moved" => reply(301, "Location: /here", ""),
        "/here" => reply(200, "Content-Type: text/plain; charset=ISO-8859-1", b"caf\xe9"),
        _ => reply(307, "Location: /loop", ""),
    });
    let web = allowing(&server);
    assert!(web.fetch(&server.url("/loop")).unwrap_err().to_string().contains("redirects"));
    assert_eq!(server.requests().len(), REDIRECTS + 1);
    assert!(matches!(web.fetch(&server.url("/away")), Err(Error::Refused(_))));
    assert!(inner.requests().is_empty());
    let moved = web.fetch(&server.url("/moved")).unwrap();
    assert_eq!((&moved[0].source, &*moved[0].text), (&server.url("/here"), "café"));
}

#[test]
fn a_page_is_bounded_in_size_kind_and_time() {
    let server = Server::start(|target| match target {
        "/big" => reply(200, HTML, vec![b'a'; PAGE_BYTES as usize + 1]),
        "/packed" => reply(200, "Content-Encoding: compress", "a"),
        "/image" => reply(200, "Content-Type: image/png", "a"),
        "/stall" => b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na".into(),
        _ => reply(404, HTML, "<p>No such page</p>"),
    });
    let mut web = allowing(&server);
    for (path, cause) in
        [("/big", "5 MiB"), ("/packed", "compressed"), ("/image", "png"), ("/", "404")]
    {
        let error = web.fetch(&server.url(path)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    web.time = Duration::from_millis(100);
    assert!(web.fetch(&server.url("/stall")).unwrap_err().to_string().contains("timed out"));
}

#[test]
fn searxng_may_be_private_and_its_results_may_not() {
    let (listed, unlisted) = (page(), page());
    let engine =
        answering(json!({"query": "q", "unresponsive_engines": [["a", "timeout"]], "results": [
            {"url": listed.url("/"), "title": "Wells", "content": "A deep one."},
            {"url": unlisted.url("/"), "title": "Inside", "content": null},
        ]}));
    let settings = json!({
        "search": [{"engine": "searxng", "url": engine.url("/x/search")}],
        "fetch": {"allow": [format!("127.0.0.1:{}", listed.port)]},
    });
    let found = web_with(settings, &[]).search("!! How deep?");
    assert_eq!(
        texts(&found.passages),
        ["Wells", "A deep one.", "Inside", "The well is 30 m deep."]
    );
    assert_eq!((found.faults.len(), found.unfetched.len(), unlisted.requests().len()), (0, 1, 0));
    assert!(engine.requests()[0].starts_with("GET /x/search?q=+How+deep%3F&format=json "));
}

#[test]
fn brave_gets_its_key_and_one_retry() {
    let (calls, result) = (AtomicUsize::new(0), page().url("/"));
    let engine = Server::start(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 => reply(429, "X-RateLimit-Reset: 0, 1419704", "{}"),
        _ => {
            let hit = json!({"url": result, "title": "A &amp; B", "description": "<strong>30</strong> m"});
            reply(200, "A: b", json!({"type": "search", "web": {"results": [hit]}}).to_string())
        }
    });
    assert_eq!(texts(&asking("brave", &engine).search("depth").passages), ["A & B", "30 m"]);
    let request = &engine.requests()[1];
    assert!(request.starts_with("GET /res/v1/web/search?q=depth&"));
    assert!(request.contains(&format!("x-subscription-token: {KEY}")));
}

#[test]
fn openalex_abstracts_are_put_back_in_order() {
    let engine = answering(json!({"meta": {"count": 3}, "results": [
        {"id": "https://a.test/W1", "doi": "https://a.test/10.1/x", "title": "Wells",
         "abstract_inverted_index": {"deep": [1, 4], "A": [0], "is": [3], "well": [2]}},
        {"id": "https://a.test/W2", "doi": null, "title": "Pumps", "abstract_inverted_index": null},
        {"id": "https://a.test/W3", "title": "Withdrawn", "is_retracted": true},
    ]}));
    let found = asking("openalex", &engine).search("Is it NOT deep?");
    assert_eq!(texts(&found.passages), ["Wells", "A deep well is deep", "Pumps"]);
    assert_eq!((&*found.passages[1].source, found.unfetched.len()), ("https://a.test/10.1/x", 0));
    let request = &engine.requests()[0];
    assert!(request.starts_with("GET /works?search=is+it+not+deep&") && request.contains(KEY));
}

#[test]
fn an_empty_page_is_no_fault_and_a_failure_holds_no_key() {
    for (engine, empty) in [
        ("searxng", json!({"results": [], "unresponsive_engines": []})),
        ("brave", json!({"type": "search", "query": {"original": "q"}})),
        ("openalex", json!({"meta": {"count": 0}, "results": []})),
    ] {
        let found = asking(engine, &answering(empty)).search("q");
        assert!(found.passages.is_empty() && found.faults.is_empty(), "{found:?}");
        for (answer, cause) in [
            (reply(403, "A: b", KEY), "403"),
            (reply(429, "Retry-After: 3600", KEY), "rate limit"),
            (reply(503, "A: b", KEY), "503"),
            (reply(302, "Location: /elsewhere", ""), "302"),
            (reply(200, HTML, KEY), "not what its API sends"),
            (reply(200, "A: b", "{}"), "not what its API sends"),
            (b"nonsense\r\n\r\n".to_vec(), "HTTP"),
        ] {
            let server = Server::start(move |_| answer.clone());
            let faults = asking(engine, &server).search("q").faults.concat();
            assert!(faults.contains(cause) && !faults.contains(KEY), "{faults}");
            assert_eq!(server.requests().len(), 1);
        }
    }
}

#[test]
fn settings_are_checked_and_nothing_is_the_default() {
    let found = web_with(json!({}), &[]).search("q");
    assert!(found.passages.is_empty() && found.faults.is_empty());
    let engine = page();
    let keyless = web_with(json!({"search": [{"engine": "brave", "url": engine.url("")}]}), &[]);
    assert!(
        keyless.search("q").faults[0].contains("BRAVE_API_KEY") && engine.requests().is_empty()
    );
    let nowhere = serde_json::from_value(json!({"search": [{"engine": "searxng"}]})).unwrap();
    assert!(matches!(Web::new(&nowhere, &BTreeMap::new()), Err(Error::Settings(_))));
}
