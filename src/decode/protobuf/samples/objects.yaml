# Nodes and pods that between them use every field in wire.rs. record.sh has a real server encode them.
apiVersion: v1
kind: Node
metadata:
  name: bare
---
apiVersion: v1
kind: Node
metadata:
  name: cordoned
  finalizers: [example.test/keep]
  labels: {nvidia.com/gpu-driver-upgrade-state: drain-required, empty: ""}
  annotations:
    kubectl-nodemaint/holds: '{"reason": "Lüfter"}'
    example.test/unread: dropped
  ownerReferences:
    - {apiVersion: example.test/v1, kind: Rack, name: r1, uid: u1, controller: true}
    - {apiVersion: example.test/v1, kind: Row, name: r2, uid: u2}
spec:
  unschedulable: true
  taints:
    - {key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: "2026-01-02T03:04:05Z"}
    - {key: gpu, value: present, effect: NoExecute}
status:
  conditions:
    - {type: MemoryPressure, status: "False"}
    - {type: DiskPressure, status: Unknown}
    - {type: Ready, status: "True", message: dropped, lastHeartbeatTime: "2026-02-01T00:00:00Z", lastTransitionTime: "2026-01-01T00:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: bare, namespace: default}
spec:
  automountServiceAccountToken: false
  containers: [{name: main, image: none}]
  volumes: [{name: host, hostPath: {path: /run}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: default
  labels: {app: driver}
spec:
  nodeName: cordoned
  automountServiceAccountToken: false
  volumes: [{name: scratch, emptyDir: {}}]
  resourceClaims:
    - {name: direct, resourceClaimName: claim-a}
    - {name: templated, resourceClaimTemplateName: template}
  initContainers:
    - {name: done, image: none, env: [{name: DRIVER_CONFIG_DIGEST, value: ""}]}
    - {name: failed, image: none, env: [{name: DRIVER_CONFIG_DIGEST, value: first}]}
    - {name: unreported, image: none}
  containers:
    - name: main
      image: none
      env: [{name: DRIVER_CONFIG_DIGEST, value: second}, {name: UNREAD, value: dropped}]
      resources: {limits: {nvidia.com/gpu: 1, cpu: 1}}
    - {name: sidecar, image: none}
