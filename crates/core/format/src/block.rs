//! The container: a preamble, then checksummed blocks that can be found again after damage.

use std::borrow::Cow;

use rankscope_mpi_spec::numbered_enum;

use crate::wire::Malformed;

/// The version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 2;
pub const PREAMBLE_LEN: usize = 16;
pub const HEAD_LEN: usize = 26;
/// The largest payload, before and after compression.
pub const PAYLOAD_LIMIT: usize = 128 << 20;
/// In place of a rank: the block concerns every rank in its file.
pub const ALL_RANKS: u32 = u32::MAX;

const MAGIC: &[u8; 8] = b"RANKSCOP";
pub(crate) const SYNC: [u8; 4] = [0xb1, b'R', b'S', 0x0c];

numbered_enum! {
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub enum BlockKind {
        Header = 1,
        Definitions = 2,
        Timeline = 3,
        Progress = 4,
        Symbols = 5,
        /// Whole blocks, in a live file.
        Snapshot = 6,
        Note = 7,
        /// What was wrong with the folder that a run was packed from.
        Damage = 8,
        Network = 9,
        Scenario = 10,
        /// What the samples refer to. Its ids are apart from those of the rank's other definitions.
        SampleDefinitions = 11,
        Samples = 12,
        /// In a packed run: the blocks that follow belong to another job.
        NextJob = 13,
        /// Stands for timeline blocks that were dropped, up to the one with its own number.
        DroppedBlocks = 14,
        /// Tells the ranks of a host where the memory is through which they write its file.
        SpoolAddress = 15,
    }
}

pub fn preamble() -> [u8; PREAMBLE_LEN] {
    let mut bytes = [0; PREAMBLE_LEN];
    bytes[..8].copy_from_slice(MAGIC);
    bytes[8..12].copy_from_slice(&VERSION.to_le_bytes());
    let checksum = crc32fast::hash(&bytes[..12]);
    bytes[12..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// The version in an intact preamble.
pub fn version_in(bytes: &[u8]) -> Option<u32> {
    let bytes = bytes.get(..PREAMBLE_LEN)?;
    (bytes.starts_with(MAGIC) && crc32fast::hash(&bytes[..12]) == word(bytes, 12)).then(|| word(bytes, 8))
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

/// What precedes each payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct BlockHead {
    /// `None` for a kind that a later release added, which readers pass over.
    pub kind: Option<BlockKind>,
    pub compressed: bool,
    pub rank: u32,
    /// Counts the rank's blocks of this kind from 0.
    pub sequence: u32,
    pub len: u32,
    checksum: u32,
}

impl BlockHead {
    /// The head at the start of `bytes`, if an intact one is there.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..HEAD_LEN)?;
        let intact = bytes.starts_with(&SYNC) && crc32fast::hash(&bytes[..22]) == word(bytes, 22);
        (intact && word(bytes, 14) as usize <= PAYLOAD_LIMIT).then(|| Self {
            kind: BlockKind::from_number(bytes[4]),
            compressed: bytes[5] != 0,
            rank: word(bytes, 6),
            sequence: word(bytes, 10),
            len: word(bytes, 14),
            checksum: word(bytes, 18),
        })
    }

    /// The length of the whole block.
    pub fn block_len(&self) -> usize {
        HEAD_LEN + self.len as usize
    }

    pub fn matches(&self, stored: &[u8]) -> bool {
        crc32fast::hash(stored) == self.checksum
    }

    /// The payload as its writer gave it.
    pub fn expand<'a>(&self, stored: &'a [u8]) -> Result<Cow<'a, [u8]>, Malformed> {
        if !self.compressed {
            return Ok(Cow::Borrowed(stored));
        }
        let invalid = Malformed("its compressed data is invalid");
        let (len, data) = lz4_flex::block::uncompressed_size(stored).map_err(|_| invalid)?;
        if len > PAYLOAD_LIMIT {
            return Err(Malformed("it expands to more than 128 MiB"));
        }
        lz4_flex::decompress(data, len).map(Cow::Owned).map_err(|_| invalid)
    }
}

/// Appends one block to `out`.
pub fn append(out: &mut Vec<u8>, kind: BlockKind, rank: u32, sequence: u32, payload: &[u8]) {
    // A timeline is mostly clock readings, which LZ4 cannot shrink.
    let packed = (!matches!(kind, BlockKind::Timeline | BlockKind::DroppedBlocks | BlockKind::Snapshot))
        .then(|| lz4_flex::compress_prepend_size(payload))
        .filter(|packed| packed.len() < payload.len());
    let stored = packed.as_deref().unwrap_or(payload);
    let start = out.len();
    out.extend_from_slice(&SYNC);
    out.extend_from_slice(&[kind as u8, packed.is_some().into()]);
    for word in [rank, sequence, stored.len() as u32, crc32fast::hash(stored)] {
        out.extend_from_slice(&word.to_le_bytes());
    }
    let checksum = crc32fast::hash(&out[start..]);
    out.extend_from_slice(&checksum.to_le_bytes());
    out.extend_from_slice(stored);
}
