# shellcheck shell=bash
# Generates bundles, and puts a bundle in the form that each tool takes.

# generate_bundle CRDS SECTIONS FOLDER: a section is about 5 KB, so one more makes a compatible new release.
generate_bundle() {
  local count=$1 sections=$2 folder=$3 number schema
  schema=$(_generate_sections "$sections")
  mkdir -p "$folder"
  for ((number = 1; number <= count; number++)); do
    cat >"$folder/widget$number.yaml" <<YAML
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widget${number}s.group$((number / 10)).example.com
spec:
  group: group$((number / 10)).example.com
  scope: Namespaced
  names:
    kind: Widget$number
    plural: widget${number}s
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
$schema
YAML
  done
}

_generate_sections() {
  local section field
  for ((section = 1; section <= $1; section++)); do
    printf '            section%d:\n              type: object\n              properties:\n' "$section"
    for field in {1..20}; do
      cat <<YAML
                field$field:
                  type: string
                  maxLength: 253
                  description: Setting $field of section $section. Real CRDs are mostly text like this, which
                    says what a field is for and what happens if it is left out.
YAML
    done
  done
}

# prepare_release FOLDER VERSION RELEASE: fills RELEASE with
#   files/    the manifests, for us and kubectl
#   chart/    the same as templates, since Helm never upgrades a chart's crds folder
#   json/     one request body for each CRD
#   names, version
#   last-version  an API version that the last CRD serves
prepare_release() {
  local folder=$1 version=$2 release=$3 file copy number=0 name body
  mkdir -p "$release"/{files,json,chart/templates}
  echo "$version" >"$release/version"
  printf 'apiVersion: v2\nname: bench\nversion: %s\n' "$version" >"$release/chart/Chart.yaml"
  while IFS= read -r -d '' file; do
    copy=$((++number)).yaml
    cp "$file" "$release/files/$copy"
    sed 's/{{/{{ "{{" }}/g' "$file" >"$release/chart/templates/$copy"
  done < <(grep -RlZ --include='*.yaml' --include='*.yml' --include='*.json' CustomResourceDefinition "$folder" |
    sort -z)

  "${binary:?}" bundle export --from "$release/files" --output json | jq -r '.items[] | .metadata.name, tojson' \
    >"$release/export" || die "$folder is not a bundle"
  while read -r name && read -r body; do
    echo "$name"
    printf '%s\n' "$body" >"$release/json/$name"
  done <"$release/export" >"$release/names"
  jq -r 'first(.spec.versions[] | select(.served)).name' "$release/json/$(tail -n 1 "$release/names")" \
    >"$release/last-version"
}
