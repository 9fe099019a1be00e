//! Reading ahead to learn how a request will end. A wildcard receive then takes its place on the right
//! channel when it is posted, and a cancelled operation takes none.

use rankscope_format::{
    Action, Event, EventKind, Nanos, Op, OpenError, Rank, RankState, RequestId, Run, SiteId, Timeline,
    WorldRank,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many events the lookahead may be ahead. It remembers the endings of all that it passes.
const LEAD: u64 = 1 << 12;
/// A lookahead that is further behind starts afresh, which costs about as much as reading so many events.
const CATCH_UP: u64 = 128;

#[derive(Clone, Copy)]
pub enum ForeseenEnding {
    Received {
        peer: WorldRank,
        tag: i32,
    },
    Cancelled,
    /// It completed, was freed, or never ended.
    Other,
}

pub struct Lookahead<'a> {
    /// Whether the rank may cancel. If not, only wildcards need foresight.
    cancels: bool,
    ahead: Option<Box<Timeline<'a>>>,
    /// The number of the event that `ahead` read last.
    at: u64,
    /// The watched requests that have not been asked about yet.
    endings: FxHashMap<RequestId, Option<ForeseenEnding>>,
}

#[inline(always)]
fn watched(op: &Op, cancels: bool) -> Option<RequestId> {
    match *op {
        Op::PostRecv { peer, tag, request, .. } if cancels || peer.is_none() || tag.is_none() => {
            Some(request)
        }
        Op::Send { request, .. } if cancels => request,
        _ => None,
    }
}

fn ending(op: &Op) -> Option<(RequestId, ForeseenEnding)> {
    let ending = match *op {
        Op::Received { peer, tag, .. } => ForeseenEnding::Received { peer, tag },
        Op::Cancelled { .. } => ForeseenEnding::Cancelled,
        _ => ForeseenEnding::Other,
    };
    op.ends().map(|request| (request, ending))
}

/// Nothing after damage can be matched, so the lookahead stops there.
fn next<'t>(timeline: &'t mut Timeline) -> Result<Option<&'t Event>, OpenError> {
    if timeline.current().kind == EventKind::Lost {
        return Ok(None);
    }
    timeline.next_event()
}

impl<'a> Lookahead<'a> {
    pub fn new(run: &Run, rank: &Rank) -> Self {
        let is_cancel = |site: &SiteId| run.sites[site.index()].spec().action == Action::Cancel;
        let totals_miss_calls =
            rank.paused > Nanos::ZERO || matches!(rank.state, RankState::Lost | RankState::Unknown);
        let cancels = totals_miss_calls || rank.totals.sites.keys().any(is_cancel);
        Self { cancels, ahead: None, at: 0, endings: FxHashMap::default() }
    }

    /// Whether [`Self::foresee`] has anything to do for an op.
    #[inline(always)]
    pub fn watches(&self, op: &Op) -> bool {
        watched(op, self.cancels).is_some()
    }

    /// How the operation that `op` begins will end, if that could affect its matching. `op` is part of
    /// the current event of `main`, which has the given `number`. It must be asked about every op that it watches.
    #[inline(always)]
    pub fn foresee(
        &mut self,
        op: &Op,
        main: &Timeline<'a>,
        number: u64,
    ) -> Result<ForeseenEnding, OpenError> {
        watched(op, self.cancels)
            .map_or(Ok(ForeseenEnding::Other), |request| self.follow(request, main, number))
    }

    #[inline(never)]
    fn follow(
        &mut self,
        request: RequestId,
        main: &Timeline<'a>,
        number: u64,
    ) -> Result<ForeseenEnding, OpenError> {
        let mut ahead = match self.ahead.take() {
            Some(ahead) if self.at + CATCH_UP >= number => ahead,
            _ => {
                self.at = number;
                self.note(main.current());
                Box::new(main.clone())
            }
        };
        while self.at < number || self.endings.get(&request).is_some_and(Option::is_none) {
            if self.at >= number + LEAD {
                self.look_far(Timeline::clone(&ahead))?;
                break;
            }
            let Some(event) = next(&mut ahead)? else { break };
            self.at += 1;
            self.note(event);
        }
        self.ahead = Some(ahead);
        Ok(self.endings.remove(&request).flatten().unwrap_or(ForeseenEnding::Other))
    }

    fn note(&mut self, event: &Event) {
        for op in &event.ops {
            if let Some(request) = watched(op, self.cancels) {
                self.endings.entry(request).or_default();
            } else if let Some((request, ending)) = ending(op) {
                self.endings.entry(request).and_modify(|known| *known = Some(ending));
            }
        }
    }

    /// Finds the endings of all requests that the lookahead has passed, however far off they are. If that
    /// takes it to the end, it also notes those that never end, so that it goes there only once for them.
    #[cold]
    fn look_far(&mut self, mut timeline: Timeline) -> Result<(), OpenError> {
        let mut wanted: FxHashSet<_> =
            self.endings.iter().filter(|(_, ending)| ending.is_none()).map(|(&request, _)| request).collect();
        let mut later = FxHashSet::default();
        while !wanted.is_empty() {
            let Some(event) = next(&mut timeline)? else {
                self.endings.extend(
                    wanted.into_iter().chain(later).map(|request| (request, Some(ForeseenEnding::Other))),
                );
                break;
            };
            for op in &event.ops {
                later.extend(watched(op, self.cancels));
                if let Some((request, ending)) = ending(op)
                    && !later.remove(&request)
                    && wanted.remove(&request)
                {
                    self.endings.insert(request, Some(ending));
                }
            }
        }
        Ok(())
    }
}
