//! Finds the kustomizations that may use the inputs, and groups those that share a file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::kustomization::{Kustomization, file_in, is_kustomization};
use crate::Input;

/// Outside a git repository, the search for overlays starts this far above a kustomization, and goes twice as deep.
const LEVELS_WITHOUT_GIT: usize = 4;

pub struct Kustomizations {
    all: Vec<Kustomization>,
    patches: HashSet<PathBuf>,
}

/// Kustomizations that share files, and so are repaired together or not at all.
#[derive(Default)]
pub struct Tree<'a> {
    pub kustomizations: Vec<&'a Kustomization>,
    pub files: BTreeSet<&'a Path>,
}

impl Kustomizations {
    /// Those in the inputs' folders and above. `with_overlays` adds those elsewhere in the same repository.
    pub fn around(inputs: &[Input], with_overlays: bool) -> Self {
        let folders: BTreeSet<&Path> =
            inputs.iter().flat_map(|input| input.identity.ancestors().skip(1)).collect();
        let folders = || folders.iter().copied().filter(|folder| folder.is_absolute());
        let mut found: BTreeMap<PathBuf, Kustomization> = BTreeMap::new();
        let mut waiting: Vec<PathBuf> = folders().map(Path::to_owned).collect();
        if with_overlays {
            waiting.extend(search_roots(folders()).into_iter().flat_map(|(root, depth)| search(root, depth)));
        }
        while let Some(folder) = waiting.pop() {
            if !found.contains_key(&folder)
                && let Some(kustomization) = Kustomization::in_folder(&folder)
            {
                let bases = kustomization.members.iter().filter(|member| is_kustomization(member));
                waiting.extend(bases.filter_map(|file| file.parent()).map(Path::to_owned));
                found.insert(folder, kustomization);
            }
        }
        let all: Vec<_> = found.into_values().collect();
        let resources: HashSet<_> = all.iter().flat_map(|it| &it.resources).collect();
        let patches =
            all.iter().flat_map(|it| &it.patches).filter(|it| !resources.contains(it)).cloned().collect();
        Self { all, patches }
    }

    pub fn is_patch(&self, input: &Input) -> bool {
        self.patches.contains(&input.identity)
    }

    pub fn trees(&self) -> Vec<Tree<'_>> {
        let mut users: HashMap<&Path, Vec<usize>> = HashMap::new();
        for (index, kustomization) in self.all.iter().enumerate() {
            kustomization.members.iter().for_each(|file| users.entry(file).or_default().push(index));
        }
        let (mut trees, mut taken) = (Vec::new(), HashSet::new());
        for first in 0..self.all.len() {
            let (mut tree, mut waiting) = (Tree::default(), vec![first]);
            while let Some(index) = waiting.pop() {
                if taken.insert(index) {
                    tree.kustomizations.push(&self.all[index]);
                    for file in &self.all[index].members {
                        tree.files.insert(file);
                        waiting.extend(users.remove(file.as_path()).unwrap_or_default());
                    }
                }
            }
            trees.extend((!tree.kustomizations.is_empty()).then_some(tree));
        }
        trees
    }
}

impl Tree<'_> {
    /// Those that could be deployed: not a component, and not a folder of transformers.
    pub fn deployable(&self) -> impl Iterator<Item = &Kustomization> {
        let is_plugin = |file: &PathBuf| self.kustomizations.iter().any(|it| it.plugins.contains(file));
        self.kustomizations
            .iter()
            .copied()
            .filter(move |it| !it.is_component && !it.resources.iter().any(is_plugin))
    }

    /// Whether another kustomization builds on this one.
    pub fn is_base(&self, base: &Kustomization) -> bool {
        self.kustomizations.iter().any(|other| other.file != base.file && other.members.contains(&base.file))
    }
}

/// Each with the depth to search. `folders` are sorted, so that an outer one comes before those in it.
fn search_roots<'a>(folders: impl Iterator<Item = &'a Path>) -> Vec<(&'a Path, usize)> {
    let home = std::env::home_dir();
    // `/`, `/tmp` and a home folder hold much that is no part of any project.
    let is_in_a_project =
        |folder: &&Path| folder.components().count() > 2 && Some(*folder) != home.as_deref();
    let mut roots: Vec<(&Path, usize)> = Vec::new();
    for folder in folders {
        if roots.iter().any(|(root, depth)| *depth == usize::MAX && folder.starts_with(root)) {
            continue;
        }
        if folder.join(".git").exists() {
            roots.push((folder, usize::MAX));
        } else if file_in(folder).is_some() {
            let above =
                folder.ancestors().take(1 + LEVELS_WITHOUT_GIT).take_while(is_in_a_project).skip(1).last();
            let root =
                above.map_or((folder.parent().unwrap_or(folder), 2), |above| (above, 2 * LEVELS_WITHOUT_GIT));
            roots.extend((!roots.contains(&root)).then_some(root));
        }
    }
    roots
}

fn search(root: &Path, depth: usize) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(root).max_depth(depth).same_file_system(true).into_iter();
    let entries = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
    entries
        .filter(|entry| is_kustomization(entry.path()))
        .filter_map(|entry| Some(entry.path().parent()?.to_owned()))
}
