//! Reads a crate's modules, without its test code: what each defines, imports and names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ImplItem, Item, ItemMod, ItemUse, UseTree, Visibility};

/// An index into the list of modules. The crate's root is 0.
pub type ModuleId = usize;

/// The segments of a path such as `super::cache::Object`.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// Relative to `src`. An inline module shares its parent's file.
    pub file: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<String, ModuleId>,
    /// The names of the items that the module defines.
    pub items: BTreeSet<String>,
    /// The names that `use` brings in.
    pub aliases: BTreeMap<String, Segments>,
    /// The paths before each `::*`.
    pub globs: Vec<Segments>,
    /// The paths that the code names, and those that it imports without re-exporting them.
    pub mentions: BTreeSet<Segments>,
}

/// The modules of the crate whose root is the file `entry` in the folder `sources`.
pub fn read(sources: &Path, entry: &Path) -> Result<Vec<Module>> {
    let mut reader = Reader {
        sources,
        modules: Vec::new(),
    };
    reader.add(None, entry, Path::new(""), &reader.parse(entry)?)?;
    Ok(reader.modules)
}

struct Reader<'a> {
    sources: &'a Path,
    modules: Vec<Module>,
}

impl Reader<'_> {
    fn parse(&self, file: &Path) -> Result<Vec<Item>> {
        let path = self.sources.join(file);
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let parsed =
            syn::parse_file(&text).with_context(|| format!("cannot parse {}", path.display()))?;
        Ok(parsed.items)
    }

    /// Adds a module and its descendants, whose files are in `folder`.
    fn add(
        &mut self,
        parent: Option<ModuleId>,
        file: &Path,
        folder: &Path,
        items: &[Item],
    ) -> Result<ModuleId> {
        let id = self.modules.len();
        self.modules.push(Module {
            file: file.to_owned(),
            parent,
            ..Module::default()
        });
        for item in items {
            let (attributes, name) = header(item);
            match item {
                _ if is_for_tests(attributes) => {}
                Item::Mod(child) => self.add_child(id, folder, child)?,
                _ => {
                    self.modules[id].items.extend(name.map(ToString::to_string));
                    self.modules[id].visit_item(item);
                }
            }
        }
        Ok(id)
    }

    fn add_child(&mut self, parent: ModuleId, folder: &Path, child: &ItemMod) -> Result<()> {
        let name = child.ident.to_string();
        let folder = folder.join(name.trim_start_matches("r#"));
        let id = if let Some((_, items)) = &child.content {
            let file = self.modules[parent].file.clone();
            self.add(Some(parent), &file, &folder, items)?
        } else {
            let inside = folder.join("mod.rs");
            let file = if self.sources.join(&inside).exists() {
                inside
            } else {
                folder.with_extension("rs")
            };
            self.add(Some(parent), &file, &folder, &self.parse(&file)?)?
        };
        self.modules[parent].children.insert(name, id);
        Ok(())
    }
}

fn header(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Mod(it) => (&it.attrs, None),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        let condition = attribute.parse_args::<syn::Ident>();
        attribute.path().is_ident("cfg") && condition.is_ok_and(|it| it == "test")
    })
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_re_export: bool) {
        let under = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        let (ident, rename) = match tree {
            UseTree::Path(path) => {
                return self.add_use(&under(&path.ident), &path.tree, is_re_export);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(prefix, tree, is_re_export);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        let path = if ident == "self" {
            prefix.to_vec()
        } else {
            under(ident)
        };
        // A trait is imported for its methods, and so may never be named again.
        if !is_re_export {
            self.mentions.insert(path.clone());
        }
        if let Some(name) = rename.or_else(|| path.last().cloned()) {
            self.aliases.insert(name, path);
        }
    }

    /// Notes the paths in a macro's or an attribute's arguments, which need not be Rust syntax.
    fn scan(&mut self, tokens: TokenStream) {
        let (mut path, mut punctuation) = (Segments::new(), String::new());
        for token in tokens {
            if let TokenTree::Punct(punct) = &token {
                punctuation.push(punct.as_char());
                continue;
            }
            if punctuation != "::" {
                self.mentions.insert(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(ident) if punctuation != "." => path.push(ident.to_string()),
                TokenTree::Group(group) => self.scan(group.stream()),
                _ => {}
            }
            punctuation.clear();
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(&[], &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_for_tests(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|it| it.ident.to_string());
        self.mentions.insert(segments.collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.scan(list.tokens.clone());
    }
}
