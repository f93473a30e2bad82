//! Completes the repairs of each kustomize tree, and drops them unless every overlay then renders as it should.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;
use wasmgate_core::{Level, one_line};
use wasmgate_report::{code, counted};

use super::comparison::difference;
use super::kustomization::Kustomization;
use super::render::{KustomizeError, objects_of};
use super::retarget::{Retarget, edit_documents};
use super::stage::Stage;
use super::trees::{Kustomizations, Tree};
use crate::admission::Admission;
use crate::interruptions::Postponed;
use crate::{Input, Judged};

const LONGEST_CAUSE: usize = 400;

/// Gives the repair of a rendered object.
type Repair<'a> = dyn FnMut(Value) -> Value + 'a;

struct Files<'a, 'i> {
    inputs: HashMap<&'i Path, &'i Input>,
    judged: &'a mut Vec<Judged<'i>>,
    positions: HashMap<&'i Path, usize>,
}

pub fn guard_trees<'i>(
    kustomizations: &Kustomizations,
    inputs: &'i [Input],
    judged: &mut Vec<Judged<'i>>,
    admission: &Admission,
    repair: &mut Repair,
) {
    let positions = judged.iter().enumerate().map(|(at, file)| (file.input.identity.as_path(), at)).collect();
    let inputs = inputs.iter().map(|input| (input.identity.as_path(), input)).collect();
    let mut files = Files { inputs, judged, positions };
    for (number, tree) in kustomizations.trees().iter().enumerate() {
        if files.repaired_in(tree).is_empty() {
            continue;
        }
        files.retarget(tree, admission);
        let repaired = files.repaired_in(tree);
        let outcome = files.verify(tree, &repaired, repair);
        for &at in &repaired {
            files.judged[at].tree = Some(number);
        }
        if let Err(cause) = outcome {
            repaired.iter().for_each(|&at| files.judged[at].drop_repairs());
            let message = format!(
                "not written, like all of its kustomize tree ({} to repair): {cause}",
                counted(repaired.len(), "file")
            );
            let first = &mut files.judged[repaired[0]];
            first.add_coded(code::KUSTOMIZE, Level::Refused, None, &message);
            first.report.refused += 1;
        }
    }
}

impl<'i> Files<'_, 'i> {
    fn repaired_in(&self, tree: &Tree) -> Vec<usize> {
        let positions = tree.files.iter().filter_map(|file| self.positions.get(file).copied());
        positions.filter(|&at| !self.judged[at].repairs.is_empty()).collect()
    }

    fn retarget(&mut self, tree: &Tree, admission: &Admission) {
        let conversions =
            self.repaired_in(tree).into_iter().flat_map(|at| self.judged[at].conversions.clone());
        let conversions: Vec<_> =
            conversions.unique_by(|it| (it.object.api_version.clone(), it.object.kind.clone())).collect();
        let retarget = Retarget { admission, conversions: &conversions };
        for kustomization in &tree.kustomizations {
            let mut parts = Vec::new();
            self.edit(&kustomization.file, |value| {
                parts.extend(retarget.kustomization(kustomization, value))
            });
            for file in &kustomization.plugins {
                self.edit(file, |value| parts.extend(retarget.transformer(kustomization, value)));
            }
            for (file, part) in parts {
                self.edit(&file, |value| retarget.part(&part, value));
            }
        }
    }

    /// Only a file that the user named is edited, and only once.
    fn edit(&mut self, path: &Path, change: impl FnMut(&mut Value)) {
        let Some(&input) = self.inputs.get(path) else { return };
        let edits = edit_documents(input.as_str(), change);
        if edits.is_empty() {
            return;
        }
        let at = *self.positions.entry(&input.identity).or_insert_with(|| {
            self.judged.push(Judged::new(input));
            self.judged.len() - 1
        });
        let file = &mut self.judged[at];
        if file.repairs.is_empty() {
            file.repairs = edits;
            let message = "changed its targets and patches to follow the converted objects";
            file.add_coded(code::KUSTOMIZE, Level::Changed, None, message);
        }
    }

    fn verify(&self, tree: &Tree, repaired: &[usize], repair: &mut Repair) -> Result<(), String> {
        let is_plain = tree.kustomizations.iter().all(|it| it.only_lists_resources);
        let files = repaired.iter().map(|&at| &self.judged[at]);
        let replaced: BTreeMap<_, _> =
            files.map(|file| (file.input.identity.as_path(), file.repaired_bytes())).collect();
        let interruptions = Postponed::start();
        let stage = Stage::new(tree.kustomizations.iter().map(|it| it.folder.as_path()), &replaced)
            .map_err(|error| format!("the result cannot be tried in a temporary folder: {error}"))?;
        for overlay in tree.deployable() {
            if interruptions.has_one() {
                return Err("interrupted".to_owned());
            }
            let before = match objects_of(&overlay.folder) {
                Err(_) if is_plain => continue,
                // A base may need something that only its overlays supply.
                Err(KustomizeError::Failed { .. }) if tree.is_base(overlay) => continue,
                before => before.map_err(|error| {
                    format!(
                        "{} cannot be rendered as it is, so nothing shows that the repair is safe: {}",
                        shown(&overlay.file),
                        cause(&error)
                    )
                })?,
            };
            let harm = match objects_of(&stage.place_of(&overlay.folder)) {
                Ok(after) => difference(before.into_iter().map(&mut *repair).collect(), after)
                    .map(|what| format!("would deploy something else: {what}")),
                Err(error) => {
                    Some(format!("would no longer build: {}", stage.without_own_path(&cause(&error))))
                }
            };
            if let Some(harm) = harm {
                return Err(format!("{} {harm}; {}", shown(&overlay.file), self.remedy(overlay)));
            }
        }
        Ok(())
    }

    fn remedy(&self, overlay: &Kustomization) -> String {
        match self.inputs.contains_key(overlay.file.as_path()) {
            true => format!(
                "repair it by hand, or deploy the output of `wasmgate fix -k {}`",
                shown(&overlay.folder)
            ),
            false => "that overlay is not among the inputs, so name the whole tree with -f".to_owned(),
        }
    }
}

fn cause(error: &KustomizeError) -> String {
    match error {
        KustomizeError::Failed { stderr, .. } => {
            one_line(stderr.lines().filter(|line| !line.starts_with('#')).join(" ").trim(), LONGEST_CAUSE)
        }
        other => other.to_string(),
    }
}

fn shown(path: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|current| path.strip_prefix(current).ok());
    match relative.unwrap_or(path).display().to_string() {
        text if text.is_empty() => ".".to_owned(),
        text => text,
    }
}
