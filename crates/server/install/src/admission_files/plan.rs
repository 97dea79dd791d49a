//! What a folder should hold, given what it does hold.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crossplane_pki::Bundle;

use crate::admission_files::configuration::{Configuration, MANIFESTS};
use crate::admission_files::disk::Draft;
use crate::admission_files::manifest::HEADER;
use crate::admission_files::names::{CONFIGURATION, MANIFEST};
use crate::admission_files::written::Written;
use crate::admission_files::{Error, Hooks, Manifest, disk, folder, yaml};

const HASH: &str = "hash";

/// What to write, and where.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Where the API server reaches the webhooks.
    pub url: &'a str,
    /// The authorities that vouch for the webhooks, in PEM.
    pub ca_file: &'a Path,
    pub hooks: Hooks,
    /// The folder to write.
    pub out: &'a Path,
    /// The path at which the API server sees that folder, unless it is as before, or `out` itself.
    pub server_dir: Option<&'a Path>,
    /// The configuration to start from, in the place of the one in the folder.
    pub merge: Option<&'a Path>,
}

/// The files, checked and not yet written.
#[derive(Debug)]
pub struct Plan {
    /// What an API server reports once it has loaded the files.
    pub hash: String,
    /// The path of the configuration, as the API server sees it.
    pub configuration: PathBuf,
    /// Whether the configuration was made from nothing, and so lacks whatever an API server has been given so far.
    pub is_from_scratch: bool,
    /// Warnings for the user.
    pub notices: Vec<String>,
    out: PathBuf,
    /// A configuration is written after the folder that it names.
    changes: Vec<Change>,
}

#[derive(Debug)]
struct Change {
    path: PathBuf,
    contents: Vec<u8>,
    /// The new file gets only the permissions that all of these files have.
    models: Vec<PathBuf>,
}

impl Plan {
    /// Reads the inputs and the folder, and writes nothing.
    pub fn new(request: &Request<'_>) -> Result<Self, Error> {
        let out = std::path::absolute(request.out)
            .map_err(|source| Error::File("find", request.out.to_owned(), source))?;
        let in_place = disk::read_if_present(&out.join(CONFIGURATION))?;
        let mut replaced = in_place
            .as_deref()
            .and_then(|it| Configuration::parse(it).ok());
        let written = replaced.as_ref().and_then(|it| Written::find(&out, it));
        let earlier_dir = written.as_ref().map(|it| it.server_dir.as_path());
        let server_dir = request.server_dir.or(earlier_dir).unwrap_or(&out);
        let server_path = server_dir
            .to_str()
            .filter(|path| path.starts_with('/'))
            .ok_or_else(|| Error::ServerDir(server_dir.to_owned()))?;
        let (authorities, mut notices) = authorities(request.ca_file)?;

        let source = request
            .merge
            .map_or_else(|| out.join(CONFIGURATION), Path::to_owned);
        let conflict = |conflict| Error::Merge(source.clone(), conflict);
        let text = request.merge.map(disk::read).transpose()?;
        let parsed = text
            .as_deref()
            .or(in_place.as_deref())
            .map(Configuration::parse);
        let mut configuration = parsed.transpose().map_err(conflict)?.unwrap_or_default();
        let source_dir = source.parent();
        if !source_dir.is_some_and(|it| disk::is_same_folder(it, &out)) {
            configuration.check_movable().map_err(conflict)?;
        }
        // Our own folder follows --server-dir. One that others chose may hold more than we can see.
        let is_own = written
            .as_ref()
            .is_some_and(|it| it.manifests == Path::new(MANIFESTS));
        if let Some(earlier) = earlier_dir.filter(|it| is_own && *it != server_dir) {
            for it in replaced.iter_mut().chain([&mut configuration]) {
                it.release(&earlier.join(MANIFESTS)).map_err(conflict)?;
            }
            notices.push(format!(
                "API servers must now see the folder at {server_path}, and no longer at {}",
                earlier.display()
            ));
        }
        let manifests = configuration.register(server_path).map_err(conflict)?;
        check_nothing_is_lost(&out, replaced.as_ref(), &configuration)?;
        if let Some(written) = written.as_ref().filter(|it| it.manifests != manifests) {
            let path = out.join(&written.manifests).join(MANIFEST);
            let why =
                "this --server-dir leads to another folder; move this one there, or drop the flag";
            return Err(Error::InTheWay(path, why.into()));
        }

        let mut bare = Configuration::default();
        bare.register(server_path).map_err(conflict)?;
        let mut plan = Self {
            hash: String::new(),
            configuration: server_dir.join(CONFIGURATION),
            is_from_scratch: request.merge.is_none() && configuration == bare,
            notices,
            out: out.clone(),
            changes: Vec::new(),
        };
        plan.add_manifest(
            &out.join(manifests),
            &Manifest::new(request.url, &authorities, request.hooks),
        )?;
        plan.add_configuration(&configuration, in_place, source)?;
        let (path, line) = (plan.out.join(HASH), format!("{}\n", plan.hash));
        match disk::read_if_present(&path)? {
            Some(present) if present == line.as_bytes() => {}
            Some(present) if !present.is_empty() && !is_hash(&present) => {
                return Err(not_ours(path));
            }
            _ => plan.replace(path, line),
        }
        Ok(plan)
    }

