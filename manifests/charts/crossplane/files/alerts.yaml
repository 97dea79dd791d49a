groups:
  - name: crossplane
    rules:
      - alert: CrossplaneHasNoLeader
        expr: absent(leader_election_master_status{namespace="NAMESPACE", name="crossplane-leader-election-core"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Crossplane leads, so nothing is reconciled.
          description: Check that the pods run and can reach the API server. Their logs say why an election fails.
      - alert: CrossplaneLeaderIsFlapping
        expr: sum(increase(leader_election_terms_lost_total{namespace="NAMESPACE"}[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Crossplane's leaders keep losing their Lease.
          description: The API server is slow, the network drops requests, or the pods are starved of CPU.
      - alert: CrossplaneWebhooksAreFailing
        expr: >-
          sum(rate(crossplane_webhook_undecided_total{namespace="NAMESPACE"}[5m])) > 0
          or sum(rate(apiserver_admission_webhook_rejection_count{name=~".+[.]crossplane[.]io", error_type="calling_webhook_error"}[5m])) > 0
          or sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]apiextensions[.]crossplane[.]io"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Calls to Crossplane's webhooks fail.
          description: Objects that were in use cannot be deleted, and XRDs and Compositions may be stored unchecked.
      - alert: CrossplaneCertificateIsEnding
        expr: min(crossplane_webhook_certificate_expiry_timestamp_seconds{namespace="NAMESPACE"} > 0) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of Crossplane's webhooks ends within a week.
          description: It should have been renewed by now. Check the leader's log, or whoever keeps the Secret.
      - alert: CrossplaneLacksReplicas
        expr: max(crossplane_replicas_ready{namespace="NAMESPACE"}) < max(crossplane_replicas_wanted{namespace="NAMESPACE"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Fewer replicas of Crossplane are ready than were asked for.
          description: Another fault may leave no replica to take over.
      - alert: CrossplaneHoldsDeletions
        expr: sum by (gvk) (crossplane_composite_resource_deletions_held{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Crossplane holds the deletion of composed resources until a person decides.
          description: The Synced condition of each composite resource says why, and what ends the hold. If the deletions are a mistake, take back the change that caused them.
      - alert: CrossplaneRolloutHasStopped
        expr: max by (rollout, composition) (crossplane_composition_rollout_synced{namespace="NAMESPACE"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A CompositionRollout is halted or rolled back, or cannot be followed.
          description: No further composite resource gets the Composition's edit. "crossplane core rollout status" says why.
      - alert: CrossplaneCompositesStayUnready
        expr: max by (gvk) (crossplane_composite_resource_longest_unready_seconds{namespace="NAMESPACE"}) >= 30 * 60
        labels: {severity: warning}
        annotations:
          summary: A composite resource has not been ready for 30 minutes.
          description: '"crossplane core status --all" lists those that are not ready, by their root causes.'
