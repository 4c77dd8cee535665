//! Classifies a drawing of a digit.

onnxc::include_model!(digits);

#[rustfmt::skip]
const DRAWING: [&str; 8] = [
    "  +###+ ",
    "  ++ ## ",
    "     #+ ",
    "  +####+",
    "  +##+  ",
    "   ##   ",
    "   #+   ",
    "  +#    ",
];

/// Ink runs from 0 to 16.
fn ink(mark: char) -> f32 {
    match mark {
        '#' => 16.0,
        '+' => 8.0,
        _ => 0.0,
    }
}

fn main() -> onnxc::Result<()> {
    let image: Vec<f32> = DRAWING.concat().chars().map(ink).collect();
    let mut model = digits::Model::new()?;
    let probabilities = model.run(&image)?.probabilities;

    let by_probability = |&a: &usize, &b: &usize| probabilities[a].total_cmp(&probabilities[b]);
    let best = (0..10).max_by(by_probability).unwrap_or_default();
    println!("This is a {best} ({:.0}%).", 100.0 * probabilities[best]);
    Ok(())
}
