//! The limits that an emulator can have.

use impel_kernels::tuning::{Architecture, Limits};

/// Its tiles are tiny, so that small tests have many.
pub const TINY: Limits = Limits { architecture: Architecture::Emulator, processors: 4, ..H100 };

/// Tesla T4.
pub const T4: Limits = gpu(75, 40, 1024, [64, 64], 4);
/// GeForce RTX 3090.
pub const RTX_3090: Limits = gpu(86, 82, 1536, [99, 100], 6);
/// H100 SXM.
pub const H100: Limits = gpu(90, 132, 2048, [227, 228], 50);
/// GeForce RTX 5090.
pub const RTX_5090: Limits = gpu(120, 170, 1536, [99, 100], 96);

const fn gpu(capability: u32, processors: usize, threads: usize, shared_kib: [usize; 2], cache_mib: usize) -> Limits {
    Limits {
        architecture: Architecture::Sm(capability),
        processors,
        block_shared_bytes: shared_kib[0] << 10,
        processor_shared_bytes: shared_kib[1] << 10,
        processor_threads: threads,
        cache_bytes: cache_mib << 20,
    }
}
