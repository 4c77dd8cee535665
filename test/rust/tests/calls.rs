//! Calls through the generated modules.

use onnxc::{Error, Options, View};

onnxc::include_model!(cache);
onnxc::include_model!(digits);
onnxc::include_model!(kinds);
onnxc::include_model!(product);

/// Small integers, whose products and sums are exact.
fn matrix(rows: usize, columns: usize) -> Vec<f32> {
    (0..rows * columns).map(|i| (i * i % 11) as f32 - 5.0).collect()
}

fn message<T>(result: onnxc::Result<T>) -> String {
    result.err().expect("it should have failed").to_string()
}

#[test]
fn products_are_right_on_any_number_of_threads() -> onnxc::Result<()> {
    for threads in [0, 1, 3] {
        let mut model = product::Model::with(Options { threads, ..Options::default() })?;
        for (rows, depth) in [(131, 70), (0, 3), (1, 1), (40, 200)] {
            let (a, b) = (matrix(rows, depth), matrix(depth, 96));
            let sum =
                |i: usize| (0..depth).map(|k| a[i / 96 * depth + k] * b[k * 96 + i % 96]).sum();
            let expected: Vec<f32> = (0..rows * 96).map(sum).collect();
            for _ in 0..50 {
                let y = model.run(View::new(&a, [rows, depth]), View::new(&b, [depth, 96]))?.y;
                assert_eq!((y.shape, &y.data), ([rows, 96], &expected));
            }
        }
    }
    Ok(())
}

#[test]
fn shapes_are_checked() -> onnxc::Result<()> {
    let mut model = product::Model::new()?;
    let (a, b) = (matrix(2, 3), matrix(3, 96));
    let mut run = |left, right| message(model.run(View::new(&a, left), View::new(&b, right)));
    assert_eq!(run([3, 3], [3, 96]), "input \"a\" has 6 elements, but the shape [3, 3]");
    assert_eq!(run([3, 2], [3, 96]), "input \"b\" has the shape [3, 96], but axis 0 must be 2");
    assert!(run([2, 3], [96, 3]).contains("input \"b\" has the shape [96, 3]"));
    assert!(run([usize::MAX, 2], [3, 96]).contains("has 6 elements"));
    let huge = model.run(View::new(&[], [1 << 40, 0]), View::new(&[], [0, 96]));
    assert!(message(huge).starts_with("rows is 1099511627776, but must be"));
    Ok(())
}

#[test]
fn strings_truths_and_sizes_that_depend_on_values() -> onnxc::Result<()> {
    let mut model = kinds::Model::new()?;
    let words = ["één", "", "three"].map(String::from);
    let (words, mask) = (View::new(&words, [3]), View::new(&[true, false, true], [3]));
    assert_eq!(model.run(words, mask, &[3]), Err(Error::BadIndex));
    let outputs = model.run(words, mask, &[-1])?;
    assert_eq!(outputs.kept.data, ["één", "three"]);
    assert_eq!(outputs.results.data, [false, true, false]);
    assert_eq!(outputs.picked.data, ["three"]);
    assert_eq!(model.run(words, View::new(&[false; 3], [3]), &[0])?.kept.shape, [0]);
    Ok(())
}

#[test]
fn a_state_is_kept_until_it_is_full() -> onnxc::Result<()> {
    let mut model = cache::Model::new()?;
    for _ in 0..2 {
        for step in [1.0, 2.0, 3.0, 4.0] {
            assert_eq!(model.run(&[1.0, 10.0])?.sums.data, [step, 10.0 * step]);
        }
        assert!(message(model.run(&[1.0, 10.0])).contains("cannot take length=4"));
        model.reset();
    }
    Ok(())
}

#[test]
fn external_weights_are_checked() -> onnxc::Result<()> {
    let load = |file: &[u8]| {
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/weights");
        std::fs::write(path, file).unwrap();
        digits::Model::with(Options { weights: Some(path.into()), ..Options::default() })
    };
    assert!(message(digits::Model::new()).contains("digits.safetensors: "));
    let mut file = std::fs::read(digits::WEIGHTS_FILE).unwrap();
    let stroke: Vec<f32> =
        (0..64).map(|i| if i % 8 == 3 || i % 8 == 4 { 16.0 } else { 0.0 }).collect();
    assert!(load(&file)?.run(&stroke)?.probabilities[1] > 0.9);
    assert!(message(load(&file)?.run(&stroke[1..])).contains("has 63 elements"));

    *file.last_mut().unwrap() ^= 1;
    for damaged in [&file[..], &file[..20], &[]] {
        assert!(message(load(damaged)).contains("damaged"));
    }
    Ok(())
}

#[test]
fn metadata() -> onnxc::Result<()> {
    let model = product::Model::new()?;
    assert_eq!((model.metadata("author"), model.metadata("other")), (Some("Zoë"), None));
    Ok(())
}
