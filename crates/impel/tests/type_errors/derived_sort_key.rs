#![forbid(unsafe_code)]

use impel::prelude::*;

#[derive(Clone, Copy, Element, SortKey)]
enum Shape {
    Point,
    Circle(f32),
}

#[derive(Clone, Copy, Element)]
struct Unordered(u8);

#[derive(Clone, Copy, Element, SortKey)]
struct Row<T>(u8, T);

fn main() {
    Device::cpu().upload(&[Row(1, Unordered(2))]).unwrap().sort().unwrap();
}
