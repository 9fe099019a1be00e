//! What is served first, and what takes its place when the run has been analysed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use serde_json::json;

use super::routes::{self, PageResponse, PageRoutes};
use crate::TimelineIndex;

/// Makes the index that replaces a preview, or says why it cannot. It is given where to tell the share that is done.
pub type IndexBuilder = Box<dyn FnOnce(&mut (dyn FnMut(f64) + Send)) -> Result<TimelineIndex, String> + Send>;

pub struct PageStages {
    first: PageRoutes,
    second: OnceLock<Result<PageRoutes, String>>,
    /// The bits of an `f64`.
    done: AtomicU64,
}

impl PageStages {
    pub fn start(first: TimelineIndex, builder: Option<IndexBuilder>) -> std::io::Result<Arc<Self>> {
        let stages =
            Arc::new(Self { first: PageRoutes::new(first), second: OnceLock::new(), done: 0.into() });
        if let Some(builder) = builder {
            let stages = stages.clone();
            std::thread::Builder::new().spawn(move || {
                stages.second.get_or_init(|| {
                    builder(&mut |done| stages.done.store(done.to_bits(), Relaxed)).map(PageRoutes::new)
                });
            })?;
        }
        Ok(stages)
    }

    /// The page of a preview asks under `preview/`, as its rows may not be those of the index.
    pub fn answer(&self, path: &str, query: &str) -> PageResponse {
        match (path.strip_prefix("preview/"), self.second.get()) {
            (Some("progress"), second) => routes::json(&json!({
                "done": f64::from_bits(self.done.load(Relaxed)),
                "ready": second.is_some_and(Result::is_ok),
                "error": second.and_then(|second| second.as_ref().err()),
            })),
            (None, Some(Ok(second))) => second.answer(path, query),
            (rest, _) => self.first.answer(rest.unwrap_or(path), query),
        }
    }
}
