//! Defines each option once, as a field of the struct that holds it.
//!
//! From that follow its default, its setter, its flag, and through `make options` Python's keyword and the page of
//! options. `fronts/options/` says which calls take which struct.

/// Defines a struct of options. A field is written as:
///
/// ```text
/// /// The description, for the users of all fronts. Default: what holds if the type's own default does not tell.
/// #[option(python = "Names | None")]
/// pub name: Type = default, with_name(argument: Type) => value;
/// ```
///
/// All but the description, the name and the type may be left out. `#[option]` calls the methods of `Definition`. The
/// setter's value is `argument.into()` unless it is given.
///
/// `flatten` lists the structs whose options this one has too, and `internal` the fields that are no options. With
/// `setters: Self` the struct gets the setters and `new`. Any other name becomes a macro that defines them for a builder
/// which holds the struct, as in `name!(self, self.field)`.
macro_rules! options {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $(
                $(#[doc = $doc:literal])+
                $(#[option($($key:ident = $setting:expr),+ $(,)?)])?
                $(#[serde $serde:tt])?
                $field_visibility:vis $field:ident: $type:ty $(= $default:expr)?
                $(, $setter:ident($argument:ident: $argument_type:ty) $(=> $value:expr)?)?;
            )*
        }
        $(flatten { $($flat_visibility:vis $flat:ident: $flat_type:ty,)+ })?
        $(internal { $($(#[$internal_attribute:meta])* $internal_visibility:vis $internal:ident: $internal_type:ty,)+ })?
        setters: $setters:ident
    ) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        #[serde(default)]
        $visibility struct $name {
            $($(#[serde $serde])? $field_visibility $field: $type,)*
            $($(#[serde(flatten)] $flat_visibility $flat: $flat_type,)+)?
            $($($(#[$internal_attribute])* $internal_visibility $internal: $internal_type,)+)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $crate::base::options::options!(@first $($default,)? Default::default(),),)*
                    $($($flat: Default::default(),)+)?
                    $($($internal: Default::default(),)+)?
                }
            }
        }

        #[cfg(feature = "cli")]
        #[cfg_attr(not(feature = "python"), allow(dead_code))]
        impl $name {
            pub(crate) fn definitions() -> Vec<$crate::base::options::Definition> {
                let _defaults = Self::default();
                let own = vec![$(
                    $crate::base::options::Definition::new(stringify!($field), &[$($doc),+], &_defaults.$field)
                        $(.rust(stringify!($setter)))? $($(.$key($setting))+)?
                ),*];
                [own $($(, <$flat_type>::definitions())+)?].concat()
            }
        }

        $crate::base::options::options! { @setters $setters $name {
            $([$($doc)+] $field $($setter($argument: $argument_type) $($value)?)?;)*
        }}
    };
    (@first $first:expr, $($other:expr,)?) => { $first };
    (@setters None $name:ident $fields:tt) => {};
    (@setters Self $name:ident { $($docs:tt $field:ident $($setter:ident $argument:tt $($value:expr)?)?;)* }) => {
        impl $name {
            /// Creates the default options.
            pub fn new() -> Self {
                Self::default()
            }

            $($($crate::base::options::options!(@setter self, self, $docs $field $setter $argument $($value)?);)?)*
        }
    };
    (@setters $macro:ident $name:ident { $($docs:tt $field:ident $($setter:ident $argument:tt $($value:expr)?)?;)* }) => {
        macro_rules! $macro {
            ($this:ident, $place:expr) => {
                $($($crate::base::options::options!(@setter $this, $place, $docs $field $setter $argument $($value)?);)?)*
            };
        }
        #[allow(unused_imports)]
        pub(crate) use $macro;
    };
    (@setter $this:ident, $place:expr, [$($doc:literal)+] $field:ident $setter:ident($argument:ident: $type:ty) $($value:expr)?) => {
        $(#[doc = $doc])+
        pub fn $setter(mut $this, $argument: $type) -> Self {
            $place.$field = $crate::base::options::options!(@first $($value,)? $argument.into(),);
            $this
        }
    };
}
pub(crate) use options;

/// Converts the argument of a setter that takes several names or paths.
pub(crate) fn collect<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Vec<T> {
    items.into_iter().map(Into::into).collect()
}
