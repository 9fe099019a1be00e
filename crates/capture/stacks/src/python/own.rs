//! The interpreter of this process.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::OnceLock;

use super::layout::THREAD_LIST_OFFSET;
use super::{ProcessMemory, PythonReader};

/// This process's memory, read without a check.
pub struct OwnMemory(());

impl OwnMemory {
    /// # Safety
    /// Whatever is read through it must be mapped.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

impl ProcessMemory for OwnMemory {
    #[inline]
    fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        const FIRST_PAGE: usize = 4096;
        // SAFETY: the promise that `new` took.
        (address >= FIRST_PAGE)
            .then(|| unsafe { into.as_mut_ptr().copy_from(address as *const u8, into.len()) })
    }
}

pub struct OwnInterpreter {
    pub reader: PythonReader,
    /// The address of the function that evaluates frames, by which its module is known.
    pub evaluator: usize,
    runtime: usize,
    is_initialised: extern "C" fn() -> c_int,
    own_state: extern "C" fn() -> usize,
    main_interpreter: extern "C" fn() -> usize,
}

fn symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string. A failure is taken out of `dlerror` again.
    unsafe {
        Some(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).addr())
            .filter(|&address| address != 0 || libc::dlerror().is_null())
    }
    .filter(|&address| address != 0)
}

impl OwnInterpreter {
    /// `None` if there is none at the first call, or its layout is not known.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<OwnInterpreter>> = OnceLock::new();
        // The loader is not to be called while other threads wait for the cell.
        if FOUND.get().is_none() {
            _ = FOUND.set(Self::look_up());
        }
        FOUND.get()?.as_ref()
    }

    fn look_up() -> Option<Self> {
        let evaluator = symbol(c"_PyEval_EvalFrameDefault")?;
        // A build for debugging, or without the interpreter's lock, has other layouts.
        if [c"_Py_NegativeRefcount", c"_Py_DecRefShared"].into_iter().any(|name| symbol(name).is_some()) {
            return None;
        }
        // SAFETY: CPython's functions have these signatures, and need no lock. The version is a C string.
        unsafe {
            let version = CStr::from_ptr(transmute::<usize, extern "C" fn() -> *const c_char>(symbol(
                c"Py_GetVersion",
            )?)());
            let minor = version.to_str().ok()?.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
            let getter = |name| Some(transmute::<usize, extern "C" fn() -> usize>(symbol(name)?));
            Some(Self {
                reader: PythonReader::new(minor, symbol(c"PyCode_Type")?)?,
                evaluator,
                runtime: symbol(c"_PyRuntime")?,
                is_initialised: transmute::<usize, extern "C" fn() -> c_int>(symbol(c"Py_IsInitialized")?),
                own_state: getter(c"PyGILState_GetThisThreadState")?,
                main_interpreter: getter(c"PyInterpreterState_Main")?,
            })
        }
    }

    /// The state of this thread, unless it has none or the interpreter is being taken down.
    pub fn thread_state(&self) -> Option<usize> {
        ((self.is_initialised)() != 0).then(|| (self.own_state)()).filter(|&state| state != 0)
    }

    /// The address of the head of the list that [`PythonReader::threads`] follows.
    pub fn thread_list(&self) -> Option<usize> {
        // SAFETY: `_PyRuntime` is far longer than that.
        let stated = || unsafe { OwnMemory::new() }.pointer(self.runtime + THREAD_LIST_OFFSET);
        let interpreter = Some((self.main_interpreter)()).filter(|&state| state != 0)?;
        Some(interpreter + self.reader.layout.thread_list.or_else(stated)?)
    }
}
