//! Writing an archive.

use std::ffi::{CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use crate::library::{Otf2Code, Otf2Handle, Otf2Library};

/// The smallest that the library takes.
const CHUNK: u64 = 256 << 10;
const LARGEST_CHUNK: u64 = 16 << 20;

/// Declares the functions, and for each kind of record a method that writes it.
macro_rules! api {
    (
        functions { $($function:ident $symbol:literal ($($type:ty),*) -> $result:ty;)* }
        events { $($event:ident $event_symbol:literal ($($field:ident: $field_type:ty),*);)* }
        definitions { $($definition:ident $definition_symbol:literal ($($part:ident: $part_type:ty),*);)* }
    ) => {
        struct Otf2Api {
            $($function: unsafe extern "C" fn($($type),*) -> $result,)*
            $($event: unsafe extern "C" fn(Otf2Handle, Otf2Handle, u64, $($field_type),*) -> Otf2Code,)*
            $($definition: unsafe extern "C" fn(Otf2Handle, $($part_type),*) -> Otf2Code,)*
            library: Otf2Library,
        }

        impl Otf2Api {
            fn of(library: Otf2Library) -> io::Result<Self> {
                // SAFETY: these are the signatures of version 3.
                unsafe {
                    Ok(Self {
                        $($function: library.function($symbol)?,)*
                        $($event: library.function(concat!("EvtWriter_", $event_symbol))?,)*
                        $($definition: library.function(concat!("GlobalDefWriter_Write", $definition_symbol))?,)*
                        library,
                    })
                }
            }
        }

        impl Otf2EventWriter<'_> {$(
            #[allow(clippy::too_many_arguments, reason = "they are OTF2's")]
            pub fn $event(&self, time: u64, $($field: $field_type),*) -> io::Result<()> {
                let Otf2Archive { api, attributes, .. } = self.archive;
                // SAFETY: the writer and the list are alive, and the rest are numbers.
                api.library.check(unsafe { (api.$event)(self.handle, *attributes, time, $($field),*) })
            }
        )*}

        impl Otf2DefinitionWriter<'_> {$(
            #[allow(clippy::too_many_arguments, reason = "they are OTF2's")]
            pub fn $definition(&self, $($part: $part_type),*) -> io::Result<()> {
                // SAFETY: the writer is alive, and the rest are numbers.
                self.api.library.check(unsafe { (self.api.$definition)(self.handle, $($part),*) })
            }
        )*}
    };
}

