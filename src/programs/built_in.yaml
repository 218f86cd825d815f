# The programs that only leave marks, in the format of a cluster's own configuration.
# Nothing in a cluster proves any of them gone, so none has `whenDone: orphaned`.
apiVersion: nodemaint/v1
kind: Config
programs:
  - name: cluster-autoscaler
    id: autoscaler
    description: it is removing the node
    holdsWhile:
      - taint: ToBeDeletedByClusterAutoscaler
    whenDone: active
    worksByTaint: true
    drains: true
    waitsForPods: [cluster-autoscaler.kubernetes.io/safe-to-evict=false]
    mayUncordon: true

  - name: karpenter
    id: karpenter
    description: it is disrupting the node
    holdsWhile:
      - taint: karpenter.sh/disrupted
      - taint: karpenter.sh/disruption # before v1
    whenDone: active
    worksByTaint: true
    drains: true
    waitsForPods: [karpenter.sh/do-not-disrupt=true, karpenter.sh/do-not-evict=true]
    objects: [nodeclaims.karpenter.sh]

  - name: node-termination-handler
    id: aws-termination
    description: AWS has given notice for the instance
    holdsWhile:
      - taint: aws-node-termination-handler/*
    whenDone: active
    worksByTaint: true
    needsAPerson: true

  - name: amd-gpu
    description: AMD's GPU operator has taken the node out of service
    holdsWhile:
      - taint: amd-gpu-driver-upgrade
      - taint: amd-gpu-unhealthy
    worksByTaint: true

  - name: harvester
    description: maintenance mode was asked for, and Harvester cordons again after any uncordon
    holdsWhile:
      - annotation: harvesterhci.io/drain-requested
    drains: true
    needsAPerson: true

  - name: draino
    description: it drains the node for a fault, and cordons again after any uncordon while that lasts
    holdsWhile:
      - annotation: draino.planet.com/conditions
      - condition: DrainScheduled
    reasonFrom: draino.planet.com/conditions
    drains: true
    needsAPerson: true

  # Programs with a file of their own. Here they only list the kinds and the agents that tell of their work.
  - name: machine-config
    id: mco
    objects:
      - machineconfigpools.machineconfiguration.openshift.io
      - clusteroperators.config.openshift.io
      - clusterversions.config.openshift.io
  - name: sriov
    id: sriov
    agents: [sriov-network-config-daemon, sriov-network-operator]
  - name: skyhook
    id: skyhook
    objects: [skyhooks.skyhook.nvidia.com, nodewrights.nodewright.nvidia.com]
  - name: system-upgrade
    id: system-upgrade
    objects: [plans.upgrade.cattle.io]

  # Commands that a person ran. Nothing will come back to uncordon.
  - name: kops
    whenDone: active
    needsAPerson: true
  - name: talosctl
    whenDone: active
    needsAPerson: true

  - name: Rancher
    manages:
      - label: rke.cattle.io/machine
    uncordons: true

  # The field managers of these platforms are unconfirmed, so their marks are only reported.
  - name: eks
    description: EKS has tainted it for a node group update
    unfitWhile:
      - taint: eks.amazonaws.com/nodegroup
  - name: aks
    description: AKS has quarantined it after a drain that failed
    unfitWhile:
      - label: kubernetes.azure.com/upgrade-status=Quarantined
  - name: talos
    description: Talos has marked it as cordoned for an upgrade
    unfitWhile:
      - annotation: talos.dev/cordoned=true

harmlessConditions: [EtcdIsVoter, SysctlChanged, Deprecated*]
