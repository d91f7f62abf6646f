package v1alpha1

// Keys that people set.
const (
	// AnnotationBreakGlass opens a window. It holds a duration or an RFC 3339 time.
	AnnotationBreakGlass = Group + "/break-glass"
	// AnnotationBreakGlassReason says why the window is needed.
	AnnotationBreakGlassReason = Group + "/break-glass-reason"
	// AnnotationBreakGlassTicket names the incident or change ticket of a window. It is optional.
	AnnotationBreakGlassTicket = Group + "/break-glass-ticket"
	// AnnotationBreakGlassOptions says what else the window covers and allows, such as "app=shop,pause".
	AnnotationBreakGlassOptions = Group + "/break-glass-options"
	// AnnotationLetSyncThrough lets an engine end an object's fixes, or an Application's pause, while the guard is down.
	// A running guard removes it.
	AnnotationLetSyncThrough = Group + "/let-sync-through"
	// AnnotationBreakGlassPlan has the RollbackPlan that was shown to the responder, as JSON. The plugin sets it.
	AnnotationBreakGlassPlan = Group + "/break-glass-plan"
	// AnnotationIgnoreFields lists JSON pointers that may be changed by hand.
	AnnotationIgnoreFields = Group + "/ignore-fields"
	// LabelMode on a Namespace overrides the cluster's mode there.
	LabelMode = Group + "/mode"
	// LabelCreates on a Namespace says what becomes of the objects that people create there. It holds a Creates.
	LabelCreates = Group + "/creates"
)

// Keys that the guard sets.
const (
	// AnnotationBreakGlassBy names who opened or last extended the window.
	AnnotationBreakGlassBy = Group + "/break-glass-by"
	// AnnotationBreakGlassHeld names the window under which an object was changed.
	AnnotationBreakGlassHeld = Group + "/break-glass-held"
	// AnnotationBreakGlassHeldUntil is the latest time at which that change's hold can end. It is absent if nobody can undo the change.
	AnnotationBreakGlassHeldUntil = Group + "/break-glass-held-until"
	// AnnotationPausedUntil is on an Application that a window pauses.
	AnnotationPausedUntil = Group + "/paused-until"
	// AnnotationDriftedAt is on an object with a change from outside any window, so that the guard sees how that ends.
	AnnotationDriftedAt = Group + "/drifted-at"
	// LabelState repeats a BreakGlass's WindowState, for selectors. On an AuditEntry, it is Unsettled while its changes are followed.
	LabelState = Group + "/state"
	// LabelRecentLoss is "true" on a BreakGlass for a day after one of its fixes was lost, overridden or undone.
	LabelRecentLoss = Group + "/recent-loss"
	// LabelVerdict repeats an AuditEntry's Verdict, for selectors.
	LabelVerdict = Group + "/verdict"
	// LabelHour is the clock hour of an AuditEntry in UTC, as 20260331-09.
	LabelHour = Group + "/hour"
)

// RBAC verbs on ResourceBreakGlasses.
const (
	ResourceBreakGlasses = "breakglasses"
	// VerbUse lets someone open a window, and write under one.
	VerbUse = "use"
	// VerbConfigure lets someone set LabelMode and LabelCreates.
	VerbConfigure = "configure"
	// VerbReview lets someone sign off a window.
	VerbReview = "review"
	// VerbScrape lets someone see the names of apps and windows in the guard's metrics.
	VerbScrape = "scrape"
)

// Names in the API server's audit log, where an annotation's key is WEBHOOK/NAME.
const (
	MutatingWebhook   = "mutate." + Group
	ValidatingWebhook = "validate." + Group
	// CreatesWebhook is asked about new objects, in the namespaces that have LabelCreates.
	CreatesWebhook = "creates." + Group
	// HubsWebhook is told of the Secrets and custom resources that are created as an engine does. It judges nothing.
	HubsWebhook = "hubs." + Group
	// RecordsWebhook and VerifyRecordsWebhook are asked about gitonly's own records.
	RecordsWebhook       = "records." + Group
	VerifyRecordsWebhook = "verify-records." + Group
	// DeletionsWebhook is in the audit logs of 0.2.0.
	DeletionsWebhook = "deletions." + Group
	// AuditAnnotationVerdict holds a Verdict.
	AuditAnnotationVerdict = "verdict"
	// AuditAnnotationDecision holds a Decision as JSON.
	AuditAnnotationDecision = "decision"
)
