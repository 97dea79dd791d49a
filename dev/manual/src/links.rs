//! Whether each link within the repository leads to a file, and to a heading of that file.

use std::collections::HashSet;
use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::page::{Page, repository};

fn links(page: &Page) -> impl Iterator<Item = String> {
    let links = page.events().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    links.filter(|it| !it.contains("://")).map(String::from)
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Page) -> HashSet<String> {
    let (mut anchors, mut heading) = (HashSet::new(), String::new());
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let mut first = heading.to_lowercase().replace(' ', "-");
                first.retain(|it| it.is_alphanumeric() || "-_".contains(it));
                let (mut anchor, mut repeats) = (first.clone(), 0);
                while !anchors.insert(anchor) {
                    repeats += 1;
                    anchor = format!("{first}-{repeats}");
                }
            }
            _ => {}
        }
    }
    anchors
}

fn broken(page: &Page) -> Vec<String> {
    let folder = page.path.parent().unwrap_or(Path::new(""));
    let leads_somewhere = |link: &str| match link.split_once('#') {
        None => repository().join(folder).join(link).exists(),
        Some(("", anchor)) => anchors(page).contains(anchor),
        Some((file, anchor)) => {
            Page::read(folder.join(file)).is_ok_and(|it| anchors(&it).contains(anchor))
        }
    };
    let broken = links(page).filter(|link| !leads_somewhere(link));
    broken
        .map(|link| format!("{}: {link}", page.path.display()))
        .collect()
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let text = "# The `API`, again\n# The API again\n[a](#the-api-again) [b](#the-api-again-1) [c](#api)\n\n\
        | [d](../LICENSE) | [e](none.md) | [f](../README.md#none) |\n|---|---|---|\n\n`[g](code)`";
    let page = Page {
        path: "docs/x.md".into(),
        text: text.to_owned(),
    };
    let expected = ["#api", "none.md", "../README.md#none"].map(|it| format!("docs/x.md: {it}"));
    assert_eq!(broken(&page), expected);
}

#[test]
fn every_link_leads_somewhere() {
    let broken: Vec<_> = Page::all_in("").unwrap().iter().flat_map(broken).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page_of_the_manual() {
    let listed: Vec<_> = links(&Page::read("README.md").unwrap()).collect();
    let mut pages = Page::all_in("docs").unwrap();
    pages.retain(|page| !listed.iter().any(|it| page.path == Path::new(it)));
    let unlisted: Vec<_> = pages.iter().map(|it| &it.path).collect();
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}
