//! Where a rank keeps its pending ops. A round goes through those of all ranks twice, and with many ranks they do not stay in
//! the cache meanwhile, so they are kept small.

use std::ops::{Index, IndexMut};

use rankscope_format::{Bytes, CommId, Nanos, SendMode, SiteId, WorldRank};

use super::AlignedEvent;
use crate::matching::{MatchOutcome, NoPartner};
use crate::{CommOperation, OperationKind, TimedCall};

/// An [`AlignedEvent`] of the same rank.
#[derive(Clone, Copy)]
pub struct EndingCall {
    pub enter: Nanos,
    pub exit: Nanos,
    pub site: SiteId,
    number: u32,
    pub thread: u16,
    has_number: bool,
    pub timed: bool,
    /// It is being kept from a decision until the answer comes.
    pub holds: bool,
}

impl EndingCall {
    #[inline(always)]
    pub fn of(&AlignedEvent { call, exit, number, timed }: &AlignedEvent, holds: bool) -> Self {
        let (TimedCall { enter, thread, site, .. }, has_number) = (call, number.is_some());
        Self {
            enter,
            exit,
            site,
            number: number.unwrap_or(0),
            thread: thread as u16,
            has_number,
            timed,
            holds,
        }
    }

    #[inline(always)]
    pub fn call(&self, rank: WorldRank) -> TimedCall {
        TimedCall { enter: self.enter, rank, thread: self.thread.into(), site: self.site }
    }

    #[inline(always)]
    pub fn number(&self) -> Option<u32> {
        self.has_number.then_some(self.number)
    }
}

/// Which of the two things that an operation awaits has happened. With the second it is resolved.
#[derive(Clone, Copy)]
pub enum OpStage {
    Open,
    /// See [`MatchAnswer::idle`](crate::matching::MatchAnswer::idle).
    Answered {
        outcome: MatchOutcome,
        idle: bool,
    },
    EndedIn(EndingCall),
    /// It was freed, or has no end that could wait.
    EndedUnseen,
    Resolved,
}

impl OpStage {
    pub const HIDDEN: Self = Self::Answered { outcome: MatchOutcome::Absent(NoPartner::Hidden), idle: false };
}

pub struct PendingOp {
    /// The fields of a [`CommOperation`].
    pub kind: OperationKind,
    enter: Nanos,
    thread: u16,
    site: SiteId,
    pub comm: CommId,
    pub peer: Option<WorldRank>,
    tag: Option<i32>,
    pub bytes: Bytes,

    pub mode: SendMode,
    /// It is a fence that follows another.
    pub closes_epoch: bool,
    pub stage: OpStage,
}

impl PendingOp {
    #[inline(always)]
    pub fn operation(&self, rank: WorldRank) -> CommOperation {
        let Self { kind, enter, thread, site, comm, peer, tag, bytes, .. } = *self;
        CommOperation {
            kind,
            call: TimedCall { enter, rank, thread: thread.into(), site },
            comm,
            peer,
            tag,
            bytes,
        }
    }
}

#[derive(Default)]
pub struct PendingOpTable {
    ops: Vec<PendingOp>,
    resolved: Vec<u32>,
}

impl PendingOpTable {
    /// Returns the operation's number, which is used again once it has been resolved.
    #[inline(always)]
    pub fn open(&mut self, CommOperation { kind, call, comm, peer, tag, bytes }: CommOperation) -> u32 {
        let (TimedCall { enter, thread, site, .. }, mode, stage) = (call, SendMode::Standard, OpStage::Open);
        let thread = thread as u16;
        let opened = move || PendingOp {
            kind,
            enter,
            thread,
            site,
            comm,
            peer,
            tag,
            bytes,
            mode,
            closes_epoch: false,
            stage,
        };
        let Some(number) = self.resolved.pop() else {
            self.ops.push(opened());
            return self.ops.len() as u32 - 1;
        };
        self[number] = opened();
        number
    }

    /// The operation stays readable until the next is opened.
    #[inline(always)]
    pub fn resolve(&mut self, number: u32) -> &PendingOp {
        self.resolved.push(number);
        self[number].stage = OpStage::Resolved;
        &self[number]
    }

    /// With their numbers, and those that are resolved too.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &PendingOp)> {
        (0..).zip(&self.ops)
    }

    /// Brings them into the cache. Loads in order overlap, and those of the answers would each wait for memory.
    pub fn preload(&self) {
        std::hint::black_box(
            self.ops.iter().fold(0, |bits, op| bits ^ op.thread ^ u16::from(op.peer.is_some())),
        );
    }
}

impl Index<u32> for PendingOpTable {
    type Output = PendingOp;

    #[inline(always)]
    fn index(&self, number: u32) -> &PendingOp {
        &self.ops[number as usize]
    }
}

impl IndexMut<u32> for PendingOpTable {
    #[inline(always)]
    fn index_mut(&mut self, number: u32) -> &mut PendingOp {
        &mut self.ops[number as usize]
    }
}
