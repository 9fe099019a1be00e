//! Errors that name their place.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// A fault in a trace. It displays as `FILE:LINE: cause`.
#[derive(Debug)]
pub struct Error(Box<LineFault>);

#[derive(Debug)]
struct LineFault {
    path: PathBuf,
    line: Option<u64>,
    cause: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(path: &Path, line: Option<u64>, cause: impl Display) -> Self {
        Self(Box::new(LineFault { path: path.to_owned(), line, cause: cause.to_string() }))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LineFault { path, line, cause } = &*self.0;
        match line {
            Some(line) => write!(f, "{}:{line}: {cause}", path.display()),
            None => write!(f, "{}: {cause}", path.display()),
        }
    }
}

impl std::error::Error for Error {}

/// A piece of a file, short and harmless enough for a message.
pub(crate) fn quote(text: &[u8]) -> String {
    let shown = &text[..text.len().min(60)];
    let rest = if shown.len() < text.len() { "..." } else { "" };
    format!("`{}{rest}`", String::from_utf8_lossy(shown).escape_debug())
}
