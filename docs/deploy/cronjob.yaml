# Every hour: frees at most ten orphaned cordons that are an hour old, then fails if doctor finds something critical.
# Set both images to where you have pushed the Containerfile's, and then:
#
#   kubectl apply -f ../rbac/read.yaml -f cronjob.yaml
#
# To report only, delete the initContainers, and the role and binding nodemaint-reset.
# To free what kured or medik8s left, also bind the Roles of ../rbac/namespaced.yaml to this service account.
apiVersion: v1
kind: Namespace
metadata:
  name: nodemaint
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodemaint, namespace: nodemaint}
---
# What reset writes. It can neither evict nor delete a pod, and it can create no NodeMaintenance.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodemaint-reset
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [maintenance.nvidia.com], resources: [nodemaintenances], verbs: [patch, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [patch]}
  - {apiGroups: [sriovnetwork.openshift.io], resources: [sriovnetworknodestates], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodemaint-cronjob-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodemaint-read}
subjects: [{kind: ServiceAccount, name: nodemaint, namespace: nodemaint}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodemaint-reset
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodemaint-reset}
subjects: [{kind: ServiceAccount, name: nodemaint, namespace: nodemaint}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nodemaint, namespace: nodemaint}
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: nodemaint
          restartPolicy: Never
          # The user is the image's, or on OpenShift the one that the namespace is given.
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          initContainers:
            - name: reset
              image: nodemaint
              args: [reset, --all, --older-than=1h, --max=10, --yes]
              # The journal goes with the pod. `history --shared` has the changes.
              env: [{name: XDG_STATE_HOME, value: /state}]
              volumeMounts: [{name: state, mountPath: /state}]
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          containers:
            - name: doctor
              image: nodemaint
              args: [doctor, --fail-on=critical]
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          volumes: [{name: state, emptyDir: {sizeLimit: 16Mi}}]
