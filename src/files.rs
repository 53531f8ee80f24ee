//! Reads inputs and writes outputs. An output appears whole or not at all, and never replaces an
//! input.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use adf::Diagnostic;
use anyhow::{Context, Result, ensure};

use crate::diagnostics::Source;

const MEBIBYTE: u64 = 1 << 20;
pub const LARGEST_MACHINE: u64 = 16 * MEBIBYTE;
pub const LARGEST_PROGRAM: u64 = 256 * MEBIBYTE;

/// Remembers what has been read.
#[derive(Default)]
pub struct Files {
    inputs: Vec<PathBuf>,
}

impl Files {
    pub fn read_bytes(&mut self, path: &Path, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(limit.saturating_add(1)).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read `{}`", path.display()))?;
        ensure!(bytes.len() as u64 <= limit, "`{}` is longer than the {limit} bytes that it can have", path.display());
        self.inputs.extend(path.canonicalize());
        Ok(bytes)
    }

    pub fn read_text(&mut self, path: &Path, limit: u64) -> Result<Source> {
        let bytes = self.read_bytes(path, limit)?;
        Ok(Source { name: path.display().to_string(), text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
    }

    /// Finds out before the work is done that its result could not be kept.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        if path.canonicalize().is_ok_and(|path| self.inputs.contains(&path) && path.is_file()) {
            let error = Diagnostic::new(format!("writing `{}` would destroy an input", path.display()));
            return Err(error.help("choose another name").into());
        }
        ensure!(
            folder(path).is_dir() && !path.is_dir(),
            "cannot write `{}`: it is not a file in an existing folder",
            path.display()
        );
        Ok(())
    }

    pub fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        self.check_output(path)?;
        replace(path, contents).with_context(|| format!("cannot write `{}`", path.display()))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    // A device or a pipe cannot be renamed over.
    if path.exists() && !path.is_file() {
        return fs::write(path, contents);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = tempfile::Builder::new().make_in(folder(&path), |path| File::create_new(path))?;
    file.write_all(contents)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
