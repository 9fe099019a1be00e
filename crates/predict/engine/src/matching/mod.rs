//! Which message meets which receive, by MPI's rules: the earliest that fits.

mod queues;

use rankscope_format::WorldRank;
use rustc_hash::FxHashMap;

use self::queues::QueueSide::{Messages, Receives};
use self::queues::{ChannelKey, MatchQueues, QueueEntry};
use crate::{ContextId, EngineRequest};

/// Messages match only receives of their own space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MatchSpace {
    Program,
    /// Each pair of partitioned requests with one tag has a number of its own.
    Partitioned(u16),
    /// For the driver's own traffic.
    Hidden,
    /// The engine's own, as are those below.
    Collective,
    PersistentCollective,
    EpochOpens,
    EpochCloses,
}

/// The messages that a receive or a probe accepts. `None` is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReceivePattern {
    pub context: ContextId,
    pub space: MatchSpace,
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InboxKey {
    pub owner: WorldRank,
    pub context: ContextId,
    pub space: MatchSpace,
}

impl ReceivePattern {
    fn inbox(&self, owner: WorldRank) -> InboxKey {
        InboxKey { owner, context: self.context, space: self.space }
    }
}

#[derive(Default)]
pub struct MessageMatcher {
    /// The channel of any source has the receives from any source, and a copy of each waiting message.
    queues: MatchQueues,
    order: u64,
    /// Those copies are kept from the first wildcard source on.
    has_wildcards: bool,
    /// Blocking probes that have found nothing yet.
    pub probes: FxHashMap<WorldRank, Vec<EngineRequest>>,
}

impl MessageMatcher {
    /// Takes the receive that a message matches, or else keeps the message.
    pub fn send(
        &mut self,
        inbox: InboxKey,
        source: WorldRank,
        tag: i32,
        message: u32,
    ) -> Option<EngineRequest> {
        let (named, any, tag) = ((inbox, Some(source)), (inbox, None), Some(tag));
        if self.has_wildcards
            && let Some(open) = self.queues.peek(any, Receives, tag)
        {
            let is_earlier = self.queues.peek(named, Receives, tag).is_some_and(|it| it.order < open.order);
            let receive =
                self.queues.take((if is_earlier { named } else { any }, Receives), (tag, 0), |_| true);
            return receive.map(|receive| EngineRequest(receive.item));
        }
        let message = self.waiting(Some(source), tag, message);
        let receive = self.queues.meet(named, Messages, message);
        if receive.is_none() && self.has_wildcards {
            self.queues.push(any, Messages, message);
        }
        receive.map(|receive| EngineRequest(receive.item))
    }

    /// Takes the message that a receive matches, or else keeps the receive.
    pub fn receive(
        &mut self,
        owner: WorldRank,
        pattern: ReceivePattern,
        request: EngineRequest,
    ) -> Option<u32> {
        let (key, receive) =
            (self.channel(owner, pattern), self.waiting(pattern.peer, pattern.tag, request.0));
        let message = self.queues.meet(key, Receives, receive)?;
        self.remove_twin(key, message);
        Some(message.item)
    }

    /// The message that a receive would match.
    pub fn peek(&mut self, owner: WorldRank, pattern: ReceivePattern) -> Option<u32> {
        let key = self.channel(owner, pattern);
        self.queues.peek(key, Messages, pattern.tag).map(|message| message.item)
    }

    /// Returns whether the message was still waiting.
    pub fn withdraw_message(&mut self, inbox: InboxKey, source: WorldRank, tag: i32, message: u32) -> bool {
        let key = (inbox, Some(source));
        let message = self.queues.take((key, Messages), (Some(tag), 0), |it| it.item == message);
        message.map(|message| self.remove_twin(key, message)).is_some()
    }

    /// Returns whether the receive was still waiting.
    pub fn withdraw_receive(
        &mut self,
        owner: WorldRank,
        pattern: ReceivePattern,
        request: EngineRequest,
    ) -> bool {
        let key = self.channel(owner, pattern);
        self.queues.take((key, Receives), (pattern.tag, 0), |it| it.item == request.0).is_some()
    }

    /// Removes the other copy of a message that has been taken from the channel `key`.
    #[inline]
    fn remove_twin(&mut self, (inbox, source): ChannelKey, message: QueueEntry) {
        if self.has_wildcards {
            let other = (inbox, if source.is_some() { None } else { message.source });
            self.queues.take((other, Messages), (message.tag, message.order), |it| it.order == message.order);
        }
    }

    #[inline]
    fn channel(&mut self, owner: WorldRank, pattern: ReceivePattern) -> ChannelKey {
        if pattern.peer.is_none() && !std::mem::replace(&mut self.has_wildcards, true) {
            let mut messages: Vec<_> = self.queues.messages().collect();
            messages.sort_unstable_by_key(|(_, message)| message.order);
            messages
                .into_iter()
                .for_each(|(inbox, message)| self.queues.push((inbox, None), Messages, message));
        }
        (pattern.inbox(owner), pattern.peer)
    }

    fn waiting(&mut self, source: Option<WorldRank>, tag: Option<i32>, item: u32) -> QueueEntry {
        self.order += 1;
        QueueEntry { item, tag, order: self.order, source }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rankscope_format::Group;

    use super::*;
    use crate::{Engine, Machine};

    proptest! {
        /// A step is a send or a receive, with a source and a tag, of which 0 is a receive's wildcard.
        #[test]
        fn long_queues_match_as_a_plain_search_does(
            steps in prop::collection::vec((any::<bool>(), 0..3u32, 0..200i32), 0..600),
        ) {
            let context = Engine::new(&Machine::ideal(3)).define(Group::world(3), None);
            let (owner, space, mut matching) = (WorldRank(0), MatchSpace::Program, MessageMatcher::default());
            let (mut messages, mut receives) = (Vec::new(), Vec::<(u32, ReceivePattern)>::new());
            let fits = |pattern: ReceivePattern, source, tag| {
                pattern.peer.is_none_or(|peer| peer == source) && pattern.tag.is_none_or(|wanted| wanted == tag)
            };
            for (item, (is_send, source, tag)) in (0..).zip(steps) {
                let source = WorldRank(source);
                if is_send {
                    let expected = receives.iter().position(|it| fits(it.1, source, tag)).map(|at| receives.remove(at).0);
                    messages.extend(expected.is_none().then_some((item, source, tag)));
                    let found = matching.send(InboxKey { owner, context, space }, source, tag, item);
                    prop_assert_eq!(found, expected.map(EngineRequest));
                } else {
                    let pattern = ReceivePattern { context, space, peer: (source.0 > 0).then_some(source), tag: (tag > 0).then_some(tag) };
                    let expected = messages.iter().position(|it| fits(pattern, it.1, it.2)).map(|at| messages.remove(at).0);
                    receives.extend(expected.is_none().then_some((item, pattern)));
                    prop_assert_eq!(matching.peek(owner, pattern), expected);
                    prop_assert_eq!(matching.receive(owner, pattern, EngineRequest(item)), expected);
                }
            }
        }
    }
}
