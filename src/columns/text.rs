//! Tells text from other bytes.

use crate::base::checks::is_utf8;

/// Counts the control characters other than tab and line ends. Returns `None` if the bytes are not UTF-8.
pub(crate) fn count_controls(bytes: &[u8]) -> Option<usize> {
    let is_ascii = bytes.is_ascii();
    if !is_ascii && !is_utf8(bytes) {
        return None;
    }
    let is_control = |byte: u8| (byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) || byte == 0x7f;
    // Sums of bytes vectorize, and cannot overflow in a block of this size.
    let in_block = |block: &[u8]| usize::from(block.iter().map(|&byte| u8::from(is_control(byte))).sum::<u8>());
    let high_in_block = |(leads, seconds): (&[u8], &[u8])| {
        let pairs = leads.iter().zip(seconds);
        usize::from(pairs.map(|(&lead, &second)| u8::from((lead == 0xc2) & (second < 0xa0))).sum::<u8>())
    };
    let high = if is_ascii { 0 } else { bytes.chunks(128).zip(bytes[1..].chunks(128)).map(high_in_block).sum() };
    Some(bytes.chunks(128).map(in_block).sum::<usize>() + high)
}

/// Returns true if the bytes are UTF-8 with no control characters but tab and line ends.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    count_controls(bytes) == Some(0)
}

/// Says whether a character could steer a terminal, or reorder the text around it.
pub(crate) fn is_hazard(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
