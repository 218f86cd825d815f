  # Empty unless the request names its field manager.
  - name: manager
    expression: string(dyn(request).?options.?fieldManager.orValue('')).replace(',', ';')
  - name: holdsBefore
    expression: oldObject.metadata.?annotations[?'kubectl-nodemaint/holds']
  - name: holdsAfter
    expression: object.metadata.?annotations[?'kubectl-nodemaint/holds']
  # nodemaint releases a hold and lifts the bit in one patch, and whoever annotates or edits by hand means it too.
  # Any other write that changes the holds is taken for an accident, such as an old manifest.
  - name: losesHolds
    expression: |-
      variables.holdsBefore.hasValue() && variables.holdsBefore != variables.holdsAfter &&
      !(variables.manager in ['kubectl-nodemaint', 'kubectl-annotate', 'kubectl-edit'])
  - name: holds
    expression: "variables.losesHolds ? variables.holdsBefore : variables.holdsAfter"
  # CEL cannot parse JSON. Only what nodemaint writes for "all released" counts as that; any other
  # annotation, damaged or newer, counts as a hold, as it does for nodemaint.
  - name: text
    expression: |-
      r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
  - name: value
    expression: |-
      '(?:true|false|null|[0-9]+|' + variables.text + r'|\[(?:' + variables.text + '(?:,' + variables.text + r')*)?\])'
  - name: fields
    expression: |-
      '(?:,' + variables.text + ':(?:' + variables.value + r'|\{' + variables.text + ':' + variables.value +
      '(?:,' + variables.text + ':' + variables.value + r')*\}))*'
  - name: released
    expression: |-
      r'\{"holder":' + variables.text + ',"reason":' + variables.text + ',"user":' + variables.text +
      '(?:,"identity":' + variables.text + ')?,"since":"[-0-9]{10}T[:.0-9]+Z"' + variables.fields +
      ',"released":true' + variables.fields + r'\}'
  # A longer text would go past the server's limit on the cost of an expression.
  - name: held
    expression: |-
      variables.holds.hasValue() && (size(variables.holds.value()) > 6000 || !variables.holds.value().matches(
        r'^\{"version":1,"holds":\[(?:' + variables.released + '(?:,' + variables.released + r')*)?\]' +
        variables.fields + r'\}$'))
