//! Inputs on their way into a run, and outputs on their way out.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null;

use super::abi::{array, BoxedTensor, Descriptor, TensorInfo, BOXED};
use super::{dims, Slot};
use crate::{Element, Error, Result, Tensor};

/// Elements as the model's code has them, whatever their type.
trait Raw {
    fn pointer(&self) -> *const c_void;
}

impl<T: Clone> Raw for Cow<'_, [T]> {
    fn pointer(&self) -> *const c_void {
        self.as_ptr().cast()
    }
}

/// An input of any type and rank.
pub struct Argument<'a> {
    element: i32,
    count: usize,
    shape: Option<&'a [usize]>,
    raw: Box<dyn Raw + 'a>,
}

impl<'a> Argument<'a> {
    /// Without a `shape`, it has the model's.
    pub fn new<T: Element>(data: &'a [T], shape: Option<&'a [usize]>) -> Self {
        let raw = Box::new(T::to_raw(data));
        Self { element: T::TYPE, count: data.len(), shape, raw }
    }

    /// Its shape, if it has the type of `input` and as many elements as that shape.
    pub(super) fn shape_as(&self, input: &TensorInfo) -> Result<Vec<i64>> {
        if self.element != input.element || input.flags != 0 {
            return Err(Error::BadArgument);
        }
        let shape = match self.shape {
            Some(shape) => shape.iter().map(|&extent| extent as i64).collect(),
            None => input.shape().to_vec(),
        };
        if dims::count(&shape) != Some(self.count) {
            let (name, count) = (input.name(), self.count);
            let text = format!("input {name:?} has {count} elements, but the shape {shape:?}");
            return Err(Error::BadExtent(text));
        }
        Ok(shape)
    }

    /// A run never writes through it.
    pub(super) fn pointer(&self) -> *mut c_void {
        self.raw.pointer() as *mut c_void
    }
}

/// The outputs of a run that has succeeded. Dropping it frees what the run allocated.
pub struct Results<'a> {
    model: &'a Descriptor,
    slots: &'a mut [Slot],
    next: usize,
}

impl<'a> Results<'a> {
    pub(super) fn new(model: &'a Descriptor, slots: &'a mut [Slot]) -> Self {
        Self { model, slots, next: 0 }
    }

    /// A copy of the next output that is not a state.
    pub fn take<T: Element, const RANK: usize>(&mut self) -> Result<Tensor<T, RANK>> {
        let mut rest =
            self.model.outputs().iter().zip(self.slots.iter_mut()).enumerate().skip(self.next);
        let (number, (output, slot)) =
            rest.find(|(_, (output, _))| output.partner().is_none()).ok_or(Error::BadArgument)?;
        self.next = number + 1;
        if (output.element, output.shape().len(), output.flags & !BOXED) != (T::TYPE, RANK, 0) {
            return Err(Error::BadArgument);
        }
        let (data, shape) = if output.flags == BOXED {
            // SAFETY: the run has filled this in.
            let tensor = unsafe { &*slot.buffer.pointer().cast::<BoxedTensor>() };
            (tensor.data, &tensor.shape[..RANK])
        } else {
            (slot.buffer.pointer(), slot.shape.as_deref().unwrap_or_default())
        };
        let count = dims::count(shape).ok_or(Error::NoMemory)?;
        // SAFETY: the run has written so many elements of this type.
        let raw = unsafe { array(data.cast::<T::Raw>(), count) };
        Ok(Tensor {
            data: raw.iter().map(|&raw| unsafe { T::from_raw(raw) }).collect(),
            shape: std::array::from_fn(|axis| shape[axis] as usize),
        })
    }
}

impl Drop for Results<'_> {
    fn drop(&mut self) {
        for (output, slot) in self.model.outputs().iter().zip(self.slots.iter_mut()) {
            if output.flags & BOXED != 0 {
                unsafe { (self.model.free_tensor)(null(), slot.buffer.pointer().cast()) };
            }
        }
    }
}
