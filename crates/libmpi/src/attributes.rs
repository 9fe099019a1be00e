//! The attributes that programs cache on communicators, windows and datatypes.

use std::mem::{Discriminant, discriminant};

use rankscope_mpi_types::*;

use crate::facets;
use crate::table::Table;

#[derive(Clone)]
struct Key {
    kind: Discriminant<Object>,
    copy: CopyAttribute,
    delete: DeleteAttribute,
    is_freed: bool,
}

/// A freed key lives on in its attributes, so entries stay for good.
static KEYS: Table<Key> = Table::new(ERR_KEYVAL, "attribute key");

/// Makes a key for objects of the kind of `kind`.
pub fn create_key(kind: Object, copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
    KEYS.insert(Key { kind: discriminant(&kind), copy, delete, is_freed: false }).map(|key| key as i32)
}

pub fn free_key(kind: Object, keyval: &mut i32) -> Result<()> {
    ensure!(!key(kind, *keyval)?.is_freed, ERR_KEYVAL, "the attribute key has been freed");
    KEYS.with(*keyval as u32, |key| key.is_freed = true)?;
    *keyval = KEYVAL_INVALID;
    Ok(())
}

fn key(object: Object, keyval: i32) -> Result<Key> {
    let key = KEYS.get(keyval as u32)?;
    ensure!(key.kind == discriminant(&object), ERR_KEYVAL, "the key was made for another kind of object");
    Ok(key)
}

pub fn get(object: Object, keyval: i32) -> Result<Option<Attribute>> {
    let found =
        facets::with(object, |facets| facets.attributes.iter().find(|pair| pair.0 == keyval).copied())?;
    key(object, keyval)?;
    Ok(found.map(|pair| pair.1))
}

pub fn set(object: Object, keyval: i32, value: Attribute) -> Result<()> {
    delete(object, keyval)?;
    facets::with(object, |facets| facets.attributes.push((keyval, value)))
}

/// The attribute stays if its callback fails.
pub fn delete(object: Object, keyval: i32) -> Result<()> {
    let Some(value) = get(object, keyval)? else { return Ok(()) };
    (key(object, keyval)?.delete)(object, keyval, value)?;
    facets::with(object, |facets| facets.attributes.retain(|pair| pair.0 != keyval))
}

/// Deletes the newest first.
pub fn delete_all(object: Object) -> Result<()> {
    while let Some((keyval, _)) = facets::with(object, |facets| facets.attributes.last().copied())? {
        delete(object, keyval)?;
    }
    Ok(())
}

pub fn copy_all(old: Object, new: Object) -> Result<()> {
    for (keyval, value) in facets::with(old, |facets| facets.attributes.clone())? {
        if let Some(copy) = (key(old, keyval)?.copy)(old, keyval, value)? {
            facets::with(new, |facets| facets.attributes.push((keyval, copy)))?;
        }
    }
    Ok(())
}
