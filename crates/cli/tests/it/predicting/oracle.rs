//! `rankscope replay` against SimGrid 3.32, on the same traces, platforms and algorithms.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankscope_format::Run;
use rankscope_testkit::{Smpirun, output, rankscope, root};

const PLAIN: [&str; 5] = [
    "smpi/lat-factor:0:1",
    "smpi/bw-factor:0:1",
    "network/weight-S:0",
    "network/crosstraffic:0",
    "network/TCP-gamma:0",
];

/// The seconds at which each rank ends.
fn replay(machine: &Smpirun, trace: &Path, settings: &[&str]) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    let (run, mut command) = (folder.path().join("run"), rankscope());
    command.arg("replay").arg(trace).arg("--platform").arg(machine.platform());
    command.arg("--hostfile").arg(machine.hostfile()).arg("-o").arg(&run);
    let settings = ["smpi/coll-selector:default"].iter().chain(settings);
    output(command.args(settings.flat_map(|setting| ["--cfg", setting]))).expect_success();
    Run::open(run).unwrap().ranks.iter().map(|rank| (rank.ended - rank.began).seconds()).collect()
}

/// Writes a trace of these actions, which `;` separates, and returns its list.
fn trace(machine: &Smpirun, ranks: usize, actions: &str) -> PathBuf {
    let all = |action: &str| (0..ranks).map(|rank| format!("{rank} {action}\n")).collect::<String>();
    let text = all("init") + &actions.replace(';', "\n") + "\n" + &all("finalize");
    fs::write(machine.folder().join("actions"), text).unwrap();
    fs::write(machine.folder().join("list"), "actions\n").unwrap();
    machine.folder().join("list")
}

/// A line that says so if the two tools differ by more than 1%.
fn disagreement(what: &str, machine: &Smpirun, trace: &Path, settings: &[&str]) -> Option<String> {
    let (ours, theirs) =
        (replay(machine, trace, settings).into_iter().fold(0.0, f64::max), machine.replay(trace, settings));
    assert!(theirs > 5e-4, "{what} is too short for SimGrid's six decimals");
    println!("{what}: {:+.3}%", 100.0 * (ours / theirs - 1.0));
    ((ours / theirs - 1.0).abs() > 0.01).then(|| format!("{what}: {ours} s against SimGrid's {theirs} s"))
}

fn cluster(more: &str) -> String {
    format!(
        "<cluster id='c' prefix='n' suffix='' radical='0-15' speed='1Gf' bw='1.25GBps' lat='1us' {more}/>"
    )
}

fn hosts(count: usize) -> impl Iterator<Item = String> {
    // Neighbours in rank are apart in the topology.
    (0..count).map(|rank| format!("n{}", rank * 7 % 16))
}

