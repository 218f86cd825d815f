# Two rights that are too strong for a ClusterRole. Apply only the Role of a program that you run,
# and adjust the namespace and name if you installed it elsewhere.
#
#   kubectl -n kube-system create rolebinding nodemaint-kured --role nodemaint-kured --group GROUP
#   kubectl -n medik8s-leases create rolebinding nodemaint-medik8s --role nodemaint-medik8s --group GROUP

# kured keeps its lock in an annotation of its DaemonSet. RBAC cannot limit a patch to annotations:
# whoever has this Role can also change kured's privileged pod, and so become root on every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodemaint-kured
  namespace: kube-system
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [kured]
    verbs: [patch]
---
# medik8s keeps a Lease for each node in maintenance. Elsewhere, deleting a Lease unseats a leader.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodemaint-medik8s
  namespace: medik8s-leases
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [delete]
