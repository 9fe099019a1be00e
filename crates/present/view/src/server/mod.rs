//! Serves one run's page on loopback, to those who know its token. No request names a file.

mod routes;
mod stages;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use routes::{PageResponse, refusal};
pub use stages::IndexBuilder;
use stages::PageStages;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::TimelineIndex;

/// A browser opens six. Every user of a login node can connect, so a connection gets little time to ask, and a
/// stranger one answer.
const CONNECTIONS: usize = 128;
const PATIENCE: Duration = Duration::from_secs(5);
/// Browsers send the cookies of every other server on localhost too.
const HEAD_LIMIT: usize = 64 << 10;
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
];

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

    /// Answers requests for as long as the process lives. If `index` is a preview, `builder` makes the one that replaces it.
    pub fn serve(self, index: TimelineIndex, builder: Option<IndexBuilder>) -> io::Result<Infallible> {
        let (server, routes) = (Arc::new(self), PageStages::start(index, builder)?);
        let (room, mut http) = (Arc::new(Semaphore::new(CONNECTIONS)), http1::Builder::new());
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_LIMIT);
        http.half_close(true).title_case_headers(true);
        server.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(server.listener.try_clone()?)?;
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Such as a lack of file descriptors, which passes.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let (Ok(seat), Ok(())) = (room.clone().try_acquire_owned(), stream.set_nodelay(true)) else {
                    continue;
                };
                let (server, routes) = (server.clone(), routes.clone());
                let service = service_fn(move |request| {
                    let (server, routes) = (server.clone(), routes.clone());
                    spawn_blocking(move || server.respond(&request, &routes))
                });
                let connection = http.serve_connection(TokioIo::new(stream), service);
                tokio::spawn(async move { (connection.await, seat) });
            }
        })
    }

    /// The `Host` header is not checked: a tunnel changes it, and a page of another site that reaches this port still
    /// lacks the token.
    fn respond<Body>(&self, request: &Request<Body>, routes: &PageStages) -> PageResponse {
        let target = request.uri().path().strip_prefix('/').unwrap_or_default();
        let (given, path) =
            target.split_once('/').map_or((target, None), |(given, path)| (given, Some(path)));
        let has_ticket =
            || is_same(given, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed);
        let has_token = is_same(given, &self.token);
        let mut response = match (request.method() == Method::GET, path) {
            (true, Some(path)) if has_token => routes.answer(path, request.uri().query().unwrap_or_default()),
            (true, _) if has_token || has_ticket() => {
                // The path names no host or port, so it holds through a tunnel.
                let (mut redirect, path) = (refusal(StatusCode::SEE_OTHER, ""), format!("/{}/", self.token));
                redirect.headers_mut().extend(path.parse().map(|path| (header::LOCATION, path)));
                redirect
            }
            _ if has_token => refusal(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served."),
            _ => refusal(StatusCode::FORBIDDEN, "Open the whole address that `rankscope view` printed."),
        };
        for (name, value) in HEADERS.into_iter().chain((!has_token).then_some(("connection", "close"))) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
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
