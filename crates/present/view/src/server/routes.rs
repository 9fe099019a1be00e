//! What the page asks for. `page/timeline/served.js` is the other side.

use std::io;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use rankscope_format::Nanos;
use rankscope_format::wire::Wire;

use crate::document::html;
use crate::span::HORIZON;
use crate::tile::TileKey;
use crate::{TimelineIndex, report};

/// More than the largest screen shows.
const MOST_TILES: usize = 1024;

pub type PageResponse = Response<Full<Bytes>>;

fn content(content_type: &'static str, body: impl Into<Bytes>) -> PageResponse {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(value: &serde_json::Value) -> PageResponse {
    content("application/json", value.to_string())
}

pub fn refusal(status: StatusCode, reason: &str) -> PageResponse {
    let mut response = content("text/plain; charset=utf-8", format!("{reason}\n"));
    *response.status_mut() = status;
    response
}

pub struct PageRoutes {
    index: TimelineIndex,
    page: Bytes,
}

impl PageRoutes {
    pub fn new(index: TimelineIndex) -> Self {
        Self { page: html(&index.packed(), None).into(), index }
    }

    pub fn answer(&self, path: &str, query: &str) -> PageResponse {
        let answer = match path {
            "" => Some(Ok(content("text/html; charset=utf-8", self.page.clone()))),
            "tiles" => self.tiles(query),
            "sums" => self.sums(query),
            "findings" => self.findings(query),
            "tolerance" => self.tolerance(),
            _ => return refusal(StatusCode::NOT_FOUND, "Nothing but the run is served."),
        };
        match answer {
            Some(Ok(response)) => response,
            Some(Err(error)) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
            None => refusal(StatusCode::BAD_REQUEST, "The run has no such part."),
        }
    }

    /// `KEY,KEY,...` gives each tile behind its length.
    fn tiles(&self, query: &str) -> Option<io::Result<PageResponse>> {
        let keys =
            query.split(',').map(|text| TileKey::parse(text).filter(|&key| self.index.timeline.has(key)));
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| keys.len() <= MOST_TILES)?;
        Some(self.index.tiles(&keys).map(|tiles| {
            let mut body = Vec::with_capacity(tiles.iter().map(|tile| tile.bytes.len() + 5).sum());
            for tile in tiles {
                (tile.bytes.len() as u64).put(&mut body);
                body.extend(tile.bytes);
            }
            content("application/octet-stream", body)
        }))
    }

    /// `TIME,TIME`, from the job's start, gives sentences on the range between them.
    fn findings(&self, query: &str) -> Option<io::Result<PageResponse>> {
        let time = |text: &str| Some(Nanos(text.parse::<i64>().ok()?.clamp(0, HORIZON)));
        let (from, to) = query.split_once(',')?;
        let sentences = self.index.diagnose_range.as_ref()?(time(from)?, time(to)?);
        Some(sentences.map(|sentences| json(&sentences.into())))
    }

    fn tolerance(&self) -> Option<io::Result<PageResponse>> {
        let found = self.index.run()?.and_then(|run| report::tolerance::of(&run).map_err(io::Error::other));
        Some(found.and_then(|found| {
            Ok(json(&serde_json::to_value(found.ok_or(io::Error::other("the run does not replay"))?)?))
        }))
    }

    /// `RANK,RANK,MOMENT,MOMENT` gives the sums from the first of each pair up to the second.
    fn sums(&self, query: &str) -> Option<io::Result<PageResponse>> {
        let number = |text: &str| Some(text.parse::<i64>().ok()?.clamp(-2 * HORIZON, 2 * HORIZON));
        let [first, end, from, to] = query.split(',').map(number).collect::<Option<Vec<_>>>()?[..] else {
            return None;
        };
        let sums = self.index.sums(first.try_into().ok()?..end.try_into().ok()?, from, to.max(from));
        Some(
            sums.map(|(sums, exact)| {
                json(&serde_json::json!({ "sums": report::sums(&sums), "exact": exact }))
            }),
        )
    }
}
