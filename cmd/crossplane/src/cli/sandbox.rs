//! The flags of `internal sandbox`.

use clap::Args;

#[derive(Args)]
pub struct SandboxFlags {
    /// A port on which the command listens
    #[arg(long, value_name = "PORT")]
    pub expose: Vec<u16>,

    /// A port that the command calls
    #[arg(long, value_name = "PORT")]
    pub reach: Vec<u16>,

    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}
