//! The libraries that the build script compiled into this program.

pub struct Library {
    pub file_name: &'static str,
    pub contents: &'static [u8],
}

macro_rules! embed {
    ($file_name:literal) => {
        Library { file_name: $file_name, contents: include_bytes!(concat!(env!("OUT_DIR"), "/", $file_name)) }
    };
}

pub static RECORDER: Library = embed!("librankscope_record.so");
