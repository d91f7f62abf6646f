package v1alpha1

// AnnotationUnmanaged says why an object is meant to be made by hand. `kubectl gitonly drift` then counts it, and does not report it.
const AnnotationUnmanaged = Group + "/unmanaged"
