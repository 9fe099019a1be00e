//! The layers that a message passes through. The bottom one takes time; the others wrap any layer.

mod ideal;
mod network;
mod paths;
mod profiling;
mod varying;

use rankscope_format::{Bytes, NetworkProfile, Protocol, Purpose};
use rankscope_platform::{Error, HostId};

use crate::Picos;
pub use ideal::IdealTransport;
pub use network::NetworkTransport;
pub use profiling::ProfilingTransport;

/// Data that moves from one host to another.
#[derive(Clone, Copy, Debug)]
pub struct HostTransfer {
    /// Small, and unique among the transfers under way.
    pub id: u32,
    pub from: HostId,
    pub to: HostId,
    pub bytes: Bytes,
    pub purpose: Purpose,
}

pub trait Transport {
    /// Starts to move a message. It fails if there is no route.
    fn send(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error>;

    /// Starts to move data into a window.
    fn put(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.send(now, transfer)
    }

    /// Starts to move data out of a window, whose host has been asked for it.
    fn get(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.send(now, transfer)
    }

    /// A message has met its receive. It `was_expected` if the receive came first.
    fn matched(&mut self, _purpose: Purpose, _protocol: Protocol, _was_expected: bool) {}

    /// The payload of all transfers that have started.
    fn bytes_sent(&self) -> Bytes;

    /// The payload of all that have arrived.
    fn bytes_delivered(&self) -> Bytes;

    /// When [`Self::advance`] next has something to do.
    fn next_change(&mut self) -> Option<Picos>;

    /// Moves on to `now`, which is at most [`Self::next_change`], and appends the ids of what has arrived.
    /// It fails if a link is turned off under a transfer.
    fn advance(&mut self, now: Picos, delivered: &mut Vec<u32>) -> Result<(), Error>;

    /// Adds what this layer and those beneath it have seen.
    fn describe(&self, _profile: &mut NetworkProfile) {}
}
