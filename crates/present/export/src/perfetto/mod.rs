//! Perfetto's protobuf trace: a track for each thread, with slices, a flow for each message, and the samples.

mod proto;
mod samples;

use std::fs::File;
use std::io::{self, Write};

use rankscope_analysis::CallPaths;
use rankscope_format::{Op, Run, SiteId};
use rankscope_wait_states::MatchedMessage;
use rustc_hash::FxHashSet;

use crate::names::SliceNames;
use crate::operations::CallSummary;
use crate::protobuf::ProtobufWriter;
use crate::slices::{self, ArrowSink, SliceSink, SliceSubject, TrackPoint};
use crate::{ExportFailure, ExportTask};
use proto::{annotation, event, interned, packet, track};

const ROOT_TRACK: u64 = 1;
const BUFFER: usize = 1 << 16;

/// The arguments of slices, numbered as they are interned.
#[derive(Clone, Copy)]
enum ArgumentKey {
    Peer = 1,
    Tag,
    Bytes,
    FailedPolls,
    Value,
    NeverReturned,
}

const KEYS: [&str; 6] = ["peer", "tag", "bytes", "failed_polls", "value", "never_returned"];

/// The interned names that come before those of [`SliceNames`]. Ids count from 1.
const SENT: u32 = 1;
const RECEIVED: u32 = 2;
const FIRST_NAME: u32 = 3;

struct PerfettoWriter<'a> {
    run: &'a Run,
    names: SliceNames<'a>,
    file: File,
    buffer: ProtobufWriter,
    tracks: FxHashSet<u64>,
    flows: u64,
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let (run, file) = (task.run, File::create_new(task.folder.join(task.name))?);
    let (buffer, tracks) = Default::default();
    let mut writer = PerfettoWriter { run, names: SliceNames::of(run), file, buffer, tracks, flows: 0 };
    writer.begin_trace();
    let clock = slices::draw(run, &mut writer, task.progress)?;
    writer.file.write_all(&writer.buffer.0)?;
    samples::write(run, &clock, &mut writer.file)
}

fn add_packet(buffer: &mut ProtobufWriter, flags: u32, fill: impl FnOnce(&mut ProtobufWriter)) {
    buffer.message(proto::TRACE_PACKET, |fields| {
        fill(fields.number(packet::TRUSTED_PACKET_SEQUENCE_ID, 1u32).number(packet::SEQUENCE_FLAGS, flags));
    });
}

fn intern(data: &mut ProtobufWriter, table: u32, iid: u32, name: &str) {
    data.message(table, |entry| _ = entry.number(interned::IID, iid).text(interned::NAME, name));
}

fn annotate(fields: &mut ProtobufWriter, key: ArgumentKey, value: Option<i64>) {
    if let Some(value) = value {
        fields.message(event::DEBUG_ANNOTATIONS, |argument| {
            argument.number(annotation::NAME_IID, key as u32).number(annotation::INT_VALUE, value as u64);
        });
    }
}

/// Each name has a category with the same id.
fn name(fields: &mut ProtobufWriter, iid: u32) -> &mut ProtobufWriter {
    fields.number(event::NAME_IID, iid).number(event::CATEGORY_IIDS, iid)
}

