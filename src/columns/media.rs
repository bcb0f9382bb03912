//! Recognizes images and sounds by their first bytes, and names what columns stand for.

/// What the values of a column stand for, where its type does not say.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SemanticType {
    /// Each value of bytes is an image file.
    Image,
    /// Each value of bytes is a sound file.
    Audio,
    /// Each innermost List has the samples of a sound, and this many make a second.
    Samples(Option<u32>),
    /// Each number is one of so many classes.
    Classes(u32),
}

/// The semantic types of flat columns, which are named as in `parent/child`.
pub(crate) type SemanticTypes = std::collections::BTreeMap<String, SemanticType>;

/// A format of images or sounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Media {
    Jpeg,
    Png,
    Gif,
    WebP,
    Bmp,
    Tiff,
    Wav,
    Flac,
    Ogg,
    Mp3,
}

impl Media {
    pub fn of(value: &[u8]) -> Option<Self> {
        Some(match value {
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', b'\r', b'\n', ..] => Self::Png,
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Gif,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            [b'B', b'M', _, _, _, _, 0, 0, 0, 0, _, _, 0, 0, ..] => Self::Bmp,
            [b'I', b'I', b'*', 0, ..] | [b'M', b'M', 0, b'*', ..] => Self::Tiff,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => Self::Flac,
            [b'O', b'g', b'g', b'S', 0, ..] => Self::Ogg,
            // A frame without a tag has too few fixed bits to tell it from raw numbers.
            [b'I', b'D', b'3', 2..=4, 0, ..] => Self::Mp3,
            _ => return None,
        })
    }

    #[cfg(feature = "parquet")]
    pub fn is_image(self) -> bool {
        self <= Self::Tiff
    }

    pub fn name(self) -> &'static str {
        ["JPEG", "PNG", "GIF", "WebP", "BMP", "TIFF", "WAV", "FLAC", "Ogg", "MP3"][self as usize]
    }
}

/// Returns the channels of a JPEG, or of a PNG of up to 8 bits. Any other value has none.
pub(crate) fn image_channels(value: &[u8]) -> Option<u8> {
    match (Media::of(value)?, value.get(24..26)) {
        (Media::Png, Some(&[..=8, colours])) => {
            [1, 0, 3, 3, 2, 0, 4].get(usize::from(colours)).copied().filter(|&it| it > 0)
        }
        (Media::Jpeg, _) => {
            let mut rest = &value[2..];
            loop {
                match *rest {
                    // A start of frame has the count of components after the precision and the size.
                    [0xff, 0xc0..=0xc2, _, _, _, _, _, _, _, components, ..] => {
                        return Some(if components == 1 { 1 } else { 3 });
                    }
                    [0xff, 0xff, ..] => rest = &rest[1..],
                    [0xff, _, high, low, ..] => rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?,
                    _ => return None,
                }
            }
        }
        _ => None,
    }
}
