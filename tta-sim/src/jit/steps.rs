//! Translates the steps of one instruction.
//!
//! A guard becomes a condition on values instead of a branch, except around what touches the
//! world outside the slots.

use std::mem::offset_of;

use adf::Width;
use adf::operation::Primitive;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Value, types};
use itertools::Itertools;

use super::arithmetic::{Known, type_of};
use super::native::{self, Frame};
use super::translate::{Post, Translator};
use crate::decode::Step;

impl Translator<'_, '_> {
    pub fn steps(&mut self, mut steps: &[Step], condition: Option<Known>) {
        while let Some((&step, rest)) = steps.split_first() {
            steps = rest;
            match step {
                Step::Copy { to, from } => {
                    let value = self.get(from);
                    self.set(to, value, condition);
                }
                Step::CopyIf { to, from, test } => {
                    let [test, new, old] = [test, from, to].map(|slot| self.get(slot));
                    let value = self.select(test, new, old);
                    self.set(to, value, condition);
                }
                Step::Apply { primitive, width, to, a, b } => {
                    let [a, b] = [a, b].map(|slot| self.get(slot));
                    let value = self.apply(primitive, width, a, b);
                    self.set(to, value, condition);
                }
                Step::Lookup { to, table, index } => {
                    let index = self.get(index);
                    let value = self.lookup(&self.decoded.tables[table as usize], index);
                    self.set(to, value, condition);
                }
                Step::Cycle { to } => {
                    let value = Known::Value(self.now(), Width::MAX);
                    self.set(to, value, condition);
                }
                Step::Load { to, space, access, address } => {
                    let address = self.get(address);
                    let value =
                        self.only_if(condition, |this| this.load_memory(space, access, address));
                    self.set(to, value, condition);
                }
                Step::Store { from, space, access, address } => {
                    let [value, address] = [from, address].map(|slot| self.get(slot));
                    self.only_if(condition, |this| {
                        this.store_memory(space, access, address, value);
                        Known::Constant(0)
                    });
                }
                Step::Output { from } => {
                    let byte = self.get(from);
                    self.only_if(condition, |this| this.output(byte));
                }
                Step::Post { to, from, delay } => {
                    let value = self.get(from);
                    self.posts.push(Post { delay, slot: to, value, condition });
                }
                Step::Forbid { slot, soonest, latest } => {
                    let clashes = self.posts.iter().filter(|post| {
                        post.slot == slot && (soonest..=latest).contains(&post.delay)
                    });
                    for other in clashes.map(|post| post.condition).collect_vec() {
                        let both = self.and(condition, other.unwrap_or(Known::Constant(1)));
                        self.fault_if(both);
                    }
                }
                Step::Trap { test } => {
                    let test = self.get(test);
                    let both = self.and(condition, test);
                    self.fault_if(both);
                }
                Step::When { test, steps: count } => {
                    let body;
                    (body, steps) = steps.split_at(count as usize);
                    let test = self.get(test);
                    match self.and(condition, test) {
                        Known::Constant(0) => {}
                        Known::Constant(_) => self.steps(body, None),
                        both => self.steps(body, Some(both)),
                    }
                }
                Step::Next { .. } => {}
            }
        }
    }

    fn and(&mut self, condition: Option<Known>, test: Known) -> Known {
        condition.map_or(test, |condition| self.apply(Primitive::And, Width::BIT, condition, test))
    }

    /// Faults unless `test` is zero.
    pub fn fault_if(&mut self, test: Known) {
        if test.as_constant() != Some(0) {
            let (test, fine) =
                (self.value(test, type_of(test.bits())), self.builder.create_block());
            self.builder.ins().brif(test, self.fault, &[], fine, &[]);
            self.builder.switch_to_block(fine);
        }
    }

    /// Branches around `body`, whose value is 0 where it is skipped.
    fn only_if(
        &mut self,
        condition: Option<Known>,
        body: impl FnOnce(&mut Self) -> Known,
    ) -> Known {
        let Some(condition) = condition else { return body(self) };
        let (then, otherwise, after) =
            (self.builder.create_block(), self.builder.create_block(), self.builder.create_block());
        let condition = self.value(condition, types::I8);
        self.builder.ins().brif(condition, then, &[], otherwise, &[]);
        self.builder.switch_to_block(then);
        let result = body(self);
        let kind = type_of(result.bits());
        for (value, next) in [(result, otherwise), (Known::Constant(0), after)] {
            let value = self.value(value, kind);
            self.builder.ins().jump(after, &[value.into()]);
            self.builder.switch_to_block(next);
        }
        Known::Value(self.builder.append_block_param(after, kind), result.bits())
    }

    fn output(&mut self, byte: Known) -> Known {
        let console =
            self.load(self.frame, offset_of!(Frame, console) / size_of::<u64>(), Width::MAX);
        let byte = self.value(byte, types::I64);
        let goes_on = self.call(native::put_byte as *const (), &[console, byte]);
        let failed = self.apply(
            Primitive::Eq,
            Width::MAX,
            Known::Value(goes_on, Width::MAX),
            Known::Constant(0),
        );
        self.fault_if(failed);
        Known::Constant(0)
    }

    fn lookup(&mut self, table: &[u64], index: Known) -> Known {
        let Some(&largest) = table.iter().max() else { return Known::Constant(0) };
        let inside = self.apply(
            Primitive::LtUnsigned,
            Width::MAX,
            index,
            Known::Constant(table.len() as u64),
        );
        let index = self.select(inside, index, Known::Constant(0));
        let offset =
            self.apply(Primitive::Mul, Width::MAX, index, Known::Constant(size_of::<u64>() as u64));
        let address =
            self.apply(Primitive::Add, Width::MAX, offset, Known::Constant(table.as_ptr() as u64));
        let (address, bits) = (self.value(address, types::I64), Width::of(largest));
        let entry = self.builder.ins().load(type_of(bits), MemFlagsData::trusted(), address, 0);
        self.select(inside, Known::Value(entry, bits), Known::Constant(0))
    }

    /// Calls one of the functions in [`native`], which take and return 64-bit words.
    pub fn call(&mut self, function: *const (), arguments: &[Value]) -> Value {
        let mut signature = Signature::new(self.builder.func.signature.call_conv);
        signature.params = vec![AbiParam::new(types::I64); arguments.len()];
        signature.returns.push(AbiParam::new(types::I64));
        let signature = self.builder.import_signature(signature);
        let function = self.builder.ins().iconst(types::I64, function as i64);
        let call = self.builder.ins().call_indirect(signature, function, arguments);
        self.builder.inst_results(call)[0]
    }
}
