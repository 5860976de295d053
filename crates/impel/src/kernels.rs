//! The macro that compiles a crate's pipelines for the GPU.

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
        // `inventory` names systems that older compilers do not know.
        #[allow(unexpected_cfgs)]
        const _: () = {
            // Has cargo rebuild the crate when the variable changes.
            let _ = ::core::option_env!("IMPEL_DUMP_PTX");
            type Image = $crate::__private::Image;
            const IMAGES: &[Image] = $crate::__private::images!();
            $crate::__private::inventory::submit!($crate::__private::Images(IMAGES));
        };
    };
}

#[cfg(not(feature = "cuda"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __kernels {
    () => {};
}
