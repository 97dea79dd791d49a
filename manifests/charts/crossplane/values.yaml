# README.md describes each value.
nameOverride: ""
replicas: 3
leaderElection: true
args: []

image:
  repository: "localhost/crossplane"
  tag: ""
  ignoreTag: false
  pullPolicy: "IfNotPresent"

imagePullSecrets: []
deploymentStrategy: "RollingUpdate"
rollingUpdate: {}
revisionHistoryLimit: null

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

defaultSpread: true
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
runtimeClassName: ""
hostNetwork: false
dnsPolicy: ""
customLabels: {}
customAnnotations: {}

serviceAccount:
  create: true
  name: ""
  customAnnotations: {}

service:
  customAnnotations: {}

secrets:
  customAnnotations: {}

deletionBrake:
  threshold: 3

fencing:
  serverSide: false

flowSchema:
  enabled: true

webhooks:
  enabled: true
  port: ""
  bindAddress: ""
  guardPolicy: false
  separateDeployment: false
  replicas: 3
  revisionHistoryLimit: null
  args: []
  extraEnvVars: {}
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      cpu: 500m
      memory: 512Mi
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

admissionFiles:
  url: ""
  service:
    type: ""
    clusterIP: ""
    nodePort: ""
    sourceRanges: []
    annotations: {}

certificates:
  secretName: ""
  authoritySecretName: ""
  certManager:
    enabled: false
    issuerRef: {}

readiness:
  port: ""
  bindAddress: ""

metrics:
  serve: true
  enabled: false
  port: ""
  bindAddress: ""
  service:
    enabled: false
  serviceMonitor:
    enabled: false
    interval: "30s"
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: '1'

rbacManager:
  deploy: true
  skipAggregatedClusterRoles: false
  replicas: 1
  leaderElection: true
  revisionHistoryLimit: null
  args: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  hostNetwork: false
  dnsPolicy: ""
  readiness:
    port: ""
    bindAddress: ""
  metrics:
    port: ""
    bindAddress: ""

# docs/operating/performance.md has a sizing table.
resourcesCrossplane:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: 500m
    memory: 1024Mi
resourcesRBACManager:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    cpu: 100m
    memory: 512Mi
securityContextCrossplane:
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
securityContextRBACManager:
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  runAsNonRoot: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
podSecurityContextCrossplane: {}
podSecurityContextRBACManager: {}
extraEnvVarsCrossplane: {}
extraEnvVarsCrossplaneInit: {}
extraEnvVarsRBACManager: {}
extraVolumesCrossplane: null
extraVolumeMountsCrossplane: null
sidecarsCrossplane: []
extraObjects: []

provider:
  defaultActivations: ["*"]
  packages: []

configuration:
  packages: []

function:
  packages: []

registryCaBundleConfig:
  name: ""
  key: ""

packageCache:
  medium: ""
  sizeLimit: "20Mi"
  pvc: ""
  configMap: ""

functionCache:
  medium: ""
  sizeLimit: "512Mi"
  pvc: ""
