//! The numbers of the classes of each track, and their names for the page.

use std::collections::BTreeMap;

use rankscope_format::{Category, Region, RegionId, Run, SiteId};
use rankscope_wait_states::{EpochKind, WaitPattern};
use serde::{Deserialize, Serialize};

use crate::report::types::PageRegionLook;
use crate::span::{SpanTrack, TRACKS};

/// An arrow is kept where it ends if it is a message, and at its origin if it is one-sided.
#[derive(Clone, Copy)]
pub enum TimelineArrow {
    Message,
    Put,
    Get,
    /// An accumulate that also fetches.
    Exchange,
}

const ARROWS: [&str; 4] = ["message", "put", "get", "exchange"];

#[derive(Clone, Copy)]
pub enum TimelineAbsence {
    Paused,
    Damaged,
    Stopped,
}

const ABSENCES: [&str; 3] = ["paused", "damaged", "stopped"];

/// What only a pass over the timelines tells.
#[derive(Serialize, Deserialize)]
pub struct SeenClasses {
    patterns: Vec<String>,
    epochs: Vec<String>,
    /// By region: the least and the greatest depth at which it was seen.
    depths: Vec<Option<(u32, u32)>>,
}

impl SeenClasses {
    pub fn add(&mut self, more: Self) {
        for (names, more) in [(&mut self.patterns, more.patterns), (&mut self.epochs, more.epochs)] {
            more.iter().enumerate().for_each(|(number, name)| _ = named(names, number, name));
        }
        for (depths, more) in self.depths.iter_mut().zip(more.depths) {
            *depths = depths.iter().copied().chain(more).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
    }
}

pub struct SpanClasses {
    /// In the order of their names.
    functions: Vec<(String, Category)>,
    of_site: Vec<u32>,
    pub seen: SeenClasses,
}

impl SpanClasses {
    pub fn of(run: &Run) -> Self {
        let mut functions: Vec<_> =
            run.sites.iter().map(|it| (it.function.clone(), it.spec().category)).collect();
        functions.sort();
        functions.dedup();
        let number = |name: &String| functions.partition_point(|(other, _)| other < name) as u32;
        let of_site = run.sites.iter().map(|site| number(&site.function)).collect();
        let depths = vec![None; run.regions.all().len()];
        Self { functions, of_site, seen: SeenClasses { patterns: Vec::new(), epochs: Vec::new(), depths } }
    }

    pub fn function(&self, site: SiteId) -> u32 {
        self.of_site[site.index()]
    }

    pub fn pattern(&mut self, pattern: WaitPattern) -> u32 {
        named(&mut self.seen.patterns, pattern as usize, pattern.name())
    }

    pub fn epoch(&mut self, kind: EpochKind) -> u32 {
        let name = match kind {
            EpochKind::Fence => "fence",
            EpochKind::Access => "access",
            EpochKind::Exposure => "exposure",
            EpochKind::SharedLock => "shared_lock",
            EpochKind::ExclusiveLock => "exclusive_lock",
        };
        named(&mut self.seen.epochs, kind as usize, name)
    }

    pub fn region(&mut self, region: RegionId, depth: u32) -> u32 {
        let (least, most) = self.seen.depths[region.index()].get_or_insert((depth, depth));
        (*least, *most) = (depth.min(*least), depth.max(*most));
        region.0
    }

    /// How each region is drawn.
    pub fn regions(&self, run: &Run) -> Vec<PageRegionLook> {
        let look = |(region, depths): (&Region, &Option<_>)| {
            let (depth, deepest) = depths.unwrap_or_default();
            let colour = region.colour.map(|colour| format!("#{:06x}", colour & 0xff_ffff));
            PageRegionLook { colour, instant: region.is_instant, depth, deepest }
        };
        run.regions.all().iter().zip(&self.seen.depths).map(look).collect()
    }

    /// For each track, the names of its classes.
    pub fn names(&self, run: &Run) -> Vec<Vec<String>> {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
        let mut names = vec![Vec::new(); TRACKS];
        let functions: Vec<_> = self.functions.iter().map(|(name, _)| name.clone()).collect();
        names[SpanTrack::Nested as usize] = functions.clone();
        names[SpanTrack::Calls as usize] = functions;
        names[SpanTrack::Waits as usize] = self.seen.patterns.clone();
        names[SpanTrack::Arrows as usize] = owned(&ARROWS);
        names[SpanTrack::Copies as usize] = owned(&ARROWS);
        names[SpanTrack::Regions as usize] = run.regions.all().iter().map(|it| it.name.clone()).collect();
        names[SpanTrack::Epochs as usize] = self.seen.epochs.clone();
        names[SpanTrack::Path as usize] = owned(&["critical_path"]);
        names[SpanTrack::Absent as usize] = owned(&ABSENCES);
        names
    }

    /// Each function's category, by its name.
    pub fn categories(&self) -> BTreeMap<String, &'static str> {
        let name = |category| match category {
            Category::PointToPoint => "p2p",
            Category::Collective => "collective",
            Category::OneSided => "rma",
            Category::Io => "io",
            Category::Management => "management",
            Category::Query => "query",
        };
        self.functions.iter().map(|(function, category)| (function.clone(), name(*category))).collect()
    }
}

#[inline]
fn named(names: &mut Vec<String>, number: usize, name: &str) -> u32 {
    if names.len() <= number {
        names.resize(number + 1, String::new());
    }
    if names[number].is_empty() {
        names[number] = name.into();
    }
    number as u32
}
