//! The reader, on files as SimGrid and people write them.

use std::fmt::Write;
use std::fs;

use rankscope_format::{CollectiveKind::*, SendMode};
use rankscope_simgrid_trace::{
    ActionReader, Error, MAX_LINE_BYTES, PendingRequests, RequestKey, SimgridTrace, TraceAction,
};

/// Rank 2 of 4, with every action that SimGrid replays.
const SAMPLE: &str = "0 init\n1 init\n3 init\n2 init\n2 compute 1.23457e+06\n2 sleep 0.0015\n2 recv 1 7 20 1\n\
    2 irecv 1 5 100 0\n2 isend 3 5 100 0\n2 test 1 2 5\n2 wait 2 3 5\n2 waitall 2\n2 sendRecv 8 3 8 0 1 1\n\
    2 location a.c 3\n2 comm_dup\n2 barrier\n2 bcast 11 2 5 \n2 reduce 12 50 3 0 \n2 allreduce 13 0 1 \n\
    2 alltoall 14 14 1 1\n2 alltoallv 10 1 2 3 4 12 3 3 3 3 1 0\n2 gather 15 15 2 1 1\n2 gatherv 3 1 2 3 4 2 1 1\n\
    2 scatter 16 16 1 1 1\n2 scatterv 1 2 3 4 3 2 1 1\n2 allgather 17 17 1 1\n2 allgatherv 3 1 2 3 4 1 1\n\
    2 reducescatter 1 2 3 4 0 1\n2 scan 18 0 1\n2 exscan 19 0 1\n2 finalize\n";

fn drain(mut cursor: ActionReader) -> Result<Vec<TraceAction>, Error> {
    std::iter::from_fn(|| cursor.next_action().transpose()).collect()
}

/// The first of `files` is the trace. An error comes without the folder.
fn read_files(files: &[(&str, &[u8])]) -> Result<Vec<Vec<TraceAction>>, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    SimgridTrace::open(&folder.path().join(files[0].0))
        .and_then(|trace| trace.into_cursors().into_iter().map(drain).collect())
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn read(text: impl AsRef<[u8]>) -> Result<Vec<Vec<TraceAction>>, String> {
    read_files(&[("t", text.as_ref())])
}

#[test]
fn every_action() {
    let actions = read(SAMPLE).unwrap().swap_remove(2);
    let (from_1, to_3) =
        (RequestKey { source: 1, target: 2, tag: 5 }, RequestKey { source: 2, target: 3, tag: 5 });
    let expected = [
        TraceAction::Init,
        TraceAction::Compute { flops: 1_234_570.0 },
        TraceAction::Sleep { seconds: 0.0015 },
        TraceAction::Recv { source: Some(1), tag: Some(7), request: None },
        TraceAction::Recv { source: Some(1), tag: Some(5), request: Some(from_1) },
        TraceAction::Send {
            target: Some(3),
            tag: 5,
            bytes: 800,
            mode: SendMode::Standard,
            request: Some(to_3),
        },
        TraceAction::Test(from_1),
        TraceAction::Wait(to_3),
        TraceAction::WaitAll,
        TraceAction::SendRecv { target: 3, bytes: 32, source: Some(0) },
    ];
    assert_eq!(actions[..10], expected);
    let calls: Vec<_> = (actions[10..24].iter())
        .map(|action| match action {
            TraceAction::Collective(c) => {
                (c.kind, c.root, c.sent, c.received, &c.sent_to[..], &c.received_from[..])
            }
            other => panic!("{other:?}"),
        })
        .collect();
    let (none, rising): (&[u64], &[u64]) = (&[], &[4, 8, 12, 16]);
    let expected = [
        (Barrier, None, 0, 0, none, none),
        (Bcast, Some(2), 44, 44, none, none),
        (Reduce, Some(3), 96, 0, none, none),
        (Allreduce, None, 52, 52, none, none),
        (Alltoall, None, 56, 56, none, none),
        (Alltoallv, None, 40, 96, rising, &[24; 4]),
        (Gather, Some(2), 60, 60, none, none),
        (Gatherv, Some(2), 12, 40, none, rising),
        (Scatter, Some(1), 0, 64, none, none),
        (Scatterv, Some(2), 40, 12, rising, none),
        (Allgather, None, 68, 68, none, none),
        (Allgatherv, None, 12, 40, none, rising),
        (ReduceScatter, None, 40, 12, rising, none),
        (Scan, None, 72, 72, none, none),
    ];
    assert_eq!(calls, expected);
    assert_eq!(actions[24].function(), Some("MPI_Exscan"));
    assert_eq!(actions[25..], [TraceAction::Finalize]);
}