api! {
    functions {
        open_archive "Archive_Open" (*const c_char, *const c_char, u8, u64, u64, u8, u8) -> Otf2Handle;
        close_archive "Archive_Close" (Otf2Handle) -> Otf2Code;
        set_creator "Archive_SetCreator" (Otf2Handle, *const c_char) -> Otf2Code;
        set_flushing "Archive_SetFlushCallbacks" (Otf2Handle, *const FlushCallbacks, Otf2Handle) -> Otf2Code;
        set_memory "Archive_SetMemoryCallbacks" (Otf2Handle, *const MemoryCallbacks, Otf2Handle) -> Otf2Code;
        set_serial "Archive_SetSerialCollectiveCallbacks" (Otf2Handle) -> Otf2Code;
        open_event_files "Archive_OpenEvtFiles" (Otf2Handle) -> Otf2Code;
        close_event_files "Archive_CloseEvtFiles" (Otf2Handle) -> Otf2Code;
        open_local_files "Archive_OpenDefFiles" (Otf2Handle) -> Otf2Code;
        close_local_files "Archive_CloseDefFiles" (Otf2Handle) -> Otf2Code;
        open_events "Archive_GetEvtWriter" (Otf2Handle, u64) -> Otf2Handle;
        close_events "Archive_CloseEvtWriter" (Otf2Handle, Otf2Handle) -> Otf2Code;
        count_events "EvtWriter_GetNumberOfEvents" (Otf2Handle, *mut u64) -> Otf2Code;
        open_local "Archive_GetDefWriter" (Otf2Handle, u64) -> Otf2Handle;
        close_local "Archive_CloseDefWriter" (Otf2Handle, Otf2Handle) -> Otf2Code;
        open_definitions "Archive_GetGlobalDefWriter" (Otf2Handle) -> Otf2Handle;
        write_string "GlobalDefWriter_WriteString" (Otf2Handle, u32, *const c_char) -> Otf2Code;
        write_group "GlobalDefWriter_WriteGroup" (Otf2Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Otf2Code;
        new_attributes "AttributeList_New" () -> Otf2Handle;
        delete_attributes "AttributeList_Delete" (Otf2Handle) -> Otf2Code;
        add_attribute "AttributeList_AddInt64" (Otf2Handle, u32, i64) -> Otf2Code;
    }
    events {
        enter "Enter" (region: u32);
        leave "Leave" (region: u32);
        measurement "MeasurementOnOff" (mode: u8);
        send "MpiSend" (receiver: u32, comm: u32, tag: u32, bytes: u64);
        isend "MpiIsend" (receiver: u32, comm: u32, tag: u32, bytes: u64, request: u64);
        isend_complete "MpiIsendComplete" (request: u64);
        recv "MpiRecv" (sender: u32, comm: u32, tag: u32, bytes: u64);
        irecv_request "MpiIrecvRequest" (request: u64);
        irecv "MpiIrecv" (sender: u32, comm: u32, tag: u32, bytes: u64, request: u64);
        cancelled "MpiRequestCancelled" (request: u64);
        collective_begin "MpiCollectiveBegin" ();
        collective_end "MpiCollectiveEnd" (op: u8, comm: u32, root: u32, sent: u64, received: u64);
        collective_request "NonBlockingCollectiveRequest" (request: u64);
        collective_complete "NonBlockingCollectiveComplete" (op: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64);
        rma_collective_begin "RmaCollectiveBegin" ();
        rma_collective_end "RmaCollectiveEnd" (op: u8, level: u32, window: u32, root: u32, sent: u64, received: u64);
        group_sync "RmaGroupSync" (level: u32, window: u32, group: u32);
        request_lock "RmaRequestLock" (window: u32, remote: u32, lock: u64, kind: u8);
        release_lock "RmaReleaseLock" (window: u32, remote: u32, lock: u64);
        rma_sync "RmaSync" (window: u32, remote: u32, kind: u8);
        put "RmaPut" (window: u32, remote: u32, bytes: u64, id: u64);
        get "RmaGet" (window: u32, remote: u32, bytes: u64, id: u64);
        atomic "RmaAtomic" (window: u32, remote: u32, kind: u8, sent: u64, received: u64, id: u64);
        rma_complete "RmaOpCompleteNonBlocking" (window: u32, id: u64);
    }
    definitions {
        clock "ClockProperties" (resolution: u64, offset: u64, length: u64, unix_ns: u64);
        attribute "Attribute" (id: u32, name: u32, description: u32, kind: u8);
        node "SystemTreeNode" (id: u32, name: u32, class: u32, parent: u32);
        process "LocationGroup" (id: u32, name: u32, kind: u8, node: u32, creator: u32);
        location "Location" (id: u64, name: u32, kind: u8, events: u64, process: u32);
        region "Region" (id: u32, name: u32, canonical: u32, description: u32, role: u8, paradigm: u8, flags: u32, file: u32, first: u32, last: u32);
        comm "Comm" (id: u32, name: u32, group: u32, parent: u32, flags: u32);
        intercomm "InterComm" (id: u32, name: u32, group: u32, other_group: u32, common: u32, flags: u32);
        window "RmaWin" (id: u32, name: u32, comm: u32, flags: u32);
    }
}

#[repr(C)]
struct FlushCallbacks(extern "C" fn(Otf2Handle, u8, u64, Otf2Handle, bool) -> u8, Option<extern "C" fn()>);

static ALWAYS_FLUSH: FlushCallbacks = FlushCallbacks(always, None);

extern "C" fn always(_: Otf2Handle, _: u8, _: u64, _: Otf2Handle, _: bool) -> u8 {
    1
}

/// The library keeps a pointer for each writer. We use it for that writer's only chunk.
type WriterChunk = Option<Box<Vec<u8>>>;

#[repr(C)]
struct MemoryCallbacks(
    extern "C" fn(Otf2Handle, u8, u64, &mut WriterChunk, u64) -> Otf2Handle,
    extern "C" fn(Otf2Handle, u8, u64, &mut WriterChunk, bool),
);

/// Refused a second chunk, a writer flushes. Left alone it would take 128 MiB first.
static ONE_CHUNK: MemoryCallbacks = MemoryCallbacks(allocate, release);

extern "C" fn allocate(_: Otf2Handle, _: u8, _: u64, chunk: &mut WriterChunk, size: u64) -> Otf2Handle {
    match chunk {
        Some(_) => ptr::null_mut(),
        None => chunk.insert(Box::new(Vec::with_capacity(size as usize))).as_mut_ptr().cast(),
    }
}

extern "C" fn release(_: Otf2Handle, _: u8, _: u64, chunk: &mut WriterChunk, _: bool) {
    *chunk = None;
}

/// One that is dropped unfinished stays open: after a failed write, the library is not safe to call.
pub struct Otf2Archive {
    api: Otf2Api,
    handle: Otf2Handle,
    /// What the next event carries. Writing one empties it.
    attributes: Otf2Handle,
}

pub struct Otf2EventWriter<'a> {
    archive: &'a Otf2Archive,
    handle: Otf2Handle,
    location: u64,
}

