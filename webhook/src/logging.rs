use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// The least important log lines to write: error, warn, info or debug
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
    /// The form of log lines, which go to stderr
    #[arg(long, global = true, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    /// A line of text carries the time only in a server's log.
    pub fn install(&self, is_server: bool) {
        // Libraries' lines can hold object contents, and their errors reach us as values anyway.
        let ours = Targets::new().with_target("wasmgate", self.log_level);
        // A command's stderr is for its findings, so it mentions compiles only when asked for detail.
        let is_quiet = !is_server && self.log_level == Level::INFO;
        let ours = if is_quiet { ours.with_target(wasmgate_wasm::COMPILE_LOG, Level::WARN) } else { ours };
        let lines = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(self.log_level);
        let lines = lines.with_target(false).log_internal_errors(false);
        match self.log_format {
            Format::Text if is_server => lines.finish().with(ours).init(),
            Format::Text => lines.without_time().finish().with(ours).init(),
            Format::Json => lines.json().flatten_event(true).finish().with(ours).init(),
        }
    }
}
