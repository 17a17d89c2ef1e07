//! The file that `sadopt plan --out` writes: a sops file in which every value is encrypted.
//!
//! ```yaml
//! sadopt_plan: what was reviewed, as JSON
//! terraform: Terraform's plan file, in base64
//! ```

use std::path::Path;

use miette::Diagnostic;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Base64Value, SecretBytes};
use crate::sops::{Content, EncryptedFile, Keyring};
use crate::text;

const MARKER: &str = "sadopt_plan";
const TERRAFORM: &str = "terraform";

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SavedPlanError {
    #[error("it is not a file that this release of `sadopt plan --out` wrote")]
    #[diagnostic(help("for Terraform's own plan file, use `sadopt exec -- terraform apply FILE`"))]
    OtherFile,
    #[error(transparent)]
    #[diagnostic(transparent)]
    Sops(#[from] crate::sops::Error),
}

pub struct SavedPlan<Review> {
    pub review: Review,
    /// `None` if Terraform cannot plan until `apply` has done a step of its own.
    pub terraform: Option<SecretBytes>,
}

impl<Review: Serialize + DeserializeOwned> SavedPlan<Review> {
    pub fn to_content(&self) -> serde_json::Result<Content> {
        let mut fields =
            vec![(MARKER.to_owned(), Content::Text(serde_json::to_string(&self.review)?.into()))];
        if let Some(plan) = &self.terraform {
            fields.push((
                TERRAFORM.to_owned(),
                Content::Text(Base64Value::encode(plan.expose()).text().clone()),
            ));
        }
        Ok(Content::Map(fields))
    }

    pub fn open(bytes: &[u8], keyring: &Keyring) -> Result<Self, SavedPlanError> {
        let text = text::decode(bytes).ok().filter(|text| text.starts_with(MARKER));
        let file =
            EncryptedFile::parse(text.ok_or(SavedPlanError::OtherFile)?)?.decrypt(keyring)?;
        let field = |name| Some(file.plaintext(file.document().root()?.get(name)?)?.bytes);
        let review = field(MARKER).and_then(|json| serde_json::from_slice(json.expose()).ok());
        let terraform = field(TERRAFORM).map(|text| Base64Value::from_text(text).decode());
        Ok(Self {
            review: review.ok_or(SavedPlanError::OtherFile)?,
            terraform: terraform.transpose().map_err(|_| SavedPlanError::OtherFile)?,
        })
    }
}

/// Whether a plan may be saved at `path` without replacing anything but an earlier one.
pub fn is_free_for_plan(path: &Path) -> bool {
    match std::fs::read(path) {
        Ok(bytes) => bytes.is_empty() || bytes.starts_with(MARKER.as_bytes()),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    }
}
