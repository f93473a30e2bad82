//! What a Rego policy is given and what it answers, by the convention that it was written for.

use base64::prelude::{BASE64_STANDARD, Engine};
use wasmgate_core::abi::kind;
use wasmgate_core::json::Node;
use wasmgate_core::{Budget, Failure, Input, Path, Reply, Report, Review, excerpt, one_line};

use super::machine::Entrypoints;
use crate::kubewarden::{flag, reason, warnings};
use crate::{LoadError, splice};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// From `input.review` and `input.parameters` to a set of violations.
    Gatekeeper,
    /// From an AdmissionReview to an AdmissionReview.
    Opa,
    /// From an AdmissionReview to a set of messages.
    OpaDeny,
}

impl Style {
    /// Chooses by the mode in Kubewarden's metadata, or else by the entrypoint's name.
    pub fn choose(entrypoints: &Entrypoints, mode: Option<&str>) -> Result<(u32, Self), LoadError> {
        let named = |rule| entrypoints.iter().filter(move |(path, _)| path.rsplit('/').next() == Some(rule));
        let mut choices =
            ["main", "violation", "deny"].into_iter().map(|rule| named(rule).collect::<Vec<_>>());
        let choice = choices.find(|found| !found.is_empty()).unwrap_or_else(|| entrypoints.iter().collect());
        let [(path, id)] = choice[..] else {
            let names: Vec<_> = entrypoints.keys().map(String::as_str).collect();
            let names = one_line(&names.join(", "), 300);
            return Err(LoadError::NotAPolicy(format!("it must have one entrypoint to run, not: {names}")));
        };
        let style = match (mode, path.rsplit('/').next()) {
            (Some("gatekeeper"), _) | (None, Some("violation")) => Self::Gatekeeper,
            (_, Some("deny")) => Self::OpaDeny,
            _ => Self::Opa,
        };
        Ok((*id, style))
    }

    pub fn interface(self) -> &'static str {
        if self == Self::Gatekeeper { "Rego (Gatekeeper)" } else { "Rego (OPA)" }
    }

    pub fn input(self, review: &Review, input: &Input<'_>) -> Vec<u8> {
        if self != Self::Gatekeeper {
            return review.document().root().raw().to_vec();
        }
        let mut document = [br#"{"parameters":"#, input.settings.root().raw(), br#","review":"#].concat();
        match (review.object(), review.old_object()) {
            // Gatekeeper shows the object that is being deleted as `object` too.
            (None, Some(old)) => splice::request(&mut document, review.request(), Some(old.raw())),
            _ => document.extend(review.request().raw()),
        }
        document.push(b'}');
        document
    }

    pub fn reply(self, result: Node<'_>, review: &Review, input: &Input<'_>) -> Result<Reply, Failure> {
        if self != Self::Opa {
            return Ok(Reply { denials: denials(result)?, ..Reply::default() });
        }
        let response =
            result.at(&["response"]).ok_or("its result is not an AdmissionReview with a `response`")?;
        let mut reply = Reply { warnings: warnings(response)?, ..Reply::default() };
        if !flag(response, "allowed")? {
            let message = response.at(&["status", "message"]).or_else(|| response.at(&["status", "reason"]));
            reply.denials.push(Report::new(Path::default(), reason(message)));
        } else if let Some(patch) = response.at(&["patch"]) {
            let patch = patch.as_str().and_then(|encoded| BASE64_STANDARD.decode(&*encoded).ok());
            let patch = patch.filter(|json| serde_json::from_slice::<serde::de::IgnoredAny>(json).is_ok());
            let json = [br#"{"patch":"#, &patch.ok_or("its patch is not JSON in base64")?[..], b"}"].concat();
            reply.add_json(&json, Some(review), &mut Budget::new(input))?;
        }
        Ok(reply)
    }
}

fn denials(set: Node<'_>) -> Result<Vec<Report>, Failure> {
    if set.kind() != kind::ARRAY {
        return Err("its result is not a set of violations".into());
    }
    let message = |item: Node<'_>| Some(excerpt(item.get("msg").unwrap_or(item).as_str()?.as_bytes()));
    let messages: Option<Vec<_>> = set.children().take(Reply::MAX_REPORTS).map(message).collect();
    let mut messages = messages.ok_or("its result holds a violation without a `msg`")?;
    messages.sort();
    Ok(messages.into_iter().map(|message| Report::new(Path::default(), message)).collect())
}
