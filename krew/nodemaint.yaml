# A template. package.sh fills in each @NAME@, and repeats the platform entry for every archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: nodemaint
spec:
  version: "@VERSION@"
  homepage: "@URL@"
  shortDescription: Tell who holds a cordoned node, and free orphans
  description: |
    Names the people and controllers that keep a node cordoned or a
    MachineConfigPool paused, and frees what is provably orphaned. It takes
    nodes out of service beside those controllers without fighting them, and
    can drive NVIDIA driver upgrades by hand. It reads a live cluster, or a
    dump such as a must-gather or a support bundle.
  caveats: |
    For tab completion (kubectl 1.26 or later), `kubectl nodemaint completion`
    prints a script. Save it on your PATH as an executable file named
    kubectl_complete-nodemaint.
  platforms:
    - selector:
        matchLabels:
          os: "@OS@"
          arch: "@ARCH@"
      uri: "@URL@/releases/download/@VERSION@/@ARCHIVE@"
      sha256: "@SHA256@"
      bin: "@BIN@"
