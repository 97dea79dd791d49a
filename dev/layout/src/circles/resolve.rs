//! Follows a path through modules, imports and re-exports to the module that defines its item.

use std::path::Path;

use super::modules::{Module, ModuleId};

/// What a path names.
#[derive(Clone, Copy)]
enum Named {
    Module(ModuleId),
    ItemIn(ModuleId),
}

/// One name can be a module and a function at once. Its position in a path says which is meant.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Prefix,
    End,
}

/// Each pair of a file and another file that defines something that the first names.
pub fn imports(modules: &[Module]) -> Vec<(&Path, &Path)> {
    let mut resolver = Resolver {
        modules,
        under_way: Vec::new(),
    };
    let mut pairs = Vec::new();
    for (id, module) in modules.iter().enumerate() {
        for path in &module.mentions {
            if let Some(Named::ItemIn(home)) = resolver.resolve(id, path, Position::End)
                && modules[home].file != module.file
            {
                pairs.push((module.file.as_path(), modules[home].file.as_path()));
            }
        }
    }
    pairs
}

struct Resolver<'a> {
    modules: &'a [Module],
    /// The lookups that have led to the current one, since globs can lead back to where they began.
    under_way: Vec<(ModuleId, &'a str, Position)>,
}

impl<'a> Resolver<'a> {
    /// `None` for a path that names a local variable, or something in another crate.
    fn resolve(&mut self, mut at: ModuleId, path: &'a [String], last: Position) -> Option<Named> {
        for (index, segment) in path.iter().enumerate() {
            let position = if index + 1 == path.len() {
                last
            } else {
                Position::Prefix
            };
            at = match segment.as_str() {
                "crate" => 0,
                "self" => at,
                "super" => self.modules[at].parent?,
                name if self.under_way.contains(&(at, name, position)) => return None,
                name => match self.look_up(at, name, position) {
                    Some(Named::Module(module)) => module,
                    Some(item) => return Some(item),
                    // The path has led into this module, so a macro must have defined the name there.
                    None => return (index > 0).then_some(Named::ItemIn(at)),
                },
            };
        }
        Some(Named::Module(at))
    }

    fn look_up(&mut self, at: ModuleId, name: &'a str, position: Position) -> Option<Named> {
        if self.under_way.contains(&(at, name, position)) {
            return None;
        }
        self.under_way.push((at, name, position));
        let module = &self.modules[at];
        let child = module.children.get(name).map(|&id| Named::Module(id));
        let named = child
            .filter(|_| position == Position::Prefix)
            .or_else(|| module.items.contains(name).then_some(Named::ItemIn(at)))
            .or_else(|| self.resolve(at, module.aliases.get(name)?, position))
            .or(child)
            .or_else(|| self.look_up_in_globs(at, name, position));
        self.under_way.pop();
        named
    }

    fn look_up_in_globs(
        &mut self,
        at: ModuleId,
        name: &'a str,
        position: Position,
    ) -> Option<Named> {
        let globs = &self.modules[at].globs;
        globs
            .iter()
            .find_map(|glob| match self.resolve(at, glob, Position::Prefix)? {
                Named::Module(module) => self.look_up(module, name, position),
                Named::ItemIn(_) => None,
            })
    }
}
