//! Reads an external weights file. Each run checks that its header is the model's.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::buffer::Buffer;
use crate::{Error, Result};

pub fn read(path: &Path) -> Result<Buffer> {
    let wrong = |cause: String| Error::WrongWeights(format!("{}: {cause}", path.display()));
    let unreadable = |cause: std::io::Error| wrong(cause.to_string());
    let mut file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    let mut weights = Buffer::default();
    weights.resize(usize::try_from(length).map_err(|_| Error::NoMemory)?)?;
    file.read_exact(weights.bytes()).map_err(unreadable)?;
    match is_intact(weights.bytes()) {
        Some(true) => Ok(weights),
        _ => Err(wrong("the file is damaged, or onnxc did not write it".into())),
    }
}

fn word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes.try_into().expect("a word has 8 bytes"))
}

/// Whether a safetensors file's data has the checksum in its header; `None` if it states none.
fn is_intact(file: &[u8]) -> Option<bool> {
    let length = usize::try_from(word(file.get(..8)?)).ok()?;
    let header = std::str::from_utf8(file[8..].get(..length)?).ok()?;
    let (_, digits) = header.split_once("\"checksum\":\"")?;
    let stated = u64::from_str_radix(digits.get(..16)?, 16).ok()?;
    Some(stated == checksum(&file[8 + length..]))
}

/// As onnxc_checksum.h defines it.
fn checksum(data: &[u8]) -> u64 {
    let scramble = |(bytes, number): (&[u8], u64)| {
        let mut x = word(bytes).wrapping_add(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    data.chunks_exact(8).zip(1..).map(scramble).fold(0, u64::wrapping_add)
}
