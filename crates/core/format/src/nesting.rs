//! From one rank's marks to stays in regions that nest properly, whatever order the program logged them in.

use std::collections::BTreeMap;

use crate::regions::RegionEdge;
use crate::{Event, EventKind, Nanos, Op, RegionId, Regions, WorldRank};

/// A thread's time in a region. One that outlasts the region around it is cut there, and goes on in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionVisit {
    pub thread: u32,
    pub region: RegionId,
    /// How many stays enclose it.
    pub depth: u32,
    pub from: Nanos,
    /// It goes on from a stay that was cut, and is no new visit.
    pub resumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionStep {
    Enter(RegionVisit),
    /// Always of the thread's innermost stay.
    Leave(RegionVisit, Nanos),
    Instant {
        thread: u32,
        region: RegionId,
        at: Nanos,
        value: i32,
    },
}

impl RegionStep {
    pub fn thread(self) -> u32 {
        match self {
            Self::Enter(RegionVisit { thread, .. })
            | Self::Leave(RegionVisit { thread, .. }, _)
            | Self::Instant { thread, .. } => thread,
        }
    }
}

/// The marks of one region that have no partner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Unbalanced {
    /// Ends without a beginning on their thread. They are passed over.
    pub never_begun: u64,
    /// Beginnings that were still open at the end of the timeline.
    pub never_ended: u64,
}

/// Follows one rank's timeline, read with its marks.
pub struct Nesting<'a> {
    regions: &'a Regions,
    rank: WorldRank,
    stacks: BTreeMap<u32, Vec<RegionVisit>>,
    /// Beginnings past [`Self::DEPTH`], by thread and region, which use up as many ends.
    too_deep: BTreeMap<(u32, RegionId), u64>,
    /// The end of the latest event.
    latest: Nanos,
    pub unbalanced: BTreeMap<RegionId, Unbalanced>,
}

impl<'a> Nesting<'a> {
    /// Deeper stays are left out.
    pub const DEPTH: usize = 256;

    pub fn new(regions: &'a Regions, rank: WorldRank) -> Self {
        let (stacks, too_deep, latest, unbalanced) = Default::default();
        Self { regions, rank, stacks, too_deep, latest, unbalanced }
    }

