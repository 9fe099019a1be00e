//! As much of HTTP/1.1 as a browser needs to get things.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

/// Browsers send the cookies of every other server on localhost too.
const HEAD_LIMIT: u64 = 64 << 10;

pub struct HttpRequest {
    pub method: String,
    pub target: String,
}

/// The next request's head, or `None` if the connection has ended. No request of ours has a body.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<HttpRequest>> {
    let (mut head, mut input) = (Vec::new(), input.take(HEAD_LIMIT));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if input.read_until(b'\n', &mut head)? == 0 {
            return if head.is_empty() { Ok(None) } else { Err(io::ErrorKind::InvalidData.into()) };
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 128];
    let mut request = httparse::Request::new(&mut headers);
    let parsed = request.parse(&head).ok().and(request.method.zip(request.path));
    let (method, target) = parsed.ok_or(io::ErrorKind::InvalidData)?;
    Ok(Some(HttpRequest { method: method.into(), target: target.into() }))
}

pub struct HttpResponse<'a> {
    /// Such as `200 OK`.
    pub status: &'static str,
    pub content_type: &'static str,
    pub location: Option<String>,
    pub body: Cow<'a, [u8]>,
}

impl<'a> HttpResponse<'a> {
    pub fn ok(content_type: &'static str, body: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { status: "200 OK", content_type, location: None, body: body.into() }
    }

    pub fn refusal(status: &'static str, reason: &str) -> Self {
        Self { status, ..Self::ok("text/plain; charset=utf-8", format!("{reason}\n").into_bytes()) }
    }

    /// `path` names no host or port, so it holds through a tunnel.
    pub fn redirect(path: String) -> Self {
        Self { location: Some(path), ..Self::refusal("303 See Other", "") }
    }

    pub fn write(&self, out: &mut impl Write, is_last: bool) -> io::Result<()> {
        let Self { status, content_type, location, body } = self;
        let location = location.as_ref().map(|path| format!("Location: {path}\r\n")).unwrap_or_default();
        let head = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n{location}Connection: {}\r\n\
             Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
             X-Frame-Options: DENY\r\nCross-Origin-Resource-Policy: same-origin\r\n\r\n",
            body.len(),
            if is_last { "close" } else { "keep-alive" },
        );
        out.write_all(head.as_bytes())?;
        out.write_all(body)
    }
}
