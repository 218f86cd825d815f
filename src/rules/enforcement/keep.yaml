# When a program uncordons a held node, the rest of its write lands and the cordon stays.
# Each cordon and uncordon is stamped with its user. All this is in one policy, since the server
# promises no order among several. Pools are left out: some controllers wait for their unpause to work.
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicy
metadata:
  name: nodemaint-keep
  annotations:
    $REVISION
spec:
  # A fault in this policy must never block a write.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: changes-the-cordon-or-asks-for-that
    expression: |-
      oldObject.spec.?unschedulable.orValue(false) != object.spec.?unschedulable.orValue(false) ||
      (object.spec.?unschedulable.orValue(false) &&
        object.metadata.?annotations[?'kubectl-nodemaint/holds'].hasValue() &&
        object.metadata.?annotations[?'machineconfiguration.openshift.io/desiredDrain'].hasValue())
  variables:
$HELD
  - name: user
    expression: request.userInfo.username
  - name: notes
    expression: object.metadata.?annotations.orValue({})
  - name: cordoned
    expression: object.spec.?unschedulable.orValue(false)
  - name: changes
    expression: variables.cordoned != oldObject.spec.?unschedulable.orValue(false)
  - name: keeps
    expression: |-
      variables.changes && !variables.cordoned && $IS_A_PROGRAM && variables.held
  # The managedFields entries that own the cordon. An uncordon has taken it from them in `object`, and
  # this policy leaves it so: to edit managedFields would break server-side apply.
  - name: entries
    expression: |-
      (variables.cordoned ? object : oldObject).metadata.?managedFields.orValue([])
        .filter(entry, dyn(entry).?fieldsV1[?'f:spec'][?'f:unschedulable'].hasValue())
  # CEL has no clock. The owner's time lets nodemaint tell this cordon's stamp from an older one.
  - name: dated
    expression: "' [-0-9]{10}T[:0-9]{8}Z$'"
  - name: tainted
    expression: |-
      oldObject.spec.?taints.orValue([]).filter(taint, taint.key == 'node.kubernetes.io/unschedulable' && has(taint.timeAdded))
        .map(taint, timestamp(string(taint.timeAdded)))
  # Stamps outlive the policy. One that is older than the cordon's taint is of an earlier cordon.
  - name: fresh
    expression: |-
      ['cordoned-by', 'kept-from'].filter(key, ('kubectl-nodemaint/' + key) in variables.notes).filter(key,
        [variables.notes['kubectl-nodemaint/' + key].find(variables.dated).trim()].all(time,
          time == '' || variables.tainted.all(tainted, tainted - timestamp(time) <= duration('1m'))))
  - name: users
    expression: |-
      ['cordoned-by', 'kept-from'].map(key, !(key in variables.fresh) ? '' :
        [variables.notes['kubectl-nodemaint/' + key]].map(stamp, stamp.substring(0, size(stamp) - size(stamp.find(variables.dated))))[0])
  - name: present
    expression: variables.entries.map(entry, string(entry.manager).replace(',', ';'))
  - name: earlier
    expression: |-
      (variables.keeps && 'kept-from' in variables.fresh ? variables.notes[?'kubectl-nodemaint/kept-for'].orValue('') : '')
        .split(',').filter(name, name != '')
  - name: owners
    expression: variables.earlier + variables.present.filter(name, !(name in variables.earlier))
  - name: times
    expression: variables.entries.filter(entry, has(entry.time)).map(entry, ' ' + string(entry.time))
  - name: stamp
    expression: |-
      variables.user + (size(variables.times) > 0 ? variables.times[0] :
        variables.keeps && 'kept-from' in variables.fresh ? variables.notes[?'kubectl-nodemaint/kept-from'].orValue('').find(variables.dated) : '')
  # An owner whose own uncordon is kept has let go. The first release's policy left that to be read from `kept-from`.
  - name: lifters
    expression: "[variables.user] + ('kubectl-nodemaint/kept-for' in variables.notes ? [] : [variables.users[1]])"
  - name: letsGo
    expression: variables.keeps && variables.users[0] != '' && variables.users[0] in variables.lifters
  # It is known by the name that it cordoned under, that it writes under now, or that it logs in under.
  - name: leaving
    expression: |-
      (!variables.letsGo ? [] : 'kubectl-nodemaint/cordoned-as' in variables.notes
        ? [variables.notes['kubectl-nodemaint/cordoned-as']] : size(variables.owners) == 1 ? variables.owners : []) +
      (variables.lifters.map(user, user.find('[^:]*$')) + [string(dyn(request).?options.?fieldManager.orValue('')).replace(',', ';')])
        .filter(name, !name.matches('^(manager|unknown|default|kubectl.*|oc)$'))
  - name: keptFor
    expression: variables.owners.filter(name, !(name in variables.leaving)).join(',')
  - name: outdated
    expression: |-
      (variables.letsGo ? ['cordoned-by', 'cordoned-as'] : variables.changes && !variables.keeps
        ? ['cordoned-by', 'cordoned-as', 'uncordoned-by', 'kept-from', 'kept-for'] : [])
        .filter(key, ('kubectl-nodemaint/' + key) in variables.notes)
  # The machine config controller would try to uncordon for minutes, and hold up every pool. Once its daemon's
  # request counts as done, the update ends with the node cordoned.
  - name: asked
    expression: variables.notes[?'machineconfiguration.openshift.io/desiredDrain'].orValue('')
  - name: answers
    expression: |-
      (variables.cordoned || variables.keeps) && variables.asked.startsWith('uncordon-') && variables.held
  # An object's annotations share 256 KiB, and a write that goes past that is refused.
  - name: fits
    expression: |-
      variables.notes.map(key, size(key) + size(bytes(variables.notes[key]))).sum() +
        size(bytes(variables.stamp + variables.keptFor + variables.asked)) < 261800
  - name: key
    expression: |-
      variables.cordoned ? 'cordoned-by' : variables.keeps ? 'kept-from' : 'uncordoned-by'
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (variables.keeps ? [JSONPatch{op: 'add', path: '/spec/unschedulable', value: true}] : []) +
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
        variables.outdated.map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/kubectl-nodemaint~1' + key}) +
        (variables.changes && variables.fits
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1' + variables.key, value: variables.stamp}] : []) +
        (variables.changes && variables.cordoned && variables.fits && size(variables.present) == 1
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1cordoned-as', value: variables.present[0]}] : []) +
        (variables.keeps && variables.fits && (variables.letsGo || size(variables.owners) > 0)
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1kept-for', value: variables.keptFor}] : []) +
        (variables.answers && variables.fits
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/machineconfiguration.openshift.io~1lastAppliedDrain', value: variables.asked}] : [])
---
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nodemaint-keep
spec:
  policyName: nodemaint-keep
