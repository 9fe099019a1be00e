//! The modules of this process that call paths have passed through, and the part that each plays in a path.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rankscope_format::Module;

use crate::CodeFrame;
use crate::modules::{self, LoadedModule, ModuleImage};
use crate::python::OwnInterpreter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleRole {
    Program,
    /// The C library, which starts threads and `main`, or this library, which starts callbacks. A path ends there.
    Boundary,
    /// mpi4py or ctypes, whose frames say nothing that the script's line does not.
    Binding,
    Interpreter,
}

pub struct KnownModule {
    pub loaded: LoadedModule,
    pub role: ModuleRole,
    described: OnceLock<Arc<Module>>,
}

static KNOWN: Mutex<Vec<Arc<KnownModule>>> = Mutex::new(Vec::new());

/// The loader is never called under this lock, as a library's constructor may call MPI under the loader's.
fn known() -> MutexGuard<'static, Vec<Arc<KnownModule>>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` for code that no file holds, such as a JIT compiler's.
pub fn containing(address: usize) -> Option<Arc<KnownModule>> {
    let found = known().iter().find(|module| module.loaded.contains(address)).cloned();
    found.or_else(|| {
        let loaded = modules::containing(address)?;
        let name = loaded.name.to_string_lossy();
        let role = match () {
            () if Module::is_system(&name) || loaded.is_this_library() => ModuleRole::Boundary,
            () if OwnInterpreter::find().is_some_and(|python| loaded.contains(python.evaluator)) => {
                ModuleRole::Interpreter
            }
            () if ["/mpi4py/", "/_ctypes.", "/_cffi_backend.", "/libffi"]
                .iter()
                .any(|part| name.contains(part)) =>
            {
                ModuleRole::Binding
            }
            () => ModuleRole::Program,
        };
        let module = Arc::new(KnownModule { loaded, role, described: OnceLock::new() });
        known().push(module.clone());
        Some(module)
    })
}

/// Forgets the modules that are no longer loaded, and returns whether there were any.
pub fn forget_unloaded() -> bool {
    if known().is_empty() {
        return false;
    }
    let (loaded, mut known) = (modules::loaded(), known());
    let before = known.len();
    known.retain(|it| {
        loaded.iter().any(|module| module.bias == it.loaded.bias && module.name == it.loaded.name)
    });
    known.len() < before
}

impl KnownModule {
    pub fn own_address(&self, address: usize) -> u64 {
        address.wrapping_sub(self.loaded.bias) as u64
    }

    pub fn frame(&self, address: usize) -> CodeFrame {
        let describe = || Arc::new(Module { path: self.loaded.path(), build_id: self.loaded.build_id() });
        CodeFrame::native(self.described.get_or_init(describe), self.own_address(address))
    }
}
