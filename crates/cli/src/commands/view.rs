//! `rankscope view`: a run's page in a browser, at full detail.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use anyhow::Context;
use rankscope_view::PageServer;

use crate::part::PartArgs;
use crate::reading::print;
use crate::workers::WorkerArgs;

const EXAMPLES: &str = "\
Examples:
  rankscope view RUN
  rankscope view RUN --port 8123 --no-open       on a cluster, behind ssh -L 8123:localhost:8123
  rankscope view RUN --index-only -- mpirun -n 4       in a batch job, for a later `view`";

/// Show a run's report and timeline in a browser, at full detail
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ViewArgs {
    /// A run's folder, or a packed run
    run: PathBuf,

    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Only print the address
    #[arg(long)]
    no_open: bool,

    /// Show the source around each finding for a packed run too
    #[arg(long)]
    source: bool,

    /// Make the index of a long run, and end
    #[arg(long, conflicts_with_all = ["port", "no_open", "source", "job", "from", "to", "phase", "region"])]
    index_only: bool,

    #[command(flatten)]
    part: PartArgs,

    #[command(flatten)]
    workers: WorkerArgs,
}

pub fn execute(args: ViewArgs) -> anyhow::Result<ExitCode> {
    let ViewArgs { run, port, no_open, source, index_only, part, workers } = args;
    if index_only {
        return crate::page::index_only(&run, (&part, &workers)).map(|()| ExitCode::SUCCESS);
    }
    // Before indexing, which may take minutes.
    let server =
        PageServer::bind(port).with_context(|| format!("cannot listen on port {port} of 127.0.0.1"))?;
    let shown = (run.clone(), part.clone());
    let (index, builder) = crate::page::first_index(&run, (&part, &workers), true, move |index| {
        let (run, part) = shown.clone();
        index.shows_source = source || run.is_dir();
        index.diagnose_range = Some(Box::new(move |from, to| {
            crate::page::diagnose_range(&run, &part, from, to)
                .map_err(|error| io::Error::other(format!("{error:#}")))
        }));
    })?;
    print(|out| writeln!(out, "{}", server.url()))?;

    let browser = browser().filter(|_| !no_open);
    if !browser.is_some_and(|program| launch(&program, &server.single_use_url())) {
        let (port, host) = (server.port(), std::fs::read_to_string("/proc/sys/kernel/hostname"));
        let host = host.as_deref().map_or("HOST", str::trim);
        let tunnel = format!("ssh -N -L {port}:127.0.0.1:{port} {host}");
        _ = writeln!(
            io::stderr(),
            "Open this address in a browser. From another machine, first run: {tunnel}"
        );
    }
    _ = writeln!(io::stderr(), "Ctrl-C stops the server.");
    match server.serve(index, builder).context("cannot serve the page")? {}
}

/// Without a display, `xdg-open` would start a text browser in this terminal.
fn browser() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let display = variable("DISPLAY").or_else(|| variable("WAYLAND_DISPLAY"));
    variable("BROWSER").or_else(|| display.map(|_| "xdg-open".into()))
}

fn launch(program: &str, url: &str) -> bool {
    let mut command = Command::new(program);
    let child = command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    child.map(|mut child| thread::spawn(move || child.wait())).is_ok()
}
