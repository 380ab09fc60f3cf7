//! A quick, seeded fuzz of the loader.

use std::panic::catch_unwind;

use crd_bootstrap::Bundle;
use fastrand::Rng;

use super::helpers::*;
use crate::support::Cli;

const ROUNDS: usize = 4000;

#[rustfmt::skip]
const SPLINTERS: &[&str] = &[
    "&a ", "*a", "<<: ", "---\n", "...\n", "- ", "? ", ": ", "|+\n", ">-\n", "!!int ", "!a ", "%YAML 1.1\n", " #",
    "{", "}", "[", "]", ",", "'", "\"", "\\", "\\ud83e", "\t", "\r", "\n", "  ", "\0", "\u{1b}", "\u{85}", "\u{feff}",
    "null", "yes", "0x", "1e999", "-0", "kind: List\nitems:\n",
];

fn mutate(text: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=text.len());
    let range = start..text.len().min(start + random.usize(..40));
    let (replaced, with) = match random.u8(..5) {
        0 => (range, Vec::new()),
        1 => (start..start, text[range].to_vec()),
        2 => (start..start, vec![random.u8(..)]),
        3 => (range, random.choice(SPLINTERS).unwrap().as_bytes().to_vec()),
        _ => (start..start, random.choice(SPLINTERS).unwrap().as_bytes().to_vec()),
    };
    text.splice(replaced, with);
}

#[test]
fn a_damaged_manifest_is_refused_by_file_and_line_or_survives_export() {
    let anchored =
        edited("- name: v1beta1", "- &a\n      name: v1beta1").replace("- name: v1\n", "- name: v1\n      <<: *a\n");
    let seeds = [CLEAN.to_owned(), anchored, format!("{:#}", clean_json()), format!("{0}\n{0}", clean_json())];
    let (mut random, mut accepted, mut refused) = (Rng::with_seed(1), Folder::new(), 0);
    for round in 0..ROUNDS {
        // Each has a name of its own, so that those accepted make one bundle.
        let mut text = seeds[round % seeds.len()].replace("files.", &format!("f{round}.")).into_bytes();
        (0..random.usize(1..4)).for_each(|_| mutate(&mut text, &mut random));
        let shown = text.escape_ascii();
        match catch_unwind(|| Bundle::builder().yaml("fuzz", &*text).build()).unwrap_or_else(|_| panic!("{shown}")) {
            Ok(_) => accepted = accepted.with(&format!("{round}.yaml"), &text),
            Err(error) => {
                let breaks = text.iter().filter(|byte| b"\r\n".contains(byte)).count();
                assert_eq!(error.file.as_deref(), Some("fuzz"), "{shown}");
                assert!(error.line.is_none_or(|line| (1..=breaks + 2).contains(&line)), "{error}: {shown}");
                assert!(!error.to_string().contains(char::is_control), "{error:?}: {shown}");
                refused += 1;
            }
        }
    }
    assert!((ROUNDS / 2..ROUNDS - 100).contains(&refused), "{refused} refused: the mutations test only one side");
    let yaml = accepted.given_to(Cli::new("bundle export")).run().exits(0).stdout;
    assert_eq!(yaml.digests(), accepted.digests());
}
