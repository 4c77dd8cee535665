//! What can go wrong, in a build and in a run.

use std::fmt;

/// The result of all that can fail here.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Those of a run are the statuses of the C interface.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The model could not be compiled, or has no Rust interface.
    Build(String),
    /// An input has a length or a shape that the model cannot take.
    BadExtent(String),
    /// A tensor holds an index that is out of range.
    BadIndex,
    /// A tensor holds a value that an operator cannot take.
    BadArgument,
    /// The system refused memory or threads.
    NoMemory,
    /// This CPU lacks instructions that the model was compiled for.
    UnsupportedCpu,
    /// The external weights are missing, damaged or from another build.
    WrongWeights(String),
    /// Any other status, such as the failure of an external operator.
    Status(i32),
}

/// Turns an `onnxc_status` into a result.
pub(crate) fn check(status: i32) -> Result<()> {
    Err(match status {
        0 => return Ok(()),
        1 => Error::BadExtent("an extent is out of bounds or does not fit the model".into()),
        2 => Error::BadIndex,
        4 => Error::NoMemory,
        5 => Error::UnsupportedCpu,
        6 => Error::WrongWeights("the weights are incomplete or from another build".into()),
        7 => Error::BadArgument,
        _ => Error::Status(status),
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Error::Build(text) | Error::BadExtent(text) | Error::WrongWeights(text) => text,
            Error::BadIndex => "an index is out of range",
            Error::BadArgument => "a tensor has a value that the model cannot take",
            Error::NoMemory => "out of memory",
            Error::UnsupportedCpu => "this CPU lacks instructions that the model was compiled for",
            Error::Status(status) => return write!(f, "the run failed with status {status}"),
        })
    }
}

/// A `main` that returns an error prints this form, so it is the readable one too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