impl PerfettoWriter<'_> {
    fn begin_trace(&mut self) {
        let (run, places) = (self.run, CallPaths::of(self.run));
        let names = self.names.all.iter().map(|name| (name.text, name.role.name()));
        let names = [("Message sent", "message"), ("Message received", "message")].into_iter().chain(names);
        add_packet(&mut self.buffer, packet::SEQ_INCREMENTAL_STATE_CLEARED, |fields| {
            fields.message(packet::INTERNED_DATA, |data| {
                for (iid, (name, category)) in (SENT..).zip(names) {
                    intern(data, interned::EVENT_NAMES, iid, name);
                    intern(data, interned::EVENT_CATEGORIES, iid, category);
                }
                (1..)
                    .zip(KEYS)
                    .for_each(|(iid, key)| intern(data, interned::DEBUG_ANNOTATION_NAMES, iid, key));
                for site in 0..run.sites.len() as u32 {
                    let place = &places.path(SiteId(site)).place;
                    data.message(interned::SOURCE_LOCATIONS, |entry| {
                        entry.number(interned::IID, site + 1);
                        place.file.iter().for_each(|file| _ = entry.text(interned::NAME, file));
                        place.code().iter().for_each(|code| _ = entry.text(interned::FUNCTION_NAME, code));
                        place.line.iter().for_each(|&line| _ = entry.number(interned::LINE_NUMBER, line));
                    });
                }
            });
        });
        add_packet(&mut self.buffer, 0, |fields| {
            fields.message(packet::TRACK_DESCRIPTOR, |root| {
                root.number(track::UUID, ROOT_TRACK).text(track::NAME, "Ranks");
                root.number(track::CHILD_ORDERING, track::EXPLICIT);
            });
        });
    }

    fn track(&mut self, TrackPoint { rank, thread, .. }: TrackPoint) -> u64 {
        let uuid = (u64::from(rank.0) + 1) << 32 | u64::from(thread);
        if self.tracks.insert(uuid) {
            let name =
                if thread == 0 { format!("Rank {rank}") } else { format!("Rank {rank}, thread {thread}") };
            // The order is a positive 32-bit number, and ranks take up to 24 bits.
            let order = rank.0 << 7 | thread.min(127);
            add_packet(&mut self.buffer, 0, |fields| {
                fields.message(packet::TRACK_DESCRIPTOR, |fields| {
                    fields.number(track::UUID, uuid).number(track::PARENT_UUID, ROOT_TRACK);
                    fields.text(track::NAME, &name).number(track::SIBLING_ORDER_RANK, order);
                });
            });
        }
        uuid
    }

    fn event(
        &mut self,
        point: TrackPoint,
        kind: u32,
        fill: impl FnOnce(&mut ProtobufWriter),
    ) -> io::Result<()> {
        let uuid = self.track(point);
        add_packet(&mut self.buffer, packet::SEQ_NEEDS_INCREMENTAL_STATE, |fields| {
            fields.number(packet::TIMESTAMP, point.at).message(packet::TRACK_EVENT, |fields| {
                fill(fields.number(event::TYPE, kind).number(event::TRACK_UUID, uuid));
            });
        });
        if self.buffer.0.len() >= BUFFER {
            self.file.write_all(&self.buffer.0)?;
            self.buffer.0.clear();
        }
        Ok(())
    }

    fn named(&mut self, point: TrackPoint, kind: u32, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        let (iid, summary) =
            (FIRST_NAME + self.names.number(subject), CallSummary::of(self.run, point.rank, ops));
        self.event(point, kind, |fields| {
            name(fields, iid);
            if let SliceSubject::Call(site) | SliceSubject::OpenCall(site) = subject {
                fields.number(event::SOURCE_LOCATION_IID, site.0 + 1);
            }
            match subject {
                SliceSubject::Call(_) => {
                    annotate(fields, ArgumentKey::Peer, summary.peer.map(|peer| peer.0.into()));
                    annotate(fields, ArgumentKey::Tag, summary.tag.map(i64::from));
                    annotate(
                        fields,
                        ArgumentKey::Bytes,
                        Some(summary.bytes.0 as i64).filter(|&bytes| bytes != 0),
                    );
                }
                SliceSubject::OpenCall(_) => annotate(fields, ArgumentKey::NeverReturned, Some(1)),
                SliceSubject::Polls => {
                    annotate(fields, ArgumentKey::FailedPolls, Some(summary.failed_polls as i64))
                }
                SliceSubject::Event(_, value) => annotate(fields, ArgumentKey::Value, Some(value.into())),
                _ => {}
            }
        })
    }
}

impl SliceSink for PerfettoWriter<'_> {
    fn begin(&mut self, point: TrackPoint, subject: SliceSubject, ops: &[Op]) -> io::Result<()> {
        self.named(point, event::TYPE_SLICE_BEGIN, subject, ops)
    }

    fn end(&mut self, point: TrackPoint, _: SliceSubject, _: &[Op]) -> io::Result<()> {
        self.event(point, event::TYPE_SLICE_END, |_| {})
    }

    fn instant(&mut self, point: TrackPoint, subject: SliceSubject) -> io::Result<()> {
        self.named(point, event::TYPE_INSTANT, subject, &[])
    }
}

impl ArrowSink for PerfettoWriter<'_> {
    /// Both calls are written by the time that their message is matched, so the flow joins two instants in them.
    fn message(&mut self, from: TrackPoint, to: TrackPoint, message: &MatchedMessage) -> io::Result<()> {
        self.flows += 1;
        let flow = self.flows;
        // At the very end of the receiving call, the instant would fall outside it.
        let to = TrackPoint { at: to.at.saturating_sub(1).max(from.at), ..to };
        let ends =
            [(from, SENT, event::FLOW_IDS, to.rank), (to, RECEIVED, event::TERMINATING_FLOW_IDS, from.rank)];
        ends.into_iter().try_for_each(|(point, iid, field, peer)| {
            self.event(point, event::TYPE_INSTANT, |fields| {
                name(fields, iid).fixed(field, flow);
                annotate(fields, ArgumentKey::Peer, Some(peer.0.into()));
                annotate(fields, ArgumentKey::Tag, Some(message.tag.into()));
                annotate(fields, ArgumentKey::Bytes, Some(message.bytes.0 as i64));
            })
        })
    }
}
