//! A guest that reads an object into typed structs returns it without the fields that its types lack,
//! and that looks the same as removing them on purpose. Guests have no side effects, so the host finds
//! out by asking again about altered objects.

use std::pin::Pin;

use serde_json::{Value, json};
use wasmgate_core::{Failure, Path, Step};

/// How many distinct fields are probed. One that recurs in a list counts once.
/// Each costs up to three evaluations.
const MAX_FIELDS: usize = 32;
/// Keeps the pairing of items from going quadratic on a huge list.
const MAX_SEARCH: usize = 256;
/// A key that no type has.
const STRANGER: &str = "wasmgateUnknownField";

/// The guest's mutation of another object, if it accepts and mutates it.
pub type Answer<'a> = Pin<Box<dyn Future<Output = Result<Option<Value>, Failure>> + Send + 'a>>;
type Probe<'a> = &'a (dyn Fn(Value) -> Answer<'a> + Sync);

/// A member of a map in the original that its counterpart lacks.
struct Missing<'a> {
    old_map: Path,
    new_map: Path,
    key: &'a str,
    value: &'a Value,
}

/// Puts back into `returned` the fields that the guest's types lack. Returns the paths that stay removed.
pub async fn restore(original: &Value, returned: &mut Value, probe: Probe<'_>) -> Result<Vec<Path>, Failure> {
    let mut missing = Vec::new();
    find_missing((original, &mut Path::default()), (returned, &mut Path::default()), &mut missing);
    let (mut lost, mut missing): (Vec<_>, Vec<_>) = missing.into_iter().partition(|it| it.value.is_null());
    missing.sort_by_cached_key(Missing::field);
    let mut removed = Vec::new();
    let mut accidental = Vec::new();
    let fields: Vec<_> = missing.chunk_by(|a, b| a.field() == b.field()).collect();
    for (count, places) in fields.into_iter().enumerate() {
        let inquiry = Inquiry { original, returned, places, probe };
        let by_accident =
            count < MAX_FIELDS && (inquiry.is_unknown().await? || inquiry.is_omitted_as_empty().await?);
        accidental.extend(places.iter().map(|_| by_accident));
    }
    for (place, by_accident) in missing.into_iter().zip(accidental) {
        if by_accident { lost.push(place) } else { removed.push(place.new_path()) }
    }
    for place in lost {
        put(returned, &place.new_map, place.key, place.value.clone());
    }
    Ok(removed)
}

/// Questions about one field, in all the places where it went missing.
struct Inquiry<'a, 'p> {
    original: &'a Value,
    returned: &'a Value,
    places: &'a [Missing<'a>],
    probe: Probe<'p>,
}

impl Inquiry<'_, '_> {
    /// True if the guest notices neither a wrong type in the field nor an unknown key beside it, yet fails on
    /// wrong types in the fields that it kept. That last check tells a struct from a map that the guest
    /// filters or overwrites.
    async fn is_unknown(&self) -> Result<bool, Failure> {
        let mistype_and_add = |object: &mut Value, place: &Missing<'_>| {
            put(object, &place.old_map, place.key, mistyped(place.value));
            put(object, &place.old_map, STRANGER, json!(true));
        };
        let unnoticed = self.ask(self.places, mistype_and_add).await?;
        if unnoticed.as_ref() != Some(self.returned) {
            return Ok(false);
        }
        let mistype_kept_fields = |object: &mut Value, place: &Missing<'_>| {
            let kept =
                |key: &String| place.new_map.find(self.returned).is_some_and(|it| it.get(key).is_some());
            match object.pointer_mut(&place.old_map.pointer()) {
                Some(Value::Object(members)) if members.keys().any(kept) => {
                    for (_, member) in members.iter_mut().filter(|(key, _)| kept(key)) {
                        *member = if member.is_array() { json!(true) } else { json!([true]) };
                    }
                }
                Some(map) => *map = json!(true),
                None => {}
            }
        };
        // The places have the same type, so it is enough to alter the first.
        Ok(self.ask(&self.places[..1], mistype_kept_fields).await?.is_none())
    }

    /// Go's `omitempty` drops `false`, `0` and `""`, although `automountServiceAccountToken: false` is not
    /// the default. Such a field comes back once it has another value.
    async fn is_omitted_as_empty(&self) -> Result<bool, Failure> {
        let first = self.places[0].value;
        let pairs = [(json!(false), json!(true)), (json!(0), json!(1)), (json!(""), json!("a"))];
        let filled = pairs.into_iter().find(|(empty, _)| empty == first).map(|(_, filled)| filled);
        let Some(filled) = filled.filter(|_| self.places.iter().all(|place| place.value == first)) else {
            return Ok(false);
        };
        let fill = |object: &mut Value, at: &Missing<'_>| put(object, &at.old_map, at.key, filled.clone());
        let Some(answer) = self.ask(self.places, fill).await? else { return Ok(false) };
        Ok(self.places.iter().all(|place| place.new_path().find(&answer) == Some(&filled)))
    }

    /// Asks about the original with each of these places altered.
    fn ask(&self, places: &[Missing<'_>], alter: impl Fn(&mut Value, &Missing<'_>)) -> Answer<'_> {
        let mut object = self.original.clone();
        places.iter().for_each(|place| alter(&mut object, place));
        (self.probe)(object)
    }
}

