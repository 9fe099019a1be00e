//! Decides whose call this is, so that each of the program's calls counts once and no other does.

use std::mem::transmute;

use rankscope_mpi_spec::FUNCTIONS;
use rankscope_stacks::{CallPathNode, CallerRegisters};

use crate::call::{ANY, CallRoute, InterceptedCall};
use crate::call_cache::{self, CallSignature};
use crate::exports::{EXPORTS, ExportedSymbol, SPECS};
use crate::library::MpiLibrary;
use crate::repetition::Repetition;
use crate::spec::HandlerSpec;
use crate::thread::{RecorderThread, ThreadMode};
use crate::tool::AttachedRecorder;
use crate::{callbacks, calls, link, next_call, tool};

/// A call's arguments, each in a word. The upper half of a word that holds an `int` is undefined.
pub struct RawArguments {
    /// Has room for any index of four bits. Those past the last argument are 0.
    pub words: [usize; 16],
    len: usize,
}

impl RawArguments {
    #[inline(always)]
    pub fn new<const N: usize>(given: [usize; N]) -> Self {
        Self { words: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)), len: N }
    }

    /// Word by word, which lets the original stay in registers.
    #[inline(always)]
    pub fn copy(&self) -> Self {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, ..] = self.words;
        Self { words: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, 0, 0], len: self.len }
    }

    /// Makes MPI fill `own` if the program ignores its status.
    #[inline(always)]
    pub fn insist_on_status(&mut self, spec: &HandlerSpec, mpi: &MpiLibrary, own: *mut u64) {
        let status = &mut self.words[spec.status.index()];
        if spec.status.exists() && *status == mpi.constants.status_ignore {
            *status = own.expose_provenance();
        }
    }

    /// # Safety
    /// `function` is the address of a C function that takes these arguments.
    #[inline(always)]
    pub unsafe fn pass_to(&self, function: usize) -> usize {
        type W = usize;
        type Few = unsafe extern "C-unwind" fn(W, W, W, W) -> W;
        type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W) -> W;
        type Middle = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W) -> W;
        type Long = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, ..] = self.words;
        // SAFETY: integers and pointers all travel as words, and the caller removes arguments that the
        // function does not take.
        unsafe {
            match self.len {
                ..=4 => transmute::<usize, Few>(function)(a, b, c, d),
                5..=6 => transmute::<usize, Short>(function)(a, b, c, d, e, f),
                7..=8 => transmute::<usize, Middle>(function)(a, b, c, d, e, f, g, h),
                _ => transmute::<usize, Long>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m, n),
            }
        }
    }
}

/// `F` is the function's index in the table, if it has a handler of its own.
///
/// # Safety
/// `arguments` are those of a call to the C function with this export number.
#[inline(always)]
pub unsafe fn from_c<const F: usize>(
    number: usize,
    caller: CallerRegisters,
    arguments: &mut RawArguments,
) -> usize {
    if const { F == ANY || !SPECS[F].is_cacheable } {
        // SAFETY: the caller's promise.
        return unsafe { from_any_place::<F>(number, caller, arguments) };
    }
    // SAFETY: the thunk made no frame of its own, and the function that it jumped to has not returned.
    if let Some(call) = unsafe { next_call::confirmed::<F>(number, caller, arguments) } {
        let _inside = call.thread.enter_from_outside();
        let repetition = Repetition { call, export: number, next: call.prediction.next.get(), entered: None };
        // SAFETY: the caller's promise.
        if let Some(result) = unsafe { repetition.make::<F>(arguments) } {
            // SAFETY: it has just been confirmed.
            unsafe { next_call::advance_to(call) };
            return result;
        }
    }
    let [a, b, c, d, e, f, g, h, ..] = arguments.words;
    // SAFETY: the caller's promise.
    unsafe { from_unguessed_place::<F>(number, caller, [a, b, c, d, e, f, g, h]) }
}

