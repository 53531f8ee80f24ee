//! What can be said on the command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// A toolchain for transport triggered architectures
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 success; 1 the program returned non-zero; \
    2 the input or the call was refused; 3 the run faulted, hit its limit or failed verification."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Validate a machine, and a program on it
    Check(Check),
    /// Schedule, reorganize and allocate a program
    Schedule(Schedule),
    /// Reorganize code that is already scheduled
    Reorg(Reorg),
    /// Simulate a program, scheduling it first if need be
    Run(Run),
    /// Work with machine files
    #[command(subcommand)]
    Machine(MachineCommand),
}

#[derive(Args)]
pub struct MachineChoice {
    /// A .yaml or .adf file, or the name of a built-in machine
    #[arg(short, long, default_value = adf::DEFAULT_MACHINE)]
    pub machine: PathBuf,
    #[command(flatten)]
    pub operations: Operations,
}

#[derive(Args)]
pub struct Operations {
    /// A YAML file of custom operations; may be repeated
    #[arg(long = "ops", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Compiling {
    /// Use at most N general-purpose registers, the stack pointer included
    #[arg(long, value_name = "N")]
    pub regs: Option<usize>,
    /// Take every result through a register
    #[arg(long)]
    pub no_bypass: bool,
    /// When registers are heeded [default: reorganize]
    #[arg(long)]
    pub order: Option<Order>,
    /// Leave the schedule as the scheduler made it, which makes `on-demand` the default order
    #[arg(long)]
    pub no_reorg: bool,
    /// Leave chains of additions and the like as they were written
    #[arg(long)]
    pub no_balance: bool,
    #[command(flatten)]
    pub c: C,
}

#[derive(Args)]
pub struct C {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = C_HEADING)]
    pub defines: Vec<String>,
    /// Look for headers in FOLDER
    #[arg(short = 'I', value_name = "FOLDER", help_heading = C_HEADING)]
    pub include_folders: Vec<PathBuf>,
    /// The clang to run [default: the newest on the path]
    #[arg(long, value_name = "PROGRAM", env = "TTA_CLANG", help_heading = C_HEADING)]
    pub clang: Option<PathBuf>,
    /// Keep a global in memory, and assume nothing of its contents
    #[arg(long, value_name = "NAME", help_heading = C_HEADING)]
    pub keep: Vec<String>,
    /// Where the data starts [default: the lowest address but 0]
    #[arg(long, value_name = "ADDRESS", value_parser = unsigned, help_heading = C_HEADING)]
    pub data_start: Option<u64>,
    /// The address that the stack grows down from [default: the end of the memory]
    #[arg(long, value_name = "ADDRESS", value_parser = unsigned, help_heading = C_HEADING)]
    pub stack_top: Option<u64>,
    /// The bytes for malloc and variable-length arrays [default: 3/4 of what the data leaves]
    #[arg(long, value_name = "BYTES", value_parser = unsigned, help_heading = C_HEADING)]
    pub heap_size: Option<u64>,
}

const C_HEADING: &str = "For C and LLVM IR";

fn unsigned(text: &str) -> Result<u64, &'static str> {
    adf::parse_integer(text)
        .and_then(|number| number.try_into().ok())
        .ok_or("it is not a number, such as 4096 or 0x1000")
}

#[derive(Args)]
pub struct Check {
    /// A .tta or .tceasm file, or any number of .c and .ll files
    pub program: Vec<PathBuf>,
    #[command(flatten)]
    pub machine: MachineChoice,
    #[command(flatten)]
    pub compiling: Compiling,
}

#[derive(Args)]
pub struct Schedule {
    /// A .tta or .tceasm file, or any number of .c and .ll files
    #[arg(required = true)]
    pub program: Vec<PathBuf>,
    #[command(flatten)]
    pub machine: MachineChoice,
    #[command(flatten)]
    pub compiling: Compiling,
    /// A .tta or .tceasm file to write [default: .tta on standard output]
    #[arg(short, long)]
    pub output: Option<PathBuf>,
    /// Write the figures as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Reorg {
    /// A scheduled .tta or .tceasm file
    pub program: PathBuf,
    #[command(flatten)]
    pub machine: MachineChoice,
    /// Only move moves; turn no register read into a bypass
    #[arg(long)]
    pub no_bypass: bool,
    /// A .tta or .tceasm file to write [default: .tta on standard output, and the comparison on standard error]
    #[arg(short, long)]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
#[command(after_help = "WHERE is the name of some data, or MEMORY:ADDRESS, or MEMORY:ADDRESS+COUNT.")]
pub struct Run {
    /// A .tta or .tceasm file, or any number of .c and .ll files
    #[arg(required = true)]
    pub program: Vec<PathBuf>,
    #[command(flatten)]
    pub machine: MachineChoice,
    #[command(flatten)]
    pub compiling: Compiling,
    /// Force an engine [default: whichever is faster]
    #[arg(long)]
    pub engine: Option<Engine>,
    /// Also run the unscheduled program in the reference interpreter, and compare
    #[arg(long)]
    pub verify: bool,
    /// Stop after N cycles
    #[arg(long, value_name = "N")]
    pub max_cycles: Option<u64>,
    /// Copy a binary file into memory before the run
    #[arg(long, value_name = "WHERE=FILE")]
    pub load: Vec<String>,
    /// Put numbers into memory before the run, after any --load
    #[arg(long, value_name = "WHERE=N,N,...")]
    pub set: Vec<String>,
    /// Show memory after the run, or save it to a binary file
    #[arg(long, value_name = "WHERE[=FILE]")]
    pub dump: Vec<String>,
    /// Write the figures as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Order {
    /// Number the registers, then schedule
    AllocateFirst,
    /// Schedule greedily, then spill
    ScheduleFirst,
    /// The scheduler takes registers as it goes
    OnDemand,
    /// Schedule, then reorganize to fit the registers
    Reorganize,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Interp,
    Jit,
}

#[derive(Subcommand)]
pub enum MachineCommand {
    /// List the built-in machines
    List,
    /// Start a machine file from a built-in machine
    New {
        /// The .yaml file to create [default: standard output]
        file: Option<PathBuf>,
        /// The same as FILE
        #[arg(short, long, conflicts_with = "file")]
        output: Option<PathBuf>,
        /// The built-in machine to start from
        #[arg(short = 'm', long, default_value = adf::DEFAULT_MACHINE)]
        from: String,
    },
    /// Describe a machine
    Show {
        /// The same as --machine
        #[arg(value_name = "MACHINE", conflicts_with = "machine")]
        named: Option<PathBuf>,
        #[command(flatten)]
        choice: MachineChoice,
    },
    /// Convert between .yaml and .adf
    Convert {
        /// A .yaml or .adf file, or the name of a built-in machine
        input: PathBuf,
        /// A .yaml or .adf file to write
        #[arg(short, long)]
        output: PathBuf,
        #[command(flatten)]
        operations: Operations,
    },
}
