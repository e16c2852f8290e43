//! Each mistake in a tool gives one error, on the guilty tokens.

#[test]
fn mistakes_are_compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
