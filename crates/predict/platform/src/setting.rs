//! A key with its value, from a platform file or from `--cfg`.

use std::fmt::Display;

use crate::error::{Error, FilePosition};

#[derive(Clone, Debug)]
pub struct Setting {
    pub key: String,
    pub value: String,
    /// None on the command line.
    pub(crate) place: Option<FilePosition>,
}

impl Setting {
    /// Reads the `KEY:VALUE` of a `--cfg`. The value may hold further colons.
    pub fn from_argument(argument: &str) -> Result<Self, Error> {
        match argument.split_once(':') {
            Some((key, value)) if !key.trim().is_empty() => {
                Ok(Self { key: key.trim().into(), value: value.trim().into(), place: None })
            }
            _ => Err(Error::new(format!(
                "--cfg {}: expected KEY:VALUE, as in network/crosstraffic:0",
                argument.escape_debug()
            ))),
        }
    }

    /// An error that points at the setting's line, or names its `--cfg`.
    pub fn error(&self, cause: impl Display) -> Error {
        match &self.place {
            Some(place) => place.error(cause),
            None => Error::new(format!(
                "--cfg {}:{}: {cause}",
                self.key.escape_debug(),
                self.value.escape_debug()
            )),
        }
    }
}
