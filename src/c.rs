//! Loads C and LLVM IR.

use std::path::{Path, PathBuf};

use adf::{Diagnostic, Machine, Width};
use anyhow::Result;
use tta_ir::Module;
use tta_llvm::{Error, Input, Linked};
use tta_opt::Repertoire;
use tta_sched::Target;

use crate::arguments::Compiling;
use crate::diagnostics::{Source, Sources, Verbatim, printable, say};
use crate::files::{self, Files, LARGEST_PROGRAM};

pub fn is_c_or_ir(path: &Path) -> bool {
    ["c", "ll"].contains(&&*files::extension(path))
}

/// Links `paths` as one program. The variables in `places` are kept as if `--keep` named them.
pub fn load(
    files: &mut Files,
    paths: &[PathBuf],
    machine: &Machine,
    compiling: &Compiling,
    places: &[&str],
) -> Result<(Module, Sources)> {
    let input = |path: &PathBuf| {
        let Source { name, text } = files.read_text(path, LARGEST_PROGRAM)?;
        Ok(if files::extension(path) == "c" { Input::C(path.clone()) } else { Input::Ir { name, text } })
    };
    let inputs: Vec<Input> = paths.iter().map(input).collect::<Result<_>>()?;
    let c = &compiling.c;
    let options = tta_llvm::Options {
        clang: c.clang.clone(),
        defines: c.defines.clone(),
        include_folders: c.include_folders.clone(),
        keep: c.keep.iter().cloned().chain(places.iter().map(|&name| name.to_owned())).collect(),
        data_start: c.data_start,
        stack_top: c.stack_top,
        heap_size: c.heap_size,
    };
    // A limit that is too small is refused later, with the smallest that works.
    let target = Target::new(machine, Width::WORD, compiling.regs, true)
        .or_else(|_| Target::new(machine, Width::WORD, None, true))?;
    let mut repertoire = Repertoire::new(&target);
    match tta_llvm::compile(machine, &inputs, &options, &mut |primitive, number| {
        repertoire.computes_inline(primitive, number)
    }) {
        Ok(Linked { module, warnings }) => {
            let names = || module.data.values().flat_map(|datum| &datum.names);
            if let Some(name) = c.keep.iter().find(|name| !names().any(|known| known == *name)) {
                return Err(Diagnostic::unknown("global", name, names()).into());
            }
            warnings.lines().for_each(|line| say(&printable(line)));
            let sources = read_sources(files, &module.sources);
            Ok((module, sources))
        }
        Err(Error::Clang(said)) => Err(Verbatim(said).into()),
        Err(Error::Refused { problem, sources }) => Err(read_sources(files, &sources).blame(problem)),
    }
}

/// This also keeps headers from being overwritten. A file that is not at hand has just its name.
fn read_sources(files: &mut Files, names: &[String]) -> Sources {
    let source = |name: &String| {
        let on_disk = Some(Path::new(name))
            .filter(|path| path.is_file())
            .and_then(|path| files.read_text(path, LARGEST_PROGRAM).ok());
        on_disk.unwrap_or_else(|| Source {
            name: name.clone(),
            text: tta_llvm::runtime_source(name).unwrap_or_default().to_owned(),
        })
    };
    Sources(names.iter().map(source).collect())
}
