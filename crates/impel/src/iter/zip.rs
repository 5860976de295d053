//! Pipelines side by side.

use super::{IndexedDeviceIterator, IntoDeviceIterator, adaptor::read_linearly};
use crate::{Error, Result, call::Call};
use impel_kernels::{for_each_tuple, source::Source};

/// A tuple of pipelines as a pipeline of tuples: see [`IndexedOps::zip`](super::IndexedOps::zip).
#[derive(Clone, Debug)]
#[must_use = "a pipeline is lazy and does nothing until it is consumed"]
pub struct Zip<T>(pub(super) T);

macro_rules! zip {
    ($(($type:ident $i:tt))*) => {
        impl<$($type: IntoDeviceIterator<Iter: IndexedDeviceIterator>),*> IntoDeviceIterator for ($($type,)*) {
            type Item = ($($type::Item,)*);
            type Iter = Zip<($($type::Iter,)*)>;

            fn into_device_iter(self) -> Self::Iter {
                Zip(($(self.$i.into_device_iter(),)*))
            }
        }

        read_linearly!([$($type: IndexedDeviceIterator),*] Zip<($($type,)*)> => ($($type::Item,)*), use<$($type),*>);

        impl<$($type: IndexedDeviceIterator),*> IndexedDeviceIterator for Zip<($($type,)*)> {
            fn source(self, call: &mut Call) -> Result<impl Source<Item = ($($type::Item,)*)> + use<$($type),*>> {
                let sources = ($(self.0.$i.source(call)?,)*);
                $(Error::unless_equal(sources.0.len(), sources.$i.len())?;)*
                Ok(sources)
            }
        }
    };
}
for_each_tuple!(zip);
