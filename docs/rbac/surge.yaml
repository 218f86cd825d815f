# Optional, beside nodemaint-operate. With it, drain and run take --surge.
# RBAC cannot narrow a patch to one field, so this lets its users change any Deployment. Bind it with care.
#
#   kubectl apply -f surge.yaml
#   kubectl create clusterrolebinding nodemaint-surge --clusterrole nodemaint-surge --group GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemaint-surge
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [patch]
