//! What a capture does to what the repository stores for one Secret.

use crate::adopt::{DataSource, DesiredData, Difference};
use crate::model::{Module, SecretEdit};

#[derive(Debug, PartialEq, Eq)]
pub enum CaptureEffect {
    Unchanged,
    /// It is declared and stored for the first time.
    Adopts,
    /// Its entry changes, and its values do not.
    Redeclares,
    /// Its stored values are replaced. The differences are between those and the live ones.
    Overwrites(Vec<Difference>),
    /// Stored values take the place of its computed data.
    OverridesComputed,
}

impl CaptureEffect {
    pub fn of(SecretEdit { before, after, .. }: &SecretEdit, module: &Module) -> Self {
        if let (Some(old), Some(new)) = (&before.values, &after.values)
            && old != new
        {
            return Self::Overwrites(DesiredData::exactly(old).differences(new));
        }
        let Some(entry) = &before.entry else {
            return Self::Adopts;
        };
        match DataSource::at_creation(entry, before.values.as_ref(), module) {
            DataSource::Computed | DataSource::External => Self::OverridesComputed,
            DataSource::Missing => Self::Adopts,
            DataSource::Stored(_) | DataSource::Overlay(_) if before == after => Self::Unchanged,
            DataSource::Stored(_) | DataSource::Overlay(_) => Self::Redeclares,
        }
    }

    /// Whether it takes the place of something that people put there.
    pub fn replaces_data(&self) -> bool {
        matches!(self, Self::Overwrites(_) | Self::OverridesComputed)
    }
}
