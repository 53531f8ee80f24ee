//! The program's input and output. Running a stretch again reads the same bytes, and prints none twice.

use std::io::{self, Read, Write};

/// The most input that is asked for at a time. Less will do, so that a terminal is not waited for.
const CHUNK: usize = 4096;

#[derive(Default)]
pub(crate) struct Streams {
    produced: u64,
    written: u64,
    /// Absent once it has ended.
    pub source: Option<Box<dyn Read>>,
    pub received: Vec<u8>,
    consumed: usize,
}

impl Streams {
    pub fn rewind(&mut self) {
        (self.produced, self.consumed) = (0, 0);
    }
}

pub(crate) struct Console<'a> {
    pub sink: &'a mut dyn Write,
    pub streams: &'a mut Streams,
    /// The first failure to read or write, which ends the run.
    pub error: Option<io::Error>,
}

impl Console<'_> {
    /// Whether the run can go on.
    pub fn put(&mut self, byte: u8) -> bool {
        self.streams.produced += 1;
        if self.streams.produced > self.streams.written && self.error.is_none() {
            self.streams.written += 1;
            self.error = self.sink.write_all(&[byte]).err();
        }
        self.error.is_none()
    }

    /// The next byte, or all ones if there is none.
    pub fn get(&mut self) -> u64 {
        if self.streams.consumed == self.streams.received.len()
            && let Err(error) = self.refill()
        {
            self.error = Some(error);
        }
        let byte = self.streams.received.get(self.streams.consumed);
        self.streams.consumed += usize::from(byte.is_some());
        byte.map_or(u64::MAX, |&byte| byte.into())
    }

    fn refill(&mut self) -> io::Result<()> {
        let Some(mut source) = self.streams.source.take() else { return Ok(()) };
        // A prompt must be seen before its answer is waited for.
        self.sink.flush()?;
        let mut chunk = [0; CHUNK];
        let length = source.read(&mut chunk)?;
        self.streams.received.extend(&chunk[..length]);
        self.streams.source = (length > 0).then_some(source);
        Ok(())
    }
}
