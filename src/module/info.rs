//! The module's section of `INFO`.

use std::ffi::CStr;

use super::Ironbloom;
use crate::host::{InfoSection, Server};
use crate::node::{metrics, settings};
use crate::trust;

impl InfoSection for Ironbloom {
    fn fields() -> Vec<(&'static CStr, String)> {
        let trust = trust::counts(Server::without_client());
        let counts = [
            (c"filters", metrics::filters()),
            (c"bytes", metrics::bytes()),
            (c"adds", metrics::ADDS.get()),
            (c"lookups", metrics::LOOKUPS.get()),
            (c"definite_misses", metrics::DEFINITE_MISSES.get()),
            (c"growths", metrics::GROWTHS.get()),
            (c"refusals", metrics::REFUSALS.get()),
            (c"guards_on", trust.guards_on),
            (c"guards_lagging", trust.guards_lagging),
            (c"guards_lost", trust.guards_lost),
            (c"rebuilds_running", trust.rebuilds_running),
            (c"unguarded_lookups", metrics::UNGUARDED_LOOKUPS.get()),
        ];
        let counts = counts.into_iter().map(|(name, count)| (name, count.to_string()));
        counts.chain([(c"kernel", settings::kernel().name().into())]).collect()
    }
}
