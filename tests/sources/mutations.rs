//! A quick, seeded fuzz of archives and charts.

use crd_bootstrap::Bundle;
use fastrand::Rng;
use tar::EntryType;

use super::fixtures::*;

const ROUNDS: usize = 1500;

fn chart() -> Tar {
    let subchart = Tar::new().with("sub/Chart.yaml", "name: sub").with("sub/crds/c.yaml", crd("c"));
    Tar::new()
        .with("demo/Chart.yaml", format!("{CHART}dependencies: [{{name: sub}}]"))
        .with("demo/crds/a.yaml", crd("a"))
        .with("demo/templates/account.yaml", TEMPLATE)
        .with("demo/charts/sub.tgz", subchart.gzipped())
        .with_link(EntryType::Symlink, "demo/crds/again.yaml", "../crds/a.yaml")
        .with("demo/crds/b.yaml", crd("b"))
}

/// The number of CRDs, unless it is refused.
fn load(bytes: &[u8]) -> Option<usize> {
    let loaded = Bundle::builder().yaml("fuzz", bytes).build().inspect_err(|error| {
        assert!(error.file.as_ref().is_some_and(|file| file.starts_with("fuzz")), "{error}");
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    });
    loaded.ok().map(|bundle| bundle.crd_names().count())
}

#[test]
fn no_cut_leaves_part_of_a_chart() {
    for (archive, step) in [(chart().gzipped(), 1), (chart().plain(), 32)] {
        assert_eq!(load(&archive), Some(3));
        (0..archive.len()).step_by(step).for_each(|end| assert_eq!(load(&archive[..end]), None, "cut at {end}"));
    }
}

#[test]
fn a_damaged_chart_is_refused_or_whole() {
    let (seeds, mut random, mut refused) = ([chart().gzipped(), chart().plain()], Rng::with_seed(1), 0);
    for round in 0..ROUNDS {
        let mut archive = seeds[round % 2].clone();
        let start = random.usize(..archive.len());
        let range = start..archive.len().min(start + random.choice([1, 4, 100]).unwrap());
        match random.u8(..4) {
            0 => archive[start] ^= 1 << random.u8(..8),
            1 => archive[range].fill(random.choice([0, b'7', 0xff]).unwrap()),
            2 => drop(archive.drain(range)),
            _ => drop(archive.splice(start..start, archive[range].to_vec())),
        }
        // Only gzip has a checksum of the files' content, in which damage can turn a CRD into another kind.
        match load(&archive) {
            Some(crds) => assert!(crds == 3 || round % 2 == 1, "round {round}"),
            None => refused += 1,
        }
    }
    assert!((ROUNDS / 2..ROUNDS - 50).contains(&refused), "{refused} refused: the mutations test only one side");
}
