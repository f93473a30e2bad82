//! Refuses an object in which a CIDR holds a placeholder that nothing will expand, or lacks a part. In this crate a
//! "token" is a placeholder such as `${POD_CIDR}`, a "slot" is a field that takes a CIDR, and a "hole" is what an
//! empty variable leaves behind, such as `10.200..0/24`.

mod container;
mod document;
mod finding;
mod name;
mod scanner;
mod scope;
mod screen;
mod slot;
mod token;
mod value;
mod walk;

use wasmgate_sdk::{Request, policy};

use crate::walk::Walk;

policy!(evaluate);

pub fn evaluate(request: Request) {
    let object = request.object();
    // Nearly every object ends here, after one pass over its text.
    let mut parts = scope::parts(object).filter(|part| screen::may_hold_cidr(&part.json())).peekable();
    if parts.peek().is_none() {
        return;
    }
    if let Some(scope) = scope::of(object) {
        let mut walk = Walk::new(object, scope);
        parts.for_each(|part| walk.part(part));
    }
}
