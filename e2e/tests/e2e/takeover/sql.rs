//! provider-sql and PostgreSQL: here a wrong deletion, or a second copy of a resource, loses rows.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::node::Task;
use crossplane_e2e::{ObjectExt, Platform, Ref, Release, Scope, binary, pkg, run};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::estate::V2_4;
use super::live::Core;
use crate::gitops::patching;
use crate::neighbours::postgres::Postgres;
use crate::packages::object;
use crate::pods::packages::push_real;
use crate::support::{READY, SYNCED, needed, set_value, until_reconciled};

const HELD: &str = "False/DeletionHeld";
/// One more than the brake lets lose a resource by default.
const SHOPS_PER_PLATFORM: usize = 4;
const ROWS: &str = "1000";

/// An API whose objects each have a role, and a database that the role owns.
struct Api {
    platform: Platform,
    is_namespaced: bool,
}

impl Api {
    fn provider_api(&self) -> &'static str {
        if self.is_namespaced {
            "postgresql.sql.m.crossplane.io/v1alpha1"
        } else {
            "postgresql.sql.crossplane.io/v1alpha1"
        }
    }

    async fn install(&self, release: &Release) -> Result<()> {
        self.platform.install(release).await?;
        let kind = if self.is_namespaced {
            "ClusterProviderConfig"
        } else {
            "ProviderConfig"
        };
        let secret = json!({"namespace": "default", "name": "postgres"});
        let credentials =
            json!({"source": "PostgreSQLConnectionSecret", "connectionSecretRef": secret});
        let config = json!({"spec": {"sslMode": "disable", "credentials": credentials}});
        release
            .apply(&object(
                &Ref::new(self.provider_api(), kind, "default"),
                config,
            ))
            .await?;
        self.compose(release, &["owner", "db"]).await
    }

    /// The XR's `spec.value` is its database's limit of connections.
    async fn compose(&self, release: &Release, names: &[&str]) -> Result<()> {
        let mut owner = json!({
            "name": "owner",
            "base": {"apiVersion": self.provider_api(), "kind": "Role", "spec": {"forProvider": {"privileges": {"login": true}}}},
            "patches": [{"fromFieldPath": "metadata.name", "toFieldPath": "spec.writeConnectionSecretToRef.name"}],
        });
        if !self.is_namespaced {
            owner["base"]["spec"]["writeConnectionSecretToRef"] =
                json!({"namespace": self.platform.namespace()});
        }
        let to_number = json!({"type": "convert", "convert": {"toType": "int64"}});
        let db = json!({
            "name": "db",
            "base": {"apiVersion": self.provider_api(), "kind": "Database", "spec": {"forProvider": {"ownerSelector": {"matchControllerRef": true}}}},
            "patches": [{"fromFieldPath": "spec.value", "toFieldPath": "spec.forProvider.connectionLimit", "transforms": [to_number]}],
        });
        let mut templates = vec![owner, db];
        templates.retain(|it| names.contains(&it.text("/name")));
        let composition = self.platform.pipeline("main", [patching(&templates)]);
        release.apply(&composition).await.map(drop)
    }

    async fn create(&self, release: &Release, name: &str) -> Result<Ref> {
        let spec = json!({"value": "10"});
        let top = if self.is_namespaced {
            self.platform.composite(name, spec)
        } else {
            self.platform.claim(name, spec)
        };
        release.apply(&top).await
    }
}

/// A claim or an XR, and what its application was given at the start.
struct Shop {
    top: Ref,
    composite: Ref,
    database: String,
    user: String,
    password: String,
}

impl Shop {
    async fn open(release: &Release, api: &Api, top: Ref) -> Result<Self> {
        release.until_condition(&top, "Ready", READY).await?;
        let composite = if api.is_namespaced {
            top.clone()
        } else {
            release.composite_of(&top).await?
        };
        let secret = Ref::new("v1", "Secret", &composite.name).within(api.platform.namespace());
        let secret = release.until_present(&secret).await?;
        Ok(Self {
            database: release.composed(&composite, "db").await?.name,
            user: secret.secret("username").context("there is no user")?,
            password: secret.secret("password").context("there is no password")?,
            top,
            composite,
        })
    }

    async fn query(&self, postgres: &Postgres, sql: &str) -> Result<String> {
        postgres
            .query_as((&self.user, &self.password), &self.database, sql)
            .await
    }
}

struct Site {
    release: Release,
    postgres: Postgres,
    apis: [Api; 2],
    shops: Vec<Shop>,
}

impl Site {
    /// Has upstream compose the shops, and fills their databases.
    async fn on(upstream: &Core, release: Release) -> Result<Self> {
        let postgres = Postgres::start().await?;
        upstream.install(&release).await?;
        for package in [
            pkg("Provider", "provider-sql"),
            pkg("Function", "function-patch-and-transform"),
        ] {
            let source = format!("{}/real/{}", needed("CLUSTER_REGISTRY")?, package.name);
            let [reference, _] = push_real(&package.name, &source).await?;
            release
                .install_package(&package, &reference, json!({}))
                .await?;
            let is_healthy = |it: &Value| it.condition("Healthy")["status"] == "True";
            release.until(&package, "to be healthy", is_healthy).await?;
        }
        let secret = Ref::new("v1", "Secret", "postgres").within("default");
        release
            .apply(&object(
                &secret,
                json!({"stringData": postgres.credentials()}),
            ))
            .await?;

        let apis = [
            ("claimed", Scope::LegacyCluster),
            ("namespaced", Scope::Namespaced),
        ]
        .map(|(name, scope)| Api {
            platform: Platform::scoped(name, scope),
            is_namespaced: scope == Scope::Namespaced,
        });
        let mut created = Vec::new();
        for api in &apis {
            api.install(&release).await?;
            for number in 0..SHOPS_PER_PLATFORM {
                let name = format!("{}-{number}", api.platform.namespace());
                created.push((api, api.create(&release, &name).await?));
            }
        }
        let mut shops = Vec::new();
        for (api, top) in created {
            let shop = Shop::open(&release, api, top).await?;
            let fill = format!("CREATE TABLE orders AS SELECT generate_series(1, {ROWS}) AS id");
            shop.query(&postgres, &fill).await?;
            shops.push(shop);
        }
        Ok(Self {
            release,
            postgres,
            apis,
            shops,
        })
    }

