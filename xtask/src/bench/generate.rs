//! Generates a bundle.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;

/// A section is about 5 KB, so one more makes a compatible new release.
pub fn generate(crds: u64, sections: u32, folder: &Path) -> Result<()> {
    let schema: String = (1..=sections).map(section).collect();
    fs::create_dir_all(folder)?;
    for number in 1..=crds {
        fs::write(folder.join(format!("widget{number}.yaml")), crd(number, &schema))?;
    }
    Ok(())
}

fn crd(number: u64, schema: &str) -> String {
    let group = format!("group{}.example.com", number / 10);
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widget{number}s.{group}
spec:
  group: {group}
  scope: Namespaced
  names:
    kind: Widget{number}
    plural: widget{number}s
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
{schema}"
    )
}

fn section(section: u32) -> String {
    let fields: String = (1..=20).map(|number| field(section, number)).collect();
    format!(
        "            section{section}:
              type: object
              properties:
{fields}"
    )
}

fn field(section: u32, field: u32) -> String {
    format!(
        "                field{field}:
                  type: string
                  maxLength: 253
                  description: Setting {field} of section {section}. Real CRDs are mostly text like this, which
                    says what a field is for and what happens if it is left out.
"
    )
}
