//! The identity of a hosted service, which stands in for an artifact that nobody can hash.

use pairproof_canon::files::{self, MIB};
use pairproof_canon::json::{self, Map};
use pairproof_canon::{Context, Digest, Result, checked_string, constant, ensure, error};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_count;
use crate::scorer::is_space;

checked_string!(Text, "text of 1 to 512 characters, none a control character", |text| {
    (1..=512).contains(&text.chars().count()) && !text.bytes().any(|it| it.is_ascii_control())
});

checked_string!(Time, "a time written `YYYY-MM-DDTHH:MM:SS[.ffffff]Z`", |text| {
    let digits_as_zeros = text.replace(|letter: char| letter.is_ascii_digit(), "0");
    let fraction = digits_as_zeros.strip_prefix("0000-00-00T00:00:00");
    fraction
        .and_then(|rest| rest.strip_suffix('Z'))
        .is_some_and(|fraction| fraction != "." && ".000000".starts_with(fraction))
});

constant!(HostedService = "hosted_service");

/// A hosted service, as its user observed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceIdentity {
    #[serde(deserialize_with = "settings")]
    configuration: Map,
    pub(super) configuration_digest: Digest,
    deployment: Text,
    #[serde(deserialize_with = "json::nullable")]
    exposed_revision: Option<Text>,
    harness: Harness,
    kind: HostedService,
    observation_window: Window,
    #[serde(deserialize_with = "json::nullable")]
    observed_model: Option<Text>,
    provider: Text,
    requested_model: Text,
    service: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Harness {
    name: Text,
    source_digest: Digest,
    version: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Window {
    ended_at: Time,
    started_at: Time,
}

/// What Pairproof saw of a server that it asked.
#[derive(Clone, Debug)]
pub struct Observed {
    /// The server's host and port.
    pub host: String,
    /// The server's URL, without credentials.
    pub url: String,
    /// The model that was asked for.
    pub requested_model: String,
    /// The model that the server's replies named.
    pub model: Option<String>,
    /// The `system_fingerprint` of the server's replies.
    pub fingerprint: Option<String>,
    /// When the first request was sent and the last one answered, in RFC 3339.
    pub window: [String; 2],
}

impl ServiceIdentity {
    /// The identity of a server that this version of Pairproof asked under these settings.
    pub fn new(observed: &Observed, configuration: Map) -> Result<Self> {
        let version = env!("CARGO_PKG_VERSION");
        // What a server says of itself need not fit the format.
        let stated = |text: &Option<String>| {
            text.as_ref().filter(|it| !it.chars().all(is_space)).and_then(|it| it.parse().ok())
        };
        let [start, end] = &observed.window;
        Ok(Self {
            configuration_digest: Digest::of_json(&configuration)?,
            configuration,
            deployment: observed.url.parse()?,
            exposed_revision: stated(&observed.fingerprint),
            harness: Harness {
                name: "pairproof".parse()?,
                source_digest: Digest::of(format!("pairproof {version}")),
                version: version.parse()?,
            },
            kind: HostedService::default(),
            observation_window: Window { ended_at: end.parse()?, started_at: start.parse()? },
            observed_model: stated(&observed.model),
            provider: observed.host.parse()?,
            requested_model: observed.requested_model.parse()?,
            service: "openai-compatible".parse()?,
        })
    }

    /// What stays the same from one task to the next: who is asked, where, and for which model.
    pub fn address(&self) -> [&str; 3] {
        [&self.provider, &self.deployment, &self.requested_model]
    }

    /// What was observed of the service, for people.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Window { started_at, ended_at } = &self.observation_window;
        let stated =
            [("observed model", &self.observed_model), ("revision", &self.exposed_revision)];
        let stated =
            stated.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?.to_string())));
        stated.chain([("observed", format!("{started_at} to {ended_at}"))]).collect()
    }

    /// The model and who serves it, for people.
    pub fn label(&self) -> String {
        format!("{} at {}", self.requested_model, self.provider)
    }

    /// Checks the identity, and returns its digest.
    pub fn check(&self) -> Result<Digest> {
        let check = || -> Result<Digest> {
            let bytes = json::to_line(self)?;
            files::check_size(bytes.len() as u64, MIB)?;
            let required = [&self.deployment, &self.provider, &self.requested_model, &self.service];
            let mut texts = (required.into_iter())
                .chain([&self.harness.name, &self.harness.version])
                .chain(&self.exposed_revision)
                .chain(&self.observed_model);
            ensure!(texts.all(|text| !text.chars().all(is_space)), "one of its texts is blank");
            Digest::of_json(&self.configuration)?
                .demand("`configuration_digest`", self.configuration_digest)?;
            let Window { started_at, ended_at } = &self.observation_window;
            ensure!(
                started_at.instant()? <= ended_at.instant()?,
                "the window ends before it starts"
            );
            Ok(Digest::of(bytes))
        };
        check().within("`service_identity`")
    }
}

impl Time {
    /// The fields from the year down to the microsecond, if there is such a time.
    fn instant(&self) -> Result<[u32; 7]> {
        let fraction = self.get(20..self.len() - 1).unwrap_or_default();
        let padded = format!("{}.{fraction:0<6}", &self[..19]);
        let fields: Vec<u32> =
            padded.split(['-', 'T', ':', '.']).filter_map(|field| field.parse().ok()).collect();
        let fields = <[u32; 7]>::try_from(fields).ok();
        let real = fields.filter(|&[year, month, day, hour, minute, second, _]| {
            let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
            let days = match month {
                2 => 28 + u32::from(leap),
                4 | 6 | 9 | 11 => 30,
                1..=12 => 31,
                _ => 0,
            };
            year >= 1 && (1..=days).contains(&day) && hour < 24 && minute < 60 && second < 60
        });
        real.ok_or_else(|| error!("`{self}` is not a real time"))
    }
}

fn settings<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Map, D::Error> {
    let settings = Map::deserialize(deserializer)?;
    check_count("keys", settings.len(), 0..=100).map_err(serde::de::Error::custom)?;
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_real_and_ordered_by_value() {
        let instant = |text: &str| text.parse::<Time>()?.instant();
        assert!(
            instant("2024-02-29T23:59:59Z").unwrap() < instant("2024-02-29T23:59:59.5Z").unwrap()
        );
        for wrong in
            ["2100-02-29T00:00:00Z", "2024-01-01T24:00:00Z", "2024-01-01T00:00:00.Z", "2024"]
        {
            assert!(instant(wrong).is_err(), "{wrong}");
        }
    }
}
