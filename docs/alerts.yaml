# Example Prometheus rules. controller.md says what to do for each.
# They suppose one scrape job for each controller, with a name that starts with crd-bootstrap.
# The label bundle is empty unless the controller runs with --bundles.
groups:
  - name: crd-bootstrap
    rules:
      - alert: CRDBootstrapDown
        # A pod that is gone leaves no series, so look back to learn which jobs there are.
        expr: |
          group by (job) (last_over_time(up{job=~"crd-bootstrap.*"}[1h])) unless on (job) up == 1
          or absent_over_time(up{job=~"crd-bootstrap.*"}[1h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica{{ with $labels.job }} of {{ . }}{{ end }} answers, so nothing repairs the CRDs.
      - alert: CRDBootstrapNoLeader
        expr: max by (job, bundle) (crd_bootstrap_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of {{ $labels.job }} holds the Lease{{ with $labels.bundle }} of {{ . }}{{ end }}.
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
          summary: "{{ $labels.instance }} lacks {{ $value }} of the permissions that it needs{{ with $labels.bundle }} for {{ . }}{{ end }}."
      - alert: CRDBootstrapNotReady
        expr: crd_bootstrap_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready{{ with $labels.bundle }} for {{ . }}{{ end }}."
      - alert: CRDBootstrapCertificateExpiring
        expr: crd_bootstrap_client_certificate_expiry_timestamp_seconds - time() < 30 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: The client certificate of {{ $labels.instance }} expires within 30 days.
