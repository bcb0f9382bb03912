//! Defines the options that choose and configure a payload, in any container.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::example::options::{ExampleOptions, ExampleWriteOptions};
use super::example::payload::{ExampleEncoder, Examples};
use super::example::sampler::ExampleSampler;
use super::example::{RecordEncoder, RecordType};
use super::payload::{Payload, PayloadEncoder, Sampler};
use super::protobuf::MessageEncoder;
use super::protobuf::options::{Mapping, MessageSource};
use super::protobuf::payload::Messages;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::options::{FormatOptions, options};
use crate::columns::batching::RowOptions;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::CopyRequest;

options! {
    pub(crate) struct PayloadOptions {}
    flatten {
        pub examples: ExampleOptions,
        pub source: MessageSource,
        pub mapping: Mapping,
    }
    setters: None
}

options! {
    pub(crate) struct PayloadWriteOptions {}
    flatten {
        pub examples: ExampleWriteOptions,
        pub source: MessageSource,
    }
    setters: None
}

enum Chosen {
    Examples(ExampleOptions),
    Messages(Messages),
}

/// Refuses the first option that is given, of those that a message leaves no room for.
fn refuse_with_message<const N: usize>(options: [(&str, bool); N]) -> Result<()> {
    match options.into_iter().find(|(_, is_given)| *is_given) {
        Some((name, _)) => Err(Error::invalid(format!("{} settles the types of the records", option("message")))
            .with_hint(hint::remove(name))),
        None => Ok(()),
    }
}

impl PayloadOptions {
    fn choose(self) -> Result<Chosen> {
        let Self { mut examples, source, mapping } = self;
        if let Some(record_type) = source.as_record_type() {
            examples.columns.record_type = record_type;
        } else if source.is_given()? {
            refuse_with_message([
                ("record_type", examples.columns.record_type != RecordType::Auto),
                ("schema", examples.columns.schema.is_some()),
                ("schema_file", examples.schema_file.is_some()),
                ("schema_overrides", examples.columns.schema_overrides.is_some()),
                ("encodings", !examples.columns.encodings.is_empty()),
            ])?;
            return Ok(Chosen::Messages(Messages { source, mapping, examples }));
        }
        if mapping != Mapping::default() {
            let names = ["enums", "defaults", "time_unit"].map(option);
            let error = Error::invalid(format!(
                "{}, {} and {} apply only to a message of your own",
                names[0], names[1], names[2]
            ));
            return Err(error.with_hint(format!("name it with {}", option("message"))));
        }
        Ok(Chosen::Examples(examples))
    }

    pub fn into_payload(self) -> Result<Arc<dyn Payload>> {
        Ok(match self.choose()? {
            Chosen::Examples(options) => Arc::new(Examples(options)),
            Chosen::Messages(messages) => Arc::new(messages),
        })
    }

    pub fn into_sampler(self, rows: &RowOptions, context: &Context) -> Result<Box<dyn Sampler>> {
        match self.choose()? {
            Chosen::Examples(options) => Ok(Box::new(ExampleSampler::new(options, rows, context)?)),
            Chosen::Messages(messages) => messages.into_sampler(rows, context),
        }
    }

    /// Returns the options for a format whose records are always Examples.
    pub fn into_examples(self, format: &str) -> Result<ExampleOptions> {
        match self.choose()? {
            Chosen::Examples(options) => Ok(options),
            Chosen::Messages(_) => {
                Err(Error::invalid(format!("{format} holds Examples")).with_hint(hint::remove("message")))
            }
        }
    }

    /// Makes a conversion from records to records copy them raw, unless the user has asked for columns or types.
    pub fn prepare_copy(&mut self, output: &mut PayloadWriteOptions, request: &CopyRequest) -> Result<bool> {
        let is_copy = match self.clone().choose()? {
            _ if output.source.message.is_some() => false,
            Chosen::Examples(examples) => {
                *self = Self { examples, ..Self::default() };
                self.examples.prepare_copy(&mut output.examples, request)?
            }
            Chosen::Messages(_) if output.examples.records.record_type != RecordType::Auto => false,
            Chosen::Messages(messages) => {
                let (is_copy, source) =
                    (request.is_whole && !messages.mapping.defaults, messages.source.embedded(request.context)?);
                output.source = if is_copy { MessageSource::default() } else { source };
                is_copy
            }
        };
        if is_copy && request.is_filtered {
            output.examples.records.record_type = RecordType::Raw;
        } else if is_copy {
            (self.source, self.mapping, self.examples.columns.record_type) =
                (Default::default(), Default::default(), RecordType::Raw);
        }
        Ok(is_copy)
    }
}

