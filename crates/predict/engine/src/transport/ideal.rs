//! A network with no latency and unlimited bandwidth.

use rankscope_format::Bytes;
use rankscope_platform::Error;

use super::{HostTransfer, Transport};
use crate::Picos;

#[derive(Default)]
pub struct IdealTransport {
    now: Picos,
    arrived: Vec<u32>,
    sent: Bytes,
    delivered: Bytes,
}

impl Transport for IdealTransport {
    fn send(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.now = now;
        self.sent += transfer.bytes;
        self.arrived.push(transfer.id);
        Ok(())
    }

    fn bytes_sent(&self) -> Bytes {
        self.sent
    }

    fn bytes_delivered(&self) -> Bytes {
        self.delivered
    }

    fn next_change(&mut self) -> Option<Picos> {
        self.arrived.first().map(|_| self.now)
    }

    fn advance(&mut self, _now: Picos, delivered: &mut Vec<u32>) -> Result<(), Error> {
        self.delivered = self.sent;
        delivered.append(&mut self.arrived);
        Ok(())
    }
}
