# The programs that only leave marks, in the format of a cluster's own configuration.
# Nothing in a cluster proves any of them gone, so none has `whenDone: orphaned`.
apiVersion: nodemaint/v1
kind: Config
programs:
  - name: cluster-autoscaler
    id: autoscaler
    description: it has marked the node for removal
    holdsWhile:
      - taint: ToBeDeletedByClusterAutoscaler
    whenDone: active
    worksByTaint: true
    drains: true
    waitsForPods: [cluster-autoscaler.kubernetes.io/safe-to-evict=false]
    mayUncordon: true
    controllers: ["*cluster-autoscaler"]
    leases: [cluster-autoscaler]

  - name: karpenter
    id: karpenter
    description: it has marked the node for removal
    holdsWhile:
      - taint: karpenter.sh/disrupted
      - taint: karpenter.sh/disruption # before v1
    whenDone: active
    worksByTaint: true
    drains: true
    waitsForPods: [karpenter.sh/do-not-disrupt=true, karpenter.sh/do-not-evict=true]
    objects: [nodeclaims.karpenter.sh]
    controllers: [karpenter]
    leases: [karpenter-leader-election]

  - name: node-termination-handler
    id: aws-termination
    description: AWS has given notice for the instance
    holdsWhile:
      - taint: aws-node-termination-handler/*
    whenDone: active
    worksByTaint: true
    needsAPerson: true
    agents: [aws-node-termination-handler]

  - name: amd-gpu
    description: AMD's GPU operator has taken the node out of service
    holdsWhile:
      - taint: amd-gpu-driver-upgrade
      - taint: amd-gpu-unhealthy
    worksByTaint: true
    records: [deviceconfigs.amd.com]
    controllers: ["*gpu-operator-charts-controller-manager"]
    leases: [gpu.amd.com]

  - name: harvester
    description: maintenance mode was asked for, and Harvester cordons again after any uncordon
    holdsWhile:
      - annotation: harvesterhci.io/drain-requested
    drains: true
    needsAPerson: true
    controllers: [harvester]

  - name: draino
    description: it drains the node for a fault, and cordons again after any uncordon while that lasts
    holdsWhile:
      - annotation: draino.planet.com/conditions
      - condition: DrainScheduled
    reasonFrom: draino.planet.com/conditions
    drains: true
    needsAPerson: true

  # Programs with a file of their own. Here they only list the kinds, pods and controllers that tell of their work.
  # Where that file describes the controller, it is not repeated.
  - name: machine-config
    id: mco
    objects:
      - machineconfigpools.machineconfiguration.openshift.io
      - clusteroperators.config.openshift.io
      - clusterversions.config.openshift.io
    records: [machineconfignodes.machineconfiguration.openshift.io]
    agents: [machine-config-daemon]
  - name: sriov
    id: sriov
    records: [sriovnetworknodestates.sriovnetwork.openshift.io]
    agents: [sriov-network-config-daemon, sriov-network-operator]
    requestors: [nvidia.network-operator-drain-controller]
  - name: skyhook
    id: skyhook
    objects: [skyhooks.skyhook.nvidia.com, nodewrights.nodewright.nvidia.com]
    pods: [skyhook.nvidia.com/package, nodewright.nvidia.com/package]
  - name: system-upgrade
    id: system-upgrade
    objects: [plans.upgrade.cattle.io]
    nodeLabel: upgrade.cattle.io/node
    controllers: [system-upgrade-controller]
    controllerPods: ["upgrade.cattle.io/controller,!upgrade.cattle.io/node"]
  - name: kured
    id: kured
  - name: nvsentinel
    id: nvsentinel
    records:
      - rebootnodes.janitor.dgxc.nvidia.com
      - terminatenodes.janitor.dgxc.nvidia.com
      - gpuresets.janitor.dgxc.nvidia.com
      - validationrequests.nvsentinel.nvidia.com
    controllers: ["*fault-quarantine", "*node-drainer", "*fault-remediation"]
  - name: medik8s
    id: medik8s
    records:
      - selfnoderemediations.self-node-remediation.medik8s.io
      - fenceagentsremediations.fence-agents-remediation.medik8s.io
      - nodemaintenances.nodemaintenance.medik8s.io
    recordedWhile:
      - taint: remediation.medik8s.io/self-node-remediation
      - taint: remediation.medik8s.io/fence-agents-remediation
      - taint: medik8s.io/fence-agents-remediation
      - taint: medik8s.io/remediation
    agents: [self-node-remediation-ds]
    controllers:
      - self-node-remediation-controller-manager
      - fence-agents-remediation-controller-manager
      - node-maintenance-operator-controller-manager
  - name: cluster-api
    id: cluster-api
    records: [machines.cluster.x-k8s.io]
    controllers: [capi-controller-manager]
    leases: [controller-leader-election-capi]
  - name: flatcar
    id: flatcar
    agents: [update-agent, flatcar-linux-update-agent]
    controllers: ["*flatcar-linux-update-operator"]
  - name: gpu-driver
    id: upgrade/gpu
    records: [clusterpolicies.nvidia.com]
    agents: [nvidia-operator-validator]
    pods: [app.kubernetes.io/component=nvidia-driver, app=nvidia-driver-daemonset]
  - name: driver-manager
    id: driver-manager
    pods: [app.kubernetes.io/component=nvidia-driver, app=nvidia-driver-daemonset]
  - name: ofed-driver
    id: upgrade/ofed
    pods: [nvidia.com/ofed-driver]
    requestors:
      - nvidia.doca-driver-upgrade
      - nvidia.network-operator-driver-upgrade-controller
      - nvidia.network.operator
  - name: maintenance-operator
    id: maintenance
    records: [nodemaintenances.maintenance.nvidia.com]
  - name: nic-configuration
    id: nic-configuration
    records: [nicdevices.configuration.net.nvidia.com]
    agents: [nic-configuration-daemon]
    requestors: [configuration.nic.mellanox.com]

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
