//! The layer that counts what passes through it.

use std::collections::BTreeMap;

use rankscope_format::{Bytes, Matches, Messages, Moved, NetworkProfile, Protocol, Purpose};
use rankscope_platform::Error;

use super::{HostTransfer, Transport};
use crate::Picos;

/// The most readings of the bytes moved. Past it, every other one is dropped.
const READINGS: usize = 256;

pub struct ProfilingTransport<T> {
    inner: T,
    /// The entry that was used last comes first.
    messages: Vec<Messages>,
    /// By protocol: how many were unexpected, and how many expected.
    matches: [[u64; 2]; Protocol::ALL.len()],
    /// What had moved at the end of each `interval`.
    readings: Vec<Moved>,
    interval: Picos,
}

impl<T: Transport> ProfilingTransport<T> {
    pub fn new(inner: T) -> Self {
        let (messages, matches, readings) = Default::default();
        Self { inner, messages, matches, readings, interval: Picos(1000) }
    }

    #[inline]
    fn count(&mut self, HostTransfer { purpose, bytes, .. }: HostTransfer) {
        if self.messages.first().is_none_or(|first| first.purpose != purpose) {
            let known = self.messages.iter().position(|each| each.purpose == purpose);
            let index = known.unwrap_or_else(|| {
                self.messages.push(Messages { purpose, count: 0, bytes: Bytes::ZERO });
                self.messages.len() - 1
            });
            self.messages.swap(0, index);
        }
        self.messages[0].count += 1;
        self.messages[0].bytes += bytes;
    }

    fn reading(&self) -> Moved {
        Moved { sent: self.bytes_sent(), delivered: self.bytes_delivered() }
    }
}

impl<T: Transport> Transport for ProfilingTransport<T> {
    fn send(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.count(transfer);
        self.inner.send(now, transfer)
    }

    fn put(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.count(transfer);
        self.inner.put(now, transfer)
    }

    fn get(&mut self, now: Picos, transfer: HostTransfer) -> Result<(), Error> {
        self.count(transfer);
        self.inner.get(now, transfer)
    }

    fn matched(&mut self, purpose: Purpose, protocol: Protocol, was_expected: bool) {
        if purpose == Purpose::PointToPoint {
            self.matches[protocol as usize][usize::from(was_expected)] += 1;
        }
        self.inner.matched(purpose, protocol, was_expected);
    }

    fn bytes_sent(&self) -> Bytes {
        self.inner.bytes_sent()
    }

    fn bytes_delivered(&self) -> Bytes {
        self.inner.bytes_delivered()
    }

    fn next_change(&mut self) -> Option<Picos> {
        self.inner.next_change()
    }

    fn advance(&mut self, now: Picos, delivered: &mut Vec<u32>) -> Result<(), Error> {
        while self.interval.0.saturating_mul(self.readings.len() as u64 + 1) < now.0 {
            self.readings.push(self.reading());
            if self.readings.len() == READINGS {
                self.readings = self.readings.iter().skip(1).step_by(2).copied().collect();
                self.interval += self.interval;
            }
        }
        self.inner.advance(now, delivered)
    }

    fn describe(&self, profile: &mut NetworkProfile) {
        let in_order: BTreeMap<_, _> = self.messages.iter().map(|each| (each.purpose, *each)).collect();
        profile.messages = in_order.into_values().collect();
        let matches = Protocol::ALL.iter().zip(self.matches).filter(|(_, counts)| *counts != [0, 0]);
        profile.matches = matches
            .map(|(&protocol, [unexpected, expected])| Matches { protocol, expected, unexpected })
            .collect();
        profile.interval = self.interval.nanos();
        profile.moved = self.readings.iter().copied().chain([self.reading()]).collect();
        self.inner.describe(profile);
    }
}
