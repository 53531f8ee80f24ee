//! Calls: to functions, to the runtime's routines, and to the machine's operations.
//!
//! Variable arguments lie in the caller's frame as clang's `va_arg` expects them, and the callee
//! gets their address as one more parameter.

use adf::operation::Primitive::*;
use adf::{Diagnostic, Width};
use itertools::Itertools;
use smallvec::smallvec;
use tta_ir::{Action, Operand, Operation, Terminator};

use super::copies::Filling;
use super::integers::Int;
use super::{Result, Translator, Words, malformed};
use crate::data;
use crate::runtime::BuiltIn;
use crate::syntax::{Aliasing, Argument, Call, Cast, Function, Layout, Type, Typed};

pub(super) fn parameter_words(function: &Function) -> usize {
    function.parameters.iter().map(|parameter| parameter.ty.words() as usize).sum::<usize>()
        + usize::from(function.is_variadic)
}

/// Old C can call a function with other arguments than it has, or use a result that it has not.
fn fitted(words: impl IntoIterator<Item = Operand>, count: usize) -> Words {
    words.into_iter().chain(std::iter::repeat(Operand::ZERO)).take(count).collect()
}

fn slot_alignment(alignment: u64) -> u64 {
    alignment.clamp(4, 8)
}

impl Translator<'_, '_> {
    pub(super) fn call(&mut self, call: &Call, callee: &Typed, arguments: &[Typed]) -> Result<Words> {
        let (linker, name, results) =
            (self.program.linker, callee.value.as_global(), self.checked_words(&call.result)?);
        if let Some(intrinsic) = name.and_then(|name| name.strip_prefix("llvm.")) {
            return self.intrinsic(intrinsic, call, arguments);
        } else if let Some(built_in) = name.and_then(|name| linker.built_in(self.object, name)) {
            return self.built_in(built_in, arguments).map(|result| fitted([result], results));
        }
        let symbol = name.and_then(|name| linker.resolve(Some(self.object), name));
        let known =
            symbol.and_then(|symbol| Some((*self.program.functions.get(&symbol)?, linker.get(symbol).0.unit.layout)));
        let (fixed, layout) = match known {
            Some(((_, body), layout)) => (body.is_variadic.then_some(body.parameters.len()), layout),
            None => (call.fixed, self.layout()),
        };

        let (mut free, mut words) = (self.outgoing.start, Vec::new());
        let arguments = arguments.iter().zip(&call.arguments).collect_vec();
        let (named, extra) = arguments.split_at(fixed.unwrap_or(usize::MAX).min(arguments.len()));
        for &(value, argument) in named {
            match argument.by_value {
                Some(_) => words.push(self.put_argument(&mut free, layout, value, argument)?),
                None => words.extend(self.words(value)?),
            }
        }
        let list = fixed.map(|_| self.reserve(free, 0, 8));
        free = list.unwrap_or(free);
        extra
            .iter()
            .try_for_each(|&(value, argument)| self.put_argument(&mut free, layout, value, argument).map(drop))?;
        let list = list.map(|offset| if extra.is_empty() { Operand::ZERO } else { self.x.local(offset as i32) });

        let Some(((id, body), _)) = known else {
            let inputs = [self.word(callee)?].into_iter().chain(words).chain(list).collect_vec();
            return Ok(self.x.emit(Action::CallPointer, &inputs, results).into());
        };
        let inputs =
            fitted(words, parameter_words(body) - usize::from(body.is_variadic)).into_iter().chain(list).collect_vec();
        let outputs = self.checked_words(&body.result)?;
        Ok(fitted(self.x.emit(Action::Call(id), &inputs, outputs), results))
    }

    /// The offset among the locals of `size` bytes at or after `free`, which last until the next call.
    pub(super) fn reserve(&mut self, free: u64, size: u64, alignment: u64) -> u64 {
        let offset = free.next_multiple_of(alignment);
        self.outgoing.end = self.outgoing.end.max(if size > 0 { offset + size } else { 0 });
        offset
    }

    /// Copies an argument into the frame, and gives its address.
    fn put_argument(&mut self, free: &mut u64, layout: Layout, value: &Typed, argument: &Argument) -> Result<Operand> {
        let ty = argument.by_value.as_ref().unwrap_or(&value.ty);
        let (size, given) = (self.layout().size(ty), argument.alignment.filter(|_| argument.by_value.is_some()));
        let offset = self.reserve(*free, size.max(4), slot_alignment(given.unwrap_or(layout.alignment(ty))));
        *free = offset + size;
        let address = self.x.local(offset as i32);
        let to = self.on_stack(address)?;
        if argument.by_value.is_some() {
            let from = self.place(value, given.unwrap_or(1), false, Aliasing::default())?;
            self.fill_memory(&to, &Filling::Copy { from, may_overlap: false }, (size as u32).into());
        } else {
            self.store(value, &to)?;
        }
        Ok(address)
    }

    /// `va_arg`, for the targets whose clang leaves that to the back end.
    pub(super) fn next_argument(&mut self, list: &Typed, ty: &Type) -> Result<Words> {
        let (list, alignment) =
            (self.place(list, 4, false, Aliasing::default())?, slot_alignment(self.layout().alignment(ty)) as u32);
        let next = self.load(&Type::Pointer(0), &list)?[0];
        let beyond = self.x.compute(Add, next, alignment - 1);
        let address = self.x.compute(And, beyond, alignment.wrapping_neg());
        let after = self.x.compute(Add, address, self.layout().size(ty).next_multiple_of(4) as u32);
        self.store_word(after, &list);
        self.load(ty, &self.on_stack(address)?)
    }

