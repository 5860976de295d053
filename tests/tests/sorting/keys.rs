//! Derived keys and `Option`s, against the order that `std` derives.

use impel::prelude::*;
use impel_tests::{Rng, assert_same, everywhere};
use std::{cmp::Reverse, fmt::Debug, marker::PhantomData};

macro_rules! keys {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element, SortKey)]
        $item
    )*};
}

keys! {
    enum Suit { Clubs, Hearts, Spades }
    enum Jumbled { High = 200, Low = -3, Next, Zero = 0 }
    #[repr(i64)]
    enum Extreme { Most = i64::MAX, Least = i64::MIN }
    #[repr(u64)]
    enum Unsigned { Most = u64::MAX, Near = u64::MAX - 2 }
    enum Only { One = 9 }
    struct Nothing;
    struct Id<T>(u16, PhantomData<T>);
    #[repr(C, packed)]
    struct Packed { tag: u8, value: i32 }
    struct Many(bool, bool, bool, bool, bool, bool, bool, bool, bool, bool, bool, bool, i8);
    struct Card<T> { suit: Suit, rank: Reverse<Option<T>>, kind: Jumbled }
}

const SUITS: [Suit; 3] = [Suit::Clubs, Suit::Hearts, Suit::Spades];
const JUMBLED: [Jumbled; 4] = [Jumbled::High, Jumbled::Low, Jumbled::Next, Jumbled::Zero];

fn cards<T>(rng: &mut Rng, len: usize, rank: impl Fn(i8) -> T) -> Vec<Card<T>> {
    let card = |word: u32| Card {
        suit: SUITS[word as usize % 3],
        rank: Reverse((word >> 8 & 3 != 0).then(|| rank((word >> 24) as i8 / 8))),
        kind: JUMBLED[(word >> 12) as usize % 4],
    };
    rng.words(len).into_iter().map(card).collect()
}

/// What unsafe code relies on: all methods agree, and the number keeps to its width.
#[track_caller]
fn assert_contract<K: SortKey + Ord + Debug>(width: u32, keys: &[K]) {
    assert_eq!(K::BITS, width);
    for (a, b) in keys.iter().flat_map(|a| keys.iter().map(move |b| (a, b))) {
        for (falling, order) in [(false, a.cmp(b)), (true, b.cmp(a))] {
            assert_eq!((a.order(b, falling), a.precedes(b, falling)), (order, order.is_lt()), "{a:?} {b:?}");
            assert_eq!(a.first_of(*b, falling), if order.is_le() { *a } else { *b });
            if width <= 128 {
                assert_eq!(a.bits(falling).cmp(&b.bits(falling)), order, "{a:?} {b:?}");
                assert_eq!(a.bits(falling).unbounded_shr(width), 0, "{a:?}");
            }
        }
    }
}

#[test]
fn keys_keep_their_contract() {
    assert_contract(2, &SUITS);
    assert_contract(8, &JUMBLED);
    assert_contract(64, &[Extreme::Most, Extreme::Least]);
    assert_contract(2, &[Unsigned::Most, Unsigned::Near]);
    assert_contract(0, &[(Only::One, Nothing)]);
    assert_contract(1, &[None, Some(Nothing)]);
    assert_contract(3, &[None, Some(None), Some(Some(false)), Some(Some(true))]);
    assert_contract(129, &[None, Some(0), Some(u128::MAX)]);
    assert_contract(
        128,
        &[None, Some((0, 0, 0, 0, [false; 7])), Some((u64::MAX, u32::MAX, u16::MAX, u8::MAX, [true; 7]))],
    );
    assert_contract(16, &[0, 7, u16::MAX].map(|id| Id::<()>(id, PhantomData)));
    assert_contract(40, &[(1, -1), (1, 0), (0, i32::MAX)].map(|(tag, value)| Packed { tag, value }));
    let many = |a, b, c| Many(a, true, false, true, false, true, b, false, true, false, true, false, c);
    assert_contract(20, &[many(true, false, -1), many(false, true, 0), many(false, true, -9), many(true, true, -9)]);
    assert_contract(19, &cards(&mut Rng::new(0), 60, |rank| rank));
    assert_contract(139, &cards(&mut Rng::new(0), 60, i128::from));
}

#[test]
fn a_derived_key_sorts_and_selects() {
    everywhere(|device| {
        for len in device.share([0, 33, 2113, 4098]) {
            let mut cards = cards(&mut device.rng(), len, |rank| rank);
            let mut x = device.upload(&cards)?;
            let best = x.iter().chunks(50).top_k(3)?;
            let expected =
                cards.chunks(50).flat_map(|row| super::sorted_by_key(row, |&card| Reverse(card)).into_iter().take(3));
            assert_same(&best.to_vec()?, expected);
            x.sort()?;
            cards.sort();
            assert_same(&x.to_vec()?, cards);
        }
        Ok(())
    });
}

#[test]
fn keys_of_no_bits_and_of_very_many() {
    everywhere(|device| {
        let mut x = device.upload(&[2u8, 3, 1])?;
        x.sort_by_key(|_| Only::One)?;
        assert_eq!(x.to_vec()?, [2, 3, 1]);
        x.sort_by_key(|&byte| [u128::from(byte); 5])?;
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn none_comes_before_any_number_and_nan_after() {
    #[derive(Clone, Copy, Debug, Element, SortKey)]
    struct Score(Option<f32>);

    everywhere(|device| {
        let scores = [Some(f32::NAN), Some(0.0), None, Some(-0.0), Some(f32::NEG_INFINITY), Some(2.0), None].map(Score);
        let (mut x, shown) = (device.upload(&scores)?, |places: [usize; 7]| format!("{:?}", places.map(|i| scores[i])));
        assert_eq!(format!("{:?}", x.iter().chunks(7).top_k(7)?.to_vec()?), shown([5, 1, 3, 4, 0, 2, 6]));
        x.sort_chunks(7)?;
        assert_eq!(format!("{:?}", x.to_vec()?), shown([2, 6, 4, 1, 3, 5, 0]));
        Ok(())
    });
}
