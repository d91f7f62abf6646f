---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rollbacklimits.gitonly.dev
spec:
  group: gitonly.dev
  names:
    kind: RollbackLimit
    listKind: RollbackLimitList
    plural: rollbacklimits
    singular: rollbacklimit
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.windowNamespace
      name: Namespace
      type: string
    - jsonPath: .spec.window
      name: Window
      type: string
    - jsonPath: .spec.apps[0].object.name
      name: App
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RollbackLimit tells the API server what an engine may not do during one rollback. The chart's admission
          policy enforces it, so it holds while the guard is down. The guard creates it, and deletes it afterwards.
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
          spec:
            description: RollbackLimitSpec says whom the limit binds, and to what.
            properties:
              apps:
                description: Apps are the owner, and then those that share its source.
                items:
                  description: LimitedApp is an owner that a rollback brings to an
                    earlier revision.
                  properties:
                    listed:
                      description: Listed is set if the owner has an inventory, so
                        that Data has its objects.
                      type: boolean
                    namespaces:
                      description: Namespaces are where it may write. The empty name
                        stands for cluster-scoped objects.
                      items:
                        type: string
                      type: array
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
                          description: Resource is the plural name in the object's
                            URL.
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
                    prunes:
                      type: boolean
                  required:
                  - listed
                  - object
                  - prunes
                  type: object
                type: array
              data:
                description: Data has the apps' objects of the kinds that can hold
                  data, as KIND/NAMESPACE/NAME.
                items:
                  type: string
                type: array
              deleteData:
                type: boolean
              everywhere:
                description: Everywhere and DeleteData are the rollback's.
                type: boolean
              hubs:
                description: Hubs are the identities that hubs write as, if the apps
                  are on one. Apps that share a source can each have their own.
                items:
                  type: string
                type: array
              pin:
                description: Pin is the field that holds the apps at the earlier revision.
                  The limit stays until that has lost its effect.
                properties:
                  before:
                    type: string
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
                  path:
                    items:
                      type: string
                    type: array
                  value:
                    description: Value and Before are JSON. Before is empty if the
                      field was absent.
                    type: string
                required:
                - object
                - path
                - value
                type: object
              window:
                type: string
              windowNamespace:
                type: string
            required:
            - apps
            - deleteData
            - everywhere
            - window
            - windowNamespace
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
