//! The kernels of one context. The driver compiles each from its PTX when it is first launched.

use super::{
    api,
    context::{CudaContext, despite_captures},
    status,
};
use crate::{
    Error, Result,
    backend::{driver::Launch, registry},
};
use cust::sys::{
    CUfunction, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUjit_option::*, CUmodule,
};
use impel_kernels::tuning::{Architecture, Limits};
use std::{
    borrow::Cow,
    collections::{HashMap, hash_map::Entry},
    ffi::{CString, c_int},
    ptr,
    sync::{Arc, Mutex, PoisonError, RwLock, Weak},
};

/// The shared memory that a launch may have without asking for more.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;
const LOG_BYTES: usize = 16 << 10;

/// A kernel that is ready to launch, for as long as its [`Modules`] lives.
#[derive(Clone, Copy)]
pub struct Function {
    pub function: CUfunction,
    pub can_fail: bool,
    shared_bytes: usize,
    module: CUmodule,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

pub struct Modules {
    /// Whether its kernels wait for earlier work by themselves, and so may be launched before that has ended.
    pub overlaps: bool,
    processor_threads: usize,
    context: CudaContext,
    kernels: RwLock<HashMap<u64, Function>>,
}

impl Modules {
    /// The modules that every device on this context shares. Each must drop them before it lets go of the context.
    pub fn of(context: CudaContext, &Limits { architecture, processor_threads, .. }: &Limits) -> Arc<Self> {
        static ALL: Mutex<Vec<(CudaContext, Weak<Modules>)>> = Mutex::new(Vec::new());
        let overlaps = matches!(architecture, Architecture::Sm(90..)) && api::can_overlap();
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, modules)| modules.strong_count() > 0);
        all.iter().filter(|(other, _)| *other == context).find_map(|(_, modules)| modules.upgrade()).unwrap_or_else(
            || {
                let modules = Arc::new(Self { overlaps, processor_threads, context, kernels: RwLock::default() });
                all.push((context, Arc::downgrade(&modules)));
                modules
            },
        )
    }

    /// The kernel of a launch, with room for its shared memory.
    #[inline]
    pub fn kernel(&self, launch: &Launch) -> Result<Function> {
        let known = self.kernels.read().unwrap_or_else(PoisonError::into_inner).get(&launch.id).copied();
        match known {
            Some(kernel) if launch.grid.shared_bytes <= kernel.shared_bytes => Ok(kernel),
            _ => despite_captures(|| self.prepare(launch, known)),
        }
    }

    #[cold]
    fn prepare(&self, launch: &Launch, known: Option<Function>) -> Result<Function> {
        let _bound = self.context.bind()?;
        // Compiling takes long, so it holds no lock. Two threads may then both do it.
        let loaded = known.map_or_else(|| load(launch, self.overlaps, self.processor_threads), Ok)?;
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        let kernel = match kernels.entry(launch.id) {
            Entry::Vacant(entry) => entry.insert(loaded),
            Entry::Occupied(entry) => entry.into_mut(),
        };
        if kernel.module != loaded.module {
            // SAFETY: another thread's module came first, so nobody has seen this one.
            unsafe { api::unload_module(loaded.module) }?;
        }

        // Under the lock the limit only rises, so it also suffices for launches that other threads are about to make.
        let bytes = launch.grid.shared_bytes;
        if bytes > kernel.shared_bytes {
            let (attribute, value) = (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as c_int);
            // SAFETY: the function's module is loaded.
            unsafe { api::set_function_attribute(kernel.function, attribute, value) }
                .map_err(|error| status::of_kernel(error, launch.type_name, ""))?;
            kernel.shared_bytes = bytes;
        }
        Ok(*kernel)
    }
}

impl Drop for Modules {
    fn drop(&mut self) {
        let Ok(_bound) = self.context.bind() else { return };
        for kernel in self.kernels.get_mut().unwrap_or_else(PoisonError::into_inner).values() {
            // SAFETY: each device waits for its stream before it drops its modules.
            _ = unsafe { api::unload_module(kernel.module) };
        }
    }
}

