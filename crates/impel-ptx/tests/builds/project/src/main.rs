#![forbid(unsafe_code)]

impel::kernels!();

fn main() {
    project::plain();
    project::inlined();
    project::generic::<300_001>();
    #[cfg(debug_assertions)]
    project::expect(300_002, |x| x ^ 300_002);
    project::expect(300_003, |x| x ^ 300_003);
    project::expect(300_004, |x| helper::old_panic(x) ^ 300_004);
    println!("launched");
}
