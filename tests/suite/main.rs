//! The tests that span crates, in one binary so that it is linked once.

mod cases;
mod conformance;
mod docs;
mod examples;
mod files;
mod operations;
mod random;
mod support;
