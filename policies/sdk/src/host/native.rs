use std::cell::RefCell;
use std::ops::Range;

use serde_json::{Value, json};

use crate::abi::{Action, Edit, NOWHERE, Path, Step, action, code, field_steps, form, kind, report, root};
use crate::testing::{Finding, Verdict};

/// One evaluation. A handle is a position in `places`, and a place is a path into `input`.
#[derive(Default)]
pub(crate) struct Session {
    pub input: Value,
    pub resources: Vec<Value>,
    pub places: Vec<Path>,
    pub edits: Vec<Edit>,
    pub verdict: Verdict,
}

thread_local! {
    pub(crate) static SESSION: RefCell<Session> = RefCell::default();
}

impl Session {
    fn handle(&mut self, place: Path) -> u32 {
        let kind = match place.find(&self.input) {
            None => kind::ABSENT,
            Some(Value::Null) => kind::NULL,
            Some(Value::Bool(false)) => kind::FALSE,
            Some(Value::Bool(true)) => kind::TRUE,
            Some(Value::Number(_)) => kind::NUMBER,
            Some(Value::String(_)) => kind::STRING,
            Some(Value::Array(_)) => kind::ARRAY,
            Some(Value::Object(_)) => kind::OBJECT,
        };
        self.places.push(place);
        (self.places.len() as u32) << kind::BITS | kind
    }

    fn place(&self, node: u32) -> Option<&Path> {
        self.places.get(((node >> kind::BITS) as usize).checked_sub(1)?)
    }

    fn value(&self, node: u32) -> Option<&Value> {
        self.place(node)?.find(&self.input)
    }

    fn path_in_object(&self, node: u32) -> Option<Path> {
        let steps = self.place(node)?.0.strip_prefix(&Path::from_keys(&["request", "object"]).0[..])?;
        Some(Path(steps.to_vec()))
    }

    fn child(&mut self, parent: Path, position: usize) -> Option<u32> {
        let step = match parent.find(&self.input)? {
            Value::Array(items) if position < items.len() => Step::Index(position),
            Value::Object(members) => Step::Key(members.keys().nth(position)?.clone()),
            _ => return None,
        };
        Some(self.handle(parent.join(step)))
    }

    fn sibling(&mut self, node: u32) -> Option<u32> {
        let mut parent = self.place(node)?.clone();
        let position = match parent.0.pop()? {
            Step::Index(index) => index,
            Step::Key(key) => {
                parent.find(&self.input)?.as_object()?.keys().position(|other| *other == key)?
            }
        };
        self.child(parent, position + 1)
    }

    fn read(&self, wanted: u32, node: u32) -> Option<String> {
        match (wanted, self.value(node)) {
            (form::PATH, _) => self.path_in_object(node).map(|path| path.to_string()),
            (form::KEY, _) => match self.place(node)?.0.last()? {
                Step::Key(key) => Some(key.clone()),
                Step::Index(_) => None,
            },
            (form::TEXT, Some(Value::String(text))) => Some(text.clone()),
            (form::TEXT, Some(Value::Number(number))) => Some(number.to_string()),
            (form::JSON, value) => Some(value.unwrap_or(&Value::Null).to_string()),
            _ => None,
        }
    }
}

pub(crate) fn root(which: u32) -> u32 {
    let keys: &[&str] = match which {
        root::OBJECT => &["request", "object"],
        root::OLD_OBJECT => &["request", "oldObject"],
        root::REQUEST => &["request"],
        root::SETTINGS => &["settings"],
        _ => &["cluster"],
    };
    SESSION.with_borrow_mut(|session| session.handle(Path::from_keys(keys)))
}

pub(crate) fn get(node: u32, key: &str) -> u32 {
    SESSION.with_borrow_mut(|session| match session.place(node) {
        Some(place) => session.handle(place.join(Step::Key(key.to_owned()))),
        None => NOWHERE,
    })
}

pub(crate) fn first(node: u32) -> u32 {
    SESSION.with_borrow_mut(|session| session.child(session.place(node)?.clone(), 0)).unwrap_or(NOWHERE)
}

pub(crate) fn next(node: u32) -> u32 {
    SESSION.with_borrow_mut(|session| session.sibling(node)).unwrap_or(NOWHERE)
}

pub(crate) fn read_into(form: u32, node: u32, buffer: &mut [u8]) -> usize {
    let text = SESSION.with_borrow(|session| session.read(form, node)).unwrap_or_default();
    let copied = text.len().min(buffer.len());
    buffer[..copied].copy_from_slice(&text.as_bytes()[..copied]);
    text.len()
}

pub(crate) fn lookup(query: &str) -> u32 {
    let query: Value = serde_json::from_str(query).expect("the SDK writes valid queries");
    let key = query["key"].as_str().map(|key| field_steps(key).expect("the policy names a valid key"));
    let wanted = |object: &&Value| {
        ["apiVersion", "kind"].iter().all(|key| object[key] == query[key])
            && key.as_ref().is_none_or(|steps| has_at(object, steps, &query["value"]))
            && ["namespace", "name"]
                .iter()
                .all(|key| query[key].is_null() || object["metadata"][key] == query[key])
    };
    SESSION.with_borrow_mut(|session| {
        let mut found = session.resources.iter().filter(wanted);
        let result = if query["name"].is_null() {
            Some(json!(found.collect::<Vec<_>>()))
        } else {
            found.next().cloned()
        };
        let Some(result) = result else { return NOWHERE };
        let slot = format!("lookup {}", session.places.len());
        session.input[&slot] = result;
        session.handle(Path::from_keys(&[&slot]))
    })
}

fn has_at(within: &Value, steps: &[String], wanted: &Value) -> bool {
    match (within, steps) {
        (Value::Array(items), _) => items.iter().any(|item| has_at(item, steps, wanted)),
        (_, []) => within == wanted && !within.is_null(),
        (_, [step, rest @ ..]) => has_at(&within[step], rest, wanted),
    }
}

pub(crate) fn edit(action: u32, node: u32, json: &str) {
    let value = || serde_json::from_str(json).expect("the SDK writes valid JSON");
    let action = match action {
        action::SET => Action::Set(value()),
        action::REMOVE => Action::Remove,
        action::APPEND => Action::Append(value()),
        _ => Action::InsertBefore(value()),
    };
    SESSION.with_borrow_mut(|session| {
        let path = session.path_in_object(node).expect("only the request's object can be edited");
        session.edits.push(Edit { path, action });
    });
}

pub(crate) fn report(kind: u32, node: u32, span: Range<usize>, code: &str, text: &str) {
    let code = match code::parse(code.as_bytes()) {
        Ok(code) => code,
        Err(cause) => return fail(cause),
    };
    SESSION.with_borrow_mut(|session| {
        let value = match session.value(node) {
            Some(Value::String(text)) if !span.is_empty() => text[span].to_owned(),
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        };
        let path = session.path_in_object(node).unwrap_or_default().to_string();
        let findings = match kind {
            report::DENY => &mut session.verdict.denials,
            report::WARN => &mut session.verdict.warnings,
            _ => &mut session.verdict.explanations,
        };
        findings.push(Finding { path, value, message: text.to_owned() });
        session.verdict.codes.extend(code);
    });
}

pub(crate) fn log(_level: u32, text: &str) {
    eprintln!("{text}");
}

pub(crate) fn fail(text: &str) {
    SESSION.with_borrow_mut(|session| session.verdict.failure = Some(text.to_owned()));
}
