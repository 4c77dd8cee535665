//! Works out a run's dims from the shapes of its inputs.

use super::abi::{Descriptor, TensorInfo};
use crate::{Error, Result};

/// The number of elements, unless that overflows.
pub fn count(shape: &[i64]) -> Option<usize> {
    let times = |total: usize, &extent: &i64| total.checked_mul(usize::try_from(extent).ok()?);
    shape.iter().try_fold(1, times)
}

pub struct Dims<'a> {
    model: &'a Descriptor,
    known: Vec<Option<i64>>,
}

impl<'a> Dims<'a> {
    pub fn new(model: &'a Descriptor) -> Self {
        let known = vec![None; model.dims().len()];
        Self { model, known }
    }

    /// Checks `shape` against what is known so far, and learns the dims that it has.
    pub fn learn(&mut self, input: &TensorInfo, shape: &[i64]) -> Result<()> {
        let refuse = |cause: String| {
            let name = input.name();
            Err(Error::BadExtent(format!("input {name:?} has the shape {shape:?}, but {cause}")))
        };
        if shape.len() != input.shape().len() {
            return refuse(format!("needs {} axes", input.shape().len()));
        }
        for (axis, &extent) in shape.iter().enumerate() {
            let wanted = match input.dim(axis) {
                Some(dim) => *self.known[dim].get_or_insert(extent),
                None => input.shape()[axis],
            };
            if extent != wanted {
                return refuse(format!("axis {axis} must be {wanted}"));
            }
        }
        Ok(())
    }

    /// A dim that no input has decided, such as the length of an empty state, is at its least.
    pub fn finish(self) -> Vec<i64> {
        let pairs = self.known.iter().zip(self.model.dims());
        pairs.map(|(known, dim)| known.unwrap_or(dim.min)).collect()
    }
}

/// Says why the model cannot take `dims`.
pub fn refusal(model: &Descriptor, dims: &[i64]) -> Error {
    let mut listed = Vec::new();
    for (dim, size) in model.dims().iter().zip(dims) {
        let (name, min, max) = (dim.name(), dim.min, dim.max);
        if !(min..=max).contains(size) {
            return Error::BadExtent(format!("{name} is {size}, but must be {min} to {max}"));
        }
        listed.push(format!("{name}={size}"));
    }
    let rule = model.broken_rule(dims).map_or(String::new(), |rule| format!(": {rule}"));
    Error::BadExtent(format!("the model cannot take {}{rule}", listed.join(", ")))
}
