//! Decides whose call this is, so that each of the program's calls counts once and no other does.

use std::mem::transmute;

use crate::call::{ANY, Call};
use crate::exports::{EXPORTS, Export, SPECS};
use crate::thread::{Binding, Mode, Thread};
use crate::{callbacks, calls, link, tool};

/// A call's arguments, each in a word. The upper half of a word that holds an `int` is undefined.
pub struct Arguments {
    /// Has room for any index of four bits. Those past the last argument are 0.
    pub words: [usize; 16],
    on_stack: bool,
}

impl Arguments {
    #[inline(always)]
    pub fn new<const N: usize>(given: [usize; N]) -> Self {
        Self { words: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)), on_stack: N > 6 }
    }

    /// # Safety
    /// `function` is the address of a C function that takes these arguments.
    #[inline(always)]
    pub unsafe fn pass_to(&self, function: usize) -> usize {
        type W = usize;
        type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W) -> W;
        type Long = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, ..] = self.words;
        // SAFETY: integers and pointers all travel as words, and the caller removes arguments that the
        // function does not take.
        unsafe {
            match self.on_stack {
                false => transmute::<usize, Short>(function)(a, b, c, d, e, f),
                true => transmute::<usize, Long>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n),
            }
        }
    }
}

/// `F` is the function's index in the table, if it has a handler of its own.
///
/// # Safety
/// `arguments` are those of a call to the C function with this export number.
#[inline(always)]
pub unsafe fn from_c<const F: usize>(number: usize, caller: usize, arguments: &mut Arguments) -> usize {
    let (export, thread) = (&EXPORTS[number], Thread::current());
    if const { F != ANY }
        && let (Some(next), Some(tool)) = (link::known_next(number), tool::attached())
        && tool.transport.is_none()
        && let Some((caller, entered)) = origin(thread, export, caller)
    {
        let _inside = thread.enter(Mode::Inside);
        let mut call = Call::<F>::new(tool, thread, export, next, arguments, caller, entered);
        calls::record_specialised(&mut call);
        return call.result();
    }
    // SAFETY: the caller's promise.
    unsafe { from_any_c(number, caller, arguments) }
}

/// If this is a call of the program's: where it was made, and when, if that was through a Fortran binding.
#[inline(always)]
fn origin(thread: &Thread, export: &Export, caller: usize) -> Option<(usize, Option<u64>)> {
    match thread.mode.get() {
        Mode::Outside => (!export.hidden).then_some((caller, None)),
        Mode::Inside => None,
        // A binding calls its C function under either name, and others as helpers.
        Mode::Binding => {
            let binding = thread.binding.get().filter(|binding| binding.function == export.function)?;
            thread.binding.set(None);
            Some((binding.caller, Some(binding.entered)))
        }
    }
}

/// # Safety
/// As for [`from_c`].
#[inline(never)]
unsafe fn from_any_c(number: usize, caller: usize, arguments: &mut Arguments) -> usize {
    let (export, thread) = (&EXPORTS[number], Thread::current());
    let Some(next) = link::next(number) else {
        // SAFETY: the arguments are this export's.
        return unsafe { link::without_mpi(export, arguments) };
    };
    let mode = thread.mode.get();
    let Some(tool) = (mode != Mode::Inside).then(|| tool::get(thread)).flatten() else {
        // SAFETY: `next` is the same function.
        return unsafe { arguments.pass_to(next) };
    };
    let origin = origin(thread, export, caller);
    let (caller, entered) = origin.unwrap_or_default();
    let _inside = thread.enter(Mode::Inside);
    let mut call = Call::<ANY>::new(tool, thread, export, next, arguments, caller, entered);
    if origin.is_some() {
        calls::record(&mut call);
    } else {
        calls::follow_unseen(&mut call);
    }
    call.result()
}

/// # Safety
/// `arguments` are those of a call to the Fortran binding with this export number.
#[inline(never)]
pub unsafe fn from_fortran(number: usize, caller: usize, arguments: &mut Arguments) -> usize {
    let (export, thread) = (&EXPORTS[number], Thread::current());
    let Some(next) = link::next(number) else { return link::report_missing(export) };
    let Some(tool) = (thread.mode.get() == Mode::Outside).then(|| tool::get(thread)).flatten() else {
        // SAFETY: `next` is the same binding.
        return unsafe { arguments.pass_to(next) };
    };
    // Open MPI's bindings register callbacks without going through C.
    callbacks::substitute(&SPECS[usize::from(export.function)], arguments);
    let binding = Binding { function: export.function, caller, entered: tool.clock.ticks() };
    thread.binding.set((!export.hidden).then_some(binding));
    let in_binding = thread.enter(Mode::Binding);
    // SAFETY: `next` is the same binding.
    let result = unsafe { arguments.pass_to(next) };
    drop(in_binding);
    if thread.binding.take().is_some() {
        let _inside = thread.enter(Mode::Inside);
        Call::<ANY>::new(tool, thread, export, next, arguments, caller, Some(binding.entered))
            .count_as_done();
    }
    result
}
