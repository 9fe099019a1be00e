//! The few MPI calls that rankscope needs, on any of the three ABIs.
//!
//! Every argument of these functions is an integer or a pointer, and is passed in a machine word of its own.
//! Errors end the job, as MPI's default handler has it.

use std::ffi::{CStr, c_int};
use std::path::Path;
use std::time::{Duration, Instant};

use libloading::os::unix::Library;
use rankscope_mpi_spec::{Abi, AbiConstants, ConstantValue};

use crate::{MpiLoadError, library};

/// The most messages that [`LoadedMpi::exchange`] sends at once.
pub const MAX_MESSAGES: usize = 4;

/// Longer than `MPI_MAX_LIBRARY_VERSION_STRING` and `MPI_MAX_PROCESSOR_NAME` in every ABI.
const TEXT_BYTES: usize = 16384;

/// No call has more than seven arguments. The caller cleans up, so extra ones do no harm.
type MpiEntryPoint = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> c_int;

/// # Safety
/// The arguments must be what `function` takes.
#[inline]
unsafe fn call<const N: usize>(function: MpiEntryPoint, arguments: [usize; N]) {
    let [a, b, c, d, e, f, g] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    // SAFETY: as the caller promises.
    unsafe { function(a, b, c, d, e, f, g) };
}

fn out<T: ?Sized>(value: &mut T) -> usize {
    std::ptr::from_mut(value).cast::<u8>() as usize
}

#[derive(Clone, Copy, PartialEq)]
pub enum SendStyle {
    Blocking,
    NonBlocking,
    /// Not blocking, and begun before the receives are posted.
    BeforeReceives,
}

/// An initialised MPI. All messages are bytes on the world, with one tag.
pub struct LoadedMpi {
    pub rank: usize,
    pub size: usize,
    pub version: String,
    pub host: String,
    constants: AbiConstants,
    world: usize,
    byte: usize,
    send: MpiEntryPoint,
    isend: MpiEntryPoint,
    recv: MpiEntryPoint,
    irecv: MpiEntryPoint,
    waitall: MpiEntryPoint,
    test: MpiEntryPoint,
    iprobe: MpiEntryPoint,
    finalize: MpiEntryPoint,
}

impl LoadedMpi {
    pub fn init(named: Option<&Path>) -> Result<Self, MpiLoadError> {
        // MPI leaves handlers for the process's exit, so it is never unloaded.
        let library: &Library = Box::leak(Box::new(library::open(named)?));
        let address = |name: &str| {
            // SAFETY: the symbol is taken as a bare address.
            let symbol = unsafe { library.get::<*mut u8>(name.as_bytes()) };
            symbol.map(|symbol| symbol.into_raw() as usize).map_err(|_| MpiLoadError::NotMpi(name.into()))
        };
        // SAFETY: see `MpiEntryPoint`; the address of a symbol that was found is not null.
        let function =
            |name| address(name).map(|at| unsafe { std::mem::transmute::<usize, MpiEntryPoint>(at) });
        let init = function("MPI_Init")?;

        let (mut major, mut minor) = (-1, -1);
        if let Ok(abi_version) = function("MPI_Abi_get_version") {
            // SAFETY: it takes two pointers to `int`, and may be called at any time.
            unsafe { call(abi_version, [out::<c_int>(&mut major), out::<c_int>(&mut minor)]) };
        }
        let constants = match major {
            1 => Abi::Standard,
            ..1 if address("ompi_mpi_comm_world").is_ok() => Abi::OpenMpi,
            ..1 if address("MPIR_Dup_fn").is_ok() => Abi::Mpich,
            _ => return Err(MpiLoadError::UnknownAbi),
        }
        .constants();
        let handle = |predefined| match predefined {
            ConstantValue::Value(value) => Ok(value),
            ConstantValue::Symbol(name) => address(name),
        };
        let world = handle(constants.comm_world)?;

        // SAFETY: `argc` and `argv` may be null.
        unsafe { call(init, [0, 0]) };
        let number = |name| {
            let mut value: c_int = 0;
            // SAFETY: both functions take a communicator and a pointer to `int`.
            unsafe { call(function(name)?, [world, out(&mut value)]) };
            Ok(value as usize)
        };
        let text = |name| {
            let (mut bytes, mut length) = ([0_u8; TEXT_BYTES], 0 as c_int);
            // SAFETY: both functions take a buffer, which is long enough, and a pointer to `int`.
            unsafe { call(function(name)?, [out(&mut bytes), out(&mut length)]) };
            let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy();
            Ok(text.split(['\n', ',']).next().unwrap_or("").split_whitespace().collect::<Vec<_>>().join(" "))
        };
        Ok(Self {
            rank: number("MPI_Comm_rank")?,
            size: number("MPI_Comm_size")?,
            version: text("MPI_Get_library_version")?,
            host: text("MPI_Get_processor_name")?,
            constants,
            world,
            byte: handle(constants.byte)?,
            send: function("MPI_Send")?,
            isend: function("MPI_Isend")?,
            recv: function("MPI_Recv")?,
            irecv: function("MPI_Irecv")?,
            waitall: function("MPI_Waitall")?,
            test: function("MPI_Test")?,
            iprobe: function("MPI_Iprobe")?,
            finalize: function("MPI_Finalize")?,
        })
    }

