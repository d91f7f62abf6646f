{{/*
Refuses a duration that the guard would refuse, with the cause, which a pattern in the schema could not give.
internal/text/timetext has the same rules, and a test compares the two.
*/}}
{{- define "gitonly.checkDurations" -}}
{{- $duration := "(?i)^" }}
{{- range list "w|weeks?" "d|days?" "h|hrs?|hours?" "m|mins?|minutes?" "s|secs?|seconds?" "ms" }}
  {{- $duration = printf `%s(\d+(\.\d+)?\s*(%s)[\s,]*)?` $duration . }}
{{- end }}
{{- $values := dict "breakGlass.maxDuration" .Values.breakGlass.maxDuration "audit.maxAge" .Values.audit.maxAge "audit.maxWindowAge" .Values.audit.maxWindowAge }}
{{- range $name, $value := $values }}
  {{- $text := trim (toString $value) }}
  {{- $fault := "" }}
  {{- if kindIs "invalid" $value }}
  {{- else if or (regexMatch `\d\s*M([^A-Za-z]|$)` $text) (and (hasPrefix "audit." $name) (regexMatch `^[\d.]+\s*m([^A-Za-z]|$)` $text)) }}
    {{- $fault = "could mean months or minutes; write days, such as 180d, or minutes, such as 6min" }}
  {{- else if regexMatch `(?i)\d\s*(mos?|months?|y|yrs?|years?)([^a-z]|$)` $text }}
    {{- $fault = "is in months or years, whose lengths vary; write it in days, such as 180d" }}
  {{- else if not (and (regexMatch "[1-9]" $text) (regexMatch (print $duration "$") $text)) }}
    {{- $fault = "is not a length of time such as 30m, 1h30m, 7d or 2w" }}
  {{- end }}
  {{- if $fault }}{{ fail (printf "%s: %q %s" $name $text $fault) }}{{ end }}
{{- end }}
{{- end -}}
