//! The macro that compiles a crate's pipelines for the GPU.

#[cfg(all(feature = "gpu", not(all(target_os = "linux", target_arch = "x86_64"))))]
compile_error!("impel's `gpu` feature supports only x86-64 Linux");

/// Compiles this crate's pipelines to PTX. Write it once, among the items of each crate that runs a pipeline.
///
/// Without the `gpu` feature it does nothing. These variables act during the build:
///
/// | Variable | Effect |
/// |---|---|
/// | `IMPEL_ARCH=sm_90,sm_86` | Also embeds machine code for these GPUs, so that the driver need not compile. It needs `ptxas`. |
/// | `IMPEL_DUMP_PTX=FOLDER` | Writes each kernel there |
/// | `IMPEL_ALLOW_LARGE_KERNELS=1` | Silences the warning about a very large one |
///
/// ```
/// impel::kernels!();
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! kernels {
    () => {
        $crate::__kernels!();
    };
}

#[cfg(feature = "gpu")]
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    () => {
        const _: () = {
            // Has cargo rebuild the crate when one of the variables changes.
            let _ = ::core::option_env!("IMPEL_ARCH");
            let _ = ::core::option_env!("IMPEL_DUMP_PTX");
            let _ = ::core::option_env!("IMPEL_ALLOW_LARGE_KERNELS");
            let _ = ::core::option_env!("CUDA_LIBRARY_PATH");
            let _ = ::core::option_env!("CUDA_PATH");
            let _ = ::core::option_env!("CUDA_HOME");
            let _ = ::core::option_env!("CUDA_ROOT");
            type Image = $crate::__private::Image;
            #[cfg(not(miri))]
            const IMAGES: &[Image] = $crate::__private::images!();
            // Miri passes for rustc, but would run the program when asked for its bitcode.
            #[cfg(miri)]
            const IMAGES: &[Image] = &[];
            #[$crate::__private::linkme::distributed_slice($crate::__private::IMPEL_IMAGES)]
            #[linkme(crate = $crate::__private::linkme)]
            static REGISTERED: &[Image] = IMAGES;
        };
    };
}

#[cfg(not(feature = "gpu"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    () => {};
}
