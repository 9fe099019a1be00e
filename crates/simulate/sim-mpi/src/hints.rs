//! The contents of info objects.

use std::env;
use std::sync::LazyLock;

use rankscope_mpi_types::*;
use rankscope_sim_protocol::memory::SIZE_VARIABLES;

use crate::process;
use crate::table::HandleTable;

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct InfoObject(pub Vec<(String, String)>);

pub static INFOS: HandleTable<InfoObject> = HandleTable::new(ERR_INFO, "info object");

/// A key that the standard defines for some kind of object, its default, and the test of a value.
pub struct KnownHint(&'static str, Option<&'static str>, fn(&str) -> bool);

const fn flag(key: &'static str, default: Option<&'static str>) -> KnownHint {
    KnownHint(key, default, |value| matches!(value, "true" | "false"))
}

pub const RESOURCE_KEY: &str = "mpi_hw_resource_type";
/// No kind of GPU memory is supported.
const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

pub const OF_COMMUNICATORS: &[KnownHint] = &[
    flag("mpi_assert_no_any_tag", Some("false")),
    flag("mpi_assert_no_any_source", Some("false")),
    flag("mpi_assert_exact_length", Some("false")),
    flag("mpi_assert_allow_overtaking", Some("false")),
    // This key is too long for Open MPI's programs to list, so it shows only once it is set.
    flag("mpi_assert_strict_persistent_collective_ordering", None),
    KnownHint("mpi_assert_memory_alloc_kinds", None, |_| true),
    KnownHint(RESOURCE_KEY, None, |_| true),
];

pub const OF_WINDOWS: &[KnownHint] = &[
    flag("no_locks", Some("false")),
    KnownHint("accumulate_ordering", Some("rar,raw,war,waw"), |value| {
        value == "none" || value.split(',').all(|order| matches!(order.trim(), "rar" | "raw" | "war" | "waw"))
    }),
    KnownHint("accumulate_ops", Some("same_op_no_op"), |value| matches!(value, "same_op" | "same_op_no_op")),
    KnownHint("mpi_accumulate_granularity", Some("0"), |value| value.parse::<u64>().is_ok()),
    flag("same_size", Some("false")),
    flag("same_disp_unit", Some("false")),
    flag("alloc_shared_noncontig", Some("false")),
    KnownHint("mpi_assert_memory_alloc_kinds", None, |_| true),
];

pub const OF_SESSIONS: &[KnownHint] = &[KnownHint("thread_level", None, |_| true)];

pub fn own_command() -> Vec<String> {
    env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()
}

impl InfoObject {
    /// Those of an argument that may be `MPI_INFO_NULL`.
    pub fn given(info: Info) -> Result<Self> {
        if info == Info::NULL { Ok(Self::default()) } else { Self::of(info) }
    }

    pub fn of(info: Info) -> Result<Self> {
        if info != Info::ENV {
            return INFOS.get(info.0);
        }
        let mut hints = Self::of_launch(&own_command());
        process::identity().into_iter().for_each(|identity| hints.set("host", &identity.host_name));
        Ok(hints)
    }

    /// How the rank was launched, if this is its command line. The answer is the same before `MPI_Init` and after.
    pub fn of_launch(command: &[String]) -> Self {
        static FOLDER: LazyLock<String> =
            LazyLock::new(|| env::current_dir().unwrap_or_default().to_string_lossy().into_owned());
        let (program, arguments) = command.split_at(command.len().min(1));
        let ranks = env::var(SIZE_VARIABLES[0]).unwrap_or_default();
        let entries = [
            ("command", program.concat()),
            ("argv", arguments.join(" ")),
            ("maxprocs", ranks.clone()),
            ("soft", ranks),
            ("arch", env::consts::ARCH.into()),
            ("wdir", FOLDER.clone()),
            (MEMORY_KINDS.0, MEMORY_KINDS.1.into()),
        ];
        let fitting =
            entries.into_iter().filter(|(_, value)| (1..MAX_INFO_VAL as usize).contains(&value.len()));
        Self(fitting.map(|(key, value)| (key.into(), value)).collect())
    }

    /// The hints in effect: of these only the known ones with valid values, and the defaults of the others.
    pub fn in_effect(&self, known: &[KnownHint]) -> Self {
        let effective = known.iter().filter_map(|&KnownHint(key, default, is_valid)| {
            let value = self.get(key).map(str::trim).filter(|value| is_valid(value)).or(default)?;
            Some((key, value))
        });
        Self(effective.chain([MEMORY_KINDS]).map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|pair| pair.0 == key).map(|pair| pair.1.as_str())
    }

    pub fn set(&mut self, key: &str, value: &str) {
        match self.0.iter_mut().find(|pair| pair.0 == key) {
            Some(pair) => value.clone_into(&mut pair.1),
            None => self.0.push((key.to_owned(), value.to_owned())),
        }
    }

    pub fn update(&mut self, newer: &Self) {
        newer.0.iter().for_each(|(key, value)| self.set(key, value));
    }

    pub fn publish(self) -> Result<Info> {
        INFOS.insert(self).map(Info)
    }
}
