# Optional. With this role, `why`, `doctor` and `cordon` can tell whether holds are enforced.
#
#   kubectl apply -f policy.yaml
#   kubectl create clusterrolebinding nodemaint-policy --clusterrole nodemaint-policy --group GROUP
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemaint-policy
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
    resourceNames: [nodemaint-holds, nodemaint-keep]
    verbs: [get]
