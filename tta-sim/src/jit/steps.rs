//! Translates the steps of one block.

use std::mem::offset_of;

use adf::Width;
use adf::operation::Primitive;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Value, types};
use itertools::Itertools;

use super::arithmetic::{Known, type_of};
use super::native::{self, Frame};
use super::translate::Translator;
use crate::decode::Step;

impl Translator<'_, '_> {
    pub fn steps(&mut self, steps: &[Step]) {
        let mut steps = steps.iter().copied();
        while let Some(step) = steps.next() {
            let (step, value) = match step {
                Step::When { test, .. } => {
                    let (test, guarded) =
                        (self.get(test), steps.next().expect("in a block, a condition covers one step"));
                    (guarded, self.only_if(test, |this| this.step(guarded)))
                }
                _ => (step, self.step(step)),
            };
            self.temporaries.extend(step.result().map(|slot| (slot, value)));
        }
    }

    /// Its result, or else 0.
    fn step(&mut self, step: Step) -> Known {
        let inputs = step.inputs().map(|slot| self.get(slot)).collect_vec();
        match (step, &inputs[..]) {
            (Step::Select { .. }, &[test, then, otherwise]) => {
                return self.select(test, then, otherwise);
            }
            (Step::Apply { primitive, width, .. }, &[a, b]) => {
                return self.apply(primitive, width, a, b);
            }
            (Step::Lookup { table, .. }, &[index]) => {
                return self.lookup(&self.decoded.tables[table as usize], index);
            }
            (Step::Cycle { .. }, _) => {
                return Known::Value(self.builder.use_var(self.cycle), Width::MAX);
            }
            (Step::Load { space, access, .. }, &[address]) => {
                return self.load_memory(space, access, address);
            }
            (Step::Receive { .. }, _) => {
                let console = self.console();
                return Known::Value(self.call(native::get_byte as *const (), &[console]), Width::MAX);
            }
            (Step::Store { space, access, .. }, &[address, value]) => self.store_memory(space, access, address, value),
            (Step::Output { .. }, &[byte]) => self.output(byte),
            (Step::Trap { .. }, &[test]) => self.fault_if(test),
            _ => unreachable!("specializing leaves no {step:?}"),
        }
        Known::Constant(0)
    }

    /// Faults unless `test` is zero.
    pub fn fault_if(&mut self, test: Known) {
        if test.as_constant() != Some(0) {
            let (test, fine) = (self.value(test, type_of(test.bits())), self.builder.create_block());
            self.builder.ins().brif(test, self.fault, &[], fine, &[]);
            self.builder.switch_to_block(fine);
        }
    }

    /// Branches around `body`, whose value is 0 where it is skipped.
    fn only_if(&mut self, condition: Known, body: impl FnOnce(&mut Self) -> Known) -> Known {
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

    fn console(&mut self) -> Value {
        self.load(self.frame, offset_of!(Frame, console) / size_of::<u64>(), Width::MAX)
    }

    fn output(&mut self, byte: Known) {
        let (console, byte) = (self.console(), self.value(byte, types::I64));
        let goes_on = self.call(native::put_byte as *const (), &[console, byte]);
        let failed = self.apply(Primitive::Eq, Width::MAX, Known::Value(goes_on, Width::MAX), Known::Constant(0));
        self.fault_if(failed);
    }

    fn lookup(&mut self, table: &[u64], index: Known) -> Known {
        let Some(&largest) = table.iter().max() else { return Known::Constant(0) };
        let inside = self.apply(Primitive::LtUnsigned, Width::MAX, index, Known::Constant(table.len() as u64));
        let index = self.select(inside, index, Known::Constant(0));
        let offset = self.apply(Primitive::Mul, Width::MAX, index, Known::Constant(size_of::<u64>() as u64));
        let address = self.apply(Primitive::Add, Width::MAX, offset, Known::Constant(table.as_ptr() as u64));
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
