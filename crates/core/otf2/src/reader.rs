//! Reading an archive's events, one location at a time.

use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use crate::Otf2Definitions;
use crate::library::{Otf2Code, Otf2Handle, Otf2Library, call};

/// How many events are read at once.
const BATCH: u64 = 4096;

pub struct Otf2Event {
    /// In the trace's ticks.
    pub time: u64,
    pub record: Otf2Record,
}

/// Declares the records, and a callback for each.
macro_rules! records {
    ($($variant:ident $name:literal { $($field:ident: $type:ty),* })*) => {
        /// An event, with the first of its fields in OTF2. Other kinds of events are passed over.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Otf2Record {
            /// A whole number that the next record carries.
            Attribute { id: u32, value: i64 },
            $($variant { $($field: $type),* },)*
        }

        /// # Safety
        /// `table` is a table of callbacks for local events.
        unsafe fn register(library: &Otf2Library, table: Otf2Handle) -> io::Result<()> {
            $({
                extern "C" fn callback(
                    _: u64, time: u64, _: u64, queue: &mut EventQueue, attributes: Otf2Handle, $($field: $type),*
                ) -> Otf2Code {
                    queue.push(time, attributes, Otf2Record::$variant { $($field),* });
                    0
                }
                let setter = concat!("EvtReaderCallbacks_Set", $name, "Callback");
                // SAFETY: the callback has the first parameters of version 3's, and the caller removes the rest.
                unsafe { call!(library, setter, (table => Otf2Handle, callback as *const () => *const ())) };
            })*
            Ok(())
        }
    };
}

