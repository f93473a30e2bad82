//! k3s and RKE2, which start the kubelet themselves with settings of their own.

use serde_json::Value;

use super::root::Root;
use super::unit::{self, Flags, Word};

/// Each distribution, and its units.
const DISTRIBUTIONS: [(&str, [&str; 2]); 2] =
    [("k3s", ["k3s", "k3s-agent"]), ("rke2", ["rke2-server", "rke2-agent"])];

/// The settings as the kubelet's flags, where a later one wins. Returns `None` if neither is installed.
pub fn flags(root: &Root) -> Option<Flags> {
    DISTRIBUTIONS.into_iter().find_map(|(name, units)| {
        let lines = units.map(|unit| unit::command_line(root, unit));
        let line = lines.into_iter().find(|line| !line.words.is_empty()).unwrap_or_default();
        let (mut stated, prefix) = (Flags::default(), format!("{}_", name.to_uppercase()));
        let default = format!("/etc/rancher/{name}/config.yaml");
        let own_flags = Flags::of(&line.words);
        let file = own_flags.get("config").map_or(default, |word| word.text.clone());
        for file in [file.clone()].into_iter().chain(root.list(&format!("{file}.d"), &[".yaml", ".yml"])) {
            add_config(&mut stated, &root.parse(&file), &file);
        }
        let variables =
            line.variables.into_iter().filter(|(variable, _)| *variable == format!("{prefix}RESOLV_CONF"));
        // The config file becomes flags, which beat the environment.
        stated.0.splice(..0, variables.map(|(_, value)| ("resolv-conf".to_owned(), value)));
        stated.0.extend(own_flags.0);
        let is_installed = !line.words.is_empty()
            || !stated.0.is_empty()
            || !root.list(&format!("/var/lib/rancher/{name}"), &[""]).is_empty();
        is_installed.then(|| for_the_kubelet(stated))
    })
}

/// A key replaces what an earlier file said, unless it ends in `+`.
fn add_config(flags: &mut Flags, config: &Value, file: &str) {
    for (key, value) in config.as_object().into_iter().flatten() {
        flags.0.retain(|(name, _)| name != key);
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let word = |text: &str| Word { text: text.to_owned(), file: file.to_owned() };
        flags.0.extend(
            values
                .iter()
                .filter_map(Value::as_str)
                .map(|text| (key.trim_end_matches('+').to_owned(), word(text))),
        );
    }
}

/// What `kubelet-arg` passes on wins. The distribution's own `config` is not the kubelet's.
fn for_the_kubelet(stated: Flags) -> Flags {
    let (passed, own): (Vec<_>, Vec<_>) = stated.0.into_iter().partition(|(name, _)| name == "kubelet-arg");
    let own = own.into_iter().filter(|(name, value)| name != "config" && !value.text.is_empty()).map(
        |(name, value)| match name.as_str() {
            "node-name" => ("hostname-override".to_owned(), value),
            _ => (name, value),
        },
    );
    let passed = passed.into_iter().filter_map(|(_, Word { text, file })| {
        let (name, value) = text.trim_start_matches('-').split_once('=')?;
        Some((name.to_owned(), Word { text: value.to_owned(), file }))
    });
    Flags(own.chain(passed).collect())
}