/// The expected microseconds follow from the model's formulas, and `smpirun` gives the same.
#[test]
fn worked_cases() {
    let platform = "<zone id='z' routing='Full'>
        <host id='a' speed='1Gf'/><host id='b' speed='1Gf'/><host id='c' speed='1Gf'/><host id='d' speed='1Gf'/>
        <link id='shared' bandwidth='100MBps' latency='10us'/>
        <link id='duplex' bandwidth='100MBps' latency='10us' sharing_policy='SPLITDUPLEX'/>
        <link id='fast' bandwidth='1GBps' latency='100us'/>
        <link id='far' bandwidth='1GBps' latency='10ms'/>
        <route src='a' dst='b'><link_ctn id='shared'/></route>
        <route src='b' dst='c'><link_ctn id='shared'/></route>
        <route src='a' dst='c'><link_ctn id='duplex' direction='UP'/></route>
        <route src='a' dst='d'><link_ctn id='far'/></route>
        <route src='c' dst='d'><link_ctn id='fast'/><link_ctn id='shared'/></route></zone>";
    let machine = Smpirun::new(platform, ["a", "b", "c", "d"]);
    let check = |machine: &Smpirun, actions: &str, settings: &[&str], expected: &[(usize, f64)]| {
        let ends = replay(machine, &trace(machine, 4, actions), settings);
        for &(rank, microseconds) in expected {
            let found = ends[rank] * 1e6;
            assert!(
                (found - microseconds).abs() <= 1e-3 * microseconds,
                "rank {rank} ends at {found} us in {actions}"
            );
        }
    };
    let message = |from, to, bytes| format!("{from} isend {to} 0 {bytes};{to} irecv {from} 0 {bytes};");
    let flows = |flows: &[(usize, usize, u64)]| {
        flows.iter().map(|&(from, to, bytes)| message(from, to, bytes)).collect::<String>()
            + "0 waitall;1 waitall;2 waitall;3 waitall"
    };
    let (one, mega) = (|to, bytes| flows(&[(0, to, bytes)]), 1_000_000);
    for (to, bytes, microseconds) in [
        (1, 0, 20.354),
        (1, 241, 23.470),
        (1, 242, 27.546),
        (1, 1024, 51.434),
        (1, 65456, 1019.968),
        (1, 65457, 847.244),
        (1, mega, 11278.586),
        (2, mega, 10747.056),
        (3, 10 * mega, 167126.014),
        (0, mega, 106.306),
    ] {
        check(&machine, &one(to, bytes), &[], &[(to, microseconds)]);
    }
    check(&machine, &flows(&[(0, 2, mega), (2, 0, mega)]), &[], &[(0, 11278.586), (2, 11278.586)]);
    check(&machine, &flows(&[(0, 1, mega), (2, 1, mega)]), &[], &[(0, 22440.737), (2, 22440.737)]);
    let unequal = flows(&[(0, 1, mega), (2, 3, mega)]);
    check(&machine, &unequal, &[], &[(1, 16010.624), (3, 22440.737)]);
    check(&machine, &unequal, &PLAIN, &[(1, 10910.175), (3, 20010.320)]);
    check(&machine, &one(1, mega), &PLAIN, &[(1, 10010.160)]);

    let ping_pong = "0 send 1 0 1024;1 recv 0 0 1024;1 send 0 0 1024;0 recv 1 0 1024";
    check(&machine, ping_pong, &[], &[(0, 2.0 * 51.434)]);
    check(
        &Smpirun::new(&cluster("bb_bw='100GBps' bb_lat='1us'"), hosts(4)),
        ping_pong,
        &[],
        &[(0, 2.0 * 8.2837)],
    );

    let late = |bytes| format!("0 send 1 0 {bytes};1 sleep 1e-3;1 recv 0 0 {bytes}");
    check(&machine, &late(65535), &[], &[(0, 0.0), (1, 1848.1)]);
    check(&machine, &late(65536), &[], &[(0, 1848.1), (1, 1848.1)]);
    check(&machine, &late(65535), &["smpi/async-small-thresh:65536"], &[(0, 0.0), (1, 1000.0)]);
}

