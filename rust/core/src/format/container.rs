//! The outer structure of a file: signature, version, length, a list of parts, and a checksum.

use super::array::CompressedArray;
use super::errors::{make_damaged_error, make_invalid_code_error};
use super::wire::{Reader, Writer};
use crate::error::FileError;
use crate::{Result, memory};

/// As in PNG, a transfer that strips the high bit or converts line endings changes the signature.
const SIGNATURE: [u8; 8] = *b"\x89BOSKY\r\n";
/// The version that the writer writes. The reader accepts it and every earlier one.
pub const VERSION: u32 = 2;
/// The size of the signature, the version and the file length, in bytes.
pub const HEADER_LEN: usize = 20;
const CHECKSUM_LEN: usize = 4;

/// A file's arrays may decompress to this many times its length, plus [`EXPANSION_ALLOWANCE`]
/// bytes. Trained forests expand about 4 times; without a limit, 1 MB of zstd data could expand to
/// 30 GB.
const MAX_EXPANSION_RATIO: usize = 32;
const EXPANSION_ALLOWANCE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum PartKind {
    Description = 0,
    Trees = 1,
    Section = 2,
}

#[derive(Clone)]
pub struct Part<'a> {
    pub kind: PartKind,
    pub arrays: Vec<CompressedArray<'a>>,
}

impl<'a> Part<'a> {
    pub fn new(kind: PartKind, arrays: Vec<CompressedArray<'a>>) -> Self {
        Self { kind, arrays }
    }

    /// Returns the part's arrays, and rejects any count other than `N`.
    pub fn get_arrays<const N: usize>(&self) -> Result<&[CompressedArray<'a>; N]> {
        (self.arrays[..].try_into()).map_err(|_| {
            make_damaged_error(format!(
                "a part has {} arrays; expected {N}",
                self.arrays.len()
            ))
        })
    }
}

/// Returns the minimum file length that the expansion limit allows for `parts`.
fn compute_min_file_len(parts: &[Part]) -> usize {
    let arrays = parts.iter().flat_map(|part| &part.arrays);
    let expanded = arrays.fold(0, |sum, array| {
        array.decompressed_size().saturating_add(sum)
    });
    (expanded.saturating_sub(EXPANSION_ALLOWANCE)).div_ceil(MAX_EXPANSION_RATIO)
}

pub fn encode_container(parts: &[Part]) -> Result<Vec<u8>> {
    let mut out = Writer::default();
    out.write_bytes(&SIGNATURE)?;
    out.write_bytes(&VERSION.to_le_bytes())?;
    // A placeholder for the file length.
    out.write_usize(0)?;
    out.write_list(parts, |out, part| {
        out.write_u8(part.kind as u8)?;
        out.write_list(&part.arrays, |out, array| array.write_to(out))
    })?;
    let padding = compute_min_file_len(parts).saturating_sub(out.bytes.len());
    out.write_bytes(&memory::allocate_zeroed(padding + CHECKSUM_LEN)?)?;
    write_length_and_checksum(&mut out.bytes);
    Ok(out.bytes)
}

/// Overwrites the length and checksum fields of the complete `file`.
pub fn write_length_and_checksum(file: &mut [u8]) {
    let len = file.len();
    file[HEADER_LEN - 8..HEADER_LEN].copy_from_slice(&(len as u64).to_le_bytes());
    let (contents, checksum) = file.split_at_mut(len - CHECKSUM_LEN);
    checksum.copy_from_slice(&crc32fast::hash(contents).to_le_bytes());
}

/// The fields that follow the signature.
pub struct Header {
    pub version: u32,
    pub file_len: u64,
}

/// Parses the first [`HEADER_LEN`] bytes of `bytes`.
pub fn read_header(bytes: &[u8]) -> Result<Header> {
    if bytes.is_empty()
        || bytes
            .iter()
            .zip(SIGNATURE)
            .any(|(&actual, expected)| actual != expected)
    {
        return Err(FileError::NotAModelFile.into());
    }
    let fields = (bytes.get(SIGNATURE.len()..HEADER_LEN)).ok_or(FileError::Truncated)?;
    let mut header = Reader::new(fields, VERSION);
    match u32::from_le_bytes(header.read_bytes()?) {
        0 => Err(make_invalid_code_error("format version", 0)),
        version @ 1..=VERSION => Ok(Header {
            version,
            file_len: header.read_u64()?,
        }),
        version => Err(FileError::UnsupportedVersion {
            version,
            supported: VERSION,
        }
        .into()),
    }
}

/// Returns the format version of `file` and its compressed parts.
pub fn decode_container(file: &[u8]) -> Result<(u32, Vec<Part<'_>>)> {
    let Header { version, file_len } = read_header(file)?;
    if (file.len() as u64) < file_len || file.len() < HEADER_LEN + CHECKSUM_LEN {
        return Err(FileError::Truncated.into());
    }
    if file.len() as u64 > file_len {
        return Err(make_damaged_error(format!(
            "its length exceeds the {file_len} bytes that its header declares"
        )));
    }
    let (contents, checksum) = file.split_at(file.len() - CHECKSUM_LEN);
    if crc32fast::hash(contents).to_le_bytes() != checksum {
        return Err(make_damaged_error(
            "its CRC-32 checksum does not match its contents",
        ));
    }

    let mut input = Reader::new(&contents[HEADER_LEN..], version);
    let parts = input.read_list(|input| {
        let kind = match input.read_u8()? {
            0 => PartKind::Description,
            1 => PartKind::Trees,
            2 => PartKind::Section,
            code => return Err(make_invalid_code_error("part type", code)),
        };
        Ok(Part::new(
            kind,
            input.read_list(CompressedArray::read_from)?,
        ))
    })?;
    if input.remaining.iter().any(|&byte| byte != 0) {
        return Err(make_damaged_error(
            "it has nonzero bytes after its last part",
        ));
    }
    let (len, min_len) = (file.len(), compute_min_file_len(&parts));
    if len < min_len {
        return Err(make_damaged_error(format!(
            "its arrays declare more data than its length of {len} bytes allows; expected at \
             least {min_len} bytes"
        )));
    }
    Ok((input.version, parts))
}
