# Nothing reads this one.
replicas: 1
size: 1
image:
  repository: registry.example.com/checkout
  tag: ""
banner: hello
verbosity: 2
heapMegabytes: 256
extraEnv: []
extraArgs: []
resources: {}
nodeSelector:
  kubernetes.io/os: linux
# The web server and the worker share it.
gracePeriod: 30
settings:
  timeout: 5s
probe:
  enabled: true
budget:
  enabled: true
extraObjects: []
