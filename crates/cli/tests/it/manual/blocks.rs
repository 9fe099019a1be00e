//! The pages' fenced blocks. Commands run in a folder that holds the files they name, which are blocks too.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rankscope_format::block::VERSION;
use rankscope_testkit::{Job, Mpi, RunningJob, output, python, rankscope, root};
use tempfile::TempDir;

use super::{Block, Page};

/// What is changed in a command before it runs, since it would build or install the project, take long, or has
/// a placeholder.
const CHANGES: [(&str, &str); 15] = [
    (" dist aarch64 ", " "),
    (" dist ", " "),
    ("pip install ", "true "),
    ("rattler-build build --recipe ", "test -d \"$CHECKOUT\"/"),
    ("spack repo add ", "test -d \"$CHECKOUT\"/"),
    ("spack install", "true"),
    ("cargo run --release --locked --package rankscope --", "rankscope"),
    (
        "cargo install --locked --path ",
        "grep -q 'name = \"rankscope\"' -r --include Cargo.toml \"$CHECKOUT\"/",
    ),
    (
        "scripts/bench [--rounds N] [--write] [--baseline PROGRAM] [SECTION...]",
        "bench_help | grep -- '--rounds.*--write'",
    ),
    ("scripts/", "test -x \"$CHECKOUT\"/scripts/"),
    ("rankscope calibrate", "rankscope calibrate --seconds 0 --force"),
    ("--port 9000", "--port 0"),
    ("FORMAT", "parquet"),
    ("[--force]", "--force"),
    ("[--all-traffic]", "--all-traffic"),
];

