//! The structs of onnxc_abi.h, which describes their fields.

use std::ffi::{c_void, CStr};
use std::os::raw::c_char;

pub const MAX_RANK: usize = 12;
pub const BOXED: i32 = 1;

pub type Task = unsafe extern "C" fn(closure: *mut c_void, index: usize, worker: usize);

#[repr(C)]
pub struct Executor {
    pub parallel_for: unsafe extern "C" fn(*const c_void, usize, Task, *mut c_void),
    pub state: *const c_void,
    pub workers: usize,
}

#[repr(C)]
pub struct Context {
    pub workspace: *mut c_void,
    pub workspace_bytes: usize,
    pub executor: *const Executor,
    pub allocator: *const c_void,
    pub weights: *const c_void,
    pub weights_bytes: usize,
    pub gpu: *mut c_void,
    pub stream: *mut c_void,
    pub seed: u64,
    pub reserved: [u64; 7],
}

/// `onnxc_string`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text {
    data: *const u8,
    length: usize,
}

/// `onnxc_tensor`.
#[repr(C)]
pub struct BoxedTensor {
    pub shape: [i64; MAX_RANK],
    pub element: i32,
    pub rank: i32,
    pub data: *mut c_void,
    #[cfg(target_pointer_width = "32")]
    pub reserved: *mut c_void,
}

#[repr(C)]
pub struct TensorInfo {
    name: *const c_char,
    shape: *const i64,
    dims: *const i32,
    pub element: i32,
    rank: i32,
    pub flags: i32,
    partner: i32,
}

#[repr(C)]
pub struct DimInfo {
    pub min: i64,
    pub max: i64,
    name: *const c_char,
    reserved: *const c_void,
}

/// `onnxc_model`. Only onnxc makes one, so all its pointers are valid for ever.
#[repr(C)]
pub struct Descriptor {
    abi_version: i32,
    input_count: i32,
    output_count: i32,
    dim_count: i32,
    name: *const c_char,
    inputs: *const TensorInfo,
    outputs: *const TensorInfo,
    dims: *const DimInfo,
    pub(crate) run: unsafe extern "C" fn(*const Context, *const i64, *const *mut c_void) -> i32,
    pub(crate) workspace_bytes: unsafe extern "C" fn(*const i64, usize) -> usize,
    pub(crate) output_shape: unsafe extern "C" fn(*const i64, usize, *mut i64) -> i32,
    pub(crate) free_tensor: unsafe extern "C" fn(*const Context, *mut BoxedTensor),
    weights_file: *const c_char,
    gpu: *const c_void,
    broken_rule: Option<unsafe extern "C" fn(*const i64, *mut u8) -> *const c_char>,
    metadata: *const [Text; 2],
    metadata_count: usize,
}

/// Unlike Rust, C has a null pointer for an empty array.
///
/// # Safety
/// As for `from_raw_parts`, unless `count` is 0.
pub unsafe fn array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        _ => std::slice::from_raw_parts(first, count),
    }
}

unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy().into_owned())
}

impl Text {
    pub(crate) fn of(text: &str) -> Self {
        Self { data: text.as_ptr(), length: text.len() }
    }

    /// # Safety
    /// What it points to must last for `'a`.
    pub(crate) unsafe fn bytes<'a>(self) -> &'a [u8] {
        array(self.data, self.length)
    }
}

impl TensorInfo {
    pub fn name(&self) -> String {
        unsafe { text(self.name) }.unwrap_or_default()
    }
    /// With -1 for a dynamic extent.
    pub fn shape(&self) -> &[i64] {
        unsafe { array(self.shape, self.rank as usize) }
    }
    /// The number of the model's dim that this axis equals, if any.
    pub fn dim(&self, axis: usize) -> Option<usize> {
        usize::try_from(unsafe { array(self.dims, self.rank as usize) }[axis]).ok()
    }
    /// For a state's input the number of its output, and the other way round.
    pub fn partner(&self) -> Option<usize> {
        usize::try_from(self.partner).ok()
    }
}

impl DimInfo {
    pub fn name(&self) -> String {
        unsafe { text(self.name) }.unwrap_or_default()
    }
}

impl Descriptor {
    pub(crate) fn inputs(&self) -> &[TensorInfo] {
        unsafe { array(self.inputs, self.input_count as usize) }
    }
    pub(crate) fn outputs(&self) -> &[TensorInfo] {
        unsafe { array(self.outputs, self.output_count as usize) }
    }
    pub(crate) fn dims(&self) -> &[DimInfo] {
        unsafe { array(self.dims, self.dim_count as usize) }
    }
    pub(crate) fn weights_file(&self) -> Option<String> {
        unsafe { text(self.weights_file) }
    }

    pub(crate) fn metadata(&self, wanted: &str) -> Option<&[u8]> {
        let pairs = unsafe { array(self.metadata, self.metadata_count) };
        let mut pairs = pairs.iter().map(|pair| pair.map(|text| unsafe { text.bytes() }));
        pairs.find_map(|[key, value]| (key == wanted.as_bytes()).then_some(value))
    }

    /// What the model requires of dims that are in bounds, and these lack.
    pub(crate) fn broken_rule(&self, dims: &[i64]) -> Option<String> {
        assert_eq!(dims.len(), self.dims().len());
        let mut concerned = vec![0; dims.len()];
        unsafe { text(self.broken_rule?(dims.as_ptr(), concerned.as_mut_ptr())) }
    }
}
