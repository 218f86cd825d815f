# A made-up fleet with every verdict in it. Objects have only the fields that nodemaint reads.
---
# Free.
apiVersion: v1
kind: Node
metadata:
  name: gpu-01
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Orphaned: the GPU operator finished, and left its cordon on.
apiVersion: v1
kind: Node
metadata:
  name: gpu-07
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
  managedFields: [{manager: gpu-operator, time: '2026-11-28T07:00:00Z', fieldsV1: {'f:spec': {'f:unschedulable': {}}}}]
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-11-28T07:00:00Z'}]
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Exposed: a bare kubectl uncordon went past a hold.
apiVersion: v1
kind: Node
metadata:
  name: gpu-12
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1, kubectl-nodemaint/holds: '{"version":1,"holds":[{"holder":"runbook","reason":"BMC firmware 2.4","user":"ci","since":"2026-12-01T08:35:00Z"}]}'}
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Held by a team.
apiVersion: v1
kind: Node
metadata:
  name: gpu-18
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1, kubectl-nodemaint/holds: '{"version":1,"holds":[{"holder":"hw-team","reason":"replace GPU 3","user":"hw-team","since":"2026-12-01T03:00:00Z","expires":"2026-12-02T03:00:00Z"}]}'}
  managedFields: [{manager: kubectl-nodemaint, time: '2026-12-01T03:00:00Z', fieldsV1: {'f:spec': {'f:unschedulable': {}}}}]
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-12-01T03:00:00Z'}]
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# A failed upgrade that holds the only slot, and two nodes queued behind it.
apiVersion: v1
kind: Node
metadata:
  name: gpu-31
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-failed}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
  managedFields: [{manager: gpu-operator, time: '2026-12-01T04:00:00Z', fieldsV1: {'f:spec': {'f:unschedulable': {}}}}]
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-12-01T04:00:00Z'}]
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-32
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-required}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-33
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-required}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Two Skyhooks share a cordon, and one of them is gone.
apiVersion: v1
kind: Node
metadata:
  name: gpu-40
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1, skyhook.nvidia.com/cordon_fast: 'true', skyhook.nvidia.com/cordon_slow: 'true', skyhook.nvidia.com/status_slow: in_progress}
  managedFields: [{manager: manager, time: '2026-12-01T08:46:00Z', fieldsV1: {'f:spec': {'f:unschedulable': {}}, 'f:metadata': {'f:annotations': {'f:skyhook.nvidia.com/cordon_fast': {}, 'f:skyhook.nvidia.com/cordon_slow': {}}}}}]
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-12-01T08:46:00Z'}]
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Unverified: a restore dropped managedFields.
apiVersion: v1
kind: Node
metadata:
  name: gpu-55
  labels: {node-role.kubernetes.io/gpu: '', nvidia.com/gpu.present: 'true', nvidia.com/gpu-driver-upgrade-state: upgrade-done}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-gpu-1, machineconfiguration.openshift.io/desiredConfig: rendered-gpu-1}
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-11-19T09:00:00Z'}]
status: {capacity: {nvidia.com/gpu: '8'}, allocatable: {nvidia.com/gpu: '8', pods: '110'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# A NodeMaintenance that two requestors share.
apiVersion: v1
kind: Node
metadata:
  name: nic-03
  labels: {node-role.kubernetes.io/nic: '', nvidia.com/ofed-driver-upgrade-state: pod-restart-required}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-nic-1, machineconfiguration.openshift.io/desiredConfig: rendered-nic-1, nvidia.com/ofed-driver-upgrade-requestor-mode: 'true'}
  managedFields: [{manager: manager, time: '2026-12-01T08:52:00Z', fieldsV1: {'f:spec': {'f:unschedulable': {}}}}]
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule, timeAdded: '2026-12-01T08:52:00Z'}]
status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# A plain worker, in a pool whose pause has leaked.
apiVersion: v1
kind: Node
metadata:
  name: worker-0
  labels: {node-role.kubernetes.io/worker: ''}
  annotations: {machineconfiguration.openshift.io/currentConfig: rendered-worker-1, machineconfiguration.openshift.io/desiredConfig: rendered-worker-1}
status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-10-21T09:00:00Z'}]}
---
# Pools.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: gpu}
spec:
  paused: false
  configuration: {name: rendered-gpu-1}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/gpu: ''}}
  maxUnavailable: 75%
status: {configuration: {name: rendered-gpu-1}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: nic
  annotations: {maintenance.nvidia.com/mcp-paused: 'true'}
  managedFields: [{manager: manager, time: '2026-12-01T08:51:00Z', fieldsV1: {'f:spec': {'f:paused': {}}, 'f:metadata': {'f:annotations': {'f:maintenance.nvidia.com/mcp-paused': {}}}}}]
spec:
  paused: true
  configuration: {name: rendered-nic-1}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/nic: ''}}
status: {configuration: {name: rendered-nic-1}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
  annotations: {maintenance.nvidia.com/mcp-paused: 'true'}
  managedFields: [{manager: manager, time: '2026-11-29T09:00:00Z', fieldsV1: {'f:spec': {'f:paused': {}}, 'f:metadata': {'f:annotations': {'f:maintenance.nvidia.com/mcp-paused': {}}}}}]
spec:
  paused: true
  configuration: {name: rendered-worker-1}
  nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ''}}
