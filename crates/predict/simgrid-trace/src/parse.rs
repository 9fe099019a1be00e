//! From the words of a line to an action.

use rankscope_format::{CollectiveKind, SendMode};

use crate::error::quote;
use crate::fields::{LineFields, ParseCause};
use crate::{MAX_MESSAGE_BYTES, RequestKey, TraceAction, TraceCollective};

/// The size of each of SimGrid's datatypes on x86-64, by its code.
const TYPE_BYTES: [u8; 60] = [
    8, 4, 1, 2, 8, 4, 1, 8, 1, 1, 2, 4, 8, 8, 16, 4, 1, 1, 2, 4, 8, 1, 2, 4, 8, 8, 16, 32, 8, 8, 8, 16, 16,
    8, 8, 8, 16, 16, 4, 4, 8, 16, 8, 16, 16, 4, 2, 4, 8, 16, 32, 1, 8, 16, 32, 0, 0, 1, 8, 8,
];
/// SimGrid writes this for both `MPI_ANY_SOURCE` and `MPI_PROC_NULL`.
const UNDEFINED: i32 = -333;
const ANY_TAG: i32 = -444;
const ANY_SOURCE: i32 = -555;
const PROC_NULL: i32 = -666;

/// The bytes of an element. A derived or null type has no size in a trace.
type ElementWidth = Option<u64>;

pub struct ActionParser {
    pub rank: u32,
    ranks: u32,
    /// Of the type that a line may leave out.
    default_width: u8,
}

impl ActionParser {
    pub fn new(rank: u32, ranks: u32) -> Self {
        Self { rank, ranks, default_width: 1 }
    }

    /// `fields` follow the rank. A line that has no bearing on time gives `None`.
    #[inline]
    pub fn action(&mut self, mut fields: LineFields) -> Result<Option<TraceAction>, ParseCause> {
        let fields = &mut fields;
        let word = fields.next().ok_or("the line ends before the action")?;
        let lower = word.iter().any(u8::is_ascii_uppercase).then(|| word.to_ascii_lowercase());
        let action = match lower.as_deref().unwrap_or(word) {
            b"compute" => fields.amount("number of flops").map(|flops| TraceAction::Compute { flops }),
            b"sleep" => fields.amount("number of seconds").map(|seconds| TraceAction::Sleep { seconds }),
            b"send" => self.send(fields, SendMode::Standard, true),
            b"isend" => self.send(fields, SendMode::Standard, false),
            b"ssend" => self.send(fields, SendMode::Synchronous, true),
            b"issend" => self.send(fields, SendMode::Synchronous, false),
            b"bsend" => self.send(fields, SendMode::Buffered, true),
            b"ibsend" => self.send(fields, SendMode::Buffered, false),
            b"recv" => self.receive(fields, true),
            b"irecv" => self.receive(fields, false),
            b"sendrecv" => self.exchange(fields),
            b"wait" => key(fields).map(TraceAction::Wait),
            b"test" => key(fields).map(TraceAction::Test),
            b"waitall" => return Ok(Some(TraceAction::WaitAll)),
            b"init" => {
                self.default_width = if fields.has_more() { 8 } else { 1 };
                return Ok(Some(TraceAction::Init));
            }
            b"finalize" => Ok(TraceAction::Finalize),
            b"location" | b"comm_size" | b"comm_split" | b"comm_dup" => return Ok(None),
            name => {
                let kind = collective_kind(name).ok_or_else(|| unknown(word))?;
                self.collective(kind, fields).map(|collective| TraceAction::Collective(Box::new(collective)))
            }
        };
        match (action, fields.next()) {
            (Ok(action), None) => Ok(Some(action)),
            (Ok(_), Some(extra)) => {
                Err(format!("{} has an argument too many: {}", quote(word), quote(extra)))
            }
            (Err(cause), _) => Err(format!("in {}, {cause}", quote(word))),
        }
    }

    #[inline]
    fn send(
        &self,
        fields: &mut LineFields,
        mode: SendMode,
        is_blocking: bool,
    ) -> Result<TraceAction, ParseCause> {
        let (written, tag) = (fields.integer("destination")?, fields.integer("tag")?);
        let target = match written {
            UNDEFINED | PROC_NULL => None,
            rank => Some(self.member(rank, "destination")?),
        };
        let bytes = size(count(fields, "count")?, self.width(fields)?)?;
        let request = (!is_blocking).then_some(RequestKey { source: self.rank as i32, target: written, tag });
        Ok(TraceAction::Send { target, tag, bytes, mode, request })
    }

    #[inline]
    fn receive(&self, fields: &mut LineFields, is_blocking: bool) -> Result<TraceAction, ParseCause> {
        let (written, tag) = (fields.integer("source")?, fields.integer("tag")?);
        fields.whole("count")?;
        self.width(fields)?;
        let request = (!is_blocking).then_some(RequestKey { source: written, target: self.rank as i32, tag });
        Ok(TraceAction::Recv { source: self.source(written)?, tag: (tag != ANY_TAG).then_some(tag), request })
    }

