shows: A ClusterUsage blocks a deletion and replays it when the user has gone; a namespaced Usage with a reason only blocks.
release: v2.3.4
function: false
group: usage.example.org
watch:
- protection.crossplane.io/v1beta1 ClusterUsage
- protection.crossplane.io/v1beta1 Usage
- v1 ConfigMap
standIns:
- parts.usage.example.org/v1 Widget