impl PayloadWriteOptions {
    /// Returns the message that the records will hold, unless they are Examples or raw.
    fn take_message(&mut self) -> Result<Option<MessageSource>> {
        let (source, examples) = (std::mem::take(&mut self.source), &mut self.examples);
        if let Some(record_type) = source.as_record_type() {
            examples.records.record_type = record_type;
        } else if source.is_given()? {
            refuse_with_message([
                ("record_type", examples.records.record_type != RecordType::Auto),
                ("feature_lists", !examples.records.feature_lists.is_empty()),
                ("encodings", !examples.records.encodings.is_empty()),
                ("write_schema", examples.write_schema == Some(true)),
            ])?;
            return Ok(Some(source));
        }
        Ok(None)
    }

    pub fn into_encoder(mut self, request: &EncodeRequest) -> Result<Box<dyn PayloadEncoder>> {
        match self.take_message()? {
            Some(source) => Ok(Box::new(MessageEncoder::new(
                &source,
                self.examples.records.doubles.float64,
                &request.schema,
                request.context,
            )?)),
            None => Ok(Box::new(ExampleEncoder::new(self.examples, request)?)),
        }
    }

    /// Makes an encoder for one stream, which has no sidecar.
    pub fn into_stream_encoder(mut self, schema: &SchemaRef, context: &Context) -> Result<Box<dyn PayloadEncoder>> {
        match self.take_message()? {
            Some(source) => {
                Ok(Box::new(MessageEncoder::new(&source, self.examples.records.doubles.float64, schema, context)?))
            }
            None => Ok(Box::new(ExampleEncoder::without_sidecar(schema, &self.examples.records, context)?)),
        }
    }

    /// Makes the encoder of Examples, which alone have features.
    pub fn into_example_encoder(mut self, schema: &Schema, context: &Context) -> Result<RecordEncoder> {
        if self.take_message()?.is_some() {
            return Err(Error::invalid("only Examples have features").with_hint(hint::remove("message")));
        }
        RecordEncoder::new(schema, &self.examples.records, context)
    }

    /// Loads the message now, so that the processes which write need none of its files.
    pub fn embed_message(&mut self, context: &Context) -> Result<()> {
        if self.source.is_given()? && self.source.as_record_type().is_none() {
            self.source = self.source.embedded(context)?;
        }
        Ok(())
    }
}

/// Shares out the named options of a conversion into records. Users give a message, its descriptor and encodings once,
/// and those arrive among the options for reading, whichever side needs them.
pub(crate) fn share_options(read: &mut FormatOptions, write: &mut FormatOptions, reads_records: bool) -> Result<()> {
    let (read, write) = (read.named_mut(), write.named_mut());
    if !reads_records {
        read.move_to("encodings", write);
    }
    let (mut input, mut output): (MessageSource, MessageSource) = (read.take()?, write.take()?);
    if !reads_records && output.message.is_none() {
        output.message = input.message.take();
    }
    if output.message.is_some() && output.descriptor.is_empty() {
        output = MessageSource { message: output.message, ..input.clone() };
        if input.message.is_none() {
            input = MessageSource::default();
        }
    }
    read.set(&input);
    write.set(&output);
    Ok(())
}

/// Defines the setters of a container's `WriteOptions`, whose field `payload` holds [`PayloadWriteOptions`].
macro_rules! write_setters {
    () => {
        crate::records::example::encode_setters!(self, self.payload.examples.records);
        crate::records::example::double_setters!(self, self.payload.examples.records.doubles);
        crate::records::example::options::sidecar_setters!(self, self.payload.examples);
        crate::records::protobuf::options::message_setters!();
    };
}
pub(crate) use write_setters;
