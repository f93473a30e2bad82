//! `--fix`: keeps the repairs until all are shown, asks, and applies them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmgate_cluster::{Collection, Error, Patched, Store};
use wasmgate_core::ObjectName;

use super::Args;
use super::finding::Subject;
use super::report::Report;
use wasmgate_report::counted;

#[derive(Deserialize, Serialize)]
pub struct Repair {
    pub object: Subject,
    /// Whether it leaves nothing wrong with the object.
    pub is_complete: bool,
    path: String,
    resource_version: String,
    patch: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Repaired,
    WouldRepair,
    Conflict,
    Failed,
}

/// In a file that has no name, since there may be a repair for every object.
pub struct Repairs {
    file: BufWriter<File>,
    count: usize,
}

impl Repair {
    pub fn new(object: &Value, collection: &Collection, patch: Vec<Value>) -> Self {
        Self {
            object: Subject::of(object),
            is_complete: true,
            path: collection.path_of(&ObjectName::of(object)),
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned(),
            patch,
        }
    }

    async fn apply(&self, store: &Store, dry_run: bool) -> (Outcome, Option<String>) {
        if self.resource_version.is_empty() {
            return (Outcome::Failed, Some("it has no resourceVersion to guard the repair".to_owned()));
        }
        match store.patch(&self.path, &self.resource_version, &self.patch, dry_run).await {
            Ok(Patched::Done) => (if dry_run { Outcome::WouldRepair } else { Outcome::Repaired }, None),
            Ok(Patched::Conflict) => (
                Outcome::Conflict,
                Some("it changed after it was read, and is left alone; audit again".to_owned()),
            ),
            Err(Error::Refused { code, .. }) if self.object.is_secret() => {
                let hint = if code == 403 {
                    "you may lack the right to patch it"
                } else {
                    "its words may quote the Secret"
                };
                (Outcome::Failed, Some(format!("the API server answered {code}; {hint}")))
            }
            Err(error) => (Outcome::Failed, Some(error.to_string())),
        }
    }
}

impl Repairs {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile()
            .context("--fix needs a temporary file; point TMPDIR at a writable folder")?;
        Ok(Self { file: BufWriter::new(file), count: 0 })
    }

    pub fn keep(&mut self, repair: &Repair) -> io::Result<()> {
        self.count += 1;
        serde_json::to_writer(&mut self.file, repair)?;
        self.file.write_all(b"\n")
    }

    pub async fn apply(self, args: &Args, store: &Store, report: &mut Report) -> io::Result<()> {
        report.begin_repairs()?;
        if self.count > 0 && args.asks() && !is_confirmed(self.count)? {
            report.progress.say("nothing was changed");
            return Ok(());
        }
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        let mut is_lost = false;
        for line in BufReader::new(file).lines() {
            let repair: Repair = serde_json::from_str(&line?)?;
            let (outcome, message) = match is_lost {
                true => (Outcome::Failed, Some("not tried, since the cluster does not answer".to_owned())),
                false => repair.apply(store, args.dry_run).await,
            };
            is_lost = is_lost || (outcome == Outcome::Failed && store.cluster.version().await.is_err());
            report.add_repair(&repair, outcome, message)?;
        }
        Ok(())
    }
}

fn is_confirmed(count: usize) -> io::Result<bool> {
    write!(io::stderr(), "Apply the {} shown above? [y/N] ", counted(count, "repair"))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
