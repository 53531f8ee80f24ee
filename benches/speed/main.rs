//! Measures the `tta` binary, and prints ratios from this one run: `cargo bench`.
//!
//! `cargo bench -- NAME` runs one part.

mod experiments;
mod moves;
mod orders;
mod reorganizing;
mod tool;
mod workloads;

use std::path::Path;

use itertools::Itertools;

/// It is given a folder for its files.
type Part = fn(&Path);

const PARTS: [(&str, Part); 8] = [
    ("workloads", workloads::compare),
    ("operations", experiments::operations),
    ("balance", experiments::balance),
    ("orders", orders::compare),
    ("reorganizing", reorganizing::measure),
    ("simulation", moves::simulation),
    ("scheduling", moves::scheduling),
    ("memory", moves::memory),
];

fn main() {
    let wanted = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect_vec();
    let scratch = tempfile::tempdir().unwrap();
    for (_, part) in PARTS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)) {
        part(scratch.path());
    }
}
