# When a program uncordons a held node or drops its holds, the rest of its write lands, and the cordon and the holds stay.
# Each cordon and uncordon is stamped with its user. All this is in one policy, since the server
# promises no order among several.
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
  - name: bears-on-the-cordon-or-the-holds
    expression: |-
      oldObject.spec.?unschedulable.orValue(false) != object.spec.?unschedulable.orValue(false) ||
      object.metadata.?annotations[?'kubectl-nodemaint/holds'] != oldObject.metadata.?annotations[?'kubectl-nodemaint/holds'] ||
      object.metadata.?annotations[?'kubectl-nodemaint/let-go'].orValue('') != '' ||
      (object.spec.?unschedulable.orValue(false) &&
        object.metadata.?annotations[?'kubectl-nodemaint/holds'].hasValue() &&
        object.metadata.?annotations[?'machineconfiguration.openshift.io/desiredDrain'].hasValue())
  variables:
$HELD
  - name: user
    expression: request.userInfo.username
  # A service account's token names the pod that it was made for.
  - name: pod
    expression: dyn(request.userInfo).?extra[?'authentication.kubernetes.io/pod-name'][?0].orValue('')
  - name: isAProgram
    expression: |-
      $IS_A_PROGRAM
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: written
    expression: object.metadata.?annotations.orValue({})
  - name: labelsBefore
    expression: oldObject.metadata.?labels.orValue({})
  - name: labelsWritten
    expression: object.metadata.?labels.orValue({})
  # The holds list the skip labels and opt-outs that they have set. Those come back with them.
  - name: listed
    expression: |-
      variables.holds.orValue('').findAll(r'"(labels|annotations)":\[[^\]]*\]').join('')
  - name: lost
    expression: |-
      !(variables.losesHolds && variables.isAProgram && variables.held) ? [] :
        variables.before.filter(key, key.startsWith('kubectl-nodemaint/') || variables.listed.contains('"' + key + '"'))
  # An object's annotations share 256 KiB, and a write that goes past that is refused.
  - name: room
    expression: |-
      261800 - variables.written.map(key, size(key) + size(bytes(variables.written[key]))).sum() -
        variables.lost.map(key, size(key) + size(bytes(variables.before[key]))).sum()
  - name: restores
    expression: size(variables.lost) > 0 && variables.room > 0
  # Where the stamps are read from. Those of an old manifest are out of date.
  - name: notes
    expression: "variables.restores ? variables.before : variables.written"
  - name: cordoned
    expression: object.spec.?unschedulable.orValue(false)
  - name: changes
    expression: variables.cordoned != oldObject.spec.?unschedulable.orValue(false)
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
  - name: cordonedAs
    expression: variables.notes[?'kubectl-nodemaint/cordoned-as'].orValue('')
  # Jobs can share a user. A program's field manager tells them apart. A tool's does not, but the pod does.
  - name: isAnotherJob
    expression: |-
      variables.cordonedAs.matches('^(|kubectl.*|oc|curl|unknown|Go-http-client|OpenAPI-Generator)$')
        ? variables.notes[?'kubectl-nodemaint/cordoned-in'].orValue(variables.pod) != variables.pod
        : variables.manager != '' && variables.manager != variables.cordonedAs
  # A person may give up a cordon of their own. Any other uncordon of theirs is left for nodemaint-holds to refuse.
  - name: givesUpTheirOwn
    expression: |-
      variables.users[0] == variables.user && !(variables.cordonedAs in ['', 'kubectl-nodemaint']) &&
      !variables.isAnotherJob && !variables.losesHolds && variables.room > 2000
  - name: keeps
    expression: |-
      variables.changes && !variables.cordoned && variables.held && (variables.isAProgram || variables.givesUpTheirOwn)
  - name: present
    expression: variables.entries.map(entry, string(entry.manager).replace(',', ';'))
  - name: earlier
    expression: |-
      ('kept-from' in variables.fresh ? variables.notes[?'kubectl-nodemaint/kept-for'].orValue('') : '')
        .split(',').filter(name, name != '')
  - name: owners
    expression: variables.earlier + variables.present.filter(name, !(name in variables.earlier))
  # `MANAGER,USER` of the last owner that let go.
  - name: letGo
    expression: variables.notes[?'kubectl-nodemaint/let-go'].orValue('').split(',', 2)
  # To cordon a cordoned node changes nothing, and a policy does not see the patch. So when that owner
  # writes again, and neither removes nor alters anything, it may be cordoning, and gets the cordon back.
  - name: returns
    expression: |-
      variables.cordoned && !variables.changes && size(variables.letGo) == 2 && variables.letGo[1] == variables.user &&
      'kept-from' in variables.fresh && !variables.manager.matches('^kubectl-(nodemaint|annotate|label|taint)$') &&
      object.spec == oldObject.spec &&
      variables.before.all(key, key in variables.written && variables.written[key] == variables.before[key]) &&
      variables.labelsBefore.all(key, key in variables.labelsWritten && variables.labelsWritten[key] == variables.labelsBefore[key])
  - name: times
    expression: variables.entries.filter(entry, has(entry.time)).map(entry, ' ' + string(entry.time))
  - name: stamp
    expression: |-
      variables.user + (size(variables.times) > 0 ? variables.times[0] :
        (variables.keeps || variables.returns) && 'kept-from' in variables.fresh
          ? variables.notes['kubectl-nodemaint/kept-from'].find(variables.dated) : '')
  # An owner whose own uncordon is kept has let go. The first release's policy left that to be read from `kept-from`.
  - name: lifters
    expression: "[variables.user] + ('kubectl-nodemaint/kept-for' in variables.notes ? [] : [variables.users[1]])"
  - name: letsGo
    expression: variables.keeps && variables.users[0] != '' && variables.users[0] in variables.lifters && !variables.isAnotherJob
  # It is known by the name that it cordoned under, that it writes under now, or that it logs in under.
  - name: leaving
    expression: |-
      (!variables.letsGo ? [] : 'kubectl-nodemaint/cordoned-as' in variables.notes
        ? [variables.notes['kubectl-nodemaint/cordoned-as']] : size(variables.owners) == 1 ? variables.owners : []) +
      ((variables.isAnotherJob && variables.users[0] == variables.user ? [] : variables.lifters.map(user, user.find('[^:]*$'))) + [variables.manager])
        .filter(name, !name.matches('^(manager|unknown|default|kubectl.*|oc)$'))
  - name: keptFor
    expression: |-
      (variables.returns ? variables.earlier + [variables.letGo[0]] : variables.owners.filter(name, !(name in variables.leaving))).join(',')
  # One that applies server-side needs no such note: its next cordon shows in managedFields.
  - name: mayReturn
    expression: |-
      variables.owners.filter(name, name in variables.leaving && name != 'kubectl-nodemaint' &&
        !variables.entries.exists(entry, entry.manager == name && entry.operation == 'Apply'))
  - name: nextLetGo
    expression: |-
      variables.returns ? '' : size(variables.mayReturn) > 0 ? variables.mayReturn[0] + ',' + variables.user :
        'kept-from' in variables.fresh ? variables.letGo.join(',') : ''
  - name: outdated
    expression: |-
      (variables.letsGo ? ['cordoned-by', 'cordoned-as', 'cordoned-in'] : variables.changes && !variables.keeps
        ? ['cordoned-by', 'cordoned-as', 'cordoned-in', 'uncordoned-by', 'kept-from', 'kept-for', 'let-go'] : [])
        .filter(key, ('kubectl-nodemaint/' + key) in variables.notes)
  # The machine config controller would try to uncordon for minutes, and hold up every pool. Once its daemon's
  # request counts as done, the update ends with the node cordoned.
  - name: asked
    expression: variables.written[?'machineconfiguration.openshift.io/desiredDrain'].orValue('')
  - name: answers
    expression: |-
      (variables.cordoned || variables.keeps) && variables.asked.startsWith('uncordon-') && variables.held
  - name: startsACordon
    expression: variables.changes && variables.cordoned || variables.returns && variables.users[0] == ''
  # A person who cordons a node that is held already only puts the hold's cordon back, and so cannot give it up.
  - name: writers
    expression: "variables.returns ? [variables.letGo[0]] : variables.isAProgram || !variables.held ? variables.present : []"
  # The annotations to write, each as its key and its value.
  - name: stamps
    expression: |-
      (variables.startsACordon ? [['cordoned-by', variables.stamp]] : []) +
      (variables.startsACordon && size(variables.writers) == 1 ? [['cordoned-as', variables.writers[0]]] : []) +
      (variables.startsACordon && variables.pod != '' ? [['cordoned-in', variables.pod]] : []) +
      (variables.changes && !variables.cordoned ? [[variables.keeps ? 'kept-from' : 'uncordoned-by', variables.stamp]] : []) +
      (variables.returns || variables.keeps && (variables.letsGo || size(variables.owners) > 0)
        ? [['kept-for', variables.keptFor], ['let-go', variables.nextLetGo]] : [])
  - name: fits
    expression: size(bytes(variables.stamps.map(stamp, stamp[1]).join('') + variables.asked)) < variables.room
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        (variables.keeps ? [JSONPatch{op: 'add', path: '/spec/unschedulable', value: true}] : []) +
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
        (!variables.restores ? [] :
          variables.written.filter(key, key.startsWith('kubectl-nodemaint/') && !(key in variables.before))
            .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey(key)}) +
          variables.lost
            .map(key, JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey(key), value: string(variables.before[key])}) +
          (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
          variables.labelsBefore.filter(key, variables.listed.contains('"' + key + '"'))
            .map(key, JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey(key), value: string(variables.labelsBefore[key])})) +
        variables.outdated.map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/kubectl-nodemaint~1' + key}) +
        (!variables.fits ? [] :
          variables.stamps.map(stamp, JSONPatch{op: 'add', path: '/metadata/annotations/kubectl-nodemaint~1' + stamp[0], value: stamp[1]})) +
        (variables.answers && variables.fits
          ? [JSONPatch{op: 'add', path: '/metadata/annotations/machineconfiguration.openshift.io~1lastAppliedDrain', value: variables.asked}] : [])
---
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nodemaint-keep
spec:
  policyName: nodemaint-keep
