//! The kernels of one context. Each is loaded when it is first launched, from machine code or else from its PTX.

use super::{
    api,
    context::{CudaContext, despite_captures},
    status,
    sys::*,
};
use crate::{
    Error, Result,
    backend::{
        driver::Launch,
        registry::{self, Image},
    },
};
use impel_kernels::{
    fitted::Fitted,
    tuning::{Architecture, Limits},
};
use rayon::prelude::*;
use std::{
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
    limits: Limits,
    context: CudaContext,
    kernels: RwLock<HashMap<u64, Function>>,
}

impl Modules {
    /// The modules that every device on this context shares. Each must drop them before it lets go of the context.
    pub fn of(context: CudaContext, limits: Limits) -> Arc<Self> {
        static ALL: Mutex<Vec<(CudaContext, Weak<Modules>)>> = Mutex::new(Vec::new());
        let overlaps = matches!(limits.architecture, Architecture::Sm(90..)) && api::can_overlap();
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, modules)| modules.strong_count() > 0);
        all.iter().filter(|(other, _)| *other == context).find_map(|(_, modules)| modules.upgrade()).unwrap_or_else(
            || {
                let modules = Arc::new(Self { overlaps, limits, context, kernels: RwLock::default() });
                all.push((context, Arc::downgrade(&modules)));
                modules
            },
        )
    }

    /// The kernel of a launch, with room for its shared memory.
    #[inline]
    pub fn kernel(&self, launch: &Launch) -> Result<Function> {
        let (known, bytes, name) = (self.known(launch.id), launch.grid.shared_bytes, launch.type_name);
        match known {
            Some(kernel) if bytes <= kernel.shared_bytes => Ok(kernel),
            _ => {
                let image =
                    registry::find(launch.id).ok_or_else(|| Error::MissingKernel { kernel: name.to_owned() })?;
                despite_captures(|| self.prepare(image, name, bytes))
            }
        }
    }

    /// Loads every kernel of the program, on rayon's threads.
    pub fn load_all(&self) -> Result<()> {
        let images: HashMap<_, _> = registry::all().map(|image| (image.id, image)).collect();
        images
            .into_par_iter()
            .try_for_each(|(_, image)| despite_captures(|| self.prepare(image, image.name, 0)).map(drop))
    }

    #[inline]
    fn known(&self, id: u64) -> Option<Function> {
        self.kernels.read().unwrap_or_else(PoisonError::into_inner).get(&id).copied()
    }

    /// A driver refuses the machine code of a newer toolkit, but not the PTX.
    fn load(&self, image: &Image, name: &str) -> Result<Function> {
        let (Limits { architecture, processor_threads, .. }, overlaps) = (self.limits, self.overlaps);
        let ready = machine_code(image, architecture).and_then(|code| load_module(code, image, name).ok());
        let ptx = Fitted { ptx: image.ptx, processor_threads, overlaps };
        ready.map_or_else(|| load_module(ptx.to_string().as_bytes(), image, name), Ok)
    }

    /// Errors call the kernel by `name`.
    #[cold]
    fn prepare(&self, image: &Image, name: &str, bytes: usize) -> Result<Function> {
        let _bound = self.context.bind()?;
        // Compiling takes long, so it holds no lock. Two threads may then both do it.
        let loaded = self.known(image.id).map_or_else(|| self.load(image, name), Ok)?;
        let mut kernels = self.kernels.write().unwrap_or_else(PoisonError::into_inner);
        let kernel = match kernels.entry(image.id) {
            Entry::Vacant(entry) => entry.insert(loaded),
            Entry::Occupied(entry) => entry.into_mut(),
        };
        if kernel.module != loaded.module {
            // SAFETY: another thread's module came first, so nobody has seen this one.
            unsafe { api::unload_module(loaded.module) }?;
        }

        // Under the lock the limit only rises, so it also suffices for launches that other threads are about to make.
        if bytes > kernel.shared_bytes {
            let (attribute, value) = (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes as c_int);
            // SAFETY: the function's module is loaded.
            unsafe { api::set_function_attribute(kernel.function, attribute, value) }
                .map_err(|error| status::of_kernel(error, name, ""))?;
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

/// The image's machine code that runs on a GPU: that for the latest capability of its own generation that it reaches.
fn machine_code(image: &Image, architecture: Architecture) -> Option<&'static [u8]> {
    let Architecture::Sm(own) = architecture else { return None };
    let fitting = image.machine_code.iter().rfind(|&&(capability, _)| capability / 10 == own / 10 && capability <= own);
    fitting.map(|&(_, code)| code)
}

/// Has the driver load a module. The context is bound.
fn load_module(code: &[u8], image: &Image, kernel: &str) -> Result<Function> {
    // Machine code must be aligned.
    let mut words = vec![0u64; code.len() / size_of::<u64>() + 1];
    // SAFETY: the words have room for the bytes.
    unsafe { words.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len()) };
    let (name, mut log) = (CString::new(image.name).expect("a name holds no NUL"), vec![0u8; LOG_BYTES]);
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    // The driver takes a number in the place of a pointer.
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
    let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the code and the name end in NUL, each option has its value, and the log has the size given. A module without
    // the function is unloaded before anybody sees it.
    let outcome = unsafe {
        api::load_module(&mut module, words.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr()).and_then(
            |()| api::function(&mut function, module, name.as_ptr()).inspect_err(|_| _ = api::unload_module(module)),
        )
    };
    outcome.map_err(|error| status::of_kernel(error, kernel, &api::text(&log)))?;
    Ok(Function { function, can_fail: image.can_fail, shared_bytes: DEFAULT_SHARED_BYTES, module })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_code_runs_on_later_gpus_of_its_generation() {
        let machine_code: &[(u32, &[u8])] = &[(80, b"a"), (86, b"b"), (120, b"c")];
        let image = Image { id: 0, name: "", ptx: "", can_fail: false, panic_sites: &[], machine_code };
        let found = [75, 80, 86, 89, 90, 100, 121].map(|own| super::machine_code(&image, Architecture::Sm(own)));
        assert_eq!(found.map(|code| code.map_or(b'-', |code| code[0])), *b"-abb--c");
    }
}