    /// Writes the files that differ, and returns their paths. None is put in place until all are
    /// on the disk.
    pub fn write(&self) -> Result<Vec<&Path>, Error> {
        disk::create_folder(&self.out)?;
        let draft = |it: &Change| Draft::new(&it.path, &it.contents, &it.models);
        let drafts: Vec<_> = self.changes.iter().map(draft).collect::<Result<_, _>>()?;
        drafts.into_iter().try_for_each(Draft::publish)?;
        Ok(self.changes.iter().map(|it| it.path.as_path()).collect())
    }

    fn add_manifest(&mut self, dir: &Path, manifest: &Manifest) -> Result<(), Error> {
        let mut folder = disk::read_folder(dir)?;
        let (path, contents) = (dir.join(MANIFEST), manifest.to_yaml()?);
        let present = folder
            .remove(std::ffi::OsStr::new(MANIFEST))
            .unwrap_or_default();
        if !present.is_empty() && !String::from_utf8_lossy(&present).contains(HEADER) {
            return Err(not_ours(path));
        }
        let names: Vec<_> = manifest.names().collect();
        for (name, neighbour) in &folder {
            if let Some(objection) = folder::objection(neighbour, &names) {
                return Err(Error::InTheWay(dir.join(name), objection));
            }
        }
        folder.insert(MANIFEST.into(), contents.clone().into());
        self.hash = folder::hash(&folder);
        if present != contents.as_bytes() {
            self.replace(path, contents);
        }
        Ok(())
    }

    /// A file that says the same stays as it is. Any other is kept as a copy, since its comments
    /// do not carry over.
    fn add_configuration(
        &mut self,
        wanted: &Configuration,
        present: Option<Vec<u8>>,
        source: PathBuf,
    ) -> Result<(), Error> {
        let path = self.out.join(CONFIGURATION);
        if let Some(present) = present {
            if Configuration::parse(&present).as_ref() == Ok(wanted) {
                return Ok(());
            }
            self.keep_copy(&path, present)?;
        }
        self.changes.push(Change {
            contents: yaml::to_string(&wanted.0)?.into(),
            models: vec![path.clone(), source],
            path,
        });
        Ok(())
    }

    /// No copy replaces an earlier one, which may be all that is left of the user's own file.
    fn keep_copy(&mut self, original: &Path, contents: Vec<u8>) -> Result<(), Error> {
        let (mut path, mut number) = (original.with_added_extension("previous"), 1);
        while let Some(earlier) = disk::read_if_present(&path)? {
            if earlier == contents {
                return Ok(());
            }
            number += 1;
            path = original.with_added_extension(format!("previous.{number}"));
        }
        self.changes.push(Change {
            path,
            contents,
            models: vec![original.to_owned()],
        });
        Ok(())
    }

    fn replace(&mut self, path: PathBuf, contents: String) {
        self.changes.push(Change {
            models: vec![path.clone()],
            path,
            contents: contents.into(),
        });
    }
}

fn check_nothing_is_lost(
    out: &Path,
    replaced: Option<&Configuration>,
    wanted: &Configuration,
) -> Result<(), Error> {
    let Some(lost) = replaced.and_then(|it| it.lost_in(wanted)) else {
        return Ok(());
    };
    let why = format!(
        "{lost} in it would be lost; add that to the file in --merge, or remove it from this one"
    );
    Err(Error::InTheWay(out.join(CONFIGURATION), why))
}

fn is_hash(contents: &[u8]) -> bool {
    let text = String::from_utf8_lossy(contents);
    let hash = text.trim_start_matches('\u{feff}').trim();
    let digest = hash.strip_prefix("sha256:").map(hex::decode);
    matches!(digest, Some(Ok(digest)) if digest.len() == 32)
}

fn not_ours(path: PathBuf) -> Error {
    Error::InTheWay(
        path,
        "this command did not write it, and would replace it".into(),
    )
}

fn authorities(path: &Path) -> Result<(Bundle, Vec<String>), Error> {
    let text = String::from_utf8_lossy(&disk::read(path)?).into_owned();
    let bundle = Bundle::authorities(&text, SystemTime::now())
        .map_err(|source| Error::Authorities(path.to_owned(), source))?;
    let has_key = text.contains("PRIVATE KEY-----");
    let notice = has_key.then(|| {
        format!(
            "{} holds a private key too, which is left out",
            path.display()
        )
    });
    Ok((bundle, notice.into_iter().collect()))
}
