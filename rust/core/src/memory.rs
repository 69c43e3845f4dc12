//! Fallible allocation. Rust aborts when an allocation fails, so every buffer whose size depends on
//! the row, column or node count is allocated here, and returns [`Error::OutOfMemory`] instead.

use bytemuck::Zeroable;

use crate::{Error, Result};

fn build_allocation_error<T>(len: usize) -> Error {
    Error::OutOfMemory {
        bytes: len.saturating_mul(size_of::<T>()),
    }
}

/// Returns an error if `required_bytes` exceeds the available memory. A successful allocation does
/// not prove that: the system overcommits, and kills the process when the pages are written.
#[cfg(feature = "train")]
pub fn check_available(description: std::fmt::Arguments, required_bytes: usize) -> Result<()> {
    const MIN_CHECKED_BYTES: usize = 1 << 26;
    if required_bytes < MIN_CHECKED_BYTES {
        return Ok(());
    }
    let available_bytes = crate::resources::get_available_memory().unwrap_or(u64::MAX);
    if required_bytes as u64 > available_bytes {
        return Err(Error::TooLarge {
            description: description.to_string(),
            required_bytes,
            available_bytes,
        });
    }
    Ok(())
}

/// Allocates an empty vector with capacity for exactly `capacity` items.
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items
        .try_reserve_exact(capacity)
        .map_err(|_| build_allocation_error::<T>(capacity))?;
    Ok(items)
}

/// Allocates `len` zeros. The system commits each page only when it is first accessed.
pub fn allocate_zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let zeros =
        bytemuck::allocation::try_zeroed_vec(len).map_err(|()| build_allocation_error::<T>(len))?;
    #[cfg(target_os = "linux")]
    request_huge_pages(&zeros);
    Ok(zeros)
}

/// Requests transparent huge pages, which reduce TLB misses on random access to a large buffer.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn request_huge_pages<T>(buffer: &[T]) {
    const HUGE_PAGE_BYTES: usize = 1 << 21;
    let start = buffer.as_ptr().cast::<u8>();
    let padding = start.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let bytes = size_of_val(buffer).saturating_sub(padding) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if bytes > 0 {
        // SAFETY: the range lies inside the buffer, and `MADV_HUGEPAGE` does not modify its
        // contents. The call fails harmlessly on a system without huge pages.
        unsafe {
            libc::madvise(
                start.add(padding).cast_mut().cast(),
                bytes,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

/// Allocates `row_count * column_count` zeros.
pub fn allocate_matrix<T: Zeroable>(row_count: usize, column_count: usize) -> Result<Vec<T>> {
    allocate_zeroed(row_count.saturating_mul(column_count))
}

/// Allocates `len` copies of `value`.
pub fn allocate_filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = with_capacity(len)?;
    items.resize(len, value);
    Ok(items)
}

/// Collects an iterator of known length into a vector.
pub fn collect<T>(source: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend(source);
    Ok(items)
}

/// Copies a slice into a vector with no spare capacity.
pub fn copy_slice<T: Clone>(source: &[T]) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend_from_slice(source);
    Ok(items)
}

/// Copies a string.
pub fn copy_str(text: &str) -> Result<String> {
    let mut copy = String::new();
    (copy.try_reserve_exact(text.len())).map_err(|_| build_allocation_error::<u8>(text.len()))?;
    copy.push_str(text);
    Ok(copy)
}

/// Reserves capacity for `additional` more items.
#[inline(always)]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    if items.capacity() - items.len() >= additional {
        return Ok(());
    }
    grow_capacity(items, additional)
}

#[cold]
fn grow_capacity<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    items
        .try_reserve(additional)
        .map_err(|_| build_allocation_error::<T>(items.len().saturating_add(additional)))
}

/// Appends an item.
#[inline(always)]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// Appends a slice.
#[inline]
pub fn extend<T: Clone>(items: &mut Vec<T>, source: &[T]) -> Result<()> {
    reserve(items, source.len())?;
    items.extend_from_slice(source);
    Ok(())
}

/// Returns the first `len` items of `buffer`, which grows if needed. Their values are unspecified.
#[inline]
pub fn get_scratch<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    if buffer.len() < len {
        reallocate_zeroed(buffer, len)?;
    }
    Ok(&mut buffer[..len])
}

/// Sets `items` to `len` zeros, reusing its allocation if the capacity is sufficient.
pub fn reset_to_zeros<T: Zeroable + Clone>(items: &mut Vec<T>, len: usize) -> Result<()> {
    items.clear();
    if items.capacity() < len {
        reallocate_zeroed(items, len)?;
    }
    items.resize(len, T::zeroed());
    Ok(())
}

#[cold]
fn reallocate_zeroed<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    *buffer = Vec::new();
    *buffer = allocate_zeroed(len.saturating_add(len / 8))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_allocation_returns_out_of_memory() {
        let is_out_of_memory =
            |result: Result<Vec<u64>>| matches!(result, Err(Error::OutOfMemory { .. }));
        assert!(is_out_of_memory(allocate_zeroed(usize::MAX / 4)));
        assert!(is_out_of_memory(allocate_matrix(usize::MAX, 2)));
        assert!(is_out_of_memory(allocate_filled(usize::MAX / 4, 1)));
    }
}
