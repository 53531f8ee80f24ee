//! The edge between Rust and translated code, and the only unsafe code in the toolchain.
#![allow(unsafe_code)]

use std::ffi::c_void;

use adf::Width;
use adf::operation::Primitive;
use cranelift_codegen::ir::{AbiParam, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;
use smallvec::SmallVec;

use crate::console::Console;
use crate::profile::Profile;
use crate::state::State;

/// What translated code is given. Its first argument points to this.
#[repr(C)]
pub(super) struct Frame {
    pub slots: *mut u64,
    pub edge_counts: *mut u64,
    /// The start of each memory's mapping.
    pub memories: *const *mut u8,
    pub console: *mut c_void,
    pub cycle: u64,
    /// The last cycle count at which a bounded translation may go round a loop again.
    pub last_start: u64,
}

/// What translated code returns in place of an exit's index when a check fails.
pub(super) const FAULT: i64 = -1;

pub(super) struct Backend {
    /// Present until dropped.
    module: Option<JITModule>,
}

/// It must not be called after its [`Backend`] is gone, or on another simulator's state.
pub(super) struct Code {
    function: unsafe extern "C" fn(*mut Frame) -> i64,
}

impl Backend {
    pub fn new() -> Option<Self> {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_verifier", verify),
            ("is_pic", "false"),
            ("use_colocated_libcalls", "false"),
        ] {
            flags.set(name, value).expect("Cranelift has this setting");
        }
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        // Slots and memories are read as little-endian words through 64-bit pointers.
        let is_suitable = isa.pointer_type() == types::I64 && cfg!(target_endian = "little");
        is_suitable.then(|| Self {
            module: Some(JITModule::new(JITBuilder::with_isa(isa, cranelift_module::default_libcall_names()))),
        })
    }

    pub fn compile<T>(&mut self, translate: impl FnOnce(&mut FunctionBuilder) -> T) -> (Code, T) {
        let module = self.module.as_mut().expect("present until dropped");
        let mut context = module.make_context();
        context.func.signature.params.push(AbiParam::new(types::I64));
        context.func.signature.returns.push(AbiParam::new(types::I64));
        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let exits = translate(&mut builder);
        builder.seal_all_blocks();
        builder.finalize(module.target_config());

        let id = module.declare_anonymous_function(&context.func.signature).expect("the signature is valid");
        module.define_function(id, &mut context).expect("the translator emits valid code");
        module.finalize_definitions().expect("the code refers to no symbol");
        // SAFETY: the function was just compiled with this signature, in the host's convention.
        let function = unsafe {
            std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut Frame) -> i64>(module.get_finalized_function(id))
        };
        (Code { function }, exits)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        // SAFETY: the `Jit` that owns this also owns every `Code` made from it, and is going too.
        self.module.take().into_iter().for_each(|module| unsafe { module.free_memory() });
    }
}

impl Code {
    /// Returns the index of the exit taken, unless a check failed.
    pub fn call(
        &self,
        state: &mut State,
        profile: &mut Profile,
        console: &mut Console,
        last_start: u64,
    ) -> Option<usize> {
        let mappings = state
            .memories
            .values_mut()
            .map(|memory| memory.mapping.as_mut().map_or(std::ptr::null_mut(), |it| it.as_mut_ptr()));
        let memories: SmallVec<[*mut u8; 4]> = mappings.collect();
        assert!(!memories.contains(&std::ptr::null_mut()), "translated code needs every memory mapped");
        let mut frame = Frame {
            slots: state.slots.as_mut_ptr(),
            edge_counts: profile.counts.values_mut().into_slice().as_mut_ptr(),
            memories: memories.as_ptr(),
            console: std::ptr::from_mut(console).cast(),
            cycle: state.cycle,
            last_start,
        };
        // SAFETY: the code touches slots and edges that existed when it was translated, and
        // neither list shrinks; its tables belong to the decoded program; and it checks each
        // address against the size of its mapping first.
        let exit = unsafe { (self.function)(&mut frame) };
        state.cycle = frame.cycle;
        usize::try_from(exit).ok()
    }
}

/// Returns 1 if the run can go on.
pub(super) extern "C" fn put_byte(console: *mut c_void, byte: u64) -> u64 {
    // SAFETY: translated code passes on `Frame::console`, which `call` holds exclusively.
    let console = unsafe { &mut *console.cast::<Console>() };
    console.put(byte as u8).into()
}

pub(super) extern "C" fn get_byte(console: *mut c_void) -> u64 {
    // SAFETY: as for `put_byte`.
    unsafe { &mut *console.cast::<Console>() }.get()
}

/// For the primitives that are too rare or too intricate to be worth host instructions.
pub(super) extern "C" fn apply(primitive: Primitive, bits: u64, a: u64, b: u64) -> u64 {
    primitive.apply(Width::clamped(bits as u32), a, b)
}
