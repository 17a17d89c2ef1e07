//! Base64 with padding, by the fastest engine that the processor has.

use std::sync::LazyLock;

use base64::engine::GeneralPurposeConfig;
use base64::engine::general_purpose::PAD;

/// Takes only the one spelling that it writes.
pub static STRICT: LazyLock<Fastest> = LazyLock::new(|| fastest(PAD));

/// Like Go's decoder, this tolerates stray bits in the last character.
pub static LIKE_GO: LazyLock<Fastest> =
    LazyLock::new(|| fastest(PAD.with_decode_allow_trailing_bits(true)));

cfg_select! {
    any(target_arch = "x86_64", target_arch = "aarch64") => {
        type Fastest = base64::engine::Simd;

        fn fastest(config: GeneralPurposeConfig) -> Fastest {
            Fastest::standard(config)
        }
    }
    _ => {
        type Fastest = base64::engine::GeneralPurpose;

        fn fastest(config: GeneralPurposeConfig) -> Fastest {
            Fastest::new(&base64::alphabet::STANDARD, config)
        }
    }
}
