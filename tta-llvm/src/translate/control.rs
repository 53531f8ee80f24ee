//! The blocks that translating adds: checks, loops, and the tests of a `switch`.

use adf::operation::Primitive::*;
use itertools::Itertools;
use tta_asm::Failure;
use tta_ir::{Block, BlockId, Edge, Operand, Terminator};

use super::{Result, Translator, malformed};
use crate::syntax::Typed;

/// The first of a run of values that all go one way.
type Run<'e> = (u32, &'e Edge);

impl Translator<'_, '_> {
    /// Ends the present block.
    pub(super) fn end(&mut self, terminator: Terminator) {
        let terminator = match terminator {
            Terminator::Branch(test, [then, otherwise]) => self.x.condition(test).branch(then, otherwise),
            other => other,
        };
        let block = &mut self.blocks[self.current];
        (block.instructions, block.terminator, block.line) = (self.x.take(), terminator, self.x.line);
    }

    fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default())
    }

    /// What follows cannot be reached.
    pub(super) fn stop(&mut self, terminator: Terminator) {
        self.end(terminator);
        self.current = self.new_block();
    }

    pub(super) fn fail_if(&mut self, test: Operand, failure: Failure) {
        if test.number() != Some(0) {
            let (fails, goes_on) =
                (self.blocks.push(Block::new(Terminator::Fail(failure), self.x.line)), self.new_block());
            self.end(Terminator::Branch(test, [Edge::to(fails), Edge::to(goes_on)]));
            self.current = goes_on;
        }
    }

    /// Runs `body` with a counter that goes from `first` by `step` until it is `end`.
    pub(super) fn repeat(&mut self, [first, end, step]: [Operand; 3], body: impl FnOnce(&mut Self, Operand)) {
        let (lap, after, counter) = (self.new_block(), self.new_block(), self.x.values.push(None));
        self.blocks[lap].parameters.push(counter);
        let test = |this: &mut Self, next: Operand| {
            let is_done = this.x.compute(Eq, next, end);
            this.end(Terminator::Branch(is_done, [Edge::to(after), Edge { target: lap, arguments: vec![next] }]));
        };
        test(self, first);
        self.current = lap;
        body(self, Operand::Value(counter));
        let next = self.x.compute(Add, Operand::Value(counter), step);
        test(self, next);
        self.current = after;
    }

    pub(super) fn switch(&mut self, value: &Typed, cases: &[Typed], edges: &[Edge], default: &Edge) -> Result<()> {
        let int = self.int(value)?;
        if cases.iter().any(|case| case.ty != value.ty) {
            return Err(malformed("a case has the wrong type"));
        } else if int.bits > 32 {
            for (case, edge) in cases.iter().zip(edges) {
                let (case, next) = (self.int(case)?, self.new_block());
                let is_equal = self.compare(Eq, &int, &case);
                self.end(Terminator::Branch(is_equal, [edge.clone(), Edge::to(next)]));
                self.current = next;
            }
            self.end(Terminator::Jump(default.clone()));
            return Ok(());
        }
        let mut runs: Vec<Run> = vec![(0, default)];
        let numbers: Vec<_> = cases
            .iter()
            .map(|case| self.word(case)?.number().ok_or_else(|| malformed("a case is not a number")))
            .try_collect()?;
        for (number, edge) in numbers.into_iter().zip(edges).sorted_by_key(|&(number, _)| number) {
            runs.pop_if(|run| run.0 == number);
            runs.extend([(number, edge)].into_iter().chain(number.checked_add(1).map(|next| (next, default))));
        }
        runs.dedup_by_key(|run| run.1);
        let word = self.word(value)?;
        self.decide(word, &runs);
        Ok(())
    }

    /// Ends the present block with a binary search.
    fn decide(&mut self, word: Operand, runs: &[Run]) {
        match *runs {
            [(_, only)] => self.end(Terminator::Jump(only.clone())),
            [(_, below), (number, at), (next, above)] if below == above && next == number + 1 => {
                let is_equal = self.x.compute(Eq, word, number);
                self.end(Terminator::Branch(is_equal, [at.clone(), above.clone()]));
            }
            _ => {
                let ((low, high), blocks) = (runs.split_at(runs.len() / 2), [self.new_block(), self.new_block()]);
                let is_low = self.x.compute(LtUnsigned, word, high[0].0);
                self.end(Terminator::Branch(is_low, blocks.map(Edge::to)));
                for (block, runs) in blocks.into_iter().zip([low, high]) {
                    self.current = block;
                    self.decide(word, runs);
                }
            }
        }
    }
}
