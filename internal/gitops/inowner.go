package gitops

// Embedder is an Engine whose owners can declare an object in their own manifest, and not in their sources.
type Embedder interface {
	// FieldThatDeclares is the owner's field that has an object. It is empty for one that comes from the owner's sources.
	FieldThatDeclares(*Owner, Subject) string
}
