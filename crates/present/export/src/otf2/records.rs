//! The records of messages and collectives, which go between a call's `Enter` and `Leave`.

use std::io;

use rankscope_format::{CollectiveKind, CommId, Flow, Op, OpenRequests, RequestId, WorldRank};

use super::definitions::Otf2Catalogue;
use super::one_sided::Otf2Windows;
use crate::operations::collective_volume;
use rankscope_otf2::Otf2EventWriter;
use rankscope_otf2::constants::*;

/// Writes a record, if the thread belongs to this pass. Requests are followed on all threads.
macro_rules! record {
    ($events:ident.$kind:ident $arguments:tt) => {
        if let Some(events) = $events {
            events.$kind $arguments?;
        }
    };
}
pub(super) use record;

#[derive(Clone, Copy)]
struct Otf2Collective {
    op: u8,
    root: u32,
    sent: u64,
    received: u64,
}

#[derive(Clone, Copy)]
enum Otf2Request {
    Send,
    Recv(CommId),
    Collective(CommId, Otf2Collective),
}

/// One rank's operations in flight.
pub struct Otf2Records {
    me: WorldRank,
    pending: OpenRequests<Otf2Request>,
    windows: Otf2Windows,
}

fn is_on_window(kind: CollectiveKind) -> bool {
    matches!(kind, CollectiveKind::WinFence | CollectiveKind::WinFree)
}

impl Otf2Records {
    pub fn new(me: WorldRank) -> Self {
        Self { me, pending: OpenRequests::default(), windows: Otf2Windows::default() }
    }

    /// What a call's entry sets off.
    pub fn begin(
        &mut self,
        catalogue: &mut Otf2Catalogue,
        events: Option<&Otf2EventWriter>,
        at: u64,
        ops: &[Op],
    ) -> io::Result<()> {
        for (index, op) in ops.iter().enumerate() {
            match *op {
                Op::Send { comm, peer, tag, bytes, request, .. } => {
                    let Some(peer) = catalogue.position(comm, self.me, peer) else { continue };
                    match request {
                        None => record!(events.send(at, peer, comm.0, tag as u32, bytes.0)),
                        Some(request) => {
                            self.pending.begin(request, Otf2Request::Send);
                            record!(events.isend(at, peer, comm.0, tag as u32, bytes.0, request.0.into()));
                        }
                    }
                }
                Op::PostRecv { comm, request, .. } if catalogue.is_inside(comm) => {
                    self.pending.begin(request, Otf2Request::Recv(comm));
                    record!(events.irecv_request(at, request.0.into()));
                }
                Op::Collective { comm, kind, request, .. } => {
                    match (self.collective(catalogue, &ops[index..]), request) {
                        (None, _) => {}
                        (Some(_), _) if is_on_window(kind) => record!(events.rma_collective_begin(at)),
                        (Some(_), None) => record!(events.collective_begin(at)),
                        (Some(collective), Some(request)) => {
                            self.pending.begin(request, Otf2Request::Collective(comm, collective));
                            record!(events.collective_request(at, request.0.into()));
                        }
                    }
                }
                Op::Rma { .. } => self.windows.access(catalogue, events, at, self.me, op)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// What has happened by a call's exit.
    pub fn end(
        &mut self,
        catalogue: &mut Otf2Catalogue,
        events: Option<&Otf2EventWriter>,
        at: u64,
        ops: &[Op],
    ) -> io::Result<()> {
        if let [Op::Sync { .. }, ..] = ops {
            self.windows.synchronise(catalogue, events, at, self.me, ops)?;
        }
        for (index, op) in ops.iter().enumerate() {
            match *op {
                Op::Recv { comm, peer, tag, bytes, .. } => {
                    let Some(peer) = catalogue.position(comm, self.me, peer) else { continue };
                    record!(events.recv(at, peer, comm.0, tag as u32, bytes.0));
                }
                Op::Collective { comm, kind, request: None, .. } => {
                    let Some(Otf2Collective { op, root, sent, received }) =
                        self.collective(catalogue, &ops[index..])
                    else {
                        continue;
                    };
                    if !is_on_window(kind) {
                        record!(events.collective_end(at, op, comm.0, root, sent, received));
                    } else if let Some(window) = catalogue.window(comm) {
                        self.windows.complete(events, at, window, None)?;
                        record!(events.rma_collective_end(
                            at,
                            op,
                            RMA_SYNC_LEVEL_PROCESS_AND_MEMORY,
                            window,
                            root,
                            0,
                            0
                        ));
                    }
                }
                _ => op.ends().map_or(Ok(()), |request| self.finish(catalogue, events, at, request, op))?,
            }
        }
        Ok(())
    }

    fn finish(
        &mut self,
        catalogue: &Otf2Catalogue,
        events: Option<&Otf2EventWriter>,
        at: u64,
        request: RequestId,
        op: &Op,
    ) -> io::Result<()> {
        let id = request.0.into();
        match (self.pending.end(op), *op) {
            (None, _) => self.windows.finish_request(events, at, op)?,
            (Some(_), Op::Cancelled { .. }) => record!(events.cancelled(at, id)),
            (Some(Otf2Request::Send), _) => record!(events.isend_complete(at, id)),
            (Some(Otf2Request::Recv(comm)), Op::Received { peer, tag, bytes, .. }) => {
                if let Some(peer) = catalogue.position(comm, self.me, peer) {
                    record!(events.irecv(at, peer, comm.0, tag as u32, bytes.0, id));
                }
            }
            (Some(Otf2Request::Recv(_)), _) => {}
            (Some(Otf2Request::Collective(comm, Otf2Collective { op, root, sent, received })), _) => {
                record!(events.collective_complete(at, op, comm.0, root, sent, received, id));
            }
        }
        Ok(())
    }

    /// The collective that `ops` begins with, if OTF2 can express it.
    fn collective(&self, catalogue: &Otf2Catalogue, ops: &[Op]) -> Option<Otf2Collective> {
        let Op::Collective { comm, kind, root, .. } = ops[0] else { return None };
        let op = collective_op(kind).filter(|_| catalogue.is_inside(comm))?;
        let is_inter = catalogue.run.comms[comm.index()].other_group.is_some();
        let root = match root {
            None if matches!(kind.flow(), Flow::FromRoot | Flow::ToRoot) => COLLECTIVE_ROOT_THIS_GROUP,
            None => UNDEFINED,
            Some(root) if is_inter && root == self.me => COLLECTIVE_ROOT_SELF,
            Some(root) => catalogue.position(comm, self.me, root)?,
        };
        let (sent, received) = collective_volume(catalogue.run, self.me, ops, true);
        Some(Otf2Collective { op, root, sent, received })
    }
}
