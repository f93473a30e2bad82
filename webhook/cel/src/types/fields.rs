//! The fields that the API server declares for `request`, `namespaceObject` and `JSONPatch`.

use super::Type;
use crate::Input;

/// Each type with its fields, as `NAME:TYPE`.
const STRUCTS: [(&str, &str); 10] = [
    (
        "AdmissionRequest",
        "kind:GroupVersionKind resource:GroupVersionResource subResource:string requestKind:GroupVersionKind \
         requestResource:GroupVersionResource requestSubResource:string name:string namespace:string \
         operation:string userInfo:UserInfo dryRun:bool options:dyn",
    ),
    ("GroupVersionKind", "group:string version:string kind:string"),
    ("GroupVersionResource", "group:string version:string resource:string"),
    ("UserInfo", "username:string uid:string groups:list<string> extra:map<string,list<string>>"),
    ("Namespace", "metadata:NamespaceMetadata spec:NamespaceSpec status:NamespaceStatus"),
    (
        "NamespaceMetadata",
        "name:string generateName:string namespace:string labels:map<string,string> \
         annotations:map<string,string> UID:string creationTimestamp:timestamp deletionGracePeriodSeconds:int \
         deletionTimestamp:timestamp generation:int resourceVersion:string finalizers:list<string>",
    ),
    ("NamespaceSpec", "finalizers:list<string>"),
    ("NamespaceStatus", "conditions:list<NamespaceCondition> phase:string"),
    (
        "NamespaceCondition",
        "status:string type:string lastTransitionTime:timestamp message:string reason:string",
    ),
    ("JSONPatch", "op:string path:string from:string value:dyn"),
];

impl Type {
    pub fn of_input(input: Input) -> Self {
        match input {
            Input::Request => Self::named("AdmissionRequest"),
            Input::NamespaceObject => Self::named("Namespace"),
            Input::Object | Input::OldObject | Input::Params => Self::Dyn,
        }
    }

    /// Whether a literal of this type may be written, as in `Object.spec{...}`.
    pub fn is_literal_name(name: &str) -> bool {
        name == "JSONPatch" || name.split('.').next() == Some("Object")
    }

    pub fn field(&self, field: &str) -> Option<Self> {
        match self {
            Self::Dyn | Self::Unknown => Some(Self::Dyn),
            Self::Map(entry) => Some(entry.1.clone()),
            Self::Optional(value) => Some(Self::optional(value.field(field)?)),
            Self::Named(name) if name.split('.').next() == Some("Object") => Some(Self::Dyn),
            Self::Named(name) => {
                let (_, fields) = STRUCTS.iter().find(|(known, _)| *known == &**name)?;
                fields.split(' ').find_map(|it| it.strip_prefix(field)?.strip_prefix(':')).map(Self::parse)
            }
            _ => None,
        }
    }
}
