//! Runs clang, which is the only outside program.
//!
//! It compiles for a plain 32-bit ARM without an FPU. That target comes in both byte orders, has
//! 64-bit `long long` and `double`, and lowers structs and variable arguments to ordinary IR.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use adf::operation::ByteOrder;
use adf::{Diagnostic, Machine};
use itertools::Itertools;
use tempfile::TempDir;

use crate::runtime::{self, FOLDER};
use crate::syntax::{self, Linkage, Unit};
use crate::{Error, Options, operations};

/// In order of preference.
const PROGRAMS: [&str; 8] =
    ["clang-22", "clang-21", "clang-20", "clang-19", "clang-18", "clang-17", "clang-16", "clang"];

const CODE_FLAGS: &[&str] = &[
    "-O2",
    "-S",
    "-emit-llvm",
    "-mfloat-abi=soft",
    "-fno-vectorize",
    "-fno-slp-vectorize",
    "-ffp-contract=off",
    "-fno-math-errno",
    // Address 0 is readable.
    "-fno-delete-null-pointer-checks",
    // A loop that copies or clears is better scheduled in place than called.
    "-mllvm",
    "-disable-loop-idiom-all",
];

const LANGUAGE_FLAGS: &[&str] = &[
    "-std=gnu17",
    "-g",
    "-fdebug-compilation-dir=.",
    "-fsigned-char",
    "-fno-short-enums",
    "-fno-aapcs-bitfield-width",
    "-fno-stack-protector",
    "-nostdlibinc",
    // They would become intrinsics with two results.
    "-fno-builtin-modf",
    "-fno-builtin-modff",
    // Older C is full of these, and compilers long took it.
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-asm-operand-widths",
];

pub(crate) struct Clang<'a> {
    machine: &'a Machine,
    options: &'a Options,
    /// Holds the headers and the runtime, from the first use on.
    folder: OnceLock<io::Result<TempDir>>,
}

impl<'a> Clang<'a> {
    pub fn new(machine: &'a Machine, options: &'a Options) -> Self {
        Self { machine, options, folder: OnceLock::new() }
    }

    /// The optimized IR of a user's file, and the warnings.
    pub fn compile(&self, path: &Path) -> Result<(Unit, String), Error> {
        // Clang passes these on to itself as words of their own, where `@` would name a file of options.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(word) =
            self.options.defines.iter().map(String::as_str).chain([&*name]).find(|word| word.starts_with('@'))
        {
            return Err(Diagnostic::new(format!("clang cannot take `{word}`"))
                .help("give it a name that does not start with `@`")
                .into());
        }
        let mut arguments = self.language_flags()?;
        arguments.extend(["-include".into(), self.folder()?.join("include/tceops.h").into()]);
        arguments.extend(self.options.defines.iter().flat_map(|define| ["-D".into(), define.into()]));
        arguments.extend(self.options.include_folders.iter().flat_map(|folder| ["-I".into(), operand(folder)]));
        if self.options.keep.is_empty() {
            return self.run(arguments, "c", path).and_then(|(text, warnings)| Ok((parse(&text, path)?, warnings)));
        }
        // What is to be kept has to be marked between clang's front end and its optimizer.
        arguments.extend(["-Xclang", "-disable-llvm-passes", "-femit-all-decls"].map(OsString::from));
        let (plain, warnings) = self.run(arguments, "c", path)?;
        let marked = tempfile::NamedTempFile::new_in(self.folder()?).map_err(scratch_failure)?;
        fs::write(&marked, plain.lines().map(|line| exposed(line, self.options)).join("\n"))
            .map_err(scratch_failure)?;
        let mut unit = parse(&self.run(vec!["-w".into()], "ir", marked.path())?.0, path)?;
        for item in unit.items.iter_mut().filter(|item| self.options.keeps(&item.name)) {
            if plain.contains(&format!("\n@{} = internal ", item.name)) {
                item.linkage = Linkage::Internal;
            }
        }
        Ok((unit, warnings))
    }

    pub fn compile_runtime(&self, file: &str) -> Result<Unit, Error> {
        let mut arguments = self.language_flags()?;
        arguments.extend(
            ["-ffreestanding", "-fno-unroll-loops", "-fno-strict-aliasing", "-gline-tables-only"].map(OsString::from),
        );
        parse(&self.run(arguments, "c", &self.folder()?.join(file))?.0, Path::new(file))
    }

