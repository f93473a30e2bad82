//! The text formats of Kubernetes that both the host and policies read.

mod image;
pub mod names;
mod quantity;

pub use image::{DOCKER_HUB, Image, ImagePrefix};
pub use quantity::{Quantity, check_resource_name};
