//! Reading an archive's global definitions. They may come in any order, so names are looked up afterwards.

use std::ffi::{CStr, c_char};
use std::{io, ptr, slice};

use rustc_hash::FxHashMap;

use crate::constants::{GROUP_TYPE_COMM_LOCATIONS, PARADIGM_MPI};
use crate::library::{Otf2Code, Otf2Handle, Otf2Library, call};

#[derive(Default)]
pub struct Otf2Definitions {
    pub ticks_a_second: u64,
    /// The timestamp at which the trace begins.
    pub start: u64,
    pub strings: FxHashMap<u32, String>,
    /// The name of each.
    pub attributes: FxHashMap<u32, u32>,
    pub nodes: FxHashMap<u32, u32>,
    /// The node of each location group.
    pub processes: FxHashMap<u32, u32>,
    pub locations: Vec<Otf2Location>,
    /// The location that stands for each rank of `MPI_COMM_WORLD`.
    pub ranks: Vec<u64>,
    pub regions: FxHashMap<u32, Otf2Region>,
    pub groups: FxHashMap<u32, Otf2Group>,
    /// The group of each communicator, and the other group of an intercommunicator.
    pub comms: FxHashMap<u32, (u32, Option<u32>)>,
    /// The communicator of each window.
    pub windows: FxHashMap<u32, u32>,
}

pub struct Otf2Location {
    pub id: u64,
    pub kind: u8,
    pub process: u32,
}

pub struct Otf2Region {
    pub name: u32,
    pub paradigm: u8,
    pub file: u32,
    pub first_line: u32,
}

pub struct Otf2Group {
    pub kind: u8,
    /// Events name its members by their ranks in the world.
    pub has_world_ranks: bool,
    pub members: Vec<u64>,
}

/// Registers a callback for each kind of definition.
macro_rules! callbacks {
    ($library:ident, $table:ident, $all:ident; $($name:literal ($($field:tt: $type:ty),*) $body:block)*) => {$({
        extern "C" fn callback($all: &mut Otf2Definitions, $($field: $type),*) -> Otf2Code {
            $body;
            0
        }
        let setter = concat!("GlobalDefReaderCallbacks_Set", $name, "Callback");
        call!($library, setter, ($table => Otf2Handle, callback as *const () => *const ()));
    })*};
}

impl Otf2Definitions {
    /// Empty if it is not defined.
    pub fn text(&self, string: u32) -> &str {
        self.strings.get(&string).map_or("", String::as_str)
    }

    /// # Safety
    /// `reader` is an open reader of this library's.
    pub(crate) unsafe fn read(library: &Otf2Library, reader: Otf2Handle) -> io::Result<Self> {
        let (mut definitions, mut count) = (Self::default(), 0);
        // SAFETY: the signatures are those of version 3. The library passes a C string, and as many members as it says.
        // Only the callbacks use `definitions` while it reads.
        unsafe {
            let table = library.require(call!(library, "GlobalDefReaderCallbacks_New", () -> Otf2Handle))?;
            callbacks! { library, table, all;
                "ClockProperties" (resolution: u64, offset: u64) { (all.ticks_a_second, all.start) = (resolution, offset) }
                "String" (id: u32, text: *const c_char) {
                    // SAFETY: see above.
                    all.strings.insert(id, unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
                }
                "Attribute" (id: u32, name: u32) { all.attributes.insert(id, name) }
                "SystemTreeNode" (id: u32, name: u32) { all.nodes.insert(id, name) }
                "LocationGroup" (id: u32, _: u32, _: u8, node: u32) { all.processes.insert(id, node) }
                "Location" (id: u64, _: u32, kind: u8, _: u64, process: u32) {
                    all.locations.push(Otf2Location { id, kind, process })
                }
                "Region" (id: u32, name: u32, _: u32, _: u32, _: u8, paradigm: u8, _: u32, file: u32, first_line: u32) {
                    all.regions.insert(id, Otf2Region { name, paradigm, file, first_line })
                }
                "Group" (id: u32, _: u32, kind: u8, paradigm: u8, flags: u32, len: u32, members: *const u64) {
                    // SAFETY: see above.
                    let members = if len == 0 { &[] } else { unsafe { slice::from_raw_parts(members, len as usize) } };
                    match (kind, paradigm) {
                        (GROUP_TYPE_COMM_LOCATIONS, PARADIGM_MPI) => all.ranks = members.into(),
                        (GROUP_TYPE_COMM_LOCATIONS, _) => {}
                        (_, PARADIGM_MPI) => {
                            all.groups.insert(id, Otf2Group { kind, has_world_ranks: flags & 1 == 1, members: members.into() });
                        }
                        _ => {}
                    }
                }
                "Comm" (id: u32, _: u32, group: u32) { all.comms.insert(id, (group, None)) }
                "InterComm" (id: u32, _: u32, group: u32, other: u32) { all.comms.insert(id, (group, Some(other))) }
                "RmaWin" (id: u32, _: u32, comm: u32) { all.windows.insert(id, comm) }
            }
            let source = call!(library, "Reader_GetGlobalDefReader", (reader => Otf2Handle) -> Otf2Handle);
            let (source, target) = (library.require(source)?, ptr::from_mut(&mut definitions));
            call!(library, "Reader_RegisterGlobalDefCallbacks",
                (reader => Otf2Handle, source => Otf2Handle, table => Otf2Handle, target => *mut Self));
            call!(library, "GlobalDefReaderCallbacks_Delete", (table => Otf2Handle) -> ());
            call!(library, "Reader_ReadAllGlobalDefinitions",
                (reader => Otf2Handle, source => Otf2Handle, &mut count => *mut u64));
        }
        Ok(definitions)
    }
}