records! {
    Enter "Enter" { region: u32 }
    Leave "Leave" { region: u32 }
    ContextEnter "CallingContextEnter" {}
    Measurement "MeasurementOnOff" { mode: u8 }
    Send "MpiSend" { peer: u32, comm: u32, tag: u32, bytes: u64 }
    Isend "MpiIsend" { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    IsendComplete "MpiIsendComplete" { request: u64 }
    Recv "MpiRecv" { peer: u32, comm: u32, tag: u32, bytes: u64 }
    IrecvRequest "MpiIrecvRequest" { request: u64 }
    Irecv "MpiIrecv" { peer: u32, comm: u32, tag: u32, bytes: u64, request: u64 }
    Cancelled "MpiRequestCancelled" { request: u64 }
    CollectiveEnd "MpiCollectiveEnd" { op: u8, comm: u32, root: u32, sent: u64, received: u64 }
    CollectiveRequest "NonBlockingCollectiveRequest" { request: u64 }
    CollectiveComplete "NonBlockingCollectiveComplete" { op: u8, comm: u32, root: u32, sent: u64, received: u64, request: u64 }
    RmaCollectiveEnd "RmaCollectiveEnd" { op: u8, level: u32, window: u32 }
    GroupSync "RmaGroupSync" { level: u32, window: u32, group: u32 }
    RequestLock "RmaRequestLock" { window: u32, peer: u32, lock: u64, kind: u8 }
    AcquireLock "RmaAcquireLock" { window: u32, peer: u32, lock: u64, kind: u8 }
    ReleaseLock "RmaReleaseLock" { window: u32, peer: u32 }
    RmaSync "RmaSync" { window: u32, peer: u32 }
    Put "RmaPut" { window: u32, peer: u32, bytes: u64, id: u64 }
    Get "RmaGet" { window: u32, peer: u32, bytes: u64, id: u64 }
    Atomic "RmaAtomic" { window: u32, peer: u32, kind: u8, sent: u64, received: u64, id: u64 }
    RmaComplete "RmaOpCompleteNonBlocking" { window: u32, id: u64 }
}

struct EventQueue {
    events: VecDeque<Otf2Event>,
    attribute_count: unsafe extern "C" fn(Otf2Handle) -> u32,
    attribute: unsafe extern "C" fn(Otf2Handle, u32, *mut u32, *mut u8, *mut i64) -> Otf2Code,
}

impl EventQueue {
    fn push(&mut self, time: u64, attributes: Otf2Handle, record: Otf2Record) {
        // SAFETY: the list is that of the current event, and a value of any type has eight bytes.
        for index in 0..unsafe { (self.attribute_count)(attributes) } {
            let (mut id, mut kind, mut value) = (0, 0, 0);
            // SAFETY: as above.
            unsafe { (self.attribute)(attributes, index, &mut id, &mut kind, &mut value) };
            let record = Otf2Record::Attribute { id, value };
            self.events.extend((kind == crate::constants::TYPE_INT64).then_some(Otf2Event { time, record }));
        }
        self.events.push_back(Otf2Event { time, record });
    }
}

/// It stays open for the rest of the process, as the library is not safe to call after an error.
pub struct Otf2Trace {
    library: Otf2Library,
    reader: Otf2Handle,
    callbacks: Otf2Handle,
    /// The tool that wrote it; may be empty.
    pub creator: String,
    pub definitions: Otf2Definitions,
}

impl Otf2Trace {
    /// Reads all definitions. `anchor` is the file that ends in `.otf2`.
    pub fn open(library: Otf2Library, anchor: &Path) -> io::Result<Self> {
        let (anchor, mut creator, mut count) = (CString::new(anchor.as_os_str().as_bytes())?, ptr::null(), 0);
        // SAFETY: the signatures are those of version 3, and each handle is checked before it is used.
        unsafe {
            let reader = call!(library, "Reader_Open", (anchor.as_ptr() => *const c_char) -> Otf2Handle);
            let reader = library.require(reader)?;
            call!(library, "Reader_SetSerialCollectiveCallbacks", (reader => Otf2Handle));
            call!(library, "Reader_GetCreator", (reader => Otf2Handle, &mut creator => *mut *const c_char));
            let creator = creator.as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
            let definitions = Otf2Definitions::read(&library, reader)?;
            for location in &definitions.locations {
                call!(library, "Reader_SelectLocation", (reader => Otf2Handle, location.id => u64));
            }
            call!(library, "Reader_OpenDefFiles", (reader => Otf2Handle));
            call!(library, "Reader_OpenEvtFiles", (reader => Otf2Handle));
            // These hold each location's clock offsets and its own ids. A trace need not have them.
            for location in &definitions.locations {
                let own = call!(library, "Reader_GetDefReader", (reader => Otf2Handle, location.id => u64) -> Otf2Handle);
                library.forget_error();
                if !own.is_null() {
                    call!(library, "Reader_ReadAllLocalDefinitions",
                        (reader => Otf2Handle, own => Otf2Handle, &mut count => *mut u64));
                    call!(library, "Reader_CloseDefReader", (reader => Otf2Handle, own => Otf2Handle));
                }
            }
            let callbacks = library.require(call!(library, "EvtReaderCallbacks_New", () -> Otf2Handle))?;
            register(&library, callbacks)?;
            Ok(Self { library, reader, callbacks, creator: creator.unwrap_or_default(), definitions })
        }
    }

    /// A location's events from the first. It may be read again once this reader has reached the end.
    pub fn events(&self, location: u64) -> io::Result<Otf2EventReader<'_>> {
        let Self { library, reader, callbacks, .. } = self;
        // SAFETY: the signatures are those of version 3, and the queue stays where it is while events are read.
        unsafe {
            let source =
                call!(library, "Reader_GetEvtReader", (*reader => Otf2Handle, location => u64) -> Otf2Handle);
            let source = library.require(source)?;
            let queue = Box::into_raw(Box::new(EventQueue {
                events: VecDeque::new(),
                attribute_count: library.function("AttributeList_GetNumberOfElements")?,
                attribute: library.function("AttributeList_GetAttributeByIndex")?,
            }));
            call!(library, "Reader_RegisterEvtCallbacks",
                (*reader => Otf2Handle, source => Otf2Handle, *callbacks => Otf2Handle, queue => *mut EventQueue));
            Ok(Otf2EventReader { trace: self, source: Some(source), queue })
        }
    }
}

pub struct Otf2EventReader<'a> {
    trace: &'a Otf2Trace,
    /// Absent once all events are in the queue.
    source: Option<Otf2Handle>,
    /// A box, which the callbacks fill.
    queue: *mut EventQueue,
}

impl Otf2EventReader<'_> {
    pub fn next_event(&mut self) -> io::Result<Option<Otf2Event>> {
        let (Otf2Trace { library, reader, .. }, mut count) = (self.trace, 0);
        // SAFETY: the queue is ours outside the library's calls, and the source is used only until it is closed.
        unsafe {
            while let Some(source) = self.source.filter(|_| (*self.queue).events.is_empty()) {
                call!(library, "Reader_ReadLocalEvents",
                    (*reader => Otf2Handle, source => Otf2Handle, BATCH => u64, &mut count => *mut u64));
                if count < BATCH {
                    self.source = None;
                    call!(library, "Reader_CloseEvtReader", (*reader => Otf2Handle, source => Otf2Handle));
                }
            }
            Ok((*self.queue).events.pop_front())
        }
    }
}

impl Drop for Otf2EventReader<'_> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the library uses it only while `next_event` runs.
        drop(unsafe { Box::from_raw(self.queue) });
    }
}
