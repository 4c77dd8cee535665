//! Tensors and their element types.

use std::borrow::Cow;
use std::ops::Deref;

use crate::run::Text;

/// An input with dynamic extents: dense, row-major elements and their shape.
#[derive(Debug)]
pub struct View<'a, T, const RANK: usize> {
    /// As many elements as the shape has, which a run checks.
    pub data: &'a [T],
    /// The extents.
    pub shape: [usize; RANK],
}

impl<'a, T, const RANK: usize> View<'a, T, RANK> {
    /// `View::new(&tokens, [1, tokens.len()])` is a batch of one sequence.
    pub fn new(data: &'a [T], shape: [usize; RANK]) -> Self {
        Self { data, shape }
    }
}

// Deriving these would ask the same of `T`.
impl<T, const RANK: usize> Copy for View<'_, T, RANK> {}

impl<T, const RANK: usize> Clone for View<'_, T, RANK> {
    fn clone(&self) -> Self {
        *self
    }
}

/// An output. It dereferences to its elements.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor<T, const RANK: usize> {
    /// Dense and row-major.
    pub data: Vec<T>,
    /// The extents.
    pub shape: [usize; RANK],
}

impl<T, const RANK: usize> Tensor<T, RANK> {
    /// The tensor as the input of a further run.
    pub fn view(&self) -> View<'_, T, RANK> {
        View::new(&self.data, self.shape)
    }
}

impl<T, const RANK: usize> Deref for Tensor<T, RANK> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.data
    }
}

/// The bits of a float16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct F16(pub u16);

/// The bits of a bfloat16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Bf16(pub u16);

/// A type that tensors hold.
///
/// # Safety
/// `Raw` must be the C type of `TYPE`.
pub unsafe trait Element: Sized {
    /// Its `onnxc_type`.
    const TYPE: i32;
    /// The element as the model's code has it.
    type Raw: Copy;

    #[doc(hidden)]
    fn to_raw(elements: &[Self]) -> Cow<'_, [Self::Raw]>;
    /// # Safety
    /// `raw` must be part of an output that is still there.
    #[doc(hidden)]
    unsafe fn from_raw(raw: Self::Raw) -> Self;
}

macro_rules! numbers {
    ($($name:ty = $number:literal),*) => {
        $(unsafe impl Element for $name {
            const TYPE: i32 = $number;
            type Raw = Self;

            fn to_raw(elements: &[Self]) -> Cow<'_, [Self]> {
                Cow::Borrowed(elements)
            }
            unsafe fn from_raw(raw: Self) -> Self {
                raw
            }
        })*

        /// The bytes of one element of an `onnxc_type`, if the crate knows it.
        pub(crate) fn element_bytes(number: i32) -> Option<usize> {
            match number {
                $($number => Some(std::mem::size_of::<$name>()),)*
                bool::TYPE => Some(1),
                _ => None,
            }
        }
    };
}

numbers! {
    f32 = 1, u8 = 2, i8 = 3, u16 = 4, i16 = 5, i32 = 6, i64 = 7, F16 = 10, f64 = 11, u32 = 12,
    u64 = 13, Bf16 = 16
}

unsafe impl Element for bool {
    const TYPE: i32 = 9;
    type Raw = u8;

    fn to_raw(elements: &[Self]) -> Cow<'_, [u8]> {
        elements.iter().map(|&truth| u8::from(truth)).collect()
    }
    unsafe fn from_raw(raw: u8) -> Self {
        raw != 0
    }
}

unsafe impl Element for String {
    const TYPE: i32 = 8;
    type Raw = Text;

    fn to_raw(elements: &[Self]) -> Cow<'_, [Text]> {
        elements.iter().map(|text| Text::of(text)).collect()
    }
    unsafe fn from_raw(raw: Text) -> Self {
        String::from_utf8_lossy(raw.bytes()).into_owned()
    }
}
