//! The server as the oracle: a loss is reported exactly when its pruning drops a value.

use serde_json::Value;

use crate::support::*;

fn named_by(report: &Value, rule: &str, object: &str) -> bool {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == rule);
    findings.flat_map(|finding| finding["objects"].as_array().unwrap()).any(|name| *name == format!("default/{object}"))
}

#[test]
fn loss_is_reported_exactly_when_the_server_prunes_a_value() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let Cases { seed, old, new, collections, before } = Cases::install(&scene);

    let reports =
        scene.release("apply --allow data-loss", "2.0.0", &new.iter().collect::<Vec<_>>()).report().exits(0).crds();

    let mut verdicts = [0, 0];
    for (index, report) in reports.iter().enumerate() {
        let after = wait_for("the new schema", || {
            Some(scene.api.items(&collections[index])).filter(|it| it[0]["marker"] == true)
        });
        for (before, after) in before[index].iter().zip(&after) {
            for (part, rule) in [("spec", "data-loss"), ("status", "status-loss")] {
                let is_lost = before[part] != after[part];
                let schemas = [&old, &new]
                    .map(|crds| &crds[index].0["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]);
                assert_eq!(
                    named_by(report, rule, before["metadata"]["name"].as_str().unwrap()),
                    is_lost,
                    "seed {seed}, case {index}\nold {}\nnew {}\nwas {}\nnow {}\n{report}",
                    schemas[0],
                    schemas[1],
                    before[part],
                    after[part]
                );
                verdicts[usize::from(is_lost)] += 1;
            }
        }
    }
    println!("{} kept, {} lost", verdicts[0], verdicts[1]);
    assert!(verdicts.iter().all(|&count| count > old.len() / 2), "too one-sided to prove anything: {verdicts:?}");
}
