package rollback

// What the chart's rollback-limits.yaml answers.
const (
	RefusedDeletion = "a gitonly rollback deletes no data without --delete-data"
	refusedStorage  = "a gitonly rollback brings back no storage that Git would then delete, without --delete-data"
	refusedReach    = "a gitonly rollback writes only where its responder may break glass"
	// LimitInForce answers the guard's dry run of a limit's deletion.
	LimitInForce = "this gitonly rollback limit is in force"
)

// Refusals are those that an engine can get.
var Refusals = []string{RefusedDeletion, refusedStorage, refusedReach}
