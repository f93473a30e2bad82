//! Compiles one policy's settings. Each error starts with the key at fault.

use serde_json::Value;
use wasmgate_cel::{Dialect, Environment, Expected, Input, Program, Reads, ResourceName};
use wasmgate_core::json::Document;
use wasmgate_core::kinds::{Resource, built_in_kind, group_and_version};
use wasmgate_core::names::is_label_key;
use wasmgate_core::{
    FailurePolicy, Field, GroupVersionKind, Lookup, Path, Phase, PolicySpec, abi, from_value, one_line,
};

use crate::settings::{self, AuditAnnotation, Named, ParamRef, PatchType, Settings};

pub struct Compiled {
    pub environment: Environment,
    pub params: Option<Document>,
    pub param_ref: Option<ParamRef>,
    pub conditions: Vec<(String, Program)>,
    pub mutations: Vec<(PatchType, Program)>,
    pub validations: Vec<Validation>,
    pub annotations: Vec<(String, Program)>,
    /// The kind of each resource that an expression looks up.
    pub resources: Vec<(ResourceName, GroupVersionKind)>,
    /// The keys by which expressions find objects, each once.
    keys: Vec<(GroupVersionKind, Field)>,
    pub fails_closed: bool,
    /// Whether an expression reads more of the Namespace than its name, which every request has.
    pub reads_namespace: bool,
}

pub struct Validation {
    pub program: Program,
    pub message: String,
    pub message_program: Option<Program>,
    pub code: Option<String>,
    pub place: Path,
}

impl Compiled {
    pub fn new(spec: &PolicySpec) -> Result<Self, String> {
        let settings: Settings = from_value(&Value::Object(spec.settings.clone().unwrap_or_default()))
            .map_err(|error| error.to_string())?;
        check_shape(&settings, spec)?;
        let dialect = if settings.dialect == settings::Dialect::Kyverno {
            Dialect::Kyverno
        } else {
            Dialect::Kubernetes
        };
        let has_params = settings.params.is_some() || settings.param_ref.is_some();
        let inputs: Vec<_> =
            Input::ALL.into_iter().filter(|input| has_params || *input != Input::Params).collect();
        let params = settings.params.as_ref().map(Document::from_value).transpose();
        let mut compiled = Self {
            environment: Environment::new(dialect, &inputs),
            params: params.map_err(|error| format!("params: {error}"))?,
            param_ref: settings.param_ref.clone(),
            conditions: Vec::new(),
            mutations: Vec::new(),
            validations: Vec::new(),
            annotations: Vec::new(),
            resources: Vec::new(),
            keys: Vec::new(),
            fails_closed: spec.effective_failure_policy() == FailurePolicy::Fail,
            reads_namespace: false,
        };
        compiled.add_expressions(&settings, spec.lookups.as_deref().unwrap_or_default())?;
        let is_left_out = |kind: &_| spec.lookups.as_ref().is_some_and(|it| Lookup::among(it, kind).is_err());
        match compiled.lookups().iter().map(Lookup::gvk).find(is_left_out) {
            Some(missing) => Err(format!("it reads {missing}, which the policy's lookups leave out")),
            None => Ok(compiled),
        }
    }

    pub fn phase(&self) -> Phase {
        if self.mutations.is_empty() { Phase::Validating } else { Phase::Mutating }
    }

    pub fn lookups(&self) -> Vec<Lookup> {
        let mut kinds: Vec<_> = self.resources.iter().map(|(_, kind)| kind.clone()).collect();
        kinds.extend(self.param_ref.as_ref().map(ParamRef::kind));
        kinds.extend(self.reads_namespace.then(GroupVersionKind::namespace));
        kinds.sort();
        kinds.dedup();
        let with_keys = |kind: GroupVersionKind| {
            let keys = self.keys.iter().filter(|(of, _)| *of == kind).map(|(_, key)| key.clone()).collect();
            Lookup { keys, ..kind.into() }
        };
        kinds.into_iter().map(with_keys).collect()
    }

