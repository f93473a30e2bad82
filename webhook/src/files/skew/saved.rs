//! Reads `--openapi` arguments.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use wasmgate_manifest::read_values;
use wasmgate_schema::{Catalog, is_openapi};

use crate::files::inputs::{self, STDIN};
use crate::files::objects;

const HOW_TO_SAVE: &str = "save one with: kubectl get --raw /openapi/v2";

pub fn add(path: &Path, catalog: &mut Catalog) -> Result<()> {
    ensure!(path.as_os_str() != STDIN, "--openapi takes a file or a folder, not standard input");
    let (mut kinds, mut others) = (0, Vec::new());
    for input in inputs::gather(&[path.to_owned()]) {
        let context = || format!("--openapi {}", input.name());
        let text = input.text.as_ref().map_err(|cause| anyhow!("{cause}")).with_context(context)?.as_str();
        // Documents run to many megabytes, and this parser keeps no positions.
        let documents = serde_json::from_str(text).map(|json| vec![json]).or_else(|_| read_values(text));
        for document in documents.with_context(context)? {
            if input.named && is_index(&document) {
                bail!("{}: this is only the index of the v3 documents; save those that it lists", context());
            }
            match is_openapi(&document) {
                true => kinds += catalog.add_openapi(document),
                false => others.push(document),
            }
        }
    }
    let objects: Vec<_> = others.iter().flat_map(objects::within).collect();
    kinds += catalog.add_crds(objects.iter().map(|object| &*object.value));
    ensure!(
        kinds > 0,
        "--openapi {}: no OpenAPI document of Kubernetes and no CRD is there; {HOW_TO_SAVE}",
        path.display()
    );
    Ok(())
}

fn is_index(document: &Value) -> bool {
    document["paths"]["api/v1"].get("serverRelativeURL").is_some()
}
