//! What each of a rank's non-blocking receives and collectives turns out to be.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use rankscope_format::WorldRank;
use rankscope_otf2::Otf2Record;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalogue::TraceCatalogue;
use crate::records::TraceRanks;

/// A communicator, a sender and a tag, as the receiver's records name them.
pub type ReceiveChannel = (u32, u32, u32);

/// The size of each message to each rank. Only EZTrace's traces need them, as it does not write what an `MPI_Irecv` got.
#[derive(Default)]
pub struct SentMessages(FxHashMap<WorldRank, BTreeMap<ReceiveChannel, Vec<u64>>>);

impl SentMessages {
    pub fn add(&mut self, ranks: &TraceRanks, catalogue: &TraceCatalogue, me: WorldRank) -> io::Result<()> {
        ranks.read(me, |_, _, record| {
            if let Otf2Record::Send { peer, comm, tag, bytes }
            | Otf2Record::Isend { peer, comm, tag, bytes, .. } = record
                && let Some(receiver) = catalogue.peer(comm, me, peer)?
            {
                let own = catalogue.peers(comm, receiver)?.and_then(|group| group.position(me));
                let channel = (comm, own.map_or(0, |rank| rank.0), tag);
                self.0.entry(receiver).or_default().entry(channel).or_default().push(bytes);
            }
            Ok(())
        })
    }
}

#[derive(Default)]
pub struct RequestPlan {
    /// For each record that begins a receive or a collective, in order: the record that ends it, if any does.
    pub endings: VecDeque<Option<Otf2Record>>,
    /// Whether the trace says when any request ends.
    pub has_endings: bool,
    /// Channels with messages that went to unknown receives. Their other receives cannot be matched by their order.
    pub uncertain: FxHashSet<ReceiveChannel>,
}

impl RequestPlan {
    pub fn of(
        ranks: &TraceRanks,
        catalogue: &TraceCatalogue,
        me: WorldRank,
        sent: &SentMessages,
    ) -> io::Result<Self> {
        use Otf2Record::*;
        let (mut plan, mut open) = (Self::default(), FxHashMap::default());
        // Each receive in order: the channel of a blocking one, or the place of its ending.
        let (incoming, mut receives) = (sent.0.get(&me), Vec::new());
        ranks.read(me, |_, _, record| {
            match record {
                IrecvRequest { request } | CollectiveRequest { request } => {
                    receives.extend(
                        incoming
                            .filter(|_| record == IrecvRequest { request })
                            .map(|_| Err(plan.endings.len())),
                    );
                    open.insert(request, plan.endings.len());
                    plan.endings.push_back(None);
                }
                Irecv { request, .. }
                | CollectiveComplete { request, .. }
                | IsendComplete { request }
                | Cancelled { request } => {
                    plan.has_endings = true;
                    open.remove(&request).into_iter().for_each(|place| plan.endings[place] = Some(record));
                }
                Recv { peer, comm, tag, .. } if incoming.is_some() => {
                    receives.push(Ok(catalogue.peer(comm, me, peer)?.map(|_| (comm, peer, tag))));
                }
                _ => {}
            }
            io::Result::Ok(())
        })?;
        incoming.into_iter().for_each(|incoming| plan.deduce(incoming, &receives));
        Ok(plan)
    }

    /// If just one channel has more messages than known receives, and as many more as there are unknown ones, those are its.
    fn deduce(
        &mut self,
        incoming: &BTreeMap<ReceiveChannel, Vec<u64>>,
        receives: &[Result<Option<ReceiveChannel>, usize>],
    ) {
        let channel_of = |endings: &VecDeque<_>, receive: &Result<_, usize>| match receive
            .map_err(|place| endings[place])
        {
            Ok(channel) => channel,
            Err(Some(Otf2Record::Irecv { peer, comm, tag, .. })) => Some((comm, peer, tag)),
            Err(_) => None,
        };
        let mut surplus: BTreeMap<_, _> =
            incoming.iter().map(|(&channel, sizes)| (channel, sizes.len() as i64)).collect();
        for channel in receives.iter().filter_map(|receive| channel_of(&self.endings, receive)) {
            *surplus.entry(channel).or_default() -= 1;
        }
        surplus.retain(|_, count| *count != 0);
        let is_unknown = |endings: &VecDeque<Option<_>>, place: usize| endings[place].is_none();
        let unknown =
            receives.iter().filter(|it| it.is_err_and(|place| is_unknown(&self.endings, place))).count();
        match Vec::from_iter(&surplus)[..] {
            [(&channel @ (comm, peer, tag), &count)] if count == unknown as i64 => {
                let mut sizes = incoming[&channel].iter();
                for receive in receives {
                    match *receive {
                        Err(place) if is_unknown(&self.endings, place) => {
                            let ending = |&bytes| Otf2Record::Irecv { peer, comm, tag, bytes, request: 0 };
                            self.endings[place] = sizes.next().map(ending);
                        }
                        _ if channel_of(&self.endings, receive) == Some(channel) => drop(sizes.next()),
                        _ => {}
                    }
                }
            }
            _ => self.uncertain = surplus.into_keys().collect(),
        }
    }
}
