//! Refuses an object when a CIDR slot holds a token or a hole, and nothing will expand it later.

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