/// Stand-ins for a cluster. `ssh` runs its command here, and `srun` starts two ranks here.
const PROGRAMS: [(&str, &str); 4] = [
    ("mpirun", r#"exec "$MPIRUN" "$@""#),
    ("srun", r#"while [ "${1#-}" != "$1" ]; do shift 2; done; exec "$MPIRUN" -n 2 "$@""#),
    ("ssh", r#"while [ "$1" != login-node ]; do shift; done; shift; exec "$@""#),
    ("bench_help", r#"cd "$CHECKOUT" && exec python3 -B -m bench --help"#),
];

/// `BODY` is the example of marked regions.
const APP: &str = "#include <mpi.h>
#include <mpe.h>
static void exchange_halos(void) { MPI_Barrier(MPI_COMM_WORLD); }
int main(void) {
    MPI_Init(0, 0);
BODY
    return MPI_Finalize();
}
";

const SAMPLING: &str = "#include <mpi.h>
#include <smpi/smpi.h>
static void update(int i) { (void)i; }
int main(void) {
    int n = 20;
    MPI_Init(0, 0);
BODY
    return MPI_Finalize();
}
";

/// Few atoms and no steps.
const MELT: &str = "lattice fcc 0.8442\nregion box block 0 6 0 6 0 6\ncreate_box 1 box\ncreate_atoms 1 box\nmass 1 1\nrun 0\n";

/// A folder with what the examples take for granted.
struct Desk(TempDir);

impl Desk {
    fn new() -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        fs::create_dir(desk.path().join("bin")).unwrap();
        for (name, script) in PROGRAMS {
            desk.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(desk.path().join("bin").join(name), Permissions::from_mode(0o755)).unwrap();
        }
        let platforms = Page::read("docs/platforms.md");
        desk.write("cluster.xml", platforms.block("xml"));
        desk.write("hosts", platforms.block("hostfile"));
        desk.write("app.c", &APP.replace("BODY", Page::read("docs/regions.md").block("c")));
        desk.write("in.melt", MELT);
        desk.run(
            "rankscope cc -g app.c -o app
             rankscope simulate -n 4 --platform cluster.xml -o RUN -- ./app
             rankscope export RUN --to otf2 -o scorep-app
             rankscope export RUN --to simgrid-ti -o smpi_simgrid.txt",
        );
        desk
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    /// A copy, so that no page depends on what another has left.
    fn copy(&self) -> Desk {
        let copy = TempDir::new().unwrap();
        output(Command::new("cp").arg("-rT").arg(self.path()).arg(copy.path())).expect_success();
        Desk(copy)
    }

    fn start(&self, script: &str) -> RunningJob {
        let (mpi, inherited) = (Mpi::OpenMpi4, env::var_os("PATH").unwrap_or_default());
        let ours = [self.path().join("bin"), Path::new(rankscope().get_program()).parent().unwrap().into()];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&inherited))).unwrap();
        let job =
            Job::of(mpi, 2, "unused").env("PATH", path).env("DESK", self.path()).env("CHECKOUT", root());
        let job = job.env("MPIRUN", mpi.mpirun()).env("MPICC", mpi.tool("mpicc"));
        let job = job.env("SLURM_JOB_ID", "7").env("BROWSER", "true");
        job.start_command(["bash", "-eo", "pipefail", "-c", &format!("cd \"$DESK\"\n{script}")])
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let ended = self.start(script).finish().output;
        let is_recorded = !ended.stderr.contains("unrecorded") && !ended.stderr.contains("nothing was");
        assert!(ended.status.success() && is_recorded, "{script}\n{ended}");
        ended.stdout
    }

    fn run_line(&self, line: &str) {
        let line = CHANGES.iter().fold(line.to_owned(), |line, (from, to)| line.replace(from, to));
        if line.contains("rankscope view") && !line.contains("--index-only") {
            self.start(&format!("exec {line}")).wait_for_line("http://127.0.0.1:");
        } else {
            // Only the last command of a list would end the script.
            self.run(&line.replace(" && ", "\n"));
        }
    }

    fn try_out(&self, Block { language, text }: &Block) {
        let machine = "--latency 2us --bandwidth 25GBps";
        match language.as_str() {
            "sh" => text.lines().filter(|line| !line.starts_with('#')).for_each(|line| self.run_line(line)),
            "c" => {
                let frame = if text.contains("SMPI_") { SAMPLING } else { APP };
                self.write("block.c", &frame.replace("BODY", text));
                self.run(&format!(
                    "rankscope cc -Wall -Werror block.c; rankscope simulate -n 2 {machine} -- ./a.out"
                ));
            }
            "xml" => {
                self.write("block", text);
                assert!(!self.run("rankscope replay RUN --platform block 2>&1").contains("warning"));
            }
            "hostfile" => {
                self.write("block", text);
                self.run("rankscope replay RUN --platform cluster.xml --hostfile block");
            }
            "sql" => {
                self.write("block", text);
                let query = "import duckdb; assert duckdb.sql(open('block').read()).fetchall()";
                self.run(&format!(
                    "rankscope export RUN --to parquet -o PATH --force; '{}' -c \"{query}\"",
                    python().display()
                ));
            }
            "rust" => {
                assert!(include_str!("../recording/requests.rs").contains(text), "no such test:\n{text}")
            }
            // These have a test of their own.
            "output" | "python" => {}
            _ => panic!("no test takes a block of '{language}':\n{text}"),
        }
    }
}

#[test]
fn every_example_works() {
    let desk = Desk::new();
    for page in Page::all().iter().filter(|page| !page.blocks.is_empty()) {
        let desk = desk.copy();
        page.blocks.iter().for_each(|block| desk.try_out(block));
    }
}

/// Figures and names vary, so this looks for the labels: the cells of a table that have no digit and no `_`.
#[test]
fn sample_output_has_the_labels_that_are_printed() {
    let runs = crate::stored::copy(VERSION);
    let printed = ["report recorded", "report sampled", "report killed", "diff recorded simulated"]
        .map(|words| output(rankscope().args(words.split(' ')).current_dir(&runs)).expect_success().stdout);
    for page in Page::all() {
        for block in page.blocks.iter().filter(|block| block.language == "output") {
            let rows = block.text.lines().filter(|line| line.trim().contains("  "));
            let cells = rows.flat_map(|row| row.split("  ")).map(str::trim);
            let is_label = |cell: &&str| {
                cell.len() > 1 && cell.chars().all(|it| it.is_ascii_alphabetic() || " ,".contains(it))
            };
            let labels: Vec<_> = cells.filter(is_label).collect();
            let has_all = |printed: &String| labels.iter().all(|label| printed.contains(label));
            assert!(
                labels.len() > 3 && printed.iter().any(has_all),
                "{}: {labels:?}\n{}",
                page.name,
                printed.concat()
            );
        }
    }
}
