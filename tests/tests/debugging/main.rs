//! What a panic tells about itself, and `impel::println!`.

mod lines;
mod panics;

impel::kernels!();
