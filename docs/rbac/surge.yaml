# Optional, beside nodemaint-operate. With it, drain and run take --surge.
# RBAC cannot narrow a patch to one field, so the policy below does: the role's users may only restart a Deployment.
# The policy needs Kubernetes 1.30. Before that, the role lets its users run any pod in any namespace.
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
    # restart-only grants nothing. The policy knows the role's users by it.
    verbs: [patch, restart-only]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodemaint-surge
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}
  matchConditions:
    # Whoever may update the Deployment through another role, such as edit or admin, is not limited.
    - name: has-only-this-role
      expression: |-
        authorizer.requestResource.check('restart-only').allowed() && !authorizer.requestResource.check('update').allowed()
  variables:
    # Each entry is a part of the Deployment as it was, as it would be, and the keys in it that may differ.
    - name: parts
      expression: |-
        [
          [dyn(oldObject.metadata), dyn(object.metadata), dyn(['generation', 'managedFields', 'resourceVersion'])],
          [dyn(oldObject.spec), dyn(object.spec), dyn(['template'])],
          [dyn(oldObject.spec.template), dyn(object.spec.template), dyn(['metadata'])],
          [dyn(oldObject.spec.template.metadata), dyn(object.spec.template.metadata), dyn(['annotations'])],
          [
            dyn(oldObject.spec.template.metadata.?annotations.orValue({})),
            dyn(object.spec.template.metadata.?annotations.orValue({})),
            dyn(['kubectl.kubernetes.io/restartedAt'])
          ]
        ]
  validations:
    - expression: |-
        variables.parts.all(part,
          part[0].all(key, key in part[2] || key in part[1] && part[0][key] == part[1][key]) &&
          part[1].all(key, key in part[2] || key in part[0]))
      reason: Forbidden
      message: the role nodemaint-surge allows only a restart
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodemaint-surge
spec:
  policyName: nodemaint-surge
  validationActions: [Deny]