/// No cacheable function has more arguments than these.
///
/// # Safety
/// As for [`from_c`].
#[inline(never)]
unsafe fn from_unguessed_place<const F: usize>(
    number: usize,
    caller: CallerRegisters,
    words: [usize; 8],
) -> usize {
    // SAFETY: the caller's promise.
    unsafe { from_any_place::<F>(number, caller, &mut RawArguments::new(words)) }
}

/// # Safety
/// As for [`from_c`].
#[inline(always)]
unsafe fn from_any_place<const F: usize>(
    number: usize,
    caller: CallerRegisters,
    arguments: &mut RawArguments,
) -> usize {
    let registers = caller;
    if const { F != ANY }
        && let (export, thread) = (&EXPORTS[number], RecorderThread::current())
        && let (Some(next), Some(tool)) = (link::known_next(number), tool::attached())
        && tool.transport.is_none()
        // SAFETY: the caller's promise.
        && let Some((caller, entered)) = unsafe { origin(thread, export, caller) }
    {
        let _inside = thread.enter(ThreadMode::Inside);
        let route = CallRoute { tool, thread, export, next, caller, entered };
        // SAFETY: the caller's promise.
        return unsafe { specialised::<F>(route, (number, registers), arguments) };
    }
    // SAFETY: the caller's promise.
    unsafe { from_any_c(number, caller, &mut arguments.copy()) }
}

/// Cold branches get copies of the arguments, so that the hot one can keep them in registers.
///
/// # Safety
/// As for [`from_c`].
#[inline(always)]
unsafe fn specialised<const F: usize>(
    route: CallRoute,
    (number, registers): (usize, CallerRegisters),
    arguments: &mut RawArguments,
) -> usize {
    let CallRoute { tool, thread, export, next, caller, entered } = route;
    if const { F != ANY && SPECS[F].is_cacheable } {
        let Some(call) = call_cache::find::<F>(thread, caller, arguments) else {
            return record_and_learn::<F>(
                (tool, thread),
                (export, next),
                (caller, entered),
                arguments.copy(),
            );
        };
        if entered.is_none() {
            // SAFETY: the caller's promise.
            unsafe { next_call::note(call, (number, next), caller, registers) };
        }
        let repetition = Repetition { call, export: number, next, entered };
        // SAFETY: the caller's promise.
        if let Some(result) = unsafe { repetition.make::<F>(arguments) } {
            return result;
        }
    }
    if const { F != ANY && !SPECS[F].is_poll } {
        let mut call = InterceptedCall::<F>::new(route, arguments);
        calls::record_specialised(&mut call);
        return call.result();
    }
    record_and_learn::<F>((tool, thread), (export, next), (caller, entered), arguments.copy())
}

