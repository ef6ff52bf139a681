//! Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

#[derive(Clone, Copy)]
pub enum Kind {
    Counter,
    Gauge,
}

/// The format wants all the samples of a metric together, below its description.
#[derive(Default)]
pub struct Page(BTreeMap<String, String>);

impl Page {
    /// Label values must have no line breaks.
    pub fn add(
        &mut self,
        name: &str,
        kind: Kind,
        help: &str,
        labels: &[(&str, &str)],
        value: impl Display,
    ) {
        let name = format!("ironbloom_{name}");
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
        };
        let label = |(label, value): &(&str, &str)| {
            format!("{label}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
        };
        let labels = match labels {
            [] => String::new(),
            _ => format!("{{{}}}", labels.iter().map(label).collect::<Vec<_>>().join(",")),
        };
        let description = || format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        let lines = self.0.entry(name.clone()).or_insert_with(description);
        lines.push_str(&format!("{name}{labels} {value}\n"));
    }
}

impl Display for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.values().try_for_each(|lines| formatter.write_str(lines))
    }
}
