//! What a rank's environment needs: a library to preload and the variables that steer it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

pub const PRELOAD: &str = "LD_PRELOAD";

#[derive(Debug, PartialEq)]
pub struct Injection {
    pub library: OsString,
    /// An empty value unsets the variable, so that none is inherited from another run.
    pub variables: Vec<(String, OsString)>,
}

impl Injection {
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

    /// Everything that `apply` sets.
    pub fn assignments(&self) -> impl Iterator<Item = (&str, OsString)> {
        let set = self.variables.iter().filter(|(_, value)| !value.is_empty());
        set.map(|(name, value)| (name.as_str(), value.clone())).chain([(PRELOAD, self.preload())])
    }

    /// `others` with our library first, and only there.
    pub fn in_front_of(&self, others: &OsStr) -> OsString {
        let mut list = self.library.clone();
        for other in others.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes) {
            if !other.is_empty() && other != self.library {
                list.push(":");
                list.push(other);
            }
        }
        list
    }

    fn preload(&self) -> OsString {
        self.in_front_of(&env::var_os(PRELOAD).unwrap_or_default())
    }
}
