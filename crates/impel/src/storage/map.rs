//! Keys with their values, which closures look up.

use crate::{Device, DeviceVec, Element, Result};
use impel_kernels::keys::Directory;
use std::{fmt, hash::Hash};

/// One value for each of some keys, on a device: see [`collect_map`](crate::iter::KeyOps::collect_map).
///
/// [`with`](crate::iter::DeviceIterator::with) lends it to a closure as a [`MapView`]. An inner, left, semi or anti join is
/// a lookup under `filter_map`, `map` or `filter`.
///
/// ```
/// # use impel::prelude::*;
/// # let device = Device::cpu();
/// let prices = device.upload(&[('a', 30), ('b', 5)])?.iter().collect_map(i32::min)?;
/// let sales = device.upload(&[('b', 2), ('z', 7), ('a', 1)])?;
/// let revenue = sales.iter().with(&prices).filter_map(|(item, count), prices| Some(count * prices.get(&item)?)).sum()?;
/// let unknown = sales.iter().with(&prices).filter(|(item, _), prices| !prices.contains_key(item)).collect()?;
/// assert_eq!((revenue, unknown.to_vec()?), (40, vec![('z', 7)]));
/// # Ok::<(), impel::Error>(())
/// ```
#[doc(alias("static_map", "HashMap", "unordered_map"))]
pub struct DeviceMap<K, V> {
    pub(crate) entries: DeviceVec<(K, V)>,
    pub(crate) words: DeviceVec<u64>,
    pub(crate) directory: Directory,
}

impl<K: Element, V: Element> DeviceMap<K, V> {
    /// The number of keys. It never waits.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.entries.device()
    }

    /// A copy on the same device, with its keys in the same order.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { entries: self.entries.try_clone()?, words: self.words.try_clone()?, directory: self.directory })
    }
}

/// Panics where [`try_clone`](DeviceMap::try_clone) fails.
impl<K: Element, V: Element> Clone for DeviceMap<K, V> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| panic!("cannot clone a `DeviceMap`: {error}"))
    }
}

/// A [`DeviceMap`], as a closure sees it.
#[derive(Clone, Copy)]
pub struct MapView<'a, K, V> {
    pub(crate) entries: &'a [(K, V)],
    pub(crate) words: &'a [u64],
    pub(crate) directory: Directory,
}

impl<K: Element + Eq + Hash, V: Element> MapView<'_, K, V> {
    /// The value of a key.
    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<V> {
        Some(self.find(key)?.1)
    }

    /// Whether it has a key.
    #[inline(always)]
    pub fn contains_key(&self, key: &K) -> bool {
        self.index_of(key).is_some()
    }

    /// The position of a key in [`DeviceMap::iter`], which makes it a dense number for bins and buffers.
    #[inline(always)]
    pub fn index_of(&self, key: &K) -> Option<usize> {
        Some(self.find(key)?.0)
    }

    #[inline(always)]
    fn find(&self, key: &K) -> Option<(usize, V)> {
        // SAFETY: the entries are a whole vector, and a block of memory is aligned for anything.
        unsafe { self.directory.find(self.words, self.entries, key) }
    }
}

/// Any number of values for each of some keys, on a device: see
/// [`collect_multimap`](crate::iter::KeyOps::collect_multimap).
///
/// [`join`](crate::iter::KeyOps::join) pairs items with their matches, and [`with`](crate::iter::DeviceIterator::with) lends
/// it to a closure as a [`MultiMapView`].
#[doc(alias("static_multimap", "unordered_multimap"))]
pub struct DeviceMultiMap<K, V> {
    /// Where the values of each key start and end.
    pub(crate) ranges: DeviceMap<K, [usize; 2]>,
    pub(crate) values: DeviceVec<V>,
}

impl<K: Element, V: Element> DeviceMultiMap<K, V> {
    /// The number of values. It never waits.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// A copy on the same device, with its keys and values in the same order.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { ranges: self.ranges.try_clone()?, values: self.values.try_clone()? })
    }
}

/// Panics where [`try_clone`](DeviceMultiMap::try_clone) fails.
impl<K: Element, V: Element> Clone for DeviceMultiMap<K, V> {
    fn clone(&self) -> Self {
        self.try_clone().unwrap_or_else(|error| panic!("cannot clone a `DeviceMultiMap`: {error}"))
    }
}

/// A [`DeviceMultiMap`], as a closure sees it.
#[derive(Clone, Copy)]
pub struct MultiMapView<'a, K, V> {
    pub(crate) ranges: MapView<'a, K, [usize; 2]>,
    pub(crate) values: &'a [V],
}

impl<'a, K: Element + Eq + Hash, V: Element> MultiMapView<'a, K, V> {
    /// The values of a key, in the order in which they came. A key that it does not have has none.
    #[inline(always)]
    pub fn get(&self, key: &K) -> &'a [V] {
        let [start, end] = self.ranges.get(key).unwrap_or([0, 0]);
        self.values.get(start..end).unwrap_or(&self.values[..0])
    }

    /// Whether it has a key.
    #[inline(always)]
    pub fn contains_key(&self, key: &K) -> bool {
        self.ranges.contains_key(key)
    }
}

macro_rules! debug {
    ($($name:ident $(<$life:lifetime>)?: |$this:ident| $len:expr;)*) => {$(
        impl<K: Element, V: Element> fmt::Debug for $name<$($life,)? K, V> {
            fn fmt(&$this, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("len", &$len).finish_non_exhaustive()
            }
        }
    )*};
}
debug! {
    DeviceMap: |self| self.len();
    MapView<'_>: |self| self.entries.len();
    DeviceMultiMap: |self| self.len();
    MultiMapView<'_>: |self| self.values.len();
}
