//! Real packages, from the folder that `REAL_PACKAGES` names.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use crossplane_testkit::Image;

/// The image of one: its `package.yaml`, with a static `program` or a whole `root.tar`.
pub fn real_package(name: &str) -> Result<Image> {
    let all = env::var_os("REAL_PACKAGES");
    let all = all.context("this needs REAL_PACKAGES; see docs/reference/testing.md")?;
    let folder = Path::new(&all).join(name);
    let read = |file| {
        let path = folder.join(file);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let image = Image::package(&String::from_utf8(read("package.yaml")?)?);
    if folder.join("root.tar").exists() {
        image.with_root(&read("root.tar")?)
    } else {
        Ok(image.with_program(&read("program")?))
    }
}
