//! A pipeline seen as a row-major matrix.

use super::DeviceIterator;

/// Stages that see the items as a row-major matrix.
pub trait MatrixOps: DeviceIterator {}

impl<I: DeviceIterator> MatrixOps for I {}
