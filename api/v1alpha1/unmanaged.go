package v1alpha1

// AnnotationUnmanaged says why an object is meant to be made by hand. `kubectl gitonly drift` then counts it, and does not report it.
const AnnotationUnmanaged = Group + "/unmanaged"

// AnnotationDisposable, set to true, lets a Namespace or a CRD be deleted although the guard cannot check all that it holds.
const AnnotationDisposable = Group + "/disposable"
