//! Serves one run's page on loopback, to those who know its token. No request names a file.

mod http;
mod routes;

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use http::{HttpRequest, HttpResponse};
use routes::PageRoutes;
use subtle::ConstantTimeEq;

use crate::TimelineIndex;

/// A browser opens six. Every user of a login node can connect, so strangers get little time and one answer.
const CONNECTIONS: usize = 128;
const STRANGER_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(120);

pub struct PageServer {
    listener: TcpListener,
    port: u16,
    token: String,
    ticket: String,
    is_ticket_used: AtomicBool,
}

impl PageServer {
    /// Listens on 127.0.0.1. Port 0 stands for any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let port = listener.local_addr()?.port();
        Ok(Self { listener, port, token: secret()?, ticket: secret()?, is_ticket_used: false.into() })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Leads to [`Self::url`] once. It is for a browser's command line, which other users can read.
    pub fn single_use_url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.ticket)
    }

    /// Answers requests for as long as the process lives.
    pub fn serve(&self, index: &TimelineIndex) -> ! {
        let (routes, open) = (&PageRoutes::new(index), &AtomicUsize::new(0));
        thread::scope(|scope| {
            loop {
                let Ok((stream, _)) = self.listener.accept() else {
                    // Such as a lack of file descriptors, which passes.
                    thread::sleep(Duration::from_millis(50));
                    continue;
                };
                let converse = move || {
                    _ = self.converse(&stream, routes);
                    open.fetch_sub(1, Ordering::Relaxed);
                };
                let has_room = open.fetch_add(1, Ordering::Relaxed) < CONNECTIONS;
                if !(has_room && thread::Builder::new().spawn_scoped(scope, converse).is_ok()) {
                    open.fetch_sub(1, Ordering::Relaxed);
                }
            }
        })
    }

    fn converse(&self, mut stream: &TcpStream, routes: &PageRoutes) -> io::Result<()> {
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(STRANGER_PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let mut input = BufReader::new(stream);
        while let Some(request) = http::read(&mut input)? {
            match self.admit(&request) {
                Ok(path) => routes.answer(path).write(&mut stream, false)?,
                Err(refusal) => return refusal.write(&mut stream, true),
            }
            stream.set_read_timeout(Some(PATIENCE))?;
        }
        Ok(())
    }

    /// What follows the token. The `Host` header is not checked: a tunnel changes it, and a page of another
    /// site that reaches this port still lacks the token.
    fn admit<'a>(&self, request: &'a HttpRequest) -> Result<&'a str, HttpResponse<'static>> {
        let target = request.target.strip_prefix('/').unwrap_or_default();
        let (given, path) =
            target.split_once('/').map_or((target, None), |(given, path)| (given, Some(path)));
        let has_ticket =
            || is_same(given, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed);
        match (request.method.as_str(), is_same(given, &self.token), path) {
            ("GET", true, Some(path)) => Ok(path),
            ("GET", has_token, _) if has_token || has_ticket() => {
                Err(HttpResponse::redirect(format!("/{}/", self.token)))
            }
            (_, true, _) => Err(HttpResponse::refusal("405 Method Not Allowed", "Only GET is served.")),
            _ => Err(HttpResponse::refusal(
                "403 Forbidden",
                "Open the whole address that `rankscope view` printed.",
            )),
        }
    }
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Takes the same time wherever they differ.
fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}
