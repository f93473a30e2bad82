//! Fits the types of arguments to a signature.

use std::mem::discriminant;

use super::Type;

/// What `A` and `B` stand for in one call.
#[derive(Default)]
pub(crate) struct Bindings([Option<Type>; 2]);

impl Type {
    /// The type that a value of either has. `None` if no value can be of both.
    pub fn join(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known.clone(),
            (Self::Dyn, _) | (_, Self::Dyn) => Self::Dyn,
            (Self::List(one), Self::List(other)) => Self::list(one.join(other)?),
            (Self::Optional(one), Self::Optional(other)) => Self::optional(one.join(other)?),
            (Self::Map(one), Self::Map(other)) => Self::map(one.0.join(&other.0)?, one.1.join(&other.1)?),
            (Self::Null, nullable) | (nullable, Self::Null) if nullable.is_nullable() => nullable.clone(),
            _ if self == other => self.clone(),
            _ => return None,
        })
    }

    /// The elements of a literal must be alike in this stricter way, in which `dyn` is like nothing else.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::List(one), Self::List(other)) | (Self::Optional(one), Self::Optional(other)) => {
                one.is_like(other)
            }
            (Self::Map(one), Self::Map(other)) => one.0.is_like(&other.0) && one.1.is_like(&other.1),
            _ => self == other,
        }
    }

    /// Whether a value of the given type can be an argument for this parameter, whatever its elements are.
    pub fn may_admit(&self, given: &Self) -> bool {
        matches!(self, Self::Parameter(_))
            || discriminant(self) == discriminant(given)
            || self.join(given).is_some()
    }

    fn is_nullable(&self) -> bool {
        matches!(self, Self::Named(_) | Self::Optional(_) | Self::Duration | Self::Timestamp)
    }
}

impl Bindings {
    pub fn fit(&mut self, parameter: &Type, argument: &Type) -> bool {
        match (parameter, argument) {
            (Type::Parameter(index), _) => {
                let bound = &mut self.0[*index];
                *bound = bound.as_ref().unwrap_or(&Type::Unknown).join(argument);
                bound.is_some()
            }
            (Type::List(inner), Type::List(given)) | (Type::Optional(inner), Type::Optional(given)) => {
                self.fit(inner, given)
            }
            (Type::Map(entry), Type::Map(given)) => {
                self.fit(&entry.0, &given.0) && self.fit(&entry.1, &given.1)
            }
            _ => parameter.join(argument).is_some(),
        }
    }

    pub fn substitute(&self, result: &Type) -> Type {
        match result {
            Type::Parameter(index) => self.0[*index].clone().unwrap_or(Type::Unknown),
            Type::List(element) => Type::list(self.substitute(element)),
            Type::Optional(value) => Type::optional(self.substitute(value)),
            Type::Map(entry) => Type::map(self.substitute(&entry.0), self.substitute(&entry.1)),
            other => other.clone(),
        }
    }
}
