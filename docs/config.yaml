# The cluster's configuration of kubectl nodemaint, and everyone's right to read it.
# Edit config.yaml below (see declaring.md), then: kubectl apply -f config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubectl-nodemaint
  namespace: kube-system
data:
  config.yaml: |
    apiVersion: nodemaint/v1
    kind: Config
    programs: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubectl-nodemaint-config
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubectl-nodemaint]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubectl-nodemaint-config
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kubectl-nodemaint-config
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
