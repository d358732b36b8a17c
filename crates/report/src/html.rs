//! The report as one HTML file that asks no server for anything.

use minijinja::{Environment, context, value::Serde};
use pairproof_canon::{Error, Result, text::printable};

use crate::Report;
use crate::wording::{COLUMNS, cells};

impl Report {
    /// The whole report.
    pub fn html(&self) -> Result<String> {
        let mut environment = Environment::new();
        environment.add_filter("text", |text: &str| printable(text).into_owned());
        let variables = context! {
            verdict => self.assessment.verdict.to_string(),
            headline => self.headline(),
            standing => self.standing(),
            columns => Serde(COLUMNS),
            rows => Serde(self.assessment.rows.iter().map(cells).collect::<Vec<_>>()),
            models => Serde(&self.models),
            caveats => Serde(&self.caveats),
            signer => Serde(&self.signer),
            settings => Serde(&self.settings),
            bindings => Serde(&self.bindings),
            limitations => Serde(&self.limitations),
        };
        // The name's extension is what switches HTML escaping on.
        let page =
            environment.render_named_str("report.html", include_str!("report.html"), variables);
        page.map(|page| page + "\n").map_err(Error::new)
    }
}
