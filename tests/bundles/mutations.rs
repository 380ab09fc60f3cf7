//! A quick, seeded fuzz of the file's parser. `BUNDLES_SEED` and `BUNDLES_ROUNDS` choose other cases.

use fastrand::Rng;

use super::file::{Folder, SAMPLE};
use crate::support::setting;

#[rustfmt::skip]
const SPLINTERS: &[&str] = &[
    "&a ", "*a", "<<: ", "---\n", "- ", "? ", ": ", "|\n", "!!binary ", "!a ", " #", "{", "}", "[", "]", ",", "'", "\"",
    "\t", "\r", "\n", "  ", "\0", "\u{1b}", "\"\\e[2J\"", "\u{feff}", "null", "~", "1e999", "digest: ", "include: ",
    "\n# a comment\n", "../", "*",
];

/// Most mutations of bytes break the YAML, so whole lines are moved too.
fn mutate(text: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = text.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let (line, other) = (random.usize(..lines.len()), random.usize(..lines.len()));
    let at = random.usize(..lines[line].len());
    match random.u8(..6) {
        0 => drop(lines.remove(line)),
        1 => lines.insert(other, lines[line].clone()),
        2 => lines.swap(line, other),
        3 => lines[line][at] = random.u8(..),
        4 => drop(lines[line].splice(at.., *b"\n")),
        _ => drop(lines[line].splice(at..at, random.choice(SPLINTERS).unwrap().bytes())),
    }
    lines.concat()
}

#[test]
fn damaged_file_is_refused_in_one_printable_line_or_loses_no_bundle() {
    let (folder, rounds) = (Folder::new(), setting("BUNDLES_ROUNDS", 400));
    let (mut random, mut refused) = (Rng::with_seed(setting("BUNDLES_SEED", 1) as u64), 0);
    for _ in 0..rounds {
        let text = (0..random.usize(1..3)).fold(SAMPLE.as_bytes().to_vec(), |text, _| mutate(&text, &mut random));
        let (outcome, shown) = (folder.run("bundle list -o json", &text), text.escape_ascii());
        if outcome.code == 0 {
            let plain: serde_json::Value =
                serde_saphyr::from_reader(&*text).unwrap_or_else(|it| panic!("{it}: {shown}"));
            let count = |file: &serde_json::Value| file["bundles"].as_array().map(Vec::len);
            assert_eq!(count(&outcome.json()), count(&plain), "{shown}");
            continue;
        }
        let error = outcome.stderr.lines().last().unwrap();
        assert!(outcome.code == 2 && error.starts_with("error: "), "{}: {shown}", outcome.stderr);
        assert!(error.contains("bundles.yaml:") && !error.contains(char::is_control), "{error:?}: {shown}");
        refused += 1;
    }
    assert!((rounds / 2..rounds * 19 / 20).contains(&refused), "{refused} refused: the mutations test only one side");
}
