pub(crate) mod tools;
