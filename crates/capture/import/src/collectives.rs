//! The ops of a collective. OTF2 has its bytes summed over all peers, and a run has those of each.

use std::io;

use rankscope_format::{Action, Bytes, CollectiveKind, Flow, Function, Op, RequestId, WorldRank};
use rankscope_otf2::Otf2Record;
use rankscope_otf2::constants::{COLLECTIVE_ROOT_SELF, collective_op};

use crate::catalogue::{TraceCatalogue, TracingTool};

const EVEN_SHARES: &str =
    "the trace has only the total bytes of collectives such as MPI_Alltoallv, which are spread evenly";

/// What `record` stands for in a call of `function`; nothing if that is no collective, as the freeing of a communicator.
pub fn collective_ops(
    catalogue: &mut TraceCatalogue,
    (me, function): (WorldRank, &Function),
    record: Otf2Record,
    request: Option<RequestId>,
) -> io::Result<Vec<Op>> {
    let (Otf2Record::CollectiveEnd { op, comm, root, sent, received }
    | Otf2Record::CollectiveComplete { op, comm, root, sent, received, .. }) = record
    else {
        return Ok(Vec::new());
    };
    let kind = match function.action {
        Action::Collect(kind) => Some(kind),
        Action::NewComm(_) => Some(CollectiveKind::CommCreate),
        Action::NewWindow => Some(CollectiveKind::WinCreate),
        Action::Start => CollectiveKind::ALL.iter().copied().find(|&kind| collective_op(kind) == Some(op)),
        _ => None,
    };
    let Some(kind) = kind else { return Ok(Vec::new()) };
    let root = match kind.flow() {
        Flow::FromRoot | Flow::ToRoot if root == COLLECTIVE_ROOT_SELF => Some(me),
        Flow::FromRoot | Flow::ToRoot => catalogue.peer(comm, me, root)?,
        _ => None,
    };
    let group = catalogue.peers(comm, me)?;
    let size = group.map_or(1, |group| u64::from(group.len()));
    let position = group.and_then(|group| group.position(me)).map_or(0, |rank| u64::from(rank.0));
    let own = u64::from(kind != CollectiveKind::Exscan);
    let (targets, origins) = match kind.flow() {
        // It writes the sizes of the buffers, on the ranks that ignore them too.
        Flow::FromRoot if catalogue.tool == TracingTool::EzTrace => ((root == Some(me)).into(), 1),
        Flow::ToRoot if catalogue.tool == TracingTool::EzTrace => (1, (root == Some(me)).into()),
        _ if catalogue.tool == TracingTool::EzTrace => (1, 1),
        Flow::FromRoot => (size, 1),
        Flow::ToRoot => (1, size),
        Flow::Prefix => (size.saturating_sub(position + 1) + own, position + own),
        _ => (size, size),
    };
    let each = |bytes: u64, peers: u64| Bytes(bytes.checked_div(peers).unwrap_or(0));
    let share = |by_peer, bytes| if by_peer { each(bytes, size) } else { Bytes::ZERO };
    let (sent_share, received_share) =
        (share(kind.sends_by_peer(), sent), share(kind.receives_by_peer(), received));
    let peers =
        group.filter(|_| sent_share + received_share > Bytes::ZERO).into_iter().flat_map(|it| it.members());
    let mut ops: Vec<_> =
        peers.map(|peer| Op::Share { peer, sent: sent_share, received: received_share }).collect();
    catalogue.shortcomings.sentences.extend((!ops.is_empty()).then_some(EVEN_SHARES));
    let sent = each(sent, if kind.sends_by_peer() { 1 } else { targets });
    let received = each(received, if kind.receives_by_peer() { 1 } else { origins });
    ops.insert(0, Op::Collective { comm: catalogue.comm(comm, me)?, kind, root, sent, received, request });
    Ok(ops)
}
