//! The macro that compiles a crate's pipelines for the GPU.

#[cfg(all(feature = "cuda", not(all(target_os = "linux", target_arch = "x86_64"))))]
compile_error!("impel's `cuda` feature supports only x86-64 Linux");

/// Compiles this crate's pipelines to PTX. Write it once, among the items of each crate that runs a pipeline.
///
/// Without the `cuda` feature it does nothing. With `IMPEL_DUMP_PTX` set to a folder during the build, it also writes
/// each kernel there.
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

#[cfg(feature = "cuda")]
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    () => {
        const _: () = {
            // Has cargo rebuild the crate when the variable changes.
            let _ = ::core::option_env!("IMPEL_DUMP_PTX");
            type Image = $crate::__private::Image;
            const IMAGES: &[Image] = $crate::__private::images!();
            #[$crate::__private::linkme::distributed_slice($crate::__private::IMPEL_IMAGES)]
            #[linkme(crate = $crate::__private::linkme)]
            static REGISTERED: &[Image] = IMAGES;
        };
    };
}

#[cfg(not(feature = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    () => {};
}
