//! The list that names a trace's files.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::quote;
use crate::fields::{LineFields, digits};
use crate::lines::LineReader;
use crate::{Error, MAX_RANKS};

const MAX_LIST_MIB: u64 = 256;

/// The files of actions: those that `path` lists, or else itself. There is at least one.
pub fn files(path: &Path) -> Result<Vec<Arc<Path>>, Error> {
    let fail = |cause: String| Error::new(path, None, cause);
    if !path.metadata().map_err(|cause| fail(cause.to_string()))?.is_file() {
        return Err(fail("a trace must be a plain file, not a folder or a pipe".into()));
    }
    if holds_actions(path) {
        return Ok(vec![path.into()]);
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((MAX_LIST_MIB << 20) + 1).read_to_end(&mut bytes))
        .map_err(|cause| fail(cause.to_string()))?;
    if bytes.len() as u64 > MAX_LIST_MIB << 20 {
        return Err(fail(format!(
            "it begins with no action, and a list of files has at most {MAX_LIST_MIB} MiB"
        )));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    let mut files = Vec::new();
    for (number, entry) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
        if entry.is_empty() || entry.starts_with('#') {
            continue;
        }
        if is_action(entry.as_bytes()) && files.is_empty() {
            return Ok(vec![path.into()]);
        }
        if files.len() == MAX_RANKS as usize {
            return Err(fail(format!("it lists more than the limit of {MAX_RANKS} ranks")));
        }
        files.push(find(Path::new(entry), path).ok_or_else(|| {
            let entry = if entry.len() > 4096 {
                quote(entry.as_bytes())
            } else {
                format!("`{}`", entry.escape_debug())
            };
            let cause = if files.is_empty() {
                format!("{entry} is neither an action, such as `0 init`, nor a file here or beside the list")
            } else {
                format!("there is no file {entry}, here or beside the list")
            };
            Error::new(path, Some(number), cause)
        })?);
    }
    if files.is_empty() { Err(fail("the trace is empty".into())) } else { Ok(files) }
}

fn holds_actions(path: &Path) -> bool {
    let mut lines = LineReader::of_file(path.into(), 4096);
    while let Ok(Some(line)) = lines.advance() {
        if LineFields::new(lines.text(line.clone())).has_more() {
            return is_action(lines.text(line));
        }
    }
    false
}

fn is_action(line: &[u8]) -> bool {
    let mut fields = LineFields::new(line);
    let is_name = |word: &[u8]| word.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
    fields.next().and_then(digits).is_some() && fields.next().is_some_and(is_name)
}

/// SimGrid looks from the working directory alone. A trace that was moved with its list is found too.
fn find(entry: &Path, list: &Path) -> Option<Arc<Path>> {
    if entry.is_file() {
        return Some(entry.into());
    }
    let (beside, mut rest) = (list.parent()?, entry.components());
    while rest.clone().next().is_some() {
        let candidate = beside.join(rest.as_path());
        if candidate.is_file() {
            return Some(candidate.into());
        }
        rest.next();
    }
    None
}
