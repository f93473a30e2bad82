mod editing;
mod locating;
mod properties;
mod reading;