    fn exchange(&self, fields: &mut LineFields) -> Result<TraceAction, ParseCause> {
        let sent = count(fields, "send count")?;
        let target = self.member(fields.integer("destination")?, "destination")?;
        fields.whole("receive count")?;
        let source = self.source(fields.integer("source")?)?;
        let bytes = size(sent, self.width(fields)?)?;
        self.width(fields)?;
        Ok(TraceAction::SendRecv { target, bytes, source })
    }

    fn collective(
        &self,
        kind: CollectiveKind,
        fields: &mut LineFields,
    ) -> Result<TraceCollective, ParseCause> {
        use CollectiveKind::*;
        let (sent_to, received_from) = (Vec::new(), Vec::new());
        let mut call =
            TraceCollective { kind, root: None, sent: 0, received: 0, sent_to, received_from, flops: 0.0 };
        let me = self.rank as usize;
        match kind {
            Bcast | Reduce | Allreduce | Scan | Exscan => {
                let elements = count(fields, "count")?;
                if kind != Bcast {
                    call.flops = fields.amount("number of flops")?;
                }
                if matches!(kind, Bcast | Reduce) {
                    call.root = self.root(fields)?;
                }
                call.sent = size(elements, self.width(fields)?)?;
                call.received = call.sent;
            }
            Gather | Scatter | Allgather | Alltoall => {
                let is_rooted = matches!(kind, Gather | Scatter);
                let sent = count(fields, "send count")?;
                // SimGrid leaves a receive count of 0 out, and always writes both types.
                let is_one_short = fields.clone().count() == 2 + usize::from(is_rooted);
                let is_left_out = is_one_short && count(&mut fields.clone(), "receive count") != Ok(sent);
                let received = if is_left_out { 0 } else { count(fields, "receive count")? };
                if is_rooted {
                    call.root = self.root(fields)?;
                }
                let (sent, received) = (size(sent, self.width(fields)?), size(received, self.width(fields)?));
                let is_root = call.root == Some(self.rank);
                // Where both sides count they are equal, but for one that is in place or of a derived type.
                call.sent = match (sent, received) {
                    (sent, _) if kind == Gather && !is_root => sent?,
                    (_, received) if kind == Scatter && !is_root => received?,
                    (sent, Ok(0)) => sent?,
                    (Ok(0) | Err(_), received) => received?,
                    (Ok(sent), _) if kind == Scatter => sent,
                    (Ok(sent), received) => received.map_or(sent, |received| sent.min(received)),
                };
                call.received = call.sent;
            }
            Gatherv | Allgatherv => {
                let (sent, received) = (count(fields, "send count")?, self.counts(fields)?);
                if kind == Gatherv {
                    call.root = self.root(fields)?;
                }
                let left = fields.clone().count();
                let has_types = kind == Gatherv || left <= 2 || left != self.ranks as usize;
                let widths = self.widths(fields, has_types)?;
                if kind == Allgatherv && fields.has_more() {
                    (0..self.ranks).try_for_each(|_| fields.whole("last displacement").map(drop))?;
                }
                if call.root.is_none_or(|root| root == self.rank) {
                    call.received_from = sizes(received, widths.1)?;
                    call.sent = call.received_from[me];
                } else {
                    call.sent = size(sent, widths.0)?;
                }
            }
            Scatterv => {
                let (sent, received) = (self.counts(fields)?, count(fields, "receive count")?);
                call.root = self.root(fields)?;
                let widths = self.widths(fields, true)?;
                if call.root == Some(self.rank) {
                    call.sent_to = sizes(sent, widths.0)?;
                    call.received = call.sent_to[me];
                } else {
                    call.received = size(received, widths.1)?;
                }
            }
            Alltoallv => {
                fields.whole("total sent")?;
                let sent = self.counts(fields)?;
                fields.whole("total received")?;
                let received = self.counts(fields)?;
                let widths = self.widths(fields, true)?;
                (call.sent_to, call.received_from) = (sizes(sent, widths.0)?, sizes(received, widths.1)?);
            }
            ReduceScatter => {
                // In place of the counts and the flops, SimGrid writes as many zeros as a block has elements.
                let (words, zeros) =
                    (fields.clone().count(), fields.clone().take_while(|word| word == b"0").count());
                if words > 0 && zeros + 1 >= words && words != self.ranks as usize + 2 {
                    return Err(format!(
                        "there are {} zeros and no counts, which is how SimGrid 3.32 wrongly writes \
                         MPI_Reduce_scatter_block. Write that number for each of the {} ranks, then 0 and the \
                         type, or record the program with `rankscope run`",
                        words - 1,
                        self.ranks
                    ));
                }
                let counts = self.counts(fields)?;
                call.flops = fields.amount("number of flops")?;
                call.sent_to = sizes(counts, self.width(fields)?)?;
                call.received = call.sent_to[me];
            }
            _ => {}
        }
        let total = |sizes: &[u64]| sizes.iter().fold(0, |sum: u64, size| sum.saturating_add(*size));
        match (kind, call.root == Some(self.rank)) {
            (Bcast | Scatter, false) => call.sent = 0,
            (Reduce | Gather, false) => call.received = 0,
            _ => {}
        }
        if kind.sends_by_peer() {
            call.sent = total(&call.sent_to);
        }
        if kind.receives_by_peer() {
            call.received = total(&call.received_from);
        }
        Ok(call)
    }