#[inline(never)]
fn record_and_learn<const F: usize>(
    (tool, thread): (&'static AttachedRecorder, &'static RecorderThread),
    (export, next): (&'static ExportedSymbol, usize),
    (caller, entered): (&'static CallPathNode, Option<u64>),
    mut arguments: RawArguments,
) -> usize {
    let signature = CallSignature::of::<F>(caller, &arguments);
    let mut call = InterceptedCall::<ANY>::new(
        CallRoute { tool, thread, export, next, caller, entered },
        &mut arguments,
    );
    call.lesson = Some(signature);
    calls::record(&mut call);
    call.result()
}

/// If this is a call of the program's: where it was made, and when, if that was through a Fortran binding.
///
/// # Safety
/// As for [`call_path`].
#[inline(always)]
unsafe fn origin(
    thread: &RecorderThread,
    export: &ExportedSymbol,
    caller: CallerRegisters,
) -> Option<(&'static CallPathNode, Option<u64>)> {
    match thread.mode.get() {
        // SAFETY: the caller's promise.
        ThreadMode::Outside => (!export.hidden).then(|| (unsafe { call_path(thread, export, caller) }, None)),
        ThreadMode::Inside => None,
        // A binding calls its C function under either name, and others as helpers.
        ThreadMode::Binding => {
            let binding = &thread.binding;
            (binding.function.get() == Some(export.function)).then_some(())?;
            binding.function.set(None);
            Some((binding.caller.get(), Some(binding.entered.get())))
        }
    }
}

/// # Safety
/// `caller` is what the thunk of `export` has passed on.
#[inline(always)]
unsafe fn call_path(
    thread: &RecorderThread,
    export: &ExportedSymbol,
    caller: CallerRegisters,
) -> &'static CallPathNode {
    let _inside = thread.enter(ThreadMode::Inside);
    let function = FUNCTIONS[usize::from(export.function)].name;
    // SAFETY: the thunk made no frame of its own, and the function that it jumped to has not returned.
    unsafe { thread.call_cache().paths.find(function, caller, &thread.stack) }
}

/// # Safety
/// As for [`from_c`].
#[inline(never)]
unsafe fn from_any_c(number: usize, caller: CallerRegisters, arguments: &mut RawArguments) -> usize {
    let (export, thread) = (&EXPORTS[number], RecorderThread::current());
    let Some(next) = link::next(number) else {
        // SAFETY: the arguments are this export's.
        return unsafe { link::without_mpi(export, arguments) };
    };
    let mode = thread.mode.get();
    let Some(tool) = (mode != ThreadMode::Inside).then(|| tool::get(thread)).flatten() else {
        // SAFETY: `next` is the same function.
        return unsafe { arguments.pass_to(next) };
    };
    // SAFETY: the caller's promise.
    let origin = unsafe { origin(thread, export, caller) };
    let (caller, entered) = origin.unwrap_or((CallPathNode::none(), None));
    let _inside = thread.enter(ThreadMode::Inside);
    let mut call =
        InterceptedCall::<ANY>::new(CallRoute { tool, thread, export, next, caller, entered }, arguments);
    if origin.is_some() {
        calls::record(&mut call);
    } else {
        calls::follow_unseen(&mut call);
    }
    call.result()
}

/// # Safety
/// `arguments` are those of a call to the Fortran binding with this export number.
#[inline(always)]
pub unsafe fn from_fortran(number: usize, caller: CallerRegisters, arguments: &mut RawArguments) -> usize {
    let (export, thread) = (&EXPORTS[number], RecorderThread::current());
    let Some(next) = link::next(number) else { return link::report_missing(export) };
    let Some(tool) = (thread.mode.get() == ThreadMode::Outside).then(|| tool::get(thread)).flatten() else {
        // SAFETY: `next` is the same binding.
        return unsafe { arguments.pass_to(next) };
    };
    // Open MPI's bindings register callbacks without going through C.
    let spec = &SPECS[usize::from(export.function)];
    if spec.callbacks != 0 {
        let mut substituted = arguments.copy();
        callbacks::substitute(spec, &mut substituted);
        *arguments = RawArguments { words: substituted.words, ..*arguments };
    }
    thread.binding.function.set((!export.hidden).then_some(export.function));
    // SAFETY: the caller's promise.
    let caller = unsafe { call_path(thread, export, caller) };
    thread.binding.caller.set(caller);
    let entered = tool.clock.ticks();
    thread.binding.entered.set(entered);
    let in_binding = thread.enter(ThreadMode::Binding);
    // SAFETY: `next` is the same binding.
    let result = unsafe { arguments.pass_to(next) };
    drop(in_binding);
    if thread.binding.function.take().is_some() {
        count_binding((tool, thread, export), caller, entered);
    }
    result
}

/// Counts a Fortran call that has returned without reaching its C function.
#[inline(never)]
fn count_binding(
    (tool, thread, export): (&'static AttachedRecorder, &'static RecorderThread, &'static ExportedSymbol),
    caller: &'static CallPathNode,
    entered: u64,
) {
    let _inside = thread.enter(ThreadMode::Inside);
    InterceptedCall::<ANY>::new(
        CallRoute { tool, thread, export, next: 0, caller, entered: Some(entered) },
        &mut RawArguments::new([]),
    )
    .count_as_done();
}
