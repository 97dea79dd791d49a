//! The chart's alerts, judged by promtool on series that are made up.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use crossplane_e2e::{CHART, NAMESPACE, ObjectExt, parse_yaml, run};
use serde_json::{Value, json};

/// The values of one metric, one for each minute, in promtool's notation. Each string is a replica's.
type Series = (&'static str, &'static [&'static str]);

const LEADING: &str = r#"leader_election_master_status{name="crossplane-leader-election-core"}"#;
const RBAC_LEADING: &str =
    r#"leader_election_master_status{name="crossplane-leader-election-rbac"}"#;
const TERMS_LOST: &str = "leader_election_terms_lost_total{}";
const UNDECIDED: &str = "crossplane_webhook_undecided_total{}";
const UNREACHED: &str = r#"apiserver_admission_webhook_rejection_count{name="nousages.protection.crossplane.io",error_type="calling_webhook_error"}"#;
const REFUSED: &str = r#"apiserver_admission_webhook_rejection_count{name="nousages.protection.crossplane.io",error_type="no_error"}"#;
const UNCHECKED: &str = r#"apiserver_admission_webhook_fail_open_count{name="compositions.apiextensions.crossplane.io"}"#;
const EXPIRY: &str = "crossplane_webhook_certificate_expiry_timestamp_seconds{}";
const READY: &str = "crossplane_replicas_ready{}";
const WANTED: Series = ("crossplane_replicas_wanted{}", &["3x90", "3x90"]);
const HELD: &str =
    r#"crossplane_composite_resource_deletions_held{gvk="example.org/v1, Kind=XApp"}"#;
const GOES_ON: &str = r#"crossplane_composition_rollout_synced{rollout="db",composition="db"}"#;
const UNREADY: &str =
    r#"crossplane_composite_resource_longest_unready_seconds{gvk="example.org/v1, Kind=XApp"}"#;

const MINUTES: u32 = 80;

/// An alert, what is scraped, and the minute from which the alert fires, if it ever does.
#[rustfmt::skip]
const CASES: [(&str, &[Series], Option<u32>); 24] = [
    ("CrossplaneHasNoLeader", &[(LEADING, &["1x9 0x80", "0x90"]), (RBAC_LEADING, &["1x90"])], Some(12)),
    ("CrossplaneHasNoLeader", &[(LEADING, &["1x9 stale"])], Some(12)),
    ("CrossplaneHasNoLeader", &[(LEADING, &["1x9 0x80", "0x10 1x80"])], None),
    ("CrossplaneLeaderIsFlapping", &[(TERMS_LOST, &["0x19 2x70", "0x20 2x70"])], Some(21)),
    ("CrossplaneLeaderIsFlapping", &[(TERMS_LOST, &["0x19 1x70", "0x20 1x70"])], None),
    ("CrossplaneWebhooksAreFailing", &[(UNDECIDED, &["0x9 1+1x80"])], Some(20)),
    ("CrossplaneWebhooksAreFailing", &[(UNDECIDED, &["0x90"]), (UNREACHED, &["0x9 1+1x80"])], Some(20)),
    ("CrossplaneWebhooksAreFailing", &[(UNDECIDED, &["0x90"]), (UNCHECKED, &["0x9 1+1x80"])], Some(20)),
    ("CrossplaneWebhooksAreFailing", &[(UNDECIDED, &["0x9 50x80"]), (UNREACHED, &["0x9 50x80"])], None),
    ("CrossplaneWebhooksAreFailing", &[(REFUSED, &["0+1x90"])], None),
    // The clock starts at 0, and a week has 604,800 seconds.
    ("CrossplaneCertificateIsEnding", &[(EXPIRY, &["605370x90", "9000000x90", "0x90"])], Some(70)),
    ("CrossplaneCertificateIsEnding", &[(EXPIRY, &["605370x39 9000000x50"])], None),
    ("CrossplaneCertificateIsEnding", &[(EXPIRY, &["0x90"])], None),
    ("CrossplaneLacksReplicas", &[WANTED, (READY, &["3x9 2x80", "3x9 2x80"])], Some(25)),
    ("CrossplaneLacksReplicas", &[WANTED, (READY, &["3x9 2x9 3x70", "3x9 2x9 3x70"])], None),
    ("CrossplaneLacksReplicas", &[WANTED, (READY, &["3x90", "0x90"])], None),
    ("CrossplaneHoldsDeletions", &[(HELD, &["0x9 4x80"])], Some(15)),
    ("CrossplaneHoldsDeletions", &[(HELD, &["0x9 4x1 stale", "_x12 4x80"])], Some(15)),
    ("CrossplaneHoldsDeletions", &[(HELD, &["0x9 4x3 0x80"])], None),
    ("CrossplaneRolloutHasStopped", &[(GOES_ON, &["1x9 0x80"])], Some(15)),
    ("CrossplaneRolloutHasStopped", &[(GOES_ON, &["1x9 0x1 stale", "_x12 0x80"])], Some(15)),
    ("CrossplaneRolloutHasStopped", &[(GOES_ON, &["1x9 0x3 1x80"])], None),
    ("CrossplaneCompositesStayUnready", &[(UNREADY, &["0x9 0+60x80"])], Some(40)),
    ("CrossplaneCompositesStayUnready", &[(UNREADY, &["0+60x25 300+60x20 600+60x15 0x30"])], None),
];

/// The rules and the dashboard, as the chart renders them.
pub async fn rendered() -> Result<(Value, Value)> {
    let values = "--set=metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true";
    let args = [
        "template",
        CHART,
        "--namespace",
        NAMESPACE,
        "--kube-version=1.34.0",
        values,
    ];
    let objects = parse_yaml(&run("helm", &args).await?)?;
    let find = |pointer| {
        objects
            .iter()
            .find_map(|it| it.pointer(pointer))
            .context(pointer)
    };
    let dashboard = serde_json::from_str(find("/data/crossplane.json")?.text(""))?;
    Ok((json!({"groups": find("/spec/groups")?}), dashboard))
}

/// A test for promtool, which asks about each minute up to the first in which the alert should fire.
fn unit_test(alert: &str, series: &[Series], fires_at: Option<u32>) -> Value {
    let mut input = Vec::new();
    for (metric, replicas) in series {
        for (pod, values) in replicas.iter().enumerate() {
            let labels = format!(r#"{{namespace="{NAMESPACE}",pod="{pod}","#);
            input.push(json!({"series": metric.replacen('{', &labels, 1), "values": values}));
        }
    }
    let firing =
        format!(r#"count(ALERTS{{alertname="{alert}",alertstate="firing"}}) or vector(0)"#);
    let checks = (0..=fires_at.unwrap_or(MINUTES)).map(|minute| {
        let expected = json!({"labels": "{}", "value": u8::from(Some(minute) == fires_at)});
        json!({"expr": firing, "eval_time": format!("{minute}m"), "exp_samples": [expected]})
    });
    json!({"interval": "1m", "input_series": input, "promql_expr_test": checks.collect::<Value>()})
}

#[tokio::test]
async fn each_alert_fires_when_it_should_and_not_before() -> Result<()> {
    let (rules, _) = rendered().await?;
    let alerts: BTreeSet<_> = rules
        .items("/groups/0/rules")
        .iter()
        .map(|it| it.text("/alert"))
        .collect();
    for fires in [true, false] {
        let cases = CASES
            .iter()
            .filter(|(_, _, minute)| minute.is_some() == fires);
        assert_eq!(
            cases.map(|(alert, ..)| *alert).collect::<BTreeSet<_>>(),
            alerts
        );
    }

    let folder = tempfile::tempdir()?;
    let [rule_file, test_file] =
        ["rules", "tests"].map(|name| format!("{}/{name}.json", folder.path().display()));
    let tests = CASES.map(|(alert, series, minute)| unit_test(alert, series, minute));
    fs::write(&rule_file, rules.to_string())?;
    fs::write(
        &test_file,
        json!({"rule_files": [rule_file], "tests": tests}).to_string(),
    )?;
    run("promtool", &["check", "rules", &rule_file]).await?;
    run("promtool", &["test", "rules", &test_file])
        .await
        .map(drop)
}
