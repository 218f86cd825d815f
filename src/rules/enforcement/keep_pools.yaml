# When a program's write drops the holds of a pool, they stay, and so does the pause. Argo CD and Flux cannot lift the pause at all.
# Other programs can, since some controllers wait for their unpause to work.
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicy
metadata:
  name: nodemaint-keep-pools
  annotations:
    $REVISION
spec:
  # A fault in this policy must never block a write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [machineconfiguration.openshift.io], apiVersions: [v1], operations: [UPDATE], resources: [machineconfigpools]}
  matchConditions:
  - name: is-a-program
    expression: |-
      $IS_A_PROGRAM
  - name: changes-the-pause-or-the-holds
    expression: |-
      oldObject.metadata.?annotations[?'kubectl-nodemaint/holds'].hasValue() &&
      (oldObject.?spec.?paused.orValue(false) != object.?spec.?paused.orValue(false) ||
        oldObject.metadata.?annotations[?'kubectl-nodemaint/holds'] != object.metadata.?annotations[?'kubectl-nodemaint/holds'])
  variables:
$HELD
  - name: keeps
    expression: |-
      variables.held && oldObject.?spec.?paused.orValue(false) && has(object.spec) &&
      (variables.losesHolds || variables.manager.matches('^(argocd|kustomize-controller$|helm-controller$)'))
  - name: written
    expression: object.metadata.?annotations.orValue({})
  # An object's annotations share 256 KiB, and a write that goes past that is refused.
  - name: restores
    expression: |-
      variables.held && variables.losesHolds &&
      variables.written.map(key, size(key) + size(bytes(variables.written[key]))).sum() + size(bytes(variables.holds.orValue(''))) < 261800
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (variables.keeps ? [JSONPatch{op: 'add', path: '/spec/paused', value: true}] : []) +
        (variables.restores && !has(object.metadata.annotations) ? [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}] : []) +
        (variables.restores
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1holds', value: variables.holds.orValue('')}] : [])
---
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nodemaint-keep-pools
spec:
  policyName: nodemaint-keep-pools
