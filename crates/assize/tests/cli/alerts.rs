//! A hold and a loss reach the person with no server running.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use crate::project::{Project, text, wait_until};

/// The head and the body of the next post, which gets this answer.
fn next_post(listener: &TcpListener, answer: &str) -> (String, Value) {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let mut head = String::new();
    while stream.read_line(&mut head).unwrap() > 2 {}
    let length = head.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    write!(stream.get_mut(), "HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n").unwrap();
    (head, serde_json::from_slice(&body).unwrap())
}

#[test]
fn the_webhook_gets_one_message_for_all_that_waits() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let is_unheard = || project.assize(&["doctor"]).stdout.contains("No alert can reach you");
    project.write("../store/config.toml", "[reports]\ndesktop = false\n");
    assert!(is_unheard());
    project
        .write("../store/config.toml", format!("[reports]\nwebhook = 'http://{address}/hook'\n"));
    assert!(!is_unheard());
    project.write("notes.txt", "the only copy\n");
    project.hold("rm notes.txt # <!channel> `@everyone`");
    let (head, first) = next_post(&listener, "503 Later");
    assert!(head.contains("x-message: {{.content}}"), "{head}");
    assert!(
        text(&first["text"]).contains("`rm notes.txt # &lt;!channel&gt; '@everyone'`"),
        "{first}"
    );
    assert_eq!(first["allowed_mentions"]["parse"], Value::Array(Vec::new()));
    wait_until(|| {
        project.assize(&["status"]).stdout.contains("did not reach you: the webhook answered 503")
    });

    let dismissed = project.hold("dropdb app");
    project.assize(&["dismiss", &dismissed]).passed();
    project.run("perl -e 'unlink glob q(note*)'");
    let content = text(&next_post(&listener, "200 OK").1["content"]);
    assert!(
        content.starts_with("Assize: 1 loss, 1 hold\nLost in `project`: `notes.txt was deleted`"),
        "{content}"
    );
    wait_until(|| project.json(&["status"])["alert_fault"].is_null());
}

#[test]
#[cfg(target_os = "linux")]
fn the_desktop_shows_what_running_code_is_refused() {
    let project = Project::new();
    project.write("../home/.local/bin/notify-send", "#!/bin/sh\necho \"$@\" >> ~/shown\n");
    project.write("../home/notes.txt", "the only copy\n");
    project.write("tidy.pl", "unlink qq($ENV{HOME}/notes.txt);");
    project.shell(
        "chmod +x ~/.local/bin/*; DBUS_SESSION_BUS_ADDRESS=x assize run 'perl tidy.pl' || true",
    );
    wait_until(|| {
        project
            .shell("cat ~/shown || true")
            .contains("Assize: 1 hold Held in `project`: `perl tidy.pl`")
    });
}
