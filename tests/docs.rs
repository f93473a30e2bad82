//! The manual's links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repo;

/// The lines outside code blocks.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).flat_map(str::lines).map(str::to_owned).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &String| {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page).iter().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_and_anchor_resolves() {
    let entries = ["docs", "docs/guides", "docs/reference", "docs/reference/policies"]
        .into_iter()
        .flat_map(|folder| repo(folder).read_dir().unwrap());
    let mut pages: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.push(repo("README.md"));
    let mut links = 0;
    for page in pages {
        let text = prose(&page).join("\n");
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let resolves =
                file.exists() && (anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor));
            assert!(resolves, "{} links to {target}", page.display());
            links += 1;
        }
    }
    assert!(links > 50, "only {links} links were found");
}
