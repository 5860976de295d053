//! How maps are made, read and lent.

use super::{
    CollectOps, CollectiveOps, Context, DeviceIterator, InPlaceOps, IndexedOps, IntoDeviceIterator, Iter, SortOps,
    level::Collective,
};
use crate::{DeviceMap, DeviceMultiMap, DeviceVec, Element, MapView, MultiMapView, Result, call::Call, groups};
use impel_kernels::{
    func::{SliceView, View},
    keys::{Directory, Ticket},
    simt::Machine,
};
use std::hash::Hash;

/// A map of entries whose keys differ. If they were grouped with the same seed, neighbours stay near each other, in the cache.
pub(super) fn map<K: Element + Eq + Hash, V: Element>(
    entries: DeviceVec<(K, V)>,
    seed: u64,
) -> Result<DeviceMap<K, V>> {
    let device = entries.device();
    let directory = Directory::new(seed, device.backend().limits.directory_words(entries.len()));
    let mut words = device.zeros::<u64>(directory.words())?;
    let tickets = entries.iter().with(words.as_atomic()).map(move |(key, _), words| directory.enter(words, &key));
    let order = order_of(tickets.collect()?, &mut words)?;
    Ok(DeviceMap { entries: order.iter().gather_from(&entries).collect()?, words, directory })
}

/// Completes the words of a directory, and gives for each position the entry that belongs there.
// Its kernels must be made in the crate that calls it.
#[inline]
fn order_of(tickets: DeviceVec<Ticket>, words: &mut DeviceVec<u64>) -> Result<DeviceVec<usize>> {
    words.inclusive_scan_in_place(Directory::carry)?;
    let mut order = tickets.device().zeros(tickets.len())?;
    let moves = tickets.iter().enumerate().with(&*words);
    moves.map(|(entry, ticket), words| (Directory::position(words, ticket), entry)).scatter_into(&mut order)?;
    Ok(order)
}

/// Puts the values in the order of their keys' positions in a map, which holds where those of each key lie.
pub(super) fn multimap<K: Element + Eq + Hash, V: Element>(
    (keys, mut values): (DeviceVec<K>, DeviceVec<V>),
) -> Result<DeviceMultiMap<K, V>> {
    let seed = keys.device().backend().seed(0);
    let distinct = Call::run(|call| {
        let feed = keys.iter().feed(call)?;
        groups::distinct(call, feed, seed)
    })?;
    let mut ranges = map(distinct.iter().map(|key| (key, [0, 0])).collect()?, seed)?;
    // A key that is not found has no equal. Its value goes to the end, and its range is left empty.
    let absent = ranges.len();
    let mut owners =
        keys.iter().with(&ranges).map(move |key, ranges| ranges.index_of(&key).unwrap_or(absent)).collect()?;
    drop((keys, distinct));
    (&mut owners, &mut values).sort_by_key(|row| row.0)?;
    let positions = values.device().range(0..absent);
    ranges.entries.iter_mut().zip(positions).with(&owners).for_each(|((_, range), position), owners| {
        *range = [position, position + 1].map(|bound| owners.partition_point(|&owner| owner < bound));
    })?;
    Ok(DeviceMultiMap { ranges, values })
}

impl<K: Element, V: Element> DeviceMap<K, V> {
    /// Each key with its value. The order is unspecified, and is that of [`MapView::index_of`].
    pub fn iter(&self) -> Iter<'_, (K, V)> {
        self.entries.iter()
    }
}

impl<'a, K: Element, V: Element> IntoDeviceIterator for &'a DeviceMap<K, V> {
    type Item = (K, V);
    type Iter = Iter<'a, (K, V)>;

    fn into_device_iter(self) -> Self::Iter {
        self.iter()
    }
}

impl<K: Element, V: Element> DeviceMultiMap<K, V> {
    /// Each value with its key. Those of one key are neighbours, in the order in which they came.
    pub fn iter(&self) -> impl DeviceIterator<Item = (K, V), Level = Collective> + Clone + use<'_, K, V> {
        let places = self.ranges.iter().expand(|(_, [start, end])| start..end);
        places.with(&self.values).map(|((key, _), place), values| (key, values[place]))
    }
}

/// What a kernel makes a [`MapView`] from.
#[derive(Clone, Copy)]
#[expect(unnameable_types, missing_debug_implementations)]
pub struct LentMap<'a, K, V>(SliceView<'a, (K, V)>, SliceView<'a, u64>, Directory);

impl<'a, K: Copy, V: Copy> View for LentMap<'a, K, V> {
    type Slices = MapView<'a, K, V>;

    #[inline(always)]
    fn slices<M: Machine>(&self) -> Self::Slices {
        MapView { entries: self.0.slices::<M>(), words: self.1.slices::<M>(), directory: self.2 }
    }
}

impl<'a, K: Element, V: Element> Context for &'a DeviceMap<K, V> {
    type Slices = MapView<'a, K, V>;
    type View = LentMap<'a, K, V>;

    fn view(self) -> Self::View {
        LentMap(self.entries.view(), self.words.view(), self.directory)
    }

    fn bind(self, call: &mut Call) -> Result<()> {
        (&self.entries, &self.words).bind(call)
    }

    fn undone(self) -> usize {
        (&self.entries, &self.words).undone()
    }
}

/// What a kernel makes a [`MultiMapView`] from.
#[derive(Clone, Copy)]
#[expect(unnameable_types, missing_debug_implementations)]
pub struct LentMultiMap<'a, K, V>(LentMap<'a, K, [usize; 2]>, SliceView<'a, V>);

impl<'a, K: Copy, V: Copy> View for LentMultiMap<'a, K, V> {
    type Slices = MultiMapView<'a, K, V>;

    #[inline(always)]
    fn slices<M: Machine>(&self) -> Self::Slices {
        MultiMapView { ranges: self.0.slices::<M>(), values: self.1.slices::<M>() }
    }
}

impl<'a, K: Element, V: Element> Context for &'a DeviceMultiMap<K, V> {
    type Slices = MultiMapView<'a, K, V>;
    type View = LentMultiMap<'a, K, V>;

    fn view(self) -> Self::View {
        LentMultiMap(self.ranges.view(), self.values.view())
    }

    fn bind(self, call: &mut Call) -> Result<()> {
        (&self.ranges, &self.values).bind(call)
    }

    fn undone(self) -> usize {
        (&self.ranges, &self.values).undone()
    }
}
