//! Reads a model's inputs and outputs from its C header, which has a paragraph for each:
//!
//! ```c
//! /* Input "ids:0": int64[1, seq] */
//! #define NET_IDS_0_INDEX 0
//! #define NET_IDS_0_RANK 2
//! #define NET_IDS_0_SHAPE {1, -1}
//! ```
//!
//! Only convenience rests on this. A run checks types and shapes against the model's descriptor.

/// An input or an output.
pub struct Port {
    /// A Rust identifier: `ids_0`.
    pub name: String,
    /// `"ids:0": int64[1, seq]`.
    pub description: String,
    /// A Rust type.
    pub element: &'static str,
    pub rank: usize,
    pub is_dynamic: bool,
}

/// What `run` takes and returns. States are in neither list, since the model keeps those.
#[derive(Default)]
pub struct Interface {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub has_external_weights: bool,
}

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

fn identifier(words: &str) -> String {
    let name = words.to_lowercase();
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        format!("_{name}")
    } else if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        format!("{name}_")
    } else {
        name
    }
}

fn rust_type(onnx_type: &str) -> Option<&'static str> {
    Some(match onnx_type {
        "float" => "f32",
        "double" => "f64",
        "float16" => "onnxc::F16",
        "bfloat16" => "onnxc::Bf16",
        "int8" => "i8",
        "int16" => "i16",
        "int32" => "i32",
        "int64" => "i64",
        "uint8" => "u8",
        "uint16" => "u16",
        "uint32" => "u32",
        "uint64" => "u64",
        "bool" => "bool",
        "string" => "String",
        _ => return None,
    })
}

/// `int64` from `"ids:0": int64[1, seq]`. Within the name, quotes and backslashes are escaped.
fn element_in(description: &str) -> Option<&'static str> {
    let plain = description.replace("\\\\", "").replace("\\\"", "");
    let (_, after_name) = plain.get(1..)?.split_once("\": ")?;
    rust_type(after_name.split('[').next()?)
}

/// The port that `paragraph` is about, if Rust can pass it. `prefix` is `#define NET_`.
fn parse_port(paragraph: &str, description: &str, prefix: &str) -> Option<Port> {
    let mut macros = paragraph.lines().filter_map(|line| line.strip_prefix(prefix));
    let (words, _) = macros.next()?.rsplit_once("_INDEX ")?;
    let value_of = |suffix: &str| {
        let name = format!("{words}_{suffix} ");
        macros.clone().find_map(|line| line.strip_prefix(&name))
    };
    Some(Port {
        name: identifier(words),
        description: description.into(),
        element: element_in(description)?,
        rank: value_of("RANK")?.parse().ok()?,
        is_dynamic: value_of("SHAPE").unwrap_or("").contains("-1"),
    })
}

pub fn parse(header: &str, model: &str) -> Result<Interface, String> {
    let prefix = format!("#define {}_", model.to_uppercase());
    let defines = |name: &str| header.contains(&format!("\n{prefix}{name} "));
    if defines("GPU") {
        return Err("the crate runs models on the CPU, so it cannot take --gpu".into());
    }
    let mut interface =
        Interface { has_external_weights: defines("WEIGHTS_FILE"), ..Interface::default() };
    for paragraph in header.split("\n\n") {
        let first_line = paragraph.lines().next().unwrap_or("");
        let (ports, rest) = match first_line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["/*", "Input", rest] => (&mut interface.inputs, rest),
            ["/*", "Output", rest] => (&mut interface.outputs, rest),
            _ => continue,
        };
        let description = rest.trim_end_matches(" */");
        let port = parse_port(paragraph, description, &prefix).ok_or_else(|| {
            format!(
                "the crate has no type for {description}. It passes tensors of bool, strings and \
                 numbers of 8 bits or more; --inputs and --outputs can leave others out."
            )
        })?;
        if !paragraph.contains("\n * State:") {
            ports.push(port);
        }
    }
    Ok(interface)
}
