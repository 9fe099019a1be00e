//! Datatypes: their layouts, and what the program may ask about how they were made.

pub mod arrays;
pub mod basic;
pub mod external;
pub mod layout;
#[cfg(target_arch = "x86_64")]
pub mod long_double;
pub mod region;
#[cfg(test)]
mod tests;
pub mod wide;

/// C's `long double` on AArch64.
#[cfg(target_arch = "aarch64")]
pub mod long_double {
    pub use std::convert::{identity as from_quad, identity as to_quad};

    pub use super::wide::QuadFloat as ExtendedFloat;
}

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rankscope_mpi_types::*;

use self::basic::BasicType;
use self::layout::TypeLayout;
use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::table::HandleTable;

pub struct DatatypeObject {
    pub layout: Arc<TypeLayout>,
    pub recipe: Arc<TypeContents>,
    /// The handle of one that cannot be freed.
    pub permanent: OnceLock<Datatype>,
    pub is_committed: AtomicBool,
    pub object_common: Mutex<ObjectCommon>,
}

/// An argument of a constructor, by its type in the form without `_c`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConstructorArgument {
    /// An `int` in both forms.
    Int(i32),
    Count(i64),
    Address(i64),
}

impl ConstructorArgument {
    pub fn value(self) -> i64 {
        match self {
            Self::Int(value) => value.into(),
            Self::Count(value) | Self::Address(value) => value,
        }
    }
}

/// The call that made a datatype.
pub struct TypeContents {
    pub combiner: i32,
    pub arguments: Vec<ConstructorArgument>,
    pub types: Vec<Arc<DatatypeObject>>,
    pub is_large_form: bool,
}

pub static TYPES: HandleTable<Arc<DatatypeObject>> = HandleTable::new(ERR_TYPE, "datatype");
/// By the distance of the handle from `MPI_DATATYPE_NULL`. A rank makes only those that it uses.
static PREDEFINED: [OnceLock<Arc<DatatypeObject>>; 256] = [const { OnceLock::new() }; 256];

impl DatatypeObject {
    pub fn new(
        layout: Arc<TypeLayout>,
        recipe: Arc<TypeContents>,
        name: &str,
        is_committed: bool,
    ) -> Arc<Self> {
        let object_common = ObjectCommon::new(name, Errhandler::NULL, InfoObject::default());
        Arc::new(Self {
            layout,
            recipe,
            permanent: OnceLock::new(),
            is_committed: is_committed.into(),
            object_common,
        })
    }

    /// A handle for the program, which frees it unless it is permanent.
    pub fn publish_copy(&self) -> Result<Datatype> {
        if let Some(&handle) = self.permanent.get() {
            return Ok(handle);
        }
        let is_committed = self.is_committed.load(Ordering::Relaxed);
        TYPES.insert(Self::new(self.layout.clone(), self.recipe.clone(), "", is_committed)).map(Datatype)
    }
}

fn predefined(handle: Datatype) -> Option<&'static Arc<DatatypeObject>> {
    let slot = PREDEFINED.get(handle.0.wrapping_sub(Datatype::NULL.0) as usize)?;
    slot.get().or_else(|| {
        let basic = BasicType::of(handle)?;
        let recipe =
            TypeContents { combiner: COMBINER_NAMED, arguments: vec![], types: vec![], is_large_form: false };
        let made = DatatypeObject::new(
            Arc::new(TypeLayout::basic(basic).ok()?),
            Arc::new(recipe),
            &basic.name(),
            true,
        );
        made.permanent.get_or_init(|| handle);
        Some(slot.get_or_init(|| made))
    })
}

pub fn get(handle: Datatype) -> Result<Arc<DatatypeObject>> {
    predefined(handle).map_or_else(|| TYPES.get(handle.0), |found| Ok(found.clone()))
}

/// The layout of a datatype that is to describe data.
pub fn committed(handle: Datatype) -> Result<Arc<TypeLayout>> {
    if let Some(found) = predefined(handle) {
        return Ok(found.layout.clone());
    }
    let layout = TYPES
        .with(handle.0, |found| found.is_committed.load(Ordering::Relaxed).then(|| found.layout.clone()))?;
    layout.map_or_else(|| refuse!(ERR_TYPE, "the datatype has not been committed"), Ok)
}
