#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod editing;
mod lists;
mod locating;
mod properties;
mod reading;
