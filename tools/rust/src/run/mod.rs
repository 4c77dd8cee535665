//! The part for programs: checks a call against the model's descriptor, and makes it.

mod abi;
mod buffer;
mod dims;
mod pool;
mod values;
mod weights;

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

pub use abi::{Descriptor, Text};
pub use values::{Argument, Results};

use crate::error::check;
use crate::tensor::element_bytes;
use crate::{Error, Result};
use abi::{Context, TensorInfo, BOXED};
use buffer::Buffer;
use dims::Dims;
use pool::Pool;

/// How a model runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// 1 by default, which is the calling thread. 0 means one for each CPU.
    pub threads: usize,
    /// For `--weights external`. The default is `NAME.safetensors` beside the program.
    pub weights: Option<PathBuf>,
    /// Of random operators. With 0, the default, every run draws new numbers.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { threads: 1, weights: None, seed: 0 }
    }
}

/// The memory of one output. A state's is its input's too.
#[derive(Default)]
struct Slot {
    buffer: Buffer,
    /// The shape after the last run. A state has none before its first.
    shape: Option<Vec<i64>>,
}

/// What a model keeps between runs: its threads, weights, workspace and states.
pub struct Session {
    model: &'static Descriptor,
    pool: Pool,
    weights: Buffer,
    seed: u64,
    workspace: Buffer,
    slots: Vec<Slot>,
}

// SAFETY: the descriptor is a constant, and all else is owned and changes only through `&mut`.
unsafe impl Send for Session {}
unsafe impl Sync for Session {}

impl Session {
    /// # Safety
    /// `model` must be what `NAME_model` returns, for a CPU.
    #[doc(hidden)]
    pub unsafe fn new(model: &'static Descriptor, options: Options) -> Result<Self> {
        let beside_program =
            |name| std::env::current_exe().unwrap_or_default().with_file_name(name);
        let weights = match model.weights_file() {
            Some(name) => weights::read(&options.weights.unwrap_or_else(|| beside_program(name)))?,
            None => Buffer::default(),
        };
        let threads = match options.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        };
        Ok(Self {
            model,
            pool: Pool::new(threads)?,
            weights,
            seed: options.seed,
            workspace: Buffer::default(),
            slots: model.outputs().iter().map(|_| Slot::default()).collect(),
        })
    }

    /// Returns each `--state` to how it began: zeros, with an axis that grows at its least.
    pub fn reset(&mut self) {
        self.slots.fill_with(Slot::default);
    }

    /// A value of the ONNX file's metadata, if it is there and is UTF-8.
    pub fn metadata(&self, key: &str) -> Option<&'static str> {
        std::str::from_utf8(self.model.metadata(key)?).ok()
    }

    /// Runs the model. `arguments` are the inputs that are not states.
    #[doc(hidden)]
    pub fn call(&mut self, arguments: &[Argument]) -> Result<Results<'_>> {
        let model = self.model;
        let dims = self.find_dims(arguments)?;
        let executor = self.pool.executor();
        match unsafe { (model.workspace_bytes)(dims.as_ptr(), executor.workers) } {
            usize::MAX => return Err(dims::refusal(model, &dims)),
            bytes => self.workspace.resize(bytes)?,
        }
        let shapes = (0..self.slots.len()).map(|output| self.prepare_output(output, &dims));
        let shapes = shapes.collect::<Result<Vec<_>>>()?;
        let tensors = self.pointers(arguments);
        let context = Context {
            workspace: self.workspace.pointer(),
            workspace_bytes: self.workspace.length(),
            executor: &executor,
            allocator: null(),
            weights: self.weights.pointer(),
            weights_bytes: self.weights.length(),
            gpu: null_mut(),
            stream: null_mut(),
            seed: self.seed,
            reserved: [0; 7],
        };
        // SAFETY: each tensor has the type and the size that the descriptor gives for `dims`.
        check(unsafe { (model.run)(&context, dims.as_ptr(), tensors.as_ptr()) })?;
        for (slot, shape) in self.slots.iter_mut().zip(shapes) {
            slot.shape = Some(shape);
        }
        Ok(Results::new(model, &mut self.slots))
    }

    fn find_dims(&self, arguments: &[Argument]) -> Result<Vec<i64>> {
        let (mut dims, mut arguments) = (Dims::new(self.model), arguments.iter());
        for input in self.model.inputs() {
            if let Some(output) = input.partner() {
                if let Some(shape) = &self.slots[output].shape {
                    dims.learn(input, shape)?;
                }
            } else {
                let argument = arguments.next().ok_or(Error::BadArgument)?;
                dims.learn(input, &argument.shape_as(input)?)?;
            }
        }
        Ok(dims.finish())
    }

    /// Makes room for an output, and returns its shape as far as the dims decide it.
    fn prepare_output(&mut self, number: usize, dims: &[i64]) -> Result<Vec<i64>> {
        let output = &self.model.outputs()[number];
        let mut shape = vec![0; output.shape().len()];
        check(unsafe { (self.model.output_shape)(dims.as_ptr(), number, shape.as_mut_ptr()) })?;
        let bytes = if output.flags & BOXED != 0 {
            std::mem::size_of::<abi::BoxedTensor>()
        } else {
            let each = element_bytes(output.element).ok_or(Error::BadArgument)?;
            let count = dims::count(&self.layout(output, &shape));
            count.and_then(|count| count.checked_mul(each)).ok_or(Error::NoMemory)?
        };
        self.slots[number].buffer.resize(bytes)?;
        Ok(shape)
    }

    /// The shape of an output's buffer. A state's axis that grows takes the room of its bound.
    fn layout(&self, output: &TensorInfo, shape: &[i64]) -> Vec<i64> {
        let input = output.partner().map(|number| &self.model.inputs()[number]);
        let room = |(axis, &extent)| match input.and_then(|input| input.dim(axis)) {
            Some(dim) if output.dim(axis) != Some(dim) => self.model.dims()[dim].max,
            _ => extent,
        };
        shape.iter().enumerate().map(room).collect()
    }

    /// Those of the inputs, and then those of the outputs.
    fn pointers(&mut self, arguments: &[Argument]) -> Vec<*mut c_void> {
        let outputs: Vec<_> = self.slots.iter_mut().map(|slot| slot.buffer.pointer()).collect();
        let mut given = arguments.iter().map(Argument::pointer);
        let inputs = self.model.inputs().iter().filter_map(|input| match input.partner() {
            Some(output) => Some(outputs[output]),
            None => given.next(),
        });
        inputs.chain(outputs.iter().copied()).collect()
    }
}
