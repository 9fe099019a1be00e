//! Child processes that cannot hang a test or outlive it.

use std::fmt;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

pub(crate) const POLL: Duration = Duration::from_millis(5);
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// How a command ended and what it printed.
#[derive(Clone)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect_success(self) -> Output {
        assert!(self.status.success(), "{self}");
        self
    }

    /// The lines of standard output in sorted order, since ranks print in any.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}

/// Runs a command to its end, under a timeout.
#[track_caller]
pub fn output(command: &mut Command) -> Output {
    ChildProcess::spawn(command).wait(TIMEOUT)
}

/// Polls until `probe` has a value, under a timeout.
#[track_caller]
pub fn wait_until<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(TIMEOUT / 2, probe) else { panic!("gave up waiting until {what}") };
    value
}

fn poll<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || start.elapsed() > timeout {
            return value;
        }
        thread::sleep(POLL);
    }
}

/// A child in a process group of its own. Its output goes to files, which can be read while it runs.
pub(crate) struct ChildProcess {
    child: Child,
    description: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl ChildProcess {
    pub fn spawn(command: &mut Command) -> ChildProcess {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a file for output"));
        let description = format!("{command:?}");
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().expect("the file for stdout"))
            .stderr(stderr.reopen().expect("the file for stderr"))
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        ChildProcess { child, description, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the child is ours to signal");
    }

    #[track_caller]
    pub fn wait(&mut self, timeout: Duration) -> Output {
        let status = self.status_within(timeout);
        let (stdout, stderr) = (read(&self.stdout), read(&self.stderr));
        let Some(status) = status else {
            panic!(
                "{} still runs after {timeout:?}\n--- stdout\n{stdout}--- stderr\n{stderr}",
                self.description
            )
        };
        Output { status, stdout, stderr }
    }

    fn status_within(&mut self, timeout: Duration) -> Option<ExitStatus> {
        poll(timeout, || self.child.try_wait().expect("the child's status"))
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        // SIGTERM first: launchers put ranks in other process groups, and only they can end those.
        for signal in [Signal::TERM, Signal::KILL] {
            if self.status_within(Duration::ZERO).is_some() {
                return;
            }
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
            self.status_within(Duration::from_secs(5));
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).expect("the child's output")).into_owned()
}
