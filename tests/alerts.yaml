# promtool's tests of docs/alerts.yaml, which hack/tests/alerts runs. Each series has a sample a minute.
rule_files: [../docs/alerts.yaml]
tests:
  - name: a healthy controller with a follower and a dead replica raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="crd-bootstrap", instance="a"}', values: 1x30}
      - {series: 'up{job="crd-bootstrap", instance="b"}', values: 1x30}
      - {series: 'up{job="crd-bootstrap", instance="c"}', values: 0x30}
      - {series: 'up{job="other", instance="d"}', values: 0x30}
      - {series: 'crd_bootstrap_leader{job="crd-bootstrap", instance="a"}', values: 1x30}
      - {series: 'crd_bootstrap_leader{job="crd-bootstrap", instance="b"}', values: 0x30}
      - {series: 'crd_bootstrap_ready{job="crd-bootstrap", instance="a"}', values: 1x30}
      - {series: 'crd_bootstrap_missing_permissions{job="crd-bootstrap", instance="a"}', values: 0x30}
      - {series: 'crd_bootstrap_crd_state{job="crd-bootstrap", instance="a", crd="w.x", state="usable"}', values: 1x30}
      - {series: 'crd_bootstrap_crd_state{job="crd-bootstrap", instance="a", crd="w.x", state="missing"}', values: 0x30}
      - {series: 'crd_bootstrap_client_certificate_expiry_timestamp_seconds{instance="a"}', values: 31536000x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: a controller that is down is named, although another is up
    interval: 1m
    input_series:
      - {series: 'up{job="crd-bootstrap-well", instance="a"}', values: 1x30}
      - {series: 'up{job="crd-bootstrap-failing", instance="b"}', values: 1 0x29}
      - {series: 'up{job="crd-bootstrap-gone", instance="c"}', values: 1 stale}
    alert_rule_test:
      - {alertname: CRDBootstrapDown, eval_time: 10m, exp_alerts: []}
      - alertname: CRDBootstrapDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: crd-bootstrap-failing}
            exp_annotations: {summary: "No replica of crd-bootstrap-failing answers, so nothing repairs the CRDs."}
          - exp_labels: {severity: warning, job: crd-bootstrap-gone}
            exp_annotations: {summary: "No replica of crd-bootstrap-gone answers, so nothing repairs the CRDs."}

  - name: a controller that was never scraped is down
    interval: 1m
    input_series:
      - {series: 'up{job="other", instance="a"}', values: 1x30}
    alert_rule_test:
      - alertname: CRDBootstrapDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No replica answers, so nothing repairs the CRDs."}

  - name: one bundle's leader does not hide another's lack of one
    interval: 1m
    input_series:
      - {series: 'crd_bootstrap_leader{job="j", instance="a", bundle="led"}', values: 1x10}
      - {series: 'crd_bootstrap_leader{job="j", instance="a", bundle="demo"}', values: 0x10}
      - {series: 'crd_bootstrap_leader{job="j", instance="b", bundle="demo"}', values: 0x10}
      - {series: 'crd_bootstrap_leader{job="single", instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: CRDBootstrapNoLeader, eval_time: 4m, exp_alerts: []}
      - alertname: CRDBootstrapNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, bundle: demo}
            exp_annotations: {summary: No replica of j holds the Lease of demo.}
          - exp_labels: {severity: warning, job: single}
            exp_annotations: {summary: No replica of single holds the Lease.}

  - name: a fault of a CRD is one alert however many replicas see it, and ends with the fault
    interval: 1m
    input_series:
      - {series: 'crd_bootstrap_crd_state{job="j", instance="a", crd="w.x", state="usable"}', values: 0x10 1x5}
      - {series: 'crd_bootstrap_crd_state{job="j", instance="b", crd="w.x", state="usable"}', values: 0x10 1x5}
      - {series: 'crd_bootstrap_crd_refused{job="j", instance="a", crd="w.x", rule="data-loss"}', values: 1x10 stale}
      - {series: 'crd_bootstrap_crd_refused{job="j", instance="b", crd="w.x", rule="data-loss"}', values: 1x10 stale}
      - {series: 'crd_bootstrap_crd_contested{job="j", instance="a", crd="w.x", manager="helm"}', values: 1x10 stale}
    alert_rule_test:
      - alertname: CRDBootstrapCRDUnusable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, crd: w.x}
            exp_annotations: {summary: w.x is not being served.}
      - alertname: CRDBootstrapRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, crd: w.x, rule: data-loss}
            exp_annotations: {summary: A change to w.x is refused by data-loss.}
      - alertname: CRDBootstrapContested
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, crd: w.x, manager: helm}
            exp_annotations: {summary: helm keeps rewriting w.x.}
      - {alertname: CRDBootstrapCRDUnusable, eval_time: 11m, exp_alerts: []}
      - {alertname: CRDBootstrapRefused, eval_time: 11m, exp_alerts: []}
      - {alertname: CRDBootstrapContested, eval_time: 11m, exp_alerts: []}

  - name: a replica's own faults name it
    interval: 1m
    input_series:
      - {series: 'crd_bootstrap_missing_permissions{instance="a"}', values: 3x20}
      - {series: 'crd_bootstrap_ready{instance="a", bundle="demo"}', values: 0x20}
      # Thirty days and ten minutes from the start.
      - {series: 'crd_bootstrap_client_certificate_expiry_timestamp_seconds{instance="a"}', values: 2592600x20}
    alert_rule_test:
      - alertname: CRDBootstrapMissingPermissions
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a lacks 3 of the permissions that it needs.}
      - {alertname: CRDBootstrapNotReady, eval_time: 14m, exp_alerts: []}
      - alertname: CRDBootstrapNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, bundle: demo}
            exp_annotations: {summary: a is not ready for demo.}
      - {alertname: CRDBootstrapCertificateExpiring, eval_time: 10m, exp_alerts: []}
      - alertname: CRDBootstrapCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The client certificate of a expires within 30 days.}
