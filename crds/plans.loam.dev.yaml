# Generated from src/api by `LOAM_UPDATE=1 cargo test --lib crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plans.loam.dev
spec:
  group: loam.dev
  names:
    categories:
    - loam
    kind: Plan
    plural: plans
    shortNames:
    - lplan
    singular: plan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspace
      name: Workspace
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.summary.add
      name: Add
      type: integer
    - jsonPath: .status.summary.change
      name: Change
      type: integer
    - jsonPath: .status.summary.destroy
      name: Destroy
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .spec.approvedBy
      name: Approver
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One saved plan of a Workspace. The controller makes Plans; a person makes one
          for a one-off.
        properties:
          spec:
            description: >-
              What to plan. It is immutable, but for one write of `approved` with
              `approvedBy`, and one of `cancel`.
            properties:
              approved:
                description: "`true` applies the Plan and `false` rejects it. Set once, and only while it is AwaitingApproval."
                nullable: true
                type: boolean
              approvedBy:
                description: >-
                  Who set `approved`. The chart's admission policy makes sure that it is the
                  requesting user.
                maxLength: 512
                nullable: true
                type: string
              cancel:
                default: false
                description: Stops the Plan. An apply finishes the calls in flight and saves the state first.
                type: boolean
              excludes:
                default: []
                description: Leaves out these addresses and what depends on them.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              mode:
                default: Normal
                description: "`Normal` follows the module, `Destroy` removes everything, and `RefreshOnly` updates only the state."
                enum:
                - Normal
                - Destroy
                - RefreshOnly
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              preview:
                description: >-
                  Plans another revision, for reading only. The Workspace needs `allowPreviews`,
                  and a `git` or `oci` source.
                nullable: true
                properties:
                  ref:
                    description: >-
                      Stands in for the source's `ref`. For Git it may also be a name such as
                      `pull/12/head`.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: is immutable
                      rule: self == oldSelf
                required:
                - ref
                type: object
              refresh:
                default: true
                description: Whether to read every object from its provider first.
                type: boolean
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              replace:
                default: []
                description: Replaces these resource instances although nothing forces it.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              targets:
                default: []
                description: Plans only these addresses and what they depend on.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              unprotect:
                default: []
                description: |-
                  Lifts the remembered `prevent_destroy` of these resources or modules, whose blocks are gone. In the destroy of a
                  deleted Workspace, the blocks may be there.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              upgrade:
                default: false
                description: >-
                  Takes the newest module and provider versions that the constraints allow, not
                  those last applied.
                type: boolean
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              workspace:
                description: The name of a Workspace in the same namespace.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
            required:
            - workspace
            type: object
            x-kubernetes-validations:
            - message: approved is set once
              rule: "!has(oldSelf.approved) || has(self.approved) && self.approved == oldSelf.approved"
            - message: approvedBy is set together with approved
              rule: "!has(self.approvedBy) || has(self.approved)"
            - message: approvedBy is set once, with approved
              rule: "!has(oldSelf.approved) || (has(self.approvedBy) ? has(oldSelf.approvedBy) && self.approvedBy == oldSelf.approvedBy : !has(oldSelf.approvedBy))"
            - message: cancel cannot be taken back
              rule: self.cancel || !oldSelf.cancel
            - message: set targets or excludes, not both
              rule: size(self.targets) == 0 || size(self.excludes) == 0
            - message: replace needs the mode Normal
              rule: size(self.replace) == 0 || self.mode == 'Normal'
            - message: the mode RefreshOnly needs refresh
              rule: self.refresh || self.mode != 'RefreshOnly'
            - message: preview is immutable
              rule: has(self.preview) == has(oldSelf.preview)
            - message: a preview cannot be approved
              rule: "!has(self.preview) || !has(self.approved)"
          status:
            default:
              conditions:
              - lastTransitionTime: "1970-01-01T00:00:00Z"
                message: Waiting for the controller.
                reason: Pending
                status: Unknown
                type: Ready
              phase: Pending
            description: What was planned, and what became of it.
            nullable: true
            properties:
              applyStartedAt:
                description: When a run claimed it for applying, which happens at most once.
                format: date-time
                nullable: true
                type: string
              autoWhen:
                description: What the Workspace's `approval.autoWhen` gave, over every change.
                nullable: true
                properties:
                  error:
                    description: Why it could not be.
                    nullable: true
                    type: string
                  expression:
                    description: The expression as it was then.
                    type: string
                  holds:
                    description: False also if it could not be evaluated.
                    type: boolean
                required:
                - expression
                - holds
                type: object
              blocked:
                description: >-
                  The first 100 protected objects that it would destroy. With any, it fails and
                  is only for reading.
                items:
                  properties:
                    address:
                      description: A module, a resource or an instance.
                      type: string
                    reason:
                      description: Why it is not changed.
                      type: string
                  required:
                  - address
                  - reason
                  type: object
                type: array
              changes:
                description: Each object that changes.
                items:
                  properties:
                    action:
                      description: What happens to it.
                      enum:
                      - Create
                      - Update
                      - Replace
                      - Delete
                      - Read
                      - Import
                      - Move
                      - Forget
                      type: string
                    address:
                      description: The resource instance.
                      type: string
                    reason:
                      description: Why, such as the attributes that force a replacement.
                      nullable: true
                      type: string
                    type:
                      description: Its resource type.
                      type: string
                  required:
                  - action
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: "`Ready`, and `Reconciling` or `Stalled` while one holds. Their message says what happened."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              configMaps:
                description: |-
                  ConfigMaps whose keys `diff` and `changes`, joined in this order, give the whole text and JSON list. Past 30 MiB
                  they are gzipped, as `diff.gz` and `changes.gz`.
                items:
                  type: string
                type: array
              deferred:
                description: The first 100 things that it holds back for a later round.
                items:
                  properties:
                    address:
                      description: A module, a resource or an instance.
                      type: string
                    reason:
                      description: Why it is not changed.
                      type: string
                  required:
                  - address
                  - reason
                  type: object
                type: array
              diff:
                description: The plan as `loam plan` prints it, without sensitive values.
                nullable: true
                type: string
              digest:
                description: Identifies the saved plan. It is keyed, so it reveals nothing about a secret.
                nullable: true
                type: string
              documents:
                additionalProperties:
                  properties:
                    configMaps:
                      description: The ConfigMaps that hold its parts, in order.
                      items:
                        type: string
                      type: array
                    sha256:
                      description: >-
                        Of the whole, so that someone who may edit ConfigMaps cannot change what a
                        reviewer sees.
                      type: string
                  required:
                  - configMaps
                  - sha256
                  type: object
                description: The redacted documents that `kubectl loam` reads, by their key in ConfigMaps.
                type: object
              drift:
                description: How much of it undoes what was changed outside loam.
                nullable: true
                properties:
                  addresses:
                    description: The first 20 of those.
                    items:
                      type: string
                    type: array
                  count:
                    default: 0
                    description: >-
                      How many objects that were changed or deleted outside loam are the cause of a
                      change.
                    format: int64
                    type: integer
                  otherCauses:
                    default: false
                    description: >-
                      Whether any change has another cause, such as an edit, a data source or
                      `timestamp()`.
                    type: boolean
                type: object
              failure:
                description: |-
                  Why the Plan failed. `Invalid`: the inputs must change. `Error`: planning or applying gave an error, which may
                  pass. `Interrupted`: the run was cut short. `StateDamaged`: the state must be repaired.
                enum:
                - Invalid
                - Error
                - Interrupted
                - StateDamaged
                - null
                nullable: true
                type: string
              finishedAt:
                description: When it reached its last phase.
                format: date-time
                nullable: true
                type: string
              fromPresentSource:
                description: |-
                  Set on the destroy of a deleted Workspace if its last applied source is not on record, so that the present one
                  was used. Only a person can approve such a Plan.
                type: boolean
              inDoubt:
                description: >-
                  Addresses whose change was in flight when an earlier run died. Only a person
                  can approve such a Plan.
                items:
                  type: string
                type: array
              inputsDigest:
                description: >-
                  Identifies the source, variables and settings that it was planned from. Keyed,
                  as `digest` is.
                nullable: true
                type: string
              marks:
                description: >-
                  What the controller knew when planning started. A change in one of these can
                  bring on a new Plan.
                properties:
                  credentials:
                    description: Stands for the credentials. It is keyed, and no part of the Plan's digests.
                    nullable: true
                    type: string
                  source:
                    description: Stands for the newest revision that had been seen.
                    nullable: true
                    type: string
                  state:
                    description: Stands for the state's Secrets as a failure left them.
                    nullable: true
                    type: string
                type: object
              phase:
                default: Pending
                description: How far the Plan has come.
                enum:
                - Pending
                - Planning
                - AwaitingApproval
                - Applying
                - Applied
                - NoChanges
                - Previewed
                - Rejected
                - Superseded
                - Cancelled
                - Failed
                type: string
              priorApplies:
                description: How many applies of the Workspace had started when it was planned.
                format: int64
                nullable: true
                type: integer
              progress:
                description: How far the apply has come. Written at most once a second.
                nullable: true
                properties:
                  done:
                    description: How many of them have succeeded.
                    format: int64
                    type: integer
                  failed:
                    description: How many of them have failed.
                    format: int64
                    type: integer
                  recent:
                    description: The last 50 that ended, oldest first.
                    items:
                      properties:
                        address:
                          description: The resource instance.
                          type: string
                        failed:
                          description: Whether it ended in an error.
                          type: boolean
                        operation:
                          description: What its provider was asked to do.
                          enum:
                          - Create
                          - Update
                          - Delete
                          type: string
                        seconds:
                          description: How long it took, once it has ended.
                          format: int64
                          nullable: true
                          type: integer
                        startedAt:
                          description: When that began.
                          format: date-time
                          type: string
                      required:
                      - address
                      - operation
                      - startedAt
                      type: object
                    type: array
                  running:
                    description: Those in flight, oldest first. At most 20.
                    items:
                      properties:
                        address:
                          description: The resource instance.
                          type: string
                        failed:
                          description: Whether it ended in an error.
                          type: boolean
                        operation:
                          description: What its provider was asked to do.
                          enum:
                          - Create
                          - Update
                          - Delete
                          type: string
                        seconds:
                          description: How long it took, once it has ended.
                          format: int64
                          nullable: true
                          type: integer
                        startedAt:
                          description: When that began.
                          format: date-time
                          type: string
                      required:
                      - address
                      - operation
                      - startedAt
                      type: object
                    type: array
                  total:
                    description: How many creates, updates and deletes the Plan has.
                    format: int64
                    type: integer
                required:
                - done
                - failed
                - total
                type: object
              revision:
                description: The revision of the source that it was planned from, such as `main@sha1:...`.
                nullable: true
                type: string
              room:
                description: How many Secrets the run asks the controller for, since it may not create any.
                nullable: true
                properties:
                  lastApplied:
                    default: 0
                    description: Parts for the source that is applied.
                    format: int32
                    maximum: 2048.0
                    minimum: 0.0
                    type: integer
                  savedPlan:
                    default: 0
                    description: Parts for the saved plan.
                    format: int32
                    maximum: 2048.0
                    minimum: 0.0
                    type: integer
                  state:
                    default: 0
                    description: Parts for the state and its journal.
                    format: int32
                    maximum: 2048.0
                    minimum: 0.0
                    type: integer
                type: object
              round:
                description: Set if it holds something back, or follows a Plan that did.
                nullable: true
                properties:
                  key:
                    description: Stands for the inputs and for what is held back. The last round has none.
                    nullable: true
                    type: string
                  number:
                    default: 0
                    description: Counts from 1, and starts again with new inputs or a new revision.
                    format: int64
                    type: integer
                  stuck:
                    default: false
                    description: >-
                      Whether the Plan failed because applying it would bring the last round no
                      closer.
                    type: boolean
                type: object
              savedDigest:
                description: >-
                  Identifies every byte of the saved plan, also the files that `digest` leaves
                  out. Keyed.
                nullable: true
                type: string
              startedAt:
                description: When planning started.
                format: date-time
                nullable: true
                type: string
              state:
                description: The state as this Plan's last run left it.
                nullable: true
                properties:
                  lineage:
                    description: Empty while there is no state.
                    type: string
                  outputs:
                    description: The root module's outputs, but never a sensitive one.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  resourceCount:
                    description: How many managed objects it holds.
                    format: int64
                    type: integer
                  serial:
                    description: Rises with each write.
                    format: int64
                    type: integer
                required:
                - lineage
                - resourceCount
                - serial
                type: object
              summary:
                description: The changes, counted. A replacement adds and destroys.
                nullable: true
                properties:
                  add:
                    default: 0
                    description: Objects to create.
                    format: int64
                    type: integer
                  change:
                    default: 0
                    description: Objects to update in place.
                    format: int64
                    type: integer
                  deferred:
                    default: 0
                    description: Modules, resources and objects that are held back for a later round.
                    format: int64
                    type: integer
                  destroy:
                    default: 0
                    description: Objects to destroy.
                    format: int64
                    type: integer
                  forget:
                    default: 0
                    description: Objects to drop from the state and leave standing.
                    format: int64
                    type: integer
                  import:
                    default: 0
                    description: Objects to take into the state.
                    format: int64
                    type: integer
                  move:
                    default: 0
                    description: Objects whose address changes.
                    format: int64
                    type: integer
                type: object
              truncated:
                default: false
                description: Whether `changes` or `diff` was cut. The whole of both is then in `configMaps`.
                type: boolean
            type: object
        required:
        - spec
        title: Plan
        type: object
        x-kubernetes-validations:
        - message: approved can be set only while the Plan is AwaitingApproval
          optionalOldSelf: true
          rule: "!has(self.spec.approved) || oldSelf.hasValue() && (has(oldSelf.value().spec.approved) || oldSelf.?status.?phase.orValue('') == 'AwaitingApproval')"
    selectableFields:
    - jsonPath: .spec.workspace
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