    /// The arguments of a send or receive, where `last` is its status or request.
    #[inline]
    fn message(&self, data: *const u8, bytes: usize, peer: usize, last: usize) -> [usize; 7] {
        [data as usize, bytes, self.byte, peer, 0, self.world, last]
    }

    pub fn send(&self, data: &[u8], peer: usize) {
        // SAFETY: the buffer outlives the call.
        unsafe { call(self.send, self.message(data.as_ptr(), data.len(), peer, 0)) }
    }

    pub fn receive(&self, data: &mut [u8], peer: usize) {
        // SAFETY: the buffer outlives the call, and the status is ignored.
        unsafe {
            call(self.recv, self.message(data.as_mut_ptr(), data.len(), peer, self.constants.status_ignore))
        }
    }

    /// `MPI_Isend`, then `meanwhile`, then a wait.
    pub fn send_around<T>(&self, data: &[u8], peer: usize, meanwhile: impl FnOnce() -> T) -> T {
        let mut request = 0_usize;
        // SAFETY: the request is completed below, while the buffer is still borrowed.
        unsafe { call(self.isend, self.message(data.as_ptr(), data.len(), peer, out(&mut request))) };
        let result = meanwhile();
        // SAFETY: a word holds a request of any ABI.
        unsafe { call(self.waitall, [1, out(&mut request), self.constants.status_ignore]) };
        result
    }

    /// Posts `messages` receives, makes as many sends, and waits for all. Each takes an equal part of a buffer.
    pub fn exchange(
        &self,
        outgoing: &[u8],
        incoming: &mut [u8],
        messages: usize,
        sending: SendStyle,
        peer: usize,
    ) {
        assert!(messages <= MAX_MESSAGES && outgoing.len() == incoming.len());
        let bytes = outgoing.len() / messages;
        let mut requests = [0_usize; 2 * MAX_MESSAGES];
        let (first_request, mut begun) = (out(&mut requests), 0);
        let mut request = || {
            begun += 1;
            first_request + (begun - 1) * self.constants.handle_size
        };
        // SAFETY: the parts lie within the buffers and do not overlap, the array has a word for each request,
        // and all requests are complete before the borrows end.
        unsafe {
            let sends_first = sending == SendStyle::BeforeReceives;
            for is_send in [sends_first, !sends_first] {
                for start in (0..messages).map(|part| part * bytes) {
                    let (data, room) = (outgoing.as_ptr().add(start), incoming.as_mut_ptr().add(start));
                    match (is_send, sending) {
                        (false, _) => call(self.irecv, self.message(room, bytes, peer, request())),
                        (true, SendStyle::Blocking) => call(self.send, self.message(data, bytes, peer, 0)),
                        (true, _) => call(self.isend, self.message(data, bytes, peer, request())),
                    }
                }
            }
            call(self.waitall, [begun, first_request, self.constants.status_ignore]);
        }
    }

