"""Reads the exports in a folder with other tools' own readers, and prints what each one counts as JSON.

read_exports.py FOLDER FORMAT...
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import duckdb
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent


class Counts:
    def __init__(self):
        self.names = defaultdict(Counter)
        self.messages = Counter()
        self.records = Counter()

    def message(self, sender, receiver, size):
        self.messages[f"{sender}>{receiver}"] += 1
        self.messages[f"{sender}>{receiver} bytes"] += size


def printed(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and not done.stderr, f"{command}: {done.stderr}{done.stdout[-2000:]}"
    assert not re.search("[\x00-\x08\x0b-\x1f]|INVALID", done.stdout), done.stdout[-2000:]
    return done.stdout.split("\n")


def otf2(path, counts):
    """Also matches the messages, as its readers must, and checks that regions nest."""
    stacks, channels, latest = defaultdict(list), defaultdict(lambda: ([], [])), {}
    printed("otf2-print", "-Werror", "-G", path / "traces.otf2")
    for line in printed("otf2-print", "-Werror", path / "traces.otf2"):
        if polls := re.search(r'"failed_polls" <\d+>; INT64; (\d+)', line):
            counts.records["failed polls"] += int(polls[1])
        if not (found := re.match(r"([A-Z_]+) +(\d+) +(\d+) *(.*)", line)):
            continue
        record, location, time, rest = found[1], int(found[2]), int(found[3]), found[4]
        rank = location % 2**32
        assert time >= latest.get(location, 0), line
        latest[location] = time
        counts.records[record] += 1
        if record == "ENTER":
            stacks[location].append(rest)
            counts.names[rank][re.fullmatch(r'Region: "(.*)" <\d+>', rest)[1]] += 1
        elif record == "LEAVE":
            assert stacks[location].pop() == rest, line
        elif record in ("MPI_SEND", "MPI_ISEND", "MPI_RECV", "MPI_IRECV"):
            fields = re.search(r"<(\d+)>\), Communicator: .* <(\d+)>, Tag: (\d+), Length: (\d+)", rest)
            peer, comm, tag, size = map(int, fields.groups())
            received = record.endswith("RECV")
            channels[(peer, rank, comm, tag) if received else (rank, peer, comm, tag)][received].append(size)
        elif record == "MPI_COLLECTIVE_END":
            sent, received = re.search(r"Sent: (\d+), Received: (\d+)", rest).groups()
            counts.records.update(
                {"collective bytes sent": int(sent), "collective bytes received": int(received)}
            )
    assert not any(stacks.values())
    for (sender, receiver, _, _), (sent, received) in channels.items():
        for size in received[: len(sent)]:
            counts.message(sender, receiver, size)


def paje(path, counts):
    def rank(container):
        return int(re.fullmatch(r"rank-(\d+)\.\d+", container)[1])

    times = [
        float(line.split()[1]) for line in path.read_text().split("\n") if re.match(r"([5-9]|1[01]) ", line)
    ]
    assert times == sorted(times)
    for line in printed("pj_dump", "--user-defined", path):
        fields = line.split(", ")
        if fields[0] in ("State", "Event"):
            counts.names[rank(fields[1])][fields[7 if fields[0] == "State" else 4]] += 1
        elif fields[0] == "Link":
            assert float(fields[5]) >= 0, line
            counts.message(rank(fields[7]), rank(fields[8]), int(fields[10]))


def perfetto_samples(packets):
    """How many samples each function has on its stack."""
    data = [packet.interned_data for packet in packets]
    names = {entry.iid: entry.str.decode() for each in data for entry in each.function_names}
    frames = {entry.iid: names[entry.function_name_id] for each in data for entry in each.frames}
    stacks = {entry.iid: entry.frame_ids for each in data for entry in each.callstacks}
    samples = [packet.perf_sample for packet in packets if packet.HasField("perf_sample")]
    return Counter(frames[frame] for sample in samples for frame in set(stacks[sample.callstack_iid]))


def perfetto(path, counts):
    packets = Trace.FromString(path.read_bytes()).packet
    names = {entry.iid: entry.name for entry in packets[0].interned_data.event_names}
    keys = {entry.iid: entry.name for entry in packets[0].interned_data.debug_annotation_names}
    counts.records.update({f"samples in {name}": count for name, count in perfetto_samples(packets).items()})
    ranks, depths, latest, flows = {}, Counter(), Counter(), {}
    for packet in packets:
        if packet.track_descriptor.parent_uuid:
            ranks[packet.track_descriptor.uuid] = int(
                re.match(r"Rank (\d+)", packet.track_descriptor.name)[1]
            )
        if not packet.HasField("track_event"):
            continue
        event, track = packet.track_event, packet.track_event.track_uuid
        arguments = {keys[argument.name_iid]: argument.int_value for argument in event.debug_annotations}
        if event.flow_ids:
            flows[event.flow_ids[0]] = ranks[track], packet.timestamp
        elif event.terminating_flow_ids:
            sender, sent = flows.pop(event.terminating_flow_ids[0])
            assert sent <= packet.timestamp
            counts.message(sender, ranks[track], arguments["bytes"])
        else:
            depths[track] += {TrackEvent.TYPE_SLICE_BEGIN: 1, TrackEvent.TYPE_SLICE_END: -1}.get(
                event.type, 0
            )
            assert depths[track] >= 0 and packet.timestamp >= latest[track]
            latest[track] = packet.timestamp
            counts.records["failed polls"] += arguments.get("failed_polls", 0)
            if event.type != TrackEvent.TYPE_SLICE_END:
                counts.names[ranks[track]][names[event.name_iid]] += 1
    assert not flows and not any(depths.values())


def tables(path, counts):
    database = duckdb.connect()
    for file in path.iterdir():
        database.execute(f"create view {file.stem} as from '{file}'")

    def rows(query):
        return database.execute(query).fetchall()

    calls = "select rank, function from events where kind in ('call', 'open')"
    for rank, name in rows(f"{calls} union all select rank, name from regions"):
        counts.names[int(rank)][name] += 1
    for sender, receiver, size in rows("select sender, receiver, bytes from messages"):
        counts.message(sender, receiver, size)
    for key, query in {
        "failed polls": "sum(count::bigint) from events where kind = 'polls'",
        "event bytes": "sum(bytes::bigint) from events",
        "total bytes": "sum(bytes) from totals join sites using (site) join ranks using (rank)",
        "total calls": "sum(count) from totals",
        "traffic rows": "count(*) from traffic",
        "waiting": "sum(time_ns::bigint) from waits",
    }.items():
        counts.records[key] = rows(f"select {query}")[0][0] or 0


def read(folder, name):
    counts = Counts()
    {"otf2": otf2, "paje": paje, "perfetto": perfetto, "csv": tables, "parquet": tables}[name](
        folder / name, counts
    )
    return vars(counts)


json.dump({name: read(Path(sys.argv[1]), name) for name in sys.argv[2:]}, sys.stdout)