#[test]
fn lines_that_mean_the_same() {
    for (one, other) in [
        ("0 send 1 0 1e3", "0 send 1 0 1000 6"),
        ("0 send 1 0 3 14", "0 send 1 0 48"),
        ("0 init x\n0 send 1 0 3", "0 init\n0 send 1 0 24"),
        ("0 recv 1 0 -1", "0 recv 1 0 9 -1"),
        ("0 recv -333 -444 9", "0 recv -555 -444 9"),
        ("0 bcast 5", "0 bcast 5 0 6"),
        ("0 gather 15 2 1 -1", "0 gather 15 15 2 1 1"),
        ("0 gather 0 15 0 -1 1", "0 gather 15 15 0 1 1"),
        ("0 gather 4 4 2 6", "0 gather 4 4 2"),
        ("0 alltoall 0 1 1", "0 alltoall 0 0"),
        ("0 allgatherv 1 1 2 3 0 1 3", "0 allgatherv 1 1 2 3 6 6 0 1 3"),
    ] {
        let among_three = |line| read(format!("{line}\n1 init\n2 init\n")).unwrap();
        assert_eq!(among_three(one), among_three(other), "{one}");
    }
}

#[test]
fn untidy_files_read_like_a_clean_one() {
    for text in [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.to_uppercase(),
        SAMPLE.replace(' ', " \t"),
        SAMPLE.trim_end().into(),
        format!("\n# A title\n{}", SAMPLE.replace('\n', " # why\n\n  ")),
    ] {
        assert_eq!(read(&text).unwrap(), read(SAMPLE).unwrap(), "{text:?}");
    }
}

#[test]
fn lists_are_followed_even_after_a_move() {
    let expected = read("0 send 1 0 8\n1 recv 0 0 8\n").unwrap();
    let utf16: Vec<u8> = "\u{feff}a\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in
        [&b"a\nb\n"[..], b"\xef\xbb\xbfa \r\n\r\nb", b"/gone/a\nold/b\n", b"both\n", b"both\nboth\n", &utf16]
    {
        let both = ("both", &b"1 recv 0 0 8\n0 send 1 0 8\n"[..]);
        let files = [("list", list), ("a", b"0 send 1 0 8\n"), ("b", b"1 recv 0 0 8"), both];
        assert_eq!(read_files(&files).unwrap(), expected);
    }
}

#[test]
fn errors_name_file_line_and_cause() {
    for (text, expected) in [
        ("", "t: the trace is empty"),
        (
            "hello\n",
            "t:1: `hello` is neither an action, such as `0 init`, nor a file here or beside the list",
        ),
        ("0 init\r\n\r\n0 jump\r\n", "t:3: `jump` is no action"),
        ("0 init\nx init\n", "t:2: a line begins with a rank, not with `x`"),
        ("0 init\n0\n", "t:2: the line ends before the action"),
        ("0 init\n2 init\n", "t: rank 2 has actions, but rank 1 has none"),
        ("4194304 init\n", "t:1: rank 4194304 is past the limit of 4194304 ranks"),
        ("0 send 0 1\n", "t:1: in `send`, the line ends before the count"),
        ("0 send 1 1 1\n", "t:1: in `send`, the destination is 1, but the ranks are 0 to 0"),
        ("0 send 0 1 3 -1\n", "t:1: in `send`, the datatype is a derived one"),
        ("0 send 0 1 3 60\n", "t:1: in `send`, the datatype is 60"),
        ("0 send 0 1 1e18 0\n", "t:1: in `send`, the message is larger than the limit"),
        ("0 compute 1,5\n", "t:1: in `compute`, the number of flops is no number: `1,5`"),
        ("0 compute nan\n", "t:1: in `compute`, the number of flops is no number"),
        ("0 sleep -1\n", "t:1: in `sleep`, the number of seconds is negative"),
        ("0 compute 1 000\n", "t:1: `compute` has an argument too many: `000`"),
        ("0 iallreduce 3 0 1\n", "t:1: SimGrid writes `iallreduce` with too little to replay it"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.starts_with(expected), "{text:?} gave {error}");
    }
    let swapped = read_files(&[("list", b"b\na\n"), ("a", b"0 init\n"), ("b", b"\n1 init\n")]);
    assert_eq!(
        swapped.unwrap_err(),
        "b:2: this line is rank 1's, but the list has the file in rank 0's place"
    );
    let missing = read_files(&[("list", b"a\nb\n"), ("a", b"0 init\n")]);
    assert_eq!(missing.unwrap_err(), "list:2: there is no file `b`, here or beside the list");
    let utf16: Vec<u8> = "\u{feff}0 init\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16).unwrap_err(), "t: the file is in UTF-16; save it as UTF-8");
    let long = format!("0 init\n0 init {}", "x".repeat(2 * MAX_LINE_BYTES + 1));
    assert_eq!(read(long).unwrap_err(), "t:2: the line is longer than the limit of 32 MiB");
}

