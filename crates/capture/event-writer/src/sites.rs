//! From a function and its call path to a site.

use std::ptr;

use rankscope_format::stored::Definition;
use rankscope_format::{Site, SiteId};
use rankscope_stacks::{CallPathNode, FrameTable};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Past the first number of sites, a new one has only its own frame, and past the second none.
const LIMITS: [usize; 2] = [20_000, 50_000];

#[derive(Default)]
pub struct SiteTable {
    /// By the addresses of the function's name and of the path.
    by_path: FxHashMap<(usize, usize), SiteId>,
    sites: FxHashMap<Site, SiteId>,
    frames: FrameTable,
}

impl SiteTable {
    pub const fn new() -> Self {
        Self {
            by_path: FxHashMap::with_hasher(FxBuildHasher),
            sites: FxHashMap::with_hasher(FxBuildHasher),
            frames: FrameTable::new(),
        }
    }

    /// `define` gets what is new.
    #[inline]
    pub fn find(
        &mut self,
        function: &'static str,
        path: &'static CallPathNode,
        define: impl FnMut(Definition),
    ) -> SiteId {
        let key = (function.as_ptr().addr(), ptr::from_ref(path).addr());
        self.by_path.get(&key).copied().unwrap_or_else(|| {
            let site = self.add(function, path, define);
            self.by_path.insert(key, site);
            site
        })
    }

    #[cold]
    fn add(
        &mut self,
        function: &str,
        path: &'static CallPathNode,
        mut define: impl FnMut(Definition),
    ) -> SiteId {
        let next = SiteId(self.sites.len() as u32);
        let frames = path.frames().into_iter().map(|frame| self.frames.frame(frame, &mut define));
        let mut site = Site { function: function.into(), frames: frames.collect() };
        for (limit, frames) in LIMITS.into_iter().zip([1, 0]) {
            if next.index() >= limit && !self.sites.contains_key(&site) {
                site.frames.truncate(frames);
            }
        }
        *self.sites.entry(site).or_insert_with_key(|site| {
            define(Definition::Site(next, site.clone()));
            next
        })
    }
}
