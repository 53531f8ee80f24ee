//! Small text files, each run through the `tta` binary and compared with its snapshot.
//!
//! A case is some `$ tta …` lines, then files, each under a `--- name` line. `$ cat name` shows a
//! file that a command has written. Every `run` without `--engine` is made on both engines, which
//! must print the same. What depends on the version of clang is left out of a command with C in it.

use std::fs;

use itertools::Itertools;

use crate::support::{path, tta};

/// Drops the summary of a run, and the numbers of cycles, addresses and instructions.
fn without_figures(printed: &str) -> String {
    let is_summary = |line: &&str| {
        ["cycles  ", "bus use", "bypassed", "register traffic", "peak pressure"].iter().any(|it| line.starts_with(it))
    };
    let plain = |line: &str| match (
        line.strip_prefix("error: cycle "),
        line.split_once("`, as ").filter(|_| line.contains("` runs on `")),
    ) {
        (Some(fault), _) => format!("error: cycle N: {}\n", fault.rsplit(": ").next().unwrap()),
        (_, Some((start, _))) => format!("{start}`\n"),
        _ => format!("{line}\n"),
    };
    printed.lines().filter(|line| !is_summary(line)).map(plain).collect()
}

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
        let has_c = command.split(' ').any(|word| word.ends_with(".c") || word.starts_with("from_c."));
        format!("$ {command}\n{}", if has_c { without_figures(&printed(command)) } else { printed(command) })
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
