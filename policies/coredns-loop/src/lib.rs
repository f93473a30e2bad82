//! Finds forwarding cycles in a Corefile, and replaces only the targets that close them.

mod address;
mod code;
mod config_map;
mod corefile;
mod cycles;
mod placeholders;
mod pod;
mod repair;
mod rewrite;
mod servers;
mod settings;
mod zone;

pub use settings::Settings;
use wasmgate_sdk::Request;

wasmgate_sdk::policy!(evaluate, Settings);

pub fn evaluate(request: Request, settings: &Settings) {
    let kind = request.object().get("kind");
    if kind.is("ConfigMap") || kind.is("NodeFile") {
        config_map::evaluate(request, settings);
    } else if kind.is("Pod") && settings.cure_pod {
        pod::set_nameservers(request, settings);
    }
}
