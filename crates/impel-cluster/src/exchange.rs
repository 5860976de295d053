//! The all-to-all of items on devices.

use crate::{operation::Operation, transport::Route};
use impel::{DeviceVec, Element, Error, Result};
use std::{ops::Range, sync::Arc};

/// A rank's items, and the part of them that goes to each rank. Parts may overlap.
pub struct Outgoing<T> {
    pub items: DeviceVec<T>,
    pub parts: Vec<Range<usize>>,
}

impl<T: Element> Outgoing<T> {
    /// All the items go to every rank.
    pub fn to_all(items: DeviceVec<T>, ranks: usize) -> Self {
        Self { parts: vec![0..items.len(); ranks], items }
    }

    /// Rank `r` gets the items from `cuts[r]` to `cuts[r + 1]`.
    pub fn cut_at(items: DeviceVec<T>, cuts: &[usize]) -> Result<Self> {
        if !cuts.is_sorted() || cuts.first() != Some(&0) || cuts.last() != Some(&items.len()) {
            return Err(Error::invalid_argument("a key or its hash was not the same each time that it was computed"));
        }
        Ok(Self { items, parts: cuts.windows(2).map(|pair| pair[0]..pair[1]).collect() })
    }
}

/// What all ranks had for this one, in their order.
pub struct Incoming<T> {
    pub items: DeviceVec<T>,
    /// The part that came from each.
    pub parts: Vec<Range<usize>>,
    /// The buffer that was sent, unless that has become `items`.
    pub spare: Option<DeviceVec<T>>,
}

/// What a rank tells another before any item moves.
#[derive(Clone, Copy, Element)]
struct Offer {
    /// The items that it has for that one.
    count: usize,
    piece_bytes: u32,
    /// Whether all its items stay with it, and go to no other. If that is so everywhere, nothing is left to agree on.
    keeps_all: bool,
}

impl Operation<'_> {
    /// Sends each rank its part. The new items are on the device of the old.
    pub fn exchange<T: Element>(&mut self, outgoing: Result<Outgoing<T>>) -> Result<Incoming<T>> {
        let (cluster, rank) = (self.cluster, self.cluster.rank());
        let offers = outgoing.as_ref().map_err(Error::clone).and_then(|Outgoing { items, parts }| {
            if cluster.size() > 1 {
                items.device().synchronize()?;
            }
            let keeps_all = parts[rank].len() == items.len()
                && parts.iter().enumerate().all(|(to, part)| to == rank || part.is_empty());
            let piece_bytes = cluster.piece_bytes.get() as u32;
            Ok(parts.iter().map(|part| vec![Offer { count: part.len(), piece_bytes, keeps_all }]).collect())
        });
        let offers = self.all_to_all(offers)?.concat();
        let counts: Vec<_> = offers.iter().map(|offer| offer.count).collect();
        let Outgoing { items, parts: sent } = outgoing?;
        if offers.iter().all(|offer| offer.keeps_all) {
            return Ok(Incoming { items, parts: end_to_end(&counts)?, spare: None });
        }
        #[cfg(feature = "mpi")]
        self.reconnect()?;
        let keeps_buffer = sent[rank] == (0..items.len())
            && counts.iter().enumerate().all(|(from, &count)| from == rank || count == 0);

        let prepared = end_to_end(&counts).and_then(|received| {
            let len = if keeps_buffer { 0 } else { received[cluster.size() - 1].end };
            let mut target = DeviceVec::with_capacity(items.device(), len)?;
            // SAFETY: the parts cover it, and it is dropped unread unless each has been written.
            unsafe { target.assume_len(len) }?;
            let piece_bytes = offers.iter().map(|offer| offer.piece_bytes as usize).min().expect("there is a rank");
            let route = Route { sent, received, piece_bytes };
            cluster.link.prepare::<T>(items.device(), &route)?;
            if !keeps_buffer {
                route.copy(&items, route.sent[rank].clone(), &mut target, rank)?;
            }
            Ok((target, route))
        });
        let (mut target, route) = self.agree(prepared)?;

        let items = Arc::new(items);
        let (messages, outcome) = cluster.link.move_items(&items, &mut target, &route);
        let count = (route.sent.iter().enumerate()).filter(|&(to, _)| to != rank).map(|(_, part)| part.len());
        let count = count.fold(0, usize::saturating_add);
        cluster.note_sent(count.saturating_mul(size_of::<T>()), messages, count);
        self.agree(outcome).inspect_err(|_| cluster.link.recover())?;

        let items = Arc::into_inner(items).expect("each rank lets go of the items before it agrees");
        let (items, spare) = if keeps_buffer { (items, None) } else { (target, Some(items)) };
        Ok(Incoming { items, parts: route.received, spare })
    }
}

/// Where parts of these lengths lie if each follows the last.
pub fn end_to_end(lengths: &[usize]) -> Result<Vec<Range<usize>>> {
    let mut end = 0usize;
    let place = |(rank, &len): (usize, &usize)| {
        let start = end;
        end = start
            .checked_add(len)
            .ok_or_else(|| Error::on_rank(rank, "with its items the length overflows `usize`"))?;
        Ok(start..end)
    };
    lengths.iter().enumerate().map(place).collect()
}

/// A rank's part of `len` items that are spread evenly. The first ranks may have one more than the others.
pub fn even_share(len: usize, rank: usize, ranks: usize) -> Range<usize> {
    let start = |rank: usize| rank * (len / ranks) + rank.min(len % ranks);
    start(rank)..start(rank + 1)
}
