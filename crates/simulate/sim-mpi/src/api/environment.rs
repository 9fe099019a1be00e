//! Starting and ending, the clock, and memory.

use std::thread;

use rankscope_mpi_types::*;
use rankscope_sim_client as client;

use crate::hints::InfoObject;
use crate::process::{self, LifecycleStage, PROCESS, THREAD_LEVELS};
use crate::table::lock;
use crate::{attributes, check, resources};

pub fn init() -> Result<()> {
    init_thread(THREAD_SINGLE).map(drop)
}

pub fn init_thread(required: i32) -> Result<i32> {
    ensure!(THREAD_LEVELS.iter().any(|level| level.0 == required), ERR_ARG, "{required} is no thread level");
    ensure!(!initialized()?, ERR_OTHER, "MPI has been initialized before");
    process::join(required)?;
    lock(&PROCESS).stage = LifecycleStage::Initialized;
    query_thread()
}

pub fn finalize() -> Result<()> {
    process::identity()?;
    ensure!(lock(&PROCESS).stage == LifecycleStage::Initialized, ERR_OTHER, "MPI is not initialized");
    attributes::delete_all(ObjectHandle::Comm(Comm::SELF))?;
    attributes::delete_all(ObjectHandle::Comm(Comm::WORLD))?;
    lock(&PROCESS).stage = LifecycleStage::Finalized;
    process::leave_if_idle();
    Ok(())
}

pub fn initialized() -> Result<bool> {
    Ok(lock(&PROCESS).stage != LifecycleStage::Before)
}

pub fn finalized() -> Result<bool> {
    Ok(lock(&PROCESS).stage == LifecycleStage::Finalized)
}

pub fn query_thread() -> Result<i32> {
    Ok(lock(&PROCESS).thread_level)
}

pub fn is_thread_main() -> Result<bool> {
    Ok(lock(&PROCESS).main_thread == Some(thread::current().id()))
}

pub fn abort(_: Comm, code: i32) -> Result<()> {
    client::abort(code, "")
}

pub fn get_processor_name() -> Result<String> {
    Ok(process::identity()?.host_name.clone())
}

/// A rank stays within one instance of every resource.
pub fn get_hw_resource_info() -> Result<Info> {
    let names = resources::OF_HOST.into_iter().chain(resources::OF_ONE);
    InfoObject(names.map(|name| (format!("hwloc://{name}"), "true".into())).collect()).publish()
}

pub fn wtime() -> f64 {
    client::seconds()
}

pub fn wtick() -> f64 {
    1e-9
}

/// The level is for a tool that overrides this function.
pub fn pcontrol(level: i32) -> Result<()> {
    client::regions::control(level);
    Ok(())
}

pub fn alloc_mem(size: i64, info: Info) -> Result<usize> {
    InfoObject::given(info)?;
    // SAFETY: any size may be asked for.
    let memory = unsafe { libc::malloc(check::natural(size, "the size")?.max(1)) };
    ensure!(!memory.is_null(), ERR_NO_MEM, "{size} bytes cannot be allocated");
    Ok(memory as usize)
}

pub fn free_mem(base: UserBuffer) -> Result<()> {
    // SAFETY: the program vouches that it came from `alloc_mem`.
    unsafe { libc::free(base.address().cast()) };
    Ok(())
}