    pub(super) fn store_word(&mut self, word: Operand, place: &super::memory::Place) {
        self.x.store(tta_ir::Transfer { space: place.space, bytes: 4 }, place.address, word, &place.reference);
    }

    pub(super) fn routine(&mut self, name: &str, arguments: &[Operand], results: usize) -> Words {
        let symbol = self.program.linker.resolve(None, name);
        let Some(&(id, body)) = symbol.and_then(|symbol| self.program.functions.get(&symbol)) else {
            self.program.wanted.insert(name.to_owned());
            return self.x.emit(Action::CallPointer, &[Operand::ZERO], results).into();
        };
        let (inputs, outputs) =
            (fitted(arguments.iter().copied(), parameter_words(body)), body.result.words() as usize);
        fitted(self.x.emit(Action::Call(id), &inputs, outputs), results)
    }

    pub(super) fn wide_routine(&mut self, name: &str, arguments: &[&[Operand]], results: usize) -> Words {
        self.routine(name, &arguments.concat(), results)
    }

    /// The function of `math.h` with this name, for the type of the first argument.
    pub(super) fn library_call(&mut self, stem: &str, arguments: &[Typed], result: &Type) -> Result<Words> {
        let first = self.float(arguments.first().ok_or_else(|| malformed("an argument is missing"))?)?;
        let name = format!("{stem}{}", if first.bits == 32 { "f" } else { "" });
        if !self.program.linker.defines(&name) && crate::runtime::file_for(&name).is_none() {
            return Err(self.program.linker.undefined(&name));
        }
        let words: Vec<Operand> = arguments.iter().map(|argument| self.words(argument)).flatten_ok().try_collect()?;
        Ok(self.routine(&name, &words, result.words() as usize))
    }

    fn built_in(&mut self, built_in: BuiltIn, arguments: &[Typed]) -> Result<Operand> {
        let argument = arguments.first().map_or(Ok(Operand::ZERO), |first| self.word(first))?;
        match built_in {
            BuiltIn::PutChar => self.operation(self.find_operation("stdout", None, None)?, &[argument]),
            BuiltIn::GetChar => {
                return self
                    .find_operation("stdin", None, None)
                    .map(|it| fitted(self.operation(it, &[argument]), 1)[0]);
            }
            BuiltIn::Exit => (self.stop(Terminator::Exit(argument)), Vec::new()).1,
            BuiltIn::Fail(failure) => (self.stop(Terminator::Fail(failure)), Vec::new()).1,
        };
        Ok(self.x.compute(And, argument, 0xff))
    }

    /// It works on the memory of `unit`, or else on the one with the id `space`, or else on the default.
    fn find_operation(&self, name: &str, unit: Option<&str>, space: Option<u32>) -> Result<Operation> {
        let machine = self.program.machine;
        let units = || machine.units.values().map(|unit| &unit.name);
        let unit = unit
            .map(|name| machine.unit_named(name).ok_or_else(|| Diagnostic::unknown("unit", name, units())))
            .transpose()?;
        let Some(opcode) = machine.units_with(name).find_or_first(|opcode| Some(opcode.unit) == unit) else {
            return Err(Diagnostic::new(format!("the machine has no unit for `{name}`"))
                .help(format!("add `{name}` to the `ops` of a unit")));
        };
        let behaviour = machine.operation(opcode).behaviour();
        if behaviour.is_some_and(|behaviour| behaviour.is_control()) {
            return Err(Diagnostic::new(format!("`{name}` jumps, so C cannot call it"))
                .help("use `goto`, a loop or a function"));
        }
        let space = match (unit, space) {
            _ if !behaviour.is_some_and(|behaviour| behaviour.uses_memory()) => None,
            (Some(unit), _) => machine.units[unit].space,
            (None, Some(id)) => Some(data::space(machine, id)?),
            (None, None) => {
                machine.units_with(name).map(|it| machine.units[it.unit].space).all_equal_value().ok().flatten()
            }
        };
        Ok(Operation { unit, ..Operation::new(machine, name, space, Width::WORD)? })
    }

    fn operation(&mut self, operation: Operation, inputs: &[Operand]) -> Vec<Operand> {
        let (id, behaviour) = (operation.id_among(&mut self.program.operations), &operation.behaviour);
        self.x.emit(Action::Operation(id), &fitted(inputs.iter().copied(), behaviour.inputs), behaviour.outputs.len())
    }

    /// What `_OA_NAME(...)` becomes. A `double` goes in as a `float`, and a `long long` as its low word.
    pub(super) fn named_operation(
        &mut self,
        name: &str,
        unit: Option<&str>,
        arguments: &[Typed],
        result: &Type,
    ) -> Result<Words> {
        let space =
            arguments.iter().find_map(|argument| if let Type::Pointer(id) = argument.ty { Some(id) } else { None });
        let operation = self.find_operation(name, unit, space)?;
        let input = |argument: &Typed| match argument.ty {
            Type::Float(64) => {
                self.convert(Cast::ResizeFloat, argument, &Type::Float(32)).map(|float: Int| float.top())
            }
            _ => self.word(argument),
        };
        let inputs: Vec<Operand> = arguments.iter().map(input).try_collect()?;
        let outputs = self.operation(operation, &inputs);
        Ok(if outputs.is_empty() { smallvec![] } else { fitted(outputs, self.checked_words(result)?) })
    }
}
