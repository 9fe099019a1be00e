use insta::assert_snapshot;
use rankscope_analysis::traffic::TrafficMatrix;
use rankscope_format::{Bytes, CollectiveKind, Event, EventKind, Nanos, Op, WorldRank};
use rankscope_report::text::{self, SummaryLength, TerminalStyle};
use serde_json::json;

use crate::script::{Script, WORLD, Written, ms, solver};

fn imbalanced(script: Script) -> Written {
    solver(script, ms(100), ms(40), 88)
}

#[test]
fn an_imbalanced_run() {
    let run = imbalanced(Script::new(6));
    assert_snapshot!(run.text());
    assert_snapshot!(
        "in_full",
        text::summary(&run.analysis(), TerminalStyle::plain(100), SummaryLength::Full)
    );
}

#[test]
fn its_json() {
    assert_snapshot!(imbalanced(Script::new(2)).json_text());
}

#[test]
fn a_healthy_run_in_a_narrow_ascii_terminal() {
    let run = solver(Script::new(4), ms(100), Nanos::ZERO, 88);
    let text = text::summary(
        &run.analysis(),
        TerminalStyle { unicode: false, ..TerminalStyle::plain(50) },
        SummaryLength::Screen,
    );
    assert!(text.is_ascii() && text.lines().all(|line| line.len() <= 50), "{text}");
    assert_snapshot!(text);
}

#[test]
fn two_thousand_ranks_fit_a_screen_and_list_no_collective_pairs() {
    let run = imbalanced(Script::totals_only(2048));
    assert_snapshot!(run.text());
    let report = run.json();
    assert_eq!(report["traffic"].as_array().unwrap().len(), 2047);
    assert_eq!([&report["collective_traffic_listed"], &report["unmatched"]], [&json!(false), &json!(null)]);
}

#[test]
fn the_heat_map_adds_up_to_the_traffic_pair_by_pair() {
    let mut script = Script::totals_only(11);
    let site = script.site("MPI_Scan", &[]);
    script.collective(site, CollectiveKind::Scan, 1000);
    let run = &imbalanced(script).run;
    let mut expected = vec![vec![Bytes::ZERO; 3]; 3];
    for rank in &run.ranks {
        for (peer, traffic) in run.collective_traffic(rank).iter().chain(&rank.totals.p2p) {
            expected[rank.rank.index() / 4][peer.index() / 4] += traffic.bytes_out;
        }
    }
    assert_eq!(TrafficMatrix::of(run, 4).rows, expected);
}

#[test]
fn names_cannot_drive_the_terminal() {
    let mut script = Script::new(1);
    script.writer.describe("./a \x1b]0;title\x07", "MPI\x1b[2J");
    script.writer.place(WorldRank(0), "host\r\u{9b}", 0);
    script.writer.note("note\x1b[31m").unwrap();
    let site = script.site("MPI_\x08Barrier", &[("evil\x1b[1m\u{202e}", 1)]);
    script.call(0, site, ms(20), vec![]);
    script.hang(0, site, vec![]);
    let text = text::summary(&script.finish().analysis(), TerminalStyle::plain(120), SummaryLength::Full);
    assert!(text.contains("evil?[1m?"), "{text}");
    assert!(text.chars().all(|letter| letter == '\n' || !letter.is_control()), "{text:?}");
}

#[test]
fn colour_changes_nothing_else() {
    let run = imbalanced(Script::new(6));
    let coloured = text::summary(
        &run.analysis(),
        TerminalStyle { colour: true, ..TerminalStyle::plain(100) },
        SummaryLength::Screen,
    );
    let mut pieces = coloured.split('\x1b');
    let stripped: String =
        pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once('m').unwrap().1)).collect();
    assert_ne!(coloured, stripped);
    assert!(stripped.lines().map(str::trim_end).eq(run.text().lines()), "{stripped}");
}

#[test]
fn time_in_mpi_is_the_busiest_threads_and_a_pause_is_neither() {
    let mut script = Script::totals_only(1);
    let site = script.site("MPI_Recv", &[]);
    let events = [
        Event::call(site, ms(0), ms(30), vec![]),
        Event { thread: 1, ..Event::call(site, ms(10), ms(60), vec![]) },
        Event { kind: EventKind::Gap, ..Event::call(site, ms(100), ms(400), vec![]) },
    ];
    events.iter().for_each(|event| script.writer.push(WorldRank(0), event).unwrap());
    let run = script.finish();
    let report = run.json();
    let times =
        ["mpi_s", "computation_s", "paused_s"].map(|key| report["per_rank"][0][key].as_f64().unwrap());
    assert_eq!((times, &report["efficiency"]["parallel"]), ([0.05, 0.05, 0.3], &json!(0.5)));
    assert!(run.text().contains("paused recording on rank 0 for up to 300 ms"));
}

