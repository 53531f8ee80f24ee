//! The C library and the emulation routines, which are built into the binary as source. A file is
//! compiled only for a program that uses something in it.

use std::sync::LazyLock;

use itertools::Itertools;
use tta_asm::Failure;

/// What the runtime's files are said to be in.
pub(crate) const FOLDER: &str = "<runtime>";
/// The start and the end of the heap, which the linker defines.
pub(crate) const HEAP: [&str; 2] = ["__tta_heap", "__tta_heap_end"];
pub(crate) const FLOAT_FORMATTER: &str = "__tta_format_float";

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../runtime/", $name)))),*] };
}

pub(crate) const FILES: &[(&str, &str)] = &files!(
    "include/assert.h" "include/ctype.h" "include/errno.h" "include/inttypes.h" "include/math.h" "include/stdio.h"
    "include/stdlib.h" "include/string.h" "include/tceops.h" "include/threads.h" "include/pthread.h" "include/alloca.h"
    "include/malloc.h" "include/memory.h" "include/strings.h"
    "complex.c" "ctype.c" "divide.c" "divide.h" "divide_wide.c" "float32.c" "float64.c" "format.c" "format.h" "format_float.c" "heap.c"
    "math.c" "memory.c" "multiply.c" "rounding.c" "soft_float.h" "stdio.c" "stdlib.c" "string.c" "system.c"
);

/// A function that takes only an operation or a jump, and is written out where it is called.
#[derive(Clone, Copy)]
pub(crate) enum BuiltIn {
    PutChar,
    GetChar,
    Exit,
    Fail(Failure),
}

impl BuiltIn {
    /// Each also goes by a name with our prefix, which its definition in the runtime calls.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("__tta_").unwrap_or(name) {
            "putchar" => Self::PutChar,
            "getchar" => Self::GetChar,
            "exit" | "_exit" | "_Exit" => Self::Exit,
            "abort" => Self::Fail(Failure::Abort),
            _ if name == "__tta_assertion_failed" => Self::Fail(Failure::Assertion),
            _ => return None,
        })
    }
}

/// Each function with its file. A definition starts a line, with a name and `(`, and is not `static`.
static INDEX: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let defined = |line: &'static str| {
        let is_definition = line.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !line.starts_with("static")
            && !line.ends_with(';');
        line.split_once('(').filter(|_| is_definition)?.0.rsplit([' ', '*']).next()
    };
    let sources = FILES.iter().filter(|(file, _)| file.ends_with(".c"));
    sources.flat_map(|&(file, text)| text.lines().filter_map(defined).map(move |name| (name, file))).collect()
});

pub(crate) fn names<'a>() -> impl Iterator<Item = &'a str> {
    INDEX.iter().map(|&(name, _)| name)
}

pub(crate) fn file_for(name: &str) -> Option<&'static str> {
    INDEX.iter().find(|(known, _)| *known == name).map(|&(_, file)| file)
}

pub(crate) fn files_for<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'static str> {
    names.map(|name| file_for(name).expect("only what the runtime has is asked for")).sorted().dedup().collect()
}

/// The text of one of a program's sources, if it is part of the runtime.
pub fn runtime_source(name: &str) -> Option<&'static str> {
    let file = name.strip_prefix(FOLDER)?.strip_prefix('/')?;
    FILES.iter().find(|(known, _)| *known == file).map(|&(_, text)| text)
}
