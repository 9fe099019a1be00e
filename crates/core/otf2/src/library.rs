//! Loading the library, and its errors.

use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{env, io, ptr};

use libloading::Library;

/// Version 3 under its own name and under Debian's, and then whatever version is the default.
const FILES: [&str; 4] = ["libotf2.so.10", "libopen-trace-format2.so.10", "libotf2.so.11", "libotf2.so"];
/// Earlier versions lack this function.
const SIGN_OF_VERSION_3: &[u8] = b"OTF2_EvtWriter_NonBlockingCollectiveRequest";

pub(crate) type Otf2Handle = *mut c_void;
pub(crate) type Otf2Code = c_int;

#[derive(Debug, thiserror::Error)]
#[error(
    "OTF2 needs its C library, version 3, which cannot be loaded ({0}). Install it (Debian and \
     Ubuntu: otf2-tools; Fedora, Spack and conda-forge: otf2), or name its file in RANKSCOPE_OTF2"
)]
pub struct MissingOtf2(String);

/// The library drops some errors, as when it closes a file, but tells this of all.
static FIRST_ERROR: AtomicI32 = AtomicI32::new(0);

type ErrorCallback =
    extern "C" fn(Otf2Handle, Otf2Handle, u64, Otf2Handle, Otf2Code, Otf2Handle, Otf2Handle) -> Otf2Code;

extern "C" fn note_error(
    _: Otf2Handle,
    _: Otf2Handle,
    _: u64,
    _: Otf2Handle,
    code: Otf2Code,
    _: Otf2Handle,
    _: Otf2Handle,
) -> Otf2Code {
    // Negative codes are warnings.
    let _ = FIRST_ERROR.compare_exchange(0, code.max(0), Relaxed, Relaxed);
    code
}

pub struct Otf2Library {
    library: Library,
    describe_error: unsafe extern "C" fn(Otf2Code) -> *const c_char,
}

impl Otf2Library {
    pub fn load() -> Result<Self, MissingOtf2> {
        let files =
            env::var_os("RANKSCOPE_OTF2").map_or_else(|| FILES.map(OsString::from).into(), |file| vec![file]);
        let mut first_failure = None;
        let found = files
            .iter()
            .find_map(|file| Self::open(file).map_err(|cause| _ = first_failure.get_or_insert(cause)).ok());
        found.ok_or_else(|| MissingOtf2(first_failure.map(|cause| cause.to_string()).unwrap_or_default()))
    }

    fn open(file: &OsString) -> Result<Self, libloading::Error> {
        type Register = unsafe extern "C" fn(ErrorCallback, Otf2Handle) -> Otf2Handle;
        FIRST_ERROR.store(0, Relaxed);
        // SAFETY: these are the signatures of version 3, and the callback is static.
        unsafe {
            let library = Library::new(file)?;
            library.get::<Otf2Handle>(SIGN_OF_VERSION_3)?;
            library.get::<Register>(b"OTF2_Error_RegisterCallback")?(note_error, ptr::null_mut());
            Ok(Self { describe_error: *library.get(b"OTF2_Error_GetDescription")?, library })
        }
    }

    /// # Safety
    /// `T` is the type of `OTF2_NAME`, and the result is not used once `self` is gone.
    pub(crate) unsafe fn function<T: Copy>(&self, name: &str) -> io::Result<T> {
        // SAFETY: the caller's promise.
        unsafe { self.library.get(format!("OTF2_{name}").as_bytes()) }.map(|it| *it).map_err(io::Error::other)
    }

    pub(crate) fn check(&self, code: Otf2Code) -> io::Result<()> {
        let code = match FIRST_ERROR.load(Relaxed) {
            0 if code <= 0 => return Ok(()),
            0 => code,
            first => first,
        };
        // SAFETY: it returns a constant C string for any code.
        let text = unsafe { CStr::from_ptr((self.describe_error)(code)) };
        Err(io::Error::other(format!("OTF2 says: {}", text.to_string_lossy())))
    }

    pub(crate) fn require(&self, handle: Otf2Handle) -> io::Result<Otf2Handle> {
        self.check(0)?;
        Some(handle).filter(|it| !it.is_null()).ok_or_else(|| io::Error::other("OTF2 refused to open a file"))
    }

    /// For a step that may fail.
    pub(crate) fn forget_error(&self) {
        FIRST_ERROR.store(0, Relaxed);
    }
}

/// Calls `OTF2_NAME` with arguments of these types. It must be used in an `unsafe` block that vouches for them.
macro_rules! call {
    ($library:expr, $name:expr, ($($argument:expr => $type:ty),*) -> $result:ty) => {
        $library.function::<unsafe extern "C" fn($($type),*) -> $result>($name)?($($argument),*)
    };
    ($library:expr, $name:expr, ($($argument:expr => $type:ty),*)) => {
        $library.check(call!($library, $name, ($($argument => $type),*) -> $crate::library::Otf2Code))?
    };
}
pub(crate) use call;
