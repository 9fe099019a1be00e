//! Decides whose call this is, so that each of the program's calls counts once and no other does.

use std::mem::transmute;

use crate::call::Call;
use crate::exports::EXPORTS;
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

/// # Safety
/// `arguments` are those of a call to the C function with this export number.
pub unsafe fn from_c(number: usize, caller: usize, arguments: &mut Arguments) -> usize {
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
    let (mut caller, mut entered, mut counts) = (caller, None, !export.hidden);
    if mode == Mode::Binding {
        // A binding calls its C function under either name, and others as helpers.
        let binding = thread.binding.get().filter(|binding| binding.function == export.function);
        counts = binding.is_some();
        if let Some(binding) = binding {
            (caller, entered) = (binding.caller, Some(binding.entered));
            thread.binding.set(None);
        }
    }
    let _inside = thread.enter(Mode::Inside);
    let mut call = Call::new(tool, thread, export, next, arguments, caller, entered);
    if counts {
        calls::record(&mut call);
    } else {
        calls::follow_unseen(&mut call);
    }
    call.result()
}

/// # Safety
/// `arguments` are those of a call to the Fortran binding with this export number.
pub unsafe fn from_fortran(number: usize, caller: usize, arguments: &mut Arguments) -> usize {
    let (export, thread) = (&EXPORTS[number], Thread::current());
    let Some(next) = link::next(number) else { return link::report_missing(export) };
    let Some(tool) = (thread.mode.get() == Mode::Outside).then(|| tool::get(thread)).flatten() else {
        // SAFETY: `next` is the same binding.
        return unsafe { arguments.pass_to(next) };
    };
    // Open MPI's bindings register callbacks without going through C.
    callbacks::substitute(tool.spec(export), arguments);
    let binding = Binding { function: export.function, caller, entered: tool.clock.ticks() };
    thread.binding.set((!export.hidden).then_some(binding));
    let in_binding = thread.enter(Mode::Binding);
    // SAFETY: `next` is the same binding.
    let result = unsafe { arguments.pass_to(next) };
    drop(in_binding);
    if thread.binding.take().is_some() {
        let _inside = thread.enter(Mode::Inside);
        Call::new(tool, thread, export, next, arguments, caller, Some(binding.entered)).count_as_done();
    }
    result
}
