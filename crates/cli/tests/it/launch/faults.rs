//! Each fault gets a message with its cause, and the job runs if it can.

use rankscope_testkit::{FinishedJob, Mpi};

use super::{RING_OUTPUT, assert_ring_recorded, assert_says, script};

const MPI: Mpi = Mpi::Mpich4;

#[test]
fn a_program_that_cannot_run() {
    for (make, name, status, cause) in [
        (":", "no-such-program", 127, "no such program in PATH"),
        ("ln -s $RING app", "app", 127, "write ./app"),
        ("touch app", "./app", 126, "not an executable file"),
        ("echo '#!/no/shell' >app; chmod +x app", "./app", 127, "interpreter"),
    ] {
        let run = script(MPI, &format!("{make}; $RANKSCOPE run -o run -- {name}"));
        assert_says(&run.output, status, cause);
        assert!(!run.path().exists());
    }
}

#[test]
fn a_program_that_the_launcher_cannot_find() {
    let run = script(MPI, "$RANKSCOPE run -o run -- $MPIRUN -n 1 ./typo");
    assert_says(&run.output, 255, "./typo (No such file or directory)");
    assert_says(&run.output, 255, "no MPI call was seen before /usr/bin/mpirun.mpich failed");
    assert!(!run.path().exists());
}

#[test]
fn a_static_program() {
    for command in ["$RANKSCOPE run -- $MPIRUN -n 1 ./app", "$MPIRUN -n 1 $RANKSCOPE run -o run -- ./app"] {
        let run =
            script(MPI, &format!("echo 'int main() {{ return 5; }}' | cc -static -xc -o app -; {command}"));
        assert_says(&run.output, 5, "./app is statically linked");
    }
}

#[test]
fn a_program_without_mpi() {
    let run = script(MPI, "$RANKSCOPE run -o run -- $MPIRUN -n 2 true");
    assert_says(&run.output, 0, "no MPI call was seen");
    assert!(!run.path().exists());
}

/// Runs `commands` with a small file system of their own, mounted with `options` on `disk`.
fn with_disk(options: &str, commands: &str) -> FinishedJob {
    let mount = format!("mount -t tmpfs -o {options} tmpfs disk");
    script(MPI, &format!("mkdir disk; exec unshare --map-root-user --mount sh -ec '{mount}; {commands}'"))
}

const BOTH_WAYS: [&str; 2] =
    ["$RANKSCOPE run -o disk/run -- $MPIRUN -n 2 $RING", "$MPIRUN -n 2 $RANKSCOPE run -o disk/run -- $RING"];

#[track_caller]
fn assert_unharmed(run: &FinishedJob, cause: &str) {
    assert_says(&run.output, 0, cause);
    assert_eq!(run.output.sorted_lines(), RING_OUTPUT);
}

#[test]
fn a_read_only_disk() {
    for command in BOTH_WAYS {
        assert_unharmed(&with_disk("ro", command), "Read-only file system");
    }
}

#[test]
fn a_full_disk() {
    for command in BOTH_WAYS {
        let run = with_disk("size=4k", &format!("echo >disk/filler; {command}"));
        assert_unharmed(&run, "No space left on device");
    }
}

#[test]
fn a_disk_that_fills_during_the_job() {
    let run = with_disk("size=32k", &format!("{} 200000", BOTH_WAYS[0]));
    assert_unharmed(&run, "No space left on device");
}

#[test]
fn an_unusable_home_is_passed_over() {
    for (options, home) in [("ro", "disk"), ("noexec", "disk"), ("rw", "disk/a b"), ("rw", "disk/a:b")] {
        let run = with_disk(
            options,
            &format!(
                r#"unset RANKSCOPE_CACHE XDG_CACHE_HOME
                   HOME="$PWD/{home}" $RANKSCOPE run -o run -- $MPIRUN -n 2 $RING"#
            ),
        );
        assert_ring_recorded(&run, 10);
        assert!(run.folder().join(".rankscope-cache-0").is_dir());
    }
}

#[test]
fn an_unusable_cache_is_named() {
    let run = script(MPI, r#"RANKSCOPE_CACHE="a b" $RANKSCOPE run -o run -- $MPIRUN -n 2 $RING"#);
    assert_unharmed(&run, "/a b: LD_PRELOAD and launchers cannot take spaces");
}

#[test]
fn a_damaged_cache_is_mended() {
    let run = script(
        MPI,
        "export RANKSCOPE_CACHE=cache
         $RANKSCOPE run -- true
         truncate --size 5000 cache/*/*.so
         $RANKSCOPE run -o run -- $MPIRUN -n 2 $RING",
    );
    assert_ring_recorded(&run, 10);
}

#[test]
fn rankscope_itself_may_be_in_any_folder() {
    let run = script(
        Mpi::OpenMpi4,
        r#"mkdir "my tools"; cp $RANKSCOPE "my tools"
           RANKSCOPE_CACHE=cache "my tools/rankscope" run -o run -- $MPIRUN -n 2 $RING"#,
    );
    assert_ring_recorded(&run, 10);
}
