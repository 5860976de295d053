//! Finds data races in device memory, by the release and acquire patterns of the PTX memory model.
//!
//! A fence and then a post in one thread release all that happens before the fence. A peek that sees the post, and then
//! a fence in the same thread, acquire it. Barriers spread what a thread has acquired.

use crate::order::{Stamp, View, access_name};
use rustc_hash::FxHashMap;
use std::{ops::Range, rc::Rc};

/// Accesses are filed by lines of this many bytes, one bit of a mask for each.
const LINE: usize = u64::BITS as usize;

/// A set of releases, by their numbers.
#[derive(Clone, Default)]
pub struct Releases(Option<Rc<Vec<u64>>>);

impl Releases {
    fn contains(&self, number: usize) -> bool {
        self.0.as_ref().and_then(|bits| bits.get(number / 64)).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }

    fn words_mut(&mut self, at_least: usize) -> &mut [u64] {
        let bits = Rc::make_mut(self.0.get_or_insert_default());
        bits.resize(bits.len().max(at_least), 0);
        bits
    }

    fn insert(&mut self, number: usize) {
        self.words_mut(number / 64 + 1)[number / 64] |= 1 << (number % 64);
    }

    fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => *self = other.clone(),
            (Some(ours), Some(theirs)) if Rc::ptr_eq(ours, theirs) => {}
            (_, Some(theirs)) => self.words_mut(theirs.len()).iter_mut().zip(&**theirs).for_each(|(a, b)| *a |= b),
        }
    }
}

/// What one thread knows of other blocks.
#[derive(Clone, Default)]
pub struct Knowledge {
    acquired: Releases,
    /// What its next fence will acquire.
    peeked: Releases,
    /// What happens before its last fence, in its own block and in others.
    fenced: Option<(View, Releases)>,
}

impl Knowledge {
    pub fn fence(&mut self, view: View) {
        self.acquired.join(&std::mem::take(&mut self.peeked));
        self.fenced = Some((view, self.acquired.clone()));
    }

    /// Gives each of the threads that meet at a barrier what any of them has acquired.
    pub fn share(threads: &mut [Self]) {
        let mut all = Releases::default();
        threads.iter().for_each(|thread| all.join(&thread.acquired));
        threads.iter_mut().for_each(|thread| thread.acquired = all.clone());
    }
}

struct Access {
    block: usize,
    stamp: Stamp,
    bytes: u64,
}

#[derive(Default)]
struct Line {
    reads: Vec<Access>,
    writes: Vec<Access>,
}

#[derive(Default)]
pub struct DeviceRaces {
    lines: FxHashMap<usize, Line>,
    /// For each block, the number of each of its releases and the accesses that it covers.
    releases: FxHashMap<usize, Vec<(usize, View)>>,
    release_count: usize,
    /// What the value now at each posted address releases.
    published: FxHashMap<usize, Releases>,
}

impl DeviceRaces {
    /// What a post by this thread releases.
    pub fn release(&mut self, block: usize, thread: &Knowledge) -> Releases {
        let Some((view, mut released)) = thread.fenced.clone() else { return Releases::default() };
        released.insert(self.release_count);
        self.releases.entry(block).or_default().push((self.release_count, view));
        self.release_count += 1;
        released
    }

    pub fn publish(&mut self, address: usize, released: Releases) {
        self.published.insert(address, released);
    }

    pub fn peek(&self, address: usize, thread: &mut Knowledge) {
        if let Some(released) = self.published.get(&address) {
            thread.peeked.join(released);
        }
    }

    pub fn access(
        &mut self,
        range: Range<usize>,
        write: bool,
        block: usize,
        view: View,
        thread: &Knowledge,
    ) -> Result<(), String> {
        let follows = |earlier: &Access| {
            let covers =
                |&(number, view): &(usize, View)| thread.acquired.contains(number) && view.covers(earlier.stamp);
            (earlier.block == block && view.covers(earlier.stamp))
                || self.releases.get(&earlier.block).is_some_and(|releases| releases.iter().any(covers))
        };
        for number in range.start / LINE..range.end.div_ceil(LINE) {
            let (start, end) = (range.start.max(number * LINE), range.end.min((number + 1) * LINE));
            let bytes = u64::MAX >> (LINE - (end - start)) << (start % LINE);
            let line = self.lines.entry(number).or_default();

            let reads = if write { &line.reads[..] } else { &[] };
            for (accesses, were_writes) in [(&line.writes[..], true), (reads, false)] {
                if let Some(earlier) = accesses.iter().find(|earlier| earlier.bytes & bytes != 0 && !follows(earlier)) {
                    return Err(format!(
                        "data race in device memory: no fence or barrier orders a {} of {} bytes at {:#x} after a {} \
                         by thread {} of block {}",
                        access_name(write),
                        range.len(),
                        range.start,
                        access_name(were_writes),
                        earlier.stamp.thread,
                        earlier.block,
                    ));
                }
            }

            let accesses = if write { &mut line.writes } else { &mut line.reads };
            match accesses.last_mut() {
                Some(last) if last.block == block && last.stamp == view.now => last.bytes |= bytes,
                _ => accesses.push(Access { block, stamp: view.now, bytes }),
            }
        }
        Ok(())
    }
}
