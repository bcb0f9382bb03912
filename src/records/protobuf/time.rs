//! Converts between the seconds and nanoseconds of a Timestamp or Duration, and a count of one unit.

use arrow_schema::TimeUnit;

use super::types::WellKnown;
use crate::columns::dtype::unit_nanos;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The reason why a time does not fit a unit.
pub(super) enum TimeError {
    /// Protobuf does not allow these nanoseconds.
    Invalid,
    TooFine,
    TooLarge,
}

pub(super) fn join(seconds: i64, nanos: i32, unit: TimeUnit, is_duration: bool) -> Result<i64, TimeError> {
    let has_right_sign = if is_duration { seconds.signum() * i64::from(nanos) >= 0 } else { nanos >= 0 };
    if i128::from(nanos).abs() >= NANOS_PER_SECOND || !has_right_sign {
        return Err(TimeError::Invalid);
    }
    let (nanos, step) = (i64::from(nanos), unit_nanos(unit));
    if nanos % step != 0 {
        return Err(TimeError::TooFine);
    }
    let whole = i128::from(seconds) * i128::from(unit_nanos(TimeUnit::Second) / step);
    i64::try_from(whole + i128::from(nanos / step)).map_err(|_| TimeError::TooLarge)
}

/// Returns the seconds and nanoseconds, unless they are outside the range that protobuf defines for `kind`.
pub(super) fn split(count: i64, unit: TimeUnit, kind: WellKnown) -> Option<(i64, i32)> {
    let all = i128::from(count) * i128::from(unit_nanos(unit));
    let (seconds, range) = match kind {
        // These are the years 1 to 9999. The nanoseconds of a Timestamp always count forwards.
        WellKnown::Timestamp => (all.div_euclid(NANOS_PER_SECOND), -62_135_596_800..=253_402_300_799),
        _ => (all / NANOS_PER_SECOND, -315_576_000_000..=315_576_000_000),
    };
    range.contains(&seconds).then(|| (seconds as i64, (all - seconds * NANOS_PER_SECOND) as i32))
}