    fn add_expressions(&mut self, settings: &Settings, stated: &[Lookup]) -> Result<(), String> {
        for (index, Named { name, expression }) in settings.variables.iter().enumerate() {
            let at = |cause: String| format!("variables[{index}].expression: {cause}");
            let resources = self
                .environment
                .declare(name, expression)
                .map_err(|it| at(it.to_string()))?
                .resources()
                .to_vec();
            self.add_resources(&resources, stated).map_err(at)?;
        }
        for (index, Named { name, expression }) in settings.match_conditions.iter().enumerate() {
            let program = self.program(
                format!("matchConditions[{index}].expression"),
                expression,
                Expected::Bool,
                stated,
            )?;
            self.conditions.push((name.clone(), program));
        }
        for (index, mutation) in settings.mutations.iter().enumerate() {
            let (kind, key, source, expected) = match (&mutation.json_patch, &mutation.apply_configuration) {
                (Some(it), None) => (PatchType::JsonPatch, "jsonPatch", it, Expected::JsonPatches),
                (None, Some(it)) => {
                    (PatchType::ApplyConfiguration, "applyConfiguration", it, Expected::ApplyConfiguration)
                }
                _ => {
                    return Err(format!(
                        "mutations[{index}]: it needs either a jsonPatch or an applyConfiguration"
                    ));
                }
            };
            if mutation.patch_type.is_some_and(|stated| stated != kind) {
                return Err(format!("mutations[{index}].patchType: it does not go with {key}"));
            }
            let program = self.program(
                format!("mutations[{index}].{key}.expression"),
                &source.expression,
                expected,
                stated,
            )?;
            self.mutations.push((kind, program));
        }
        for (index, validation) in settings.validations.iter().enumerate() {
            let validation = self
                .validation(validation, stated)
                .map_err(|cause| format!("validations[{index}].{cause}"))?;
            self.validations.push(validation);
        }
        for (index, AuditAnnotation { key, value_expression }) in
            settings.audit_annotations.iter().enumerate()
        {
            if !is_label_key(key) || key.contains('/') {
                return Err(format!(
                    "auditAnnotations[{index}].key: {key:?} is not a name of up to 63 characters"
                ));
            }
            let place = format!("auditAnnotations[{index}].valueExpression");
            let program = self.program(place, value_expression, Expected::StringOrNull, stated)?;
            self.annotations.push((key.clone(), program));
        }
        Ok(())
    }

    fn validation(
        &mut self,
        validation: &settings::Validation,
        stated: &[Lookup],
    ) -> Result<Validation, String> {
        let settings::Validation { expression, message, message_expression, reason, code } = validation;
        let program = self.program("expression".to_owned(), expression, Expected::Bool, stated)?;
        let message_program = message_expression
            .as_ref()
            .filter(|source| !source.trim().is_empty())
            .map(|source| self.program("messageExpression".to_owned(), source, Expected::String, stated));
        let failed =
            || format!("failed expression: {}", Vec::from_iter(expression.split_whitespace()).join(" "));
        let message =
            message.as_deref().map(str::trim).filter(|it| !it.is_empty()).map_or_else(failed, str::to_owned);
        let code = code.as_ref().or(reason.as_ref()).map_or("", String::as_str);
        Ok(Validation {
            place: program.reads().input(Input::Object).map(Reads::place).unwrap_or_default(),
            program,
            message: one_line(&message, 1000),
            message_program: message_program.transpose()?,
            code: abi::code::parse(code.as_bytes()).map_err(|cause| format!("code: {cause}"))?,
        })
    }

    fn program(
        &mut self,
        key: String,
        source: &str,
        expected: Expected,
        stated: &[Lookup],
    ) -> Result<Program, String> {
        let program =
            self.environment.compile(source, expected).map_err(|cause| format!("{key}: {cause}"))?;
        self.add_resources(program.resources(), stated).map_err(|cause| format!("{key}: {cause}"))?;
        self.reads_namespace |= program
            .reads()
            .input(Input::NamespaceObject)
            .is_some_and(|it| it.place() != Path::from_keys(&["metadata", "name"]));
        Ok(program)
    }

    fn add_resources(&mut self, names: &[ResourceName], stated: &[Lookup]) -> Result<(), String> {
        for name @ ResourceName { api_version, resource, key } in names {
            let group = group_and_version(api_version).0;
            let is_it = |it: &&Lookup| {
                it.api_version == *api_version && Resource::guess(group, &it.kind).plural == *resource
            };
            let kind = stated
                .iter()
                .find(is_it)
                .map(|it| it.kind.as_str())
                .or_else(|| built_in_kind(group, resource));
            let unknown = || {
                format!("the kind of {api_version} {resource} is not known; state it in the policy's lookups")
            };
            let kind = GroupVersionKind::new(api_version, kind.ok_or_else(unknown)?);
            let key = key.clone().map(Field::try_from).transpose()?.map(|key| (kind.clone(), key));
            self.keys.extend(key.filter(|key| !self.keys.contains(key)));
            self.resources.push((name.clone(), kind));
        }
        Ok(())
    }
}

fn check_shape(settings: &Settings, spec: &PolicySpec) -> Result<(), String> {
    let is_repeated = |(index, it): &(usize, &Named)| {
        settings.variables[..*index].iter().any(|other| other.name == it.name)
    };
    if let Some((index, Named { name, .. })) = settings.variables.iter().enumerate().find(is_repeated) {
        return Err(format!("variables[{index}].name: {name:?} is the name of an earlier variable"));
    }
    let fault = match &settings.param_ref {
        _ if settings.validations.is_empty()
            && settings.mutations.is_empty()
            && settings.audit_annotations.is_empty() =>
        {
            "it needs validations or mutations"
        }
        _ if !settings.mutations.is_empty() && spec.phase == Some(Phase::Validating) => {
            "mutations: they need `phase: mutating`"
        }
        Some(_) if settings.params.is_some() => "paramRef: it cannot go with params",
        Some(it) if it.name.is_some() == it.selector.is_some() => {
            "paramRef: it needs either a name or a selector"
        }
        _ => return Ok(()),
    };
    Err(fault.to_owned())
}
