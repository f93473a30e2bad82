use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{RegistryArgs, print, to_yaml};
use wasmgate_loader::Loader;

#[derive(clap::Args)]
pub struct Args {
    /// A file, builtin:NAME or oci://REFERENCE
    module: String,
    /// How to print the description; text leaves out what is empty
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    registry: RegistryArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &Args) -> Result<()> {
    let module = Loader::new()?.module(&args.registry.source(&args.module))?;
    let mut facts: Map<_, _> = serde_json::from_value(json!(module.description))?;
    facts.insert("interface".to_owned(), json!(module.interface));
    facts.insert("digest".to_owned(), json!(module.digest));
    print(&match args.output {
        Format::Json => format!("{:#}\n", Value::Object(facts)),
        Format::Text => {
            facts.retain(|_, value| !is_empty(value));
            to_yaml(&Value::Object(facts))?
        }
    })
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.is_empty(),
        other => [json!(null), json!(false), json!(""), json!([])].contains(other),
    }
}
