//! A child process that cannot outlive its test.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::{Output, Run, command, wait_for};

/// Ample for a command that compiles a policy on a loaded machine.
const LONGEST_RUN: Duration = Duration::from_secs(900);

pub struct Process {
    description: String,
    child: Child,
    /// Kills the child when its stdin closes, which covers a test binary that dies without unwinding.
    watchdog: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(program: &mut Command) -> Self {
        let words = std::iter::once(program.get_program()).chain(program.get_args());
        let description = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        program.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = program.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        let watchdog = command("sh")
            .args(["-c", r#"read -r _; kill -9 "$0""#, &child.id().to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { description, child, watchdog, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        command("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.id().to_string()]).run().success();
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// Waits for a whole line that holds `text`, on either stream, and returns what follows it there.
    #[track_caller]
    pub fn wait_for_line(&mut self, text: &str) -> String {
        wait_for(&format!("{text:?} from {}", self.description), || {
            let running = self.is_running();
            let rest = |log: String| Some(log.split_once(text)?.1.split_once('\n')?.0.to_owned());
            let found = rest(self.stderr()).or_else(|| rest(self.stdout()));
            assert!(found.is_some() || running, "exited before printing {text:?}: {}", self.wait());
            found
        })
    }

    pub fn wait(&mut self) -> Output {
        let start = Instant::now();
        let status = loop {
            if let Some(status) = self.status() {
                break status;
            }
            assert!(start.elapsed() < LONGEST_RUN, "{} does not end", self.description);
            std::thread::sleep(Duration::from_millis(10));
        };
        Output {
            command: self.description.clone(),
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap()?;
        // The child's id is now free for some other process.
        kill(&mut self.watchdog);
        Some(status)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        kill(&mut self.watchdog);
        kill(&mut self.child);
        if std::thread::panicking() {
            eprintln!("--- stderr of {}\n{}", self.description, self.stderr());
        }
    }
}

fn kill(child: &mut Child) {
    let _ = child.kill();
    let _ = child.wait();
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}
