//! What the page asks for. `page/timeline/served.js` is the other side.

use std::io;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use rankscope_format::Nanos;
use rankscope_format::wire::Wire;

use crate::document::html;
use crate::index::RangeDiagnosis;
use crate::span::HORIZON;
use crate::tile::{TileKey, TiledTimeline};
use crate::{TimelineIndex, report};

/// More than the largest screen shows.
const MOST_TILES: usize = 1024;

pub type PageResponse = Response<Full<Bytes>>;

fn content(content_type: &'static str, body: impl Into<Bytes>) -> PageResponse {
    let mut response = Response::new(Full::new(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn refusal(status: StatusCode, reason: &str) -> PageResponse {
    let mut response = content("text/plain; charset=utf-8", format!("{reason}\n"));
    *response.status_mut() = status;
    response
}

pub struct PageRoutes {
    timeline: TiledTimeline,
    page: Bytes,
    diagnose_range: Option<RangeDiagnosis>,
}

impl PageRoutes {
    pub fn new(index: TimelineIndex) -> Self {
        Self {
            page: html(&index.packed(), None).into(),
            timeline: index.timeline,
            diagnose_range: index.diagnose_range,
        }
    }

    pub fn answer(&self, path: &str, query: &str) -> PageResponse {
        let answer = match path {
            "" => Some(Ok(content("text/html; charset=utf-8", self.page.clone()))),
            "tiles" => self.tiles(query),
            "sums" => self.sums(query),
            "findings" => self.findings(query),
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
        let keys = query.split(',').map(|text| TileKey::parse(text).filter(|&key| self.timeline.has(key)));
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| keys.len() <= MOST_TILES)?;
        Some(self.timeline.tiles(&keys).map(|tiles| {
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
        let sentences = self.diagnose_range.as_ref()?(time(from)?, time(to)?);
        Some(sentences.and_then(|sentences| Ok(content("application/json", serde_json::to_vec(&sentences)?))))
    }

    /// `RANK,RANK,MOMENT,MOMENT` gives the sums from the first of each pair up to the second.
    fn sums(&self, query: &str) -> Option<io::Result<PageResponse>> {
        let number = |text: &str| Some(text.parse::<i64>().ok()?.clamp(-2 * HORIZON, 2 * HORIZON));
        let [first, end, from, to] = query.split(',').map(number).collect::<Option<Vec<_>>>()?[..] else {
            return None;
        };
        let sums = self.timeline.sums(first.try_into().ok()?..end.try_into().ok()?, from, to.max(from));
        Some(sums.and_then(|sums| Ok(content("application/json", serde_json::to_vec(&report::sums(&sums))?))))
    }
}
