# Every replica exports the same gauges about windows, hence max rather than sum.
groups:
  - name: gitonly
    rules:
      - alert: GitonlyDown
        expr: absent(gitonly_build_info{namespace="gitonly-system"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of gitonly answers.
          description: >-
            Syncs of objects that hold a break-glass fix are refused. In enforce mode, people's writes to
            managed objects are refused too, except for the emergency group.
            Start with: kubectl -n {{ $labels.namespace }} get pods

      - alert: GitonlyNotInForce
        expr: min by (namespace) (gitonly_calls_arrive{namespace="gitonly-system"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: gitonly runs, but the API server does not call it as it should.
          description: >-
            Its webhooks are missing or altered, or their calls do not arrive.
            For the cause, see: kubectl gitonly audit -A --since 1h

      - alert: GitonlyWindowExpiring
        expr: max by (namespace, window_namespace, window) (gitonly_windows_expiring{namespace="gitonly-system"}) > 0
        labels:
          severity: warning
        annotations:
          summary: A break-glass window ends within ten minutes, and its fix is not in Git.
          description: >-
            The next sync after that can undo the fix. Commit it, or extend the window.
            See: kubectl -n {{ $labels.window_namespace }} describe breakglass {{ $labels.window }}

      - alert: GitonlyChangesUnsettled
        expr: max by (namespace, window_namespace, window) (gitonly_changes_unsettled{namespace="gitonly-system"}) > 0
        # Argo CD's self-heal can back off for five minutes before it restores Git's values.
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A break-glass window has ended, but its changes are neither in Git nor undone.
          description: >-
            Changes left: {{ $value }}. Commit them, or put them back.
            See: kubectl -n {{ $labels.window_namespace }} describe breakglass {{ $labels.window }}

      - alert: GitonlyFixLost
        expr: max by (namespace, window_namespace, window) (gitonly_fixes_lost{namespace="gitonly-system"}) > 0
        labels:
          severity: critical
        annotations:
          summary: A break-glass fix was lost while its window was open.
          description: >-
            Changes lost: {{ $value }}. The incident may be back.
            For the cause, and the command that puts the fix back: kubectl gitonly status -n {{ $labels.window_namespace }}

      - alert: GitonlyWindowUnreviewed
        expr: max by (namespace) (gitonly_longest_unreviewed_seconds{namespace="gitonly-system"}) > 3 * 24 * 3600
        labels:
          severity: warning
        annotations:
          summary: A break-glass window ended over three days ago, and nobody has signed it off.
          description: >-
            Someone who had no part in it must review it.
            See: kubectl gitonly audit -A --unreviewed

      - alert: GitonlyNotificationsFailing
        expr: |-
          sum by (namespace, receiver) (increase(gitonly_notifications_failed_total{namespace="gitonly-system"}[15m])) > 0
          unless
          sum by (namespace, receiver) (increase(gitonly_notifications_delivered_total{namespace="gitonly-system"}[15m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gitonly cannot deliver its notifications.
          description: >-
            The receiver {{ $labels.receiver }} takes none. They wait, and are tried again. The guard's log has the cause.

      - alert: GitonlyNotificationsDropped
        expr: sum by (namespace, receiver) (increase(gitonly_notifications_dropped_total{namespace="gitonly-system"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: gitonly gave up on some notifications.
          description: >-
            The receiver {{ $labels.receiver }} refused them, or too many were waiting for it.
            What happened is still on record: kubectl gitonly audit -A --since 24h

      - alert: GitonlyDenialSpike
        # Over 20 in ten minutes, and over four times the rate of the six hours before.
        expr: |-
          sum by (namespace) (increase(gitonly_decisions_total{namespace="gitonly-system", verdict="denied"}[10m])) > 20
          unless
          sum by (namespace) (rate(gitonly_decisions_total{namespace="gitonly-system", verdict="denied"}[10m]))
            <= 4 * sum by (namespace) (rate(gitonly_decisions_total{namespace="gitonly-system", verdict="denied"}[6h] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: gitonly denies many more writes than usual.
          description: >-
            Someone may be stuck in an incident, or automation is being taken for a person.
            See: kubectl gitonly audit -A --since 1h --verdict denied --group-by user,app

      - alert: GitonlyUnauthenticatedRequests
        expr: sum by (namespace) (increase(gitonly_requests_unauthenticated_total{namespace="gitonly-system"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Something other than the API server calls gitonly's webhooks.
          description: >-
            The calls were refused, and changed nothing. The guard's log has the caller's address.

      - alert: GitonlyRecordsDropped
        expr: sum by (namespace, reason) (increase(gitonly_records_dropped_total{namespace="gitonly-system"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: gitonly could not store some audit records.
          description: >-
            The cause is: {{ $labels.reason }}. The decisions are still in the guard's log, and in the
            API server's audit log.

      - alert: GitonlyCertificateExpiring
        # The built-in certificate is renewed with more than two days left.
        expr: min by (namespace) (gitonly_certificate_expiry_timestamp_seconds{namespace="gitonly-system"} > 0) - time() < 24 * 3600
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: gitonly's serving certificate expires within a day, and has not been renewed.
          description: >-
            Once it has expired, the API server treats the guard as down. Look for the cause in the
            guard's log, or in its cert-manager Certificate.

      - alert: GitonlyConfigInvalid
        expr: min by (namespace) (gitonly_config_valid{namespace="gitonly-system"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gitonly serves without a setting or a policy that it cannot use.
          description: >-
            Correct the chart's values. The guard's log names the file, the line and the cause, and
            so does: kubectl gitonly doctor

      - alert: GitonlyCRDMissing
        expr: max by (namespace, crd) (gitonly_crd_missing{namespace="gitonly-system"}) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The CRD of one of gitonly's records has been deleted.
          description: >-
            Without {{ $labels.crd }}, gitonly still denies hand edits, but cannot keep these records.
            Apply the chart again. For what does not work meanwhile: kubectl gitonly doctor

      - alert: GitonlyMisconfigured
        expr: max by (namespace, setting, value) (gitonly_misconfigured{namespace="gitonly-system"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: gitonly is running, but a setting leaves objects unguarded.
          description: >-
            Mend the chart's value {{ $labels.setting }}{{ with $labels.value }}: it needs {{ . }}{{ end }}.
            The guard's log says why, and so does: kubectl gitonly doctor
