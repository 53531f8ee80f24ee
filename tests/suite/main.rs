//! The tests that span crates, in one binary so that it is linked once.

mod conformance;
mod random;
mod support;
