//! The policy function, run natively.

mod samples;
