# For each public chart: the app's own values, and ordinary fixes. A fix is given as values that produce it, which
# shows that the chart can express it. The search is told only how the rendered objects differ.
ingress-nginx:
  values: {controller: {replicaCount: 2, extraEnvs: [{name: TZ, value: UTC}], config: {use-gzip: "true"}}}
  fixes:
  - {controller: {replicaCount: 6}}
  - {controller: {image: {tag: v1.14.3}}}
  - {controller: {resources: {requests: {memory: 512Mi}}}}
  - {controller: {resources: {limits: {memory: 1Gi}}}}
  - {controller: {extraEnvs: [{name: TZ, value: UTC}, {name: GODEBUG, value: http2server=0}]}}
  - {controller: {extraArgs: {v: "3"}}}
  - {controller: {nodeSelector: {pool: edge}}}
  - {controller: {tolerations: [{key: edge, operator: Exists}]}}
  - {controller: {config: {proxy-body-size: 50m}}}
  - {controller: {livenessProbe: {timeoutSeconds: 5}}}
  - {controller: {service: {externalTrafficPolicy: Local}}}
  - {controller: {podAnnotations: {example.com/scrape: "false"}}}
redis:
  values: {auth: {enabled: true}, replica: {replicaCount: 2}}
  fixes:
  - {replica: {replicaCount: 5}}
  - {image: {tag: 8.0.3}}
  - {master: {resources: {requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 50Mi}, limits: {cpu: 150m, memory: 2Gi, ephemeral-storage: 2Gi}}}}
  - {master: {extraEnvVars: [{name: REDIS_IO_THREADS, value: "4"}]}}
  - {replica: {nodeSelector: {pool: memory}}}
  - {master: {tolerations: [{key: memory, operator: Exists}]}}
  - {master: {livenessProbe: {failureThreshold: 20}}}
  - {replica: {readinessProbe: {enabled: false}}}
  - {master: {terminationGracePeriodSeconds: 120}}
  - {master: {configuration: maxmemory 1gb}}
  - {master: {service: {annotations: {example.com/internal: "true"}}}}
  - {replica: {priorityClassName: critical}}
cert-manager:
  values: {crds: {enabled: false}, extraArgs: [--dns01-recursive-nameservers-only]}
  fixes:
  - {replicaCount: 2}
  - {webhook: {replicaCount: 3}}
  - {image: {tag: v1.18.2}}
  - {cainjector: {resources: {limits: {memory: 512Mi}}}}
  - {extraArgs: [--dns01-recursive-nameservers-only, --kube-api-qps=100]}
  - {extraArgs: []}
  - {extraEnv: [{name: AWS_REGION, value: eu-west-1}]}
  - {webhook: {nodeSelector: {pool: system}}}
  - {webhook: {timeoutSeconds: 10}}
  - {maxConcurrentChallenges: 10}
  - {webhook: {readinessProbe: {periodSeconds: 20}}}
  - {global: {logLevel: 5}}
traefik:
  values: {deployment: {replicas: 2}, additionalArguments: [--ping.manualrouting=false]}
  fixes:
  - {deployment: {replicas: 8}}
  - {image: {registry: mirror.example.com}}
  - {resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}}
  - {env: [{name: GOGC, value: "50"}]}
  - {additionalArguments: [--ping.manualrouting=false, --serversTransport.maxIdleConnsPerHost=500]}
  - {log: {level: DEBUG}}
  - {nodeSelector: {pool: edge}}
  - {tolerations: [{key: edge, operator: Exists}]}
  - {readinessProbe: {failureThreshold: 5}}
  - {deployment: {terminationGracePeriodSeconds: 180}}
  - {service: {annotations: {example.com/idle-timeout: "300"}}}
  - {updateStrategy: {rollingUpdate: {maxSurge: 3}}}
prometheus:
  values: {server: {retention: 30d}}
  fixes:
  - {server: {retention: 7d}}
  - {server: {image: {tag: v3.4.0}}}
  - {server: {resources: {limits: {memory: 8Gi}}}}
  - {server: {extraFlags: [web.enable-lifecycle, web.enable-admin-api]}}
  - {server: {env: [{name: GOGC, value: "50"}]}}
  - {server: {global: {scrape_interval: 2m}}}
  - {server: {persistentVolume: {size: 50Gi}}}
  - {server: {livenessProbeInitialDelay: 600}}
  - {kube-state-metrics: {replicas: 2}}
  - {alertmanager: {nodeSelector: {pool: monitoring}}}
  - {prometheus-node-exporter: {extraArgs: [--no-collector.hwmon]}}
  - {prometheus-pushgateway: {resources: {requests: {memory: 128Mi}}}}
