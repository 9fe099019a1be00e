//! One instance of a collective: whom each member depends on.

use rankscope_format::{Bytes, CollectiveKind, CommId, Flow, Nanos, WorldRank};
use serde::{Deserialize, Serialize};

use super::{MatchOutcome, MatchReplies, NoPartner};
use crate::pass_context::{PassContext, PassPurpose};
use crate::{CommOperation, MismatchedCalls, OperationKind, TimedCall};

/// The most arrivals that a new instance has room for.
const RECYCLED: usize = 8;
/// A shorter call is not taken to have been held up by a member that it gets no data from.
const HELD_UP: Nanos = Nanos(20_000);

/// A rank's place in a communicator.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MemberPosition {
    /// Whether it is in an intercommunicator's second group.
    pub other_group: bool,
    pub position: u32,
}

/// One member's call.
#[derive(Serialize, Deserialize)]
pub struct CollectiveArrival {
    pub comm: CommId,
    /// How many collectives it had begun on the communicator before.
    pub number: u64,
    /// `None` for `MPI_Finalize`, and for a call on a file.
    pub kind: Option<CollectiveKind>,
    pub root: Option<WorldRank>,
    pub seat: MemberPosition,
    pub call: TimedCall,
    /// Known if the call is blocking and has returned.
    pub exit: Option<Nanos>,
    /// Until it is answered.
    pub pending_op: Option<u32>,
    /// For a fence: whether the member may have made an access since the previous one.
    pub sends: bool,
    pub receives: bool,
    /// Those that it receives data from, if the kind lets a rank choose.
    pub sources: Option<Box<[WorldRank]>>,
}

/// The latest of some calls.
#[derive(Clone, Copy, Default)]
struct LatestCall {
    first: Option<TimedCall>,
    /// The latest on another clock than `first`. Kept only while clocks are being compared.
    elsewhere: Option<TimedCall>,
}

impl LatestCall {
    #[inline]
    fn add(&mut self, call: TimedCall, pass: &PassContext) {
        let (earlier, later) = (self.first.min(Some(call)), self.first.max(Some(call)));
        self.first = later;
        let clock = |call: Option<TimedCall>| call.map(|call| pass.clock_of(call.rank));
        if pass.purpose == PassPurpose::Clocks && clock(earlier) != clock(later) {
            self.elsewhere = self.elsewhere.max(earlier);
        }
    }

    /// While clocks are being compared, only a call on another clock than the member's tells anything.
    #[inline]
    fn seen_by(&self, member: &CollectiveArrival, pass: &PassContext) -> MatchOutcome {
        let is_local = |call: TimedCall| pass.clock_of(call.rank) == pass.clock_of(member.call.rank);
        let useless = pass.purpose == PassPurpose::Clocks && self.first.is_some_and(is_local);
        if useless { self.elsewhere } else { self.first }
            .map_or(MatchOutcome::Independent, MatchOutcome::Partner)
    }
}

#[derive(Clone, Copy, Default)]
struct InstanceGroup {
    arrived: usize,
    latest: LatestCall,
    latest_sender: LatestCall,
}

#[derive(Default)]
pub struct CollectiveInstance {
    arrivals: Vec<CollectiveArrival>,
    changed: bool,
    mismatched: bool,
}

impl CollectiveInstance {
    pub fn len(&self) -> usize {
        self.arrivals.len()
    }

    #[inline(always)]
    pub fn join(&mut self, arrival: CollectiveArrival) {
        self.arrivals.push(arrival);
        self.changed = true;
    }

    /// Moves its memory into an instance that nobody has joined.
    #[inline(always)]
    pub fn recycle(&mut self) -> Self {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        arrivals.clear();
        arrivals.shrink_to(RECYCLED);
        Self { arrivals, ..Self::default() }
    }

