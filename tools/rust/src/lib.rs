//! Compiles ONNX models with onnxc from a build script, and calls them safely.
//!
//! The crate is both a build dependency and a dependency. In `build.rs`:
//!
//! ```no_run
//! onnxc::Build::new("digits.onnx").compile("digits")?;
//! # Ok::<(), onnxc::Error>(())
//! ```
//!
//! And in the program:
//!
//! ```ignore
//! onnxc::include_model!(digits);
//!
//! let mut model = digits::Model::new()?;
//! let probabilities = model.run(&pixels)?.probabilities;
//! ```

#![warn(missing_docs)]

mod build;
mod error;
mod run;
mod tensor;

pub use build::Build;
pub use error::{Error, Result};
pub use run::{Options, Session};
pub use tensor::{Bf16, Element, Tensor, View, F16};

/// What generated code uses.
#[doc(hidden)]
pub mod generated {
    pub use crate::run::{Argument, Descriptor, Results};
}

/// Declares the module of the model that [`Build::compile`] gave this name.
///
/// The module has a `Model`, whose `run` takes the inputs and returns `Outputs`.
#[macro_export]
macro_rules! include_model {
    ($visibility:vis $name:ident) => {
        #[allow(dead_code, clippy::too_many_arguments)]
        $visibility mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
        }
    };
}
