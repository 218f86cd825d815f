  # Whether the NEW object has a hold, so that one patch can release it and lift the bit.
  # CEL cannot parse JSON. Only what nodemaint writes for "all released" counts as that; any other
  # annotation, damaged or newer, counts as a hold, as it does for nodemaint.
  - name: holds
    expression: object.metadata.?annotations[?'kubectl-nodemaint/holds']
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