    /// Fails unless each shop reads its rows with its first password, and the server has no other database or role.
    async fn ensure_intact(&self) -> Result<()> {
        for shop in &self.shops {
            let count = shop
                .query(&self.postgres, "SELECT count(*) FROM orders")
                .await?;
            ensure!(count == ROWS, "{} has {count} rows", shop.top);
        }
        // PostgreSQL's own objects have lower numbers.
        for catalog in ["pg_database", "pg_roles"] {
            let count = self
                .postgres
                .query(&format!(
                    "SELECT count(*) FROM {catalog} WHERE oid >= 16384"
                ))
                .await?;
            ensure!(
                count == self.shops.len().to_string(),
                "{catalog} has {count}"
            );
        }
        Ok(())
    }

    /// Waits until an edit of each shop has reached PostgreSQL, and then checks the rows.
    async fn ensure_working(&self, limit: &str) -> Result<()> {
        for shop in &self.shops {
            set_value(&self.release, &shop.top, limit).await?;
        }
        for shop in &self.shops {
            let sql = "SELECT datconnlimit FROM pg_database WHERE datname = current_database()";
            eventually(&format!("the edit of {}", shop.top), || async {
                ensure!(shop.query(&self.postgres, sql).await? == limit);
                Ok(())
            })
            .await?;
        }
        self.until_synced(SYNCED).await?;
        self.ensure_intact().await
    }

    async fn until_synced(&self, state: &str) -> Result<()> {
        for shop in &self.shops {
            until_reconciled(&self.release, &shop.composite, state).await?;
        }
        Ok(())
    }

    async fn compose(&self, names: &[&str]) -> Result<()> {
        for api in &self.apis {
            api.compose(&self.release, names).await?;
        }
        Ok(())
    }

    async fn kill_leader(&self) -> Result<()> {
        let holder = self.release.lease_holder().await?;
        Task::of(&self.release.leader().await?)
            .await?
            .signal(Signal::KILL)?;
        eventually("a successor", || async {
            let successor = self.release.lease_holder().await?;
            ensure!(successor.is_some() && successor != holder);
            Ok(())
        })
        .await?;
        self.release.settle().await
    }
}

async fn preflight() -> Result<String> {
    let (minor, _) = V2_4.rsplit_once('.').unwrap_or_default();
    let args = [
        "core",
        "preflight",
        "--to",
        minor,
        "--kubeconfig",
        &needed("TEST_KUBECONFIG")?,
    ];
    run(&binary()?.to_string_lossy(), &args).await
}

#[tokio::test]
#[ignore = "needs upstream's images, REAL_PACKAGES and REAL_NEIGHBOURS"]
async fn rows_outlive_a_takeover_a_failover_a_held_deletion_and_a_hand_back() -> Result<()> {
    let release = Release::acquire().await?;
    let (upstream, ours) = (Core::upstream(V2_4).await?, Core::ours()?);
    let mut site = Site::on(&upstream, release).await?;

    ours.install(&site.release).await?;
    site.ensure_working("11").await.context("the takeover")?;
    site.kill_leader().await?;
    site.ensure_working("12").await.context("the failover")?;

    site.compose(&["owner"]).await?;
    site.until_synced(HELD).await?;
    site.kill_leader().await?;
    for shop in &site.shops {
        set_value(&site.release, &shop.top, "13").await?;
        site.release
            .until_field(&shop.composite, "/spec/value", "13")
            .await?;
    }
    site.until_synced(HELD).await?;
    site.ensure_intact().await.context("the held deletion")?;
    ensure!(
        preflight().await.is_err(),
        "upstream would delete what is held"
    );

    // Consent for one shop does drop its database, so the checks above could have failed.
    let closed = site.shops.pop().context("there is no shop")?;
    let consent = json!({"annotations": {"crossplane.io/allow-removal": "db"}});
    site.release
        .patch(&closed.top, json!({"metadata": consent}))
        .await?;
    let find = format!(
        "SELECT 1 FROM pg_database WHERE datname = '{}'",
        closed.database
    );
    eventually("the database to be dropped", || async {
        ensure!(site.postgres.query(&find).await?.is_empty());
        Ok(())
    })
    .await?;
    site.release.delete(&closed.top).await?;
    eventually("its role to be dropped", || site.ensure_intact()).await?;

    site.compose(&["owner", "db"]).await?;
    site.ensure_working("14").await.context("the revert")?;
    preflight().await?;
    upstream.install(&site.release).await?;
    site.ensure_working("15").await.context("the hand-back")?;
    site.postgres.stop().await
}