#[test]
fn simgrids_own_traces_on_four_topologies() {
    let machines = [
        ("flat", "bb_bw='5GBps' bb_lat='1us'"),
        ("fat tree", "topology='FAT_TREE' topo_parameters='2;4,4;1,2;1,2'"),
        ("torus", "topology='TORUS' topo_parameters='4,2,2'"),
        ("dragonfly", "topology='DRAGONFLY' topo_parameters='2,1;2,1;2,1;2'"),
    ]
    .map(|(name, more)| (name, Smpirun::new(&cluster(more), hosts(16))));
    let (recorder, mut faults) = (&machines[0].1, Vec::new());
    for (name, cases) in [
        ("stencil", &[&["20", "1024", "1"][..], &["3", "20000", "1"]][..]),
        ("alltoall", &[&["100", "8"], &["2", "10000"]]),
        ("pingpong", &[&["100", "1024"], &["3", "1000000"]]),
    ] {
        let (program, source) =
            (recorder.folder().join(name), root().join(format!("bench/workloads/{name}.c")));
        output(Command::new("smpicc").arg(source).arg("-o").arg(&program)).expect_success();
        for arguments in cases {
            let list = recorder.trace(&format!("{name}-{}", arguments[1]), &program, arguments);
            for (topology, machine) in &machines {
                faults.extend(disagreement(
                    &format!("{name} {arguments:?}, {topology}"),
                    machine,
                    &list,
                    &[],
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_collective_of_simgrids_default() {
    const RANKS: usize = 7;
    let machine = Smpirun::new(&cluster("bb_bw='3GBps' bb_lat='30us'"), hosts(RANKS));
    let counts =
        |size: usize| (1..=RANKS).map(|rank| (rank * size).to_string()).collect::<Vec<_>>().join(" ");
    let mut faults = Vec::new();
    for action in [
        "barrier",
        "bcast N 2",
        "reduce N 1e4 3",
        "allreduce N 0",
        "scan N 0",
        "exscan N 0",
        "gather N N 1",
        "scatter N N 1",
        "allgather N N",
        "alltoall N N",
        "gatherv OWN ALL 4",
        "scatterv ALL OWN 4",
        "allgatherv OWN ALL",
        "alltoallv 1e7 ALL 1e7 OWNS",
        "reducescatter NS 0",
    ] {
        let line = |size: usize, rank: usize| {
            let (own, size_text) = (((rank + 1) * size).to_string(), size.to_string());
            let action = action
                .replace("OWNS", &[&*own; RANKS].join(" "))
                .replace("OWN", &own)
                .replace("ALL", &counts(size));
            let action = action.replace("NS", &[&*size_text; RANKS].join(" ")).replace('N', &size_text);
            format!("{rank} compute {};{rank} {action};", rank * 5 % RANKS * 10_000)
        };
        let lines =
            [10, 3000, 10, 100_000].into_iter().flat_map(|size| (0..RANKS).map(move |rank| line(size, rank)));
        faults.extend(disagreement(
            action,
            &machine,
            &trace(&machine, RANKS, &lines.collect::<String>()),
            &[],
        ));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn overheads_polls_and_shared_cores() {
    let machine =
        Smpirun::new(&cluster("core='2' loopback_bw='5GBps' loopback_lat='1us'"), ["n0", "n0", "n0", "n1"]);
    let overheads = ["smpi/os:0:1e-4:1e-9;500:2e-4:0", "smpi/ois:0:3e-4:0", "smpi/or:0:5e-4:2e-9"];
    let mut faults = Vec::new();
    for (actions, settings) in [
        ("0 compute 1e6;1 compute 2e6;2 compute 4e6", &[][..]),
        (
            "0 send 3 0 100;0 send 3 0 1000;0 send 3 0 1e6;3 recv 0 0 100;3 recv 0 0 1000;3 recv 0 0 1e6",
            &overheads,
        ),
        ("0 isend 3 0 1e6;0 isend 3 1 9;3 irecv 0 0 1e6;3 irecv 0 1 9;3 waitall;0 waitall", &overheads),
        ("0 sendRecv 1e6 3 1e6 3 6 6;3 sendRecv 1e5 0 1e6 0 6 6", &overheads),
        (
            "0 sleep 2e-4;0 send 3 0 9;3 irecv 0 0 9;3 test 0 3 0;3 test 0 3 0;3 wait 0 3 0;3 test 1 3 0;3 sleep 1e-3",
            &[],
        ),
        ("0 send 1 0 1e7;1 recv 0 0 1e7", &[]),
    ] {
        faults.extend(disagreement(actions, &machine, &trace(&machine, 4, actions), settings));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Four ranks compute for unequal times, and exchange large and small messages, `steps` times.
fn mixed_work(steps: usize) -> String {
    let step = |rank: usize| {
        let (next, before, flops) = ((rank + 1) % 4, (rank + 3) % 4, (rank + 1) * 7_000_000);
        format!(
            "{rank} compute {flops};{rank} irecv {before} 0 3e6;{rank} isend {next} 0 3e6;{rank} waitall;\
             {rank} allreduce 100 0;"
        )
    };
    (0..4).map(step).collect::<String>().repeat(steps)
}

#[test]
fn cabinets_peers_bypasses_and_hosts_of_unequal_speed() {
    let cabinets = "<zone id='z' routing='Cluster'>
        <cabinet id='k' prefix='n' suffix='' radical='0-1' speed='1Gf' bw='1GBps' lat='10us'/>
        <cabinet id='l' prefix='n' suffix='' radical='2-3' speed='3Gf' bw='200MBps' lat='1us'/>
        <backbone id='b' bandwidth='500MBps' latency='200us'/></zone>";
    let peers = "<zone id='z' routing='Vivaldi'>
        <peer id='n0' coordinates='2.5 -1 0.1' speed='1Gf' bw_in='100MBps' bw_out='30MBps'/>
        <peer id='n1' coordinates='0 0 0.4' speed='2Gf' bw_in='1GBps' bw_out='1GBps'/>
        <peer id='n2' coordinates='-3 7 0' speed='1Gf' bw_in='20MBps' bw_out='80MBps'/></zone>";
    let bypass = "<config><prop id='cpu/model' value='Cas01'/></config><zone id='z' routing='Full'>
        <host id='n0' speed='1Gf,0f'/><host id='n1' speed='4Gf,2Gf' pstate='1' core='2'/>
        <link id='l' bandwidth='1GBps' latency='1us'/><link id='m' bandwidth='50MBps' latency='1ms'/>
        <route src='n0' dst='n1'><link_ctn id='l'/></route>
        <bypassRoute src='n1' dst='n0'><link_ctn id='m'/></bypassRoute></zone>";
    let mut faults = Vec::new();
    for (what, platform, hosts) in [
        ("cabinets", cabinets, ["n0", "n2", "n1", "n3"]),
        ("peers", peers, ["n0", "n1", "n1", "n2"]),
        ("a bypass", bypass, ["n0", "n1", "n0", "n1"]),
    ] {
        let machine = Smpirun::new(platform, hosts);
        faults.extend(disagreement(what, &machine, &trace(&machine, 4, &mixed_work(2)), &[]));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn speeds_bandwidths_and_latencies_that_follow_profiles() {
    let platform = |host: &str, link: &str, traces: &str| {
        format!(
            "<zone id='z' routing='Full'><host id='a' speed='1Gf' core='2' {host}/><host id='b' speed='1Gf'/>
             <link id='l' bandwidth='100MBps' latency='100us' {link}/>
             <route src='a' dst='b'><link_ctn id='l'/></route></zone>{traces}"
        )
    };
    let connected = "<trace id='t' periodicity='0.07'>0 0.2\n0.033 0.7\n</trace>
        <trace_connect kind='SPEED' trace='t' element='b'/>";
    let plain = Smpirun::new(&platform("", "", ""), ["a", "a", "b", "a"]);
    let unchanged = replay(&plain, &trace(&plain, 4, &mixed_work(5)), &[])[0];
    let mut faults = Vec::new();
    for (host, link, traces, profile) in [
        ("speed_file='p'", "", "", "0.01 0.25\n0.05 2\n0.06 0.1\nLOOPAFTER 0.03\n"),
        ("speed_file='p'", "", "", "0 0.5\n0.1 0.01\n0.4 1\n"),
        ("", "bandwidth_file='p'", "", "0.04 2e7\n0.13 3e8\nPERIODICITY 0.17\n"),
        ("", "bandwidth_file='p' sharing_policy='FATPIPE'", "", "0.04 1e7\n0.5 2e7\n"),
        // SimGrid hangs if a latency changes while a message waits it out.
        ("", "latency_file='p'", "", "0.002 0.004\n"),
        ("", "", connected, ""),
    ] {
        let machine = Smpirun::new(&platform(host, link, traces), ["a", "a", "b", "a"]);
        fs::write(machine.folder().join("p"), profile).unwrap();
        let (what, list) = (format!("{host}{link}{traces} {profile:?}"), trace(&machine, 4, &mixed_work(5)));
        faults.extend(disagreement(&what, &machine, &list, &[]));
        assert!(replay(&machine, &list, &[])[0] > 1.1 * unchanged, "{what} changes too little");
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn rings_and_the_pipelined_broadcast() {
    let mut faults = Vec::new();
    for ranks in [4, 7] {
        let machine = Smpirun::new(&cluster("bb_bw='3GBps' bb_lat='100us'"), hosts(ranks));
        let counts = format!("1e7 {}", vec!["70000"; ranks].join(" "));
        for (settings, action) in [
            (&["smpi/alltoall:ring"][..], "alltoall 100000 100000"),
            (&["smpi/alltoall:ring"], "alltoall 100 100"),
            (&["smpi/alltoallv:ring"], &format!("alltoallv {counts} {counts}")),
            (&["smpi/bcast:NTSL"], "bcast 100 0"),
            (&["smpi/bcast:NTSL"], "bcast 1000000 2"),
            (&["smpi/bcast:NTSL", "smpi/ois:0:2e-5:0"], "bcast 819200 0"),
        ] {
            let lines = (0..ranks)
                .map(|rank| format!("{rank} compute {};{rank} {action};", rank * 5 % ranks * 10_000));
            let list = trace(&machine, ranks, &lines.collect::<String>());
            faults.extend(disagreement(
                &format!("{settings:?} {action} on {ranks}"),
                &machine,
                &list,
                settings,
            ));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

/// SimGrid lists its keys with their values when it is given one that it lacks.
#[test]
fn every_key_of_simgrid_is_accepted_with_its_default_value() {
    let machine = Smpirun::new(&cluster(""), hosts(2));
    let list = trace(&machine, 2, "0 compute 1e6;0 send 1 0 1e6;1 recv 0 0 1e6");
    let mut command = Command::new("smpirun");
    command.current_dir(machine.folder()).args(["-np", "2", "--cfg=no-such:key", "-platform"]);
    let printed = output(command.arg(machine.platform()).arg("-replay").arg(&list)).stderr;
    let listed = printed.lines().skip_while(|line| !line.starts_with("Existing config keys")).skip(1);
    let settings = listed.map_while(|line| {
        let (key, rest) = line.trim().split_once(": (")?;
        Some(format!("{key}:{}", rest.split_once(')')?.1))
    });
    // It prints numbers with six digits, and these three as they are for another model than its own.
    let misprinted = ["network/bandwidth-factor", "network/latency-factor", "network/weight-S"];
    let settings: Vec<_> = settings
        .filter(|setting| !misprinted.iter().any(|key| setting.starts_with(key)))
        .map(|setting| setting.replace("1.04858e+06", "1048576"))
        .collect();
    assert!(settings.len() > 100, "{printed}");
    let settings: Vec<_> = settings.iter().map(String::as_str).collect();
    assert_eq!(replay(&machine, &list, &settings), replay(&machine, &list, &[]));
}

#[test]
fn a_reduce_scatter_block_that_simgrid_wrote_wrongly_is_refused_as_such() {
    let machine = Smpirun::new(&cluster(""), hosts(4));
    let (source, program) = (machine.folder().join("block.c"), machine.folder().join("block"));
    let text = "#include <mpi.h>\nint main(int count, char **words) { static double all[1200], own[300];
        MPI_Init(&count, &words); MPI_Reduce_scatter_block(all, own, 300, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return MPI_Finalize(); }";
    fs::write(&source, text).unwrap();
    output(Command::new("smpicc").arg(source).arg("-o").arg(&program)).expect_success();
    let mut command = rankscope();
    command.current_dir(machine.folder()).arg("replay").arg(machine.trace("list", &program, &[]));
    let refused = output(command.arg("--platform").arg(machine.platform()));
    let cause = "300 zeros and no counts, which is how SimGrid 3.32 wrongly writes MPI_Reduce_scatter_block";
    assert!(refused.status.code() == Some(2) && refused.stderr.contains(cause), "{refused}");
}
