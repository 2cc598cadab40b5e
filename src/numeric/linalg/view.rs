//! Borrowed views of column-major matrices, with a column stride that may exceed the row count.

use nalgebra::{DMatrix, DVector};
use std::ops::Range;

/// A read-only view.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) data: &'a [f64],
    pub(super) shape: StridedShape,
}

/// A mutable view.
#[derive(Debug)]
pub(crate) struct ViewMut<'a> {
    pub(super) data: &'a mut [f64],
    pub(super) shape: StridedShape,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct StridedShape {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) stride: usize,
}

impl StridedShape {
    #[inline(always)]
    fn new(rows: usize, cols: usize, stride: usize, length: usize) -> Self {
        let fits = rows == 0 || cols == 0 || (stride >= rows && (cols - 1) * stride + rows <= length);
        assert!(fits, "the matrix does not fit in its slice");
        Self { rows, cols, stride: if rows == 0 { 0 } else { stride } }
    }

    /// Returns the offset of a block's first entry, and the block's shape.
    #[inline(always)]
    fn block(self, row: usize, col: usize, rows: usize, cols: usize) -> (usize, Self) {
        assert!(row + rows <= self.rows && col + cols <= self.cols, "the block lies outside the matrix");
        if rows == 0 || cols == 0 {
            (0, Self { rows, cols, stride: 0 })
        } else {
            (col * self.stride + row, Self { rows, cols, stride: self.stride })
        }
    }

    #[inline(always)]
    fn column_range(self, col: usize) -> Range<usize> {
        col * self.stride..col * self.stride + self.rows
    }
}

impl<'a> View<'a> {
    /// The matrix whose column `j` starts at `data[j * stride]`.
    #[inline(always)]
    pub(crate) fn new(data: &'a [f64], rows: usize, cols: usize, stride: usize) -> Self {
        Self { shape: StridedShape::new(rows, cols, stride, data.len()), data }
    }

    /// The `rows` by `cols` part that starts at (`row`, `col`).
    #[inline(always)]
    pub(crate) fn block(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        let (start, shape) = self.shape.block(row, col, rows, cols);
        Self { data: &self.data[start..], shape }
    }

    #[inline(always)]
    pub(crate) fn rows(self) -> usize {
        self.shape.rows
    }

    #[inline(always)]
    pub(crate) fn column(self, col: usize) -> &'a [f64] {
        &self.data[self.shape.column_range(col)]
    }
}

impl<'a> ViewMut<'a> {
    /// The matrix whose column `j` starts at `data[j * stride]`.
    #[inline(always)]
    pub(crate) fn new(data: &'a mut [f64], rows: usize, cols: usize, stride: usize) -> Self {
        Self { shape: StridedShape::new(rows, cols, stride, data.len()), data }
    }

    /// The `rows` by `cols` part that starts at (`row`, `col`).
    #[inline(always)]
    pub(crate) fn block(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        let (start, shape) = self.shape.block(row, col, rows, cols);
        Self { data: &mut self.data[start..], shape }
    }

    /// Reborrows the view for a shorter lifetime.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut { data: self.data, shape: self.shape }
    }

    #[inline(always)]
    pub(crate) fn column(&mut self, col: usize) -> &mut [f64] {
        &mut self.data[self.shape.column_range(col)]
    }

    /// Splits into a read-only view of the columns before `col` and a mutable view of the rest, which is not empty.
    #[inline(always)]
    pub(super) fn split_at_column(&mut self, col: usize) -> (View<'_>, ViewMut<'_>) {
        let (left, right) = self.data.split_at_mut(col * self.shape.stride);
        (
            View { data: left, shape: StridedShape { cols: col, ..self.shape } },
            ViewMut { data: right, shape: StridedShape { cols: self.shape.cols - col, ..self.shape } },
        )
    }
}

macro_rules! impl_view_conversions {
    ($($owner:ty),*) => {$(
        impl<'a> From<&'a $owner> for View<'a> {
            #[inline(always)]
            fn from(matrix: &'a $owner) -> Self {
                let (rows, cols) = matrix.shape();
                Self { data: matrix.as_slice(), shape: StridedShape { rows, cols, stride: rows } }
            }
        }

        impl<'a> From<&'a mut $owner> for View<'a> {
            #[inline(always)]
            fn from(matrix: &'a mut $owner) -> Self {
                Self::from(&*matrix)
            }
        }

        impl<'a> From<&'a mut $owner> for ViewMut<'a> {
            #[inline(always)]
            fn from(matrix: &'a mut $owner) -> Self {
                let (rows, cols) = matrix.shape();
                Self { data: matrix.as_mut_slice(), shape: StridedShape { rows, cols, stride: rows } }
            }
        }
    )*};
}
impl_view_conversions!(DMatrix<f64>, DVector<f64>);
