//! Writes the module that `include_model!` includes.

use super::header::{Interface, Port};

/// `pixels: &[f32]`, or for dynamic extents `ids: onnxc::View<'_, i64, 2>`.
fn parameter(input: &Port) -> String {
    let (name, element, rank) = (&input.name, input.element, input.rank);
    match input.is_dynamic {
        true => format!(", {name}: onnxc::View<'_, {element}, {rank}>"),
        false => format!(", {name}: &[{element}]"),
    }
}

fn argument(input: &Port) -> String {
    let name = &input.name;
    match input.is_dynamic {
        true => format!("Argument::new({name}.data, Some(&{name}.shape)), "),
        false => format!("Argument::new({name}, None), "),
    }
}

fn field(output: &Port) -> String {
    let (name, element, rank) = (&output.name, output.element, output.rank);
    format!("{}    pub {name}: onnxc::Tensor<{element}, {rank}>,\n", doc("", output))
}

/// The model's own names are in a string literal here, so they stay text.
fn doc(bullet: &str, port: &Port) -> String {
    format!("    #[doc = {:?}]\n", format!("{bullet}`{}`", port.description))
}

pub fn module(interface: &Interface, name: &str) -> String {
    let inputs = |part: fn(&Port) -> String| String::from_iter(interface.inputs.iter().map(part));
    let outputs = |part: fn(&Port) -> String| String::from_iter(interface.outputs.iter().map(part));
    let mut text = format!(
        include_str!("module.rs.in"),
        name = name,
        fields = outputs(field),
        input_docs = inputs(|input| doc("- ", input)),
        parameters = inputs(parameter),
        arguments = inputs(argument),
        values = outputs(|output| format!("{}: results.take()?, ", output.name)),
    );
    if interface.has_external_weights {
        text += "\n/// Where the build left the weights. Ship a copy with the program.\n";
        text += "pub const WEIGHTS_FILE: &str = ";
        text += &format!("concat!(env!(\"OUT_DIR\"), \"/{name}.safetensors\");\n");
    }
    text
}