    /// Gives each other rank of the first `outgoing.len()` its element, and returns what each has given this one.
    pub fn all_to_all(&self, outgoing: &[Vec<u8>]) -> Vec<Vec<u8>> {
        /// The first message has the length and up to this many bytes. Further ones follow only if they are needed.
        const FIRST: usize = 1016;
        const LARGEST: usize = 1 << 30;
        let peers = || (1..outgoing.len()).map(|step| (self.rank + step) % outgoing.len());
        let head = |bytes: &Vec<u8>| {
            [&(bytes.len() as u64).to_le_bytes(), &bytes[..FIRST.min(bytes.len())]].concat()
        };
        let (heads, mut incoming): (Vec<_>, Vec<_>) =
            outgoing.iter().map(|it| (head(it), vec![0; 8 + FIRST])).unzip();
        let begin = |function, data: *const u8, len, peer| {
            let mut request = 0_usize;
            // SAFETY: each request is completed below, while its buffer is alive and not otherwise used.
            unsafe { call(function, self.message(data, len, peer, out(&mut request))) };
            request
        };
        let first: Vec<_> =
            peers().map(|peer| begin(self.irecv, incoming[peer].as_mut_ptr(), 8 + FIRST, peer)).collect();
        let mut others = Vec::new();
        for peer in peers() {
            let rest = outgoing[peer].get(FIRST..).unwrap_or_default().chunks(LARGEST);
            others.extend(
                [&heads[peer][..]]
                    .into_iter()
                    .chain(rest)
                    .map(|it| begin(self.isend, it.as_ptr(), it.len(), peer)),
            );
        }
        for (peer, request) in peers().zip(first) {
            self.wait_patiently(request);
            let bytes = &mut incoming[peer];
            let len = bytes.drain(..8).rev().fold(0, |len, byte| len << 8 | usize::from(byte));
            bytes.resize(len, 0);
            let rest = bytes.get_mut(FIRST..).unwrap_or_default().chunks_mut(LARGEST);
            others.extend(rest.map(|it| begin(self.irecv, it.as_mut_ptr(), it.len(), peer)));
        }
        others.into_iter().for_each(|request| self.wait_patiently(request));
        incoming[self.rank].clear();
        incoming
    }

    /// MPI's own waiting spins, and so takes the core from a rank that shares it.
    fn wait_patiently(&self, mut request: usize) {
        const SPIN: Duration = Duration::from_micros(30);
        let (began, mut is_done) = (Instant::now(), 0 as c_int);
        loop {
            // One test may move only one message on.
            for _ in 0..8 {
                // SAFETY: it takes pointers to a request and to `int`, and a status.
                unsafe {
                    call(self.test, [out(&mut request), out(&mut is_done), self.constants.status_ignore])
                };
                if is_done != 0 {
                    return;
                }
            }
            if began.elapsed() > SPIN {
                std::thread::sleep((began.elapsed() / 4).min(Duration::from_millis(5)));
            }
        }
    }

    /// Lets the library work, without receiving anything.
    pub fn progress(&self, peer: usize) {
        let (unused_tag, mut found) = (1, 0 as c_int);
        // SAFETY: it takes a source, a tag, a communicator, a pointer to `int` and a status.
        unsafe {
            call(self.iprobe, [peer, unused_tag, self.world, out(&mut found), self.constants.status_ignore])
        }
    }

    pub fn finalize(self) {
        // SAFETY: it takes nothing, and `self` is gone afterwards.
        unsafe { call(self.finalize, []) }
    }
}
