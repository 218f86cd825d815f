# Optional, beside nodemaint-read. With it, why and doctor quote related objects, status counts DRA's GPUs,
# and check judges Jobs, volumes, StatefulSets and quotas.
# RBAC cannot say "all but Secrets", so add the API groups of your own programs. why names those that it missed.
#
#   kubectl apply -f related.yaml
#   kubectl create clusterrolebinding nodemaint-related --clusterrole nodemaint-related --group GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemaint-related
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
    verbs: [get, list]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusterversions]
    verbs: [get, list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfignodes]
    verbs: [get, list]
  - apiGroups: [nvsentinel.nvidia.com]
    resources: [validationrequests]
    verbs: [get, list]
  - apiGroups:
      - amd.com
      - cluster.x-k8s.io
      - configuration.net.nvidia.com
      - fence-agents-remediation.medik8s.io
      - janitor.dgxc.nvidia.com
      - karpenter.sh
      - machine.openshift.io
      - remediation.medik8s.io
      - self-node-remediation.medik8s.io
    resources: ["*"]
    verbs: [get, list]
