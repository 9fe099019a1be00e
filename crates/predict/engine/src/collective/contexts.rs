//! The communicators and windows that the engine knows, and each member's count of collectives on them.

use rankscope_format::{CommRank, Group, WorldRank};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many members' counts are kept before any is forgotten.
const MEMBERS_KEPT: usize = 4096;

/// A communicator or a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContextId(u32);

/// A context's group, and an intercommunicator's second one.
type GroupPair = (Group, Option<Group>);

#[derive(Default)]
pub(crate) struct ContextTable {
    /// For each context, an index into `pairs`. Most programs make many communicators over few groups.
    pair_of: Vec<u32>,
    pairs: Vec<GroupPair>,
    pair_numbers: FxHashMap<GroupPair, u32>,
    /// How many collectives each member has begun, and its place.
    members: FxHashMap<(ContextId, WorldRank), (i32, Option<MemberPlace>)>,
    members_at_last_clearing: usize,
}

#[derive(Clone, Copy)]
pub(super) struct MemberPlace {
    pub is_in_second: bool,
    pub position: CommRank,
}

impl ContextTable {
    pub(super) fn define(&mut self, pair: GroupPair) -> ContextId {
        let number = *self.pair_numbers.entry(pair).or_insert_with_key(|pair| {
            self.pairs.push(pair.clone());
            self.pairs.len() as u32 - 1
        });
        self.pair_of.push(number);
        ContextId(self.pair_of.len() as u32 - 1)
    }

    pub(super) fn groups(&self, context: ContextId) -> &GroupPair {
        &self.pairs[self.pair_of[context.0 as usize] as usize]
    }

    pub(super) fn member(&mut self, context: ContextId, rank: WorldRank) -> &mut (i32, Option<MemberPlace>) {
        self.members.entry((context, rank)).or_insert_with(|| {
            let (first, second) = &self.pairs[self.pair_of[context.0 as usize] as usize];
            let in_first = first.position(rank).map(|position| MemberPlace { is_in_second: false, position });
            let in_second =
                || Some(MemberPlace { is_in_second: true, position: second.as_ref()?.position(rank)? });
            (0, in_first.or_else(in_second))
        })
    }

    /// Whether the counts have grown enough to pay for [`Self::forget_settled`].
    #[inline]
    pub fn needs_clearing(&self) -> bool {
        self.members.len() > MEMBERS_KEPT + 2 * self.members_at_last_clearing
    }

    /// Forgets the counts of each context whose members have all ended the same collectives, as they have when it is
    /// freed. If it is used again, all count from zero. `busy` are the contexts with a collective under way.
    #[cold]
    pub fn forget_settled(&mut self, busy: &FxHashSet<ContextId>) {
        let mut agreeing = FxHashMap::<ContextId, (i32, Option<u32>)>::default();
        for (&(context, _), &(count, place)) in &self.members {
            let (first_count, members) = agreeing.entry(context).or_insert((count, Some(0)));
            *members =
                members.filter(|_| count == *first_count && place.is_some()).map(|members| members + 1);
        }
        agreeing.retain(|context, (_, members)| {
            let (first, second) = self.groups(*context);
            *members == Some(first.len() + second.as_ref().map_or(0, Group::len)) && !busy.contains(context)
        });
        self.members.retain(|(context, _), _| !agreeing.contains_key(context));
        self.members_at_last_clearing = self.members.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_contexts_whose_members_agree_and_are_idle_are_forgotten() {
        let mut contexts = ContextTable::default();
        let [settled, busy, uneven, half_met] = [(); 4].map(|()| contexts.define((Group::world(2), None)));
        for (context, counts) in
            [(settled, &[3, 3][..]), (busy, &[3, 3]), (uneven, &[3, 2]), (half_met, &[3])]
        {
            (0..).zip(counts).for_each(|(rank, &count)| contexts.member(context, WorldRank(rank)).0 = count);
        }
        contexts.forget_settled(&[busy].into_iter().collect());
        assert_eq!((contexts.members.len(), contexts.pairs.len()), (5, 1));
        let counts =
            [settled, busy, uneven, half_met].map(|context| contexts.member(context, WorldRank(0)).0);
        assert_eq!(counts, [0, 3, 3, 3]);
    }
}
