# shellcheck shell=bash disable=SC2154 # hack/e2e sets $work.
# The releases for the stock image: real projects' if there is a corpus, and otherwise stand-ins of their size.
set -euo pipefail

# stand_in GROUP FIELDS PLURAL...: CRDs with that many described fields each, which compress as real ones do.
stand_in() {
  awk -v group="$1" -v fields="$2" -v plurals="${*:3}" '
    function random(limit) { seed = seed * 16807 % 2147483647; return seed % limit }
    function sentence(  text, count) {
      for (count = 0; count < 30; count++) text = text " word" random(2000)
      return text
    }
    BEGIN {
      for (crd = split(plurals, plural); crd > 0; crd--) {
        seed = crd
        kind = toupper(substr(plural[crd], 1, 1)) substr(plural[crd], 2) "Kind"
        print "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition"
        print "metadata: {name: " plural[crd] "." group ", annotations: {api-approved.kubernetes.io: unapproved}}"
        print "spec:\n  group: " group "\n  scope: Namespaced\n  names: {kind: " kind ", plural: " plural[crd] "}"
        print "  versions:\n  - name: v1\n    served: true\n    storage: true\n    schema:\n      openAPIV3Schema:"
        print "        type: object\n        properties:"
        for (field = 0; field < fields; field++) {
          if (field % 2 == 0) description = sentence()
          print "          field" field ": {type: string, description:" description "}"
        }
      }
    }'
}

# project_release PROJECT RELEASE GROUP FIELDS PLURAL...: prints the path of the release.
project_release() {
  if [[ -n ${CRD_CORPUS:-} ]]; then
    echo "$CRD_CORPUS/$1/$2"
    return
  fi
  stand_in "${@:3}" >"$work/$1-$2.yaml"
  echo "$work/$1-$2.yaml"
}

# gateway_api RELEASE FIELDS
gateway_api() {
  project_release gateway-api "$1" gateway.networking.k8s.io "$2" gatewayclasses gateways httproutes grpcroutes
}

# prometheus_operator RELEASE FIELDS
prometheus_operator() {
  project_release prometheus-operator "$1" monitoring.coreos.com "$2" alertmanagerconfigs alertmanagers podmonitors \
    probes prometheusagents prometheuses prometheusrules scrapeconfigs servicemonitors thanosrulers
}

# packaged_chart VERSION FIELD...: prints the path of the archive.
packaged_chart() {
  new_chart charted
  mkdir -p charted/crds
  crd Widget charted.example.com v1 "${@:2}" >charted/crds/widgets.yaml
  node run helm package charted --version "$1" >/dev/null
  echo "charted-$1.tgz"
}
