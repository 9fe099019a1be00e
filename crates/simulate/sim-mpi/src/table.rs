//! From handles to objects.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rankscope_mpi_types::{ERR_NO_MEM, FIRST_HANDLE, HANDLE_LIMIT, Result};

/// No guard may live across a stop or a callback, in which other MPI calls run.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The objects of one kind that the program has made. A handle is used again once it has been freed.
pub struct HandleTable<T> {
    /// The error class and the name of the kind.
    kind: (i32, &'static str),
    slots: Mutex<HandleSlots<T>>,
}

struct HandleSlots<T> {
    objects: Vec<Option<T>>,
    vacant: Vec<u32>,
}

impl<T> HandleTable<T> {
    pub const fn new(class: i32, noun: &'static str) -> Self {
        Self {
            kind: (class, noun),
            slots: Mutex::new(HandleSlots { objects: Vec::new(), vacant: Vec::new() }),
        }
    }

    pub fn insert(&self, object: T) -> Result<u32> {
        let mut slots = lock(&self.slots);
        let index = slots.vacant.pop().unwrap_or(slots.objects.len() as u32);
        ensure!(index < HANDLE_LIMIT - FIRST_HANDLE, ERR_NO_MEM, "no {} handle is left", self.kind.1);
        match slots.objects.get_mut(index as usize) {
            Some(slot) => *slot = Some(object),
            None => slots.objects.push(Some(object)),
        }
        Ok(FIRST_HANDLE + index)
    }

    /// `visit` runs with the table locked.
    pub fn with<R>(&self, handle: u32, visit: impl FnOnce(&mut T) -> R) -> Result<R> {
        match lock(&self.slots).objects.get_mut(handle.wrapping_sub(FIRST_HANDLE) as usize) {
            Some(Some(object)) => Ok(visit(object)),
            _ => self.unknown(handle),
        }
    }

    pub fn get(&self, handle: u32) -> Result<T>
    where
        T: Clone,
    {
        self.with(handle, |object| object.clone())
    }

    /// `visit` runs with the table locked.
    pub fn find_map<R>(&self, visit: impl FnMut(&T) -> Option<R>) -> Option<R> {
        lock(&self.slots).objects.iter().flatten().find_map(visit)
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        let slots = lock(&self.slots);
        slots.objects.len() - slots.vacant.len()
    }

    pub fn remove(&self, handle: u32) -> Result<T> {
        let (mut slots, index) = (lock(&self.slots), handle.wrapping_sub(FIRST_HANDLE));
        let Some(object) = slots.objects.get_mut(index as usize).and_then(Option::take) else {
            return self.unknown(handle);
        };
        slots.vacant.push(index);
        Ok(object)
    }

    #[cold]
    fn unknown<R>(&self, handle: u32) -> Result<R> {
        let (class, noun) = self.kind;
        match handle {
            1..FIRST_HANDLE => {
                refuse!(class, "the {noun} is null, or a predefined one that will not do here")
            }
            _ => refuse!(class, "the {noun} has been freed, or never existed"),
        }
    }
}
