// Package controller has the reconcilers that keep the records true while no request is being answered:
// expiry, evidence, what was created, and retention. Two more start a rollback and end a pause.
//
// Every replica runs them, with no leader. Each write is conditional on the version that was read, so
// doing the same work twice is harmless, while a lost lease would end the process.
package controller

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller"
)

// retryDelay follows a failure. Failures are counted and logged through the guard's metrics, so they are
// not also returned to controller-runtime.
const retryDelay = 2 * time.Second

func optionsFor[Request comparable](workers int) controller.TypedOptions[Request] {
	// Names are checked across a whole process, and an embedder may call Serve more than once.
	return controller.TypedOptions[Request]{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)}
}
