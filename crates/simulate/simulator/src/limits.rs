//! The limits of this system that a simulation can run into, checked before it starts.

use std::fs;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::geteuid;
use rankscope_sim_protocol::memory::LARGEST;

use crate::Error;

/// What the smallest rank takes: its own pages, their tables and its kernel stack.
const RANK_BYTES: u64 = 192 << 10;
/// Processes beyond the ranks: the fork server, and what the user starts meanwhile.
const SPARE_PROCESSES: u64 = 8;
const SMALLEST_MEMORY: u64 = 256 << 20;

/// Names the first limit that leaves no room for `ranks` processes.
pub fn check_limits(ranks: u32) -> Result<(), Error> {
    // The fourth field is "running/existing".
    let existing = read("/proc/loadavg").split([' ', '/']).nth(4).and_then(number).unwrap_or(0);
    let kernel = |name: &str| {
        let limit = number(&read(format!("/proc/sys/kernel/{name}")))?;
        Some((limit.saturating_sub(existing), format!("kernel.{name} is {limit}; `sysctl -w` raises it")))
    };
    let rooms = [user_room(), control_group_room(), kernel("pid_max"), kernel("threads-max"), memory_room()];
    match rooms.into_iter().flatten().find(|(room, _)| *room < u64::from(ranks) + SPARE_PROCESSES) {
        Some((room, limit)) => Err(Error::Limit(format!(
            "each rank is a process, and there is room for {} of the {ranks}: {limit}",
            room.saturating_sub(SPARE_PROCESSES)
        ))),
        None => Ok(()),
    }
}

fn user_room() -> Option<(u64, String)> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NPROC).ok().filter(|_| !geteuid().is_root())?;
    setrlimit(Resource::RLIMIT_NPROC, hard, hard).ok()?;
    Some((hard, format!("the limit on a user's processes, `ulimit -u`, is {hard}")))
}

fn control_group_room() -> Option<(u64, String)> {
    let groups = read("/proc/self/cgroup");
    let own = Path::new("/sys/fs/cgroup").join(groups.lines().find_map(|line| line.strip_prefix("0::/"))?);
    let room = |group: &Path| {
        let file = group.join("pids.max");
        let (limit, used) = (number(&read(&file))?, number(&read(group.join("pids.current")))?);
        Some((limit.saturating_sub(used), format!("{} (systemd's TasksMax) is {limit}", file.display())))
    };
    own.ancestors().filter_map(room).min()
}

fn memory_room() -> Option<(u64, String)> {
    let table = read("/proc/meminfo");
    let kib = number(table.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.strip_suffix("kB"))?)?;
    let limit =
        format!("{} MiB of memory are free, and a rank takes {} KiB or more", kib >> 10, RANK_BYTES >> 10);
    Some(((kib << 10) / RANK_BYTES, limit))
}

/// The size of the memory that the ranks share. It takes address space, but room only where it is used.
pub fn shared_size() -> Result<u64, Error> {
    let soft = |resource| getrlimit(resource).map_or(u64::MAX, |(soft, _)| soft);
    let by_address_space =
        (soft(Resource::RLIMIT_AS) / 4, "address space, `ulimit -v`,", 4 * SMALLEST_MEMORY);
    let by_file_size = (soft(Resource::RLIMIT_FSIZE), "a file's size, `ulimit -f`,", SMALLEST_MEMORY);
    let (size, name, needed) = by_address_space.min(by_file_size);
    if size < SMALLEST_MEMORY {
        return Err(Error::Limit(format!("the limit on {name} must be {} MiB or more", needed >> 20)));
    }
    Ok(size.min(LARGEST) >> 20 << 20)
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn number(text: &str) -> Option<u64> {
    text.trim().parse().ok()
}
