//! How ranks agree: on which call they make, and on whether it has failed.
//!
//! An operation is a series of *rounds*. In each, every rank sends every other one message, which starts with its state
//! and a mark for what it is doing. So all ranks see the same states and marks, and either all go on or all stop with the
//! same error. Work that can fail hands its `Result` to the next round, and never returns between two.

use crate::{Cluster, wire};
use impel::{Element, Error, Result};
use std::{
    any::{TypeId, type_name},
    cmp::Reverse,
    hash::{DefaultHasher, Hash, Hasher},
    panic::{AssertUnwindSafe, catch_unwind},
};

/// The first byte of a message. Values follow the mark of a rank that is well, and otherwise text.
const WELL: u8 = 0;
const FAILED: u8 = 1;
const LEFT: u8 = 2;

/// One call that all ranks make together.
pub struct Operation<'c> {
    pub cluster: &'c Cluster,
    name: &'static str,
    types: &'static str,
    argument: Option<usize>,
    /// Of all the above, and of the rounds so far.
    hasher: DefaultHasher,
}

impl Cluster {
    /// Starts an operation. All ranks must give the same `Types`: those of its items, operator and key.
    pub(crate) fn begin<Types: 'static>(&self, name: &'static str) -> Operation<'_> {
        let mut hasher = DefaultHasher::new();
        (name, TypeId::of::<Types>()).hash(&mut hasher);
        Operation { cluster: self, name, types: type_name::<Types>(), argument: None, hasher }
    }

    /// Answers each round with the reason, until all ranks have left. Its mark is how long it has been away.
    pub(crate) fn leave(&self, reason: &str) {
        let has_left = |bytes: &Vec<u8>| Message::read(bytes).state == LEFT;
        let all_have_left = |rounds| self.trade_same(&Message::text(LEFT, rounds, reason)).iter().all(has_left);
        if self.link.check_open().is_ok() {
            (0..u64::MAX).any(all_have_left);
        }
    }

    fn trade(&self, messages: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let bytes = messages.iter().map(Vec::len).sum::<usize>() - messages[self.rank()].len();
        self.note_sent(bytes, self.size() - 1, 0);
        self.link.trade(messages)
    }

    fn trade_same(&self, message: &[u8]) -> Vec<Vec<u8>> {
        self.trade(vec![message.to_vec(); self.size()])
    }
}

impl Operation<'_> {
    /// Adds a number that all ranks must give alike.
    pub fn with_argument(mut self, argument: usize) -> Self {
        argument.hash(&mut self.hasher);
        Self { argument: Some(argument), ..self }
    }

    /// Passes a rank's own result on if all ranks have one.
    pub fn agree<R>(&mut self, own: Result<R>) -> Result<R> {
        self.all_gather(own.as_ref().map(drop).map_err(Error::clone))?;
        own
    }

    /// The value of each rank.
    pub fn all_gather<T: Element>(&mut self, own: Result<T>) -> Result<Vec<T>> {
        let for_each_rank = own.map(|value| vec![vec![value]; self.cluster.size()]);
        Ok(self.all_to_all(for_each_rank)?.concat())
    }

    /// Sends each rank its values, and returns those from each.
    pub fn all_to_all<T: Element>(&mut self, own: Result<Vec<Vec<T>>>) -> Result<Vec<Vec<T>>> {
        self.cluster.link.check_open()?;
        (TypeId::of::<T>(), size_of::<T>()).hash(&mut self.hasher);
        let mark = self.hasher.finish();
        let encode = |values: &Vec<T>| {
            let mut message = Message::start(WELL, mark);
            wire::encode(values, &mut message);
            message
        };
        let received = match own {
            Ok(values) => self.cluster.trade(values.iter().map(encode).collect()),
            Err(error) => self.cluster.trade_same(&Message::text(FAILED, mark, &error.to_string())),
        };
        self.check(&received)?;
        // SAFETY: all ranks are well and have the same mark, which covers the type.
        Ok(received.iter().map(|bytes| unsafe { wire::decode(Message::read(bytes).body) }).collect())
    }

    /// Fails unless all ranks are in this round and well.
    fn check(&self, received: &[Vec<u8>]) -> Result<()> {
        let messages = || received.iter().map(|bytes| Message::read(bytes)).enumerate();
        // Of those that have left, the first to go explains the others.
        let none_has = |state| {
            let unwell = messages().filter(|(_, message)| message.state == state);
            let first = unwell.min_by_key(|(_, message)| Reverse(message.mark));
            first.map_or(Ok(()), |(rank, message)| Err(Error::on_rank(rank, String::from_utf8_lossy(message.body))))
        };
        none_has(LEFT)?;
        let first = Message::read(&received[0]).mark;
        if let Some((rank, _)) = messages().find(|(_, message)| message.mark != first) {
            return Err(self.difference(rank));
        }
        none_has(FAILED)
    }

    /// Has the ranks tell each other what they called.
    fn difference(&self, rank: usize) -> Error {
        let argument = self.argument.map_or(String::new(), |argument| format!("({argument})"));
        let types = if self.types == "()" { String::new() } else { format!(" for `{}`", self.types) };
        let calls = self.cluster.trade_same(format!("`{}{argument}`{types}", self.name).as_bytes());
        let (odd, first) = (String::from_utf8_lossy(&calls[rank]), String::from_utf8_lossy(&calls[0]));
        let message = match odd == first {
            true => format!("it called {odd} with another closure than rank 0, or is another program"),
            false => format!("it called {odd}, but rank 0 called {first}"),
        };
        Error::on_rank(rank, format!("{message}; all ranks must make the same calls in the same order"))
    }
}

struct Message<'a> {
    state: u8,
    mark: u64,
    body: &'a [u8],
}

impl<'a> Message<'a> {
    fn start(state: u8, mark: u64) -> Vec<u8> {
        [&[state][..], &mark.to_le_bytes()].concat()
    }

    fn text(state: u8, mark: u64, text: &str) -> Vec<u8> {
        [&Self::start(state, mark), text.as_bytes()].concat()
    }

    fn read(bytes: &'a [u8]) -> Self {
        match bytes.split_first_chunk::<9>() {
            Some((&[state, ref mark @ ..], body)) => Self { state, mark: u64::from_le_bytes(*mark), body },
            None => Self { state: LEFT, mark: 0, body: b"its thread could not be started" },
        }
    }
}

/// Runs code on the host, and returns the message of its panic.
pub fn caught<R>(code: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        text.unwrap_or("no message").to_owned()
    })
}

/// Runs a user's closure on what came from a rank. All ranks run it on the same values, so a panic needs no round.
pub fn on_values_of<R>(rank: usize, closure: impl FnOnce() -> R) -> Result<R> {
    caught(closure).map_err(|message| Error::on_rank(rank, format!("a closure panicked: {message}")))
}
