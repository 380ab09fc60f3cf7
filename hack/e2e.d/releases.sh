# shellcheck shell=bash disable=SC2154 # hack/e2e sets $root and $work.
# The releases under test. Each is a folder releases/NAME-VERSION/crds, and an image made from it as the docs say.
set -euo pipefail

# [VERSIONS=...] crd KIND GROUP STORAGE_VERSION FIELD...
crd() {
  local kind=$1 group=$2 storage=$3 version field
  cat <<YAML
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind,}s.$group}
spec:
  group: $group
  scope: Namespaced
  names: {kind: $kind, plural: ${kind,}s}
  versions:
YAML
  for version in ${VERSIONS:-v1beta1 v1}; do
    cat <<YAML
    - name: $version
      served: true
      storage: $([[ $version == "$storage" ]] && echo true || echo false)
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
YAML
    for field in "${@:4}"; do
      echo "                $field: {type: string}"
    done
  done
}

# release NAME VERSION, with the CRDs on stdin. The files are private, as a strict umask would leave them.
release() (
  umask 077
  mkdir -p "$work/releases/$1-$2/crds"
  cd "$work/releases/$1-$2/crds"
  cat >crds.yaml
  printf 'name: %s\nversion: %s\n' "$1" "$2" >bundle.yaml
)

demo_release() {
  { crd Widget demo.example.com "${@:2}" && crd Gadget demo.example.com v1 size; } | release demo "$1"
}

build_releases() {
  {
    # One embedded CRD changes, and one is added.
    sed -s -e '1i ---' -e 's/{name: age,/{name: created,/' "$root"/embedded-crds/*.*.yaml
    crd Widget core.example.com v1 size
  } | release kubernetes-core 99.0.0
  crd Widget demo.example.com v1 size | release demo 1.0.0
  demo_release 1.1.0 v1 size colour
  demo_release 1.2.0 v1 size colour
  demo_release 1.3.0 v1 size colour shape
  demo_release 1.4.0 v1beta1 size colour shape
  demo_release 1.5.0 v1 size colour shape weight
  demo_release 1.6.0 v1 size colour weight
  demo_release 1.7.0 v1 size colour shape weight
  build_images
}

build_images() {
  (cd "$root" && cargo fetch --locked --quiet --target "$(rustc -vV | sed -n 's/^host: //p')")
  unshare --mount --propagation private --net "$root/hack/e2e.d/build-images" "$work"
}

# shellcheck disable=SC2034 # The docs' blocks read these.
choose() {
  NAME=$1 IMAGE=localhost/$1:$2 BUNDLE=--from=$work/releases/$1-$2/crds
}

# shellcheck disable=SC2034
choose_embedded() {
  NAME=kubernetes-core IMAGE=$(<"$work/images/base") BUNDLE=
}
