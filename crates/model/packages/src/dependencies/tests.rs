use super::*;

/// Each line is `SOURCE:VERSION`, followed by `SOURCE=RANGE` for each dependency.
fn lock(lines: &[&str]) -> Vec<LockedPackage> {
    let dependency = |word: &str| {
        let (package, constraints) = word.split_once('=').unwrap();
        Dependency {
            package: package.into(),
            constraints: constraints.into(),
            ..Dependency::default()
        }
    };
    let read = |(index, line): (usize, &&str)| {
        let mut words = line.split(' ');
        let image = Reference::parse(words.next().unwrap(), "").unwrap();
        let dependencies: Vec<_> = words.map(dependency).collect();
        entry(
            PackageType::Provider,
            &format!("r{index}"),
            &image,
            &dependencies,
        )
    };
    lines.iter().enumerate().map(read).collect()
}

fn problems(entries: &[LockedPackage]) -> Vec<String> {
    let graph = Graph::of(entries, "");
    entries
        .iter()
        .map(|it| graph.status_of(it, "").problems.join("; "))
        .collect()
}

#[test]
fn a_fault_is_named_and_fails_only_those_that_are_part_of_it() {
    let cycle = "these packages depend on each other: aa needs bb needs cc needs aa";
    let entries = lock(&[
        "bb:1 cc=*",
        "cc:1 aa=*",
        "aa:1 bb=*",
        "above:1 aa=*",
        "self:1 self=*",
    ]);
    assert_eq!(
        problems(&entries),
        [
            cycle,
            cycle,
            cycle,
            "",
            "these packages depend on each other: self needs self"
        ]
    );
    assert_eq!(Graph::of(&entries, "").graph_problems().len(), 2);

    let twice = "the revisions r0 and r1 are all of aa; delete all of their packages but one";
    assert_eq!(
        problems(&lock(&["aa:1", "aa:2", "bb:1 aa=2"])),
        [twice, twice, ""]
    );

    let conflict = r#"cc is at v1.0.0, but aa needs "^1" and bb needs "^2""#;
    assert_eq!(
        problems(&lock(&["aa:1 cc=^1", "bb:1 cc=^2", "cc:v1.0.0"])),
        ["", conflict, ""]
    );
}

#[test]
fn a_package_waits_for_all_that_lies_below_it_and_repeats_the_resolver() {
    let entries = lock(&["aa:1 bb=*", "bb:1 cc=^1 dd=*", "dd:1"]);
    let status_of =
        Graph::of(&entries, "").status_of(&entries[0], "ccc is another\ncc is out of reach");
    let expected = DependencyStatus {
        found: 3,
        installed: 2,
        invalid: 0,
        problems: vec!["cc is out of reach".into()],
    };
    assert_eq!(status_of, expected);
}

#[test]
fn a_revision_takes_the_place_of_its_siblings_and_of_its_own_older_entry() {
    let mut entries = lock(&["aa:1", "bb:1"]);
    let of = |name, image| {
        entry(
            PackageType::Provider,
            name,
            &Reference::parse(image, "").unwrap(),
            &[],
        )
    };
    enter(&mut entries, of("new", "aa:2"), &["r0", "new"]);
    enter(&mut entries, of("r1", "mirror.org/bb:1"), &["r1"]);
    assert_eq!(entries, [of("r1", "mirror.org/bb:1"), of("new", "aa:2")]);
}

#[test]
fn the_version_is_the_highest_for_a_new_package_and_the_nearest_for_an_installed_one() {
    let tags = [
        "latest",
        "v1.0.0",
        "v1.1.0",
        "v1.2.0-rc.1",
        "v1.3",
        "v2.0.0",
        "v2.1.0",
    ]
    .map(String::from);
    let [one, two] = ["1", "2"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let pin = format!("v1.0.0@{one}");
    for (lines, moves, expected) in [
        (&["aa:1 cc=^1"][..], Moves::Never, Ok("v1.1.0")),
        (&["aa:1 cc=*", "bb:1 cc=<1.1"], Moves::Never, Ok("v1.0.0")),
        (
            &["aa:1 cc=^1", "bb:1 cc=^2"],
            Moves::Never,
            Err("none of its tags"),
        ),
        (&["aa:1 cc=newest"], Moves::Never, Err("not a range")),
        (
            &["aa:1 cc=^2", "cc:v1.0.0"],
            Moves::Never,
            Err("version-upgrades"),
        ),
        (&["aa:1 cc=^2", "cc:v1.0.0"], Moves::Up, Ok("v2.0.0")),
        (
            &["aa:1 cc=^1", "cc:latest"],
            Moves::Up,
            Err("version-downgrades"),
        ),
        (
            &["aa:1 cc=^1", "cc:v2.0.0"],
            Moves::Up,
            Err("to v1.1.0, or pass"),
        ),
        (&["aa:1 cc=^1", "cc:v2.0.0"], Moves::UpOrDown, Ok("v1.1.0")),
        (&[&*format!("aa:1 cc={one}")], Moves::Never, Ok(&*one)),
        (
            &[&*format!("aa:1 cc={pin}"), "bb:1 cc=^1"],
            Moves::Never,
            Ok(&*pin),
        ),
        (&[&*format!("aa:1 cc:{pin}=^1")], Moves::Never, Ok(&*pin)),
        (
            &["aa:1 cc=^2", &format!("cc:{pin}")],
            Moves::Up,
            Ok("v2.0.0"),
        ),
        (
            &[&*format!("aa:1 cc={one}"), &format!("bb:1 cc={two}")],
            Moves::Up,
            Err("cannot be combined"),
        ),
        (
            &[&*format!("aa:1 cc={one}"), "bb:1 cc=*"],
            Moves::Up,
            Err("cannot be combined"),
        ),
    ] {
        let [need] = Graph::of(&lock(lines), "").needs().try_into().unwrap();
        let chosen = need
            .digest(moves)
            .and_then(|digest| digest.map_or_else(|| need.tag(&tags, moves), Ok));
        match expected {
            Ok(version) => assert_eq!(chosen, Ok(version), "{lines:?}"),
            Err(words) => assert!(
                chosen
                    .as_ref()
                    .is_err_and(|it| it.to_string().contains(words)),
                "{lines:?}: {chosen:?}"
            ),
        }
    }
}

#[test]
fn a_package_with_a_tag_and_a_digest_meets_a_constraint_for_either() {
    let [one, two] = ["1", "2"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let pinned = format!("a.org/cc:v1.0.0@{one}");
    for (constraint, is_met) in [
        ("a.org/cc=^1", true),
        ("cc=^1", true),
        (&format!("a.org/cc={one}"), true),
        (&format!("a.org/cc=v1.0.0@{one}"), true),
        (&format!("a.org/cc:v1.0.0={one}"), true),
        ("a.org/cc=^2", false),
        ("b.org/cc=^1", false),
        (&format!("a.org/cc={two}"), false),
        (&format!("a.org/cc@{two}=^1"), false),
    ] {
        let entries = lock(&[&format!("aa:1 {constraint}"), &pinned]);
        let graph = Graph::of(&entries, "a.org");
        assert_eq!(graph.needs().is_empty(), is_met, "{constraint}");
        assert_eq!(graph.status_of(&entries[0], "").problems.is_empty(), is_met);
    }
    let second = format!("a.org/cc:v2.0.0@{two}");
    let side_by_side = lock(&["aa:1 a.org/cc=^1", "bb:1 a.org/cc=^2", &pinned, &second]);
    assert_eq!(problems(&side_by_side), ["", "", "", ""]);
}
