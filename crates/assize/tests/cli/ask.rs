//! `ask`, against a scripted model on loopback that speaks the three wire formats.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::project::{Project, text};
use crate::reason::{BACKUP, completion, forbidden, framing, informed, with};

/// What the server does with one request.
enum Turn {
    /// Answers with what this makes of the kernel's first message.
    Write(fn(&Value) -> Value),
    Fail(&'static str),
    Hang,
}

/// Serves `script`. Returns its URL, and the requests as they come.
fn model(script: Vec<Turn>) -> (String, mpsc::Receiver<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (heard, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for (turn, stream) in script.into_iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<String> = (&mut stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let request: Value =
                serde_json::from_reader((&mut stream).take(length.parse().unwrap())).unwrap();
            if head[0].contains("/api/show") {
                let Turn::Write(write) = turn else { panic!("{head:?}") };
                write!(
                    stream.get_mut(),
                    "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}",
                    write(&request)
                )
                .unwrap();
                continue;
            }
            let first = request["messages"]
                .as_array()
                .unwrap()
                .iter()
                .find(|message| message["role"] == "user");
            let served = serde_json::from_str(&text(&first.unwrap()["content"])).unwrap();
            heard.send(request).ok();
            let (status, body) = match turn {
                Turn::Write(write) => ("200 OK", reply(&head[0], &write(&served).to_string())),
                Turn::Fail(status) => (status, json!({"error": {"message": "not now"}})),
                Turn::Hang => return drop(stream.read(&mut [0])),
            };
            let headers = "content-type: application/json\r\nretry-after: 0\r\nconnection: close";
            write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    (url, requests)
}

fn reply(request_line: &str, written: &str) -> Value {
    match request_line.split(' ').nth(1).unwrap() {
        "/v1/messages" => json!({
            "model": "m", "content": [{"type": "text", "text": written}], "stop_reason": "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }),
        "/v1/chat/completions" => json!({
            "model": "m", "choices": [{"message": {"role": "assistant", "content": written}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10},
        }),
        "/api/chat" => json!({
            "message": {"content": written}, "done_reason": "stop", "prompt_eval_count": 3000, "eval_count": 10,
        }),
        other => panic!("{other}"),
    }
}

const FRAME: Turn = Turn::Write(|_| framing());
const INVENT: Turn = Turn::Write(|served| {
    with(completion(served), "/findings/0/quote", json!("nobody ever reads it"))
});

fn ask(project: &Project, provider: &str, url: &str) -> crate::project::Ran {
    project.assize(&[
        "ask",
        "Is orders_old safe to drop?",
        "--model",
        &format!("{provider}:m"),
        "--url",
        url,
        "--json",
    ])
}

#[test]
fn with_no_model_it_says_how_to_set_one() {
    let project = Project::new();
    project.assize(&["ask", "Is it safe?"]).refused("ASSIZE_MODEL");
    project.write("../store/config.toml", "[model]\nnaem = 'x'\n");
    project.assize(&["ask", "Is it safe?"]).refused("unknown field `naem`");
}

#[test]
#[ignore = "needs the model"]
fn a_model_on_this_machine_is_reached_past_the_proxy() {
    let project = Project::new();
    let ((url, asked), (proxy, proxied)) =
        (model(vec![Turn::Fail("400 Bad Request")]), model(vec![Turn::Fail("400 Bad Request")]));
    project
        .shell(&format!("! http_proxy={proxy} assize ask --model openai:m --url {url} Is it safe"));
    assert_eq!((asked.try_iter().count(), proxied.try_iter().count()), (1, 0));
}

#[test]
#[ignore = "needs the model"]
fn a_model_frames_blind_is_coached_and_can_change_between_turns() {
    let project = informed();
    for provider in ["anthropic", "openai"] {
        let (url, requests) = model(vec![
            Turn::Fail("429 Too Many Requests"),
            FRAME,
            INVENT,
            Turn::Write(completion),
        ]);
        let id = text(&ask(&project, provider, &url).passed().json()["id"]);
        let requests: Vec<String> =
            requests.try_iter().map(|request| request.to_string()).collect();
        assert!(
            requests[1].contains("json_schema") && !requests[1].contains("backup"),
            "{}",
            requests[1]
        );
        assert!(requests[2].contains(BACKUP) && requests[3].contains("That was refused"));
        assert_eq!(requests[2].contains("its backup is fresh"), provider == "openai", "the prior");
        let act = &project.json(&["show", &id])["body"];
        assert_eq!(
            (&act["model"], &act["cost"]["output_tokens"]),
            (&json!("m at 127.0.0.1"), &json!(30))
        );
    }
    assert_eq!(project.assize(&["replay", "--json"]).passed().json()["replayed"], 2);
}

#[test]
#[ignore = "needs the model"]
fn resubmission_is_bounded_and_there_is_none_after_a_refusal_on_safety() {
    let project = informed();
    let (url, requests) = model(vec![FRAME, INVENT, INVENT, INVENT, Turn::Write(completion)]);
    ask(&project, "openai", &url).refused("SABAR");
    assert_eq!(requests.try_iter().count(), 4);
    let (url, requests) = model(vec![Turn::Write(|_| forbidden()), FRAME]);
    ask(&project, "openai", &url).refused("VOID");
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
#[ignore = "needs the model"]
fn a_server_that_fails_or_hangs_gives_a_clear_error() {
    let project = Project::new();
    project.assize(&["key"]).passed();
    project.write("../store/config.toml", "[model]\ntimeout_seconds = 1\n");
    let busy = (0..4).map(|_| Turn::Fail("503 Service Unavailable")).collect();
    for (script, cause) in [
        (vec![Turn::Fail("401 Unauthorized")], "401"),
        (busy, "503"),
        (vec![Turn::Fail("307 Temporary Redirect\r\nlocation: /elsewhere")], "307"),
        (vec![Turn::Fail("200 OK")], "no text"),
        (vec![Turn::Hang], "timed out"),
    ] {
        ask(&project, "openai", &model(script).0).refused(cause);
    }
}

#[test]
#[ignore = "needs the model"]
fn the_act_answers_the_question_that_was_asked() {
    let project = informed();
    let (url, _requests) = model(vec![FRAME, Turn::Write(completion), FRAME, FRAME, FRAME]);
    let id = text(&ask(&project, "openai", &url).passed().json()["id"]);
    project.assize(&["show", &id]).says("Question: Is orders_old safe to drop?");
    let other = ["ask", "Do penguins migrate?", "--model", "openai:m", "--url", &url];
    project.assize(&other).refused("coherence");
}

#[test]
#[ignore = "needs the model"]
fn a_models_name_goes_out_unchanged() {
    let project = Project::new();
    for name in ["openai:qwen3-max", "openai:ft:gpt-5.5:acme::x", "anthropic:claude-x-high"] {
        let (url, requests) = model(vec![Turn::Fail("400 Bad Request")]);
        project.assize(&["ask", "Is it safe?", "--model", name, "--url", &url]).refused("400");
        assert_eq!(requests.recv().unwrap()["model"], name.split_once(':').unwrap().1);
    }
}

#[test]
#[ignore = "needs the model"]
fn ollama_gets_room_for_the_whole_prompt_or_the_question_fails() {
    let project = informed();
    let roomy = || Turn::Write(|_| json!({"model_info": {"qwen3.context_length": 40960}}));
    let (url, requests) = model(vec![roomy(), FRAME, roomy(), Turn::Write(completion)]);
    ask(&project, "ollama", &url).passed();
    for request in requests.try_iter() {
        let room = request["options"]["num_ctx"].as_u64().unwrap() - 8192;
        assert!(
            room * 2 >= request["messages"].to_string().len() as u64
                && request["truncate"] == false
        );
    }
    let filled = Turn::Write(|_| json!({"model_info": {"m.context_length": 3000}}));
    let tiny = Turn::Write(|_| json!({"model_info": {"m.context_length": 512}}));
    for script in [vec![filled, FRAME], vec![tiny]] {
        ask(&project, "ollama", &model(script).0).refused("does not fit its context");
    }
}
