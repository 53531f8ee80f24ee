//! The machines that ship inside the binary.

use crate::{Diagnostic, Diagnostics, Library, Machine};

macro_rules! machines {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../machines/", $name, ".yaml")))),*]
    };
}

/// Names with their YAML text, whose first line is a comment that sums the machine up.
pub const BUILT_IN_MACHINES: [(&str, &str); 6] = machines!("tiny", "small", "starved", "clustered", "wide", "guzma");

pub const DEFAULT_MACHINE: &str = "small";

pub fn built_in_yaml(name: &str) -> Result<&'static str, Diagnostic> {
    let found = BUILT_IN_MACHINES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let unknown = || Diagnostic::unknown("machine", name, BUILT_IN_MACHINES.map(|(name, _)| name));
    found.map(|&(_, text)| text).ok_or_else(unknown)
}

/// Fails for an unknown name, or if `library` redefines an operation so that it no longer fits.
pub fn built_in_machine(name: &str, library: &Library) -> Result<Machine, Diagnostics> {
    Machine::from_yaml(built_in_yaml(name)?, library)
}
