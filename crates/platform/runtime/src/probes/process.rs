//! The `process_*` metrics that every Go program exports, so that dashboards carry over.
//!
//! Most come from `/proc`, and are left out where there is none.

use std::time::SystemTime;
use std::{fmt, fs};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use rustix::process::{Resource, getrlimit};

/// Linux reports CPU time in this unit on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

/// Registers the `process_*` metrics. Call it at start: the present is taken as the start time.
pub fn register_process(registry: &mut Registry) {
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    registry.register(
        "process_start_time_seconds",
        "When the process started, in seconds since the Unix epoch",
        ConstGauge::new(started.as_secs_f64()),
    );
    registry.register_collector(Box::new(Usage));
}

#[derive(Debug)]
struct Usage;

impl Collector for Usage {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut encode = |name, help, metric: &dyn EncodeMetric| {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)
        };

        let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
        if let Some(seconds) = cpu_seconds(&stat) {
            let help = "User and system CPU time spent.";
            encode("process_cpu_seconds", help, &ConstCounter::new(seconds))?;
        }

        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let bytes = |field| status_number(&status, field)?.checked_mul(1024);
        let open_files = fs::read_dir("/proc/self/fd").ok().map(Iterator::count);
        let max_files = getrlimit(Resource::Nofile).current;
        let gauges = [
            (
                "process_resident_memory_bytes",
                "Resident memory.",
                bytes("VmRSS:"),
            ),
            (
                "process_virtual_memory_bytes",
                "Virtual memory.",
                bytes("VmSize:"),
            ),
            (
                "process_threads",
                "Operating system threads.",
                status_number(&status, "Threads:"),
            ),
            (
                "process_open_fds",
                "Open file descriptors.",
                open_files.and_then(|n| n.try_into().ok()),
            ),
            (
                "process_max_fds",
                "The limit on open file descriptors.",
                max_files.and_then(|n| n.try_into().ok()),
            ),
        ];
        for (name, help, value) in gauges {
            if let Some(value) = value {
                encode(name, help, &ConstGauge::new(value))?;
            }
        }
        Ok(())
    }
}

fn cpu_seconds(stat: &str) -> Option<f64> {
    // The second field is the program's name in parentheses, which may hold anything. User and
    // system time are the 14th and 15th.
    let (_, after_name) = stat.rsplit_once(')')?;
    let mut fields = after_name.split_whitespace().skip(11);
    let mut ticks = || fields.next()?.parse::<f64>().ok();
    Some((ticks()? + ticks()?) / TICKS_PER_SECOND)
}

fn status_number(status: &str, field: &str) -> Option<i64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_read_whatever_the_program_is_called() {
        let stat = "7 (a) b (c) S 1 7 7 0 -1 4194304 90 0 0 0 150 25 9 9 20 0 1 0 3";
        assert_eq!(cpu_seconds(stat), Some(1.75));
        assert_eq!(cpu_seconds("7 (a) S 1"), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn this_process_is_measured() {
        let mut registry = Registry::default();
        register_process(&mut registry);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();

        let value = |name: &str| -> f64 {
            let line = text.lines().find_map(|line| line.strip_prefix(name));
            line.unwrap_or_else(|| panic!("no {name} in {text}"))
                .trim()
                .parse()
                .unwrap()
        };
        assert!(value("process_cpu_seconds_total") >= 0.0);
        assert!(value("process_start_time_seconds") > 1e9);
        assert!(value("process_resident_memory_bytes") > 1e5);
        assert!(value("process_virtual_memory_bytes") >= value("process_resident_memory_bytes"));
        assert!(value("process_threads") >= 1.0);
        assert!(value("process_max_fds") > value("process_open_fds"));
    }
}
