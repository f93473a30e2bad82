//! Lines for the server's log, under the policy's name. Keep object contents out of them.

use crate::abi::level;
use crate::host;

pub fn debug(text: &str) {
    host::log(level::DEBUG, text);
}

pub fn info(text: &str) {
    host::log(level::INFO, text);
}

pub fn warn(text: &str) {
    host::log(level::WARN, text);
}

pub fn error(text: &str) {
    host::log(level::ERROR, text);
}