    fn language_flags(&self) -> Result<Vec<OsString>, Diagnostic> {
        let folder = self.folder()?;
        let map = format!("-ffile-prefix-map={}={FOLDER}", folder.display());
        Ok(LANGUAGE_FLAGS
            .iter()
            .map(OsString::from)
            .chain([map.into(), "-isystem".into(), folder.join("include").into()])
            .collect())
    }

    fn folder(&self) -> Result<&Path, Diagnostic> {
        let write = || {
            let folder = tempfile::Builder::new().prefix("tta").tempdir()?;
            fs::create_dir(folder.path().join("include"))?;
            runtime::FILES.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
            fs::write(folder.path().join("include/tta_operations.h"), operations::header(self.machine)).map(|()| folder)
        };
        self.folder.get_or_init(write).as_ref().map(TempDir::path).map_err(scratch_failure)
    }

    fn run(&self, arguments: Vec<OsString>, language: &str, path: &Path) -> Result<(String, String), Error> {
        let target = if self.machine.byte_order == ByteOrder::Big {
            "--target=armebv4t-none-eabi"
        } else {
            "--target=armv4t-none-eabi"
        };
        // Into a pipe, clang writes a few bytes at a time.
        let file = tempfile::NamedTempFile::new_in(self.folder()?).map_err(scratch_failure)?;
        let attempt = |program: &Path| {
            let mut command = Command::new(program);
            command
                .arg(target)
                .args(CODE_FLAGS)
                .args(&arguments)
                .arg("-o")
                .arg(file.path())
                .args(["-x", language])
                .arg(operand(path));
            command.stdin(Stdio::null()).output()
        };
        let output = match &self.options.clang {
            Some(program) => attempt(program).map_err(|error| {
                Diagnostic::new(format!("cannot run `{}`: {error}", program.display()))
                    .help("give `--clang` or `TTA_CLANG` a clang from 16 to 22")
            })?,
            None => {
                let found = PROGRAMS
                    .iter()
                    .map(|it| attempt(Path::new(it)))
                    .find(|it| !it.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound));
                found
                    .ok_or_else(not_installed)?
                    .map_err(|error| Diagnostic::new(format!("cannot run clang: {error}")))?
            }
        };
        let said = String::from_utf8_lossy(&output.stderr).replace(&*self.folder()?.to_string_lossy(), FOLDER);
        match output.status.success() {
            true => Ok((String::from_utf8_lossy(&fs::read(&file).map_err(scratch_failure)?).into_owned(), said)),
            false => {
                Err(Error::Clang(if said.is_empty() { format!("clang ended with {}", output.status) } else { said }))
            }
        }
    }
}

/// Reads what clang has made of `path`.
fn parse(text: &str, path: &Path) -> Result<Unit, Error> {
    syntax::parse(text).map_err(|problem| {
        let line = problem.line(text).and_then(|number| text.lines().nth(number - 1)).unwrap_or_default();
        let line = &line[..line.floor_char_boundary(200)];
        Diagnostic::new(format!("cannot use what clang made of `{}`: {problem}, at `{}`", path.display(), line.trim()))
            .into()
    })
}

/// A path that clang cannot take for an option or a file of options.
fn operand(path: &Path) -> OsString {
    if path.to_string_lossy().starts_with(['-', '@']) { PathBuf::from(".").join(path).into() } else { path.into() }
}

/// If `line` defines a variable to keep, makes it look as if other files could read and write it.
fn exposed(line: &str, options: &Options) -> String {
    let definition = line.strip_prefix('@').and_then(|rest| rest.split_once(" = "));
    let Some((name, rest)) = definition.filter(|(name, rest)| options.keeps(name) && !rest.starts_with("private"))
    else {
        return line.to_owned();
    };
    let mut words = rest.split(' ');
    let attributes = words.by_ref().take_while(|&word| word != "global" && word != "constant");
    let attributes =
        attributes.filter(|word| !["internal", "unnamed_addr", "local_unnamed_addr"].contains(word)).join(" ");
    format!("@{name} = {attributes} global {}", words.join(" "))
}

fn not_installed() -> Diagnostic {
    Diagnostic::new("C and its runtime need clang, and there is none on the path")
        .help("install clang 16 to 22 (on Debian or Ubuntu, `apt install clang-16` or later), or name one with `--clang` or `TTA_CLANG`")
}

fn scratch_failure(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot write a temporary file for clang: {error}"))
        .help("set `TMPDIR` to a folder that can be written")
}
