//! Memory that suits any tensor.

use std::ffi::c_void;

use crate::{Error, Result};

#[derive(Clone)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Bytes that begin on a cache line.
#[derive(Default)]
pub struct Buffer {
    lines: Vec<CacheLine>,
    length: usize,
}

impl Buffer {
    /// Memory is never given back, so that later runs find it. New memory is zero.
    pub fn resize(&mut self, length: usize) -> Result<()> {
        let lines = length / 64 + 1;
        if let Some(more) = lines.checked_sub(self.lines.len()) {
            self.lines.try_reserve(more).map_err(|_| Error::NoMemory)?;
            self.lines.resize(lines, CacheLine([0; 64]));
        }
        self.length = length;
        Ok(())
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the lines have no padding, and at least this many bytes.
        unsafe { std::slice::from_raw_parts_mut(self.pointer().cast(), self.length) }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn pointer(&mut self) -> *mut c_void {
        self.lines.as_mut_ptr().cast()
    }
}
