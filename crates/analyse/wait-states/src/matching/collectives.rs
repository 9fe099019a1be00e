//! Gathering the members of each collective: the n-th call by each member of a communicator belongs to
//! its n-th instance.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_format::CommId;
use serde::{Deserialize, Serialize};

use super::instance::{CollectiveArrival, CollectiveInstance};
use super::{MatchReplies, NoPartner};
use crate::pass_context::PassContext;
use crate::predicting_map::PredictingMap;

/// How many communicators without an open collective a matcher keeps.
const IDLE_KEPT: usize = 256;

/// Why a member does not arrive at some instances.
#[derive(Serialize, Deserialize)]
pub enum MissingArrival {
    /// It made these in a gap.
    Skipped(Range<u64>),
    /// It will report none from this one on.
    Gone { number: u64, why: NoPartner },
}

/// Which members of a communicator will not report which instances.
#[derive(Default)]
struct MissingMembers {
    /// Members that left no record.
    missing: usize,
    /// The bounds of the skipped ranges, each list sorted on its own.
    gap_starts: Vec<u64>,
    gap_ends: Vec<u64>,
    /// Sorted.
    gone: Vec<u64>,
    /// The first instance that a member is absent from for each reason.
    reasons: BTreeMap<NoPartner, u64>,
}

impl MissingMembers {
    /// How many members are absent from an instance, and why.
    #[inline]
    fn at(&self, number: u64) -> (usize, NoPartner) {
        if self.missing == 0 && self.gap_starts.is_empty() && self.gone.is_empty() {
            return (0, NoPartner::Never);
        }
        let reached = |sorted: &[u64]| sorted.partition_point(|&bound| bound <= number);
        let hidden = self.missing + reached(&self.gap_starts) - reached(&self.gap_ends);
        let reason = self.reasons.iter().rev().find(|&(_, &from)| from <= number).map(|(&why, _)| why);
        let why = if hidden > 0 { NoPartner::Hidden } else { reason.unwrap_or(NoPartner::Never) };
        (hidden + reached(&self.gone), why)
    }

    /// Forgets the gaps before an instance that every member has reached.
    fn pass(&mut self, number: u64) {
        let over = self.gap_ends.partition_point(|&end| end <= number);
        self.gap_ends.drain(..over);
        self.gap_starts.drain(..over);
    }
}

#[derive(Default)]
struct CommCollectives {
    absences: MissingMembers,
    /// In the order of their numbers, which `Vec` keeps cheaply as they mostly come in that order.
    open: Vec<(u64, CollectiveInstance)>,
    touched: bool,
}

#[derive(Default)]
pub struct CollectiveMatcher {
    comms: PredictingMap<CommId, CommCollectives>,
    touched: Vec<CommId>,
    /// Instances that ended in the last round, whose memory the next round's can use.
    spare: Vec<CollectiveInstance>,
    busy_at_last_clearing: usize,
}

impl CollectiveMatcher {
    /// Also marks the communicator for the next settling.
    #[inline(always)]
    fn touch(
        &mut self,
        id: CommId,
        pass: &PassContext,
    ) -> (&mut CommCollectives, &mut Vec<CollectiveInstance>) {
        let comm = self.comms.get_or_insert_with(id, || CommCollectives::new(id, pass));
        if !std::mem::replace(&mut comm.touched, true) {
            self.touched.push(id);
        }
        (comm, &mut self.spare)
    }

    #[inline(always)]
    pub fn arrive(&mut self, arrival: CollectiveArrival, pass: &PassContext) {
        let (comm, spare) = self.touch(arrival.comm, pass);
        comm.instance(arrival.number, spare).join(arrival);
    }

    pub fn missing_arrival(&mut self, id: CommId, missing_arrival: MissingArrival, pass: &PassContext) {
        let absences = &mut self.touch(id, pass).0.absences;
        match missing_arrival {
            MissingArrival::Skipped(numbers) => {
                absences.gap_starts.push(numbers.start);
                absences.gap_ends.push(numbers.end);
            }
            MissingArrival::Gone { number, why } => {
                absences.gone.push(number);
                let from = absences.reasons.entry(why).or_insert(number);
                *from = number.min(*from);
            }
        }
    }

    /// Answers every member whose partners are known, and in the `last` round all others.
    pub fn settle(&mut self, last: bool, replies: &mut MatchReplies) {
        self.spare.clear();
        if last {
            self.touched = self.comms.iter().map(|(id, _)| id).collect();
        }
        for id in self.touched.drain(..) {
            let CommCollectives { absences, open, touched } =
                self.comms.get_or_insert_with(id, CommCollectives::default);
            *touched = false;
            for list in [&mut absences.gap_starts, &mut absences.gap_ends, &mut absences.gone] {
                list.sort();
            }
            let (group, other) = replies.pass.groups(id);
            let sizes = [group.len() as usize, other.map_or(0, |group| group.len() as usize)];
            let mut passed = None;
            open.retain_mut(|(number, instance)| {
                let (absent, why) = absences.at(*number);
                let over = last || instance.len() + absent >= sizes[0] + sizes[1];
                instance.answer(id, *number, sizes, over.then_some(why), replies);
                if over {
                    passed = Some(*number);
                    self.spare.push(instance.recycle());
                }
                !over
            });
            if let Some(number) = passed {
                absences.pass(number);
            }
            if open.is_empty() {
                open.shrink_to_fit();
            }
        }
        // No event says that a communicator was freed, so any that is idle is forgotten until its next collective.
        if self.comms.len() > IDLE_KEPT + 2 * self.busy_at_last_clearing {
            self.comms.retain(|_, comm| !comm.is_idle());
            self.busy_at_last_clearing = self.comms.len();
        }
    }
}

impl CommCollectives {
    #[cold]
    fn new(id: CommId, pass: &PassContext) -> Self {
        let (group, other) = pass.groups(id);
        let members = group.members().chain(other.into_iter().flat_map(|group| group.members()));
        let missing = members.filter(|&member| pass.index(member).is_none()).count();
        Self { absences: MissingMembers { missing, ..MissingMembers::default() }, ..Self::default() }
    }

    /// Whether [`Self::new`] would make it again.
    fn is_idle(&self) -> bool {
        self.open.is_empty() && self.absences.gap_starts.is_empty() && self.absences.gone.is_empty()
    }

    #[inline(always)]
    fn instance(&mut self, number: u64, spare: &mut Vec<CollectiveInstance>) -> &mut CollectiveInstance {
        let first = self.open.first().map_or(number, |&(first, _)| first);
        let guess = number.wrapping_sub(first) as usize;
        let found = match self.open.get(guess) {
            Some(&(there, _)) if there == number => Ok(guess),
            _ if self.open.last().is_none_or(|&(last, _)| last < number) => Err(self.open.len()),
            _ => self.open.binary_search_by_key(&number, |&(number, _)| number),
        };
        let index = found.unwrap_or_else(|index| {
            self.open.insert(index, (number, spare.pop().unwrap_or_default()));
            index
        });
        &mut self.open[index].1
    }
}