    /// Answers the members whose partners have arrived. `sizes` are those of the two groups. Once no
    /// more will arrive, `over` says why any are absent, and the other members are told that.
    pub fn answer(
        &mut self,
        comm: CommId,
        number: u64,
        sizes: [usize; 2],
        over: Option<NoPartner>,
        replies: &mut MatchReplies,
    ) {
        if !std::mem::take(&mut self.changed) && over.is_none() {
            return;
        }
        let pass = replies.pass;
        if pass.purpose == PassPurpose::Waits
            && sizes == [self.len(), 0]
            && let Some(last) = self.awaited_by_all()
        {
            for member in &self.arrivals {
                replies.answer(member.call, member.pending_op, MatchOutcome::Partner(last), false);
            }
            replies.output.collectives += 1;
            return;
        }
        if !self.mismatched
            && let Some(calls) = self.disagreement()
        {
            self.mismatched = true;
            replies.output.mismatches.push(MismatchedCalls { comm, number, calls });
        }
        let kind = self.arrivals[0].kind;
        let flow = kind.map_or(Flow::None, CollectiveKind::flow);
        self.arrivals.sort_unstable_by_key(|each| match flow {
            Flow::Prefix => each.seat.position,
            _ => each.call.rank.0,
        });
        let mut sides = [InstanceGroup::default(); 2];
        for each in &self.arrivals {
            let side = &mut sides[usize::from(each.seat.other_group)];
            side.arrived += 1;
            side.latest.add(each.call, pass);
            if each.sends {
                side.latest_sender.add(each.call, pass);
            }
        }
        let whole = sides[0].arrived >= sizes[0] && sides[1].arrived >= sizes[1];
        let idle = whole && kind == Some(CollectiveKind::WinFence) && sides[0].latest_sender.first.is_none();
        let synchronised = self.overlap(kind, sides[0].latest);
        let (mut lower, mut by_entry) = (LatestCall::default(), Vec::new());
        for index in 0..self.arrivals.len() {
            let member = &self.arrivals[index];
            if flow == Flow::Prefix {
                lower.add(member.call, pass);
            }
            if member.pending_op.is_none() {
                continue;
            }
            let from = usize::from(member.seat.other_group != (sizes[1] > 0));
            let side = Some(&sides[from]).filter(|side| side.arrived >= sizes[from]);
            let is_root = member.root == Some(member.call.rank);
            let sample = self.sample(index, number, from, pass);
            let needs = match (flow, &member.sources) {
                _ if self.mismatched => None,
                _ if sample.is_some() => Some(LatestCall { first: sample, elsewhere: None }),
                (Flow::None, _) => {
                    side.map(|side| if synchronised { side.latest } else { LatestCall::default() })
                }
                _ if !member.receives => Some(LatestCall::default()),
                (Flow::FromRoot, _) => self.latest_of(member.root.as_slice(), pass),
                (Flow::ToRoot, _) if !is_root => Some(LatestCall::default()),
                (Flow::Prefix, _) => (member.seat.position as usize == index).then_some(lower),
                (_, Some(sources)) => self.latest_of(sources, pass),
                (_, None) => side.map(|side| side.latest_sender),
            };
            let mut outcome =
                needs.map(|latest| latest.seen_by(member, pass)).or(over.map(MatchOutcome::Absent));
            if matches!(flow, Flow::FromRoot | Flow::ToRoot | Flow::Prefix)
                && (pass.purpose == PassPurpose::Waits && !self.mismatched && sizes[1] == 0)
                && let (Some(latest), Some(exit)) = (needs, member.exit)
            {
                outcome = self.held_up(member, exit, latest.first, whole || over.is_some(), &mut by_entry);
            }
            if let Some(outcome) = outcome {
                replies.answer(member.call, member.pending_op, outcome, idle);
                self.arrivals[index].pending_op = None;
            }
        }
        match (over, kind) {
            (Some(_), Some(kind)) if whole && !self.mismatched => {
                replies.output.collectives += 1;
                if pass.purpose == PassPurpose::Clocks {
                    self.bound_clocks(kind, sizes[1] > 0, replies);
                }
            }
            (Some(NoPartner::Never), Some(kind)) if !whole => {
                let (kind, CollectiveArrival { call, root, .. }) =
                    (OperationKind::Collective(kind), &self.arrivals[0]);
                let operation =
                    CommOperation { kind, call: *call, comm, peer: *root, tag: None, bytes: Bytes::ZERO };
                replies.output.unmatched_others.push(operation);
            }
            _ => {}
        }
    }

    /// Whom a member of a rooted collective or a scan waited for, if that is known yet. It `needs` one call for its data,
    /// but may also be held up by a receiver, or by a member that passes the data on. `by_entry` keeps the sorted calls.
    fn held_up(
        &self,
        member: &CollectiveArrival,
        exit: Nanos,
        needs: Option<TimedCall>,
        is_over: bool,
        by_entry: &mut Vec<TimedCall>,
    ) -> Option<MatchOutcome> {
        let (enter, outcome) = (member.call.enter, |call: Option<TimedCall>| {
            call.map_or(MatchOutcome::Independent, MatchOutcome::Partner)
        });
        let middle = enter + Nanos((exit - enter).0 / 2);
        let root = || {
            self.find(member.root?)
                .map(|root| root.call)
                .filter(|root| enter < root.enter && root.enter <= exit)
        };
        if exit - enter < HELD_UP || needs.is_some_and(|call| call.enter >= middle) {
            return Some(outcome(needs));
        } else if let Some(root) = root().filter(|root| root.enter >= middle) {
            return Some(outcome(Some(root)));
        }
        is_over.then_some(())?;
        if by_entry.is_empty() {
            by_entry.extend(self.arrivals.iter().map(|each| each.call));
            by_entry.sort_unstable();
        }
        // In a long transfer among many, some member or other enters by chance. That rarely explains most of the call.
        let least = if member.root == Some(member.call.rank) { enter + Nanos(1) } else { middle };
        let latest = by_entry[..by_entry.partition_point(|call| call.enter <= exit)].last();
        Some(outcome(latest.copied().filter(|call| call.enter >= least).or(needs).or_else(root)))
    }

