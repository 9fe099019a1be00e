//! The attributes that programs cache on communicators, windows and datatypes.

use std::mem::{Discriminant, discriminant};

use rankscope_mpi_types::*;

use crate::objects;
use crate::table::HandleTable;

#[derive(Clone)]
struct Keyval {
    kind: Discriminant<ObjectHandle>,
    copy: CopyAttribute,
    delete: DeleteAttribute,
    is_freed: bool,
    /// How many objects have an attribute under it. A freed key lasts until none has.
    attributes: usize,
}

static KEYS: HandleTable<Keyval> = HandleTable::new(ERR_KEYVAL, "attribute key");

/// Makes a key for objects of the kind of `kind`.
pub fn create_key(kind: ObjectHandle, copy: CopyAttribute, delete: DeleteAttribute) -> Result<i32> {
    let key = Keyval { kind: discriminant(&kind), copy, delete, is_freed: false, attributes: 0 };
    KEYS.insert(key).map(|key| key as i32)
}

/// A key that still has attributes may be freed again, as libraries do whose delete callback frees it.
pub fn free_key(kind: ObjectHandle, keyval: &mut i32) -> Result<()> {
    key(kind, *keyval)?;
    update_key(*keyval, |key| key.is_freed = true)?;
    *keyval = KEYVAL_INVALID;
    Ok(())
}

fn update_key(keyval: i32, change: impl FnOnce(&mut Keyval)) -> Result<()> {
    let is_spent = KEYS.with(keyval as u32, |key| {
        change(key);
        key.is_freed && key.attributes == 0
    })?;
    if is_spent { KEYS.remove(keyval as u32).map(drop) } else { Ok(()) }
}

fn key(object: ObjectHandle, keyval: i32) -> Result<Keyval> {
    let key = KEYS.get(keyval as u32)?;
    ensure!(key.kind == discriminant(&object), ERR_KEYVAL, "the key was made for another kind of object");
    Ok(key)
}

fn find(object: ObjectHandle, keyval: i32) -> Result<Option<Attribute>> {
    objects::with(object, |common| common.attributes.iter().find(|pair| pair.0 == keyval).map(|pair| pair.1))
}

pub fn get(object: ObjectHandle, keyval: i32) -> Result<Option<Attribute>> {
    let found = find(object, keyval)?;
    key(object, keyval).map(|_| found)
}

pub fn set(object: ObjectHandle, keyval: i32, value: Attribute) -> Result<()> {
    get(object, keyval)?;
    // The new value is counted first, so that a freed key outlasts the old one.
    update_key(keyval, |key| key.attributes += 1)?;
    delete(object, keyval)
        .and_then(|()| objects::with(object, |common| common.attributes.push((keyval, value))))
        .or_else(|error| update_key(keyval, |key| key.attributes -= 1).and(Err(error)))
}

/// The attribute stays if its callback fails.
pub fn delete(object: ObjectHandle, keyval: i32) -> Result<()> {
    let Some(value) = get(object, keyval)? else { return Ok(()) };
    (key(object, keyval)?.delete)(object, keyval, value)?;
    let removed = objects::with(object, |common| {
        common.attributes.iter().position(|pair| pair.0 == keyval).map(|at| common.attributes.remove(at))
    })?;
    removed.map_or(Ok(()), |_| update_key(keyval, |key| key.attributes -= 1))
}

/// Deletes the newest first.
pub fn delete_all(object: ObjectHandle) -> Result<()> {
    while let Some((keyval, _)) = objects::with(object, |common| common.attributes.last().copied())? {
        delete(object, keyval)?;
    }
    Ok(())
}

/// If a callback fails, `new` is left without attributes: the copies made so far are deleted.
pub fn copy_all(old: ObjectHandle, new: ObjectHandle) -> Result<()> {
    let copy = |(keyval, _)| {
        // An earlier callback may have changed or deleted this attribute.
        let Some(value) = find(old, keyval)? else { return Ok(()) };
        (key(old, keyval)?.copy)(old, keyval, value)?.map_or(Ok(()), |copy| set(new, keyval, copy))
    };
    let Err(error) = objects::with(old, |common| common.attributes.clone())?.into_iter().try_for_each(copy)
    else {
        return Ok(());
    };
    while delete_all(new).is_err() {
        let undeletable = objects::with(new, |common| common.attributes.pop())?;
        undeletable.map_or(Ok(()), |(keyval, _)| update_key(keyval, |key| key.attributes -= 1))?;
    }
    Err(error)
}
