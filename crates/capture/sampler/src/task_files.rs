//! What `/proc` says of one thread. Its files stay open, as opening them costs more than reading.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::accounting::ThreadCounters;

pub enum TaskActivity {
    /// Running, or ready to.
    Awake,
    /// By a signal or a debugger, which is no doing of the program's.
    Stopped,
    InSystemCall {
        number: i64,
        first_argument: u64,
        sp: u64,
        pc: u64,
    },
    /// All that is known where the kernel does not let this process trace the rank.
    Asleep {
        is_on_disk: bool,
    },
}

pub struct TaskFiles {
    stat: File,
    status: Option<File>,
    schedstat: Option<File>,
    io: Option<File>,
    syscall: Option<File>,
}

fn read<'a>(file: Option<&File>, buffer: &'a mut [u8]) -> Option<&'a str> {
    let len = file?.read_at(buffer, 0).ok()?;
    // A thread's name may be any bytes. It is in the first line of `status`, and in brackets in `stat`.
    buffer[..len].utf8_chunks().last().map(|chunk| chunk.valid())
}

/// The value of a line such as `rchar: 12`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

fn number(text: Option<&str>) -> u64 {
    text.and_then(|text| text.parse().ok()).unwrap_or(0)
}

impl TaskFiles {
    pub fn open(pid: libc::pid_t, thread: u32) -> Option<Self> {
        let open = |name| File::open(format!("/proc/{pid}/task/{thread}/{name}")).ok();
        let [status, schedstat, io, syscall] = ["status", "schedstat", "io", "syscall"].map(open);
        Some(Self { stat: open("stat")?, status, schedstat, io, syscall })
    }

    /// The fields of `stat` from the state on. `None` once the thread has ended.
    fn stat<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a str> {
        Some(read(Some(&self.stat), buffer)?.rsplit_once(") ")?.1)
            .filter(|fields| !fields.starts_with(['Z', 'X']))
    }

    /// `None` once the thread has ended.
    pub fn activity(&mut self) -> Option<TaskActivity> {
        let buffer = &mut [0; 1024];
        if let Some(text) = read(self.syscall.as_ref(), buffer) {
            let words: Vec<_> = text.split_whitespace().collect();
            let address = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
            let [number, .., sp, pc] = words[..] else { return Some(TaskActivity::Awake) };
            let (number, first_argument) = (number.parse().ok()?, address(words[1])?);
            // A thread that has ended has no stack.
            let sp = address(sp).filter(|&sp| sp != 0)?;
            let in_call = TaskActivity::InSystemCall { number, first_argument, sp, pc: address(pc)? };
            let is_stopped = number < 0 && self.stat(&mut [0; 1024])?.starts_with(['T', 't']);
            return Some(if is_stopped { TaskActivity::Stopped } else { in_call });
        }
        self.syscall = None;
        Some(match self.stat(buffer)?.as_bytes()[0] {
            b'R' => TaskActivity::Awake,
            b'T' | b't' => TaskActivity::Stopped,
            state => TaskActivity::Asleep { is_on_disk: state == b'D' },
        })
    }

    /// The nanoseconds that it has run and been ready, if the kernel counts them.
    pub fn scheduled(&self) -> Option<(u64, u64)> {
        let buffer = &mut [0; 128];
        let mut numbers = read(self.schedstat.as_ref(), buffer)?.split(' ').map(|text| number(Some(text)));
        numbers.next().filter(|&running| running > 0).zip(numbers.next())
    }

    /// Its counters, and the ranges of cores that it may use. `None` once it has ended.
    pub fn counters(&self) -> Option<(ThreadCounters, Vec<(u32, u32)>)> {
        /// `stat` counts hundredths of a second on every architecture that is in use.
        const NANOS_A_JIFFY: u64 = 10_000_000;
        let buffer = &mut [0; 8192];
        let mut jiffies =
            self.stat(buffer)?.split(' ').skip(11).map(|text| number(Some(text)) * NANOS_A_JIFFY);
        let (user, kernel) = (jiffies.next()?, jiffies.next()?);
        let (running, ready) =
            self.scheduled().map_or((user + kernel, None), |(running, ready)| (running, Some(ready)));
        let io = read(self.io.as_ref(), buffer).unwrap_or_default();
        let sum = |names: [&str; 2]| names.map(|name| number(field(io, name))).iter().sum();
        let (file_calls, file_bytes) = (sum(["syscr", "syscw"]), sum(["rchar", "wchar"]));
        let status = read(self.status.as_ref(), buffer).unwrap_or_default();
        let sleeps = number(field(status, "voluntary_ctxt_switches"));
        let ranges = field(status, "Cpus_allowed_list").unwrap_or_default().split(',').filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse().ok().zip(last.parse().ok())
        });
        Some((ThreadCounters { running, ready, kernel, sleeps, file_calls, file_bytes }, ranges.collect()))
    }
}
