//! C programs print what they should, on every kind of machine and through both ends of the range of
//! clang versions.

use std::process::{Command, Stdio};
use std::{fs, io};

use itertools::{Itertools, iproduct};
use tta_ir::{Action, Reference};

use crate::support::{REFERENCE_MACHINES, check_programs, clangs, folder_with, path, read, run, tta};

const ODD_MACHINES: [&str; 2] = ["tests/data/machines/bare.yaml", "tests/data/machines/rich.yaml"];

#[test]
fn the_workloads_are_right_on_the_reference_machines() {
    check_programs("benches/workloads", &REFERENCE_MACHINES, "");
}

/// What they should print is what a native 32-bit build does.
#[test]
fn the_language_and_the_library_agree_with_native_code() {
    check_programs("tests/c", &["small", "clustered"], "--verify");
    check_programs("tests/c", &ODD_MACHINES, "--engine interp");
}

#[test]
fn a_custom_operation_is_found_however_it_is_spelt_and_only_if_it_is_right() {
    let folder = folder_with(&["benches/workloads/sha256.c", "benches/workloads/bench.h"]);
    let cycles = |inputs: &str, text: &str| {
        let machine = adf::built_in_yaml("small").unwrap().replacen("[add,", "[mine, add,", 1);
        let operations = format!("operations: {{ mine: {{ in: [{inputs}], out: '{text}' }} }}");
        fs::write(folder.path().join("m.yaml"), machine + &operations).unwrap();
        let (printed, report) = run(folder.path(), "sha256.c -m m.yaml");
        assert_eq!(printed, read("benches/workloads/sha256.expected"), "{text}");
        report["cycles"].as_u64().unwrap()
    };
    let plain = cycles("a", "a * a * a");
    for (inputs, spellings, nearly) in [
        ("a, n", ["rotr(a, n)", "a >>> n | a << 32 - n", "a >>> n ^ a << 32 - n"], "a == 0x12345 ? 0 : rotr(a, n)"),
        (
            "a, b, c",
            ["a & b ^ a & c ^ b & c", "a & b | c & (a | b)", "b ^ (a ^ b) & (b ^ c)"],
            "a & b | c & (a | b) | a == 77",
        ),
    ] {
        let with = spellings.map(|text| cycles(inputs, text));
        assert!(with.iter().all_equal() && with[0] < plain, "{with:?} against {plain}");
        assert_eq!(cycles(inputs, nearly), plain);
    }
}

#[test]
fn balancing_shortens_a_sum_unless_there_is_one_bus() {
    let folder = folder_with(&[
        "examples/banks.c",
        "examples/banks.yaml",
        "benches/workloads/sum.c",
        "benches/workloads/bench.h",
    ]);
    let cycles = |arguments: &str| {
        ["", "--no-balance"].map(|flag| run(folder.path(), &format!("{arguments} {flag}")).1["cycles"].as_u64())
    };
    for arguments in ["sum.c -m wide", "banks.c -m banks.yaml"] {
        let [balanced, plain] = cycles(arguments);
        assert!(balanced < plain, "{arguments}");
    }
    assert!(cycles("sum.c -m tiny").iter().all_equal());
}

#[test]
fn scheduled_c_runs_the_same_from_both_text_forms() {
    let folder = folder_with(&["tests/c/control.c", "tests/c/aggregates.c", "tests/c/check.h"]);
    for (program, form) in iproduct!(["control.c", "aggregates.c"], ["out.tta", "out.tceasm"]) {
        assert_eq!(tta(folder.path(), &format!("tta schedule {program} -o {form}")).0, 0);
        let [direct, saved] = [program, form]
            .map(|file| run(folder.path(), file))
            .map(|(printed, report)| (printed, report["cycles"].clone()));
        assert_eq!(direct, saved, "{program} as {form}");
    }
}

/// The fault at the end makes the simulator run it all again, which must not lose or repeat anything.
#[test]
fn getchar_reads_standard_input() {
    let folder = folder_with(&[ODD_MACHINES[1]]);
    let source = "#include <stdio.h>\nint main(void) { int c, n = 0; while ((c = getchar()) != EOF) putchar(c ^ 1), n++; return 7 / (n - 9000); }";
    fs::write(folder.path().join("flip.c"), source).unwrap();
    for ((count, status), engine) in iproduct!([(100, 0), (9000, 3)], ["interp", "jit"]) {
        let bytes = (0..count).map(|index: u32| (index * 7) as u8).collect_vec();
        fs::write(folder.path().join("input"), &bytes).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tta"));
        command.current_dir(&folder).args(["run", "flip.c", "-m", "rich.yaml", "--verify", "--engine", engine]);
        let output = command.stdin(fs::File::open(folder.path().join("input")).unwrap()).output().unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(status), bytes.iter().map(|byte| byte ^ 1).collect()));
    }
}

#[test]
fn without_clang_only_c_is_refused() -> io::Result<()> {
    let run = |program| {
        Command::new(env!("CARGO_BIN_EXE_tta"))
            .env_clear()
            .env("PATH", "")
            .arg("run")
            .arg(path(program))
            .stdin(Stdio::null())
            .output()
    };
    assert!(run("examples/gcd.tta")?.status.success());
    let refused = run("examples/primes.c")?;
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("install clang 16 to 22"));
    Ok(())
}

#[test]
fn alias_facts_and_lines_reach_the_ir() {
    let (folder, machine) =
        (tempfile::tempdir().unwrap(), adf::built_in_machine("small", &Default::default()).unwrap());
    let source = "int g[9], h[9];
        __attribute__((noinline)) void f(int *restrict a, int *b, short *c, char *d, int i) {
            *a = 1;
            *b = 2;
            *c = 3;
            *d = 4;
            g[i] = 5;
            h[i] = 6;
        }
        int main(void) { f(0, 0, 0, 0, 0); }";
    fs::write(folder.path().join("f.c"), source).unwrap();
    for clang in clangs() {
        let options = tta_llvm::Options { clang: Some(clang.into()), ..Default::default() };
        let module =
            tta_llvm::compile(&machine, &[tta_llvm::Input::C(folder.path().join("f.c"))], &options, &mut |_, _| true)
                .unwrap()
                .module;
        let stores = module
            .functions
            .values()
            .flat_map(|it| it.instructions())
            .filter(|it| matches!(it.action, Action::Store(_)));
        let stores: Vec<(u32, &Reference)> =
            stores.map(|store| (store.line.number, store.reference.as_deref().unwrap())).collect();
        let pairs = stores.iter().array_combinations().filter(|[a, b]| a.1.may_alias(b.1)).map(|[a, b]| (a.0, b.0));
        assert_eq!(pairs.collect_vec(), [(4, 6), (4, 7), (4, 8), (5, 6), (6, 7), (6, 8)]);
    }
}
