//! Reads settings under SimGrid's keys.

use rankscope_platform::{Error, Platform, Setting, units};

use super::harmless::{check_fixed, has_no_bearing};
use super::piecewise::{SizeFactor, SizeOverhead};
use super::{ModelSettings, NetworkModel, Overheads, SharedMalloc};
use crate::{CollectiveSelector, Picos};

impl ModelSettings {
    /// Applies the platform's `config` and then the `arguments`. Returns a warning for each key that has no
    /// bearing on time; any other key that is not modelled is an error.
    pub fn read(&mut self, platform: &mut Platform, arguments: &[Setting]) -> Result<Vec<Error>, Error> {
        let mut all: Vec<_> = platform.config().iter().chain(arguments).cloned().collect();
        // The model sets defaults for the other keys.
        all.sort_by_key(|setting| key(setting) != "network/model");
        let mut warnings = Vec::new();
        for setting in all {
            let key = key(&setting);
            if has_no_bearing(&key, setting.value.trim()) {
                warnings.push(setting.error("this key has no bearing on simulated time, and is not used"));
            } else {
                self.set(platform, &key, setting.value.trim()).map_err(|cause| setting.error(cause))?;
            }
        }
        for hosts in platform.hosts().chunk_by(|one, other| std::sync::Arc::ptr_eq(&one.props, &other.props))
        {
            self.overheads.with(&hosts[0].props)?;
        }
        Ok(warnings)
    }

    fn set(&mut self, platform: &mut Platform, key: &str, value: &str) -> Result<(), String> {
        let network = self.network.get_or_insert_with(NetworkModel::raw);
        let loopback = platform.links()[0];
        match key {
            "network/model" => {
                let models = [
                    ("SMPI", NetworkModel::smpi()),
                    ("CM02", NetworkModel::uniform(1.0, 1.0, 0.0)),
                    ("LV08", NetworkModel::uniform(13.01, 0.97, 20537.0)),
                    ("raw", NetworkModel::raw()),
                ];
                *network = choice(value, models)?;
            }
            "network/latency-factor" | "smpi/lat-factor" => {
                network.latency_factor = SizeFactor::read(value, 0.0)?
            }
            "network/bandwidth-factor" | "smpi/bw-factor" => {
                network.bandwidth_factor = SizeFactor::read(value, 1e-12)?
            }
            "network/crosstraffic" => network.has_cross_traffic = switch(value)?,
            "network/tcp-gamma" => network.window = number(value)?,
            "network/weight-s" => network.weight_s = number(value)?,
            "network/loopback-bw" => platform.set_loopback(units::bandwidth(value)?, loopback.latency),
            "network/loopback-lat" => platform.set_loopback(loopback.bandwidth, units::seconds(value)?),
            "smpi/async-small-thresh" => self.eager_below = number(value)? as u64,
            "smpi/send-is-detached-thresh" => self.detached_below = number(value)? as u64,
            "smpi/test" => [self.test, self.traced_test] = [time(value)?; 2],
            "smpi/iprobe" => self.iprobe = time(value)?,
            "smpi/grow-injected-times" => self.grows_injected_times = switch(value)?,
            "smpi/init" => self.init = time(value)?,
            "smpi/wtime" => self.wtime = time(value)?,
            "smpi/simulate-computation" => self.simulates_computation = switch(value)?,
            "smpi/host-speed" if value.eq_ignore_ascii_case("auto") => self.host_speed = None,
            "smpi/host-speed" | "smpi/running-power" => self.host_speed = Some(units::speed(value)?),
            "smpi/cpu-threshold" if value.starts_with('-') => self.cpu_threshold = Picos::END,
            "smpi/cpu-threshold" => self.cpu_threshold = time(value)?,
            "smpi/shared-malloc" => {
                let ways = [
                    ("global", SharedMalloc::Global),
                    ("local", SharedMalloc::Local),
                    ("no", SharedMalloc::No),
                ];
                let switched = |on| if on { SharedMalloc::Global } else { SharedMalloc::No };
                self.shared_malloc = switch(value).map(switched).or_else(|_| choice(value, ways))?;
            }
            "smpi/shared-malloc-blocksize" => match number(value)? as u64 {
                size if size > 0 && size % 4096 == 0 => self.shared_block = size,
                _ => return Err("expected a multiple of 4096".into()),
            },
            "smpi/auto-shared-malloc-thresh" => self.share_from = number(value)? as u64,
            // The platform's reader has looked there for profiles.
            "path" => {}
            "smpi/coll-selector" => {
                let selectors = [
                    ("ompi", CollectiveSelector::OpenMpi),
                    ("mpich", CollectiveSelector::Mpich),
                    ("default", CollectiveSelector::SimGrid),
                ];
                self.selection.selector = choice(value, selectors)?;
            }
            _ => {
                let forced = || self.selection.force(key.strip_prefix("smpi/")?, value);
                let unknown = || Err("rankscope does not model this key".into());
                let known = self.overheads.set(key, value).or_else(|| check_fixed(key, value));
                return known.or_else(forced).unwrap_or_else(unknown);
            }
        }
        Ok(())
    }
}

impl Overheads {
    /// These, with a host's own in their place.
    pub fn with(&self, props: &[Setting]) -> Result<Self, Error> {
        let mut own = self.clone();
        for prop in props {
            own.set(&key(prop), &prop.value).transpose().map_err(|cause| prop.error(cause))?;
        }
        Ok(own)
    }

    /// `None` if the key is not of an overhead.
    fn set(&mut self, key: &str, value: &str) -> Option<Result<(), String>> {
        let overhead = match key {
            "smpi/os" => &mut self.send,
            "smpi/ois" => &mut self.isend,
            "smpi/or" => &mut self.receive,
            "rankscope/self" => self.to_self.insert(SizeOverhead::default()),
            _ => return None,
        };
        Some(SizeOverhead::read(value).map(|read| *overhead = read))
    }
}

/// Old versions of SimGrid wrote keys with underscores.
fn key(setting: &Setting) -> String {
    setting.key.to_ascii_lowercase().replace('_', "-")
}

fn choice<T, const N: usize>(value: &str, options: [(&str, T); N]) -> Result<T, String> {
    let names = options.each_ref().map(|option| option.0).join(", ");
    let chosen = options.into_iter().find(|option| option.0.eq_ignore_ascii_case(value));
    chosen.map(|option| option.1).ok_or_else(|| format!("{value:?} is not modelled; choose from {names}"))
}

fn switch(value: &str) -> Result<bool, String> {
    match value.to_ascii_lowercase().as_str() {
        "yes" | "on" | "true" | "1" => Ok(true),
        "no" | "off" | "false" | "0" => Ok(false),
        _ => Err("expected yes or no".into()),
    }
}

fn number(value: &str) -> Result<f64, String> {
    let number = value.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or_else(|| "expected a number that is not negative".into())
}

fn time(value: &str) -> Result<Picos, String> {
    units::seconds(value).map(Picos::from_seconds)
}
