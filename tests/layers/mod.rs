//! The layers of `src/`, as docs/architecture.md lists them.

use std::{fs, path::Path};

use regex::Regex;

/// Each may import only those after it, so there is no circle.
const LAYERS: [&str; 15] = [
    "cli",
    "manifests",
    "controller",
    "install",
    "render",
    "cluster",
    "backup",
    "source",
    "run",
    "rules",
    "change",
    "schema",
    "model",
    "tls",
    "text",
];
const FIRST_PURE: &str = "run";

/// Each file's layer, name and code, without its tests.
fn sources() -> Vec<(usize, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let name = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let is_test = ["tests.rs", "properties.rs", "testing.rs"].iter().any(|it| name.ends_with(it));
        if !is_test && !["lib.rs", "main.rs", "program.rs"].contains(&name) {
            let text = fs::read_to_string(file.path()).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<&str> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            let layer = place(name.split(['/', '.']).next().unwrap());
            sources.push((
                layer.unwrap_or_else(|| panic!("src/{name} is in no layer")),
                name.to_owned(),
                code.join("\n"),
            ));
        }
    }
    sources
}

fn place(layer: &str) -> Option<usize> {
    LAYERS.iter().position(|it| *it == layer)
}

/// The first word of each path that `code` takes from `crate`.
fn imports(code: &str) -> Vec<String> {
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut is_first, mut word) = (0, true, String::new());
        for character in rest.chars() {
            if character.is_alphanumeric() || character == '_' {
                word.push(character);
                continue;
            }
            if !word.is_empty() && std::mem::take(&mut is_first) {
                found.push(word.clone());
            }
            word.clear();
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                ',' if depth == 1 => is_first = true,
                _ => {}
            }
            if depth <= 0 {
                break;
            }
        }
    }
    found
}

#[test]
fn imports_point_down() {
    assert_eq!(imports("use crate::{a::{b, c}, d};\nlet x = crate::e::f();"), ["a", "d", "e"]);
    for (layer, name, code) in sources() {
        for import in imports(&code) {
            let is_below =
                place(&import).map_or(import == "program" && Some(layer) < place(FIRST_PURE), |it| it >= layer);
            assert!(is_below, "src/{name} imports {import}");
        }
        let depth = name.matches('/').count() + usize::from(!name.ends_with("mod.rs"));
        assert!(!code.contains(&"super::".repeat(depth)), "src/{name} reaches another layer through super");
    }
}

#[test]
fn pure_layers_do_no_io_and_know_no_command_line() {
    let impure =
        Regex::new(r#"\b(async|tokio|tracing|kube::|Instant)\b|std::(fs|env|io)|feature = "cli"|[ "]--[a-z]"#).unwrap();
    let pure = place(FIRST_PURE).unwrap()..=place("change").unwrap();
    for (_, name, code) in sources().into_iter().filter(|(layer, ..)| pure.contains(layer)) {
        assert_eq!(impure.find(&code).map(|it| it.as_str()), None, "in src/{name}");
    }
}
