//! How options are defined, and how they travel from a front to the code that uses them.

#[cfg(feature = "cli")]
mod definition;
mod macros;
mod named;

#[cfg(feature = "cli")]
pub(crate) use definition::{Definition, Kind, OptionType};
pub(crate) use macros::{collect, options};
#[cfg(feature = "cli")]
pub(crate) use named::parse_size;
pub(crate) use named::{FormatOptions, NamedOptions, NoOptions, names_of};
