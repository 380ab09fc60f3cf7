//! `convert`: what it writes, byte for byte, and what it leaves alone.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};

use super::{object, text};
use crate::support::*;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\n";

/// A working directory with a release in `crds/` and manifests in `git/`.
struct Desk(tempfile::TempDir);

fn widgets(versions: &str) -> Crd {
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let rows = json!({"type": "array", "items": object(json!({"name": text(), "colour": text()}))});
    let look = object(json!({"colour": {"type": "string", "maxLength": 20}, "gloss": text()}));
    let crd = Crd::new("widgets", "example.com", versions).field("wait").field("groupId").field("text");
    crd.property(None, "rows", &rows)
        .property(None, "look", &look)
        .property(None, "config", &any)
        .property(None, "limit", &any)
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let moves = "moves:
- {crd: widgets.example.com, from: .spec.tint, to: .spec.look.colour}
- {crd: widgets.example.com, from: .spec.note, to: .spec.text}
- {crd: widgets.example.com, from: '.spec.rows[*].tint', to: '.spec.rows[*].colour'}
- {crd: widgets.example.com, from: '.spec.rows[*].unused', value: 'null'}
- {crd: widgets.example.com, from: '.spec.config[\"group.id\"]', to: .spec.groupId}
- {crd: widgets.example.com, from: .spec.wait, value: \"string(self) + 's'\"}
- {crd: widgets.example.com, from: .spec.max, to: .spec.limit, value: \"{'share': 100 / self, 'on': ['no']}\"}
";
        desk.write("crds/bundle.yaml", moves);
        desk.write("crds/crd.json", widgets("v1beta1- v1*").0.to_string());
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn cli(&self, words: &str) -> Cli {
        let mut cli = Cli::new(words);
        cli.command.current_dir(self.0.path());
        cli
    }

    fn convert(&self, flags: &str) -> Outcome {
        self.cli("convert git -f crds").flags(flags).run()
    }

    fn git_apply(&self, patch: &str) {
        self.write("patch", patch);
        let mut git = Command::new("git");
        git.args(["apply", "patch"]).current_dir(self.0.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = git.output().unwrap();
        assert!(output.status.success(), "{patch}\n{output:?}");
    }

    /// By its diff and in place, and then not again.
    #[track_caller]
    fn turns(&self, before: &str, after: &str) {
        self.write("git/a.yaml", before);
        let diff = self.convert("").exits(0).says("Nothing was written").stdout;
        assert_eq!(self.read("git/a.yaml"), before);
        assert_eq!(self.convert("--in-place").exits(0).stdout, "git/a.yaml\n");
        assert_eq!(self.read("git/a.yaml"), after);
        assert_eq!(self.convert("").exits(0).stdout, "");
        self.write("git/a.yaml", before);
        self.git_apply(&diff);
        assert_eq!(self.read("git/a.yaml"), after);
    }

    #[track_caller]
    fn leaves(&self, content: &str, line: usize, why: &str) {
        self.write("git/a.yaml", content);
        self.convert("--in-place").exits(3).says(&format!("git/a.yaml:{line}: ")).says(why);
        assert_eq!(self.read("git/a.yaml"), content);
    }
}

const BEFORE: &str = r#"# Our widget
apiVersion: v1
kind: ConfigMap
data: {tint:   'example.com/v1beta1'}
--- # the second
apiVersion:  'example.com/v1beta1'  # old
kind: Widget
metadata:
    name: "a" # é

spec:
    # Chosen by vote
    tint: 'blue #1'   # or grey
    wait: 0x1e # seconds
    note: |- # as it came
      one # no comment

        two
    rows:
    - tint: red # first
      name: a
    - unused: 1 # gone
      name: b
    - {name: c, tint: "tan", unused: 2}
    - unused: 3
    max: 4 # a quarter
    config:
        # Never change it
        group.id: g
        other: 1
# The end
"#;

const AFTER: &str = r#"# Our widget
apiVersion: v1
kind: ConfigMap
data: {tint:   'example.com/v1beta1'}
--- # the second
apiVersion:  'example.com/v1'  # old
kind: Widget
metadata:
    name: "a" # é

spec:
    look:
        # Chosen by vote
        colour: 'blue #1'   # or grey
    wait: 30s # seconds
    text: |- # as it came
      one # no comment

        two
    rows:
    - colour: red # first
      name: a
    # gone
    - name: b
    - {name: c, colour: "tan"}
    - {}
    limit: # a quarter
        "on":
            - "no"
        share: 25
    # Never change it
    groupId: g
    config:
        other: 1
# The end
"#;

#[test]
fn comments_order_quotes_line_ends_marks_and_other_documents_stay() {
    let forms: [fn(&str) -> String; 5] = [
        str::to_owned,
        |it| it.replace('\n', "\r\n"),
        |it| format!("\u{feff}{}", it.replace("\napiVersion:  ", "\n\u{feff}apiVersion:  ")),
        |it| it.trim_end().to_owned(),
        |it| it.replace("\n# The end\n", "").replace('\n', "\r\n"),
    ];
    forms.iter().for_each(|form| Desk::new().turns(&form(BEFORE), &form(AFTER)));
}

#[test]
fn maps_are_filled_made_and_emptied_in_their_own_style() {
    for (before, after) in [
        ("\n  tint: a # b\n  look:\n     gloss: c\n", "\n  look:\n     gloss: c\n     colour: a # b\n"),
        ("\n  look: {gloss: c}\n  tint: a, b # c\n", "\n  look: {gloss: c, colour: \"a, b\"}\n  # c\n"),
        ("\n  look:\n  tint: a\n", "\n  look:\n    colour: a\n"),
        ("\n  look: {}\n  tint: a", "\n  look:\n    colour: a"),
        ("\n  config: # free\n    group.id: g\n", "\n  groupId: g\n  config: {} # free\n"),
        ("\n  tint: >\n    a\n    b\n\n  size: 1\n", "\n  look:\n    colour: >\n      a\n      b\n\n  size: 1\n"),
        ("\n  tint: !!str 5\n", "\n  look:\n    colour: !!str 5\n"),
        ("\n  tint:\n  size: 1\n", "\n  size: 1\n"),
        ("\n  tint: a\n  look: {colour: a}\n", "\n  look: {colour: a}\n"),
        (" {size: 1, tint: a}  # b\n", " {size: 1, look: {colour: a}}  # b\n"),
        ("\n  size: &n 1\n  config: {n: *n}\n  note: a\n", "\n  size: &n 1\n  config: {n: *n}\n  text: a\n"),
        ("\n  size: ${SIZE}\n  note: ${NOTE}\n", "\n  size: ${SIZE}\n  text: ${NOTE}\n"),
    ] {
        Desk::new().turns(&format!("{HEAD}spec:{before}"), &format!("{HEAD}spec:{after}"));
    }
}

#[test]
fn json_stays_json_and_each_item_of_a_list_is_converted() {
    let list = |version: &str, spec: Value| {
        let widget = json!({"apiVersion": version, "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
        json!({"apiVersion": "v1", "kind": "List", "items": [widget, {"apiVersion": "v1", "kind": "Secret"}, widget]})
    };
    let before = list("example.com/v1beta1", json!({"config": {"group.id": "g"}, "max": 4, "tint": "a", "wait": 1}));
    let spec = json!({"config": {}, "groupId": "g", "limit": {"on": ["no"], "share": 25}, "look": {"colour": "a"}, "wait": "1s"});
    // A value that leaves a map goes in front of it.
    let after = list("example.com/v1", spec)
        .to_string()
        .replace(r#""config":{},"groupId":"g""#, r#""groupId":"g","config":{}"#);
    Desk::new().turns(&format!("{before}\n{before}"), &format!("{after}\n{after}"));

    let before = list("example.com/v1beta1", json!({"max": 4, "tint": "a"}));
    let after = list("example.com/v1", json!({"limit": {"on": ["no"], "share": 25}, "look": {"colour": "a"}}));
    for unit in ["  ", "\t"] {
        Desk::new().turns(&format!("{before:#}\n").replace("  ", unit), &format!("{after:#}\n").replace("  ", unit));
    }

    let item = |spec: &str| format!("- {}  spec:\n    {spec}\n", HEAD.replace("\nk", "\n  k").replace("\nm", "\n  m"));
    let list = |spec: &str| format!("apiVersion: v1\nitems:\n{}# between\n{}kind: List\n", item(spec), item(spec));
    Desk::new().turns(&list("tint: a # b"), &list("look:\n      colour: a # b"));
}

#[test]
fn what_cannot_be_done_safely_is_left_and_named_with_its_line() {
    for (spec, line, why) in [
        ("tint: &c a\n  text: *c", 5, "anchor"),
        ("text: &c a\n  tint: *c", 6, "anchor"),
        ("config: &c {tint: a}\n  <<: *c", 5, "anchor"),
        ("config: &c {group.id: a}\n  limit: *c", 5, "anchor"),
        ("tint: a\n  tint: b", 6, "there twice"),
        ("tint: a\n  shade: secret", 6, "v1 has no field .spec.shade, and no move"),
        ("size: 1\n  tint: more-than-twenty-letters", 6, "would fail"),
        ("note: a\n  max: 0", 6, "an error in the value of the move of .spec.max"),
        ("tint: a\n  look: {colour: b}", 5, "another value in the way"),
        ("wait: ${WAIT}", 5, "filled in later"),
        ("tint: {{ .Values.tint }}", 2, "a template"),
        ("tint: ENC[a]\nsops: {}", 1, "encrypted"),
    ] {
        Desk::new().leaves(&format!("{HEAD}spec:\n  {spec}\n"), line, why);
    }
}

#[test]
fn manifest_that_is_left_does_not_hold_back_its_neighbours() {
    let (desk, stuck) = (Desk::new(), format!("{HEAD}spec: {{note: a, shade: b}}\n---\n"));
    desk.write("git/a.yaml", format!("{stuck}{HEAD}spec: {{note: a}}\n"));
    desk.convert("--in-place").exits(3).says("1 converted in 1 file and 1 left untouched");
    assert_eq!(desk.read("git/a.yaml"), format!("{stuck}{HEAD}spec: {{text: a}}\n"));
}

#[test]
fn broken_file_stops_it_before_any_write() {
    let desk = Desk::new();
    desk.write("git/a.yaml", BEFORE);
    desk.write("git/b.yaml", format!("{HEAD}spec: [\n"));
    desk.convert("--in-place").exits(2).says("git/b.yaml");
    assert_eq!(desk.read("git/a.yaml"), BEFORE);
    desk.cli("convert - -f crds --in-place").stdin(BEFORE).run().exits(2).says("a pipe cannot be replaced");
    desk.cli("convert - -f crds").stdin(BEFORE).run().exits(0).says("+    groupId: g\n");
}

#[test]
fn kustomize_patch_gets_its_version_and_is_named_if_it_needs_more() {
    let desk = Desk::new();
    desk.write("git/kustomization.yaml", "patches:\n- path: a.yaml\n");
    let patch = format!("{HEAD}spec: {{size: 2}}\n");
    desk.turns(&patch.replace("/v1", "/v1beta1"), &patch);
    desk.leaves(&format!("{HEAD}spec:\n  tint: a\n"), 5, "patch has a value for the move of .spec.tint");
    desk.leaves(&format!("{HEAD}spec:\n  tint: null\n"), 5, "patch has a value");

    let with = |target: &str, path: &str| {
        let patch = json!([{"op": "replace", "path": path, "value": "a"}]).to_string();
        format!(
            "apiVersion: a/v1\nkind: Kustomization\npatches:\n- target: {{kind: Widget{target}}}\n  patch: '{patch}'\n"
        )
    };
    let desk = Desk::new();
    desk.leaves(&with(", version: v1beta1", "/spec/text"), 4, "would match nothing");
    desk.leaves(&with("", "/spec/rows/0/tint"), 4, "the move of .spec.rows[*].tint");
    desk.leaves(&with("", "/spec/shade"), 4, "no field .spec.shade");
    desk.leaves(
        "apiVersion: a/v1\nkind: Kustomization\nspec:\n  patches:\n  - {target: {kind: Widget}, patch: '{spec: {note: a}}'}\n",
        5,
        ".spec.note",
    );
    desk.leaves(
        "apiVersion: a/v1\nkind: Kustomization\npatches:\n- {target: {kind: Widget}, path: absent.yaml}\n",
        4,
        "cannot be read",
    );
    desk.write("git/a.yaml", with(", version: v1", "/spec/rows/0/colour"));
    desk.convert("").exits(0).says("1 up to date");
}

#[test]
fn kustomize_selector_that_would_stop_matching_is_named() {
    let (desk, head) = (Desk::new(), "apiVersion: a/v1\nkind: Kustomization\n");
    for target in ["group: example.com", "kind: Widget|Gadget"] {
        desk.leaves(
            &format!("{head}patches:\n- {{target: {{{target}, version: v1beta1}}, patch: '[]'}}\n"),
            4,
            "match nothing",
        );
    }
    let with = |select: &str, path: &str| {
        format!("- targets:\n  - {{select: {{kind: Widget{select}}}, fieldPaths: ['{path}']}}\n")
    };
    let inline = |select, path| format!("{head}replacements:\n{}", with(select, path));
    desk.leaves(&inline(", version: v1beta1", "spec.text"), 5, "match nothing");
    desk.leaves(&inline("", "spec.rows.[name=a.b].tint"), 5, "the move of .spec.rows[*].tint");
    desk.write("git/kustomization.yaml", format!("{head}replacements:\n- path: a.yaml\n"));
    desk.leaves(&with("", "spec.config.[group.id]"), 2, "group.id");
    desk.write("git/a.yaml", with("", "spec.rows.*.colour"));
    desk.convert("").exits(0).says("1 up to date");
}

#[test]
fn served_version_stays_unless_it_cannot_hold_what_moves() {
    let (desk, head) = (Desk::new(), HEAD.replace("/v1", "/v1beta1"));
    desk.write(
        "crds/crd.json",
        widgets("v1beta1 v1*").property(Some("v1beta1"), "look", &object(json!({}))).0.to_string(),
    );
    desk.turns(&format!("{head}spec: {{note: a}}\n"), &format!("{head}spec: {{text: a}}\n"));
    desk.turns(&format!("{head}spec: {{tint: a}}\n"), &format!("{HEAD}spec: {{look: {{colour: a}}}}\n"));
}

#[test]
fn value_that_depends_on_a_default_is_not_worked_out_without_it() {
    let desk = Desk::new();
    let it = json!({"crd": "widgets.example.com", "from": ".spec.wait", "value": "string(self) + object.spec.?unit.orValue('s')"});
    desk.write("crds/bundle.yaml", json!({"moves": [it]}).to_string());
    let unit = json!({"type": "string", "default": "ms"});
    desk.write("crds/crd.json", widgets("v1*").property(None, "unit", &unit).0.to_string());
    desk.leaves(&format!("{HEAD}spec: {{wait: 1}}\n"), 4, "Write those defaults out");
    desk.turns(&format!("{HEAD}spec: {{wait: 1, unit: m}}\n"), &format!("{HEAD}spec: {{wait: 1m, unit: m}}\n"));
}

#[test]
fn template_is_named_only_if_a_move_or_its_version_may_concern_it() {
    let (desk, template) = (Desk::new(), format!("{HEAD}spec:\n{{{{ toYaml .Values | indent 2 }}}}\n"));
    desk.leaves(&template, 2, "a template");
    fs::remove_file(desk.path("crds/bundle.yaml")).unwrap();
    desk.convert("").exits(0).says("1 not checked");
    desk.leaves(&template.replace("/v1", "/v1beta1"), 2, "a template");
}

#[test]
fn version_is_changed_only_where_no_webhook_could_have_changed_more() {
    let desk = Desk::new();
    fs::remove_file(desk.path("crds/bundle.yaml")).unwrap();
    let (after, webhook) = (
        format!("{HEAD}spec: {{size: 2}}\n"),
        json!({
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "a", "name": "b"}}},
        }),
    );
    let before = after.replace("/v1", "/v1beta1");
    let differing = |versions| widgets(versions).property(Some("v1beta1"), "other", &text());
    let hooked = |crd: Crd| crd.set("spec/conversion", webhook.clone());

    desk.write("crds/crd.json", hooked(differing("v1beta1- v1*")).0.to_string());
    desk.leaves(&before, 1, "v1beta1 and v1 differ, and a webhook converts");
    desk.write("crds/crd.json", widgets("v1*").0.to_string());
    desk.leaves(&before, 1, "--against");
    for (old, code, result) in [
        (hooked(differing("v1beta1 v1*")), 3, &before),
        (widgets("v1alpha1*"), 3, &before),
        (hooked(widgets("v1beta1 v1*")), 0, &after),
        (differing("v1beta1*"), 0, &after),
    ] {
        desk.write("old.json", old.0.to_string());
        desk.write("git/a.yaml", &before);
        desk.convert("--in-place --against old.json").exits(code);
        assert_eq!(&desk.read("git/a.yaml"), result);
    }
}

#[test]
fn mode_links_and_encoding_stay_and_any_name_can_be_patched() {
    let (desk, name) = (Desk::new(), "real/é \"a\"\u{1b}.yaml");
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    desk.write(name, BEFORE);
    fs::create_dir(desk.path("git")).unwrap();
    symlink(desk.path(name), desk.path("git/link.yaml")).unwrap();
    desk.git_apply(&desk.convert("").exits(0).never_says("\u{1b}").stdout);
    assert_eq!(desk.read(name), AFTER);
    desk.write(name, BEFORE);
    desk.write("git/wide.yaml", utf16(BEFORE));
    fs::set_permissions(desk.path(name), fs::Permissions::from_mode(0o640)).unwrap();

    desk.convert("--in-place").exits(0);

    assert_eq!((desk.read(name), fs::read(desk.path("git/wide.yaml")).unwrap()), (AFTER.into(), utf16(AFTER)));
    assert_eq!(desk.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(desk.path("git/link.yaml").is_symlink());
    assert_eq!(fs::read_dir(desk.path("real")).unwrap().count(), 1);
}

#[test]
fn rejected_manifest_names_convert_only_if_that_would_mend_it() {
    let desk = Desk::new();
    desk.write("old.json", widgets("v1beta1 v1*").field("tint").field("shade").0.to_string());
    let plan = |content: String| {
        desk.write("git/a.yaml", content);
        let outcome = desk.cli("plan -f crds --against old.json --objects git").report();
        outcome.finding("manifest-rejected")["message"].as_str().unwrap().contains("crd-bootstrap convert")
    };
    assert!(plan(format!("{HEAD}spec: {{tint: a}}\n")));
    assert!(plan(HEAD.replace("/v1", "/v1beta1")));
    assert!(!plan(format!("{HEAD}spec: {{shade: a}}\n")));
}
