package inmemory

import _ "embed"

// Shop is a healthy cluster with the guard, the app shop under Argo CD, and the app pay under Flux. Both come from
// one repository, whose last two commits stand in it as $EARLIER and $LATEST.
//
//go:embed shop.yaml
var Shop string
