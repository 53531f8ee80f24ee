//! Small text files, each run through the `tta` binary and compared with its snapshot.
//!
//! A case is some `$ tta …` lines, then files, each under a `--- name` line. `$ cat name` shows a
//! file that a command has written. Every `run` without `--engine` is made on both engines, which
//! must print the same.

use std::fs;

use itertools::Itertools;

use crate::support::{path, tta};

fn transcript(case: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut sections = case.split("\n--- ");
    let commands = sections.next().unwrap().lines().filter_map(|line| line.strip_prefix("$ "));
    for (name, text) in sections.map(|section| section.split_once('\n').unwrap()) {
        fs::write(folder.path().join(name), format!("{}\n", text.trim_end())).unwrap();
    }
    let run = |command: &str| {
        if let Some(name) = command.strip_prefix("cat ") {
            return format!("$ {command}\n{}", fs::read_to_string(folder.path().join(name)).unwrap());
        }
        let printed = |command: &str| {
            let (status, stdout, stderr) = tta(folder.path(), command);
            format!("{stdout}{stderr}{}", if status == 0 { String::new() } else { format!("[exit status {status}]\n") })
        };
        if command.starts_with("tta run") && !command.contains("--engine") {
            assert_eq!(
                printed(&format!("{command} --engine jit")),
                printed(&format!("{command} --engine interp")),
                "{command}"
            );
        }
        format!("$ {command}\n{}", printed(command))
    };
    commands.map(run).join("\n")
}

#[test]
fn each_case_matches_its_snapshot() {
    insta::glob!(path("tests/cases"), "*.txt", |case| {
        let name = case.file_stem().unwrap().to_string_lossy().into_owned();
        let transcript = transcript(&fs::read_to_string(case).unwrap());
        insta::with_settings!({ snapshot_path => path("tests/cases"), snapshot_suffix => "", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, transcript);
        });
    });
}
