//! Ranks that are threads of one process. Each copies its items straight from the others' devices.

use super::{Route, partners};
use impel::{DeviceVec, Element, Result};
use std::{
    any::Any,
    ops::Range,
    sync::{
        Arc,
        mpsc::{Receiver, Sender, channel},
    },
};

type Parcel = Box<dyn Any + Send>;

/// A channel to and from each rank.
pub struct Threads {
    rank: usize,
    to: Vec<Sender<Parcel>>,
    from: Vec<Receiver<Parcel>>,
}

impl Threads {
    /// The end of each rank.
    pub fn connect(size: usize) -> Vec<Self> {
        let mut ends: Vec<_> = (0..size).map(|rank| Self { rank, to: Vec::new(), from: Vec::new() }).collect();
        for from in 0..size {
            for to in 0..size {
                let (sender, receiver) = channel();
                ends[from].to.push(sender);
                ends[to].from.push(receiver);
            }
        }
        ends
    }

    fn send(&self, to: usize, parcel: impl Any + Send) {
        // A rank that is not there shows when its own message is missing.
        _ = self.to[to].send(Box::new(parcel));
    }

    fn receive<P: Any>(&self, from: usize) -> Option<P> {
        Some(*self.from[from].recv().ok()?.downcast().expect("the ranks are in step"))
    }

    pub fn trade(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        messages.into_iter().enumerate().for_each(|(to, message)| self.send(to, message));
        (0..self.from.len()).map(|from| self.receive(from).unwrap_or_default()).collect()
    }

    pub fn move_items<T: Element>(
        &self,
        items: &Arc<DeviceVec<T>>,
        target: &mut DeviceVec<T>,
        route: &Route,
    ) -> (usize, Result<()>) {
        let (mut messages, mut outcome) = (0, Ok(()));
        for (to, _) in partners(self.rank, self.to.len()).filter(|&(to, _)| !route.sent[to].is_empty()) {
            self.send(to, (items.clone(), route.sent[to].clone()));
            messages += 1;
        }
        for (_, from) in partners(self.rank, self.to.len()).filter(|&(_, from)| !route.received[from].is_empty()) {
            let (items, part): (Arc<DeviceVec<T>>, Range<usize>) = self.receive(from).expect("it has just agreed");
            outcome = outcome.and_then(|()| route.copy(&items, part, target, from));
        }
        (messages, outcome)
    }
}