/// The same kernel for compute capability 9.0 and up. It may start as soon as the blocks before it have exited, and first
/// waits until their stores are visible. In a plain launch that does nothing.
///
/// To let the next kernel start any earlier (`griddepcontrol.launch_dependents`) made loops slower on an H100.
fn overlapping(ptx: &str) -> String {
    let body = ptx.find(".entry").and_then(|entry| Some(entry + ptx[entry..].find('{')? + 1)).unwrap_or(0);
    let (head, body) = ptx.split_at(body);
    let head = head.replacen(".version 7.7", ".version 7.8", 1).replacen(".target sm_75", ".target sm_90", 1);
    [&head, " griddepcontrol.wait;", body].concat()
}

/// The same kernel, asking for no more blocks than a multiprocessor has threads for. The assembler would ignore a larger
/// number, and leave the registers without any cap.
fn within_threads(ptx: &str, processor_threads: usize) -> Cow<'_, str> {
    const BLOCKS: &str = ".minnctapersm ";
    let number = |directive| ptx.split_once(directive)?.1.split([',', '\n']).next()?.parse::<usize>().ok();
    match number(".maxntid ").map(|threads| processor_threads / threads).zip(number(BLOCKS)) {
        Some((most, asked)) if asked > most => {
            ptx.replacen(&format!("{BLOCKS}{asked}"), &format!("{BLOCKS}{most}"), 1).into()
        }
        _ => ptx.into(),
    }
}

fn load(launch: &Launch, overlaps: bool, processor_threads: usize) -> Result<Function> {
    let image =
        registry::find(launch.id).ok_or_else(|| Error::MissingKernel { kernel: launch.type_name.to_owned() })?;
    let ptx = within_threads(image.ptx, processor_threads);
    let ptx = if overlaps { overlapping(&ptx).into() } else { ptx };
    let [ptx, name] = [&*ptx, image.name].map(|text| CString::new(text).expect("PTX holds no NUL"));

    let mut log = vec![0u8; LOG_BYTES];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    // The driver takes a number in the place of a pointer.
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
    let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: both texts end in NUL, each option has its value, and the log has the size given. A module without the
    // function is unloaded before anybody sees it.
    let outcome = unsafe {
        api::load_module(&mut module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr()).and_then(
            |()| api::function(&mut function, module, name.as_ptr()).inspect_err(|_| _ = api::unload_module(module)),
        )
    };
    outcome.map_err(|error| status::of_kernel(error, launch.type_name, &api::text(&log)))?;
    Ok(Function { function, can_fail: image.can_fail, shared_bytes: DEFAULT_SHARED_BYTES, module })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::driver::Grid;

    #[test]
    fn a_kernel_asks_for_no_more_threads_than_there_are() {
        // The form of the first directive depends on the version of LLVM.
        for threads in ["256", "256, 1, 1"] {
            let ptx = |blocks| format!(".entry k()\n.maxntid {threads}\n.minnctapersm {blocks}\n{{\n}}");
            assert_eq!([1024, 1536, 2048].map(|room| within_threads(&ptx(6), room).into_owned()), [4, 6, 6].map(ptx));
        }
        let unbounded = ".entry k()\n.maxntid 256\n{\n}";
        assert_eq!(within_threads(unbounded, 1024), unbounded);
    }

    #[test]
    fn a_kernel_without_ptx_is_missing() {
        extern "C-unwind" fn entry(_: *const u8) {}
        let grid = Grid { blocks: 1, threads: 32, shared_bytes: 0 };
        let launch = Launch { id: 0, type_name: "Fill", entry, argument: ptr::null(), bytes: 0, align: 1, grid };
        assert_eq!(load(&launch, false, 2048).err(), Some(Error::MissingKernel { kernel: "Fill".to_owned() }));
    }
}
