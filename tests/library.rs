//! The policy library: each module's own cases, the Pod Security Standards beside the API server's, and workloads.

mod pod_security;
mod templates;

use crate::support::{Run, repo, wasmgate};

#[test]
fn each_module_passes_its_cases_and_is_listed_and_documented() {
    let listed = wasmgate(&["policy", "list"]).run().success().stdout;
    let manual = std::fs::read_to_string(repo("docs/reference/library.md")).unwrap();
    for folder in repo("policies/library").read_dir().unwrap().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        let module = format!("builtin:{name}");
        wasmgate(&["policy", "test", "--module", &module]).arg(folder.path()).run().success();
        assert!(listed.contains(&format!("{module} (")), "{listed}");
        let description = wasmgate(&["policy", "inspect", "-o", "json", &module]).run().success().json();
        for word in description["settings"].as_object().unwrap().keys().chain([&name]) {
            assert!(manual.contains(&format!("`{word}`")), "the manual lacks {word} of {name}");
        }
    }
}
