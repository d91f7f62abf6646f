---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: breakglassparts.gitonly.dev
spec:
  group: gitonly.dev
  names:
    categories:
    - gitonly
    kind: BreakGlassPart
    listKind: BreakGlassPartList
    plural: breakglassparts
    singular: breakglasspart
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BreakGlassPart holds earlier changes of a window over many objects, so that its BreakGlass stays small. It lives
          beside that BreakGlass, and counts only if status.parts there lists it. Only the guard writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          changes:
            description: Changes are fixed when the part is made. Only what became
              of them is written later.
            items:
              description: Change is one field changed, or one object deleted, under
                a window.
              properties:
                after:
                  type: string
                at:
                  format: date-time
                  type: string
                before:
                  description: |-
                    Before and After are JSON, and empty where the field is absent. Secret values,
                    credentials and very long strings are replaced by "gitonly-hash:" and a keyed hash.
                  type: string
                by:
                  type: string
                cause:
                  description: Cause says why a change has its outcome. docs/reference/records.md
                    lists the causes of each outcome.
                  type: string
                class:
                  description: Class says what a changed field means to Git.
                  type: string
                commit:
                  description: Commit is the revision that brought an InGit or an
                    Overridden.
                  type: string
                drifted:
                  description: Drifted is set when Before was not Git's value either.
                  type: boolean
                evidence:
                  description: Evidence is what the guard has seen of a change. It
                    is the guard's own working state.
                  properties:
                    attempt:
                      description: Attempt is the last admitted write that would end
                        the change.
                      properties:
                        at:
                          format: date-time
                          type: string
                        cause:
                          description: Cause says why a change has its outcome. docs/reference/records.md
                            lists the causes of each outcome.
                          type: string
                        commit:
                          type: string
                        doubted:
                          description: Doubted is set if the write is overdue, or
                            repeats one that was refused. It is then not taken to
                            be stored without evidence.
                          type: boolean
                        dryRun:
                          type: boolean
                        outcome:
                          description: Outcome, Cause and Commit become the change's
                            if the write is stored.
                          type: string
                        refused:
                          description: Refused is set once the write can no longer
                            be stored.
                          type: boolean
                        resourceVersion:
                          description: ResourceVersion is the object's before the
                            write, and Revision is its owner's.
                          type: string
                        revision:
                          type: string
                      required:
                      - at
                      - cause
                      - outcome
                      type: object
                    awaitingStorage:
                      description: AwaitingStorage is set from the change's admission
                        until its value is seen on the stored object.
                      type: boolean
                    awaitingSync:
                      description: AwaitingSync is set while the engine reports the
                        object as Synced, if that does not prove that Git has the
                        value.
                      type: boolean
                    deleted:
                      description: Deleted is a deleted object as JSON, written as
                        Before is. It is kept for about a minute, to tell what a replacement
                        changes.
                      type: string
                    gitValue:
                      description: GitValue is the first value that the engine sent
                        for a drifted field, written as Before is, with null for none.
                      type: string
                    hashKey:
                      description: HashKey identifies the key of the hashes in Before
                        and After.
                      type: string
                    heldInDryRun:
                      description: HeldInDryRun is set once the engine's dry run has
                        been shown the fix. From then on, its Synced says nothing
                        about Git.
                      type: boolean
                    manager:
                      description: Manager is the field manager of the write that
                        is awaited.
                      type: string
                    maybeIn:
                      description: MaybeIn is the first revision at which that was
                        so. Git may have had the value since then, so no later one
                        is credited with it.
                      type: string
                    releasedAt:
                      description: ReleasedAt is when the last window that held the
                        change in dry runs ended.
                      format: date-time
                      type: string
                    resourceVersion:
                      description: ResourceVersion is the newest version of the object
                        that the outcome accounts for. Older ones prove nothing.
                      type: string
                    unseen:
                      description: Unseen is set while the guard cannot see the owner,
                        as on a spoke with no link. Git may then have the value already.
                      type: boolean
                  type: object
                irreversible:
                  description: Irreversible is set if the API server lets nobody undo
                    the change. It stays held until Git has it.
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
                outcome:
                  description: Outcome says how a change stands.
                  type: string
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
                partOfPause:
                  description: PartOfPause is set on a field that pauses the owner.
                    The guard puts it back, and it is not meant for Git.
                  type: boolean
                path:
                  description: Path names the field for people. It is empty when the
                    object was deleted.
                  type: string
                position:
                  description: Position is where a removed list item stood.
                  type: integer
                replacement:
                  description: Replacement is set if the object was deleted, and then
                    created with this change. By is who deleted it.
                  type: boolean
                revision:
                  description: Revision identifies what the owner had last compared
                    when the change was made.
                  type: string
                settledAt:
                  format: date-time
                  type: string
                sources:
                  items:
                    description: Source is where an owner's manifests come from. URLs
                      carry no credentials.
                    properties:
                      chart:
                        description: Chart is set when the manifests are rendered
                          from a Helm chart.
                        type: string
                      helm:
                        description: Helm is set when the source is known to be a
                          Helm chart.
                        properties:
                          inlineKeys:
                            description: |-
                              InlineKeys name the values that the owner itself sets, as helm --set would. Where there are
                              many, a key stands for all those below it, and * for all.
                            items:
                              type: string
                            type: array
                          namespace:
                            description: Namespace is the release's.
                            type: string
                          ownerSources:
                            description: OwnerSources are where the owner's own manifest
                              comes from, if an engine deploys it.
                            items:
                              description: OwnerSource is a folder in Git that may
                                declare an Application or a HelmRelease.
                              properties:
                                path:
                                  type: string
                                revision:
                                  type: string
                                url:
                                  type: string
                              type: object
                            type: array
                          releaseName:
                            type: string
                          sourceKind:
                            description: SourceKind is the kind of Flux source that
                              has the chart, such as GitRepository.
                            type: string
                          valueFiles:
                            description: ValueFiles are as the owner lists them. The
                              last one wins.
                            items:
                              type: string
                            type: array
                          valuesFrom:
                            description: ValuesFrom are the objects that a HelmRelease
                              takes values from, as KIND/NAME.
                            items:
                              type: string
                            type: array
                          version:
                            description: Version is the deployed version of a chart
                              from a chart repository.
                            type: string
                        type: object
                      overrides:
                        description: |-
                          Overrides names the owner's own settings that change what the folder renders, with commas between them,
                          as in "kustomize.images,kustomize.patches". It is for someone who may not read the owner.
                        type: string
                      path:
                        type: string
                      ref:
                        description: Ref is the name under which this source lends
                          values files to another, as in $values/prod.yaml.
                        type: string
                      revision:
                        type: string
                      url:
                        type: string
                    type: object
                  type: array
                steps:
                  description: 'Steps name the field for programs, as managedFields
                    does: f:spec, f:ports, k:{"port":80}.'
                  items:
                    type: string
                  type: array
                transient:
                  description: Transient is set on a request that the engine consumes,
                    such as a sync. It is never held.
                  type: boolean
                unconfirmed:
                  description: Unconfirmed is set while the outcome rests on a write
                    that was admitted, and has not been seen stored.
                  type: boolean
                viaUI:
                  description: ViaUI is set if the change was made through Argo CD's
                    UI. By is then who allowed that.
                  type: boolean
              required:
              - at
              - by
              - class
              - object
              - outcome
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
        required:
        - changes
        type: object
    served: true
    storage: true
