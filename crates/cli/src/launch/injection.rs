//! What a rank's environment needs: a library to preload and the variables that steer it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rankscope_rank_buffer::settings;

use super::base_name;
use crate::embedded::RECORDER;

pub const PRELOAD: &str = "LD_PRELOAD";

#[derive(Debug, PartialEq)]
pub struct PreloadEnvironment {
    pub library: OsString,
    /// An empty value unsets the variable, so that none is inherited from another run.
    pub variables: Vec<(String, OsString)>,
}

impl PreloadEnvironment {
    /// The one that this process was started with.
    pub fn inherited() -> Option<Self> {
        let preload = env::var_os(PRELOAD)?;
        let library = libraries(&preload).find(|library| base_name(library) == RECORDER.file_name)?.into();
        let variables = settings::ALL.map(|name| (name.into(), env::var_os(name).unwrap_or_default()));
        Some(Self { library, variables: variables.into() })
    }

    pub fn apply(&self, command: &mut Command) {
        command.env(PRELOAD, self.preload());
        for (name, value) in &self.variables {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
    }

    /// The variables that `apply` sets, other than `LD_PRELOAD`.
    pub fn assignments(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        let set = self.variables.iter().filter(|(_, value)| !value.is_empty());
        set.map(|(name, value)| (name.as_str(), value.as_os_str()))
    }

    /// Whether the environment preloads no library of the user's.
    pub fn is_sole_preload(&self) -> bool {
        self.preload() == self.library
    }

    /// `others` with our library first, and only there.
    pub fn in_front_of(&self, others: &OsStr) -> OsString {
        let mut list = self.library.clone();
        for other in libraries(others).filter(|&other| other != self.library) {
            list.push(":");
            list.push(other);
        }
        list
    }

    fn preload(&self) -> OsString {
        self.in_front_of(&env::var_os(PRELOAD).unwrap_or_default())
    }
}

fn libraries(list: &OsStr) -> impl Iterator<Item = &OsStr> {
    let items = list.as_bytes().split(|byte| b": ".contains(byte));
    items.filter(|item| !item.is_empty()).map(OsStr::from_bytes)
}
