//! OpenASIP's `.adf` machine files.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

use crate::Flag;

/// The empty elements that set flags. `little-endian` goes just before the last.
const FLAGS: [(&str, Flag); 4] = [
    ("trigger-invalidates-old-results", Flag::TriggerInvalidatesOldResults),
    ("always-write-back-results", Flag::AlwaysWriteBackResults),
    ("fu-ordered", Flag::FuOrdered),
    ("bitness64", Flag::Bitness64),
];
