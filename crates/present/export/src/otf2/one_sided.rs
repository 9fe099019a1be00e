//! The records of one-sided operations and of their synchronisation.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use rankscope_format::{Op, OpenRequests, RmaKind, RmaSyncKind, WorldRank};
use rustc_hash::FxHashMap;

use super::definitions::Otf2Catalogue;
use super::records::record;
use rankscope_otf2::Otf2EventWriter;
use rankscope_otf2::constants::*;

/// Each window and target has a block of matching ids, so that its incomplete operations are one range.
/// The first block is for operations with a request, which have its id.
const BLOCK: u64 = 1 << 36;

/// One rank's windows. Windows, targets and groups have OTF2's numbers here.
#[derive(Default)]
pub struct Otf2Windows {
    /// By window and target.
    next_ids: FxHashMap<(u32, u32), u64>,
    incomplete: BTreeMap<(u32, u32), Range<u64>>,
    requests: OpenRequests<u32>,
    /// The group of each window's latest `Post` and `Start`.
    epochs: FxHashMap<(u32, u8), u32>,
}

impl Otf2Windows {
    pub fn access(
        &mut self,
        catalogue: &Otf2Catalogue,
        events: Option<&Otf2EventWriter>,
        at: u64,
        me: WorldRank,
        op: &Op,
    ) -> io::Result<()> {
        let Op::Rma { window, kind, target, written, read, request } = *op else { return Ok(()) };
        let Some((window, target)) = catalogue.window(window).zip(catalogue.position(window, me, target))
        else {
            return Ok(());
        };
        let id = if let Some(request) = request {
            self.requests.begin(request, window);
            request.0.into()
        } else {
            let block = (self.next_ids.len() as u64 + 1) * BLOCK;
            let next = self.next_ids.entry((window, target)).or_insert(block);
            let id = std::mem::replace(next, *next + 1);
            self.incomplete.entry((window, target)).or_insert(id..id).end = *next;
            id
        };
        let atomic = match kind {
            RmaKind::Put => {
                return events.map_or(Ok(()), |events| events.put(at, window, target, written.0, id));
            }
            RmaKind::Get => {
                return events.map_or(Ok(()), |events| events.get(at, window, target, read.0, id));
            }
            RmaKind::Accumulate => RMA_ATOMIC_TYPE_ACCUMULATE,
            RmaKind::GetAccumulate | RmaKind::FetchAndOp => RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE,
            RmaKind::CompareAndSwap => RMA_ATOMIC_TYPE_COMPARE_AND_SWAP,
        };
        record!(events.atomic(at, window, target, atomic, written.0, read.0, id));
        Ok(())
    }

    pub fn finish_request(&mut self, events: Option<&Otf2EventWriter>, at: u64, op: &Op) -> io::Result<()> {
        if let Some((request, window)) = op.ends().zip(self.requests.end(op)) {
            record!(events.rma_complete(at, window, request.0.into()));
        }
        Ok(())
    }

    /// Completes the operations without a request, at one target or at all.
    pub fn complete(
        &mut self,
        events: Option<&Otf2EventWriter>,
        at: u64,
        window: u32,
        target: Option<u32>,
    ) -> io::Result<()> {
        let keys = (window, target.unwrap_or(0))..=(window, target.unwrap_or(u32::MAX));
        while let Some((&key, ids)) = self.incomplete.range(keys.clone()).next() {
            for id in ids.clone() {
                record!(events.rma_complete(at, window, id));
            }
            self.incomplete.remove(&key);
        }
        Ok(())
    }

    /// `ops` are all those of one synchronising call.
    pub fn synchronise(
        &mut self,
        catalogue: &mut Otf2Catalogue,
        events: Option<&Otf2EventWriter>,
        at: u64,
        me: WorldRank,
        ops: &[Op],
    ) -> io::Result<()> {
        let Op::Sync { window: comm, kind, peer } = ops[0] else { return Ok(()) };
        let Some(window) = catalogue.window(comm) else { return Ok(()) };
        let target = peer.and_then(|peer| catalogue.position(comm, me, peer));
        let remote = target.unwrap_or(UNDEFINED);
        if matches!(
            kind,
            RmaSyncKind::Complete | RmaSyncKind::Unlock | RmaSyncKind::Flush | RmaSyncKind::FlushLocal
        ) {
            self.complete(events, at, window, target)?;
        }
        match kind {
            RmaSyncKind::Post | RmaSyncKind::Start => {
                let member = |op: &Op| if let Op::Sync { peer, .. } = *op { peer } else { None };
                let group = catalogue.group(ops.iter().filter_map(member).collect());
                self.epochs.insert((window, kind as u8), group);
                record!(events.group_sync(at, RMA_SYNC_LEVEL_NONE, window, group));
            }
            RmaSyncKind::Complete | RmaSyncKind::Wait => {
                let opener = if kind == RmaSyncKind::Wait { RmaSyncKind::Post } else { RmaSyncKind::Start };
                if let Some(group) = self.epochs.remove(&(window, opener as u8)) {
                    record!(events.group_sync(at, RMA_SYNC_LEVEL_PROCESS_AND_MEMORY, window, group));
                }
            }
            RmaSyncKind::LockShared => record!(events.request_lock(at, window, remote, 0, LOCK_SHARED)),
            RmaSyncKind::LockExclusive => record!(events.request_lock(at, window, remote, 0, LOCK_EXCLUSIVE)),
            RmaSyncKind::Unlock => record!(events.release_lock(at, window, remote, 0)),
            RmaSyncKind::Flush | RmaSyncKind::FlushLocal => {
                record!(events.rma_sync(at, window, remote, RMA_SYNC_TYPE_MEMORY))
            }
        }
        Ok(())
    }
}
