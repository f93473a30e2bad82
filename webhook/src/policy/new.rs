use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::template::{self, Language};
use super::{check_name, print};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make, or an empty one
    dir: PathBuf,
    /// The policy's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The language to write it in
    #[arg(long, alias = "lang", default_value = "rust")]
    language: Language,
}

pub fn run(args: &Args) -> Result<()> {
    let dir = args.dir.display();
    let name = args.name.clone().unwrap_or_else(|| name_of(&args.dir));
    check_name(&name).context("choose another name with --name")?;
    let taken =
        |entry: std::io::Result<std::fs::DirEntry>| !entry.is_ok_and(|entry| entry.file_name() == ".git");
    ensure!(!args.dir.read_dir().is_ok_and(|mut entries| entries.any(taken)), "{dir} is not empty");
    for (file, text) in template::files(args.language, &name) {
        let path = args.dir.join(file);
        std::fs::create_dir_all(path.parent().unwrap_or(&args.dir))
            .and_then(|()| std::fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    print(&format!(
        "Made the policy {name} in {dir}. There, edit {} and policy.yaml, and then:\n  \
         wasmgate policy test\n  wasmgate policy manifest {name}.wasm | kubectl apply --server-side -f -\n",
        args.language.main_file()
    ))
}

fn name_of(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
