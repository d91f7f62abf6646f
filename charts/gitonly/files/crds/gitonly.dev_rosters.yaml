---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rosters.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: Roster
    listKind: RosterList
    plural: rosters
    singular: roster
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Roster lists the owners that the guard has seen. An object whose owner is missing is an orphan only if that owner is listed:
          any other may be on a hub. Only the guard writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          hubAccounts:
            description: HubAccounts are the ServiceAccounts here that an engine's
              tools make for a hub, as user names.
            items:
              type: string
            type: array
          hubWriters:
            description: HubWriters are the users that seem to be hubs with no link.
            items:
              description: HubWriter is a user who has sent a write as an engine does,
                for an object that no owner here lists.
              properties:
                mayBeLinked:
                  description: MayBeLinked is set for a create by a link's identity,
                    or while a link was down. It says nothing about other namespaces.
                  type: boolean
                namespace:
                  description: Namespace is the only one in which this counts. It
                    is empty if the user may write that kind in all of them, or it
                    has no namespaces.
                  type: string
                object:
                  description: Object is one that was written to, and Owner is what
                    its mark names. A CRD and a Helm release's Secret name none.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    resource:
                      description: Resource is the plural name in the object's URL.
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    version:
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                owner:
                  description: OwnerRef names the Application, ApplicationSet, Kustomization
                    or HelmRelease that manages an object.
                  properties:
                    engine:
                      description: Engine is "Argo CD" or "Flux".
                      type: string
                    kind:
                      type: string
                    name:
                      description: Name is empty for an owner in another cluster that
                        has left no mark on the object.
                      type: string
                    namespace:
                      description: Namespace is empty for an owner in another cluster
                        whose mark does not name one.
                      type: string
                  required:
                  - engine
                  - kind
                  - name
                  type: object
                until:
                  description: Until is set if the user has sent only dry runs, as
                    a person's `flux diff` does too. Each further one moves it.
                  format: date-time
                  type: string
                user:
                  type: string
              required:
              - object
              - owner
              - user
              type: object
            type: array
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
          owners:
            additionalProperties:
              type: string
            description: Owners are by KIND/NAMESPACE/NAME, which @HUB follows for
              a mirrored one. A value is when the owner was found gone, or empty.
            type: object
          surveyedAt:
            description: SurveyedAt is when the guard last looked through the cluster
              for marks of unknown owners that it had missed.
            format: date-time
            type: string
          surveyedHubs:
            description: SurveyedHubs are the names of the Hubs that there were then.
            items:
              type: string
            type: array
          unknownMarks:
            description: 'UnknownMarks are those marks, while they are there: one
              for each engine and namespace.'
            items:
              description: UnknownMark is on an object whose owner the guard has never
                seen.
              properties:
                foundAt:
                  description: FoundAt is the time of that survey. The mark says nothing
                    about a Namespace or a CRD that is newer.
                  format: date-time
                  type: string
                mayBeLeftover:
                  description: MayBeLeftover is set if a deleted app of a local or
                    linked engine may have left it, and no engine has written to it
                    since.
                  type: boolean
                object:
                  description: ObjectRef names an object that was written.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    resource:
                      description: Resource is the plural name in the object's URL.
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    version:
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                owner:
                  description: OwnerRef names the Application, ApplicationSet, Kustomization
                    or HelmRelease that manages an object.
                  properties:
                    engine:
                      description: Engine is "Argo CD" or "Flux".
                      type: string
                    kind:
                      type: string
                    name:
                      description: Name is empty for an owner in another cluster that
                        has left no mark on the object.
                      type: string
                    namespace:
                      description: Namespace is empty for an owner in another cluster
                        whose mark does not name one.
                      type: string
                  required:
                  - engine
                  - kind
                  - name
                  type: object
              required:
              - foundAt
              - object
              - owner
              type: object
            type: array
        type: object
    served: true
    storage: true