status: {configuration: {name: rendered-worker-1}}
---
# The GPU operator.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu-operator, namespace: gpu-operator}
spec: {template: {metadata: {labels: {app.kubernetes.io/component: gpu-operator}}}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: 53822513.nvidia.com, namespace: gpu-operator}
spec: {leaseDurationSeconds: 15, renewTime: '2026-12-01T09:00:00Z'}
---
apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata: {name: cluster-policy}
spec:
  driver: {upgradePolicy: {autoUpgrade: true, maxParallelUpgrades: 1, maxUnavailable: 100%, podDeletion: {timeoutSeconds: 300}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-driver
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: nvidia-driver}}
  template: {spec: {containers: [{name: main, image: 'nvcr.io/nvidia/driver:580.65.06-rhcos4.17'}]}}
status: {desiredNumberScheduled: 9}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  name: nvidia-driver-new
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver}
revision: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-01
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-01}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-07
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-07}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-12
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-12}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-18
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-18}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-31
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-31, containers: [{name: main, image: 'nvcr.io/nvidia/driver:570.86.15-rhcos4.17'}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-32
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-32, containers: [{name: main, image: 'nvcr.io/nvidia/driver:570.86.15-rhcos4.17'}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-33
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: old}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-33, containers: [{name: main, image: 'nvcr.io/nvidia/driver:570.86.15-rhcos4.17'}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-40
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-40}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: nvidia-driver-gpu-55
  namespace: gpu-operator
  labels: {app.kubernetes.io/component: nvidia-driver, controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nvidia-driver, controller: true}]
spec: {nodeName: gpu-55}
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: main, ready: true}]}
---
# Workloads. A budget protects the one on gpu-31.
apiVersion: v1
kind: Pod
metadata:
  name: trainer-0
  namespace: ml
  labels: {app: trainer}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: trainer, controller: true}]
spec: {nodeName: gpu-31, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}
status:
  phase: Running
  containerStatuses: [{name: main, ready: true}]
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: v1
kind: Pod
metadata:
  name: inference-0
  namespace: ml
  labels: {app: inference}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: inference, controller: true}]
spec: {nodeName: gpu-01, containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}
status:
  phase: Running
  containerStatuses: [{name: main, ready: true}]
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: trainer, namespace: ml}
spec: {minAvailable: 1, selector: {matchLabels: {app: trainer}}}
status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1}
---
# The network operator, in requestor mode, and the maintenance operator.
apiVersion: apps/v1
kind: Deployment
metadata: {name: network-operator, namespace: network-operator}
spec:
  template: {metadata: {labels: {app.kubernetes.io/name: network-operator}}, spec: {containers: [{name: manager, env: [{name: MAINTENANCE_OPERATOR_ENABLED, value: 'true'}, {name: MAINTENANCE_OPERATOR_REQUESTOR_ID, value: nvidia.doca-driver-upgrade}]}]}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: 12620820.mellanox.com, namespace: network-operator}
spec: {leaseDurationSeconds: 15, renewTime: '2026-12-01T09:00:00Z'}
---
apiVersion: mellanox.com/v1alpha1
kind: NicClusterPolicy
metadata: {name: nic-cluster-policy}
spec: {ofedDriver: {upgradePolicy: {autoUpgrade: true}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: mofed, namespace: network-operator, labels: {nvidia.com/ofed-driver: ''}}
spec: {selector: {matchLabels: {nvidia.com/ofed-driver: ''}}}
status: {desiredNumberScheduled: 1}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: mofed-new, namespace: network-operator, labels: {nvidia.com/ofed-driver: ''}}
revision: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: mofed-nic-03
  namespace: network-operator
  labels: {nvidia.com/ofed-driver: '', controller-revision-hash: new}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: mofed, controller: true}]
spec: {nodeName: nic-03}
status: {phase: Running, containerStatuses: [{name: main, ready: false}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: maintenance-operator, namespace: maintenance-operator}
spec:
  template: {metadata: {labels: {app.kubernetes.io/component: maintenance-operator-controller-manager}}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: a9620a8f.nvidia.com, namespace: maintenance-operator}
spec: {leaseDurationSeconds: 15, renewTime: '2026-12-01T09:00:00Z'}
---
apiVersion: maintenance.nvidia.com/v1alpha1
kind: NodeMaintenance
metadata:
  name: nvidia-operator-nic-03
  namespace: default
  creationTimestamp: '2026-12-01T08:51:00Z'
  finalizers: [maintenance.nvidia.com/finalizer]
  labels: {maintenance.nvidia.com/paused-mcp-name: nic}
  annotations: {maintenance.nvidia.com/node-initial-state.unschedulable: 'false', maintenance.nvidia.com/ready-time: '2026-12-01T08:54:00Z'}
spec:
  nodeName: nic-03
  requestorID: nvidia.doca-driver-upgrade
  additionalRequestors: [ops.example.com]
  cordon: true
  drainSpec: {timeoutSeconds: 300}
status: {conditions: [{type: Ready, status: 'True', reason: Ready}]}
---
# The Skyhook that is left.
apiVersion: skyhook.nvidia.com/v1alpha1
kind: Skyhook
metadata: {name: slow}