#[test]
fn a_stopped_timeline_is_said_and_the_totals_still_find_the_imbalance() {
    let mut script = Script::new(4);
    script.writer.set_budget(60);
    let run = imbalanced(script);
    assert!(run.text().contains("the timeline of ranks 0-3 stopped at its budget"), "{}", run.text());
    let finding = &run.json()["findings"][0];
    assert_eq!(
        [&finding["kind"], &finding["ranks"], &finding["line"]],
        [&json!("imbalance"), &json!([2]), &json!(118)]
    );
}

#[test]
fn a_wrapper_shows_its_callers_and_bindings_are_skipped() {
    let mut script = Script::totals_only(1);
    for (line, time) in [(20, 30), (25, 10)] {
        let frames = [("MPI::Comm::Barrier", 1), ("wrapper", 7), ("step", line), ("main", 3), ("_start", 1)];
        let site = script.site("MPI_Barrier", &frames);
        script.call(0, site, ms(time), vec![]);
    }
    let run = script.finish();
    assert_snapshot!(run.text());
    let report = run.json();
    assert_eq!([&report["sites"][0]["caller"], &report["sites"][0]["count"]], [&json!("wrapper"), &json!(2)]);
    let callers = json!([
        { "caller": "step", "file": "/src/step.c", "line": 25 },
        { "caller": "main", "file": "/src/main.c", "line": 3 },
    ]);
    assert_eq!(report["call_paths"][1]["called_from"], callers);
}

#[test]
fn a_variable_that_was_not_sampled_is_not_zero() {
    let mut script = Script::totals_only(1);
    let site = script.site("MPI_Barrier", &[]);
    let variable = script.writer.variable("posted_recvq_length");
    script.writer.variable("unexpected_msgq_length");
    script.call(0, site, ms(1), vec![Op::Sample { variable, value: 0 }]);
    let run = script.finish();
    let line = |name| {
        run.text()
            .lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .split_whitespace()
            .nth(1)
            .map(String::from)
    };
    assert_eq!([line("posted_recvq").unwrap(), line("unexpected_msgq").unwrap()], ["0", "unavailable"]);
    let variables = &run.json()["variables"];
    assert_eq!([&variables[0]["largest"], &variables[1]["largest"]], [&json!(0), &json!(null)]);
}

#[test]
fn a_finding_saves_only_what_it_adds_to_the_length_of_the_run() {
    let local = vec![];
    let (comm, kind, root, bytes) = (WORLD, CollectiveKind::NeighborAlltoall, None, Bytes::ZERO);
    let communicating =
        vec![Op::Collective { comm, kind, root, sent: bytes, received: bytes, request: None }];
    for (function, ops) in [("MPI_Pack", local), ("MPI_Neighbor_alltoall", communicating)] {
        let mut script = Script::new(2);
        let (costly, barrier) = (script.site(function, &[]), script.site("MPI_Barrier", &[]));
        for (rank, lasts, then) in [(0, 50, 100), (1, 140, 10)] {
            script.call(rank, costly, ms(lasts), ops.clone());
            script.compute(rank, ms(then));
        }
        script.collective(barrier, CollectiveKind::Barrier, 0);
        let finding = &script.finish().json()["findings"][0];
        assert_eq!([&finding["time_s"], &finding["saving_s"]], [0.19, 0.05], "{function}");
    }
}

#[test]
fn a_killed_job_is_not_called_good_and_its_waiting_is_a_lower_bound() {
    let coloured = |is_killed: bool| {
        let mut script = Script::new(2);
        let [send, receive] = ["MPI_Send", "MPI_Recv"].map(|function| script.site(function, &[]));
        script.compute(0, ms(101));
        script.compute(1, ms(100));
        script.message((0, send), (1, receive), 8);
        if is_killed {
            script.writer.died(WorldRank(1), ms(102), Vec::new());
        }
        let style = TerminalStyle { colour: true, ..TerminalStyle::plain(100) };
        text::summary(&script.finish().analysis(), style, SummaryLength::Screen)
    };
    let (finished, killed) = (coloured(false), coloured(true));
    let healthy = finished.lines().find(|line| line.contains("healthy")).expect(&finished);
    let good_ink = healthy.split("This run").next().unwrap();
    assert!(!finished.contains("at least"), "{finished}");
    assert!(killed.contains("The job died") && killed.contains("at least"), "{killed}");
    assert!(
        killed.contains("parallel") && !killed.contains(good_ink) && !killed.contains("healthy"),
        "{killed}"
    );
}
