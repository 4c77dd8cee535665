//! Compiles the tests' models, and checks what a build says of those that it cannot take.

use onnxc::Build;

fn model(name: &str) -> Build {
    Build::new(format!("models/{name}.onnxtxt")).flags(["--cpu", "native"])
}

fn main() -> onnxc::Result<()> {
    let refusal = |build: Build| build.compile("refused").unwrap_err().to_string();
    assert!(refusal(model("missing")).contains("missing.onnxtxt: error["));
    assert!(refusal(model("sequence")).contains("no type for \"parts\": sequence of float"));

    model("product").compile("product")?;
    model("kinds").compile("kinds")?;
    let state = ["--state", "past=present", "--dim", "length=0..4"];
    model("cache").flags(state).compile("cache")?;
    Build::new("../../examples/digits/digits.onnx")
        .flags(["--cpu", "native", "--weights", "external"])
        .compile("digits")
}
