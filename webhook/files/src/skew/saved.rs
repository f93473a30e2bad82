//! Reads saved OpenAPI documents and CRDs.

use std::path::{Path, PathBuf};

use serde_json::Value;
use wasmgate_core::objects;
use wasmgate_manifest::read_values;
use wasmgate_schema::{Catalog, is_openapi};

use crate::exclusions::Exclusions;
use crate::{STDIN, inputs};

#[derive(Debug, thiserror::Error)]
pub enum OpenApiError {
    #[error("--openapi takes a file or a folder, not standard input")]
    Stdin,
    #[error("--openapi {file}: {cause}")]
    Unreadable { file: String, cause: String },
    #[error("--openapi {0}: this is only the index of the v3 documents; save those that it lists")]
    OnlyTheIndex(String),
    #[error(
        "--openapi {0}: no OpenAPI document of Kubernetes and no CRD is there; \
         save one with: kubectl get --raw /openapi/v2"
    )]
    NoKinds(PathBuf),
}

pub fn add(path: &Path, catalog: &mut Catalog, crds: &mut Vec<Value>) -> Result<(), OpenApiError> {
    if path.as_os_str() == STDIN {
        return Err(OpenApiError::Stdin);
    }
    let (mut kinds, mut others) = (0, Vec::new());
    for input in inputs::read(&[path.to_owned()], &Exclusions::default()) {
        let unreadable = |cause| OpenApiError::Unreadable { file: input.origin.to_string(), cause };
        let text = input.text.as_ref().map_err(|cause| unreadable(cause.clone()))?.as_str();
        // serde_json is tried first, because documents run to many megabytes and it keeps no positions.
        let documents = serde_json::from_str(text).map(|json| vec![json]).or_else(|_| read_values(text));
        for document in documents.map_err(|error| unreadable(error.to_string()))? {
            if input.named && is_index(&document) {
                return Err(OpenApiError::OnlyTheIndex(input.origin.to_string()));
            }
            match is_openapi(&document) {
                true => kinds += catalog.add_openapi(document),
                false => others.push(document),
            }
        }
    }
    let objects: Vec<_> = others.iter().flat_map(objects::within).collect();
    kinds += catalog.add_crds(objects.iter().map(|object| &*object.value));
    crds.extend(objects.into_iter().map(|object| object.value.into_owned()));
    if kinds == 0 { Err(OpenApiError::NoKinds(path.to_owned())) } else { Ok(()) }
}

fn is_index(document: &Value) -> bool {
    document["paths"]["api/v1"].get("serverRelativeURL").is_some()
}
