//! Zero-copy conversions between numpy arrays and the core's slices and vectors.

#![allow(unsafe_code)]

use bosky::Table;
use bosky::data::{ByteBool, Column, Indices, NumericSlice};
use numpy::ndarray::{Array2, Dimension};
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::OrRaise;

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

/// A borrowed array of `N` dimensions.
#[derive(Clone, Copy)]
pub struct StridedArray<'a, const N: usize> {
    /// The memory from the array's lowest address to its highest.
    pub values: NumericSlice<'a>,
    pub shape: [usize; N],
    /// The index in `values` of the array's first element.
    offset: usize,
    /// In elements, not bytes.
    strides: [isize; N],
}

impl<'a, const N: usize> StridedArray<'a, N> {
    /// Borrows an aligned array of integers, booleans, `float32` or `float64` in native byte order.
    pub fn new(array: &'a Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        let dtype = array.dtype();
        let build_error = || {
            PyTypeError::new_err(format!(
                "cannot borrow this array of {dtype}; expected an aligned {N}D array of integers, \
                 booleans, float32 or float64 in native byte order"
            ))
        };
        let item_size = dtype.itemsize();
        let shape: [usize; N] = array.shape().try_into().map_err(|_| build_error())?;
        let (mut strides, mut offset, mut len) = ([0; N], 0, 0);
        if !shape.contains(&0) {
            len = 1;
            for axis in (0..N).filter(|&axis| shape[axis] > 1) {
                let byte_stride = array.strides()[axis];
                if byte_stride.checked_rem(item_size as isize) != Some(0) {
                    return Err(build_error());
                }
                strides[axis] = byte_stride / item_size as isize;
                let extent = (shape[axis] - 1) * strides[axis].unsigned_abs();
                len += extent;
                offset += if byte_stride < 0 { extent } else { 0 };
            }
        }
        if !array.is_aligned() || dtype.is_native_byteorder() == Some(false) {
            return Err(build_error());
        }
        // SAFETY: `array` is a live numpy array.
        let data = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data };
        macro_rules! borrow_by_dtype {
            ($($pattern:pat => $type:ty,)+) => {
                match (dtype.kind(), item_size) {
                    $($pattern if len == 0 => NumericSlice::from(&[] as &[$type]),
                    // SAFETY: all elements that the shape and strides address are in one
                    // allocation, which lives as long as `array`. They are aligned, and every bit
                    // pattern is a valid number. As with numpy's own routines, the user must not
                    // write to an array during a call that reads it.
                    $pattern => NumericSlice::from(unsafe {
                        std::slice::from_raw_parts(data.cast::<$type>().sub(offset), len)
                    }),)+
                    _ => return Err(build_error()),
                }
            };
        }
        let values = borrow_by_dtype! {
            (b'f', 4) => f32, (b'f', 8) => f64,
            (b'i', 1) => i8, (b'i', 2) => i16, (b'i', 4) => i32, (b'i', 8) => i64,
            (b'u', 1) => u8, (b'u', 2) => u16, (b'u', 4) => u32, (b'u', 8) => u64,
            (b'b', 1) => ByteBool,
        };
        Ok(Self {
            values,
            shape,
            offset,
            strides,
        })
    }
}

impl<'a> StridedArray<'a, 1> {
    pub fn to_column(self) -> PyResult<Column<'a>> {
        Column::from_strided(self.values, self.shape[0], self.offset, self.strides[0]).or_raise()
    }

    /// Returns the elements of a contiguous array.
    pub fn to_slice(self) -> PyResult<NumericSlice<'a>> {
        let [stride] = self.strides;
        match self.shape[0] <= 1 || stride == 1 {
            true => Ok(self.values),
            false => Err(PyValueError::new_err(format!(
                "the array must be contiguous, but has a stride of {stride} elements"
            ))),
        }
    }

    /// Returns the elements of a contiguous `uint8` array.
    pub fn to_bytes(self) -> PyResult<&'a [u8]> {
        match self.to_slice()? {
            NumericSlice::U8(bytes) => Ok(bytes),
            _ => Err(PyTypeError::new_err(
                "the missing mask must have dtype uint8",
            )),
        }
    }

    pub fn to_indices(self) -> PyResult<Indices<'a>> {
        match self.to_slice()? {
            NumericSlice::I32(indices) => Ok(Indices::I32(indices)),
            NumericSlice::I64(indices) => Ok(Indices::I64(indices)),
            _ => Err(PyTypeError::new_err(
                "indices and indptr must have dtype int32 or int64",
            )),
        }
    }
}

impl<'a> StridedArray<'a, 2> {
    pub fn to_table(self) -> PyResult<Table<'a>> {
        let [mut row_stride, mut column_stride] = self.strides;
        // The stride of an axis of length 1 is arbitrary. Row-major strides are the fastest.
        if self.shape[1] == 1 {
            column_stride = 1;
        }
        if self.shape[0] == 1 {
            row_stride = column_stride.abs() * self.shape[1] as isize;
        }
        Table::from_strided(
            self.values,
            self.shape,
            self.offset,
            [row_stride, column_stride],
        )
        .or_raise()
    }

    pub fn get_column(self, index: usize) -> PyResult<Column<'a>> {
        let offset = (self.offset).wrapping_add_signed(index as isize * self.strides[1]);
        Column::from_strided(self.values, self.shape[0], offset, self.strides[0]).or_raise()
    }
}

/// Borrows the elements of an optional contiguous array.
pub fn as_optional_slice<'a, T: Element, D: Dimension>(
    array: &'a Option<PyReadonlyArray<'_, T, D>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

/// Moves row-major `values` into a numpy array of `width` columns.
pub fn to_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    width: usize,
) -> PyResult<Matrix<'_, T>> {
    let shape = (values.len().checked_div(width).unwrap_or(0), width);
    let array = Array2::from_shape_vec(shape, values);
    let array = array.map_err(|error| PyValueError::new_err(error.to_string()))?;
    Ok(PyArray2::from_owned_array(py, array))
}