pub struct Otf2DefinitionWriter<'a> {
    api: &'a Otf2Api,
    handle: Otf2Handle,
}

impl Otf2Archive {
    pub fn create(library: Otf2Library, folder: &Path, name: &str, ranks: u32) -> io::Result<Self> {
        const WRITE: u8 = 0;
        const POSIX: u8 = 1;
        const UNCOMPRESSED: u8 = 1;
        let api = Otf2Api::of(library)?;
        let text = |bytes: &[u8]| CString::new(bytes).map_err(io::Error::from);
        let (folder, name) = (text(folder.as_os_str().as_bytes())?, text(name.as_bytes())?);
        let creator = text(concat!("rankscope ", env!("CARGO_PKG_VERSION")).as_bytes())?;
        // The group of all ranks must fit one chunk.
        let definitions = (10 * u64::from(ranks)).next_power_of_two().clamp(CHUNK, LARGEST_CHUNK);
        // SAFETY: the strings are copied, the callbacks are static, and each handle is checked before use.
        unsafe {
            let handle = (api.open_archive)(
                folder.as_ptr(),
                name.as_ptr(),
                WRITE,
                4 * CHUNK,
                definitions,
                POSIX,
                UNCOMPRESSED,
            );
            let (handle, attributes) =
                (api.library.require(handle)?, api.library.require((api.new_attributes)())?);
            api.library.check((api.set_flushing)(handle, &ALWAYS_FLUSH, ptr::null_mut()))?;
            api.library.check((api.set_memory)(handle, &ONE_CHUNK, ptr::null_mut()))?;
            api.library.check((api.set_serial)(handle))?;
            api.library.check((api.set_creator)(handle, creator.as_ptr()))?;
            api.library.check((api.open_event_files)(handle))?;
            api.library.check((api.open_local_files)(handle))?;
            Ok(Self { api, handle, attributes })
        }
    }

    /// Each location is opened once.
    pub fn events(&self, location: u64) -> io::Result<Otf2EventWriter<'_>> {
        // SAFETY: the archive is open.
        let handle = self.api.library.require(unsafe { (self.api.open_events)(self.handle, location) })?;
        Ok(Otf2EventWriter { archive: self, handle, location })
    }

    /// Ends the events, and has `define` write the definitions.
    pub fn finish(self, define: impl FnOnce(Otf2DefinitionWriter) -> io::Result<()>) -> io::Result<()> {
        let Self { api, handle, attributes } = &self;
        // SAFETY: the archive is open until the last call, and no writer borrows it any more.
        unsafe {
            api.library.check((api.close_event_files)(*handle))?;
            api.library.check((api.close_local_files)(*handle))?;
            define(Otf2DefinitionWriter {
                api,
                handle: api.library.require((api.open_definitions)(*handle))?,
            })?;
            api.library.check((api.delete_attributes)(*attributes))?;
            api.library.check((api.close_archive)(*handle))
        }
    }
}

impl Otf2EventWriter<'_> {
    pub fn attach(&self, attribute: u32, value: i64) -> io::Result<()> {
        let Otf2Archive { api, attributes, .. } = self.archive;
        // SAFETY: the list is alive.
        api.library.check(unsafe { (api.add_attribute)(*attributes, attribute, value) })
    }

    /// Returns how many events it has. Readers also expect a file of local definitions, which stays empty.
    pub fn close(self) -> io::Result<u64> {
        let (Otf2Archive { api, handle: archive, .. }, mut count) = (self.archive, 0);
        // SAFETY: each writer is used only until it is closed.
        unsafe {
            api.library.check((api.count_events)(self.handle, &mut count))?;
            api.library.check((api.close_events)(*archive, self.handle))?;
            api.library.check((api.close_local)(
                *archive,
                api.library.require((api.open_local)(*archive, self.location))?,
            ))?;
        }
        Ok(count)
    }
}

impl Otf2DefinitionWriter<'_> {
    pub fn string(&self, id: u32, text: &str) -> io::Result<()> {
        let text = CString::new(text)?;
        // SAFETY: the writer is alive, and copies the string.
        self.api.library.check(unsafe { (self.api.write_string)(self.handle, id, text.as_ptr()) })
    }

    pub fn group(&self, id: u32, name: u32, kind: u8, paradigm: u8, members: &[u64]) -> io::Result<()> {
        let (len, members) = (members.len() as u32, members.as_ptr());
        // SAFETY: the writer is alive, and copies the members.
        self.api
            .library
            .check(unsafe { (self.api.write_group)(self.handle, id, name, kind, paradigm, 0, len, members) })
    }
}
