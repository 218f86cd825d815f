# Tells a person who gave up their own cordon that the node is still cordoned. kubectl would print only "uncordoned".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodemaint-notice
  annotations:
    $REVISION
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: is-a-person
    expression: |-
      !$IS_A_PROGRAM
  - name: has-just-let-go
    expression: |-
      object.spec.?unschedulable.orValue(false) &&
      object.metadata.?annotations[?'kubectl-nodemaint/kept-from'].orValue('').startsWith(request.userInfo.username) &&
      oldObject.metadata.?annotations[?'kubectl-nodemaint/cordoned-by'].hasValue() &&
      !object.metadata.?annotations[?'kubectl-nodemaint/cordoned-by'].hasValue()
  validations:
  - expression: "false"
    messageExpression: |-
      'you have given up your cordon, but the node is held and stays cordoned. To see why: kubectl nodemaint why ' + request.name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodemaint-notice
spec:
  policyName: nodemaint-notice
  validationActions: [Warn]