    /// A short cut for the commonest collectives, in which every member needs every other: the last call.
    #[inline]
    fn awaited_by_all(&self) -> Option<TimedCall> {
        let first = &self.arrivals[0];
        let is_barrier = first.kind == Some(CollectiveKind::Barrier);
        if !is_barrier && first.kind?.flow() != Flow::AllToAll {
            return None;
        }
        let mut last = &first.call;
        for each in &self.arrivals {
            let needs_all = is_barrier || each.sends && each.receives && each.sources.is_none();
            if each.kind != first.kind || each.root.is_some() || !needs_all {
                return None;
            }
            last = last.max(&each.call);
        }
        Some(*last)
    }

    /// The bounds from a non-blocking collective come from its answers alone, and the latest member by
    /// unaligned clocks may be the wrong one every time. So every other instance names the members in turn.
    fn sample(&self, index: usize, number: u64, from: usize, pass: &PassContext) -> Option<TimedCall> {
        let member = &self.arrivals[index];
        if pass.purpose != PassPurpose::Clocks || number.is_multiple_of(2) || member.exit.is_some() {
            return None;
        }
        let other = &self.arrivals[(index + (number / 2) as usize) % self.len()];
        let gathers = member.receives && other.sends && member.sources.is_none();
        let needed = match member.kind?.flow() {
            Flow::None => true,
            Flow::AllToAll | Flow::ToRoot => gathers,
            _ => false,
        };
        (needed && usize::from(other.seat.other_group) == from).then_some(other.call)
    }

    fn disagreement(&self) -> Option<[TimedCall; 2]> {
        let first = self.arrivals.iter().find(|each| each.root.is_some()).unwrap_or(&self.arrivals[0]);
        let differs = |each: &&CollectiveArrival| {
            each.kind != first.kind || each.root.is_some() && each.root != first.root
        };
        self.arrivals.iter().find(differs).map(|other| [first.call, other.call])
    }

    /// Calls on windows and files need not synchronise, and are taken to have done so only if they all overlap.
    fn overlap(&self, kind: Option<CollectiveKind>, latest: LatestCall) -> bool {
        use CollectiveKind::{WinCreate, WinFence, WinFree};
        let last = latest.first.unwrap_or_default().enter;
        !matches!(kind, None | Some(WinCreate | WinFence | WinFree))
            || self.arrivals.iter().all(|each| each.exit.is_none_or(|exit| last <= exit))
    }

    fn find(&self, rank: WorldRank) -> Option<&CollectiveArrival> {
        let index = self.arrivals.binary_search_by_key(&rank, |each| each.call.rank).ok()?;
        Some(&self.arrivals[index])
    }

    /// `None` until all of them have arrived.
    fn latest_of(&self, ranks: &[WorldRank], pass: &PassContext) -> Option<LatestCall> {
        let mut latest = LatestCall::default();
        for &rank in ranks {
            latest.add(self.find(rank)?.call, pass);
        }
        Some(latest)
    }

    /// An answer names one partner, chosen by clocks that are not aligned yet. These bounds do not depend
    /// on that choice, and link every member to the others.
    fn bound_clocks(&self, kind: CollectiveKind, inter: bool, replies: &mut MatchReplies) {
        let mut bound = |cause: &CollectiveArrival, effect: &CollectiveArrival| {
            let flows = kind == CollectiveKind::Barrier || cause.sends && effect.receives;
            let crosses = !inter || cause.seat.other_group != effect.seat.other_group;
            if let Some(exit) = effect.exit.filter(|_| flows && crosses) {
                replies.output.bounds.add(
                    replies.pass,
                    cause.call,
                    effect.call,
                    exit,
                    kind.receives_by_peer(),
                );
            }
        };
        if kind.receives_by_peer() {
            for effect in &self.arrivals {
                let sources = effect.sources.iter().flatten();
                sources.filter_map(|&rank| self.find(rank)).for_each(|cause| bound(cause, effect));
            }
        } else if kind.flow() == Flow::ToRoot {
            let root = self.arrivals.iter().find(|each| each.root == Some(each.call.rank));
            root.into_iter().for_each(|root| self.arrivals.iter().for_each(|cause| bound(cause, root)));
        } else if kind == CollectiveKind::Barrier || kind.flow() == Flow::AllToAll {
            // On any clock, the member with the shortest call is likely to have come last.
            let length = |each: &&CollectiveArrival| each.exit.map(|exit| exit - each.call.enter);
            let Some(last) = self.arrivals.iter().min_by_key(length) else { return };
            for each in &self.arrivals {
                bound(last, each);
                bound(each, last);
            }
        }
    }
}
