//! The entry points that MPE's functions look up, as they do the recorder's.

use std::ffi::{c_char, c_int};
use std::slice;

use rankscope_sim_client::regions::{self, mpe};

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
        // SAFETY: the caller vouches for the bytes.
        if text.is_null() { &[][..] } else { unsafe { slice::from_raw_parts(text.cast(), len) } }
    });
    regions::label(mpe::label(begin, end, name, colour));
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_switch(on: c_int, caller: usize) {
    regions::switch(on != 0, caller);
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_unsupported(part: c_int) {
    if let Some((_, text)) = mpe::left_out(part) {
        regions::remark(text);
    }
}
