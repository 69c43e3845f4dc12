//! Arrays of unsigned integers, compressed one byte plane at a time.
//!
//! Byte `i` of every integer forms plane `i`. The planes have different byte distributions, and
//! zstd's entropy coder works on single bytes, so they compress better separately.

use std::borrow::Cow;
use std::ops::{BitOrAssign, Shl};

use bytemuck::Zeroable;
use zstd::DEFAULT_COMPRESSION_LEVEL;
pub use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, compress_bound};

use super::errors::make_damaged_error;
use super::wire::{Reader, Writer};
use crate::{Error, Result, memory};

/// Creates a compressor for [`CompressedArray::from_integers`].
pub fn create_compressor() -> Result<Compressor<'static>> {
    let mut compressor = Compressor::new(1).map_err(make_allocation_error)?;
    // The planes are nearly random, so short coincidental matches cost more than the literal bytes.
    for parameter in [CParameter::MinMatch(7), CParameter::HashLog(6)] {
        (compressor.set_parameter(parameter)).map_err(make_allocation_error)?;
    }
    Ok(compressor)
}

pub fn create_decompressor() -> Result<Decompressor<'static>> {
    Decompressor::new().map_err(make_allocation_error)
}

/// With valid parameters and enough output capacity, zstd fails only if it cannot allocate memory.
fn make_allocation_error(_: std::io::Error) -> Error {
    Error::OutOfMemory { bytes: 1 << 20 }
}

/// An array in its file encoding.
#[derive(Clone)]
pub struct CompressedArray<'a> {
    len: usize,
    /// Least significant byte first. A plane of exactly `len` bytes is stored uncompressed.
    planes: Vec<Cow<'a, [u8]>>,
}

impl CompressedArray<'static> {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let compressor =
            &mut Compressor::new(DEFAULT_COMPRESSION_LEVEL).map_err(make_allocation_error)?;
        Ok(Self {
            len: bytes.len(),
            planes: vec![compress_plane(bytes, compressor)?.into()],
        })
    }

    pub fn from_integers(integers: &[u64], compressor: &mut Compressor) -> Result<Self> {
        let used_bits = integers.iter().fold(1, |bits, integer| bits | integer);
        let planes = (0..=used_bits.ilog2()).step_by(8).map(|shift| {
            let plane = memory::collect(integers.iter().map(|integer| (integer >> shift) as u8))?;
            Ok(compress_plane(&plane, compressor)?.into())
        });
        Ok(Self {
            len: integers.len(),
            planes: planes.collect::<Result<_>>()?,
        })
    }
}

fn compress_plane(plane: &[u8], compressor: &mut Compressor) -> Result<Vec<u8>> {
    let mut frame = memory::with_capacity(compress_bound(plane.len()))?;
    (compressor.compress_to_buffer(plane, &mut frame)).map_err(make_allocation_error)?;
    memory::copy_slice(if frame.len() < plane.len() {
        &frame
    } else {
        plane
    })
}

impl<'a> CompressedArray<'a> {
    pub fn write_to(&self, out: &mut Writer) -> Result<()> {
        out.write_usize(self.len)?;
        out.write_list(&self.planes, |out, plane| out.write_blob(plane))
    }

    pub fn read_from(input: &mut Reader<'a>) -> Result<Self> {
        let len = input.read_usize()?;
        let planes = input.read_list(|input| input.read_blob().map(Cow::Borrowed))?;
        if !(1..=8).contains(&planes.len()) {
            return Err(make_damaged_error(format!(
                "an array has {} byte planes; expected 1 to 8",
                planes.len()
            )));
        }
        Ok(Self { len, planes })
    }

    /// The total number of bytes in the decompressed planes.
    pub fn decompressed_size(&self) -> usize {
        self.len.saturating_mul(self.planes.len())
    }

    /// Returns the integers, and rejects them if they are wider than `T`.
    pub fn decompress<T>(&self, decompressor: &mut Decompressor) -> Result<Vec<T>>
    where
        T: Zeroable + From<u8> + Shl<usize, Output = T> + BitOrAssign,
    {
        let (plane_count, max_count) = (self.planes.len(), size_of::<T>());
        if plane_count > max_count {
            return Err(make_damaged_error(format!(
                "an array has {plane_count} byte planes; expected at most {max_count}"
            )));
        }
        let mut integers = memory::allocate_zeroed::<T>(self.len)?;
        for (plane, shift) in self.planes.iter().zip((0..).step_by(8)) {
            for (integer, byte) in integers
                .iter_mut()
                .zip(self.decompress_plane(plane, decompressor)?)
            {
                *integer |= T::from(byte) << shift;
            }
        }
        Ok(integers)
    }

    fn decompress_plane(&self, plane: &[u8], decompressor: &mut Decompressor) -> Result<Vec<u8>> {
        if plane.len() == self.len {
            return memory::copy_slice(plane);
        }
        let mut bytes = memory::with_capacity(self.len)?;
        match decompressor.decompress_to_buffer(plane, &mut bytes) {
            Ok(len) if len == self.len => Ok(bytes),
            _ => Err(make_damaged_error(format!(
                "an array's byte plane does not decompress to the expected {} bytes",
                self.len
            ))),
        }
    }
}
