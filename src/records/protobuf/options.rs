//! Defines the options that name a message, and those that choose the types of its columns.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::types::Types;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::options::options;
use crate::records::example::RecordType;

/// What the enum fields of a protobuf message become.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Enums {
    /// An Enum of the names. A number that has no name is an error.
    #[default]
    Names,
    /// The numbers, as Int32.
    Numbers,
}

/// The unit of the columns that a protobuf Timestamp or Duration becomes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimeUnit {
    /// Nanoseconds, which reach from 1677 to 2262.
    #[default]
    Ns,
    /// Microseconds.
    Us,
    /// Milliseconds.
    Ms,
}

options! {
    /// The options that decide the types of a message's columns.
    #[derive(Copy, PartialEq)]
    pub(crate) struct Mapping {
        /// What the enum fields of a message become: an Enum of their `names`, or their `numbers` as Int32.
        pub enums: Enums, with_enums(enums: Enums);

        /// Give an absent number, string or enum of a message its declared default, and not null.
        pub defaults: bool, with_defaults(enabled: bool);

        /// The unit of a message's Timestamps and Durations. A time that it cannot hold exactly is an error.
        pub time_unit: TimeUnit, with_time_unit(unit: TimeUnit);
    }
    setters: mapping_setters
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected the path of a .proto file, or a descriptor set as a path or as bytes")]
pub(crate) enum Descriptor {
    Path(#[serde(serialize_with = "to_text")] PathBuf),
    Set {
        #[serde(with = "crate::base::as_base64")]
        base64: Vec<u8>,
    },
    /// The message was found already, so a process that lacks the files can use it.
    Loaded {
        types: Arc<Types>,
    },
}

/// Serializes any path. Options that fail to serialize would all count as not given.
fn to_text<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

options! {
    /// The options that name a message, and say where it is defined.
    pub(crate) struct MessageSource {
        /// The protobuf message that each record holds. Its fields are the columns. The end of its full name is enough,
        /// if no other message has it. `ExampleListWithContext` is built in, and any other needs `descriptor`.
        #[option(python = "Message | None", python_note = "It may also be a class, which needs no descriptor.")]
        pub message: Option<String>, with_message(name: impl Into<String>) => Some(name.into());

        /// The `.proto` file or descriptor set of the message.
        #[option(
            rust = "with_descriptor",
            rust = "with_descriptor_set",
            python = "Descriptor | None",
            python_note = "A descriptor set may also be bytes.",
            value_name = "FILE",
        )]
        pub descriptor: Vec<Descriptor>;

        /// The folders that are searched first for imports. Default: the folders above the .proto file.
        #[option(python = "IncludePaths | None", value_name = "FOLDER")]
        pub include_paths: Vec<PathBuf>,
            with_include_paths(folders: impl IntoIterator<Item = impl Into<std::path::PathBuf>>)
            => crate::base::options::collect(folders);
    }
    setters: source_setters
}

impl MessageSource {
    /// Returns the record type of a message that has a payload of its own.
    pub fn as_record_type(&self) -> Option<RecordType> {
        match (self.message.as_deref()?.trim_start_matches('.'), self.descriptor.is_empty()) {
            ("tensorflow.Example", _) | ("Example" | "tf.train.Example", true) => Some(RecordType::Example),
            ("tensorflow.SequenceExample", _) | ("SequenceExample" | "tf.train.SequenceExample", true) => {
                Some(RecordType::SequenceExample)
            }
            _ => None,
        }
    }

    /// Says whether a message is named. A descriptor without one is an error.
    pub fn is_given(&self) -> Result<bool> {
        if self.message.is_none() && !(self.descriptor.is_empty() && self.include_paths.is_empty()) {
            return Err(Error::invalid("a descriptor does not say which of its messages the records hold")
                .with_hint(format!("name it with {}", option("message"))));
        }
        Ok(self.message.is_some())
    }

    #[cfg(not(feature = "protobuf"))]
    pub(super) fn load(&self, _: &Context) -> Result<Arc<Types>> {
        Err(Error::left_out("the support for custom protobuf messages", "protobuf"))
    }

    #[cfg(feature = "protobuf")]
    pub(super) fn load(&self, context: &Context) -> Result<Arc<Types>> {
        use super::descriptor;

        let (mut paths, mut sets) = (Vec::new(), Vec::new());
        for descriptor in &self.descriptor {
            match descriptor {
                Descriptor::Path(path) => paths.push(path.as_path()),
                Descriptor::Set { base64 } => sets.push(base64.as_slice()),
                Descriptor::Loaded { types } => return Ok(Arc::clone(types)),
            }
        }
        let pool = descriptor::load(&paths, &sets, &self.include_paths, context)?;
        Ok(Arc::new(Types::of(&descriptor::find(&pool, self.message.as_deref().unwrap_or_default())?)?))
    }

    /// Returns the same message in a form that needs no files.
    pub fn embedded(&self, context: &Context) -> Result<Self> {
        let descriptor = vec![Descriptor::Loaded { types: self.load(context)? }];
        Ok(Self { message: self.message.clone(), descriptor, include_paths: Vec::new() })
    }
}

/// Defines the setters that name a message, for options whose field `payload.source` is a [`MessageSource`].
macro_rules! message_setters {
    () => {
        crate::records::protobuf::options::source_setters!(self, self.payload.source);

        /// Adds a file that defines messages: a `.proto` file, or with any other extension a descriptor set.
        pub fn with_descriptor(mut self, path: impl Into<std::path::PathBuf>) -> Self {
            self.payload.source.descriptor.push(crate::records::protobuf::options::Descriptor::Path(path.into()));
            self
        }

        /// Adds a serialized `FileDescriptorSet`, as `protoc --descriptor_set_out` and prost-build write it.
        pub fn with_descriptor_set(mut self, bytes: impl Into<Vec<u8>>) -> Self {
            let set = crate::records::protobuf::options::Descriptor::Set { base64: bytes.into() };
            self.payload.source.descriptor.push(set);
            self
        }
    };
}
pub(crate) use message_setters;
