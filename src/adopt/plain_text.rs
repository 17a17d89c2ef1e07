//! Refuses to store base64 where the module expects plain text.

use miette::Diagnostic;

use crate::model::{Feature, StoredEnvironment};
use crate::terraform::Decoding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Diagnostic)]
#[error("{0}, so an apply would encode the base64 that sadopt stores a second time")]
#[diagnostic(help(
    "store every value as base64, and have the module call `base64decode` on it; if something \
     decodes it already, declare that in sadopt.yaml with `supports: [base64]`"
))]
pub struct ExpectsPlainText(&'static str);

/// Fails unless the stored base64 will be decoded. `decoding` is what the unit's HCL shows.
pub fn require_decoding(
    stored: &StoredEnvironment,
    decoding: Decoding,
) -> Result<(), ExpectsPlainText> {
    if stored.module.supports(Feature::Base64) {
        return Ok(());
    }
    let mut values = stored.values.values().flat_map(|data| data.values());
    match decoding {
        Decoding::PassesAsIs => Err(ExpectsPlainText("the module does not decode stored values")),
        Decoding::Unknown if values.any(|value| value.decode().is_err()) => Err(ExpectsPlainText(
            "the values file holds plain text, and nothing shows that the module decodes",
        )),
        Decoding::Unknown | Decoding::Decodes => Ok(()),
    }
}