impl Missing<'_> {
    /// The field's path without list indexes.
    fn field(&self) -> Vec<Step> {
        self.new_path().0.into_iter().filter(|step| matches!(step, Step::Key(_))).collect()
    }

    fn new_path(&self) -> Path {
        self.new_map.join(Step::Key(self.key.to_owned()))
    }
}

fn mistyped(value: &Value) -> Value {
    if value.is_boolean() { json!([true]) } else { json!(true) }
}

fn put(object: &mut Value, map: &Path, key: &str, value: Value) {
    if let Some(Value::Object(members)) = object.pointer_mut(&map.pointer()) {
        members.insert(key.to_owned(), value);
    }
}

fn find_missing<'a>(
    (old, old_path): (&'a Value, &mut Path),
    (new, new_path): (&Value, &mut Path),
    missing: &mut Vec<Missing<'a>>,
) {
    let mut pairs = Vec::new();
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                match new.get(key) {
                    Some(kept) => pairs.push((value, Step::Key(key.clone()), kept, Step::Key(key.clone()))),
                    None => missing.push(Missing {
                        old_map: old_path.clone(),
                        new_map: new_path.clone(),
                        key,
                        value,
                    }),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let items = origins(old, new).into_iter().enumerate().filter_map(|(to, from)| Some((from?, to)));
            pairs.extend(items.map(|(from, to)| (&old[from], Step::Index(from), &new[to], Step::Index(to))));
        }
        _ => {}
    }
    for (old, old_step, new, new_step) in pairs {
        old_path.0.push(old_step);
        new_path.0.push(new_step);
        find_missing((old, old_path), (new, new_path), missing);
        old_path.0.pop();
        new_path.0.pop();
    }
}

/// For each new item, the old one that it came from: one that holds all of it, else one of the same
/// name, else a nameless one in the same position of a list that kept its length.
fn origins(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let holds = |from: usize, to: usize| is_within(&new[to], &old[from]);
    let same_name =
        |from: usize, to: usize| old[from].get("name").is_some() && old[from]["name"] == new[to]["name"];
    let in_place = |from, to: usize| from == to && old.len() == new.len() && new[to].get("name").is_none();
    let mut origins = vec![None; new.len()];
    let mut taken = vec![false; old.len()];
    for fits in [&holds as &dyn Fn(usize, usize) -> bool, &same_name, &in_place] {
        for (to, origin) in origins.iter_mut().enumerate().filter(|(_, origin)| origin.is_none()) {
            let mut nearby = (to.saturating_sub(MAX_SEARCH / 2)..old.len()).take(MAX_SEARCH);
            *origin = nearby.find(|from| !taken[*from] && fits(*from, to));
            if let Some(from) = *origin {
                taken[from] = true;
            }
        }
    }
    origins
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| is_within(part, whole)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(part, whole)| is_within(part, whole))
        }
        _ => part == whole,
    }
}
