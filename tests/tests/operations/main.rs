//! Storage, indexed stages, consumers and changes in place, against `std`.

mod adaptors;
mod bits;
mod consumers;
mod costly;
mod fusion;
mod in_place;
mod layouts;
mod spread;
mod storage;
mod survivors;

impel::kernels!();
