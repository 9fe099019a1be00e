//! What is left when nothing moves any more: the prediction, and where each unfinished rank stands.

use rankscope_format::{Awaited, AwaitedKind, Op, OpenCall, WorldRank};

use super::operations::PlayedOperation;
use super::{BackgroundWriter, PlayedRank, PlayerState, ScriptPlayer};
use crate::script::ScriptStep;
use crate::{Error, Prediction};

impl ScriptPlayer<'_> {
    pub(super) fn conclude(self) -> Result<Prediction, Error> {
        let Self { mut ranks, mut stage } = self;
        let mut writer = stage.writer.take().map(BackgroundWriter::finish).transpose()?;
        let reached = ranks.iter().map(|rank| rank.reached).max().unwrap_or_default();
        let duration = reached.nanos() - stage.began.unwrap_or_default().nanos();
        let (original, truncated, stuck, assumptions) = Default::default();
        let site_times = std::mem::take(&mut stage.site_times);
        let mut prediction = Prediction { duration, original, truncated, stuck, assumptions, site_times };
        for rank in &mut ranks {
            let progress = rank.script.progress();
            prediction.original = prediction.original.max(progress.original);
            stage.assumptions = stage.assumptions.and(progress.assumptions);
            let open_calls = if rank.stopped_in != Some(ScriptStep::End) {
                prediction.stuck.push((rank.me, progress.place));
                (0..rank.threads.len()).filter_map(|thread| rank.open_call(&stage, thread)).collect()
            } else if progress.is_truncated {
                prediction.truncated.push(rank.me);
                progress
                    .open_calls
                    .into_iter()
                    .map(|call| OpenCall { enter: rank.reached.nanos(), ..call })
                    .collect()
            } else {
                continue;
            };
            if let Some(writer) = &mut writer {
                writer.died(rank.me, stage.engine.now().max(reached).nanos(), open_calls);
            }
        }
        prediction.assumptions = stage.assumptions.list();
        if let Some(mut writer) = writer {
            prediction.assumptions.iter().try_for_each(|assumption| writer.note(assumption.text()))?;
            writer.network(&stage.engine.profile())?;
            writer.finish()?;
        }
        Ok(prediction)
    }
}

impl PlayedRank<'_> {
    fn open_call(&mut self, stage: &PlayerState, thread: usize) -> Option<OpenCall> {
        let (state, event) = (&self.threads[thread], &self.script.call(thread).event);
        let enter = state.entered?.nanos();
        let is_pending = |begun: &&PlayedOperation| {
            begun.request.is_some_and(|request| stage.engine.outcome(request).is_none())
        };
        let pending = state.awaited.iter().map(|(begun, _)| begun).filter(is_pending);
        let awaited = pending.filter_map(|begun| stage.describe(self.me, begun)).collect();
        Some(OpenCall::new(event.thread, event.site, enter, awaited))
    }
}

impl PlayerState<'_> {
    fn describe(&self, me: WorldRank, begun: &PlayedOperation) -> Option<Awaited> {
        let op = begun.op?;
        let (kind, comm, collective) = match op {
            Op::Send { comm, .. } => (AwaitedKind::Send, comm, None),
            Op::Recv { comm, .. } | Op::PostRecv { comm, .. } | Op::Probe { comm, .. } => {
                (AwaitedKind::Recv, comm, None)
            }
            Op::Collective { comm, kind, .. } => (AwaitedKind::Collective, comm, Some((kind, begun.number))),
            Op::Rma { window, .. } | Op::Sync { window, .. } => (AwaitedKind::Window, window, None),
            _ => return None,
        };
        let (comm, (peer, tag)) = (&self.tables.comms[comm.index()], op.partner()?);
        let is_in_first = || self.tables.groups[comm.group.index()].position(me).is_some();
        let peers = comm.other_group.filter(|_| is_in_first()).unwrap_or(comm.group);
        Some(Awaited { kind, comm_key: comm.key, peers, peer, tag, collective, request: op.begins() })
    }
}
