use std::fmt;

use serde_json::Value;

/// A place in an object. It prints as `spec.containers[0].image`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Path {
    pub fn from_keys(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).to_owned())).collect())
    }

    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn starts_with(&self, ancestor: &Path) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Whether one of the two places lies inside the other.
    pub fn overlaps(&self, other: &Path) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// The memory that a copy takes, in bytes.
    pub fn footprint(&self) -> usize {
        self.0
            .iter()
            .map(|step| size_of::<Step>() + if let Step::Key(key) = step { key.len() } else { 0 })
            .sum()
    }

    /// Returns the path as a JSON pointer (RFC 6901).
    pub fn pointer(&self) -> String {
        let token = |step: &Step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if !is_plain(key) => write!(out, "[{}]", Value::from(key.as_str()))?,
                Step::Key(key) if position == 0 => out.write_str(key)?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
    }
}

/// The keys of a lookup's field, which is written as a path is printed and has no list positions.
pub fn field_steps(field: &str) -> Result<Vec<String>, String> {
    let malformed = || {
        format!(r#"{field:?} is not a field such as spec.rules.host or metadata.labels["example.com/team"]"#)
    };
    let (mut steps, mut rest) = (Vec::new(), field);
    while steps.is_empty() || !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix("[\"") {
            let (key, after) = quoted.split_once("\"]").ok_or_else(malformed)?;
            steps.push(key.to_owned());
            rest = after;
        } else {
            let plain = if steps.is_empty() { rest } else { rest.strip_prefix('.').ok_or_else(malformed)? };
            let (key, after) = plain.split_at(plain.find(['.', '[']).unwrap_or(plain.len()));
            steps.push(is_plain(key).then(|| key.to_owned()).ok_or_else(malformed)?);
            rest = after;
        }
    }
    Ok(steps)
}

fn is_plain(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_has_only_keys() {
        assert_eq!(field_steps(r#"a.b["c.d/e"].f"#), Ok(["a", "b", "c.d/e", "f"].map(String::from).to_vec()));
        for field in ["", ".a", "a.", "a..b", "a[0]", "a[*].b", "a.b/c", r#"a["b"#, r#"a["b"]c"#] {
            assert!(field_steps(field).is_err_and(|cause| cause.contains("is not a field")), "{field}");
        }
    }

    #[test]
    fn odd_keys_are_quoted_and_escaped() {
        let path = Path::from_keys(&["metadata", "a/b~\n"]).join(Step::Index(2));
        assert_eq!(path.to_string(), r#"metadata["a/b~\n"][2]"#);
        assert_eq!(path.pointer(), "/metadata/a~1b~0\n/2");
    }
}
