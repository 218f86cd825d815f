# Refuses a person who uncordons a held node, unpauses a held pool, or drops a hold with an old manifest.
# A program is never refused: some stop all their work at the first error.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodemaint-holds
  annotations:
    $REVISION
spec:
  # A fault in this policy must never block a write.
  failurePolicy: Ignore
  matchConstraints:
    # No subresource is listed, so a kubelet's status updates never come here.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
    - {apiGroups: [machineconfiguration.openshift.io], apiVersions: [v1], operations: [UPDATE], resources: [machineconfigpools]}
  matchConditions:
  - name: lifts-the-bit-or-replaces-the-holds
    expression: |-
      ['unschedulable', 'paused'].exists(bit,
        dyn(oldObject).?spec[?bit].orValue(false) && !dyn(object).?spec[?bit].orValue(false)) ||
      (dyn(request).?options.?fieldManager.orValue('') in ['kubectl-replace', 'kubectl-client-side-apply'] &&
        oldObject.metadata.?annotations[?'kubectl-nodemaint/holds'].hasValue() &&
        object.metadata.?annotations[?'kubectl-nodemaint/holds'] != oldObject.metadata.?annotations[?'kubectl-nodemaint/holds'])
  - name: is-a-person
    expression: |-
      !$IS_A_PROGRAM
  variables:
$HELD
  - name: holders
    expression: |-
      variables.holds.orValue('').findAll(r'\{"holder":' + variables.text, 5)
        .map(start, 'hold/' + start.substring(11, size(start) - 1))
  validations:
  - expression: "!variables.held"
    reason: Forbidden
    message: "it is held. To see by whom: kubectl nodemaint why NAME"
    messageExpression: |-
      'it is held by ' + (size(variables.holders) > 0 ? variables.holders.join(', ') : 'hold/unreadable') +
      '. To see why: kubectl nodemaint why ' + (request.kind.kind == 'Node' ? '' : 'mcp/') + request.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodemaint-holds
spec:
  policyName: nodemaint-holds
  validationActions: [Deny, Audit]
