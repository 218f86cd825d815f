# For every command. It includes nodemaint-read, so one binding is enough.
# Clusters that run kured or medik8s also need the Roles in namespaced.yaml.
#
#   kubectl apply -f operate.yaml
#   kubectl create clusterrolebinding nodemaint-operate --clusterrole nodemaint-operate --group GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemaint-operate
rules:
  # Cordons, holds and the controllers' markers.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # Drains.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Restarting a driver pod, and drain --disable-eviction.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # An Event for each change. Without this, a change still succeeds, with a warning.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Joining, leaving and owning a NodeMaintenance.
  - apiGroups: [maintenance.nvidia.com]
    resources: [nodemaintenances]
    verbs: [create, patch, delete]
  # Pausing a pool.
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [patch]
  # Clearing the markers of an abandoned SR-IOV drain.
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodestates]
    verbs: [patch]

  # The rules of nodemaint-read.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list]
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies, nvidiadrivers]
    verbs: [get, list]
  - apiGroups: [mellanox.com]
    resources: [nicclusterpolicies, nicnodepolicies]
    verbs: [get, list]
  - apiGroups: [maintenance.nvidia.com]
    resources: [nodemaintenances]
    verbs: [get, list, watch]
  - apiGroups: [maintenance.nvidia.com]
    resources: [maintenanceoperatorconfigs]
    verbs: [get, list]
  - apiGroups: [skyhook.nvidia.com]
    resources: [skyhooks]
    verbs: [get, list]
  - apiGroups: [nodewright.nvidia.com]
    resources: [nodewrights]
    verbs: [get, list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [get, list]
  - apiGroups: [sriovnetwork.openshift.io]
    resources: [sriovnetworknodestates]
    verbs: [get, list]
  - apiGroups: [nodemaintenance.medik8s.io]
    resources: [nodemaintenances]
    verbs: [get, list]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [get, list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list]
  # The declared programs. Without this no node is orphaned, since one of them may hold it. The library lists it by name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubectl-nodemaint]
    verbs: [get, list]
  # The only sign of a hosted autoscaler, which may add a node or delete an empty one.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [get]
