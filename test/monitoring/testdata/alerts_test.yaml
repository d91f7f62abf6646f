# promtool's unit tests, for the rules of a chart installed in the namespace "guard".
# They read ALERTS where only the firing matters, so that a reworded description breaks nothing.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: the admin is paged when the last replica is gone, and not when one of two is
    interval: 1m
    input_series:
      - {series: 'gitonly_build_info{namespace="guard", pod="a"}', values: 1x5 stale}
      - {series: 'gitonly_build_info{namespace="guard", pod="b"}', values: 1x15 stale}
      - {series: 'gitonly_build_info{namespace="elsewhere", pod="c"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 15m, expr: ALERTS, exp_samples: []}
      - {eval_time: 17m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 18m
        expr: count by (alertname, namespace, severity) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="GitonlyDown", namespace="guard", severity="critical"}', value: 1}]

  - name: a responder hears once, not once a replica, that the window is about to expire
    interval: 1m
    input_series:
      - {series: 'gitonly_windows_expiring{namespace="guard", pod="a", window_namespace="shop", window="w"}', values: 0x4 1x9 stale}
      - {series: 'gitonly_windows_expiring{namespace="guard", pod="b", window_namespace="shop", window="w"}', values: 0x4 1x9 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: GitonlyWindowExpiring}
      - eval_time: 5m
        alertname: GitonlyWindowExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: guard, window_namespace: shop, window: w}
            exp_annotations:
              summary: A break-glass window ends within ten minutes, and its fix is not in Git.
              description: >-
                The next sync after that can undo the fix. Commit it, or extend the window.
                See: kubectl -n shop describe breakglass w
      - {eval_time: 16m, alertname: GitonlyWindowExpiring}

  - name: changes that self-heal undoes in time raise nothing, and those that stay do
    interval: 1m
    input_series:
      - {series: 'gitonly_changes_unsettled{namespace="guard", pod="a", window_namespace="shop", window="healed"}', values: 1x6 stale}
      - {series: 'gitonly_changes_unsettled{namespace="guard", pod="a", window_namespace="shop", window="left"}', values: 2x30}
      - {series: 'gitonly_changes_unsettled{namespace="guard", pod="b", window_namespace="shop", window="left"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 6m, alertname: GitonlyChangesUnsettled}
      - eval_time: 16m
        alertname: GitonlyChangesUnsettled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: guard, window_namespace: shop, window: left}
            exp_annotations:
              summary: A break-glass window has ended, but its changes are neither in Git nor undone.
              description: >-
                Changes left: 2. Commit them, or put them back.
                See: kubectl -n shop describe breakglass left

  - name: a lost fix alerts at once, and stops when it is made again
    interval: 1m
    input_series:
      - {series: 'gitonly_fixes_lost{namespace="guard", pod="a", window_namespace="shop", window="checkout"}', values: 1x3 stale}
      - {series: 'gitonly_fixes_lost{namespace="guard", pod="b", window_namespace="shop", window="checkout"}', values: 1x3 stale}
    alert_rule_test:
      - eval_time: 1m
        alertname: GitonlyFixLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: guard, window_namespace: shop, window: checkout}
            exp_annotations:
              summary: A break-glass fix was lost while its window was open.
              description: >-
                Changes lost: 1. The incident may be back.
                For the cause, and the command that puts the fix back: kubectl gitonly status -n shop
      - {eval_time: 5m, alertname: GitonlyFixLost}

  - name: a burst of denials across replicas is a spike, and a few denials or many warnings are not
    interval: 1m
    input_series:
      - {series: 'gitonly_decisions_total{namespace="guard", pod="a", verdict="denied"}', values: 0x400 1+1x9 10x20 12+2x10}
      - {series: 'gitonly_decisions_total{namespace="guard", pod="b", verdict="denied"}', values: 0x431 2+2x10}
      - {series: 'gitonly_decisions_total{namespace="guard", pod="a", verdict="warned"}', values: 0x400 0+50x40}
    promql_expr_test:
      - {eval_time: 410m, expr: 'ALERTS{alertname="GitonlyDenialSpike"}', exp_samples: []}
      - eval_time: 440m
        expr: count(ALERTS{alertname="GitonlyDenialSpike", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]

  - name: a spike is seen on a new install, and a steady stream of denials stops being one
    interval: 1m
    input_series:
      - {series: 'gitonly_decisions_total{namespace="guard", pod="a", verdict="denied"}', values: 0+5x400}
    promql_expr_test:
      - eval_time: 8m
        expr: count(ALERTS{alertname="GitonlyDenialSpike", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - {eval_time: 400m, expr: 'ALERTS{alertname="GitonlyDenialSpike"}', exp_samples: []}

  - name: one dropped record is reported with its cause, and the alert ends by itself
    interval: 1m
    input_series:
      - {series: 'gitonly_records_dropped_total{namespace="guard", pod="a", reason="queue-full"}', values: 0x10 1x30}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertname="GitonlyRecordsDropped"}', exp_samples: []}
      - eval_time: 12m
        expr: count by (reason) (ALERTS{alertname="GitonlyRecordsDropped", alertstate="firing"})
        exp_samples: [{labels: '{reason="queue-full"}', value: 1}]
      - {eval_time: 30m, expr: 'ALERTS{alertname="GitonlyRecordsDropped"}', exp_samples: []}

  - name: one replica that fails to renew its certificate pages the admin a day ahead
    interval: 1m
    input_series:
      - {series: 'gitonly_certificate_expiry_timestamp_seconds{namespace="guard", pod="stuck"}', values: 90000x90}
      - {series: 'gitonly_certificate_expiry_timestamp_seconds{namespace="guard", pod="renewed"}', values: 604800x90}
      - {series: 'gitonly_certificate_expiry_timestamp_seconds{namespace="guard", pod="starting"}', values: 0x90}
    promql_expr_test:
      - {eval_time: 59m, expr: 'ALERTS{alertname="GitonlyCertificateExpiring"}', exp_samples: []}
      - eval_time: 72m
        expr: count(ALERTS{alertname="GitonlyCertificateExpiring", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]

  - name: a refused configuration is reported until it is put right
    interval: 1m
    input_series:
      - {series: 'gitonly_config_valid{namespace="guard", pod="a"}', values: 1x4 0x10 1x10}
      - {series: 'gitonly_config_valid{namespace="guard", pod="b"}', values: 1x26}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertname="GitonlyConfigInvalid"}', exp_samples: []}
      - eval_time: 11m
        expr: count(ALERTS{alertname="GitonlyConfigInvalid", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - {eval_time: 17m, expr: 'ALERTS{alertname="GitonlyConfigInvalid"}', exp_samples: []}

  - name: a guard that the API server does not call is reported until it does
    interval: 1m
    input_series:
      - {series: 'gitonly_calls_arrive{namespace="guard", pod="a"}', values: 1x4 0x5 1x5}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertname="GitonlyNotInForce"}', exp_samples: []}
      - eval_time: 8m
        expr: count(ALERTS{alertname="GitonlyNotInForce", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - {eval_time: 12m, expr: 'ALERTS{alertname="GitonlyNotInForce"}', exp_samples: []}

  - name: one call from a stranger is reported for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'gitonly_requests_unauthenticated_total{namespace="guard", pod="a"}', values: 0x4 1x25}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertname="GitonlyUnauthenticatedRequests"}', exp_samples: []}
      - eval_time: 6m
        expr: count(ALERTS{alertname="GitonlyUnauthenticatedRequests", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - {eval_time: 25m, expr: 'ALERTS{alertname="GitonlyUnauthenticatedRequests"}', exp_samples: []}

  - name: a deleted CRD is reported by name until it is back
    interval: 1m
    input_series:
      - {series: 'gitonly_crd_missing{namespace="guard", pod="a", crd="breakglasses.gitonly.dev"}', values: 0x4 1x5 0x5}
      - {series: 'gitonly_crd_missing{namespace="guard", pod="a", crd="auditentries.gitonly.dev"}', values: 0x16}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertname="GitonlyCRDMissing"}', exp_samples: []}
      - eval_time: 8m
        expr: count by (crd) (ALERTS{alertname="GitonlyCRDMissing", alertstate="firing"})
        exp_samples: [{labels: '{crd="breakglasses.gitonly.dev"}', value: 1}]
      - {eval_time: 12m, expr: 'ALERTS{alertname="GitonlyCRDMissing"}', exp_samples: []}

  - name: a setting that leaves objects unguarded is reported with the value to set
    interval: 1m
    input_series:
      - {series: 'gitonly_misconfigured{namespace="guard", pod="a", setting="argocd.trackingLabel", value="team/app"}', values: 1x10 stale}
      - {series: 'gitonly_misconfigured{namespace="guard", pod="a", setting="identities"}', values: 0x20}
    promql_expr_test:
      - eval_time: 6m
        expr: count by (value) (ALERTS{alertname="GitonlyMisconfigured", alertstate="firing"})
        exp_samples: [{labels: '{value="team/app"}', value: 1}]
      - {eval_time: 13m, expr: 'ALERTS{alertname="GitonlyMisconfigured"}', exp_samples: []}

  - name: a window that nobody reviews alerts after three days, until it is signed off
    interval: 1m
    input_series:
      - {series: 'gitonly_longest_unreviewed_seconds{namespace="guard", pod="a"}', values: 259000+60x9 0x10}
    promql_expr_test:
      - {eval_time: 3m, expr: 'ALERTS{alertname="GitonlyWindowUnreviewed"}', exp_samples: []}
      - eval_time: 4m
        expr: count(ALERTS{alertname="GitonlyWindowUnreviewed", alertstate="firing"})
        exp_samples: [{labels: "{}", value: 1}]
      - {eval_time: 10m, expr: 'ALERTS{alertname="GitonlyWindowUnreviewed"}', exp_samples: []}

  - name: a receiver that takes nothing alerts, and one that the other replica reaches on a retry does not
    interval: 1m
    input_series:
      - {series: 'gitonly_notifications_failed_total{namespace="guard", pod="a", receiver="dead"}', values: 0+1x20}
      - {series: 'gitonly_notifications_delivered_total{namespace="guard", pod="a", receiver="dead"}', values: 0x20}
      - {series: 'gitonly_notifications_failed_total{namespace="guard", pod="a", receiver="flaky"}', values: 0 1x19}
      - {series: 'gitonly_notifications_delivered_total{namespace="guard", pod="b", receiver="flaky"}', values: 0 0 1x18}
      - {series: 'gitonly_notifications_dropped_total{namespace="guard", pod="a", receiver="dead"}', values: 0x10 5x9}
    promql_expr_test:
      - eval_time: 8m
        expr: count by (alertname, receiver) (ALERTS{alertname=~"GitonlyNotifications.*", alertstate="firing"})
        exp_samples: [{labels: '{alertname="GitonlyNotificationsFailing", receiver="dead"}', value: 1}]
      - eval_time: 12m
        expr: count by (receiver) (ALERTS{alertname="GitonlyNotificationsDropped", alertstate="firing"})
        exp_samples: [{labels: '{receiver="dead"}', value: 1}]
