//! What the server gives, and to whom.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rankscope_testkit::{output, rankscope, wait_until};

use super::runs;

/// A running `rankscope view`.
pub struct Viewer {
    child: Child,
    port: u16,
    token: String,
}

impl Viewer {
    pub fn of(run: &Path) -> Self {
        Self::start(rankscope().arg("view").arg(run).arg("--no-open"))
    }

    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("an address").unwrap();
        let (port, token) = url.strip_prefix("http://127.0.0.1:").unwrap().split_once('/').unwrap();
        Self { child, port: port.parse().unwrap(), token: token.trim_end_matches('/').into() }
    }

    /// Waits until the analysed run has replaced the preview.
    pub fn analysed(self) -> Self {
        wait_until("the run is analysed", || {
            self.get("preview/progress").contains("\"ready\":true").then_some(())
        });
        self
    }

    /// The whole answer. The request comes as through a tunnel, with another port in its `Host`.
    fn ask(&self, method: &str, target: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), Vec::new());
        write!(stream, "{method} {target} HTTP/1.1\r\nHost: localhost:9\r\n\r\n").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_end(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).into_owned()
    }

    pub fn get(&self, path: &str) -> String {
        self.ask("GET", &format!("/{}/{path}", self.token))
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn status(answer: &str) -> &str {
    &answer["HTTP/1.1 ".len()..][..3]
}

#[test]
fn only_the_token_opens_it_and_only_to_the_run() {
    let run = runs::wide(2, 10);
    let (viewer, other) = (Viewer::of(run.path()), Viewer::of(run.path()));
    let token = &viewer.token;
    assert!(token.len() == 32 && *token != other.token);
    for target in ["/", "/tiles?0.1.0.0", &format!("/{}/", other.token), &format!("/{}/", &token[..31])] {
        let answer = viewer.ask("GET", target);
        assert!(status(&answer) == "403" && !answer.contains(token), "{answer}");
    }
    assert!(viewer.ask("GET", &format!("/{token}")).contains(&format!("Location: /{token}/\r\n")));
    assert_eq!(status(&viewer.ask("POST", &format!("/{token}/"))), "405");
    for (expected, paths) in [
        ("200", &["", "tiles?0.1.0.0,0.1.0.1", "sums?0,2,0,99999", "sums?9,0,5,-5"][..]),
        ("404", &["ranks.rsc", "view.index", "../ranks.rsc", "%2e%2e/ranks.rsc"]),
        ("400", &["tiles", "tiles?99.1.0.0", "tiles?0.0.0.0", "tiles?0.1.0.99999999999", "sums?-1,2,0,9"]),
    ] {
        paths.iter().for_each(|path| assert_eq!(status(&viewer.get(path)), expected, "{path}"));
    }
}

#[test]
fn it_listens_on_loopback_alone_and_names_a_port_that_is_taken() {
    let run = runs::wide(2, 10);
    let viewer = Viewer::of(run.path());
    let (sockets, port) = (fs::read_to_string("/proc/net/tcp").unwrap(), viewer.port);
    assert!(sockets.contains(&format!("0100007F:{port:04X} 00000000:0000 0A")));

    let second = output(rankscope().arg("view").arg(run.path()).args(["--port", &port.to_string()]));
    assert_eq!(second.status.code(), Some(2));
    assert!(second.stderr.contains(&format!("cannot listen on port {port}")), "{second}");
}

#[test]
fn the_browser_gets_an_address_that_works_once() {
    let run = runs::wide(2, 10);
    let (browser, given) = (run.path().join("browser"), run.path().join("browser.url"));
    // Through a child, as a file that this process has open for writing cannot be run.
    let script = "printf '#!/bin/sh\\necho \"$1\" >\"$0.url\"\\n' >\"$0\"";
    output(Command::new("sh").args(["-c", script]).arg(&browser)).expect_success();
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();

    let viewer = Viewer::start(rankscope().arg("view").arg(run.path()).env("BROWSER", browser));
    let url = wait_until("the browser starts", || {
        fs::read_to_string(&given).ok().filter(|url| url.ends_with('\n'))
    });
    let target = url.trim().strip_prefix(&format!("http://127.0.0.1:{}", viewer.port)).unwrap();
    assert!(!target.contains(&viewer.token));
    assert!(viewer.ask("GET", target).contains(&format!("Location: /{}/", viewer.token)));
    assert_eq!(status(&viewer.ask("GET", target)), "403");
}
