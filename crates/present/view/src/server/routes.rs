//! What the page asks for. `page/timeline/served.js` is the other side.

use std::io;

use rankscope_format::wire::Wire;

use super::http::HttpResponse;
use crate::document::{html, pack};
use crate::span::HORIZON;
use crate::tile::{TileKey, TiledTimeline};
use crate::{TimelineIndex, report};

/// More than the largest screen shows.
const MOST_TILES: usize = 1024;

pub struct PageRoutes<'a> {
    timeline: &'a TiledTimeline,
    page: String,
}

impl<'a> PageRoutes<'a> {
    pub fn new(index: &'a TimelineIndex) -> Self {
        Self { timeline: &index.timeline, page: html(&pack(index.report.as_bytes()), None) }
    }

    pub fn answer(&self, path: &str) -> HttpResponse<'_> {
        let answer = match path.split_once('?').unwrap_or((path, "")) {
            ("", _) => Some(Ok(HttpResponse::ok("text/html; charset=utf-8", self.page.as_bytes()))),
            ("tiles", query) => self.tiles(query),
            ("sums", query) => self.sums(query),
            _ => return HttpResponse::refusal("404 Not Found", "Nothing but the run is served."),
        };
        match answer {
            Some(Ok(response)) => response,
            Some(Err(error)) => HttpResponse::refusal("500 Internal Server Error", &error.to_string()),
            None => HttpResponse::refusal("400 Bad Request", "The run has no such part."),
        }
    }

    /// `KEY,KEY,...` gives each tile behind its length.
    fn tiles(&self, query: &str) -> Option<io::Result<HttpResponse<'_>>> {
        let keys = query.split(',').map(|text| TileKey::parse(text).filter(|&key| self.timeline.has(key)));
        let keys = keys.collect::<Option<Vec<_>>>().filter(|keys| keys.len() <= MOST_TILES)?;
        Some(self.timeline.tiles(&keys).map(|tiles| {
            let mut body = Vec::with_capacity(tiles.iter().map(|tile| tile.bytes.len() + 5).sum());
            for tile in tiles {
                (tile.bytes.len() as u64).put(&mut body);
                body.extend(tile.bytes);
            }
            HttpResponse::ok("application/octet-stream", body)
        }))
    }

    /// `RANK,RANK,MOMENT,MOMENT` gives the sums from the first of each pair up to the second.
    fn sums(&self, query: &str) -> Option<io::Result<HttpResponse<'_>>> {
        let number = |text: &str| Some(text.parse::<i64>().ok()?.clamp(-2 * HORIZON, 2 * HORIZON));
        let [first, end, from, to] = query.split(',').map(number).collect::<Option<Vec<_>>>()?[..] else {
            return None;
        };
        let sums = self.timeline.sums(first.try_into().ok()?..end.try_into().ok()?, from, to.max(from));
        Some(sums.map(|sums| {
            HttpResponse::ok(
                "application/json",
                serde_json::json!(report::sums(&sums)).to_string().into_bytes(),
            )
        }))
    }
}
