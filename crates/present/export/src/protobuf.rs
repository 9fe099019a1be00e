//! Protobuf's wire format, written straight into one buffer: a trace has hundreds of millions of tiny messages.

use rankscope_format::wire::Wire;

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const DELIMITED: u32 = 2;

#[derive(Default)]
pub struct ProtobufWriter(pub Vec<u8>);

impl ProtobufWriter {
    #[inline(always)]
    fn key(&mut self, field: u32, kind: u32) {
        u64::from(field << 3 | kind).put(&mut self.0);
    }

    #[inline(always)]
    pub fn number(&mut self, field: u32, value: impl Into<u64>) -> &mut Self {
        self.key(field, VARINT);
        value.into().put(&mut self.0);
        self
    }

    pub fn fixed(&mut self, field: u32, value: u64) -> &mut Self {
        self.key(field, FIXED_64);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u32, text: &str) -> &mut Self {
        self.message(field, |inner| inner.0.extend(text.as_bytes()))
    }

    #[inline]
    pub fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.key(field, DELIMITED);
        let length_at = self.0.len();
        self.0.push(0);
        fill(self);
        match self.0.len() - length_at - 1 {
            short @ ..0x80 => self.0[length_at] = short as u8,
            long => drop(self.0.splice(length_at..=length_at, (long as u64).to_bytes())),
        }
        self
    }
}
