//! Random C programs from csmith give the checksum that a native 32-bit build does.
//!
//! `TTA_CSMITH` sets how many. Each is compiled by both clangs, for different reference machines.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rayon::prelude::*;
use wait_timeout::ChildExt;

use crate::support::{REFERENCE_MACHINES, clangs, tta};

const HEADERS: &str = "-I/usr/include/csmith";
/// About one program in seven never ends. Nearly all the others take milliseconds.
const PATIENCE: Duration = Duration::from_secs(1);

/// What the program of `seed` prints natively, which is nothing if it does not end. Both are kept
/// for the next run.
fn generate(folder: &Path, seed: usize) -> String {
    let [source, binary, printed, expected] =
        ["c", "native", "out", "expected"].map(|ending| folder.join(format!("{seed}.{ending}")));
    if !expected.exists() {
        let succeeds =
            |command: &mut Command| command.current_dir(folder).status().is_ok_and(|status| status.success());
        let generated = succeeds(
            Command::new("csmith").args(["--seed", &seed.to_string()]).stdout(fs::File::create(&source).unwrap()),
        );
        let built = generated
            && succeeds(Command::new("cc").args(["-m32", "-O0", "-w", HEADERS]).arg(&source).arg("-o").arg(&binary));
        assert!(built, "this test needs csmith and `cc -m32`, which scripts/test installs");
        let mut child = Command::new(&binary).stdout(fs::File::create(&printed).unwrap()).spawn().unwrap();
        if child.wait_timeout(PATIENCE).unwrap().is_none() {
            child.kill().unwrap();
        }
        child.wait().unwrap();
        fs::remove_file(binary).and_then(|()| fs::rename(printed, &expected)).unwrap();
    }
    fs::read_to_string(expected).unwrap()
}

#[test]
fn checksums_agree_with_native_code() {
    let wanted: usize = std::env::var("TTA_CSMITH").map_or(10, |count| count.parse().unwrap());
    let (folder, clangs) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("csmith"), clangs());
    fs::create_dir_all(&folder).unwrap();
    // The first run of csmith writes `platform.info`, which another must not read half done.
    generate(&folder, 1);
    let (mut programs, mut seeds) = (Vec::new(), 1..1);
    while programs.len() < wanted {
        seeds = seeds.end..seeds.end + wanted - programs.len();
        programs.par_extend(
            seeds
                .clone()
                .into_par_iter()
                .map(|seed| (seed, generate(&folder, seed)))
                .filter(|(_, sum)| !sum.is_empty()),
        );
    }

    let check = |((seed, expected), turn): (&(usize, String), usize)| {
        let machine = REFERENCE_MACHINES[(seed + 2 * turn) % REFERENCE_MACHINES.len()];
        let command =
            format!("tta run {seed}.c {HEADERS} -m {machine} --clang {} --max-cycles 100000000000", clangs[turn]);
        let (status, stdout, stderr) = tta(&folder, &command);
        let error = stderr.lines().find(|line| line.starts_with("error")).unwrap_or_default();
        (status != 0 || stdout != *expected).then(|| format!("{command}: {stdout} {error}"))
    };
    let failures: Vec<String> =
        programs.par_iter().flat_map_iter(|program| [(program, 0), (program, 1)]).filter_map(check).collect();
    println!(
        "{wanted} programs by {clangs:?}; {} more seeds did not end natively; {} failures",
        seeds.end - 1 - wanted,
        failures.len()
    );
    assert!(failures.is_empty(), "in {}:\n{}", folder.display(), failures.join("\n"));
}
