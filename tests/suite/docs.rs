//! Every example in the manual works: machines load, programs run and commands succeed.

use std::fs;

use itertools::Itertools;

use crate::support::{path, read, tta};

const PAGES: [&str; 6] =
    ["README.md", "docs/c.md", "docs/machines.md", "docs/operations.md", "docs/moves.md", "docs/commands.md"];

/// The commands that check a fenced block, which is saved as `block.yaml`, `block.tta` and `block.c`.
fn commands(info: &str, text: &str) -> Vec<String> {
    match info.split(' ').collect_vec()[..] {
        ["yaml"] if text.starts_with("operations:") => {
            vec!["tta check --ops block.yaml".to_owned()]
        }
        ["yaml"] => vec!["tta check -m block.yaml".to_owned()],
        ["tta"] => vec!["tta run block.tta --verify".to_owned()],
        ["c"] => vec!["tta run block.c --verify".to_owned()],
        ["tta", machine] => vec![format!("tta run block.tta -m {machine}")],
        ["sh"] => {
            let lines =
                text.lines().map(|line| line.split(" #").next().unwrap().replace("cargo run --release --", "tta"));
            lines.filter(|line| line.starts_with("tta ")).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_example_works() {
    for page in PAGES {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("examples")).unwrap();
        for example in fs::read_dir(path("examples")).unwrap().map(Result::unwrap) {
            fs::copy(example.path(), folder.path().join("examples").join(example.file_name())).unwrap();
        }
        let mut checked = 0;
        for (info, text) in read(page).split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
            ["block.yaml", "block.tta", "block.c"]
                .iter()
                .for_each(|name| fs::write(folder.path().join(name), text).unwrap());
            for command in commands(info, text) {
                let (status, _, stderr) = tta(folder.path(), &command);
                assert_eq!(status, 0, "{page}: {command}\n{stderr}");
                checked += 1;
            }
        }
        assert!(checked > 0, "{page} has no example");
    }
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let (_, stdout, stderr) = tta(&path(""), "tta run examples/fir.tta");
    assert!(read("README.md").contains(&(stdout + &stderr)));
}