#[test]
fn long_files_keep_their_order_and_line_numbers() {
    let (folder, mut text) = (tempfile::tempdir().unwrap(), String::new());
    (1..=60_000).for_each(|line| write!(text, "{} compute {line}\r\n", line % 3).unwrap());
    let path = folder.path().join("t");
    fs::write(&path, text).unwrap();
    let alone = (0..3).map(|rank| ActionReader::open(&path, rank, 3).unwrap());
    for (rank, mut cursor) in
        (0..3).cycle().zip(SimgridTrace::open(&path).unwrap().into_cursors().into_iter().chain(alone))
    {
        for line in (1..=60_000).filter(|line| line % 3 == rank) {
            assert_eq!(cursor.next_action().unwrap(), Some(TraceAction::Compute { flops: line as f64 }));
            assert_eq!(cursor.place().1, line);
        }
        assert_eq!(cursor.next_action().unwrap(), None);
    }
}

#[test]
fn cursors_keep_no_file_open() {
    let (folder, mut list) = (tempfile::tempdir().unwrap(), String::new());
    for rank in 0..1500 {
        fs::write(folder.path().join(format!("r{rank}")), format!("{rank} init\n{rank} finalize\n")).unwrap();
        writeln!(list, "r{rank}").unwrap();
    }
    fs::write(folder.path().join("list"), list).unwrap();
    let mut cursors = SimgridTrace::open(&folder.path().join("list")).unwrap().into_cursors();
    assert!(cursors.iter_mut().all(|cursor| cursor.next_action().unwrap() == Some(TraceAction::Init)));
    assert!(fs::read_dir("/proc/self/fd").unwrap().count() < 100);
}

fn random_numbers(mut state: u64) -> impl FnMut(usize) -> usize {
    move |below| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % below
    }
}

#[test]
fn pending_requests_come_oldest_first() {
    let (mut random, mut pending, mut plain) = (random_numbers(1), PendingRequests::default(), Vec::new());
    for step in 0..50_000 {
        let key = RequestKey { source: 0, target: 1, tag: random(9) as i32 };
        match random(1000) {
            0 => assert!(pending.drain().eq(plain.drain(..).map(|(_, step)| step))),
            roll if roll < 400 + step / 200 % 2 * 300 => {
                pending.add(key, step);
                plain.push((key, step));
            }
            _ => {
                let oldest = plain.iter().position(|(found, _)| *found == key);
                assert_eq!(pending.take(key), oldest.map(|at| plain.remove(at).1));
            }
        }
    }
}

/// `RANKSCOPE_FUZZ` gives a larger number of rounds.
#[test]
fn damaged_traces_are_read_or_refused_by_place() {
    let rounds = std::env::var("RANKSCOPE_FUZZ").map_or(1500, |rounds| rounds.parse().unwrap());
    let pieces = [
        " ",
        "\n",
        "\r",
        "#",
        "-1",
        "-333",
        "0",
        "9",
        "1e308",
        "2147483648",
        "99999999999999999999",
        "\0",
        "é",
    ];
    let (mut random, mut refused) = (random_numbers(2), 0);
    for _ in 0..rounds {
        let mut text = SAMPLE.as_bytes().to_vec();
        for _ in 0..=random(3) {
            let at = random(text.len());
            text.splice(at..text.len().min(at + random(4)), pieces[random(pieces.len())].bytes());
        }
        if let Err(error) = read(&text) {
            assert!(error.starts_with("t:") && !error.contains(['\n', '\0']), "{error}");
            refused += 1;
        }
    }
    assert!(refused > rounds / 4 && refused < rounds);
}
