# shellcheck shell=bash
# The Job, with the addon of an older release still running.
set -euo pipefail

readonly BACKUPS=crd-bootstrap-backups

job_completes_a_safe_upgrade() {
  choose demo 1.3.0
  follow pre-step job
  expect "the stamp" 1.3.0 "$(stamp "$WIDGETS")"
  put_widget demo.example.com round '{"shape": "round"}'
  follow pre-step command
}

job_fails_once_on_a_storage_downgrade() {
  choose demo 1.4.0
  fails_saying storage-downgrade follow pre-step job
  says PodFailurePolicy of job jobs '.status.conditions[?(@.type=="Failed")].reason'
  expect "the exit codes of all the Jobs' pods" "0 3" "$(of job pods '..state.terminated.exitCode')"
  expect "the stamp" 1.3.0 "$(stamp "$WIDGETS")"
}

# new_chart FOLDER
new_chart() {
  mkdir -p "$1/templates"
  printf 'apiVersion: v2\nname: %s\nversion: 1.0.0\n' "$1" >"$1/Chart.yaml"
}

job_runs_as_a_helm_hook() {
  choose demo 1.5.0
  new_chart chart
  # The hook must bring the namespace itself.
  kubectl delete namespace "$BACKUPS" --timeout 60s
  follow pre-step helm
  expect "the stamp" 1.5.0 "$(stamp "$WIDGETS")"
  expect "the hook's roles, afterwards" "" "$(of job clusterroles .metadata.name)"
}

job_accepts_a_loss_and_restore_undoes_it() {
  local shape=(kubectl get "$WIDGETS" round --output 'jsonpath={.spec.shape}') backup
  choose demo 1.6.0
  follow pre-step job FLAGS="--allow data-loss --drain-time 2s"
  # The write destroys the value.
  kubectl label "$WIDGETS" round written=yes
  # Helm deletes most hooks before it runs them again.
  choose demo 1.7.0
  follow pre-step helm
  expect "the shape, once the field is back" "" "$("${shape[@]}")"

  follow undo restore

  expect "the shape" round "$("${shape[@]}")"
  backup=$(kubectl --namespace "$BACKUPS" get secrets --output 'jsonpath={.items[0].metadata.labels.crd-bootstrap/backup}')
  follow undo clear BACKUP="$backup"
  expect "the Secrets" "" "$(kubectl --namespace "$BACKUPS" get secrets --output name)"
}