    /// The stays that a thread is in, the outermost first.
    pub fn open(&self, thread: u32) -> &[RegionVisit] {
        self.stacks.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// Takes the rank's next event, of any kind. Damage ends all stays, as it may have taken their ends.
    #[inline]
    pub fn take(&mut self, event: &Event, mut step: impl FnMut(RegionStep)) {
        match event.kind {
            EventKind::Lost => return self.finish(self.latest, step),
            EventKind::Mark => self.mark(event, &mut step),
            _ => {}
        }
        self.latest = self.latest.max(event.exit);
    }

    /// Ends the stays that are still open, at `end` or at the latest event if that is later.
    pub fn finish(&mut self, end: Nanos, mut step: impl FnMut(RegionStep)) {
        for stay in std::mem::take(&mut self.stacks).into_values().flat_map(|stack| stack.into_iter().rev()) {
            self.unbalanced.entry(stay.region).or_default().never_ended += 1;
            step(RegionStep::Leave(stay, end.max(self.latest)));
        }
        for ((_, region), count) in
            std::mem::take(&mut self.too_deep).into_iter().filter(|&(_, count)| count > 0)
        {
            self.unbalanced.entry(region).or_default().never_ended += count;
        }
    }

    fn mark(&mut self, event: &Event, step: &mut impl FnMut(RegionStep)) {
        let (thread, at) = (event.thread, event.enter);
        // By how much a pause changed each region's depth.
        let mut changes: Vec<(RegionId, i64)> = Vec::new();
        for op in &event.ops {
            let Op::Mark { number, value, skipped } = *op else { continue };
            let Some((region, edge)) = self.regions.meaning(self.rank, number) else { continue };
            match (edge, skipped) {
                (RegionEdge::Begin, 0) => self.begin(thread, region, at, step),
                (RegionEdge::End, 0) => self.end(thread, region, at, step),
                (RegionEdge::Instant, 0) => step(RegionStep::Instant { thread, region, at, value }),
                (RegionEdge::Instant, _) => {}
                _ => {
                    let by = if edge == RegionEdge::Begin { skipped } else { skipped.wrapping_neg() } as i64;
                    match changes.iter_mut().find(|(known, _)| *known == region) {
                        Some((_, change)) => *change = change.wrapping_add(by),
                        None => changes.push((region, by)),
                    }
                }
            }
        }
        let times = |change: i64| 0..change.clamp(0, Self::DEPTH as i64);
        for &(region, change) in &changes {
            times(change.saturating_neg()).for_each(|_| self.end(thread, region, at, step));
        }
        for &(region, change) in &changes {
            times(change).for_each(|_| self.begin(thread, region, at, step));
        }
    }

    fn begin(&mut self, thread: u32, region: RegionId, from: Nanos, step: &mut impl FnMut(RegionStep)) {
        let stack = self.stacks.entry(thread).or_default();
        if stack.len() >= Self::DEPTH {
            return *self.too_deep.entry((thread, region)).or_default() += 1;
        }
        let stay = RegionVisit { thread, region, depth: stack.len() as u32, from, resumed: false };
        stack.push(stay);
        step(RegionStep::Enter(stay));
    }

    fn end(&mut self, thread: u32, region: RegionId, at: Nanos, step: &mut impl FnMut(RegionStep)) {
        if let Some(count @ 1..) = self.too_deep.get_mut(&(thread, region)) {
            return *count -= 1;
        }
        let stack = self.stacks.entry(thread).or_default();
        let Some(depth) = stack.iter().rposition(|stay| stay.region == region) else {
            return self.unbalanced.entry(region).or_default().never_begun += 1;
        };
        stack[depth..].iter().rev().for_each(|&stay| step(RegionStep::Leave(stay, at.max(stay.from))));
        stack.remove(depth);
        for stay in &mut stack[depth..] {
            *stay = RegionVisit { depth: stay.depth - 1, from: at, resumed: true, ..*stay };
            step(RegionStep::Enter(*stay));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Label;

    /// Region `a` has the numbers 1 and 2, and `b` has 3 and 4. Event `i` is at time `i`.
    fn stays(marks: &[&[(i32, u64)]]) -> (Vec<String>, Vec<Unbalanced>) {
        let label =
            |begin, name: &str| Label { begin, end: Some(begin + 1), name: name.into(), colour: None };
        let labels = [label(1, "a"), label(3, "b")];
        let regions = Regions::merge(labels.iter().map(|label| (WorldRank(0), label)));
        let (mut nesting, mut found) = (Nesting::new(&regions, WorldRank(0)), Vec::new());
        let mut note = |step| {
            if let RegionStep::Leave(RegionVisit { region, depth, from, .. }, to) = step {
                found.push(format!("{}{depth} {}-{}", regions[region].name, from.0, to.0));
            }
        };
        for (at, marks) in (0..).zip(marks) {
            let ops = marks.iter().map(|&(number, skipped)| Op::Mark { number, value: 0, skipped }).collect();
            nesting.take(&Event { ops, ..Event::mark(Nanos(at), 0) }, &mut note);
        }
        nesting.finish(Nanos(99), &mut note);
        (found, nesting.unbalanced.into_values().collect())
    }

    #[test]
    fn overlapping_regions_are_cut_so_that_they_nest() {
        let (found, unbalanced) = stays(&[&[(1, 0)], &[(3, 0)], &[(2, 0)], &[(4, 0)]]);
        assert_eq!(found, ["b1 1-2", "a0 0-2", "b0 2-3"]);
        assert_eq!(unbalanced, []);
    }

    #[test]
    fn marks_without_a_partner_are_counted() {
        let (found, unbalanced) = stays(&[&[(2, 0)], &[(3, 0)]]);
        assert_eq!(found, ["b0 1-99"]);
        let counts: Vec<_> = unbalanced.iter().map(|each| (each.never_begun, each.never_ended)).collect();
        assert_eq!(counts, [(1, 0), (0, 1)]);
    }

    #[test]
    fn a_pause_leaves_the_thread_in_the_regions_that_it_has_reached() {
        let (found, unbalanced) = stays(&[&[(1, 0)], &[(1, 5), (3, 3), (2, 6), (4, 2)], &[(4, 0)]]);
        assert_eq!(found, ["a0 0-1", "b0 1-2"]);
        assert_eq!(unbalanced, []);
    }

    #[test]
    fn recursion_past_the_limit_stays_balanced() {
        let marks = [vec![&[(1, 0)][..]; 300], vec![&[(2, 0)][..]; 300]].concat();
        let (found, unbalanced) = stays(&marks);
        assert_eq!((found.len(), found[255].as_str(), unbalanced.len()), (256, "a0 0-599", 0));
    }
}
