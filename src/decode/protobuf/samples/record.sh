#!/bin/sh
# Records nodes.{json,pb} and pods.{json,pb}. KUBECONFIG must name an empty, throwaway cluster.
set -eu
cd "$(dirname "$0")"
: "${KUBECONFIG:?must name a throwaway cluster}"
nodes=$(kubectl get nodes -o name)
test -z "$nodes" || { echo "the cluster is not empty" >&2; exit 1; }

kubectl create -f objects.yaml
echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cordoned"}, "spec": {"unschedulable": true}}' |
    kubectl apply --server-side --field-manager co-owner -f -
kubectl delete node cordoned --wait=false
kubectl patch pod driver --subresource status --type merge -p '
status:
  phase: Running
  conditions: [{type: Initialized, status: "False"}, {type: Ready, status: "True"}]
  resourceClaimStatuses: [{name: templated, resourceClaimName: claim-b}]
  initContainerStatuses:
    - {name: failed, restartCount: 3, state: {terminated: {exitCode: 1}}}
    - {name: done, ready: true, state: {terminated: {exitCode: 0}}}
  containerStatuses:
    - {name: main, ready: true, state: {running: {startedAt: "2026-01-03T00:00:00Z"}}}
    - {name: sidecar, restartCount: 11, state: {waiting: {reason: CrashLoopBackOff}}}'

folder=$(mktemp -d)
kubectl proxy --unix-socket "$folder/api" &
trap 'kill $!; rm -r "$folder"' EXIT
get() {
    curl --silent --fail --retry 5 --retry-all-errors --unix-socket "$folder/api" \
        --header "Accept: $1" --output "$3" "http://localhost/api/v1/$2"
}
for resource in nodes pods; do
    get application/json $resource $resource.json
    get application/vnd.kubernetes.protobuf $resource $resource.pb
done
get application/vnd.kubernetes.protobuf 'nodes?limit=1' first-page.pb
get application/vnd.kubernetes.protobuf 'nodes?labelSelector=none' empty.pb
