//! The entry points that MPE's functions look up, as they do the recorder's.

use std::ffi::{c_char, c_int};
use std::slice;

use rankscope_link::regions::{self, Label, colours};

/// Longer names are cut to this many bytes.
const NAME_LIMIT: usize = 256;

#[unsafe(no_mangle)]
extern "C" fn rankscope_mark(number: c_int, value: c_int) {
    regions::mark(number, value);
}

/// # Safety
/// Each text is null, or points to as many bytes as its length says.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_label(
    begin: c_int,
    end: c_int,
    name: *const c_char,
    name_len: usize,
    colour: *const c_char,
    colour_len: usize,
) {
    let [name, colour] = [(name, name_len), (colour, colour_len)].map(|(text, len)| {
        if text.is_null() {
            return String::new();
        }
        // SAFETY: the caller vouches for the bytes.
        let bytes = unsafe { slice::from_raw_parts(text.cast(), len.min(NAME_LIMIT)) };
        String::from_utf8_lossy(bytes).into_owned()
    });
    regions::label(Label {
        begin,
        end: (end != begin).then_some(end),
        name,
        colour: colours::parse(&colour),
    });
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_switch(on: c_int, caller: usize) {
    regions::switch(on != 0, caller);
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_unsupported(part: c_int) {
    regions::remark(match part {
        0 => "the program calls MPE_Log_pack: its events are recorded without their payloads",
        _ => "MPE_Log_send and MPE_Log_receive are ignored: only real messages are recorded",
    });
}
