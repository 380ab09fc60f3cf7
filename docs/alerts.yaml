# Example Prometheus rules. alerts.md says what to do for each.
# They suppose one scrape job for each controller, with a name that starts with crd-bootstrap.
# The label bundle is empty unless the controller runs with --bundles.
groups:
  - name: crd-bootstrap
    rules:
      - alert: CRDBootstrapDown
        expr: absent(up{job=~"crd-bootstrap.*"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica answers, so nothing repairs the CRDs.
      - alert: CRDBootstrapNoLeader
        expr: max by (job, bundle) (crd_bootstrap_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of {{ $labels.job }} {{ $labels.bundle }} holds the Lease.
      - alert: CRDBootstrapCRDUnusable
        expr: max by (job, bundle, crd) (crd_bootstrap_crd_state{state="usable"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.crd }} is not being served."
      - alert: CRDBootstrapRefused
        expr: max by (job, bundle, crd, rule) (crd_bootstrap_crd_refused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A change to {{ $labels.crd }} is refused by {{ $labels.rule }}.
      - alert: CRDBootstrapContested
        expr: max by (job, bundle, crd, manager) (crd_bootstrap_crd_contested) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.manager }} keeps rewriting {{ $labels.crd }}."
      - alert: CRDBootstrapMissingPermissions
        expr: crd_bootstrap_missing_permissions > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.bundle }} lacks {{ $value }} permissions."
      - alert: CRDBootstrapNotReady
        expr: crd_bootstrap_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.bundle }} is not ready."
      - alert: CRDBootstrapCertificateExpiring
        expr: crd_bootstrap_client_certificate_expiry_timestamp_seconds - time() < 30 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: The client certificate of {{ $labels.instance }} expires within 30 days.
