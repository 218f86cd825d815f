# When a program uncordons a held node, the rest of its write lands and the cordon stays.
# Each cordon and uncordon is stamped with its user. Both are in one policy, since the server
# promises no order among several. Pools are left out: some controllers wait for their unpause to work.
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicy
metadata:
  name: nodemaint-keep
spec:
  # A fault in this policy must never block a write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: changes-the-cordon
    expression: oldObject.spec.?unschedulable.orValue(false) != object.spec.?unschedulable.orValue(false)
  variables:
$HELD
  - name: cordons
    expression: object.spec.?unschedulable.orValue(false)
  - name: keeps
    expression: |-
      !variables.cordons && request.userInfo.username.matches($PROGRAMS) && variables.held
  # The managedFields entries that own the cordon. The server has already taken it from them in `object`.
  - name: owners
    expression: |-
      (variables.cordons ? object : oldObject).metadata.?managedFields.orValue([])
        .filter(entry, dyn(entry).?fieldsV1[?'f:spec'][?'f:unschedulable'].hasValue())
  # CEL has no clock. The owner's time lets nodemaint tell this cordon's stamp from an older one.
  - name: times
    expression: variables.owners.filter(entry, has(entry.time)).map(entry, ' ' + string(entry.time))
  - name: stamp
    expression: |-
      request.userInfo.username + (size(variables.times) > 0 ? variables.times[0] : '')
  - name: key
    expression: |-
      variables.cordons ? 'cordoned-by' : variables.keeps ? 'kept-from' : 'uncordoned-by'
  - name: outdated
    expression: |-
      ['cordoned-by', 'uncordoned-by', 'kept-from'].filter(key,
        !variables.keeps && object.metadata.?annotations[?('kubectl-nodemaint/' + key)].hasValue())
  - name: others
    expression: |-
      object.metadata.?managedFields.orValue([]).filter(entry, has(entry.subresource) ||
        !variables.owners.exists(owner, owner.manager == entry.manager && owner.operation == entry.operation))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
        variables.outdated.map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/kubectl-nodemaint~1' + key}) +
        [JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1' + variables.key, value: variables.stamp}] +
        (variables.keeps ? [JSONPatch{op: 'add', path: '/spec/unschedulable', value: true}] : []) +
        (variables.keeps && size(variables.owners) > 0
          ? [JSONPatch{op: 'add', path: '/metadata/managedFields', value: variables.others + variables.owners}] : [])
---
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nodemaint-keep
spec:
  policyName: nodemaint-keep
