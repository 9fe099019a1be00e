//! The entry points that MPE's functions look up, as they do the recorder's.

use std::ffi::{c_char, c_int};

use rankscope_sim_client::regions::{self, label_from_c, mpe};

#[unsafe(no_mangle)]
extern "C" fn rankscope_mark(number: c_int, value: c_int) {
    regions::mark(number, value);
}

/// # Safety
/// As for [`label_from_c`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_label(
    begin: c_int,
    end: c_int,
    name: *const c_char,
    name_len: usize,
    colour: *const c_char,
    colour_len: usize,
) {
    // SAFETY: the caller's promise.
    regions::label(unsafe { label_from_c(begin, end, [(name, name_len), (colour, colour_len)]) });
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
