//! A program's command line, as systemd would put it together.

use std::collections::BTreeMap;

use super::root::Root;

/// The folders of unit files, from the highest precedence to the lowest.
const FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
/// Where flags are kept when no unit runs the kubelet directly.
const ENVIRONMENT_FILES: [&str; 3] =
    ["/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet"];
const MICROK8S_FLAGS: &str = "/var/snap/microk8s/current/args/kubelet";
const MICROK8S_VARIABLES: [(&str, &str); 2] =
    [("${SNAP_DATA}", "/var/snap/microk8s/current"), ("${SNAP_COMMON}", "/var/snap/microk8s/common")];

/// A text, and the file that it is written in.
#[derive(Clone)]
pub struct Word {
    pub text: String,
    pub file: String,
}

#[derive(Default)]
pub struct CommandLine {
    pub has_unit: bool,
    pub words: Vec<Word>,
    pub variables: Vec<(String, Word)>,
    /// False if a script, or anything other than systemd, starts the program and so may add flags.
    pub is_complete: bool,
}

#[derive(Default)]
struct Service {
    command: Vec<Word>,
    /// In the order of their first assignment.
    variables: Vec<(String, Word)>,
    environment_files: Vec<String>,
}

/// Each name without its dashes, and its value.
#[derive(Default)]
pub struct Flags(pub Vec<(String, Word)>);

/// `program` is the unit's name too. The words are empty if there is no such unit.
pub fn command_line(root: &Root, program: &str) -> CommandLine {
    Service::read(root, program).command_line(root, program, &[])
}

pub fn kubelet_command_line(root: &Root) -> CommandLine {
    let mut line = Service::read(root, "kubelet").command_line(root, "kubelet", &ENVIRONMENT_FILES);
    if !line.is_complete {
        let text = root.read(MICROK8S_FLAGS).unwrap_or_default();
        let text = MICROK8S_VARIABLES.iter().fold(text, |text, (name, value)| text.replace(name, value));
        let microk8s = Word { text, file: MICROK8S_FLAGS.to_owned() };
        let k0s = ["k0sworker", "k0scontroller"].map(|unit| Flags::of(&command_line(root, unit).words));
        let values = line
            .variables
            .iter()
            .map(|(_, value)| value)
            .chain(k0s.iter().filter_map(|it| it.get("kubelet-extra-args")));
        line.words = line.words.iter().chain(values).chain([&microk8s]).flat_map(Word::split).collect();
    }
    line
}

impl Flags {
    pub fn of(words: &[Word]) -> Self {
        let flag = |(index, word): (usize, &Word)| {
            let flag = word.text.strip_prefix("--")?;
            let mut rest = words[index + 1..]
                .iter()
                .map(|next| next.text.as_str())
                .take_while(|next| !next.starts_with("--"));
            let (name, value) =
                flag.split_once('=').unwrap_or_else(|| (flag, rest.next().unwrap_or_default()));
            // An unrendered `{{ name }}` has been split at its spaces.
            let is_open = ["{{", "<%"].iter().any(|mark| value.contains(mark)) && !value.contains(['}', '>']);
            let text = [value].into_iter().chain(rest.filter(|_| is_open)).collect::<Vec<_>>().join(" ");
            Some((name.replace('_', "-"), Word { text, file: word.file.clone() }))
        };
        Self(words.iter().enumerate().filter_map(flag).collect())
    }

    pub fn get(&self, name: &str) -> Option<&Word> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }
}

impl Service {
    fn read(root: &Root, name: &str) -> Self {
        let mut service = Self::default();
        let units = FOLDERS.map(|folder| format!("{folder}/{name}.service"));
        let unit = units.into_iter().find(|path| root.read(path).is_some());
        let drop_ins = FOLDERS
            .iter()
            .rev()
            .flat_map(|folder| root.list(&format!("{folder}/{name}.service.d"), &[".conf"]));
        let by_name: BTreeMap<_, _> =
            drop_ins.map(|path| (super::file_name(&path).to_owned(), path)).collect();
        for path in unit.into_iter().chain(by_name.into_values()) {
            let text = root.read(&path).unwrap_or_default();
            service.read_unit(
                &text.replace("%N", name).replace("%p", name).replace("%n", &format!("{name}.service")),
                &path,
            );
        }
        service
    }

