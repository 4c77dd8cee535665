fn main() -> onnxc::Result<()> {
    onnxc::Build::new("../digits/digits.onnx").compile("digits")
}
