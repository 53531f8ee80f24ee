//! How far values have to travel where no bus joins two ports: through which register files.

use itertools::{Itertools, iproduct};

use crate::{BusSet, Direction, FileId, Machine, Width};

/// The routes through some register files, on buses that carry a whole word.
#[derive(Clone, Debug)]
pub struct Routes {
    files: Vec<Stop>,
    /// The copies that it takes from each file to each other, where there is a way.
    copies: Vec<Vec<Option<u32>>>,
}

#[derive(Clone, Copy, Debug)]
struct Stop {
    file: FileId,
    input: BusSet,
    output: BusSet,
}

impl Routes {
    pub fn new(machine: &Machine, files: &[FileId], word: Width) -> Self {
        let stop = |&file| Stop {
            file,
            input: machine.file_buses(file, Direction::In),
            output: machine.file_buses(file, Direction::Out),
        };
        let files = files.iter().map(stop).collect_vec();
        let wide = machine.buses_of_width(word);
        let direct = |from: &Stop, to: &Stop| {
            if from.file == to.file { Some(0) } else { (from.output & wide).meets(to.input).then_some(1) }
        };
        let mut copies = files.iter().map(|from| files.iter().map(|to| direct(from, to)).collect_vec()).collect_vec();
        let all = 0..files.len();
        for (via, from, to) in iproduct!(all.clone(), all.clone(), all) {
            let detour = copies[from][via].zip(copies[via][to]).map(|(first, second)| first + second);
            copies[from][to] = copies[from][to].into_iter().chain(detour).min();
        }
        Self { files, copies }
    }

    pub fn files(&self) -> impl Iterator<Item = FileId> {
        self.files.iter().map(|stop| stop.file)
    }

    /// The files that can both reach `file` and be reached from it, itself included.
    pub fn neighbourhood(&self, file: FileId) -> Vec<FileId> {
        let Some(home) = self.files().position(|other| other == file) else { return Vec::new() };
        let is_mutual = |&other: &usize| self.copies[home][other].and(self.copies[other][home]).is_some();
        (0..self.files.len()).filter(is_mutual).map(|other| self.files[other].file).collect()
    }

    /// Each file that can drive one of the buses `to`, with the moves that it takes to get a value
    /// there from one of the buses `from`.
    pub fn last_stops(&self, from: BusSet, to: BusSet) -> impl Iterator<Item = (FileId, u32)> {
        let lasts = self.files.iter().enumerate().filter(move |(_, stop)| stop.output.meets(to));
        lasts.filter_map(move |(last, stop)| {
            let firsts = self.files.iter().zip(&self.copies).filter(|(first, _)| first.input.meets(from));
            Some((stop.file, 1 + firsts.filter_map(|(_, copies)| copies[last]).min()?))
        })
    }

    /// How many register files lie between the buses `from` and the buses `to`.
    pub fn stops(&self, from: BusSet, to: BusSet) -> Option<u32> {
        if from.meets(to) { Some(0) } else { self.last_stops(from, to).map(|(_, moves)| moves).min() }
    }
}
