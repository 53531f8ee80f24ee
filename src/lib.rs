//! The `tta` command line: arguments, files, diagnostics and exit statuses.

mod arguments;
mod c;
mod commands;
mod comparison;
mod diagnostics;
mod files;
mod inputs;
mod regions;
mod report;
pub mod verify;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    /// The simulated program returned something other than zero.
    NonZero = 1,
    /// The input or the call was refused.
    Refused = 2,
    /// The run faulted, hit its cycle limit or failed verification.
    Failed = 3,
}

pub fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Check(arguments) => commands::check(&arguments),
        Command::Schedule(arguments) => commands::schedule(&arguments),
        Command::Reorg(arguments) => commands::reorg(&arguments),
        Command::Run(arguments) => commands::run(&arguments),
        Command::Machine(command) => commands::machine(&command),
    };
    let exit = result.unwrap_or_else(|error| {
        diagnostics::print(&error);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}
