//! Files as people really save them, and files past the stated limits.

use std::fs;

use crate::support::{read, tta};

fn variants(text: &str) -> [Vec<u8>; 5] {
    [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.trim_end().into(),
        text.replace('\n', " \t\n\n").into_bytes(),
    ]
}

#[test]
fn line_endings_encodings_and_blank_lines_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let conformance = |name| read(&format!("tests/data/conformance/{name}"));
    let pairs = [
        [("P.TTA", read("examples/cordic.tta")), ("M.YML", read("examples/cordic.yaml"))],
        [("p.tta", read("examples/listing.tta")), ("m.yaml", read("machines/guzma.yaml"))],
        [("p.tceasm", conformance("syntax_data.tceasm")), ("m.adf", conformance("machines/plain.adf"))],
    ];
    for files in pairs {
        let run = || tta(folder.path(), &format!("tta run {} -m {}", files[0].0, files[1].0));
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let clean = run();
        assert_eq!(clean.0, 0, "{}", clean.2);
        for (name, text) in &files {
            for (index, variant) in variants(text).iter().enumerate() {
                fs::write(folder.path().join(name), variant).unwrap();
                assert_eq!(run(), clean, "variant {index} of {name}");
            }
        }
    }
}

#[test]
fn deep_nesting_and_bombs_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let nested =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(100_000), close.repeat(100_000));
    let aliases: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let operation = |out: String| format!("operations: {{ f: {{ in: [a], out: \"{out}\" }} }}");
    let cases = [
        ("p.tta", nested("(", "1", ")") + " -> x", "check p.tta", "nest more than"),
        ("m.yaml", format!("buses: {}", nested("[", "", "]")), "check -m m.yaml", "limit"),
        ("m.yaml", format!("a0: &a0 [x]\n{aliases}"), "check -m m.yaml", "limit"),
        ("m.adf", nested("<adf>", "", "</adf>"), "check -m m.adf", "unknown element"),
        ("o.yaml", operation(nested("(", "a", ")")), "check --ops o.yaml", "nested more than"),
        ("o.yaml", operation(nested("a ? a : ", "a", "")), "check --ops o.yaml", "nested more than"),
        (
            "o.yaml",
            "operations: { f: { in: [a], do: 'for i in 0..1 << 30 {}' } }".to_owned(),
            "check --ops o.yaml",
            "unrolls",
        ),
    ];
    for (name, text, command, cause) in cases {
        fs::write(folder.path().join(name), text).unwrap();
        let (status, _, stderr) = tta(folder.path(), &format!("tta {command}"));
        assert!(status == 2 && stderr.contains(cause) && stderr.len() < 2000, "{command}: {stderr:.2000}");
    }
}
