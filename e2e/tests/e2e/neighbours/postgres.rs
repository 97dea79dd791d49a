//! PostgreSQL on the node of the one-node cluster, whose address exists nowhere else.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Process, run};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::file;
use crate::support::needed;

/// The cluster needs root, as which PostgreSQL refuses to run.
const NOBODY: u32 = 65534;
const ADMINISTRATOR: &str = "postgres";
const PASSWORD: &str = "only-for-tests";

pub struct Postgres {
    host: String,
    server: Process,
    _folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        needed("CLUSTER_STATE")?;
        let registry = needed("CLUSTER_REGISTRY")?;
        let (host, _) = registry
            .split_once(':')
            .context("the registry has no port")?;
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("password"), PASSWORD)?;
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY))?;
        let spawn = |program, args: &[&str]| {
            let mut command = Command::new(file("postgresql")?.join(program));
            command
                .env_clear()
                .env("PGDATA", "data")
                .current_dir(&folder);
            command.uid(NOBODY).gid(NOBODY).args(args);
            Process::spawn(program, command)
        };
        let init = spawn(
            "initdb",
            &[
                "--username",
                ADMINISTRATOR,
                "--pwfile=password",
                "--auth=scram-sha-256",
                "--no-sync",
            ],
        )?;
        ensure!(init.exited().await?.success(), "initdb failed");
        let access = "host all all all scram-sha-256\n";
        fs::write(folder.path().join("data/pg_hba.conf"), access)?;
        let postgres = Self {
            host: host.to_owned(),
            server: spawn(
                "postgres",
                &["-h", host, "--unix_socket_directories=", "--fsync=off"],
            )?,
            _folder: folder,
        };
        eventually("PostgreSQL to start", || postgres.query("SELECT 1")).await?;
        Ok(postgres)
    }

    /// The administrator's connection details, as provider-sql reads them.
    pub fn credentials(&self) -> Value {
        json!({"endpoint": self.host, "port": "5432", "username": ADMINISTRATOR, "password": PASSWORD})
    }

    /// Runs statements as the administrator, and returns a line for each row.
    pub async fn query(&self, sql: &str) -> Result<String> {
        self.query_as((ADMINISTRATOR, PASSWORD), "postgres", sql)
            .await
    }

    pub async fn query_as(
        &self,
        (user, password): (&str, &str),
        database: &str,
        sql: &str,
    ) -> Result<String> {
        let target = format!(
            "host={} port=5432 user={user} password={password} dbname={database}",
            self.host
        );
        let args = [
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--command",
            sql,
            &target,
        ];
        let rows = run(&file("postgresql/psql")?.to_string_lossy(), &args).await?;
        Ok(rows.trim_end().to_owned())
    }

    /// Ends it in order, which frees its shared memory.
    pub async fn stop(self) -> Result<()> {
        self.server.signal(Signal::INT)?;
        self.server.exited().await.map(drop)
    }
}
