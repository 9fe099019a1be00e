//! What a simulated network saw, which no wrapper around MPI can.

use rankscope_mpi_spec::numbered_enum;

use crate::wire::{Cursor, Malformed, Wire, wire_as, wire_struct};
use crate::{Bytes, CollectiveKind, Nanos, WorldRank};

wire_struct! {
    /// The transport's profile of a replayed or simulated run.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct NetworkProfile {
        pub messages: Vec<Messages>,
        /// Of point-to-point messages.
        pub matches: Vec<Matches>,
        pub interval: Nanos,
        /// The running totals at the end of each `interval`, from time 0.
        pub moved: Vec<Moved>,
        /// Those that carried anything, in the platform's order.
        pub links: Vec<LinkLoad>,
        pub slowdowns: HostSlowdowns,
    }
}

/// By rank: how many times as long its host takes to compute as the platform's fastest, in millionths.
/// It is empty if all are that fast, and then takes no bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostSlowdowns(Vec<u64>);

impl HostSlowdowns {
    pub fn of(&self, rank: WorldRank) -> f64 {
        self.0.get(rank.index()).map_or(1.0, |&millionths| (millionths as f64 / 1e6).max(1.0))
    }
}

impl FromIterator<f64> for HostSlowdowns {
    fn from_iter<I: IntoIterator<Item = f64>>(factors: I) -> Self {
        let millionths: Vec<_> = factors.into_iter().map(|factor| (factor * 1e6).round() as u64).collect();
        Self(if millionths.iter().all(|&each| each == 1_000_000) { Vec::new() } else { millionths })
    }
}

impl Wire for HostSlowdowns {
    fn put(&self, out: &mut Vec<u8>) {
        if !self.0.is_empty() {
            self.0.put(out);
        }
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Ok(Self(if input.is_empty() { Vec::new() } else { Wire::take(input)? }))
    }
}

wire_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Messages {
        pub purpose: Purpose,
        pub count: u64,
        pub bytes: Bytes,
    }
}

wire_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Matches {
        pub protocol: Protocol,
        /// The receive was there first.
        pub expected: u64,
        pub unexpected: u64,
    }
}

wire_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Moved {
        pub sent: Bytes,
        pub delivered: Bytes,
    }
}

wire_struct! {
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct LinkLoad {
        pub name: String,
        /// In bytes a second.
        pub bandwidth: u64,
        pub messages: u64,
        pub bytes: Bytes,
        /// How long all that it carried would keep it full. `None` if flows do not compete for it.
        pub busy: Option<Nanos>,
    }
}

/// Why a message was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    PointToPoint,
    Collective(CollectiveKind, Algorithm),
    /// The data of a put or an accumulate.
    Put,
    /// The data that a get or a fetching accumulate brings back.
    Get,
    /// Requests, acknowledgements, locks and epochs of one-sided communication.
    Control,
}

numbered_enum! {
    /// When a message moves, and when its send ends.
    pub enum Protocol {
        /// It moves at once, and the send ends at once.
        Eager = 0,
        /// The send ends at once, but it moves only when the receive is there.
        Detached = 1,
        /// It moves when the receive is there, and the send ends when it has arrived.
        Rendezvous = 2,
    }
}

numbered_enum! {
    /// How a collective is made of messages.
    pub enum Algorithm {
        /// Straight to each peer, all at once.
        Flat = 0,
        Binomial = 1,
        /// A binomial tree of radix 4.
        Knomial = 2,
        BinaryTree = 3,
        Chain = 4,
        RecursiveDoubling = 5,
        RecursiveHalving = 6,
        Ring = 7,
        Rabenseifner = 8,
        Bruck = 9,
        Pairwise = 10,
        /// To rank 0 with one collective, and from there with another.
        ThroughRoot = 11,
        /// A scatter, then an allgather by doubling.
        ScatterDoubling = 12,
        /// A scatter, then an allgather round a ring.
        ScatterRing = 13,
        /// To a few peers at a time.
        Batched = 14,
        /// Down a chain from rank 0, in segments.
        Pipeline = 15,
    }
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flat => "flat",
            Self::Binomial => "binomial",
            Self::Knomial => "knomial",
            Self::BinaryTree => "binary_tree",
            Self::Chain => "chain",
            Self::RecursiveDoubling => "recursive_doubling",
            Self::RecursiveHalving => "recursive_halving",
            Self::Ring => "ring",
            Self::Rabenseifner => "rabenseifner",
            Self::Bruck => "bruck",
            Self::Pairwise => "pairwise",
            Self::ThroughRoot => "through_root",
            Self::ScatterDoubling => "scatter_doubling",
            Self::ScatterRing => "scatter_ring",
            Self::Batched => "batched",
            Self::Pipeline => "pipeline",
        }
    }
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Eager => "eager",
            Self::Detached => "detached",
            Self::Rendezvous => "rendezvous",
        }
    }
}

impl Wire for Purpose {
    fn put(&self, out: &mut Vec<u8>) {
        match *self {
            Self::PointToPoint => out.push(0),
            Self::Collective(kind, algorithm) => out.extend([1, kind as u8, algorithm as u8]),
            Self::Put => out.push(2),
            Self::Get => out.push(3),
            Self::Control => out.push(4),
        }
    }

    fn take(input: &mut Cursor) -> Result<Self, Malformed> {
        Ok(match input.byte()? {
            0 => Self::PointToPoint,
            1 => Self::Collective(Wire::take(input)?, Wire::take(input)?),
            2 => Self::Put,
            3 => Self::Get,
            4 => Self::Control,
            _ => return Err(Malformed("a message has an unknown purpose")),
        })
    }
}

wire_as!(Protocol, u8, |value| value as u8, Self::from_number);
wire_as!(Algorithm, u8, |value| value as u8, Self::from_number);
wire_as!(Bytes, u64, |bytes| bytes.0, |bytes| Some(Self(bytes)));
wire_as!(Nanos, u64, |nanos| nanos.0 as u64, |nanos| nanos.try_into().ok().map(Self));
