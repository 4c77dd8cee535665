//! The part for build scripts: runs onnxc, and writes the model's Rust module.

mod bindings;
mod header;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Error, Result};

/// Compiles one model for the target that cargo builds for, and links it in.
///
/// The compiler is `$ONNXC`, or else `onnxc` on the `PATH`.
#[derive(Clone, Debug)]
pub struct Build {
    model: PathBuf,
    flags: Vec<OsString>,
}

impl Build {
    /// `model` is an .onnx file. A relative path starts from the package's folder.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        Self { model: model.into(), flags: Vec::new() }
    }

    /// Adds flags for onnxc, such as `["--dim", "batch=1"]`.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Does the work. `name` is the identifier to give [`include_model!`](crate::include_model).
    pub fn compile(&self, name: &str) -> Result<()> {
        let folder = PathBuf::from(from_cargo("OUT_DIR")?);
        let file = |extension: &str| folder.join(format!("{name}.{extension}"));
        let target = llvm_triple(&from_cargo("TARGET")?);
        let library = match target.ends_with("msvc") {
            true => format!("onnxc_{name}.lib"),
            false => format!("libonnxc_{name}.a"),
        };
        let compiler = env::var_os("ONNXC").unwrap_or_else(|| "onnxc".into());
        let mut command = Command::new(&compiler);
        command.arg(&self.model).arg("-o").arg(folder.join(library));
        command.args(["--name", name, "--target", &target]);
        command.arg("--header").arg(file("h"));
        command.arg("--depfile").arg(file("d"));
        command.arg("--weights-file").arg(file("safetensors"));
        run(command.args(&self.flags))?;

        let interface = header::parse(&read(&file("h"))?, name)
            .map_err(|cause| Error::Build(format!("{}: {cause}", self.model.display())))?;
        let module = bindings::module(&interface, name);
        fs::write(file("rs"), module).map_err(|cause| failed(&file("rs"), cause))?;

        println!("cargo:rustc-link-search=native={}", folder.display());
        println!("cargo:rustc-link-lib=static=onnxc_{name}");
        println!("cargo:rerun-if-env-changed=ONNXC");
        for source in prerequisites(&read(&file("d"))?) {
            println!("cargo:rerun-if-changed={source}");
        }
        Ok(())
    }
}

fn from_cargo(variable: &str) -> Result<String> {
    env::var(variable)
        .map_err(|_| Error::Build(format!("{variable} is not set: call this from build.rs")))
}

fn failed(path: &Path, cause: std::io::Error) -> Error {
    Error::Build(format!("{}: {cause}", path.display()))
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|cause| failed(path, cause))
}

/// Runs onnxc, and shows its warnings as cargo's.
fn run(command: &mut Command) -> Result<()> {
    let output = command.output().map_err(|cause| {
        Error::Build(format!(
            "cannot run {:?}: {cause}. Put onnxc on the PATH, or set ONNXC to its path.",
            command.get_program()
        ))
    })?;
    let messages = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(Error::Build(format!("onnxc failed:\n{messages}")));
    }
    for line in messages.lines() {
        println!("cargo:warning={line}");
    }
    Ok(())
}

/// Rust's triples are LLVM's, but for a few.
fn llvm_triple(target: &str) -> String {
    let (architecture, rest) = target.split_once('-').unwrap_or((target, ""));
    match (architecture, rest) {
        ("riscv64gc", _) => format!("riscv64-{rest}"),
        ("thumbv7neon", _) => format!("thumbv7-{rest}"),
        (_, "apple-ios-sim") | ("x86_64", "apple-ios") => {
            format!("{architecture}-apple-ios14-simulator")
        }
        (_, "pc-windows-gnullvm") => format!("{architecture}-pc-windows-gnu"),
        _ => target.into(),
    }
}

/// The files after the first in a rule for Make: `net.a: my\ net.onnx net.data`.
fn prerequisites(rule: &str) -> Vec<String> {
    // No path has a NUL, so that can stand for a space while the rule is split.
    let rule = rule.trim_end().replace("\\ ", "\0");
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$");
    rule.split(' ').skip(1).map(unescape).collect()
}
