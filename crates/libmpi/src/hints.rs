//! The contents of info objects.

use std::env;

use rankscope_mpi_types::*;

use crate::process::{self, PROCESS, THREAD_LEVELS};
use crate::table::{Table, lock};

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct Hints(pub Vec<(String, String)>);

pub static INFOS: Table<Hints> = Table::new(ERR_INFO, "info object");

impl Hints {
    /// Those of an argument that may be `MPI_INFO_NULL`.
    pub fn given(info: Info) -> Result<Self> {
        if info == Info::NULL { Ok(Self::default()) } else { Self::of(info) }
    }

    pub fn of(info: Info) -> Result<Self> {
        if info == Info::ENV { Ok(Self::environment()) } else { INFOS.get(info.0) }
    }

    pub fn environment() -> Self {
        let mut hints = Self::default();
        let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
        hints.set("command", &words.next().unwrap_or_default());
        let arguments = words.collect::<Vec<_>>().join(" ");
        if (1..MAX_INFO_VAL as usize).contains(&arguments.len()) {
            hints.set("argv", &arguments);
        }
        if let Ok(identity) = process::identity() {
            hints.set("maxprocs", &identity.size.to_string());
            hints.set("host", &identity.host_name);
            let level = lock(&PROCESS).thread_level;
            THREAD_LEVELS
                .iter()
                .filter(|known| known.0 == level)
                .for_each(|known| hints.set("thread_level", known.1));
        }
        hints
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
