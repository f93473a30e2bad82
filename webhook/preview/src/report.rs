//! A comparison as text or JSON.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};
use wasmgate_core::one_line;
use wasmgate_report::counted;

use crate::Comparison;
use crate::comparison::{Effect, Fault, Group};

impl Comparison {
    pub fn to_text(&self) -> String {
        let (mut text, mut last): (_, Option<&Group>) = (String::new(), None);
        for (group, changes) in &self.changes {
            let is_new_policy = last.is_none_or(|last| last.policy != group.policy);
            if is_new_policy {
                let _ = writeln!(text, "{}", group.policy);
            }
            if is_new_policy || last.is_some_and(|last| last.namespace != group.namespace) {
                let _ = writeln!(
                    text,
                    "  {}",
                    one_line(group.namespace.as_deref().unwrap_or("(cluster-scoped)"), 100)
                );
            }
            let _ = writeln!(text, "    {}", one_line(&format!("{} {}", group.kind, group.name), 300));
            for (sign, faults) in [('-', &changes.removed), ('+', &changes.added)] {
                faults
                    .iter()
                    .for_each(|fault| _ = writeln!(text, "      {sign} {}", one_line(&fault.to_text(), 700)));
            }
            last = Some(group);
        }
        self.not_checked.iter().for_each(|gap| _ = writeln!(text, "not checked: {gap}"));
        let workloads = match self.workloads() {
            0 => "nothing would change".to_owned(),
            count => format!("the result would change for {}", counted(count, "workload")),
        };
        format!("{text}{}: {workloads}\n", counted(self.objects, "object"))
    }

    pub fn to_json(&self) -> Value {
        let changes = self.changes.iter().map(|(group, changes)| {
            let Group { policy, namespace, kind, name } = group;
            json!({
                "policy": policy, "namespace": namespace, "kind": kind, "name": name, "objects": changes.objects,
                "added": changes.added, "removed": changes.removed,
            })
        });
        let summary = json!({"objects": self.objects, "workloads": self.workloads()});
        json!({"changes": Vec::from_iter(changes), "notChecked": self.not_checked, "summary": summary})
    }

    fn workloads(&self) -> usize {
        BTreeSet::from_iter(self.changes.keys().map(|it| (&it.namespace, &it.kind, &it.name))).len()
    }
}

impl Fault {
    fn to_text(&self) -> String {
        let effect = match self.effect {
            Effect::Refused => "refused",
            Effect::Failed => "the policy fails",
            Effect::Changed => "changed",
            Effect::WouldRefuse => "would be refused (monitor mode)",
            Effect::WouldChange => "would be changed (monitor mode)",
            Effect::Waived => "waived",
            Effect::Warned => "warned",
        };
        let containers = if self.containers.is_empty() {
            String::new()
        } else {
            format!("container {}", self.containers.join(", "))
        };
        let parts =
            [effect, &containers, &self.field, &self.message].into_iter().filter(|part| !part.is_empty());
        let code = self.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default();
        Vec::from_iter(parts).join(": ") + &code
    }
}
