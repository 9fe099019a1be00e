//! Telling the user what went wrong, once for a job however many ranks it has.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rankscope_format::layout;

use crate::kept_file::file_size_limit;

/// Leaves a remark in the run. Returns false if another process has left one on this topic.
pub fn note(folder: &Path, topic: &str, text: &str) -> bool {
    leave(&folder.join(layout::note_file(topic)), text)
}

fn leave(path: &Path, text: &str) -> bool {
    match File::create_new(path) {
        Ok(mut file) if file_size_limit() > text.len() as u64 => {
            drop(file.write_all(format!("{text}\n").as_bytes()))
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return false,
        _ => {}
    }
    true
}

pub fn warn(text: &str) {
    // One write, so that ranks' lines do not interleave.
    let _ = io::stderr().write_all(format!("rankscope: {text}\n").as_bytes());
}

/// Leaves a remark in the run, and prints it if it is the first on its topic.
pub fn warn_once(folder: &Path, topic: &str, text: &str) {
    if leave(&folder.join(layout::warning_file(topic)), text) {
        warn(text);
    }
}
