//! The tests that span crates, in one binary so that it is linked once.

mod c;
mod cases;
mod conformance;
mod csmith;
mod docs;
mod examples;
mod files;
mod operations;
mod random;
mod registers;
mod support;