    /// `usual_files` are read too, unless the unit runs the program directly.
    fn command_line(mut self, root: &Root, program: &str, usual_files: &[&str]) -> CommandLine {
        let is_complete = self.command.iter().take(2).any(|word| super::file_name(&word.text) == program);
        self.environment_files
            .extend(usual_files.iter().filter(|_| !is_complete).map(|&path| path.to_owned()));
        // These override `Environment=`, wherever they are named.
        for path in std::mem::take(&mut self.environment_files)
            .into_iter()
            .flat_map(|pattern| matching(root, pattern))
        {
            for (name, value) in assignments(&root.read(&path).unwrap_or_default()) {
                self.set(name.trim_start_matches("export "), &split(&value).join(" "), &path);
            }
        }
        let words = self.command.iter().flat_map(|word| self.expand(word)).collect();
        CommandLine { has_unit: !self.command.is_empty(), words, variables: self.variables, is_complete }
    }

    fn read_unit(&mut self, text: &str, path: &str) {
        for (key, value) in assignments(text) {
            match key.as_str() {
                "ExecStart" => self.command = Word { text: value, file: path.to_owned() }.split(),
                "Environment" if value.is_empty() => self.variables.clear(),
                "Environment" => {
                    for (name, value) in split(&value).iter().filter_map(|word| word.split_once('=')) {
                        self.set(name, value, path);
                    }
                }
                "EnvironmentFile" if value.is_empty() => self.environment_files.clear(),
                "EnvironmentFile" => self.environment_files.push(value.trim_start_matches('-').to_owned()),
                _ => {}
            }
        }
    }

    fn set(&mut self, name: &str, value: &str, file: &str) {
        let value = Word { text: value.to_owned(), file: file.to_owned() };
        match self.variables.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value,
            None => self.variables.push((name.to_owned(), value)),
        }
    }

    /// `$NAME` becomes any number of words, and `${NAME}` a part of one. The latter stays if it is not
    /// set, so that it can be reported as a placeholder.
    fn expand(&self, word: &Word) -> Vec<Word> {
        if let Some(name) = word.text.strip_prefix('$').filter(|name| !name.starts_with('{')) {
            let variable = self.variables.iter().find(|(known, _)| known == name);
            return variable.map(|(_, value)| value.split()).unwrap_or_default();
        }
        let mut expanded = word.clone();
        for (name, value) in &self.variables {
            let token = format!("${{{name}}}");
            // Testing the word as written keeps one value from expanding another, as in systemd.
            if word.text.contains(&token) {
                expanded =
                    Word { text: expanded.text.replacen(&token, &value.text, 1), file: value.file.clone() };
            }
        }
        vec![expanded]
    }
}

impl Word {
    fn split(&self) -> Vec<Self> {
        split(&self.text).into_iter().map(|text| Self { text, file: self.file.clone() }).collect()
    }
}

/// A file's name may have one `*`.
fn matching(root: &Root, pattern: String) -> Vec<String> {
    let Some((start, ending)) = pattern.split_once('*') else { return vec![pattern] };
    let folder = start.rsplit_once('/').map_or("", |(folder, _)| folder);
    root.list(folder, &[ending]).into_iter().filter(|path| path.starts_with(start)).collect()
}

fn split(text: &str) -> Vec<String> {
    shlex::split(text).unwrap_or_else(|| text.split_whitespace().map(str::to_owned).collect())
}

/// `KEY=VALUE` lines. A backslash continues one, and so does an open quote in an environment file.
fn assignments(text: &str) -> Vec<(String, String)> {
    let (mut found, mut pending) = (Vec::new(), String::new());
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])).chain([""]) {
        pending += line.strip_suffix('\\').unwrap_or(line);
        if line.ends_with('\\') || pending.matches('"').count() % 2 == 1 && !line.is_empty() {
            pending.push(' ');
        } else if let Some((key, value)) = std::mem::take(&mut pending).split_once('=') {
            found.push((key.trim().to_owned(), value.trim().to_owned()));
        }
    }
    found
}
