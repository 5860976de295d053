//! The mistakes that the type system catches, with the messages that they give. `TRYBUILD=overwrite` updates them.

#[test]
fn type_errors_read_well() {
    trybuild::TestCases::new().compile_fail("tests/type_errors/*.rs");
}
