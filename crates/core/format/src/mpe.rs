//! What a run keeps of MPE's calls, whether a recorded or a simulated rank makes them.

use crate::{Label, colours};

/// Longer names are cut to this many bytes.
const NAME_LIMIT: usize = 256;

/// A description as MPE's calls give it. `begin` and `end` are equal for an instant.
pub fn label(begin: i32, end: i32, name: &[u8], colour: &[u8]) -> Label {
    let [name, colour] =
        [name, colour].map(|text| String::from_utf8_lossy(&text[..text.len().min(NAME_LIMIT)]));
    Label { begin, end: (end != begin).then_some(end), name: name.into(), colour: colours::parse(&colour) }
}

/// The topic and the text of the note on a part of MPE that is left out, by its number in `mpe.c`.
pub fn left_out(part: i32) -> Option<(&'static str, &'static str)> {
    Some(match part {
        0 => {
            ("mpe-payloads", "the program calls MPE_Log_pack: its events are recorded without their payloads")
        }
        1 => ("mpe-arrows", "MPE_Log_send and MPE_Log_receive are ignored: only real messages are recorded"),
        _ => return None,
    })
}
