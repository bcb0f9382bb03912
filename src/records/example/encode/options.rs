//! The options that decide which features columns become.

use super::Float64;
use crate::base::options::options;
use crate::records::example::{Encodings, RecordType};

options! {
    pub(crate) struct EncodeOptions {
        /// What each record will hold. With `auto` it is raw for a lone Binary column named `record`, a SequenceExample
        /// if a column is a list of lists, and otherwise an Example.
        pub record_type: RecordType, with_record_type(record_type: crate::records::example::RecordType);

        /// Make these List columns feature lists too, with a step for each item.
        pub feature_lists: Vec<String>,
            with_feature_lists(names: impl IntoIterator<Item = impl Into<String>>) => crate::base::options::collect(names);

        /// Write these columns as one value of bytes in each record or step: `raw` as `ndarray.tobytes()` does, `tensor`
        /// as `tf.io.serialize_tensor` does, and `npy` as `numpy.save` does.
        #[option(python_note = r#"An example is `{"x": "raw"}`."#)]
        pub encodings: Encodings,
            with_encodings(encodings: impl IntoIterator<Item = (impl Into<String>, crate::numpy::serialized::Encoding)>)
            => encodings.into_iter().map(|(name, how)| (name.into(), how)).collect();
    }
    flatten {
        pub doubles: DoubleOptions,
    }
    internal {
        /// A lone column named `record` is a feature like any other.
        #[serde(skip)]
        pub is_never_raw: bool,
    }
    setters: encode_setters
}

options! {
    #[derive(Copy)]
    pub(crate) struct DoubleOptions {
        /// How Float64 goes into Examples, which have only 32-bit floats. `auto` refuses a value unless its float prints
        /// alike, as 9.99 does. `round` takes the nearest float, `warn` also warns if a value changes, and `raise`
        /// refuses then. `bytes` writes raw little-endian doubles.
        pub float64: Float64, with_float64(float64: crate::records::example::Float64);
    }
    setters: double_setters
}
