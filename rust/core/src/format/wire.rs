//! The byte encoding of little-endian numbers, booleans, strings and lists.

use super::errors::{make_damaged_error, make_invalid_code_error};
use crate::{Result, memory};

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
}

impl Writer {
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        memory::extend(&mut self.bytes, bytes)
    }

    pub fn write_u8(&mut self, byte: impl Into<u8>) -> Result<()> {
        self.write_bytes(&[byte.into()])
    }

    pub fn write_u64(&mut self, value: u64) -> Result<()> {
        self.write_bytes(&value.to_le_bytes())
    }

    /// Writes `value` as a `u64`.
    pub fn write_usize(&mut self, value: usize) -> Result<()> {
        self.write_u64(value as u64)
    }

    pub fn write_f64(&mut self, value: &f64) -> Result<()> {
        self.write_bytes(&value.to_le_bytes())
    }

    /// Writes the length of `bytes`, followed by `bytes`.
    pub fn write_blob(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_usize(bytes.len())?;
        self.write_bytes(bytes)
    }

    /// Writes the number of `items`, followed by each item.
    pub fn write_list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write_item: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let mut items = items.into_iter();
        self.write_usize(items.len())?;
        items.try_for_each(|item| write_item(self, item))
    }
}

/// Decodes the output of a [`Writer`]. It allocates only for data that it has already read.
pub struct Reader<'a> {
    pub remaining: &'a [u8],
    /// The file's format version. A field that version 2 added is read only if this is at least 2.
    pub version: u32,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], version: u32) -> Self {
        Self {
            remaining: bytes,
            version,
        }
    }

    fn read_slice(&mut self, len: usize) -> Result<&'a [u8]> {
        let remaining_len = self.remaining.len();
        self.remaining.split_off(..len).ok_or_else(|| {
            make_damaged_error(format!(
                "a field has length {len}, but only {remaining_len} bytes remain"
            ))
        })
    }

    pub fn read_bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.read_slice(N)?.try_into().map_err(make_damaged_error)
    }

    pub fn read_u8(&mut self) -> Result<u8> {
        self.read_bytes().map(u8::from_le_bytes)
    }

    pub fn read_bool(&mut self) -> Result<bool> {
        decode_bool(self.read_u8()?.into())
    }

    pub fn read_u64(&mut self) -> Result<u64> {
        self.read_bytes().map(u64::from_le_bytes)
    }

    pub fn read_usize(&mut self) -> Result<usize> {
        narrow_integer(self.read_u64()?)
    }

    pub fn read_f64(&mut self) -> Result<f64> {
        self.read_bytes().map(f64::from_le_bytes)
    }

    pub fn read_blob(&mut self) -> Result<&'a [u8]> {
        let len = self.read_usize()?;
        self.read_slice(len)
    }

    pub fn read_string(&mut self) -> Result<String> {
        String::from_utf8(memory::copy_slice(self.read_blob()?)?).map_err(make_damaged_error)
    }

    /// `read_item` must consume at least one byte, so that an invalid count exhausts the input
    /// instead of memory.
    pub fn read_list<T>(
        &mut self,
        mut read_item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.read_usize()? {
            memory::push(&mut items, read_item(self)?)?;
        }
        Ok(items)
    }

    /// Rejects unread bytes. `name` identifies the input in the error message.
    pub fn check_exhausted(&self, name: &str) -> Result<()> {
        match self.remaining.len() {
            0 => Ok(()),
            len => Err(make_damaged_error(format!(
                "the {name} has {len} trailing bytes"
            ))),
        }
    }
}

pub fn decode_bool(code: u64) -> Result<bool> {
    match code {
        0 | 1 => Ok(code == 1),
        _ => Err(make_invalid_code_error("boolean", code)),
    }
}

/// Converts an integer from the file to `T`, and rejects it if it is out of range.
#[inline]
pub fn narrow_integer<T: TryFrom<u64>>(value: u64) -> Result<T> {
    T::try_from(value).map_err(|_| {
        let type_name = std::any::type_name::<T>();
        make_damaged_error(format!(
            "the integer {value} is out of range for {type_name}"
        ))
    })
}
