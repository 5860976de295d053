impel::kernels!();

#[test]
fn integration() {
    project::plain();
    project::expect(400_001, |x| x ^ 400_001);
}
