//! Windows and files.

use rankscope_format::{Op, RmaSyncKind, WorldRank};
use rankscope_testkit::{Job, Mpi, test_on};

use super::recorded::Recorded;

test_on!(All: every_operation_and_epoch, every_way_to_write_a_file);
test_on!([mpich4, abi]: with_large_counts);

fn every_operation_and_epoch(mpi: Mpi) {
    check_windows(&Recorded::program(mpi, "one_sided"));
}

fn every_way_to_write_a_file(mpi: Mpi) {
    check_files(&Recorded::program(mpi, "file_io"), &[]);
}

fn with_large_counts(mpi: Mpi) {
    check_windows(&Recorded::program(mpi, "one_sided_c"));
    check_files(&Recorded::program(mpi, "file_io_c"), &[]);
}

#[test]
fn romio_inside_open_mpi_stays_hidden() {
    let job = Job::new(Mpi::OpenMpi4, "file_io").args(["romio"]).env("OMPI_MCA_io", "romio321");
    check_files(&Recorded::job(&job), &["File_iwrite_all", "File_iwrite_at_all"]);
}

fn check_windows(recorded: &Recorded) {
    for rank in 0..2 {
        recorded.assert_counts(
            rank,
            "Init Comm_rank Comm_split Comm_group Group_incl Get_address Allgather Waitall Finalize
             Win_create Win_allocate Win_allocate_shared Win_create_dynamic Win_attach Win_detach Win_free=4
             Win_fence=4 Win_post Win_start Win_complete Win_wait Win_lock Win_unlock Win_lock_all Win_unlock_all
             Win_flush Win_flush_local Win_flush_all Win_flush_local_all Win_sync
             Put=5 Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate",
        );
        recorded.assert_bytes(
            rank,
            "Put=84 Accumulate=12 Get_accumulate=24 Fetch_and_op=4 Compare_and_swap=4 Rput=28 Raccumulate=36
             Rget_accumulate=40 Allgather=8",
        );
    }
    let (written, read) = (4 * (1 + 3 + 5 + 6 + 1 + 1 + 7 + 9 + 10 + 11), 4 * (2 + 6 + 1 + 1 + 8 + 10));
    assert_eq!(
        recorded.report.traffic("rma"),
        [(0, 0, 1, 16, 0), (0, 1, 12, written, read), (1, 0, 12, written, read), (1, 1, 1, 16, 0)]
    );

    let windows = |rank| -> Vec<_> {
        let mut windows: Vec<_> = (recorded.ops(rank).into_iter())
            .filter_map(|op| if let Op::Rma { window, .. } = op { Some(window) } else { None })
            .collect();
        windows.dedup();
        windows
    };
    assert_eq!((windows(0).len(), windows(0)), (4, windows(1)));

    let epochs: Vec<_> = (recorded.ops(0).into_iter())
        .filter_map(|op| if let Op::Sync { kind, peer, .. } = op { Some((kind, peer)) } else { None })
        .collect();
    let other = Some(WorldRank(1));
    assert_eq!(
        epochs,
        [
            (RmaSyncKind::Post, other),
            (RmaSyncKind::Start, other),
            (RmaSyncKind::Complete, None),
            (RmaSyncKind::Wait, None),
            (RmaSyncKind::LockExclusive, other),
            (RmaSyncKind::Flush, other),
            (RmaSyncKind::FlushLocal, other),
            (RmaSyncKind::Unlock, other),
            (RmaSyncKind::LockShared, None),
            (RmaSyncKind::FlushLocal, None),
            (RmaSyncKind::Flush, None),
            (RmaSyncKind::Unlock, None),
        ]
    );
}

fn check_files(recorded: &Recorded, left_out: &[&str]) {
    let writes =
        "File_write File_write_all File_write_at File_write_at_all File_write_shared File_write_ordered
                  File_iwrite File_iwrite_all File_iwrite_at File_iwrite_at_all File_iwrite_shared
                  File_write_all_begin File_write_at_all_begin File_write_ordered_begin";
    let made = writes.split_whitespace().zip(1..).filter(|(name, _)| !left_out.contains(name));
    let (writes, bytes): (String, String) =
        made.map(|(name, ints)| (format!("{name} "), format!("{name}={} ", 4 * ints))).unzip();
    for rank in 0..2 {
        recorded.assert_counts(
            rank,
            &format!(
                "Init Comm_rank File_open File_seek {writes} Wait=5 File_write_all_end File_write_at_all_end
                 File_write_ordered_end File_sync Barrier File_get_size File_read_at=2 File_read_at_all File_close Finalize"
            ),
        );
        recorded.assert_bytes(rank, &bytes);
        let read =
            recorded.ops(rank).into_iter().map(|op| if let Op::Io { read, .. } = op { read.0 } else { 0 });
        assert_eq!(read.sum::<u64>(), 56 + 8);
    }
    assert!(recorded.report.rows("traffic").is_empty(), "{}", recorded.report["traffic"]);
}