    fn counts(&self, fields: &mut LineFields) -> Result<Vec<u64>, ParseCause> {
        let mut counts = Vec::with_capacity((self.ranks as usize).min(fields.rest().len()));
        for _ in 0..self.ranks {
            let count = count(fields, "count of a rank");
            counts.push(count.map_err(|cause| format!("{cause} (there are {} ranks)", self.ranks))?);
        }
        Ok(counts)
    }

    fn root(&self, fields: &mut LineFields) -> Result<Option<u32>, ParseCause> {
        Ok(Some(if fields.has_more() { self.member(fields.integer("root")?, "root")? } else { 0 }))
    }

    #[inline]
    fn source(&self, written: i32) -> Result<Option<u32>, ParseCause> {
        match written {
            UNDEFINED | ANY_SOURCE => Ok(None),
            rank => self.member(rank, "source").map(Some),
        }
    }

    #[inline]
    fn member(&self, rank: i32, what: &str) -> Result<u32, ParseCause> {
        let member = u32::try_from(rank).ok().filter(|&rank| rank < self.ranks);
        member.ok_or_else(|| format!("the {what} is {rank}, but the ranks are 0 to {}", self.ranks - 1))
    }

    fn widths(
        &self,
        fields: &mut LineFields,
        are_written: bool,
    ) -> Result<(ElementWidth, ElementWidth), ParseCause> {
        let fields = if are_written { fields } else { &mut LineFields::new(b"") };
        Ok((self.width(fields)?, self.width(fields)?))
    }

    #[inline(always)]
    fn width(&self, fields: &mut LineFields) -> Result<ElementWidth, ParseCause> {
        if !fields.has_more() {
            return Ok(Some(self.default_width.into()));
        }
        match fields.integer("datatype")? {
            -1 => Ok(None),
            code => match TYPE_BYTES.get(code as usize) {
                Some(&bytes) => Ok(Some(bytes.into())),
                None => Err(format!("the datatype is {code}, but SimGrid's codes are -1 to 59")),
            },
        }
    }
}

fn key(fields: &mut LineFields) -> Result<RequestKey, ParseCause> {
    let (source, target) = (fields.integer("source")?, fields.integer("destination")?);
    Ok(RequestKey { source, target, tag: fields.integer("tag")? })
}

#[inline]
fn count(fields: &mut LineFields, what: &str) -> Result<u64, ParseCause> {
    let count = fields.whole(what)?;
    u64::try_from(count).map_err(|_| format!("the {what} is negative: {count}"))
}

#[inline]
fn size(count: u64, width: ElementWidth) -> Result<u64, ParseCause> {
    match width {
        _ if count == 0 => Ok(0),
        None => {
            Err("the datatype is a derived one (-1), whose size the trace does not hold. Write the size \
                     in bytes with type 6, or record the program with `rankscope run`"
                .into())
        }
        Some(width) => (count.checked_mul(width).filter(|&bytes| bytes <= MAX_MESSAGE_BYTES))
            .ok_or_else(|| "the message is larger than the limit of 1 PiB".into()),
    }
}

fn sizes(mut counts: Vec<u64>, width: ElementWidth) -> Result<Vec<u64>, ParseCause> {
    for count in &mut counts {
        *count = size(*count, width)?;
    }
    Ok(counts)
}

fn collective_kind(name: &[u8]) -> Option<CollectiveKind> {
    use CollectiveKind::*;
    Some(match name {
        b"barrier" => Barrier,
        b"bcast" => Bcast,
        b"reduce" => Reduce,
        b"allreduce" => Allreduce,
        b"scan" => Scan,
        b"exscan" => Exscan,
        b"gather" => Gather,
        b"gatherv" => Gatherv,
        b"scatter" => Scatter,
        b"scatterv" => Scatterv,
        b"allgather" => Allgather,
        b"allgatherv" => Allgatherv,
        b"alltoall" => Alltoall,
        b"alltoallv" => Alltoallv,
        b"reducescatter" => ReduceScatter,
        _ => return None,
    })
}

#[cold]
fn unknown(word: &[u8]) -> ParseCause {
    let name = word.to_ascii_lowercase();
    let is_written_by_simgrid = name.strip_prefix(b"i").and_then(collective_kind).is_some()
        || name.starts_with(b"win_")
        || ["waitany", "testall", "testany", "testsome", "start", "startall", "isendrecv", "io"]
            .iter()
            .chain(&["put", "get", "accumulate", "get_accumulate", "compare_and_swap"])
            .any(|known| known.as_bytes() == name);
    if is_written_by_simgrid {
        format!(
            "SimGrid writes {} with too little to replay it; record the program with `rankscope run`",
            quote(word)
        )
    } else {
        format!("{} is no action", quote(word))
    }
}
