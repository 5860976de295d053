//! What the types of all stages share.

/// Declares the type of a stage, with a `new` that takes its fields. `Debug` leaves out those after the `;`, so that
/// it asks nothing of closures and items.
///
/// Unsafe code trusts the bounds of the method that makes a stage, so nothing else may make one. In particular a stage
/// reads items twice only from a pipeline that is `Clone`, which none is that yields a `&mut`.
macro_rules! adaptor {
    (
        $(#[$doc:meta])*
        pub struct $name:ident<$($parameter:ident $(= $default:ty)?),*> {
            $($shown:ident: $shown_type:ty),* $(; $($hidden:ident: $hidden_type:ty),*)?
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[must_use = "a pipeline is lazy and does nothing until it is consumed"]
        pub struct $name<$($parameter $(= $default)?),*> {
            $($shown: $shown_type,)*
            $($($hidden: $hidden_type,)*)?
        }

        impl<$($parameter),*> $name<$($parameter),*> {
            pub(super) fn new($($shown: $shown_type,)* $($($hidden: $hidden_type,)*)?) -> Self {
                Self { $($shown,)* $($($hidden,)*)? }
            }
        }

        impl<$($parameter),*> std::fmt::Debug for $name<$($parameter),*>
        where
            $($shown_type: std::fmt::Debug,)*
        {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                $(fields.field(stringify!($shown), &self.$shown);)*
                let hidden: &[&str] = &[$($(stringify!($hidden)),*)?];
                if hidden.is_empty() { fields.finish() } else { fields.finish_non_exhaustive() }
            }
        }
    };
}

/// Implements `DeviceIterator` for a pipeline that is always indexed.
macro_rules! read_linearly {
    ([$($parameters:tt)*] $type:ty => $item:ty, use<$($captured:tt),*>) => {
        impl<$($parameters)*> $crate::iter::DeviceIterator for $type {
            type Item = $item;
            type Level = $crate::iter::level::Indexed;

            fn feed(
                self,
                call: &mut $crate::call::Call,
            ) -> $crate::Result<impl impel_kernels::pass::Feed<Item = $item> + use<$($captured),*>> {
                $crate::iter::IndexedDeviceIterator::source(self, call).map(impel_kernels::feed::Linear)
            }
        }
    };
}

pub(super) use {adaptor, read_linearly};
