//! The functions that depend on the ABI, or are too small for `sim-mpi`. Each takes the call before its arguments.

use std::ffi::{CStr, c_char};
use std::slice;

use rankscope_mpi_spec::{Abi, ParamKind};
use rankscope_mpi_types::*;

use crate::call::{ShimCall, widen};
use crate::dispatch::mpi;
use crate::table::MAX_PARAMS;

/// The version that the ABI's current headers state at least.
pub fn get_version(call: &ShimCall) -> Result<(i32, i32)> {
    Ok(match call.dialect.abi() {
        Abi::OpenMpi => (3, 1),
        Abi::Mpich => (4, 0),
        Abi::Standard => (5, 0),
    })
}

pub fn get_library_version(_: &ShimCall) -> Result<String> {
    Ok(concat!("rankscope ", env!("CARGO_PKG_VERSION"), ", a simulated MPI").into())
}

pub fn abi_get_version(call: &ShimCall) -> Result<(i32, i32)> {
    Ok(if call.dialect.abi() == Abi::Standard { (1, 0) } else { (-1, -1) })
}

pub fn abi_get_info(_: &ShimCall) -> Result<Info> {
    info_of(&[("mpi_aint_size", "8"), ("mpi_count_size", "8"), ("mpi_offset_size", "8")])
}

pub fn abi_get_fortran_info(_: &ShimCall) -> Result<Info> {
    let info = info_of(&[
        ("mpi_logical_size", "4"),
        ("mpi_integer_size", "4"),
        ("mpi_real_size", "4"),
        ("mpi_double_precision_size", "8"),
        ("mpi_double_complex_supported", "true"),
    ])?;
    for size in [1, 2, 4, 8, 16] {
        let types = [("logical", size), ("integer", size), ("real", size), ("complex", 2 * size)];
        for (class, size) in &types[..if size == 1 { 2 } else { 4 }] {
            mpi::info_set(info, &format!("mpi_{class}{size}_supported"), "true")?;
        }
    }
    Ok(info)
}

fn info_of(entries: &[(&str, &str)]) -> Result<Info> {
    let info = mpi::info_create()?;
    entries.iter().try_for_each(|(key, value)| mpi::info_set(info, key, value))?;
    Ok(info)
}

/// Only C passes a command line, and may pass none.
pub fn info_create_env(call: &ShimCall) -> Result<Info> {
    let is_given = !call.dialect.is_fortran && call.word(0) > 0 && call.slot(1) != 0;
    let command = is_given.then(|| {
        // SAFETY: the first two arguments are a number of C strings and their array, as `main` gets them.
        let words =
            unsafe { slice::from_raw_parts(call.slot(1) as *const *const c_char, call.word(0) as usize) };
        let words = words.iter().take_while(|word| !word.is_null());
        // SAFETY: as above.
        words.map(|&word| unsafe { CStr::from_ptr(word) }.to_string_lossy().into_owned()).collect()
    });
    mpi::info_create_env(command)
}

pub fn handle_to_int(call: &ShimCall, handle: impl Word) -> i32 {
    call.dialect.in_fortran().to_theirs(call.kind(0), handle.to_word()) as i32
}

pub fn handle_from_int(call: &ShimCall, handle: i32) -> i64 {
    let kind = call.kind(MAX_PARAMS);
    call.dialect.in_fortran().to_standard(kind, widen(kind, handle))
}

pub fn copy_status(call: &ShimCall, status: Status, _: Out<Status>) -> Result<()> {
    call.put::<Status>(1, status);
    Ok(())
}

pub fn status_get_source(_: &ShimCall, status: Status) -> Result<i32> {
    Ok(status.source)
}

pub fn status_get_tag(_: &ShimCall, status: Status) -> Result<i32> {
    Ok(status.tag)
}

pub fn status_get_error(_: &ShimCall, status: Status) -> Result<i32> {
    Ok(status.error)
}

pub fn status_set_source(_: &ShimCall, status: &mut Status, source: i32) -> Result<()> {
    status.source = source;
    Ok(())
}

pub fn status_set_tag(_: &ShimCall, status: &mut Status, tag: i32) -> Result<()> {
    status.tag = tag;
    Ok(())
}

pub fn status_set_error(_: &ShimCall, status: &mut Status, error: i32) -> Result<()> {
    status.error = error;
    Ok(())
}

pub fn get_address(call: &ShimCall, location: UserBuffer) -> Result<i64> {
    // Constants such as `MPI_IN_PLACE` have been translated, but keep the ABI's own address.
    let is_constant = [UserBuffer::IN_PLACE, UserBuffer::AUTOMATIC].contains(&location);
    Ok(if is_constant { call.slot(0) as i64 } else { location.address() as i64 })
}

pub fn aint_add(_: &ShimCall, base: i64, displacement: i64) -> i64 {
    base.wrapping_add(displacement)
}

pub fn aint_diff(_: &ShimCall, left: i64, right: i64) -> i64 {
    left.wrapping_sub(right)
}

pub fn type_extent(_: &ShimCall, datatype: Datatype) -> Result<i64> {
    mpi::type_get_extent(datatype).map(|(_, extent)| extent)
}

pub fn type_lb(_: &ShimCall, datatype: Datatype) -> Result<i64> {
    mpi::type_get_extent(datatype).map(|(lower, _)| lower)
}

pub fn type_ub(_: &ShimCall, datatype: Datatype) -> Result<i64> {
    mpi::type_get_extent(datatype).map(|(lower, extent)| lower + extent)
}

/// The integers that describe an array's datatype end in constants, which the table cannot know of.
#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn type_get_contents(
    call: &ShimCall,
    datatype: Datatype,
    max_integers: i64,
    max_addresses: i64,
    max_counts: i64,
    max_datatypes: i64,
    integers: Array<i32>,
    addresses: Array<i64>,
    counts: Array<i64>,
    datatypes: Array<Datatype>,
) -> Result<()> {
    #[rustfmt::skip]
    mpi::type_get_contents(
        datatype, max_integers, max_addresses, max_counts, max_datatypes, integers, addresses, counts, datatypes,
    )?;
    let (len, .., combiner) = mpi::type_get_envelope(datatype)?;
    let translate =
        |kind, index| integers.set(index, call.dialect.to_theirs(kind, integers.get(index)?.into()) as i32);
    if combiner == COMBINER_SUBARRAY || combiner == COMBINER_DARRAY {
        translate(ParamKind::Order, len as usize - 1)?;
    }
    if combiner == COMBINER_DARRAY {
        // Before the order come the distributions, their arguments and the grid of processes.
        let dimensions = integers.get(2)? as usize;
        let distributions = len as usize - 1 - 3 * dimensions;
        for index in distributions..distributions + dimensions {
            translate(ParamKind::Distribution, index)?;
            translate(ParamKind::DistributionArgument, index + dimensions)?;
        }
    }
    Ok(())
}

pub fn duplicate_attribute(_: &ShimCall, value: i64) -> Result<(i64, bool)> {
    Ok((value, true))
}

pub fn drop_attribute(_: &ShimCall) -> Result<bool> {
    Ok(false)
}

pub fn forget_attribute(_: &ShimCall) -> Result<()> {
    Ok(())
}

pub fn is_equal(_: &ShimCall, left: i32, right: i32) -> bool {
    left == right
}

pub fn is_unequal(_: &ShimCall, left: i32, right: i32) -> bool {
    left != right
}

/// No kind of GPU memory is supported.
pub fn query_support(_: &ShimCall) -> bool {
    false
}

pub fn size_of(call: &ShimCall) -> Result<i32> {
    Ok(call.export.constant.into())
}
