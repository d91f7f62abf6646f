---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: coverages.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Coverage
    listKind: CoverageList
    plural: coverages
    singular: coverage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.since
      name: Since
      type: string
    - jsonPath: .status.lastSeen
      name: Last seen
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Coverage records when the guard was in force, and which records
          are gone. A cluster has one, and only the guard writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: Status is absent only where a backup was restored without
              it.
            properties:
              clusterName:
                description: ClusterName is the chart's value of that name.
                type: string
              discards:
                description: Discards count the records that retention deleted, or
                  that were never stored.
                items:
                  description: Discard counts the records of one kind that are gone
                    for one reason.
                  properties:
                    count:
                      format: int64
                      type: integer
                    kind:
                      type: string
                    namespace:
                      description: Namespace is the one that lost them. It is empty
                        where any may have.
                      type: string
                    reason:
                      description: DiscardReason says why records are gone.
                      type: string
                    through:
                      description: Through is when the newest of them was made.
                      format: date-time
                      type: string
                  required:
                  - count
                  - kind
                  - reason
                  - through
                  type: object
                type: array
              gaps:
                description: Gaps are the times when the guard was not in force, oldest
                  first.
                items:
                  description: Gap is a time when the guard was not in force.
                  properties:
                    cause:
                      description: GapCause says why the guard was not in force.
                      type: string
                    detail:
                      description: Detail says what was wrong.
                      type: string
                    from:
                      format: date-time
                      type: string
                    lastSeen:
                      description: LastSeen is when a replica last found that the
                        gap goes on.
                      format: date-time
                      type: string
                    to:
                      description: To is absent while the gap lasts.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - from
                  type: object
                type: array
              inUse:
                description: |-
                  InUse says which windows depend on the guard, and what to do about each. While it is set, the chart's
                  admission policy refuses to remove gitonly.
                type: string
              lastSeen:
                description: LastSeen is how far the replicas have watched. Up to
                  then, any time that no gap covers is vouched for.
                format: date-time
                type: string
              namespaceModes:
                additionalProperties:
                  type: string
                description: NamespaceModes are the modes that namespaces' labels
                  last set.
                type: object
              settings:
                additionalProperties:
                  type: string
                description: Settings are those last in force, by path, in a form
                  that is safe to show.
                type: object
              settingsChanges:
                description: SettingsChanges numbers the entries about settings, so
                  that two replicas write one entry for one change.
                type: integer
              since:
                description: Since is when a replica first wrote this record. Nothing
                  is known of gaps before then.
                format: date-time
                type: string
              webhooks:
                description: Webhooks has the UIDs of the webhook configurations,
                  in a record that 0.2.0 began. Nothing reads it.
                type: string
            required:
            - lastSeen
            - since
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
