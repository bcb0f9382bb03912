//! Says which kind of value each type of an option's field takes.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use clap::ValueEnum;

use crate::base::limits::Limits;
use crate::base::options::{Kind, OptionType};
use crate::base::storage_options::StorageOptions;
use crate::formats::{array_record, events, ipc, npy, parquet, tfds, tfrecord};
use crate::jobs::scan::How;
use crate::jobs::scan::training::{Balance, Checkpoint};
use crate::jobs::write::OtherPartitions;
use crate::records::example::options::InferLength;
use crate::records::example::{Encodings, ListChoice};
use crate::records::protobuf::options::Descriptor;

macro_rules! kinds {
    ($($($type:ty),+ => $kind:expr;)+) => {
        $($(impl OptionType for $type {
            fn kind() -> Kind {
                $kind
            }
        })+)+
    };
}

kinds! {
    bool => Kind::Bool;
    u32, u64, usize, NonZeroUsize => Kind::Count;
    i32 => Kind::Integer;
    String, PathBuf => Kind::Text;
    Vec<String> => Kind::Names;
    Vec<PathBuf>, Vec<Descriptor> => Kind::Texts;
    SchemaRef => Kind::Schema;
    Encodings => Kind::Encodings;
    Arc<StorageOptions> => Kind::Settings;
    Limits => Kind::Limits;
    InferLength => Kind::CountOrAll;
    ListChoice => Kind::RuleOrNames;
    npy::options::SplitColumns => Kind::BoolOrNames;
    (usize, usize), Checkpoint, () => Kind::Other;
    tfrecord::Compression, array_record::Compression, ipc::Compression, parquet::Compression => choice::<Self>();
    tfrecord::RecordType, tfrecord::OnCorrupt, tfrecord::Strings, tfrecord::ExtraColumns => choice::<Self>();
    tfrecord::Float64, tfrecord::Enums, tfrecord::TimeUnit, npy::VoidType, npy::Order => choice::<Self>();
    events::Kind, OtherPartitions, Balance, How, tfds::FileFormat => choice::<Self>();
}

impl<T: OptionType> OptionType for Option<T> {
    fn kind() -> Kind {
        T::kind()
    }
}

fn choice<T: ValueEnum>() -> Kind {
    Kind::Choice(T::value_variants().iter().filter_map(T::to_possible_value).collect())
}
